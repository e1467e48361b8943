"""The way in for the user's rows: checks, coding and scaling. And the way out again."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array, csr_matrix, issparse
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from .._backend import Array, Backend, get_backend
from .._core.rows import Batch, Rows
from .blockwise import map_rows
from .dataset import Dataset, dense, has_gaps, precision, rows_of
from .frames import build, columns_of, has_objects, library_of
from .mixed_scaling import MixedScaling
from .saving import SavedModel
from .scaling import Scaling
from .statistics import Statistics
from .table import Table, as_numbers

Compute = Callable[[Backend, Array], Array]
_INPUT_STATE = ("dtype", "frame", "table", "column_types", "ties", "statistics", "scaling")
_PLAIN_TYPES = np.ndarray, csr_array, csr_matrix
_FULL_SPEED_SIDE = 256  # of a matrix in a product
_TEXT_REMEDY = "For text and categories, use MixedRBM, or a model with visible_units='auto'."


def as_table(X: Any) -> Any:
    """Return `X` as a data frame, a sparse matrix or an array."""
    if isinstance(X, np.ma.MaskedArray):
        return np.ma.filled(X.astype(object if X.dtype.kind in "OSU" else precision(X)), np.nan)
    if hasattr(X, "columns") or issparse(X) or isinstance(X, np.ndarray):
        return X
    array = np.asarray(X)
    return np.asarray(X, object) if array.dtype.kind in "SU" else array


class ReadingModel(SavedModel):
    """A model that learns how to turn the user's rows into its first layer's states."""

    def _learn_columns(self, X: Any, online: bool) -> None:
        """Note the kind of table that a first fit gets."""
        if library := library_of(X):
            self._remember(frame={"library": library, "columns": list(X.columns)})

    def _table(self) -> Table | None:
        """Return the columns' categories and types, if the first layer is mixed."""
        return Table(**self._state["table"]) if "table" in self._state else None

    def _check_rows(self, X: Any, *, reset: bool = False, learning: bool = False) -> Any:
        """Return `X` as a numeric array or a CSR array, with the fitted columns."""
        X, table = as_table(X), self._table()
        if has_objects(X) or (table and any(table.categories)):
            return self._code(X, table, reset, learning)
        plain = type(X) in _PLAIN_TYPES and X.dtype.kind in "biuf" and X.ndim == 2 and X.shape[0]
        unnamed = not (reset or hasattr(self, "feature_names_in_"))
        # The full check costs more than the work on a few rows.
        if not (plain and unnamed and X.shape[1] == self.n_features_in_):
            X = validate_data(self, X, reset=reset, accept_sparse="csr", ensure_all_finite=False)
        if issparse(X):
            X = X if isinstance(X, csr_array) else csr_array(X)
            if not X.has_canonical_format:  # clipping must see whole cells
                X = X.copy()
                X.sum_duplicates()
        return X

    def _code(self, X: Any, table: Table | None, reset: bool, learning: bool) -> np.ndarray:
        if len(X.shape) != 2 or 0 in X.shape:
            raise ValueError(f"X must be a table with rows and columns, got the shape {X.shape}.")
        validate_data(self, X, reset=reset, skip_check_array=True)
        columns = columns_of(dense(X))
        if table is None:
            return np.column_stack([as_numbers(column, _TEXT_REMEDY) for column in columns])
        codes = table.encode(columns, self._empty_columns())
        if learning:
            table.warn_of_unseen(columns, codes)
        return codes

    def _empty_columns(self) -> np.ndarray:
        """Tell which columns have had no known cell in training."""
        if "statistics" not in self._state:
            return np.zeros(self.n_features_in_, bool)
        return np.isnan(self._state["statistics"]["low"])

    def _in_container(self, rows: np.ndarray, drawn: bool) -> Any:
        """Return coded rows in the kind of table that the model was fitted on."""
        frame, table = self._state.get("frame"), self._table()
        if table:
            return table.decode(rows, frame, means=not drawn)
        return rows if frame is None else build(frame, list(rows.T), [None] * len(rows.T))

    def _unscaling(self, drawn: bool) -> Callable[[np.ndarray], np.ndarray]:
        """Return the function from a block of first-layer states to coded rows."""
        scaling = self._scaling()
        return lambda states: scaling.undo(states, states.dtype, drawn)

    def _decoded(self, rows: np.ndarray, drawn: bool) -> Any:
        """Return coded rows as they are, or as the fitted table if the first layer is mixed."""
        return self._in_container(rows, drawn) if self._table() else rows

    def _map_outputs(
        self, xp: Backend, compute: Any, n_rows: int, width: int, drawn: bool = False
    ) -> Any:
        """Compute first-layer states block by block, and return them in the user's units."""
        width = max(width, self._n_visible)
        return self._decoded(map_rows(xp, compute, n_rows, width, self._unscaling(drawn)), drawn)

    def _share_inputs(self, part: "ReadingModel") -> None:
        """Let an inner model read rows as this one does."""
        part._remember(**{key: self._state[key] for key in _INPUT_STATE if key in self._state})
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(self, name):
                setattr(part, name, getattr(self, name))

    def _scaling_for(self, statistics: Statistics, data: Dataset) -> Scaling | MixedScaling:
        """Choose the scaling that suits the visible units."""
        raise NotImplementedError

    def _learn_scaling(self, data: Dataset) -> None:
        if self._state.get("fixed_scaling"):
            return
        statistics = Statistics.of(data)
        if "statistics" in self._state:
            statistics = Statistics(**self._state["statistics"]).merge(statistics)
        scaling = self._scaling_for(statistics, data)
        self._remember(statistics=statistics._asdict(), scaling=scaling._asdict())

    def _training_scaling(self) -> Any:
        """Return the map from the user's units to training rows."""
        return (MixedScaling if "table" in self._state else Scaling)(**self._state["scaling"])

    def _scaling(self) -> Any:
        """Return the map from the user's units to the first layer's states."""
        return self._training_scaling()

    @property
    def _n_visible(self) -> int:
        mixed = "table" in self._state
        return len(self._state["scaling"]["columns"]) if mixed else self.n_features_in_

    def _log_jacobians(self) -> np.ndarray:
        """Return what each visible unit's log-density loses on the way to the user's units."""
        return np.broadcast_to(self._scaling().log_jacobians, self._n_visible)

    def _column_names(self) -> Sequence:
        frame = self._state.get("frame")
        return frame["columns"] if frame else range(self.n_features_in_)

    def _unit_names(self) -> list[str]:
        """Name each visible unit by its column, and by its category if it has one."""
        names = self._column_names()
        if not (table := self._table()):
            return [*map(str, names)]
        scaling = self._training_scaling()
        first_category = len(scaling.columns) - scaling.group_sizes.sum()
        return [
            f"{names[column]}"
            + ("" if unit < first_category else f" = {table.values(column, code)}")
            for unit, (column, code) in enumerate(zip(scaling.columns, scaling.shift, strict=True))
        ]

    def _targets(self, y: np.ndarray) -> np.ndarray:
        """Return the states of the output units for some checked targets."""
        raise NotImplementedError

    def _rows(self, xp: Backend, data: Dataset) -> Rows:
        scaling = self._training_scaling()

        def load(numbers: np.ndarray) -> Batch:
            targets = [] if data.y is None else [self._targets(data.y[data.index[numbers]])]
            return tuple(map(xp.asarray, [scaling.apply(data.inputs(numbers)), *targets]))

        sparse = issparse(data.X) and xp.keeps_sparse
        rows = Rows(xp, len(data), self._n_visible, load, data.weights, sparse, gaps=data.gaps)
        if sparse and scaling.keeps_zeros:
            rows.stored_cells = 1 + data.X.nnz // data.X.shape[0]
        rows.resident = scaling.is_identity and xp.holds(data.X)
        return rows

    def _inputs(self, X: Any, seed: int = 0) -> tuple[Backend, Any]:
        """Check rows for inference, and return them with a backend of their precision."""
        self._check_fitted()
        X = self._check_rows(X)
        return get_backend(self.device, precision(X), (seed,)), X

    def _complete(self, xp: Backend, states: Array) -> Array:
        """Return first-layer states with their NaN cells replaced by their expected values."""
        raise NotImplementedError

    def _map_inputs(
        self,
        xp: Backend,
        compute: Compute,
        X: Any,
        width: int,
        with_gaps: Compute | None = None,
        finish: Any = np.asarray,
    ) -> np.ndarray:
        """Compute on blocks of scaled rows that each need `width` cells of room.

        Rows with NaN go to `with_gaps`, or else are completed first.
        """
        scaling = self._scaling()
        with_gaps = with_gaps or (lambda xp, states: compute(xp, self._complete(xp, states)))

        def on_block(xp: Backend, block: slice) -> Array:
            rows = rows_of(X, block)
            gaps, states = has_gaps(rows), scaling.apply(rows)
            result = compute(xp, xp.asarray(states))
            if not gaps:
                return result
            incomplete = np.flatnonzero(np.isnan(states.sum(axis=1)))
            for part in xp.row_blocks(len(incomplete), max(width, self._n_visible)):
                numbers = incomplete[part]
                result[xp.indices(numbers)] = with_gaps(xp, xp.asarray(dense(states[numbers])))
            return result

        stays_sparse = issparse(X) and scaling.keeps_zeros and xp.keeps_sparse
        n_inputs = X.nnz // X.shape[0] if stays_sparse else self._n_visible
        mostly_products = not stays_sparse and n_inputs >= max(width, _FULL_SPEED_SIDE)
        # Wide blocks may grow as large as the weights, or reading those would be most of the work.
        n_inputs = min(n_inputs, xp.block_cells // min(max(width, 1), _FULL_SPEED_SIDE))
        if mostly_products and scaling.is_identity and xp.holds(X):  # these rows are not copied
            n_inputs //= 4
        return map_rows(xp, on_block, X.shape[0], max(width, n_inputs), finish, mostly_products)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

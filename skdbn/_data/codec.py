"""Everything between the user's rows and the states of the first layer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator

from .._backend import Array, Backend
from .._core.model.units import UNITS, Units
from .._core.rows import Batch, Rows
from .blockwise import map_rows
from .column_kinds import choose_column_types, choose_visible_units, count_ties, first_non_count
from .columns import Columns
from .dataset import Dataset, dense, has_gaps, precision, rows_of
from .frames import as_table, columns_of, has_objects
from .mixed_scaling import MixedScaling
from .scaling import Scaling
from .statistics import Statistics

Compute = Callable[[Backend, Array], Array]
_FULL_SPEED_SIDE = 256  # of a matrix in a product
_LEAST_VARIANCE = 1e-3


@dataclass(frozen=True)
class Visible:
    """What the user asks of the first layer."""

    visible_units: str = "auto"
    column_types: Mapping | Sequence | None = None
    input_range: Sequence[float] | None = None
    #: Whether a mixed layer reads pixels as binary columns with grey values.
    finds_pixels: bool = False
    #: The codec of a frozen pretrainer, which settles all of the above.
    frozen: Codec | None = None

    def columns(self, X: Any, estimator: BaseEstimator, online: bool) -> Columns:
        """Note the kind of table that a first fit gets."""
        columns = Columns.of(X, estimator)
        if self.frozen:
            _check_same_features(columns, self.frozen.columns)
            return replace(columns, table=self.frozen.columns.table)
        if not self._is_mixed(X):
            return columns
        return replace(columns, table=columns.learn_table(X, self.column_types, online))

    def _is_mixed(self, X: Any) -> bool:
        declared = self.column_types is not None
        if declared and self.visible_units not in ("auto", "mixed"):
            raise ValueError(
                f"column_types needs visible_units='auto' or 'mixed', not {self.visible_units!r}."
            )
        if self.visible_units != "auto":
            return self.visible_units == "mixed"
        kinds = {column.kind for column in columns_of(X)} if has_objects(X) else set()
        return declared or bool(kinds & {"text", "category"})


def _check_same_features(columns: Columns, frozen: Columns) -> None:
    names = [each.feature_names for each in (columns, frozen) if each.feature_names is not None]
    if columns.n_features != frozen.n_features or len({tuple(each) for each in names}) > 1:
        raise ValueError(
            f"X's {columns.n_features} features are not the {frozen.n_features} that "
            "the frozen pretrainer was fitted on, in the same order."
        )


@dataclass(frozen=True)
class Codec:
    """`columns` turns a table into numbers, and `scaling` turns those into states."""

    #: "bernoulli", "gaussian" or "mixed".
    kind: str
    columns: Columns
    #: The precision of the fitted weights and of samples.
    dtype: str
    statistics: Statistics
    scaling: Any  # a MixedScaling for a mixed layer, and otherwise a Scaling
    input_range: list[float] | None = None
    #: The type of each column of a mixed layer.
    types: list[str] | None = None
    #: For each column of a mixed layer, its pairs of equal cells and of known cells.
    ties: np.ndarray | None = None
    frozen: bool = False

    @classmethod
    def learn(cls, columns: Columns, data: Dataset, visible: Visible, online: bool) -> Codec:
        """Choose the first layer's units, and the scaling that suits them."""
        dtype = precision(data.X).name
        if visible.frozen:
            return replace(visible.frozen, columns=columns, dtype=dtype, frozen=True)
        statistics, kind, types = Statistics.of(data), visible.visible_units, None
        ends = None if visible.input_range is None else [*map(float, visible.input_range)]
        if columns.table:
            kind = "mixed"
            pixels = visible.finds_pixels and choose_visible_units(statistics, data) == "bernoulli"
            types = choose_column_types(columns.table, statistics, data, online, pixels)
        elif kind == "auto":
            kind = "bernoulli" if ends else choose_visible_units(statistics, data)
        return cls(kind, columns, dtype, statistics, None, ends, types)._scaled_for(data)

    def updated(self, data: Dataset) -> Self:
        """Return the codec for the earlier rows and these together."""
        if self.frozen:
            return self
        statistics = self.statistics.merge(Statistics.of(data))
        return replace(self, statistics=statistics)._scaled_for(data)

    def _scaled_for(self, data: Dataset) -> Self:
        if self.kind == "bernoulli":
            return replace(self, scaling=Scaling.to_unit_range(self.statistics, self.input_range))
        if not (self.types and self.columns.table):
            return replace(self, scaling=Scaling.to_standard(self.statistics))
        if fault := first_non_count(data, np.flatnonzero(np.equal(self.types, "count"))):
            raise ValueError(
                f"Column {self.columns.names[fault[0]]!r} holds {fault[1]}, but column_types "
                "makes it a count: a whole number from 0 up."
            )
        n_categories = [len(known or ()) for known in self.columns.table.categories]
        scaling = MixedScaling.of(self.statistics, self.types, n_categories)
        ties = count_ties(data) + (0 if self.ties is None else self.ties)
        return replace(self, scaling=scaling, ties=ties)

    def divided_by(self, deviations: np.ndarray) -> Self:
        """Return the codec whose states are this one's over a deviation for each unit."""
        return replace(self, scaling=replace(self.scaling, scale=self.scaling.scale * deviations))

    @property
    def units(self) -> Units:
        """The first layer's units."""
        return self.scaling.units if self.kind == "mixed" else UNITS[self.kind]

    @property
    def unit_columns(self) -> np.ndarray:
        """The column of each unit."""
        return self.scaling.columns if self.kind == "mixed" else np.arange(self.n_units)

    @property
    def n_units(self) -> int:
        """The size of the first layer."""
        return len(self.scaling.columns) if self.kind == "mixed" else self.columns.n_features

    @property
    def n_real(self) -> int:
        """The number of Gaussian units, which come first."""
        if self.kind == "mixed":
            return self.scaling.n_real
        return self.n_units if self.kind == "gaussian" else 0

    @property
    def least_variances(self) -> np.ndarray:
        """The floor under each Gaussian unit's variance.

        In a mixed layer ties raise it, or a column of ratings would become a row of spikes.
        """
        floors = np.full(self.n_real, _LEAST_VARIANCE)
        if self.ties is None:
            return floors
        ties, pairs = self.ties[:, self.unit_columns[: self.n_real]]
        return np.sqrt(ties / pairs.clip(min=1)).clip(floors, 0.5)

    @property
    def empty_columns(self) -> np.ndarray:
        """Which columns have had no known cell in training."""
        return np.isnan(self.statistics.low)

    @property
    def log_jacobians(self) -> np.ndarray:
        """What each unit's log-density loses on the way to the user's units."""
        return np.broadcast_to(self.scaling.log_jacobians, self.n_units)

    def layout(self) -> tuple[list[str], list[list | None], np.ndarray]:
        """Return a mixed layer's column types and categories, and the column of each unit."""
        assert self.types and self.columns.table
        return self.types, self.columns.table.categories, self.unit_columns

    def unit_names(self) -> list[str]:
        """Name each unit by its column, and by its category if it has one."""
        names = [str(self.columns.names[column]) for column in self.unit_columns]
        if table := self.columns.table:
            for unit in range(self.n_units - self.scaling.group_sizes.sum(), self.n_units):
                category = table.values(self.unit_columns[unit], self.scaling.shift[unit])
                names[unit] += f" = {category}"
        return names

    def read(self, X: Any, estimator: BaseEstimator, learning: bool = False) -> Any:
        """Check the user's rows, and return them as numbers."""
        return self.columns.read(as_table(X), estimator, self.empty_columns, learning)

    def rows(
        self, xp: Backend, data: Dataset, target_states: Callable[[np.ndarray], np.ndarray]
    ) -> Rows:
        """Return the states of a data set, which are computed as they are loaded."""

        def load(numbers: np.ndarray) -> Batch:
            targets = [] if data.y is None else [target_states(data.y[data.index[numbers]])]
            return tuple(map(xp.asarray, [self.scaling.apply(data.inputs(numbers)), *targets]))

        sparse = issparse(data.X) and xp.keeps_sparse
        rows = Rows(xp, len(data), self.n_units, load, data.weights, sparse)
        if sparse and self.scaling.keeps_zeros:
            rows.stored_cells = 1 + data.X.nnz // data.X.shape[0]
        rows.resident = self.scaling.is_identity and xp.holds(data.X)
        return rows

    def map_states(
        self,
        xp: Backend,
        X: Any,
        compute: Compute,
        with_gaps: Compute,
        width: int,
        finish: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ) -> np.ndarray:
        """Compute on blocks of the states of rows that each need `width` cells of room.

        Rows with NaN go to `with_gaps` instead.
        """
        scaling = self.scaling

        def on_block(xp: Backend, block: slice) -> Array:
            rows = rows_of(X, block)
            gaps, states = has_gaps(rows), scaling.apply(rows)
            result = compute(xp, xp.asarray(states))
            if not gaps:
                return result
            incomplete = np.flatnonzero(np.isnan(states.sum(axis=1)))
            for part in xp.row_blocks(len(incomplete), max(width, self.n_units)):
                numbers = incomplete[part]
                result[xp.indices(numbers)] = with_gaps(xp, xp.asarray(dense(states[numbers])))
            return result

        stays_sparse = issparse(X) and scaling.keeps_zeros and xp.keeps_sparse
        n_inputs = X.nnz // X.shape[0] if stays_sparse else self.n_units
        mostly_products = not stays_sparse and n_inputs >= max(width, _FULL_SPEED_SIDE)
        # Wide blocks may grow as large as the weights, or reading those would be most of the work.
        n_inputs = min(n_inputs, xp.block_cells // min(max(width, 1), _FULL_SPEED_SIDE))
        if mostly_products and scaling.is_identity and xp.holds(X):  # these rows are not copied
            n_inputs //= 4
        return map_rows(xp, on_block, X.shape[0], max(width, n_inputs), finish, mostly_products)

    def numbers(self, states: np.ndarray, drawn: bool) -> np.ndarray:
        """Undo the scaling of a block of states, whether `drawn` or means. It is spent."""
        return self.scaling.undo(states, states.dtype, drawn)

    def decoded(self, rows: np.ndarray, drawn: bool) -> Any:
        """Return numbers as they are, or as the fitted table if the first layer is mixed."""
        return self.columns.write(rows, drawn) if self.columns.table else rows

    def map_to_rows(
        self,
        xp: Backend,
        n_rows: int,
        compute: Callable[[Backend, slice], Array],
        width: int,
        drawn: bool = False,
    ) -> Any:
        """Compute states block by block, and return them in the user's units."""
        width = max(width, self.n_units)
        rows = map_rows(xp, compute, n_rows, width, lambda states: self.numbers(states, drawn))
        return self.decoded(rows, drawn)

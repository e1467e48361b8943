"""Everything between the user's rows and the states of the first layer."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator

from .._backend import Array, Backend, Seed, get_backend
from .._core.model.units import UNITS, Units
from .._core.rows import Batch, Rows
from .bins import Bins
from .blockwise import map_rows
from .chunks import Chunks
from .column_kinds import (
    choose_column_types,
    choose_pixel_units,
    choose_visible_units,
    first_non_count,
    looks_like_pixels,
    with_bins,
)
from .columns import Columns
from .dataset import Dataset, clipped, dense, has_gaps, precision, rows_of
from .frames import as_table, columns_of, has_objects
from .levels import MOST_LEVELS, as_levels, count_ties, find_levels, known_cells_of, support
from .mixed_scaling import MixedScaling
from .profile import FEW_ROWS, WILD_WIDTHS, Profile
from .remote import remote_rows
from .scaling import Scaling, scaling_of_images, with_new_columns
from .statistics import Statistics
from .table import OnUnknown, warn_if_mostly_unknown

Compute = Callable[[Backend, Array], Array]
MOST_CORRELATED, _MOST_BINNED = 128, 256  # columns
_FULL_SPEED_SIDE = 256  # of a matrix in a product
_LEAST_VARIANCE, _CONSTANT_VARIANCE = 1e-3, 0.25


@dataclass(frozen=True)
class Visible:
    """What the user asks of the first layer."""

    visible_units: str = "auto"
    column_types: Mapping | Sequence | str | None = None
    input_range: Sequence[float] | None = None
    #: Whether a mixed layer reads pixels as binary columns with grey values.
    finds_pixels: bool = False
    #: Whether a mixed layer bins the numbers that no Gaussian fits.
    finds_shapes: bool = False
    #: For images, the number of channels; the pixels of each share one scaling.
    n_channels: int | None = None
    #: The codec of a frozen pretrainer, which settles all of the above.
    frozen: Codec | None = None

    def columns(self, X: Any, estimator: BaseEstimator) -> Columns:
        """Note the kind of table that a first fit gets."""
        columns = Columns.of(X, estimator)
        if self.frozen:
            _check_same_features(columns, self.frozen.columns)
            return replace(columns, table=self.frozen.columns.table)
        if not self._is_mixed(X):
            return columns
        return replace(columns, table=columns.learn_table(X, self.column_types))

    @property
    def is_declared_mixed(self) -> bool:
        """Whether even an array of numbers is to get a mixed layer."""
        if self.frozen:
            return self.frozen.kind == "mixed"
        return self.visible_units == "mixed" or self.column_types is not None

    def _is_mixed(self, X: Any) -> bool:
        declared = self.column_types is not None
        if declared and self.visible_units not in ("auto", "mixed"):
            raise ValueError(
                f"column_types needs visible_units='auto' or 'mixed', not {self.visible_units!r}."
            )
        if self.visible_units != "auto" or self.n_channels:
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
    #: Of all training rows, without their wild values.
    statistics: Statistics
    scaling: Any  # a MixedScaling for a mixed layer, and otherwise a Scaling
    input_range: list[float] | None = None
    #: The type of each column of a mixed layer.
    types: list[str] | None = None
    #: For each column of a mixed layer, its pairs of equal cells and of known cells.
    ties: np.ndarray | None = None
    #: For the real columns of a mixed layer that have few values, those and their counts.
    levels: dict[int, np.ndarray] = field(default_factory=dict)
    #: The number of training rows; None in a format that did not count them.
    n_rows: int | None = None
    #: Whether the latest training rows have values that training must not see unclipped.
    has_wild_values: bool = False
    frozen: bool = False
    n_channels: int | None = None

    @classmethod
    def learn(cls, columns: Columns, data: Dataset, visible: Visible, online: bool) -> Codec:
        """Choose the first layer's units, and the scaling that suits them."""
        dtype, whole = precision(data.X).name, Statistics.of(data)
        if visible.frozen:
            return replace(visible.frozen, columns=columns, dtype=dtype, frozen=True)._meeting(
                whole
            )
        profile, kind, types, levels = Profile.of(data, whole), visible.visible_units, None, {}
        bins: dict[int, Bins] = {}
        ends = None if visible.input_range is None else [*map(float, visible.input_range)]
        if columns.table:
            kind = "mixed"
            types = choose_column_types(columns.table, profile, data, online, visible.finds_pixels)
            is_table = len(types) <= _MOST_BINNED and not looks_like_pixels(profile)
            finds_shapes = visible.finds_shapes and is_table and not online
            types, bins = with_bins(columns, types, data, finds_shapes)
            few = (
                np.equal(types, "real") & (profile.n_levels > 2) & (profile.n_levels <= MOST_LEVELS)
            )
            levels = find_levels(data, np.flatnonzero(few))
        elif kind == "auto" and visible.n_channels and not ends:
            kind = choose_pixel_units(profile)
        elif kind == "auto":
            kind = "bernoulli" if ends else choose_visible_units(profile, data, online)
        codec = cls(
            kind, columns, dtype, profile.statistics, None, ends, types, None, levels, len(data)
        )
        codec = replace(codec, n_channels=visible.n_channels)
        return codec._counting(data)._scaled(profile, bins)._meeting(whole)

    def updated(self, data: Dataset) -> Self:
        """Return the codec for the earlier rows and these together.

        Once a few rows have settled it, the scaling of a column that has varied stays as it is.
        """
        chunk = Statistics.of(data)
        if self.frozen:
            return self._meeting(chunk)
        old, merged = self.statistics, self.statistics.merge(chunk)
        n_rows = None if self.n_rows is None else self.n_rows + len(data)
        codec = replace(self, statistics=merged, n_rows=n_rows)._counting(data)
        if self.n_rows is not None and self.n_rows < FEW_ROWS:
            return codec._scaled(Profile.from_moments(merged), self.bins)._meeting(chunk)
        margin = np.where(old.high > old.low, WILD_WIDTHS * (old.high - old.low), np.inf)
        low, high = np.fmax(merged.low, old.low - margin), np.fmin(merged.high, old.high + margin)
        scaling = with_new_columns(self.scaling, self.unit_columns, chunk, self.n_real)
        levels = {
            k: v for k, v in self.levels.items() if np.isin(known_cells_of(data, k), v[0]).all()
        }
        statistics = replace(merged, low=low, high=high)
        codec = replace(codec, statistics=statistics, scaling=scaling, levels=levels)._meeting(
            chunk
        )
        if self.input_range is None and len(data) >= FEW_ROWS:
            codec._warn_of_clipping(chunk)
        return codec

    def _counting(self, data: Dataset) -> Self:
        """Check the counts of a mixed layer, and add up its ties."""
        if not self.types:
            return self
        if fault := first_non_count(data, np.flatnonzero(np.equal(self.types, "count"))):
            raise ValueError(
                f"Column {self.columns.names[fault[0]]!r} holds {fault[1]}, but column_types "
                "makes it a count: a whole number from 0 up."
            )
        return replace(self, ties=count_ties(data) + (0 if self.ties is None else self.ties))

    def _scaled(self, profile: Profile, bins: dict[int, Bins]) -> Self:
        if self.n_channels:
            scaling = scaling_of_images(profile, self.kind, self.n_channels, self.input_range)
            return replace(self, scaling=scaling)
        if self.kind == "bernoulli":
            return replace(self, scaling=Scaling.to_unit_range(profile, self.input_range))
        if not (self.types and self.columns.table):
            return replace(self, scaling=Scaling.to_standard(self.statistics))
        n_categories = [len(known or ()) for known in self.columns.table.categories]
        return replace(
            self, scaling=MixedScaling.of(self.statistics, self.types, n_categories, bins)
        )

    def _meeting(self, rows: Statistics) -> Self:
        """Note whether training on some rows must clip them."""
        low, high = (
            (0, 1) if self.kind == "bernoulli" else (self.statistics.low, self.statistics.high)
        )
        beyond = ((rows.low < low) | (rows.high > high)).any()
        return replace(
            self, has_wild_values=bool(beyond and not getattr(self.scaling, "clip", False))
        )

    def _warn_of_clipping(self, chunk: Statistics) -> None:
        low, high = self.reach
        beyond = ((chunk.mean < low) | (chunk.mean > high)) & (chunk.high > chunk.low)
        for column in np.flatnonzero(beyond)[:1].tolist():
            warnings.warn(
                f"Column {self.columns.names[column]!r} is clipped to the range from "
                f"{low[column]:g} to {high[column]:g} that the first rows gave it, but its mean is "
                f"now {chunk.mean[column]:g}. Begin with more typical rows, or set input_range.",
                stacklevel=2,
            )

    @property
    def reach(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest value of each column that its unit can tell from others."""
        shift, scale = (
            np.broadcast_to(x, self.n_units) for x in (self.scaling.shift, self.scaling.scale)
        )
        low, high = shift.copy(), shift + scale
        unbounded = (np.arange(self.n_units) < self.n_real) & (scale > 0)
        if self.kind == "mixed":
            high[self.scaling.counts] = self.scaling.n_trials
            unbounded[self.scaling.counts.stop :] = True  # categories
        ends = np.empty((2, self.columns.n_features))
        ends[:, self.unit_columns] = np.where(
            unbounded | self.empty_columns[self.unit_columns], [[-np.inf], [np.inf]], [low, high]
        )
        for column, bins in self.bins.items():
            ends[:, column] = bins.edges[[0, -1]]
        return ends[0], ends[1]

    @property
    def bins(self) -> dict[int, Bins]:
        """The bins of the ordinal and the binned columns."""
        return self.scaling.bins if self.kind == "mixed" else {}

    @property
    def binned_units(self) -> list[slice]:
        """The units of each column that has bins."""
        starts = {column: int((self.unit_columns == column).argmax()) for column in self.bins}
        return [slice(start, start + len(self.bins[n])) for n, start in starts.items()]

    def within_bins(self, X: Any) -> np.ndarray | float:
        """Return each row's log-likelihood given its bins."""
        cells = {column: dense(X[:, column : column + 1]).ravel() for column in self.bins}
        return sum(bins.log_likelihoods(cells[column]) for column, bins in self.bins.items())

    def possible(self, rows: np.ndarray, seed: Seed | None) -> np.ndarray:
        """Bring a table's means, or with a seed its draws, to values that its columns can hold."""
        if self.kind != "mixed" or self.n_rows is None:
            return rows
        real = self.unit_columns[: self.n_real]
        floors, ceilings = (ends[real] for ends in support(self.statistics, self.levels))
        for block in get_backend("cpu").row_blocks(len(rows), 1 + len(real)):
            cells = rows[block, real]
            inside = cells.clip(floors, ceilings)
            # A draw is mirrored, so that no mass piles up at the bound.
            rows[block, real] = (
                inside if seed is None else (2 * inside - cells).clip(floors, ceilings)
            )
        for column, bins in self.bins.items() if seed else ():
            rng = np.random.default_rng([*(seed or ()), column])
            rows[:, column] = bins.draw(rows[:, column], rng)
        return rows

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
    def gap_cells(self) -> int:
        """The room that a row with gaps may need: a covariance of its Gaussian units."""
        return self.n_units + (self.n_real**2 // 4 if self.n_real <= MOST_CORRELATED else 0)

    @property
    def least_variances(self) -> np.ndarray:
        """The floor under each Gaussian unit's variance.

        In a mixed layer ties raise it, or a column of ratings would become a row of spikes.
        A constant column is to leave room for the values that a stream may bring.
        """
        floors = np.full(self.n_real, _LEAST_VARIANCE)
        if self.ties is not None:
            ties, pairs = self.ties[:, self.unit_columns[: self.n_real]]
            floors = np.sqrt(ties / pairs.clip(min=1)).clip(floors, 0.5)
        is_constant = np.broadcast_to(self.scaling.scale, self.n_units)[: self.n_real] == 0
        return np.where(is_constant, _CONSTANT_VARIANCE, floors)

    @property
    def empty_columns(self) -> np.ndarray:
        """Which columns have had no known cell in training."""
        return np.isnan(self.statistics.low)

    @property
    def log_jacobians(self) -> np.ndarray:
        """What each unit's log-density loses on the way to the user's units."""
        return np.broadcast_to(self.scaling.log_jacobians, self.n_units)

    def read(
        self, X: Any, estimator: BaseEstimator, on_unknown: OnUnknown = warn_if_mostly_unknown
    ) -> Any:
        """Check the user's rows, and return them as numbers. An unknown category becomes NaN."""
        return self.columns.read(as_table(X), estimator, self.empty_columns, on_unknown)

    def training_states(self, X: Any) -> Any:
        """Scale a block of rows, with wild values moved to the nearest others."""
        states = self.scaling.apply(X)
        if not self.has_wild_values:
            return states
        if self.kind == "bernoulli":
            return clipped(states, 0, 1)
        ends = self.scaling.apply(np.array([self.statistics.low, self.statistics.high]))
        ends[:, self.n_real :] = np.nan  # the other units clip their own
        return dense(states).clip(*np.where(np.isnan(ends), [[-np.inf], [np.inf]], ends))

    def rows(
        self, xp: Backend, data: Dataset, target_states: Callable[[np.ndarray], np.ndarray]
    ) -> Rows:
        """Return the states of a data set, which are computed as they are loaded."""

        def convert(X: Any, y: np.ndarray | None) -> Batch:
            targets = [] if y is None else [target_states(y)]
            return tuple(map(xp.asarray, [self.training_states(X), *targets]))

        def load(numbers: np.ndarray) -> Batch:
            return convert(
                data.inputs(numbers), None if data.y is None else data.y[data.index[numbers]]
            )

        sparse = issparse(data.X) and xp.keeps_sparse
        rows = Rows(xp, len(data), self.n_units, load, data.weights, sparse)
        if isinstance(data.X, Chunks):
            rows.remote = remote_rows(data, convert)
        if sparse and self.kind == "bernoulli" and self.scaling.keeps_zeros:
            rows.stored_cells = 1 + data.X.nnz // data.X.shape[0]
        rows.resident = self.scaling.is_identity and xp.holds(data.X) and not self.has_wild_values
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
            for part in xp.row_blocks(len(incomplete), max(width, self.gap_cells)):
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

    def numbers(self, states: np.ndarray, drawn: bool, dtype: np.dtype | None = None) -> np.ndarray:
        """Undo the scaling of a block of states, whether `drawn` or means. It is spent."""
        rows = self.scaling.undo(states, dtype or states.dtype, drawn)
        for column, levels in self.levels.items() if drawn else ():
            rows[:, column] = as_levels(rows[:, column], levels)
        return rows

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
        return self.decoded(self.possible(rows, xp.seed) if drawn else rows, drawn)

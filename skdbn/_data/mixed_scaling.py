"""The map between a table's coded columns and a layer of mixed units."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from .._core.model.mixed_units import Binomial, Mixed, categorical_parts
from .._core.model.units import Bernoulli, Gaussian, Units
from .bins import Bins
from .dataset import dense, precision
from .scaling import Scaling
from .statistics import Statistics

_UNIT_TYPES = "real", "binary", "count", "categorical"
#: Those whose values are coded by `Bins`, each of which is a category.
BINNED_TYPES = "ordinal", "binned"
COLUMN_TYPES = *_UNIT_TYPES, *BINNED_TYPES


@dataclass(frozen=True)
class MixedScaling:
    """Units in the order of `_UNIT_TYPES`; a categorical column has one for each category.

    A unit sees ``(x - shift) / scale`` of its column, or if it stands for a category,
    whether the column's code is `shift`.
    """

    columns: np.ndarray  # the column of each unit
    shift: np.ndarray
    scale: np.ndarray
    n_real: int
    n_binary: int
    n_trials: np.ndarray  # of each count
    group_sizes: np.ndarray  # of the categorical columns, ascending
    bins: dict[int, Bins] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        statistics: Statistics,
        types: Sequence[str],
        n_categories: Sequence[int],
        bins: dict[int, Bins],
    ) -> Self:
        """Standardize real columns, and let the others span the range that they were seen in."""
        types = ["categorical" if n in bins else kind for n, kind in enumerate(types)]
        real, binary, count, groups = (np.flatnonzero(np.equal(types, t)) for t in _UNIT_TYPES)
        sizes = np.array([len(bins.get(n, ())) or size for n, size in enumerate(n_categories)])
        groups = groups[sizes[groups].argsort(kind="stable")]
        standard = Scaling.to_standard(statistics)
        low, high = np.nan_to_num(statistics.low), np.nan_to_num(statistics.high)
        zero_one = (low >= 0) & (high <= 1) & ((high - low >= 0.5) | (high == low))
        low, high = np.where(zero_one, 0, low), np.where(zero_one, sizes != 1, high)
        n_trials, means = high[count].clip(min=1), statistics.mean[count]
        # A count is measured in its deviations given the hidden layer, as a real value is.
        deviations = np.sqrt(means * (1 - means / n_trials)).clip(min=1)
        levels = [np.arange(size) for size in sizes[groups]]
        return cls(
            np.concatenate([real, binary, count, groups.repeat(sizes[groups])]),
            np.concatenate([standard.shift[real], low[binary], np.zeros(len(count)), *levels]),
            np.concatenate(
                [
                    standard.scale[real],
                    (high - low)[binary],
                    deviations,
                    np.ones(sum(sizes[groups])),
                ]
            ),
            len(real),
            len(binary),
            n_trials,
            sizes[groups],
            bins,
        )

    @property
    def keeps_zeros(self) -> bool:
        """Whether a sparse matrix stays sparse."""
        return False

    @property
    def is_identity(self) -> bool:
        """Whether the states are the user's values."""
        return False

    @property
    def counts(self) -> slice:
        """The units that are counts."""
        start = self.n_real + self.n_binary
        return slice(start, start + len(self.n_trials))

    @property
    def units(self) -> Units:
        """The first layer's units."""
        return Mixed(
            [
                (Gaussian(), self.n_real),
                (Bernoulli(), self.n_binary),
                (Binomial(self.n_trials, self.scale[self.counts]), len(self.n_trials)),
                *categorical_parts(self.group_sizes.tolist()),
            ]
        )

    @property
    def log_jacobians(self) -> np.ndarray:
        """What each unit's log-density loses on the way to the user's units."""
        real = Scaling(self.shift[: self.n_real], self.scale[: self.n_real]).log_jacobians
        return np.pad(real, (0, len(self.scale) - self.n_real))

    def apply(self, X: Any) -> np.ndarray:
        """Return the states for a block of coded rows; NaN stays NaN."""
        rows = dense(X).astype(precision(X), copy=bool(self.bins))
        for column, bins in self.bins.items():
            rows[:, column] = bins.codes(rows[:, column])
        cells = rows.take(self.columns, axis=1, mode="wrap")
        states = Scaling(self.shift, self.scale).apply(cells, out=cells)
        counts = self.counts
        binary, counted = states[:, self.n_real : counts.start], states[:, counts]
        binary.clip(0, 1, out=binary)
        counted.clip(0, (self.n_trials / self.scale[counts]).astype(states.dtype), out=counted)
        states[:, counts.stop :] = 1 - abs(np.sign(states[:, counts.stop :]))
        return states

    def undo(self, states: np.ndarray, dtype: np.dtype, drawn: bool = False) -> np.ndarray:
        """Return coded rows, with each group's likeliest category.

        If the states are `drawn`, counts are whole, and a binned column holds its bin's number.
        """
        rows, start = np.empty((len(states), self.columns.max() + 1), dtype), self.counts.stop
        rows[:, self.columns[:start]] = states[:, :start] * self.scale[:start] + self.shift[:start]
        for size in self.group_sizes:
            column, group = self.columns[start], states[:, start : start + size]
            is_mean = column in self.bins and not drawn
            rows[:, column] = group @ self.bins[column].means if is_mean else group.argmax(axis=1)
            start += size
        if drawn:
            rows[:, self.columns[self.counts]] = rows[:, self.columns[self.counts]].round()
        return rows

"""The map between a table's coded columns and a layer of mixed units."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Self

import numpy as np

from .._core.model.mixed_units import Binomial, Mixed
from .._core.model.units import Bernoulli, Categorical, Gaussian, Units
from .dataset import dense, precision
from .scaling import Scaling
from .statistics import Statistics

COLUMN_TYPES = ("real", "binary", "count", "categorical")


@dataclass(frozen=True)
class MixedScaling:
    """Units in the order of `COLUMN_TYPES`; a categorical column has one for each category.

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

    @classmethod
    def of(cls, statistics: Statistics, types: Sequence[str], n_categories: Sequence[int]) -> Self:
        """Standardize real columns, and let the others span the range that they were seen in."""
        real, binary, count, groups = (np.flatnonzero(np.equal(types, t)) for t in COLUMN_TYPES)
        sizes = np.asarray(n_categories)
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
        groups = [(size, len(list(same))) for size, same in groupby(self.group_sizes.tolist())]
        return Mixed(
            [
                (Gaussian(), self.n_real),
                (Bernoulli(), self.n_binary),
                (Binomial(self.n_trials, self.scale[self.counts]), len(self.n_trials)),
                *((Categorical(size), size * n_groups) for size, n_groups in groups),
            ]
        )

    @property
    def log_jacobians(self) -> np.ndarray:
        """What each unit's log-density loses on the way to the user's units."""
        real = Scaling(self.shift[: self.n_real], self.scale[: self.n_real]).log_jacobians
        return np.pad(real, (0, len(self.scale) - self.n_real))

    def apply(self, X: Any) -> np.ndarray:
        """Return the states for a block of coded rows; NaN stays NaN."""
        cells = dense(X).take(self.columns, axis=1, mode="wrap").astype(precision(X), copy=False)
        states = Scaling(self.shift, self.scale).apply(cells, out=cells)
        counts = self.counts
        binary, counted = states[:, self.n_real : counts.start], states[:, counts]
        binary.clip(0, 1, out=binary)
        counted.clip(0, (self.n_trials / self.scale[counts]).astype(states.dtype), out=counted)
        states[:, counts.stop :] = 1 - abs(np.sign(states[:, counts.stop :]))
        return states

    def undo(self, states: np.ndarray, dtype: np.dtype, drawn: bool = False) -> np.ndarray:
        """Return coded rows, with each group's likeliest category; `drawn` counts are whole."""
        rows, start = np.empty((len(states), self.columns.max() + 1), dtype), self.counts.stop
        rows[:, self.columns[:start]] = states[:, :start] * self.scale[:start] + self.shift[:start]
        for size in self.group_sizes:
            rows[:, self.columns[start]] = states[:, start : start + size].argmax(axis=1)
            start += size
        if drawn:
            rows[:, self.columns[self.counts]] = rows[:, self.columns[self.counts]].round()
        return rows

"""Units made of others: sums of binary ones, and several kinds side by side."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
from scipy.special import logit

from ..._backend import Array, Backend
from .clamp import Clamp
from .units import Categorical, Units

_MOST_PADDED = 40


class Binomial(Units):
    """Counts of successes in `n_trials`. A unit's state is its count divided by `scale`."""

    def __init__(self, n_trials: np.ndarray, scale: np.ndarray) -> None:
        self.n_trials, self.scale = n_trials, scale
        self._on_device: list[Array] = []

    def _constants(self, xp: Backend) -> list[Array]:
        self._on_device = self._on_device or [xp.asarray(self.n_trials), xp.asarray(self.scale)]
        return self._on_device

    def mean(self, xp: Backend, field: Array) -> None:
        n_trials, scale = self._constants(xp)
        field /= scale
        xp.sigmoid(field)
        field *= n_trials / scale

    def sample(self, xp: Backend, field: Array, out: Array) -> None:
        n_trials, scale = self._constants(xp)
        chances = field / scale
        xp.sigmoid(chances)
        xp.assign(out, xp.binomial(n_trials, chances) / scale)

    def log_normalizer(self, xp: Backend, field: Array, mean: Array = None) -> Array:
        n_trials, scale = self._constants(xp)
        result = n_trials * xp.softplus(field / scale, mean)
        if mean is not None:
            mean *= n_trials / scale
        return result

    def field_for(self, mean: np.ndarray, n_rows: float) -> np.ndarray:
        counts = (mean * self.scale).clip(0, self.n_trials)
        return self.scale * logit((counts * n_rows + 0.5) / (self.n_trials * n_rows + 1))

    def energy(self, xp: Backend, state: Array) -> Array:
        n_trials, scale = self._constants(xp)
        counts, log_gamma = state * scale, xp.special.gammaln
        cells = log_gamma(counts + 1) + log_gamma(n_trials - counts + 1) - log_gamma(n_trials + 1)
        return cells.sum(axis=1)


class Mixed(Units):
    """Kinds of unit side by side; `parts` gives each with its number of units."""

    def __init__(self, parts: Sequence[tuple[Units, int]]) -> None:
        stops = np.cumsum([size for _, size in parts]).tolist()
        self._parts = [
            (units, slice(stop - size, stop))
            for (units, size), stop in zip(parts, stops, strict=True)
            if size
        ]
        self.bounded = all(units.bounded for units, _ in self._parts)

    def mean(self, xp: Backend, field: Array) -> None:
        for units, part in self._parts:
            units.mean(xp, field[:, part])

    def sample(self, xp: Backend, field: Array, out: Array) -> None:
        for units, part in self._parts:
            units.sample(xp, field[:, part], out[:, part])

    def log_normalizer(self, xp: Backend, field: Array, mean: Array = None) -> Array:
        cells = [
            units.log_normalizer(xp, field[:, part], None if mean is None else mean[:, part])
            for units, part in self._parts
        ]
        return xp.lib.concatenate(cells, axis=1)

    def field_for(self, mean: np.ndarray, n_rows: float) -> np.ndarray:
        fields = [units.field_for(mean[..., part], n_rows) for units, part in self._parts]
        return np.concatenate(fields, axis=-1)

    def energy(self, xp: Backend, state: Array) -> Array:
        return sum(units.energy(xp, state[:, part]) for units, part in self._parts)

    def with_real(self, real: Units) -> Units:
        return Mixed([(units.with_real(real), at.stop - at.start) for units, at in self._parts])

    def conditioned(self, xp: Backend, clamp: Clamp) -> Clamp:
        return self._parts[0][0].conditioned(xp, clamp)  # the Gaussian units come first

    def n_states(self, size: int) -> float:
        counts = [units.n_states(part.stop - part.start) for units, part in self._parts]
        return math.inf if math.inf in counts else math.prod(counts)

    def states(self, size: int, numbers: np.ndarray) -> np.ndarray:
        columns = []
        for units, part in self._parts:
            numbers, own = np.divmod(numbers, int(units.n_states(part.stop - part.start)))
            columns.append(units.states(part.stop - part.start, own))
        return np.hstack(columns)


class Groups(Mixed):
    """Categorical groups of several `sizes`, padded to the largest so that one pass serves all."""

    def __init__(self, sizes: Sequence[int]) -> None:
        super().__init__([(Categorical(size), sum(same)) for size, same in groupby(sizes)])
        ends, levels = np.cumsum(sizes), np.arange(max(sizes))[:, None]
        self._units = np.minimum(ends - sizes + levels, ends - 1)  # by level and group
        self._is_real = (levels < sizes)[:, :, None]
        self._groups = np.arange(len(sizes)).repeat(sizes)  # by unit, as are the levels
        self._levels = np.concatenate([np.arange(size) for size in sizes])
        self._on_device: dict[Any, list[Array]] = {}

    def _constants(self, xp: Backend) -> list[Array]:
        if (key := (type(xp), xp.dtype)) not in self._on_device:
            numbers = map(xp.indices, (self._units, self._groups, self._levels))
            self._on_device[key] = [xp.asarray(self._is_real), *numbers]
        return self._on_device[key]

    def _odds(self, xp: Backend, field: Array) -> Array:
        """Return them by level, group and row; the padding's are zero."""
        is_real, units, *_ = self._constants(xp)
        odds = field.T[units]
        odds -= xp.lib.amax(odds, axis=0)
        xp.lib.exp(odds, out=odds)
        odds *= is_real
        return odds

    def mean(self, xp: Backend, field: Array) -> None:
        odds, (*_, groups, levels) = self._odds(xp, field), self._constants(xp)
        odds /= odds.sum(axis=0)
        field[...] = odds[levels, groups].T

    def sample(self, xp: Backend, field: Array, out: Array) -> None:
        """One uniform number for each group falls into a level's share of the odds."""
        odds, (*_, groups, levels) = self._odds(xp, field), self._constants(xp)
        for level in range(1, len(odds)):  # NumPy's cumsum is slow along this axis
            odds[level] += odds[level - 1]
        drawn = (odds < (1 - xp.uniform(*odds.shape[1:])) * odds[-1]).sum(axis=0)
        out[...] = (drawn[groups] == levels[:, None]).T


def categorical_parts(sizes: Sequence[int]) -> list[tuple[Units, int]]:
    """Join groups of rising `sizes`, as long as padding them adds little work."""
    runs: list[list[int]] = []
    for size in sizes:
        if not runs or size > _MOST_PADDED or size * len(runs[-1]) > 2 * sum(runs[-1]) + 64:
            runs.append([])
        runs[-1].append(size)
    return [(Groups(run) if run[0] < run[-1] else Categorical(run[0]), sum(run)) for run in runs]

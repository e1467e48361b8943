"""Units made of others: sums of binary ones, and several kinds side by side."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import logit

from ..._backend import Array, Backend
from .clamp import Clamp
from .units import Units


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

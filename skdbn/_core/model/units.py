"""The kinds of unit that a layer can hold. Nothing else branches on them.

Given the field ``f`` that its bias and its neighbors put on it, a layer takes the
state ``x`` with probability ``exp(x @ f - energy(x) - log_normalizer(f).sum())``.
"""

import math
from abc import ABC, abstractmethod

import numpy as np

from ..._backend import Array, Backend
from .clamp import Clamp

_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


class Units(ABC):
    """A kind of unit. Arrays have one row per case and one column per unit."""

    #: Two adjacent unbounded layers have a finite Z only under a limit on the weights.
    bounded = True

    @abstractmethod
    def mean(self, xp: Backend, field: Array) -> None:
        """Replace the field by the expected state."""

    @abstractmethod
    def sample(self, xp: Backend, field: Array, out: Array) -> None:
        """Draw a state into `out`, which may be `field`."""

    @abstractmethod
    def log_normalizer(self, xp: Backend, field: Array, mean: Array = None) -> Array:
        """Return each unit's log-normalizer, and write its expected state into `mean`."""

    @abstractmethod
    def field_for(self, mean: np.ndarray, n_rows: float) -> np.ndarray:
        """Estimate the constant field behind a mean over `n_rows` rows."""

    def sample_and_mean(self, xp: Backend, field: Array, out: Array) -> None:
        """Draw states for as many rows as `out` has, and replace the field by all means."""
        self.sample(xp, field[: len(out)], out)
        self.mean(xp, field)

    def log_normalizer_sums(
        self, xp: Backend, field: Array, shifts: Array, mean: Array = None
    ) -> Array:
        """Sum `log_normalizer` over each row of `field` plus each row of `shifts`.

        The sums for one row of `field` may all be off by one constant.
        """
        return self.log_normalizer(xp, field[:, None, :] + shifts, mean).sum(axis=2)

    def energy(self, xp: Backend, state: Array) -> Array:
        """Return the energy that each row has without any field."""
        return 0.0

    def with_real(self, real: Units) -> Units:
        """Return these units with others in place of the Gaussian ones."""
        return self

    def conditioned(self, xp: Backend, clamp: Clamp) -> Clamp:
        """Add to a clamp how the free units depend on the fixed ones, if they do."""
        return clamp

    def n_states(self, size: int) -> float:
        """Count the states of `size` units."""
        return math.inf

    def states(self, size: int, numbers: np.ndarray) -> np.ndarray:
        """Return the states with the given numbers, where they can be counted."""
        raise TypeError(f"The states of {type(self).__name__} units cannot be listed.")

    def activate(self, xp: Backend, field: Array) -> None:
        """Replace the field by the units' output in a feed-forward net."""
        self.mean(xp, field)

    def backpropagate(self, xp: Backend, error: Array, output: Array) -> None:
        """Multiply `error` by the slope of `activate` where it gave `output`."""
        raise TypeError(f"{type(self).__name__} units cannot be a net's hidden layer.")

    def loss(self, xp: Backend, field: Array, target: Array) -> Array:
        """Return each row's negative log-probability of `target`."""
        cells = self.log_normalizer(xp, field) - field * target
        return cells.sum(axis=1) + self.energy(xp, target)


class Bernoulli(Units):
    """Units that are 0 or 1."""

    def mean(self, xp: Backend, field: Array) -> None:
        xp.sigmoid(field)

    def sample(self, xp: Backend, field: Array, out: Array) -> None:
        xp.bernoulli(field, out)

    def log_normalizer(self, xp: Backend, field: Array, mean: Array = None) -> Array:
        return xp.softplus(field, mean)

    def log_normalizer_sums(
        self, xp: Backend, field: Array, shifts: Array, mean: Array = None
    ) -> Array:
        return xp.softplus_sums(field, shifts, mean)

    def field_for(self, mean: np.ndarray, n_rows: float) -> np.ndarray:
        mean = mean.astype(np.float64).clip(0, 1)
        return np.log((mean * n_rows + 0.5) / ((1 - mean) * n_rows + 0.5))

    def n_states(self, size: int) -> float:
        return 2**size

    def states(self, size: int, numbers: np.ndarray) -> np.ndarray:
        return (numbers[:, None] >> np.arange(size)) & 1

    def backpropagate(self, xp: Backend, error: Array, output: Array) -> None:
        error *= output
        error *= 1 - output


class Gaussian(Units):
    """Real units of variance 1. Any other variance is a scaling of the data."""

    bounded = False

    def mean(self, xp: Backend, field: Array) -> None:
        """Leave the field, which is the mean."""

    def sample(self, xp: Backend, field: Array, out: Array) -> None:
        xp.lib.add(field, xp.normal(*field.shape), out=out)

    def log_normalizer(self, xp: Backend, field: Array, mean: Array = None) -> Array:
        if mean is not None:
            xp.assign(mean, field)
        return 0.5 * field * field + _LOG_SQRT_2PI

    def field_for(self, mean: np.ndarray, n_rows: float) -> np.ndarray:
        return mean

    def energy(self, xp: Backend, state: Array) -> Array:
        return 0.5 * (state * state).sum(axis=1)

    def with_real(self, real: Units) -> Units:
        return real

    def backpropagate(self, xp: Backend, error: Array, output: Array) -> None:
        """Leave the error, since the slope is 1."""


class Rectified(Gaussian):
    """Gaussian units truncated at zero; in a feed-forward net, ``max(0, field)``."""

    def mean(self, xp: Backend, field: Array) -> None:
        # Far below zero the two terms of the exact form cancel; there it is a series.
        far = field.clip(max=-15)
        series = (2 / far**2 - 10 / far**4 - 1) / far
        exact = field + math.sqrt(2 / math.pi) / xp.special.erfcx(field * -math.sqrt(0.5))
        xp.assign(field, xp.lib.where(field < -15, series, exact))

    def sample(self, xp: Backend, field: Array, out: Array) -> None:
        survival = (1 - xp.uniform(*field.shape)).clip(max=1 - 1e-7)
        mass = 0.5 * xp.special.erfc(field.clip(min=-10) * -math.sqrt(0.5))
        inverted = field - xp.special.ndtri(survival * mass)
        # Below -10 the mass above zero underflows, and its shape is a Rayleigh tail.
        excess = -2 * xp.lib.log(survival)
        tail = excess / (xp.lib.sqrt(field * field + excess) + abs(field))
        xp.assign(out, xp.lib.where(field < -10, tail, inverted).clip(min=0))

    def log_normalizer(self, xp: Backend, field: Array, mean: Array = None) -> Array:
        # Either form alone overflows or cancels on the other's side of zero.
        below = xp.lib.log(0.5 * xp.special.erfcx(field.clip(max=0) * -math.sqrt(0.5)))
        above = 0.5 * field * field + xp.special.log_ndtr(field)
        result = xp.lib.where(field < 0, below, above) + _LOG_SQRT_2PI
        if mean is not None:
            xp.assign(mean, field)
            self.mean(xp, mean)
        return result

    def field_for(self, mean: np.ndarray, n_rows: float) -> np.ndarray:
        mean = mean + 0.5 / n_rows
        return mean - 1 / mean  # exact in both tails

    def activate(self, xp: Backend, field: Array) -> None:
        xp.lib.clip(field, 0, math.inf, out=field)

    def backpropagate(self, xp: Backend, error: Array, output: Array) -> None:
        error *= output > 0


class Categorical(Units):
    """Groups of units of which exactly one is 1: one group, or several of `group_size`."""

    def __init__(self, group_size: int | None = None) -> None:
        self.group_size = group_size

    def _groups(self, x: Array) -> Array:
        """Return a view whose last axis is one group."""
        return x.reshape(*x.shape[:-1], -1, self.group_size) if self.group_size else x

    def mean(self, xp: Backend, field: Array) -> None:
        field = self._groups(field)
        field -= xp.lib.amax(field, axis=-1, keepdims=True)
        xp.lib.exp(field, out=field)
        field /= field.sum(axis=-1, keepdims=True)

    def sample(self, xp: Backend, field: Array, out: Array) -> None:
        """Take the greatest field after Gumbel noise, which needs no sum over a group."""
        noise = xp.uniform(*field.shape).clip(min=1e-12)
        noise = xp.lib.log(-xp.lib.log(noise, out=noise), out=noise)
        groups = self._groups(xp.lib.subtract(field, noise, out=noise))
        self._groups(out)[...] = groups.argmax(axis=-1)[..., None] == xp.arange(groups.shape[-1])

    def log_normalizer(self, xp: Backend, field: Array, mean: Array = None) -> Array:
        groups = self._groups(field)
        top = xp.lib.amax(groups, axis=-1, keepdims=True)
        total = top + xp.lib.log(xp.lib.exp(groups - top).sum(axis=-1, keepdims=True))
        if mean is not None:
            xp.assign(self._groups(mean), xp.lib.exp(groups - total))
        return xp.lib.broadcast_to(total / groups.shape[-1], groups.shape).reshape(field.shape)

    def field_for(self, mean: np.ndarray, n_rows: float) -> np.ndarray:
        counts = self._groups(mean * n_rows + 0.5)
        return np.log(counts / counts.sum(axis=-1, keepdims=True)).reshape(mean.shape)

    def n_states(self, size: int) -> float:
        return self.group_size ** (size // self.group_size) if self.group_size else size

    def states(self, size: int, numbers: np.ndarray) -> np.ndarray:
        base = self.group_size or size
        digits = numbers[:, None] // base ** np.arange(size // base) % base
        return (digits[:, :, None] == np.arange(base)).reshape(len(numbers), size)


UNITS: dict[str, Units] = {
    "bernoulli": Bernoulli(),
    "gaussian": Gaussian(),
    "rectified": Rectified(),
    "categorical": Categorical(),
}

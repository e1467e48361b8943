"""The cells of a layer that are held fixed."""

from collections.abc import Callable
from typing import NamedTuple

from ..._backend import Array


class Conditional(NamedTuple):
    """For each row, how its free correlated units depend on its fixed ones."""

    #: Of shape (n_rows, n, n): how far each free unit moves with each fixed one.
    slopes: Array
    #: Of the same shape: the covariance of the free units given the fixed ones.
    covariances: Array
    #: Half the log-determinant of that covariance.
    log_volumes: Array


class Clamp(NamedTuple):
    """Fixed cells; if the layer's first units are correlated, also what they imply."""

    values: Array  # zero in the free cells
    free: Array  # 1 in the free cells, 0 in the others
    conditional: Conditional | None = None

    def apply(self, state: Array) -> None:
        """Turn the layer's mean, or a sample of it, into one that is given the fixed cells."""
        if self.conditional:
            real = slice(self.conditional.slopes.shape[1])
            misses = self.values[:, real] - state[:, real] * (1 - self.free[:, real])
            state[:, real] += (misses[:, None, :] @ self.conditional.slopes)[:, 0]
        state *= self.free
        state += self.values

    def map(self, convert: Callable[[Array], Array]) -> Clamp:
        """Return the clamp with each of its arrays converted."""
        conditional = self.conditional and Conditional(*map(convert, self.conditional))
        return Clamp(convert(self.values), convert(self.free), conditional)

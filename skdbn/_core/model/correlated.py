"""Gaussian units that depend on each other."""

from functools import cached_property

import numpy as np

from ..._backend import Array, Backend
from .clamp import Clamp, Conditional
from .units import Gaussian


class Correlated(Gaussian):
    """Real units with the energy ``|x @ whitening|**2 / 2``; `coloring` is the inverse matrix.

    Their covariance is ``coloring.T @ coloring``, and their mean the field times that.
    """

    def __init__(self, xp: Backend, whitening: Array, coloring: Array) -> None:
        self.xp, self.whitening, self.coloring = xp, whitening, coloring

    @cached_property
    def log_determinant(self) -> float:
        """That of the whitening."""
        return float(np.linalg.slogdet(self.xp.to_numpy(self.whitening).astype(float))[1])

    def mean(self, xp: Backend, field: Array) -> None:
        field[...] = field @ self.coloring.T @ self.coloring

    def sample(self, xp: Backend, field: Array, out: Array) -> None:
        out[...] = (field @ self.coloring.T + xp.normal(*field.shape)) @ self.coloring

    def log_normalizer(self, xp: Backend, field: Array, mean: Array = None) -> Array:
        """Only the sum over the units has a meaning."""
        white = field @ self.coloring.T
        if mean is not None:
            mean[...] = white @ self.coloring
        return super().log_normalizer(xp, white) - self.log_determinant / len(self.whitening)

    def field_for(self, mean: np.ndarray, n_rows: float) -> np.ndarray:
        whitening = self.xp.to_numpy(self.whitening)
        return mean @ whitening @ whitening.T

    def energy(self, xp: Backend, state: Array) -> Array:
        return super().energy(xp, state @ self.whitening)

    def conditioned(self, xp: Backend, clamp: Clamp) -> Clamp:
        lib, size = xp.lib, len(self.whitening)
        whitening = lib.asarray(self.whitening, dtype=lib.float64)  # its square is ill-conditioned
        precision, free = whitening @ whitening.T, clamp.free[:, :size]
        pairs = free[:, :, None] * free[:, None, :]
        # The free units' block of the precision, with ones for the others so that it inverts.
        blocks = precision * pairs + xp.asarray(np.eye(size)) * (1 - pairs)
        covariances = lib.linalg.inv(blocks) * pairs
        parts = -precision @ covariances, covariances, -0.5 * lib.linalg.slogdet(blocks)[1]
        conditional = Conditional(*(lib.asarray(part, dtype=free.dtype) for part in parts))
        return clamp._replace(conditional=conditional)

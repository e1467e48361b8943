"""The map between the user's units and those of Bernoulli or Gaussian units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, issparse

from .dataset import dense, precision
from .statistics import Statistics

_LARGEST_Z_SCORE = 30


@dataclass(frozen=True)
class Scaling:
    """A model sees ``(x - shift) / scale``, clipped to [0, 1] if `clip` is set.

    A scale of zero marks a constant or empty column, which the model sees as zero.
    """

    shift: np.ndarray
    scale: np.ndarray
    clip: bool = False

    @classmethod
    def identity(cls) -> Self:
        """Leave the data alone."""
        return cls(np.zeros(1), np.ones(1))

    @classmethod
    def to_unit_range(cls, statistics: Statistics, input_range: Sequence[float] | None) -> Self:
        """Bring data into [0, 1], for Bernoulli units."""
        if input_range is not None:
            low, high = np.array(input_range, float)[:, None]
        elif statistics.in_unit_range():
            return cls.identity()
        elif statistics.on_one_scale():
            low, high = statistics.common_range()
        else:
            low, high = np.nan_to_num(statistics.low), np.nan_to_num(statistics.high)
        return cls(low, high - low, clip=True)

    @classmethod
    def to_standard(cls, statistics: Statistics) -> Self:
        """Standardize each column, for Gaussian units."""
        spans = statistics.high - statistics.low
        scale = np.maximum(np.sqrt(statistics.variance), spans / _LARGEST_Z_SCORE)
        scale = np.where(spans > 0, scale, np.maximum(abs(statistics.mean), 1))
        return cls(statistics.mean, np.where(np.isnan(spans), 0, scale))

    @property
    def divisors(self) -> np.ndarray:
        """The scale, with infinity for the columns that the model sees as zero."""
        return np.where(self.scale > 0, self.scale, np.inf)

    @property
    def keeps_zeros(self) -> bool:
        """Whether a sparse matrix stays sparse."""
        return not self.shift.any()

    @property
    def is_identity(self) -> bool:
        """Whether the states are the user's values."""
        return not self.clip and len(self.scale) == 1 and self.scale[0] == 1 and self.shift[0] == 0

    @property
    def log_jacobians(self) -> np.ndarray:
        """What each unit's log-density loses on the way to the user's units."""
        return np.zeros(1) if self.clip else np.log(np.where(self.scale > 0, self.scale, 1))

    def apply(self, X: Any, out: np.ndarray | None = None) -> Any:
        """Scale a block of rows, in their own precision. The result may be `X` or `out`."""
        if self.is_identity:
            return X
        dtype = precision(X)
        scale = self.divisors.astype(dtype)
        if not self.keeps_zeros:
            rounded = self.shift.astype(dtype)  # twice as fast, where it is near enough
            shift = rounded if (abs(rounded - self.shift) <= 1e-6 * scale).all() else self.shift
            out = np.empty(X.shape, dtype) if out is None else out
            values = scaled = np.subtract(dense(X), shift, out=out)
            values /= scale
        elif issparse(X):
            values = X.data / np.broadcast_to(scale, X.shape[1])[X.indices]
            scaled = csr_array((values, X.indices, X.indptr), X.shape)
        else:
            values = scaled = np.divide(X, scale, out=out)
        if self.clip:
            values.clip(0, 1, out=values)
        return scaled

    def undo(self, states: np.ndarray, dtype: np.dtype, drawn: bool = False) -> np.ndarray:
        """Return rows in the user's units, whether `drawn` or means. `states` is spent."""
        rows = states.astype(dtype, copy=False)
        if not self.is_identity:
            rows *= self.scale.astype(dtype)
            rows += self.shift.astype(dtype)
        return rows

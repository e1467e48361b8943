"""The map between the user's units and a model's, and the statistics behind it."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, issparse

from .._backend import get_backend
from .dataset import Dataset, precision

_LARGEST_VALUE = 1e150  # its square is still finite
_LARGEST_Z_SCORE = 30


def dense(X: Any) -> np.ndarray:
    """Return `X` as a dense array."""
    return X.toarray() if issparse(X) else X


class Statistics(NamedTuple):
    """What is known about each column of all the rows seen so far."""

    weight: float
    mean: np.ndarray
    variance: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, data: Dataset) -> Self:
        """Measure the rows in use, block by block."""

        def measure(block: slice) -> Any:
            rows = dense(data.inputs(block))
            weights = np.ones(len(rows)) if data.weights is None else data.weights[block]
            low, high = rows.min(axis=0).astype(float), rows.max(axis=0).astype(float)
            if max(high.max(), -low.min()) > _LARGEST_VALUE:
                raise ValueError(f"X holds a value that is too large: over {_LARGEST_VALUE:g}.")
            # In shares of each column's span, the input's precision is enough.
            dtype, spans = precision(rows), np.where(high > low, high - low, 1)
            excess = np.subtract(rows, low.astype(dtype), dtype=dtype)
            excess /= spans.astype(dtype)
            shares = (weights / weights.sum()).astype(dtype)
            mean = (shares @ excess).astype(float)
            variance = (shares @ np.square(excess, out=excess) - mean**2).clip(min=0)
            return cls(float(weights.sum()), low + spans * mean, spans**2 * variance, low, high)

        xp = get_backend("cpu")
        return reduce(cls.merge, xp.map(measure, xp.row_blocks(len(data), data.X.shape[1])))

    def merge(self, other: Self) -> Self:
        """Return the statistics of both sets of rows together."""
        weight = self.weight + other.weight
        share, gap = other.weight / weight, other.mean - self.mean
        return type(self)(
            weight,
            self.mean + share * gap,
            (1 - share) * (self.variance + share * gap**2) + share * other.variance,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
        )

    def in_unit_range(self) -> bool:
        """Tell whether all values lie within [0, 1]."""
        return bool(self.low.min() >= 0 and self.high.max() <= 1)

    def on_one_scale(self) -> bool:
        """Tell whether the columns are like pixels.

        Most of them span most of the common range, and the others rest at one end.
        """
        low, high = self.low.min(), self.high.max()
        spans = self.high - self.low
        narrow = spans < (high - low) / 2
        resting = np.minimum(self.mean - low, high - self.mean) <= spans / 4
        varying = spans > 0
        return bool(narrow[varying].sum() <= varying.sum() / 2 and resting[narrow].all())


def choose_visible_units(statistics: Statistics, data: Dataset) -> str:
    """Return "bernoulli" for two-valued columns and for pixels, else "gaussian"."""
    low, high = statistics.low, statistics.high
    rows = dense(data.X[data.index[:: len(data) // max(100, 500_000 // len(low)) + 1]])
    if len(rows) < 20:  # with few rows most values are extremes, so ask for 0 and 1
        looks_binary = statistics.in_unit_range() and np.isin(rows, (0, 1)).mean() >= 0.25
        return "bernoulli" if looks_binary else "gaussian"
    at_an_end = ((rows == low) | (rows == high))[:, high > low]
    one_scale = statistics.in_unit_range() or statistics.on_one_scale()
    return (
        "bernoulli" if at_an_end.all() or (one_scale and at_an_end.mean() >= 0.25) else "gaussian"
    )


class Scaling(NamedTuple):
    """A model sees ``(x - shift) / scale``, clipped to [0, 1] if `clip` is set.

    A scale of zero marks a constant column, which the model sees as zero.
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
            low, high = statistics.low.min(keepdims=True), statistics.high.max(keepdims=True)
        else:
            low, high = statistics.low, statistics.high
        return cls(low, high - low, clip=True)

    @classmethod
    def to_standard(cls, statistics: Statistics) -> Self:
        """Standardize each column, for Gaussian units."""
        spans = statistics.high - statistics.low
        scale = np.maximum(np.sqrt(statistics.variance), spans / _LARGEST_Z_SCORE)
        return cls(statistics.mean, np.where(spans > 0, scale, np.maximum(abs(statistics.mean), 1)))

    @property
    def keeps_zeros(self) -> bool:
        """Whether a sparse matrix stays sparse."""
        return not self.shift.any()

    @property
    def log_jacobian(self) -> float:
        """What a log-density loses on the way to the user's units; probabilities nothing."""
        return 0.0 if self.clip else float(np.log(self.scale).sum())

    def apply(self, X: Any) -> Any:
        """Scale a block of rows, in their own precision. The result may be `X` itself."""
        if self.keeps_zeros and not self.clip and (self.scale == 1).all():
            return X
        dtype = precision(X)
        scale = np.where(self.scale > 0, self.scale, np.inf).astype(dtype)
        if not self.keeps_zeros:
            values = scaled = np.subtract(dense(X), self.shift, out=np.empty(X.shape, dtype))
            values /= scale
        elif issparse(X):
            values = X.data / np.broadcast_to(scale, X.shape[1])[X.indices]
            scaled = csr_array((values, X.indices, X.indptr), X.shape)
        else:
            values = scaled = X / scale
        if self.clip:
            values.clip(0, 1, out=values)
        return scaled

    def undo(self, states: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """Return rows in the user's units. `states` is spent."""
        rows = states.astype(dtype, copy=False)
        rows *= self.scale.astype(dtype)
        rows += self.shift.astype(dtype)
        return rows

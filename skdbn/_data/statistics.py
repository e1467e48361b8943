"""What is known about each column of the data."""

from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse

from .._backend import get_backend
from .chunks import Chunks
from .dataset import Dataset, precision

_LARGEST_VALUE = 1e150  # its square is still finite


@dataclass(frozen=True)
class Statistics:
    """Measures of the known cells of all rows so far. An empty column's range is NaN."""

    weight: Any  # one total, or one for each column
    mean: np.ndarray
    variance: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, data: Dataset) -> Self:
        """Measure the rows in use, block by block."""
        if isinstance(data.X, Chunks):
            return reduce(cls.merge, data.by_chunk(cls.of))

        def measure(block: slice) -> Any:
            rows = data.inputs(block)
            weights = np.ones(rows.shape[0]) if data.weights is None else data.weights[block]
            return (
                cls._of_sparse(rows, weights) if sparse else cls._of_dense(rows, weights, data.gaps)
            )

        xp, sparse, (n_rows, width) = get_backend("cpu"), issparse(data.X), data.X.shape
        blocks = xp.row_blocks(len(data), 1 + data.X.nnz // n_rows if sparse else width)
        # In rounds, since the results for many wide blocks would be as large as the data.
        rounds = (blocks[start : start + 64] for start in range(0, len(blocks), 64))
        return reduce(cls.merge, (part for jobs in rounds for part in xp.map(measure, jobs)))

    @classmethod
    def _of_dense(cls, rows: np.ndarray, weights: np.ndarray, gaps: bool) -> Self:
        ends: tuple[Any, Any] = (np.fmin, np.fmax) if gaps else (np.minimum, np.maximum)
        low, high = (_checked(end.reduce(rows).astype(float)) for end in ends)
        # In shares of each column's span, the input's precision is enough.
        dtype, spans = precision(rows), np.where(high > low, high - low, 1)
        excess = np.subtract(rows, low.astype(dtype), dtype=dtype)
        excess /= spans.astype(dtype)
        weight, shares = weights.sum(), (weights / weights.sum()).astype(dtype)
        origin, known_share = low, np.ones(1)
        if gaps:
            weight, origin = weights @ (excess == excess), np.nan_to_num(low)
            known_share = np.where(weight > 0, weight / weights.sum(), 1)
            np.nan_to_num(excess, copy=False)
        mean = (shares @ excess).astype(float) / known_share
        variance = (shares @ np.square(excess, out=excess) / known_share - mean**2).clip(min=0)
        return cls(weight, origin + spans * mean, spans**2 * variance, low, high)

    @classmethod
    def _of_sparse(cls, rows: Any, weights: np.ndarray) -> Self:
        def totals(cells: Any) -> np.ndarray:
            return np.bincount(rows.indices, cells, rows.shape[1])

        values = _checked(rows.data.astype(float))
        stored, known = weights.repeat(np.diff(rows.indptr)), values == values
        has_zeros = totals(None) < rows.shape[0]
        low, high = np.where(has_zeros, 0, np.nan), np.where(has_zeros, 0, np.nan)
        np.fmin.at(low, rows.indices, values)
        np.fmax.at(high, rows.indices, values)
        of_zeros = (weights.sum() - totals(stored)) * has_zeros
        values, stored = np.nan_to_num(values), stored * known
        weight = of_zeros + totals(stored)
        mean = totals(stored * values) / np.where(weight > 0, weight, 1)
        squares = totals(stored * (values - mean[rows.indices]) ** 2) + of_zeros * mean**2
        return cls(weight, mean, squares / np.where(weight > 0, weight, 1), low, high)

    def merge(self, other: Self) -> Self:
        """Return the statistics of both sets of rows together."""
        weight = self.weight + other.weight
        share, gap = other.weight / (weight + (weight == 0)), other.mean - self.mean
        return type(self)(
            weight,
            self.mean + share * gap,
            (1 - share) * (self.variance + share * gap**2) + share * other.variance,
            np.fmin(self.low, other.low),
            np.fmax(self.high, other.high),
        )


def _checked(values: np.ndarray) -> np.ndarray:
    if (abs(values) > _LARGEST_VALUE).any():
        raise ValueError(f"X holds a value that is too large: over {_LARGEST_VALUE:g}.")
    return values

"""What is known about each column of the data, and what kind of data that suggests."""

from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import issparse

from .._backend import get_backend
from .dataset import Dataset, dense, precision

_LARGEST_VALUE = 1e150  # its square is still finite
_FEW_ROWS = 20


class Statistics(NamedTuple):
    """Measures of the known cells of all rows so far. An empty column's range is NaN."""

    weight: Any  # one total, or one for each column
    mean: np.ndarray
    variance: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, data: Dataset) -> Self:
        """Measure the rows in use, block by block."""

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
        ends = (np.fmin, np.fmax) if gaps else (np.minimum, np.maximum)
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

    def in_unit_range(self) -> bool:
        """Tell whether all values lie within [0, 1]."""
        return not ((self.low < 0).any() or (self.high > 1).any())

    def common_range(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the least and the greatest value of all columns."""
        return np.fmin.reduce(self.low, keepdims=True), np.fmax.reduce(self.high, keepdims=True)

    def on_one_scale(self) -> bool:
        """Tell whether the columns are like pixels.

        Most of them span most of the common range, and the others rest at one end.
        """
        low, high = self.common_range()
        spans = self.high - self.low
        narrow = spans < (high - low) / 2
        resting = np.minimum(self.mean - low, high - self.mean) <= spans / 4
        varying = spans > 0
        return bool(narrow[varying].sum() <= varying.sum() / 2 and resting[narrow].all())


def _checked(values: np.ndarray) -> np.ndarray:
    if (abs(values) > _LARGEST_VALUE).any():
        raise ValueError(f"X holds a value that is too large: over {_LARGEST_VALUE:g}.")
    return values


def _some_rows(data: Dataset) -> np.ndarray:
    return dense(data.X[data.index[:: len(data) // max(100, 500_000 // data.X.shape[1]) + 1]])


def count_ties(data: Dataset) -> np.ndarray:
    """Count for each column the pairs of equal cells, and of known cells, in some rows."""
    rows = np.sort(_some_rows(data), axis=0)
    positions = np.arange(len(rows))[:, None]
    run_starts = np.maximum.accumulate((rows[1:] != rows[:-1]) * positions[1:], axis=0)
    n_known = (rows == rows).sum(axis=0)
    return np.array([(positions[1:] - run_starts).sum(axis=0), n_known * (n_known - 1) / 2])


def choose_visible_units(statistics: Statistics, data: Dataset) -> str:
    """Return "bernoulli" for two-valued columns and for pixels, else "gaussian"."""
    low, high = statistics.low, statistics.high
    rows = _some_rows(data)
    if len(rows) < _FEW_ROWS:  # with few rows most values are extremes, so ask for 0 and 1
        looks_binary = 4 * np.isin(rows, (0, 1)).sum() >= (rows == rows).sum()
        return "bernoulli" if statistics.in_unit_range() and looks_binary else "gaussian"
    at_an_end = ((rows == low) | (rows == high))[(rows == rows) & (high > low)]
    one_scale = statistics.in_unit_range() or statistics.on_one_scale()
    return (
        "bernoulli" if at_an_end.all() or (one_scale and at_an_end.mean() >= 0.25) else "gaussian"
    )


def _dense_blocks(data: Dataset, columns: Any) -> Iterator[np.ndarray]:
    for block in get_backend("cpu").row_blocks(len(data), data.X.shape[1]):
        yield dense(data.inputs(block)[:, columns])


def two_valued(statistics: Statistics, data: Dataset, online: bool) -> np.ndarray:
    """Tell for each column whether it takes one or two values."""
    low, high = statistics.low, statistics.high
    binary = np.isin(low, (0, 1)) & np.isin(high, (0, 1))
    if not (online and len(data) < _FEW_ROWS):  # a short first chunk has few values anyway
        binary |= high >= low
    for rows in _dense_blocks(data, slice(None)):
        binary &= ~((rows > low) & (rows < high)).any(axis=0)
    return binary


def first_non_count(data: Dataset, columns: np.ndarray) -> tuple[int, float] | None:
    """Return the column and the value of a cell that is negative or not whole, if any is."""
    for rows in _dense_blocks(data, columns) if len(columns) else ():
        for row, column in np.argwhere((rows < 0) | (rows % 1 > 0))[:1]:
            return columns[column], rows[row, column].item()
    return None

"""The shape of each column's values, as a sample of the rows shows it."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse

from .._backend import get_backend
from .dataset import Dataset, dense, precision
from .statistics import Statistics

FEW_ROWS = 20
_ROUNDING = 1e-5
#: A value is wild if it lies this many times their width beyond the column's other values.
WILD_WIDTHS = 5
_LEAST_ROWS, _MOST_ROWS, _SAMPLE_CELLS = 500, 10_000, 2**19


def some_rows(data: Dataset) -> np.ndarray:
    """Return the numbers of rows that stand for all."""
    count = min(max(_SAMPLE_CELLS // data.X.shape[1], _LEAST_ROWS), _MOST_ROWS)
    if len(data) <= count:
        return data.index
    return np.sort(np.random.default_rng(0).choice(data.index, count, replace=False))


@dataclass(frozen=True)
class Profile:
    """One value for each column."""

    whole: Statistics
    #: The same; but for a column with wild values, those of its other values.
    statistics: Statistics
    #: The share of the known cells that hold the least or the greatest of those values.
    at_ends: np.ndarray
    #: The number of different ones among them.
    n_levels: np.ndarray

    @classmethod
    def from_moments(cls, whole: Statistics) -> Self:
        """Tell without the rows only which columns have one value, two or more."""
        most_variance = (whole.mean - whole.low) * (whole.high - whole.mean)
        graded = whole.variance < most_variance * (1 - _ROUNDING)
        return cls(whole, whole, np.ones(len(graded)), 1 + graded + (whole.high > whole.low))

    @classmethod
    def of(cls, data: Dataset, whole: Statistics) -> Self:
        """Sort a sample of each column that has more than two values."""
        rough, rows = cls.from_moments(whole), data.X[some_rows(data)]
        at_ends, n_levels = rough.at_ends, rough.n_levels
        rows = rows.tocsc() if issparse(rows) else rows
        measures = {own.name: getattr(whole, own.name).copy() for own in fields(whole)[1:]}
        # Beside a huge value, the moments cannot tell the others apart.
        graded = np.flatnonzero((n_levels > 2) | _has_inner_values(rows, whole))
        for block in get_backend("cpu").row_blocks(len(graded), rows.shape[0]):
            columns = graded[block]
            values = np.sort(dense(rows[:, columns]).T.astype(precision(rows), order="C"))
            floor, ceiling = _fences(values)
            values[(values < floor[:, None]) | (values > ceiling[:, None])] = np.nan
            wild = (whole.low[columns] < floor) | (whole.high[columns] > ceiling)
            if wild.any():
                others = Statistics.of(Dataset.of(values[wild].T))
                for name, measure in measures.items():
                    measure[columns[wild]] = getattr(others, name)
            low, high = measures["low"][columns, None], measures["high"][columns, None]
            n_known = (values == values).sum(axis=1).clip(min=1)
            at_ends[columns] = ((values == low) | (values == high)).sum(axis=1) / n_known
            n_steps = (values[:, 1:] > values[:, :-1]).sum(axis=1)
            n_levels[columns] = np.maximum(1 + n_steps, 3 - wild)
        return cls(whole, replace(whole, **measures), at_ends, n_levels)


def _has_inner_values(rows: Any, whole: Statistics) -> np.ndarray:
    if not issparse(rows):
        return ((rows > whole.low) & (rows < whole.high)).any(axis=0)
    columns = (cells := rows.tocoo()).coords[1]
    inner = (cells.data > whole.low[columns]) & (cells.data < whole.high[columns])
    return np.bincount(columns[inner], minlength=rows.shape[1]) > 0


def _fences(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the bounds beyond which a value is wild, for rows of sorted values with NaN last."""
    n_known, rows = (values == values).sum(axis=1), np.arange(len(values))
    median = values[rows, n_known // 2][:, None]

    def n_suspects(beyond_median: np.ndarray) -> np.ndarray:
        """A hundredth of the cells, but few of those that differ from a common value."""
        count = beyond_median.sum(axis=1)
        return np.minimum(-(-n_known // 100), (count + 8) // 10)

    low = values[rows, n_suspects(values < median)].astype(float)
    high = values[rows, n_known - 1 - n_suspects(values > median)].astype(float)
    margin = np.where((high > low) & (n_known >= FEW_ROWS), WILD_WIDTHS * (high - low), np.inf)
    return low - margin, high + margin

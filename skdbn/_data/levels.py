"""The values that a real column can hold: a few, as ratings have, or those within bounds."""

import numpy as np
from scipy.special import ndtri

from .dataset import Dataset, dense
from .profile import FEW_ROWS, some_rows
from .statistics import Statistics

MOST_LEVELS = 10


def count_ties(data: Dataset) -> np.ndarray:
    """Count for each column the pairs of equal cells, and of known cells, in some rows."""
    rows = np.sort(dense(data.X[some_rows(data)]), axis=0)
    positions = np.arange(len(rows))[:, None]
    run_starts = np.maximum.accumulate((rows[1:] != rows[:-1]) * positions[1:], axis=0)
    n_known = (rows == rows).sum(axis=0)
    return np.array([(positions[1:] - run_starts).sum(axis=0), n_known * (n_known - 1) / 2])


def known_cells_of(data: Dataset, column: int) -> np.ndarray:
    """Return the cells of one column that are not gaps."""
    cells = dense(data.X[:, column : column + 1])[data.index]
    return cells[cells == cells]


def find_levels(data: Dataset, columns: np.ndarray) -> dict[int, np.ndarray]:
    """Return the values, and under them their counts, of those `columns` that have few."""
    levels = {}
    for column in columns.tolist() if len(data) >= FEW_ROWS else ():
        values, counts = np.unique(known_cells_of(data, column), return_counts=True)
        if len(values) <= MOST_LEVELS and counts.sum() >= FEW_ROWS:
            levels[column] = np.array([values, counts], float)
    return levels


def as_levels(draws: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Cut Gaussian draws into levels, so that over all rows each level has its share."""
    values, shares = levels[0], levels[1] / levels[1].sum()
    deviation = np.sqrt(shares @ (values - shares @ values) ** 2)
    return values[np.searchsorted(shares @ values + deviation * ndtri(shares.cumsum()[:-1]), draws)]


def support(statistics: Statistics, levels: dict[int, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the round numbers that bound each column, or the ends of its few values."""
    low, high = statistics.low, statistics.high
    floors, ceilings = np.where(low >= 0, 0, -np.inf), np.where(high <= 0, 0, np.inf)
    for whole in 1, 100:  # shares and percentages
        ceilings[(low >= 0) & (high <= whole) & (high > 0.8 * whole)] = whole
    for column, (values, _) in levels.items():
        floors[column], ceilings[column] = values[[0, -1]]
    return floors, ceilings

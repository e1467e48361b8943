"""What kind of data the columns hold, as far as their values tell."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._backend import get_backend
from .dataset import Dataset, dense
from .statistics import Statistics
from .table import Table

_FEW_ROWS = 20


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


def _two_valued(statistics: Statistics, data: Dataset, online: bool) -> np.ndarray:
    """Tell for each column whether it takes one or two values."""
    low, high = statistics.low, statistics.high
    binary = np.isin(low, (0, 1)) & np.isin(high, (0, 1))
    if not (online and len(data) < _FEW_ROWS):  # a short first chunk has few values anyway
        binary |= high >= low
    for rows in _dense_blocks(data, slice(None)):
        binary &= ~((rows > low) & (rows < high)).any(axis=0)
    return binary


def choose_column_types(
    table: Table, statistics: Statistics, data: Dataset, online: bool, pixels: bool
) -> list[str]:
    """Return the type of each column of a mixed layer, unless the user has declared one."""
    guesses = np.where(_two_valued(statistics, data, online) | pixels, "binary", "real").tolist()
    return [*map(_column_type, table.declared, table.categories, guesses, strict=True)]


def _column_type(declared: str | None, categories: list | None, guess: str) -> str:
    if categories:
        return declared or "categorical"
    return guess if declared in (None, "categorical") else declared  # it is empty


def first_non_count(data: Dataset, columns: np.ndarray) -> tuple[int, float] | None:
    """Return the column and the value of a cell that is negative or not whole, if any is."""
    for rows in _dense_blocks(data, columns) if len(columns) else ():
        for row, column in np.argwhere((rows < 0) | (rows % 1 > 0))[:1]:
            return columns[column], rows[row, column].item()
    return None

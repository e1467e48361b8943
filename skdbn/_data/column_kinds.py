"""What kind of data the columns hold, as far as their values tell. Their units play no part."""

import numpy as np
from scipy.special import ndtr

from .._backend import get_backend
from .bins import LEAST_TIES, Bins
from .columns import Columns
from .dataset import Dataset, dense
from .levels import MOST_LEVELS, known_cells_of
from .mixed_scaling import BINNED_TYPES
from .profile import FEW_ROWS, Profile
from .scaling import LEAST_PIXELS
from .table import MOST_CATEGORIES, Table

_MANY_COLUMNS, _MOSTLY = 50, 0.7
_MOST_ORDINAL_VALUES = 12


def looks_like_pixels(profile: Profile) -> bool:
    """Tell whether many columns have many levels, and a quarter of their cells at an extreme."""
    graded = profile.n_levels > 2
    if graded.sum() < LEAST_PIXELS:
        return False
    return (
        np.median(profile.n_levels[graded]) > MOST_LEVELS and profile.at_ends[graded].mean() >= 0.25
    )


def choose_visible_units(profile: Profile, data: Dataset, online: bool) -> str:
    """Return "bernoulli" for two-valued columns, words and pixels, and otherwise "gaussian"."""
    varying = profile.n_levels > 1
    if len(data) < FEW_ROWS:  # with few rows most values are extremes, so ask for 0 and 1
        rows = dense(data.X[data.index])
        looks_binary = 4 * np.isin(rows, (0, 1)).sum() >= (rows == rows).sum()
        in_range = not ((rows < 0) | (rows > 1)).any()
        return "bernoulli" if in_range and looks_binary else "gaussian"
    # In a stream, a column that has been constant may yet turn out to be real.
    undecided = (
        online and not varying.all() and len(varying) < _MANY_COLUMNS and data.X.dtype != bool
    )
    two_valued = (profile.n_levels <= 2).all() and not undecided
    words = (
        len(varying) >= _MANY_COLUMNS and profile.at_ends[varying].sum() >= _MOSTLY * varying.sum()
    )
    return "bernoulli" if two_valued or words or looks_like_pixels(profile) else "gaussian"


def choose_pixel_units(profile: Profile) -> str:
    """Return "bernoulli" for two-valued or mostly dark images, and otherwise "gaussian"."""
    pixels = profile.statistics
    low, high = np.nan_to_num(pixels.low).min(), np.nan_to_num(pixels.high).max()
    is_dark = (
        np.median(pixels.low) - low <= (high - low) / 100
        and pixels.mean.mean() - low <= (high - low) / 3
    )
    return "bernoulli" if is_dark or (profile.n_levels <= 2).all() else "gaussian"


def choose_column_types(
    table: Table, profile: Profile, data: Dataset, online: bool, finds_pixels: bool
) -> list[str]:
    """Return the type of each column of a mixed layer, unless the user has declared one."""
    low, high = profile.statistics.low, profile.statistics.high
    zero_one = np.isin(low, (0, 1)) & np.isin(high, (0, 1))
    flags = np.array([dtype["name"].lower().startswith("bool") for dtype in table.dtypes])
    # A short first chunk has few values anyway, and a constant column may vary in later chunks.
    pairs = (profile.n_levels == 2) & (zero_one | (not online or len(data) >= FEW_ROWS))
    among_bits = not online and (profile.n_levels <= 2).all()
    constants = (profile.n_levels == 1) & (flags | among_bits | (data.X.dtype == bool))
    binary = pairs | constants | (finds_pixels and looks_like_pixels(profile))
    guesses = np.where(binary, "binary", "real").tolist()
    return [*map(_column_type, table.declared, table.categories, guesses, strict=True)]


def with_bins(
    columns: Columns, types: list[str], data: Dataset, finds_shapes: bool
) -> tuple[list[str], dict[int, Bins]]:
    """Return the types of a mixed layer, and the bins of the columns that are to have some."""
    assert columns.table
    types, bins = list(types), {}
    for n, declared in enumerate(columns.table.declared):
        if types[n] in BINNED_TYPES or (finds_shapes and types[n] == "real" and not declared):
            cells = known_cells_of(data, n)
            types[n] = declared if declared and len(cells) else _type_for_shape(cells)
            if types[n] in BINNED_TYPES:
                bins[n] = Bins.of(cells, ordinal=types[n] == "ordinal")
            if len(bins.get(n, ())) > MOST_CATEGORIES:
                raise ValueError(
                    f"Column {columns.names[n]!r} has {len(bins[n])} values, and an ordinal one "
                    f"may have {MOST_CATEGORIES}. Make it 'binned'."
                )
    return types, bins


def _type_for_shape(cells: np.ndarray) -> str:
    """Return "real" if the known cells of a column could be Gaussian, or else how to bin them."""
    if len(cells) < FEW_ROWS or not np.ptp(cells := np.sort(cells.astype(float))):
        return "real"
    values, ties = np.unique(cells, return_counts=True)
    if len(values) <= min(_MOST_ORDINAL_VALUES, len(cells) / LEAST_TIES):
        return "ordinal"
    mean, deviation, n_cells = cells.mean(), cells.std(), len(cells)
    misfit = abs(ndtr((cells - mean) / deviation) - (np.arange(n_cells) + 0.5) / n_cells).max()
    is_discrete = (values % 1 == 0).all() or ties.max() >= max(LEAST_TIES, n_cells / 50)
    return "binned" if is_discrete or misfit > 1.2 / np.sqrt(n_cells) else "real"


def _column_type(declared: str | None, categories: list | None, guess: str) -> str:
    if categories:
        return "binary" if declared == "binary" else "categorical"
    return guess if declared in (None, "categorical") else declared  # it is empty


def first_non_count(data: Dataset, columns: np.ndarray) -> tuple[int, float] | None:
    """Return the column and the value of a cell that is negative or not whole, if any is."""
    for block in get_backend("cpu").row_blocks(len(data), data.X.shape[1]) if len(columns) else ():
        rows = dense(data.inputs(block)[:, columns])
        for row, column in np.argwhere((rows < 0) | (rows % 1 > 0))[:1]:
            return columns[column], rows[row, column].item()
    return None

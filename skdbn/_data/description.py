"""What a codec tells users about its columns and units."""

import numpy as np

from .codec import Codec


def values_of(codec: Codec, column: int) -> np.ndarray | None:
    """Return the numbers that a column of a mixed layer can hold, if they are few."""
    if not (codec.types and codec.columns.table):
        return None
    if categories := codec.columns.table.categories[column]:
        return np.arange(len(categories))
    if codec.types[column] == "binary":
        return np.unique([end[column] for end in codec.reach])
    if codec.types[column] == "ordinal":
        return codec.bins[column].means
    return codec.levels[column][0] if column in codec.levels else None


def layout(codec: Codec) -> tuple[list[str], list[list | None], np.ndarray]:
    """Return the columns' types and categories, and the column of each unit."""
    if not (codec.types and codec.columns.table):
        return ["real"] * codec.n_units, [None] * codec.n_units, codec.unit_columns
    categories = list(codec.columns.table.categories)
    for column in {*codec.levels, *np.flatnonzero(np.equal(codec.types, "ordinal")).tolist()}:
        categories[column] = np.asarray(values_of(codec, column)).tolist()
    return codec.types, categories, codec.unit_columns


def unit_names(codec: Codec) -> list[str]:
    """Name each unit by its column, and by its category if it has one."""
    names = [str(codec.columns.names[column]) for column in codec.unit_columns]
    if table := codec.columns.table:
        for unit in range(codec.n_units - codec.scaling.group_sizes.sum(), codec.n_units):
            column, code = codec.unit_columns[unit], codec.scaling.shift[unit]
            bins = codec.bins.get(column)
            category = f"{bins.means[int(code)]:g}" if bins else table.values(column, code)
            names[unit] += f" = {category}"
    return names

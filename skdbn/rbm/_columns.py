"""What the models of tables tell about one column."""

from typing import Any

import numpy as np

from .._data.description import values_of
from .._data.table import column_positions
from .._models.density import Density


def column_chances(density: Density, rows: Any, column: Any) -> np.ndarray:
    """Return the probabilities of the values of a column, given by its name or its position."""
    codec = density.model.codec
    positions = column_positions(codec.columns.names)
    if column not in positions:
        raise ValueError(f"The model has no column {column!r}.")
    if (values := values_of(codec, positions[column])) is None:
        raise ValueError(
            f"Column {column!r} has too many values for a probability of each. Make it 'ordinal' "
            "in column_types, or draw it with sample(given=...)."
        )
    return density.chances(rows, positions[column], values)

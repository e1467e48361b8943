"""What a score loses for cells that the first layer cannot hold.

Those are unknown categories, and values beyond a unit's reach. No training row had one, so each
is as likely as half a row among them, and a value is the rarer the further out it lies.
"""

import math
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator

from .._backend import get_backend
from .codec import Codec
from .dataset import clipped, dense, precision, rows_of


def read_for_scores(codec: Codec, X: Any, estimator: BaseEstimator) -> tuple[Any, np.ndarray]:
    """Return rows as numbers that Bernoulli units can take, and the nats that each row loses."""
    unknown: list[np.ndarray] = []
    numbers = codec.read(X, estimator, lambda column, cells: unknown.append(cells))
    losses = np.zeros(numbers.shape[0], precision(numbers))
    losses -= codec.within_bins(numbers)
    if codec.n_rows is None:
        return numbers, losses
    rarity, (low, high) = math.log(2 * (codec.n_rows + 1)), codec.reach
    losses += rarity * sum(unknown)
    if np.isfinite(low).any():
        stays_sparse = issparse(numbers) and (low <= 0).all() and (high >= 0).all()
        width = 1 + numbers.nnz // len(losses) if stays_sparse else numbers.shape[1]
        for block in get_backend("cpu").row_blocks(len(losses), width):
            rows = rows_of(numbers, block)
            losses[block] += _beyond(rows if stays_sparse else dense(rows), low, high, rarity)
    unclipped = codec.scaling.is_identity and losses.any()
    return clipped(numbers, 0, 1) if unclipped else numbers, losses


def _beyond(rows: Any, low: np.ndarray, high: np.ndarray, rarity: float) -> np.ndarray:
    # A constant column has no width, so distances are measured by its value.
    widths = np.where(high > low, high - low, np.where(low == 0, 1, abs(low)))
    leeway = 1e-6 * np.nan_to_num(widths + abs(low), posinf=0)
    if issparse(rows):
        at_row, at_column = (cells := rows.tocoo()).coords
        values = cells.data
    else:
        at_row, at_column = np.nonzero((rows < low - leeway) | (rows > high + leeway))
        values = rows[at_row, at_column]
    distances = np.fmax(low[at_column] - values, values - high[at_column])
    out = distances > leeway[at_column]
    nats = rarity + 2 * np.log1p(distances[out] / widths[at_column[out]])
    return np.bincount(at_row[out], nats, rows.shape[0])

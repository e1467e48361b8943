"""An RBM for ratings, in which each row has visible units for its known cells alone."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from ..._backend import Array, Backend
from ..model.parameters import Parameters
from ..rows import Batch
from .steps import Step
from .training import Objective


def centered_hidden(residuals: Any, weights: np.ndarray) -> np.ndarray:
    """Return ``p(h = 1 | known cells) - 1/2``; a cell's mean is that times its column's weights."""
    return expit(residuals @ weights) - np.float32(0.5)


def with_values(cells: Any, values: np.ndarray) -> Any:
    """Return a CSR array that stores other values in the same cells."""
    return csr_array((values, cells.indices, cells.indptr), cells.shape)


def means_at(cells: Any, hidden: np.ndarray, weights: np.ndarray) -> Any:
    """Return the means of the stored cells of a CSR array, and of no others."""
    of_rows = hidden.repeat(np.diff(cells.indptr), axis=0)
    return with_values(cells, np.vecdot(of_rows, weights[cells.indices]))


class KnownCells(Objective):
    """CD-1 on sparse rows of Gaussian cells, by plain SGD on the host.

    A step touches only the columns that its batch knows (Salakhutdinov, Mnih and Hinton 2007).
    """

    def __init__(self, xp: Backend, parameters: Parameters) -> None:
        super().__init__(xp, parameters)
        self._weights = parameters.weights[0]

    def gradient(self, batch: Batch, scale: Array, out: Step) -> None:
        rows, rate = batch[0], scale / batch[0].shape[0]
        columns, places, counts = np.unique(rows.indices, return_inverse=True, return_counts=True)
        data = csr_array((rows.data, places, rows.indptr), (rows.shape[0], len(columns)))
        weights = self._weights[columns]
        positive = centered_hidden(data, weights)
        drawn = (self.xp.uniform(*positive.shape) - 0.5 < positive) - np.float32(0.5)
        restored = means_at(data, drawn, weights)
        gradient = data.T @ positive - restored.T @ centered_hidden(restored, weights)
        # A column that many rows know would overshoot at the full rate.
        gradient *= (rate / (1 + rate * counts)).astype(np.float32)[:, None]
        self._change = columns, weights + gradient

    def take(self, step: Step) -> None:
        columns, weights = self._change
        self._weights[columns] = weights

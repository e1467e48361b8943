"""A fitted model of ratings: biases of the rows and the columns, and an RBM of what they leave."""

import math
from dataclasses import dataclass, replace
from typing import Any, NoReturn, Self

import numpy as np
from scipy.sparse import csr_array

from .._backend import get_backend
from .._core.learning.known_cells import centered_hidden, with_values
from .._data.dataset import precision
from .machine import MachineModel

#: A bias is a mean over its cells and this many more of zero.
_PRIOR_CELLS = 4
_SWEEPS = 4


def known_ratings(X: Any) -> Any:
    """Return rows as a CSR array that stores their known cells: neither zero nor NaN."""
    cells = csr_array(X, dtype=precision(X), copy=True)
    cells.data[np.isnan(cells.data)] = 0
    cells.eliminate_zeros()
    return cells


@dataclass(frozen=True)
class Biases:
    """The part of a rating that its row and its column explain, each by itself."""

    mean: float
    deviation: float
    low: float
    high: float
    #: For each column, the sum of its cells beyond the mean and their rows' biases; their number.
    totals: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, cells: Any, earlier: Self | None) -> Self:
        """Alternate between rows and columns; a stream keeps its first mean and deviation."""
        values, n_columns, zeros = cells.data, cells.shape[1], np.zeros(cells.shape[1])
        mean, deviation = float(values.mean(dtype=float)), float(values.std(dtype=float)) or 1.0
        before = earlier or cls(mean, deviation, math.inf, -math.inf, zeros, zeros)
        low, high = min(before.low, float(values.min())), max(before.high, float(values.max()))
        counts, biases = before.counts + np.bincount(cells.indices, minlength=n_columns), before
        for _ in range(_SWEEPS):
            beyond = values - before.mean - biases.of_rows(cells).repeat(np.diff(cells.indptr))
            totals = before.totals + np.bincount(cells.indices, beyond, n_columns)
            biases = replace(before, low=low, high=high, totals=totals, counts=counts)
        return biases

    @property
    def of_columns(self) -> np.ndarray:
        """The mean plus each column's bias."""
        return self.mean + self.totals / (self.counts + _PRIOR_CELLS)

    def of_rows(self, cells: Any) -> np.ndarray:
        """Return each row's bias."""
        totals = with_values(cells, cells.data - self.of_columns[cells.indices]).sum(axis=1)
        return totals / (np.diff(cells.indptr) + _PRIOR_CELLS)

    def residuals(self, cells: Any, row_biases: np.ndarray) -> Any:
        """Return what the biases leave of the cells, in deviations."""
        values = cells.data - self.of_columns[cells.indices]
        values -= row_biases.repeat(np.diff(cells.indptr))
        return with_values(cells, (values / self.deviation).astype(np.float32))


@dataclass(frozen=True, kw_only=True)
class RatingsModel(MachineModel):
    """The weights are for the residuals of the `biases`, and for hidden states less one half."""

    biases: Biases

    def filled(self, X: Any, seed: int | None) -> np.ndarray:
        """Return dense rows with a rating in each unknown cell: its mean, or with a seed a draw."""
        biases, weights, cells = self.biases, self.parameters.weights[0], known_ratings(X)
        xp, filled = get_backend("cpu", float, (seed or 0,)), np.empty(X.shape, cells.dtype)
        row_biases = biases.of_rows(cells)
        hidden = centered_hidden(biases.residuals(cells, row_biases), weights)

        def fill(block: slice) -> None:
            guesses = hidden[block] @ weights.T
            if seed is not None:
                guesses += xp.spawn(block.start).normal(*guesses.shape)
            guesses = biases.deviation * guesses + biases.of_columns + row_biases[block, None]
            filled[block] = guesses.clip(biases.low, biases.high)

        xp.map(fill, xp.row_blocks(*X.shape))
        filled[cells.tocoo().coords] = cells.data
        return filled

    def machine(self, xp: Any) -> NoReturn:
        raise ValueError(
            "A model of ratings is another RBM for each row, so it can only transform. For scores "
            "and samples, fit on dense rows."
        )

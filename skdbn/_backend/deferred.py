"""A matrix that puts off its small updates."""

from typing import Self

import numpy as np

from .blas import add_product, product


class DeferredMatrix:
    """The matrix ``base + left.T @ right``, of whose factors `rank` rows are in use.

    With small batches, rewriting a large matrix at every step costs more than using it:
    each write takes it out of the other cores' caches. Products with this matrix are
    exact, while `base` changes only every few steps.
    """

    __array_ufunc__ = None  # so that ``array @ self`` comes here

    def __init__(self, base: np.ndarray, left: np.ndarray, right: np.ndarray, rank: int = 0):
        self.base, self.left, self.right, self.rank = base, left, right, rank

    @property
    def T(self) -> Self:
        return type(self)(self.base.T, self.right, self.left, self.rank)

    def __rmatmul__(self, x: np.ndarray) -> np.ndarray:
        # With few rows, BLAS is a quarter faster when they come last.
        result = self.base.T @ x.T
        if self.rank:
            result += product(self.right[: self.rank].T, self.left[: self.rank] @ x.T)
        return result.T

    def _pending(self, rows: np.ndarray) -> np.ndarray:
        return self.left[: self.rank, rows].T @ self.right[: self.rank]

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return self.base[rows] + self._pending(rows)

    def __setitem__(self, rows: np.ndarray, values: np.ndarray) -> None:
        self.base[rows] = values - self._pending(rows)

    def add_product(self, a: np.ndarray, b: np.ndarray) -> None:
        """Add ``a.T @ b``."""
        if self.rank + len(a) > len(self.left):
            self.flush()
        rows = slice(self.rank, self.rank + len(a))
        self.left[rows], self.right[rows], self.rank = a, b, rows.stop

    def flush(self) -> None:
        """Bring `base` up to date."""
        if self.rank:
            add_product(self.base, self.left[: self.rank], self.right[: self.rank])
            self.rank = 0

"""Checked input on the host, of which a fit uses some rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.utils import check_array

from .._backend import get_backend
from .._core.rows import row_numbers
from .chunks import Chunks


@dataclass
class Dataset:
    """The rows `index` of `X` and `y`, so that dropping or splitting copies no data."""

    X: Any
    y: np.ndarray | None
    index: np.ndarray
    #: One positive weight for each entry of `index`.
    weights: np.ndarray | None = None
    #: For each row of `X` whether it has a target; None if all have.
    labeled: np.ndarray | None = None
    #: Whether `X` has NaN cells.
    gaps: bool = False

    @classmethod
    def of(cls, X: Any) -> Self:
        """Take all rows of `X`, and look for gaps."""
        xp, (n_rows, width) = get_backend("cpu"), X.shape
        if isinstance(X, Chunks):
            data = cls(X, None, row_numbers(n_rows))
            return replace(data, gaps=any(data.by_chunk(lambda part: Dataset.of(part.X).gaps)))
        blocks = xp.row_blocks(n_rows, width) if X.dtype.kind == "f" else []
        gaps = has_gaps(X) if issparse(X) else any(xp.map(lambda rows: has_gaps(X[rows]), blocks))
        return cls(X, None, row_numbers(n_rows), gaps=gaps)

    def __len__(self) -> int:
        return len(self.index)

    def inputs(self, numbers: np.ndarray | slice) -> Any:
        """Return some of the rows in use: as a view, if they follow each other."""
        index = self.index[numbers]
        if index[-1] - index[0] == len(index) - 1 and (index[1:] > index[:-1]).all():
            return rows_of(self.X, slice(index[0], index[-1] + 1))
        return self.X[index]

    def by_chunk[Result](self, measure: Callable[[Dataset], Result]) -> list[Result]:
        """Measure the rows in use of each chunk of a Dask array, where it lies."""

        def function_for(places: np.ndarray, numbers: np.ndarray) -> Callable[[Any], Result]:
            weights, gaps = None if self.weights is None else self.weights[places], self.gaps
            return lambda chunk: measure(Dataset(chunk, None, numbers, weights, gaps=gaps))

        return self.X.map(self.index, function_for)

    def gappy_columns(self) -> np.ndarray:
        """Tell which columns of `X` have a NaN."""
        return np.isnan(self.X.max(axis=0).toarray().ravel() if issparse(self.X) else self.X.max(0))

    def _subset(self, kept: np.ndarray) -> Self:
        weights = None if self.weights is None else self.weights[kept]
        return replace(self, index=self.index[kept], weights=weights)

    def only_labeled(self) -> Self:
        """Drop the rows that have no target."""
        if self.labeled is None:
            return self
        if not self.labeled[self.index].any():
            raise ValueError("Every row of positive weight is marked as unlabeled.")
        return replace(self._subset(self.labeled[self.index]), labeled=None)

    def half_labeled(self) -> Self:
        """Weigh the unlabeled rows so that together they count at most as the labeled."""
        if self.labeled is None:
            return self
        labeled = self.labeled[self.index]
        totals = np.bincount(labeled, self.weights, minlength=2)
        return self.weighted(np.where(labeled, max(totals[0], totals[1]), totals[1]))

    def weighted(self, weights: ArrayLike | None, name: str = "sample_weight") -> Self:
        """Multiply in one weight for each row in use, and drop the rows of weight zero."""
        if weights is None:
            return self
        if np.isscalar(weights):
            weights = np.full(len(self), weights)
        factors = check_array(
            weights, ensure_2d=False, dtype=np.float64, ensure_non_negative=True, input_name=name
        )
        if factors.shape != (len(self),):
            raise ValueError(f"{name}.shape == {factors.shape}, expected {(len(self),)}.")
        if not factors.any():
            raise ValueError(f"Every weight in {name} is zero; at least one must be positive.")
        if self.weights is not None:
            factors = factors * self.weights
        return replace(self, weights=factors)._subset(factors > 0)

    def split(self, fraction: float, rng: np.random.Generator) -> tuple[Self, Self]:
        """Return training rows, and a random `fraction` of the rows for validation."""
        if len(self) < 2:
            raise ValueError("early_stopping needs X_val or at least 2 rows, got 1 sample.")
        order = rng.permutation(len(self))
        if self.labeled is not None:
            order = order[self.labeled[self.index[order]]]
        wanted = round(fraction * len(order))
        if self.y is not None and self.y.ndim == 1:  # labels; real targets are columns
            labels = self.y[self.index[order]]
            first_of_class = np.unique(labels, return_index=True)[1]
            order = np.delete(order, first_of_class)  # every class keeps a training row
            order = order[np.argsort(self.y[self.index[order]], kind="stable")]
            if not len(order):
                raise ValueError("early_stopping needs X_val or a class with at least 2 rows.")
        count = np.clip(wanted, 1, min(len(order), len(self) - 1))
        held_out = np.zeros(len(self), bool)
        held_out[order[((np.arange(count) + 0.5) * len(order) / count).astype(int)]] = True
        return self._subset(~held_out), self._subset(held_out)


def rows_of(X: Any, block: slice) -> Any:
    """Return a block of rows, without the copy that slicing a whole sparse matrix makes."""
    return X if block.stop - block.start == X.shape[0] else X[block]


def dense(X: Any) -> Any:
    """Return `X`, as an array if it is sparse."""
    return X.toarray() if issparse(X) else X


def clipped(X: Any, low: float, high: float) -> Any:
    """Return `X` within limits, which for a sparse one must include zero."""
    if not issparse(X):
        return X.clip(low, high, dtype=precision(X))
    return type(X)((X.data.clip(low, high, dtype=precision(X)), X.indices, X.indptr), X.shape)


def has_gaps(X: Any) -> bool:
    """Tell whether a block of numbers has NaN cells, and refuse infinite ones."""
    values = X if isinstance(X, np.ndarray) else X.data
    if values.dtype.kind != "f" or np.isfinite(np.vdot(values, values)):  # the quickest pass
        return False
    if (infinite := np.isinf(values)).any():
        column = infinite.any(axis=0).argmax() if values is X else X.indices[infinite.argmax()]
        raise ValueError(
            f"X contains infinity, in column {column}. Replace it by a number, or by NaN for a gap."
        )
    return bool(np.isnan(values).any())


def precision(X: Any) -> np.dtype:
    """Return float32 if it holds every value of `X`'s type, and otherwise float64."""
    return np.dtype(np.float32 if np.can_cast(X.dtype, np.float32) else np.float64)

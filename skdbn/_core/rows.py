"""Training rows, which reach the device block by block."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._backend import Array, Backend

#: The inputs of some rows, then their targets if they have any.
Batch = tuple[Array, ...]


@dataclass
class Rows:
    """Rows that `load` brings to the device when it is given their numbers."""

    xp: Backend
    n_rows: int
    width: int
    load: Callable[[Array], Batch]
    weights: np.ndarray | None = None
    sparse: bool = False
    #: Whether `load` reads from the device, and so wants its row numbers there.
    resident: bool = False
    #: Whether `load` samples, so that what it returns must not be kept.
    random: bool = False

    def blocks(self, order: np.ndarray, size: int) -> Iterator[Batch]:
        """Yield the rows in the given order, `size` at a time."""
        numbers = self.xp.indices(order) if self.resident else order
        for start in range(0, len(order), size):
            yield self.load(numbers[start : start + size])

    def take(self, numbers: np.ndarray) -> Batch:
        """Return the given rows at once."""
        return self.load(self.xp.indices(numbers) if self.resident else numbers)

    def map(self, convert: Callable[[Array], Array], width: int) -> Self:
        """Return these rows with their inputs converted as they are loaded."""

        def load(numbers: Array) -> Batch:
            inputs, *targets = self.take(numbers)
            return (convert(inputs), *targets)

        return replace(self, load=load, width=width, sparse=False, resident=False)

    def cached(self) -> Self:
        """Return these rows loaded once and for all, if the device has room."""
        if self.resident or self.sparse or self.random:
            return self
        if self.n_rows * self.width > self.xp.cache_cells():
            return self
        blocks = self.xp.row_blocks(self.n_rows, self.width)
        first = self.take(np.arange(blocks[0].stop))
        store = [self.xp.zeros(self.n_rows, part.shape[1]) for part in first]

        def fill(block: slice) -> None:
            batch = self.take(np.arange(block.start, block.stop)) if block.start else first
            for whole, part in zip(store, batch, strict=True):
                whole[block] = part

        self.xp.map(fill, blocks)
        return replace(
            self, load=lambda numbers: tuple(whole[numbers] for whole in store), resident=True
        )

    def sample(self, size: int) -> Self:
        """Return at most `size` rows that stand for all, always the same ones."""
        if self.n_rows <= size:
            return self.cached()
        numbers = self.draw(np.random.default_rng(0), size)
        subset = replace(self, n_rows=size, weights=None, resident=False)
        subset.load = lambda chosen: self.take(numbers[chosen])
        return subset.cached()

    def column_means(self) -> list[np.ndarray]:
        """Return the weighted mean of the inputs, and of the targets if there are any."""
        return self._averages(lambda *batch: batch)

    def mean(self, measure: Callable[..., Array]) -> float:
        """Return the weighted mean over all rows of one value for each."""
        return self._averages(lambda *batch: [measure(*batch)[:, None]])[0].item()

    def _averages(self, measure: Callable[..., Sequence[Array]]) -> list[np.ndarray]:
        shares = np.ones(self.n_rows) if self.weights is None else self.weights
        shares = self.xp.asarray(shares / shares.sum())
        totals: list[Array] = []
        for block in self.xp.row_blocks(self.n_rows, self.width):
            parts = measure(*self.take(np.arange(block.start, block.stop)))
            sums = [part.T @ shares[block] for part in parts]
            totals = list(map(operator.add, totals, sums)) if totals else sums
        return [self.xp.to_numpy(total).astype(np.float64) for total in totals]

    def draw(self, rng: np.random.Generator, count: float) -> np.ndarray:
        """Return `count` row numbers, shuffled, each row in proportion to its weight.

        A row comes up its share of `count` times, rounded up or down at random. That
        is how weights reach the gradient: without bias, and never as one huge step.
        """
        if self.weights is None and count == self.n_rows:
            return rng.permutation(self.n_rows)
        order = rng.permutation(self.n_rows)
        edges = (
            np.arange(1, self.n_rows + 1) if self.weights is None else self.weights[order].cumsum()
        )
        marks = np.arange(rng.random(), count) * (edges[-1] / count)
        return rng.permutation(order[np.searchsorted(edges, marks).clip(max=self.n_rows - 1)])

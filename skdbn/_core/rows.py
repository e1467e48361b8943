"""Training rows, which reach the device block by block."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._backend import Array, Backend

#: The inputs of some rows, then their targets if they have any.
Batch = tuple[Array, ...]


def row_numbers(n_rows: int) -> np.ndarray:
    """Count rows in as few bytes as will do: for narrow rows, that is most of a fit's memory."""
    return np.arange(n_rows, dtype=np.int32 if n_rows < 2**31 else np.int64)


@dataclass(frozen=True)
class Remote:
    """Rows in the `chunks` of a Dask array."""

    chunks: Any
    #: Where in the array each row is.
    positions: np.ndarray
    targets: np.ndarray | None
    #: Makes a batch of rows of the array and their targets. It goes to the workers.
    convert: Callable[[Any, np.ndarray | None], Batch]

    def chosen(self, numbers: np.ndarray) -> Self:
        """See `Rows.chosen`."""
        targets = None if self.targets is None else self.targets[numbers]
        return replace(self, positions=self.positions[numbers], targets=targets)

    def converted(self, change: Callable[..., Batch]) -> Self:
        """See `Rows.converted`."""
        convert = self.convert
        return replace(self, convert=lambda X, y: change(*convert(X, y)))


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
    #: The cells that a row has on average, if it is still sparse when loaded.
    stored_cells: int | None = None
    #: For rows on a cluster, which `load` has to fetch: how to read them where they lie.
    remote: Remote | None = None

    def blocks(self, order: np.ndarray, size: int) -> Iterator[Batch]:
        """Yield the rows in the given order, `size` at a time."""
        numbers = self.xp.indices(order) if self.resident else order
        for start in range(0, len(order), size):
            yield self.load(numbers[start : start + size])

    def take(self, numbers: np.ndarray) -> Batch:
        """Return the given rows at once."""
        return self.load(self.xp.indices(numbers) if self.resident else numbers)

    def converted(self, change: Callable[..., Batch]) -> Self:
        """Return these rows with each batch changed as it is loaded."""
        remote = self.remote and self.remote.converted(change)
        return replace(self, load=lambda numbers: change(*self.load(numbers)), remote=remote)

    def map(self, convert: Callable[[Array], Array], width: int) -> Self:
        """Return these rows with their inputs converted as they are loaded."""
        plain = replace(self, load=self.take, resident=False, sparse=False, stored_cells=None)
        return replace(plain.converted(lambda X, *y: (convert(X), *y)), width=width)

    def inputs(self) -> Self:
        """Return these rows without their targets."""
        return self.converted(lambda X, *y: (X,))

    def local(self) -> Self:
        """Return these rows; but of `remote` ones, as many as the client may hold."""
        return self.subset(self.n_rows)

    def cached(self, allowance: float = 1) -> Self:
        """Return these rows loaded once and for all, if they fit `allowance` caches."""
        if self.remote:
            return self if self.n_rows > self.remote.chunks.client_rows else self._fetched()
        if self.resident or self.sparse or self.random:
            return self
        if self.n_rows * self.width > allowance * self.xp.cache_cells():
            return self
        blocks = self.xp.row_blocks(self.n_rows, self.width)
        first = self.take(np.arange(blocks[0].stop))
        store = [self.xp.zeros(self.n_rows, part.shape[1]) for part in first]

        def fill(block: slice) -> None:
            batch = self.take(np.arange(block.start, block.stop)) if block.start else first
            for whole, part in zip(store, batch, strict=True):
                whole[block] = part

        self.xp.map(fill, blocks)
        return self._stored(store)

    def _fetched(self) -> Self:
        return replace(self._stored(self.take(np.arange(self.n_rows))), remote=None)

    def _stored(self, store: Sequence[Array]) -> Self:
        return replace(self, load=lambda numbers: tuple(x[numbers] for x in store), resident=True)

    def some(self, most: int) -> np.ndarray:
        """Return the numbers of up to `most` rows that stand for all, always the same ones."""
        return self.draw(np.random.default_rng(0), min(self.n_rows, most))

    def sample(self, size: int) -> Self:
        """Return the `subset`, cached."""
        return self.subset(size).cached()

    def subset(self, size: int) -> Self:
        """Return at most `size` rows that stand for all, always the same ones."""
        size = min(size, self.remote.chunks.client_rows) if self.remote else size
        rows = self if self.n_rows <= size else replace(self.chosen(self.some(size)), weights=None)
        return rows._fetched() if rows.remote else rows

    def chosen(self, numbers: np.ndarray) -> Self:
        """Return the rows with the given numbers."""
        weights = None if self.weights is None else self.weights[numbers]
        own = self.xp.indices(numbers) if self.resident else numbers
        rows = replace(self, n_rows=len(numbers), load=lambda some: self.load(own[some]))
        return replace(rows, weights=weights, remote=self.remote and self.remote.chosen(numbers))

    def gathered(self, compute: Callable[..., Array]) -> np.ndarray:
        """Return on the host what `compute` makes of every row."""
        blocks = self.xp.row_blocks(self.n_rows, self.width)
        batches = (self.take(np.arange(block.start, block.stop)) for block in blocks)
        return np.concatenate([self.xp.to_numpy(compute(*batch)) for batch in batches])

    def column_means(self) -> list[np.ndarray]:
        """Return the weighted mean of the inputs, and of the targets if there are any."""
        return self.averages(lambda *batch: batch)

    def mean(self, measure: Callable[..., Array]) -> float:
        """Return the weighted mean over all rows of one value for each."""
        return self.means(lambda *batch: [measure(*batch)])[0]

    def means(self, measure: Callable[..., Sequence[Array]]) -> list[float]:
        """Like `mean`, for several values at once."""
        averages = self.averages(lambda *batch: [values[:, None] for values in measure(*batch)])
        return [average.item() for average in averages]

    def averages(self, measure: Callable[..., Sequence[Array]]) -> list[np.ndarray]:
        """Return the weighted column means of each matrix that `measure` makes of a batch."""
        if self.remote:
            return self.local().averages(measure)
        weights = np.broadcast_to(1.0, self.n_rows) if self.weights is None else self.weights
        total_weight = weights.sum()
        totals: list[Array] = []
        for block in self.xp.row_blocks(self.n_rows, self.width):
            parts = measure(*self.take(np.arange(block.start, block.stop)))
            shares = self.xp.asarray(weights[block] / total_weight)
            sums = [part.T @ shares for part in parts]
            totals = list(map(operator.add, totals, sums, strict=True)) if totals else sums
        return [self.xp.to_numpy(total).astype(np.float64) for total in totals]

    def draw(self, rng: np.random.Generator, count: float) -> np.ndarray:
        """Return `count` row numbers, shuffled, each row in proportion to its weight.

        A row comes up its share of `count` times, rounded up or down at random. That
        is how weights reach the gradient: without bias, and never as one huge step.
        """
        order = row_numbers(self.n_rows)
        rng.shuffle(order)
        if self.weights is None and count == self.n_rows:
            return order
        marks = np.arange(rng.random(), count) / count
        if self.weights is None:
            picks = (marks * self.n_rows).astype(int)
        else:
            edges = self.weights[order].cumsum()
            picks = np.searchsorted(edges, marks * edges[-1])
        return rng.permutation(order[picks.clip(max=self.n_rows - 1)])

"""A Dask array as a fit reads it: few of its rows ever come to the client."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, issparse

#: The client may hold this many cells of any array, and a small share of a larger one.
FEW_CELLS, _MOST_CELLS, _CLIENT_SHARE = 2**20, 2**24, 1 / 25


def is_dask_matrix(X: Any) -> bool:
    """Tell, without importing Dask, whether `X` is a Dask array with rows of numbers."""
    is_array = "dask.array" in sys.modules and isinstance(X, sys.modules["dask.array"].Array)
    return is_array and X.ndim == 2 and X.dtype.kind in "biuf"


def delayed(value: Any) -> Any:
    """Put a function or a constant in a graph as it is."""
    import dask

    return dask.delayed(value, traverse=False)


def compute(*tasks: Any) -> tuple:
    """Run tasks on the user's cluster, or else in Dask's threads."""
    import dask

    with _any_graph_size():
        return dask.compute(*tasks)


def _any_graph_size() -> Any:
    """Weights are part of the graph on purpose: scattered ones would be lost with their worker."""
    import dask

    return dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"})


def as_training_rows(X: Any) -> Any:
    """Return a large Dask array of numbers as `Chunks`, and anything else as it is."""
    if not is_dask_matrix(X) or X.size <= FEW_CELLS:
        return X
    array = _kept(X.rechunk({1: -1}))
    if np.isnan(array.shape[0]):
        array = array.copy().compute_chunk_sizes()
    return array if array.size <= FEW_CELLS else Chunks(array)


def _kept(array: Any) -> Any:
    """Keep an array on the workers. Without any, it would fill the client, and is read anew."""
    from dask.base import get_scheduler

    client = getattr(get_scheduler(), "__self__", None)
    with _any_graph_size():
        return array.persist() if client else array


def _readable(chunk: Any) -> Any:
    if isinstance(chunk, np.ma.MaskedArray):
        return chunk.astype(float).filled(np.nan)
    return csr_array(chunk) if issparse(chunk) else chunk


def _on_readable(function: Callable[[Any], Any], chunk: Any) -> Any:
    return function(_readable(chunk))


def _rows(numbers: np.ndarray, chunk: Any) -> np.ndarray:
    rows = _readable(chunk[numbers])
    return rows.toarray() if issparse(rows) else rows


class Selection(NamedTuple):
    """Rows of several chunks."""

    #: For each of those chunks, the numbers within it.
    numbers: list[np.ndarray]
    #: And where those rows belong in the result.
    places: list[np.ndarray]

    def of(self, *chunks: Any) -> np.ndarray:
        """Take the rows from the chunks."""
        return self.joined([*map(_rows, self.numbers, chunks, strict=True)])

    def joined(self, parts: Sequence[np.ndarray]) -> np.ndarray:
        """Put the rows that each chunk gave in their places."""
        rows = np.empty((sum(map(len, parts)), parts[0].shape[1]), parts[0].dtype)
        for places, part in zip(self.places, parts, strict=True):
            rows[places] = part
        return rows


@dataclass(frozen=True, eq=False)
class Chunks:
    """A Dask array whose chunks are whole rows."""

    array: Any

    @property
    def shape(self) -> tuple[int, int]:
        """That of the array."""
        return self.array.shape

    @property
    def dtype(self) -> np.dtype:
        """That of the array."""
        return self.array.dtype

    @property
    def n_chunks(self) -> int:
        """The number of chunks."""
        return self.array.numblocks[0]

    @property
    def client_rows(self) -> int:
        """The most rows that the client is to hold at once."""
        n_cells = min(max(_CLIENT_SHARE * self.array.size, FEW_CELLS), _MOST_CELLS)
        return max(int(n_cells / self.shape[1]), 256)

    @cached_property
    def _edges(self) -> np.ndarray:
        return np.cumsum([0, *self.array.chunks[0]])

    @cached_property
    def _chunks(self) -> Sequence:
        return self.array.to_delayed().ravel()

    @cached_property
    def shuffled(self) -> tuple[Chunks, np.ndarray]:
        """The same rows in a random order, and where each has gone."""
        order = np.random.default_rng(0).permutation(self.shape[0])
        return Chunks(_kept(self.array[order])), order.argsort()

    def _homes(self, positions: np.ndarray) -> np.ndarray:
        return self._edges.searchsorted(positions, "right") - 1

    def chunk_by_chunk(self, positions: np.ndarray) -> np.ndarray:
        """Return the order that groups rows by chunk, with the chunks as they first come up."""
        _, firsts, groups = np.unique(
            self._homes(positions), return_index=True, return_inverse=True
        )
        return firsts[groups].argsort(kind="stable")

    def groups(self, positions: np.ndarray) -> dict[int, np.ndarray]:
        """Return, for each chunk that has some of the rows, their places among `positions`."""
        order = (homes := self._homes(positions)).argsort(kind="stable")
        chunks, starts = np.unique(homes[order], return_index=True)
        return dict(zip(chunks.tolist(), np.split(order, starts[1:]), strict=True))

    def select(self, positions: np.ndarray) -> tuple[Selection, list]:
        """Return how to take some rows, and the lazy chunks that hold them."""
        groups = self.groups(positions)
        numbers = [positions[places] - self._edges[chunk] for chunk, places in groups.items()]
        return Selection(numbers, [*groups.values()]), [self._chunks[chunk] for chunk in groups]

    def map[Result](
        self, positions: np.ndarray, function_for: Callable[..., Callable[[Any], Result]]
    ) -> list[Result]:
        """Call a function on each chunk that has some of the rows, where it lies.

        `function_for` gets those rows' places among `positions`, and their numbers in the chunk.
        """
        (numbers, places), chunks = self.select(positions)
        tasks = [
            delayed(partial(_on_readable, function_for(own_places, own_numbers)))(chunk)
            for own_places, own_numbers, chunk in zip(places, numbers, chunks, strict=True)
        ]
        return list(compute(*tasks))

    def __getitem__(self, positions: np.ndarray | slice) -> np.ndarray:
        """Fetch some rows."""
        if isinstance(positions, slice):
            positions = np.arange(positions.start, positions.stop)
        selection, chunks = self.select(positions)
        tasks = (
            delayed(partial(_rows, n))(c) for n, c in zip(selection.numbers, chunks, strict=True)
        )
        return selection.joined(compute(*tasks))

    def __reduce__(self) -> tuple:
        """Stand for the rows in the key of a cache, by Dask's name for them."""
        return str, (self.array.name,)

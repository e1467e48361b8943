"""Where the rows of a Dask array are to be found in training."""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from .._core.rows import Batch, Remote
from .dataset import Dataset
from .statistics import Statistics

#: Of any column's variance, the share that may lie between the chunks, beyond chance.
_MOST_BETWEEN = 0.01


def remote_rows(data: Dataset, convert: Callable[..., Batch]) -> Remote:
    """Shuffle the rows among the chunks if these differ, since a replica sees one at a time."""
    chunks, positions = data.X, data.index
    targets = None if data.y is None else data.y[data.index]
    measures = [data.by_chunk(Statistics.of)]
    if targets is not None:
        columns = targets.reshape(len(targets), -1)
        groups = chunks.groups(positions).values()
        measures.append([Statistics.of(Dataset.of(columns[places])) for places in groups])
    if any(_differ(parts, len(data)) for parts in measures):
        chunks, new_positions = chunks.shuffled
        positions = new_positions[positions]
    return Remote(chunks, positions, targets, convert)


def _differ(parts: Sequence[Statistics], n_rows: int) -> bool:
    whole = reduce(Statistics.merge, parts)
    between = sum(part.weight * (part.mean - whole.mean) ** 2 for part in parts)
    allowed = (_MOST_BETWEEN + 5 * len(parts) / n_rows) * whole.weight * whole.variance
    return bool(np.any(between > allowed))

"""Replicas on a Dask cluster, which train where the chunks lie.

Every task is a pure function of its inputs. So Dask can repeat those of a lost worker, and the
result does not depend on the workers.
"""

import pickle
from collections.abc import Generator
from functools import partial
from itertools import batched
from typing import Any

import numpy as np

from .._backend import Backend
from .._core.learning.optimizers import SGD, Adam
from .._core.learning.replicas import Replication, mean_of
from .._core.learning.training import Checkpoint, average_weight, epoch_orders, move_average
from .._core.rows import Remote, Rows
from .._data.chunks import Selection, compute, delayed

#: Steps between two averages. More would move fewer bytes, but the replicas would drift apart.
_ROUND_STEPS = {SGD: 16, Adam: 32}
#: The client hears back after this many rounds, which is the most that a lost worker can undo.
_ROUNDS_PER_GRAPH = 32

type Arrays = dict[str, np.ndarray]


class ClusterReplicas:
    """In each round every replica learns from a run of rows in one chunk, and all are averaged."""

    def __init__(self, xp: Backend, replication: Replication) -> None:
        self.xp, self._replication = xp, replication
        self._trainer = replication.trainer(xp.spawn(6), replication.problem.start)
        self.result = self._trainer.objective.parameters
        self.rows_seen = 0
        self._average = xp.to_numpy(self.result.flat).copy()
        #: The parameters and the optimizer's state are shared; the chains are each replica's own.
        self._shared: Arrays = {"parameters": self._average.copy()}
        self._own = [Checkpoint(0, 0, {})] * replication.count

    def epochs(self, rows: Rows, n_epochs: int, epoch_rows: float) -> Generator[None]:
        """See `Trainer.epochs`."""
        import cloudpickle

        xp, remote, count = self.xp, rows.remote, self._replication.count
        assert remote
        # Each task unpacks its own copy, and so shares no random stream with another.
        job = cloudpickle.dumps((xp, self._replication, remote.convert, rows.width))
        size = _ROUND_STEPS[self._replication.pace.optimizer] * self._trainer.pace.batch_size
        for order in epoch_orders(xp, rows, n_epochs, epoch_rows, self.rows_seen):
            by_chunk = order[remote.chunks.chunk_by_chunk(remote.positions[order])]
            parts = np.array_split(by_chunk, count)
            for starts in batched(range(0, len(parts[0]), size), _ROUNDS_PER_GRAPH, strict=False):
                self._run(job, remote, [[part[n : n + size] for part in parts] for n in starts])
            xp.assign(self.result.flat, xp.asarray(self._average))
            self._trainer.objective.constrain(self.result)
            yield

    def _run(self, job: bytes, remote: Remote, rounds: list[list[np.ndarray]]) -> None:
        """Compute some rounds, in each of which every replica gets the numbers of its rows."""
        lazy_job, shared, average, *own = map(
            delayed, (job, self._shared, self._average, *self._own)
        )
        for shares in rounds:
            learned = []
            for replica, numbers in enumerate(shares):
                if len(numbers):
                    part = remote.chosen(numbers)
                    selection, chunks = remote.chunks.select(part.positions)
                    task = delayed(partial(_learn, replica, selection, part.targets))
                    outcome = task(lazy_job, shared, own[replica], *chunks)
                    learned.append(outcome[0])
                    own[replica] = outcome[1]
            before, self.rows_seen = self.rows_seen, self.rows_seen + sum(map(len, shares))
            weight = average_weight(before, self.rows_seen) if self._replication.pace.average else 1
            shared = delayed(_merged)(*learned)
            average = delayed(_moved)(average, shared["parameters"], weight)
        self._shared, self._average, *self._own = compute(shared, average, *own)


@np.errstate(all="ignore")  # overflow shows in the client's metrics
def _learn(
    replica: int,
    selection: Selection,
    targets: np.ndarray | None,
    job: bytes,
    shared: Arrays,
    own: Checkpoint,
    *chunks: Any,
) -> tuple[Arrays, Checkpoint]:
    """Set up a replica where it left off, and take one round of steps."""
    xp, replication, convert, width = pickle.loads(job)
    xp, inputs = xp.spawn(6, replica, own.rows_seen), selection.of(*chunks)
    trainer = replication.trainer(xp, replication.problem.start.viewing(shared["parameters"]))
    trainer.resume(Checkpoint(own.rows_seen, own.optimizer_steps, own.arrays | shared))
    load = lambda some: convert(inputs[some], None if targets is None else targets[some])  # noqa: E731
    for _ in trainer.strides(Rows(xp, len(inputs), width, load), np.arange(len(inputs))):
        pass
    left_off = trainer.checkpoint()
    learned = {name: left_off.arrays.pop(name) for name in trainer.optimizer.state}
    return learned | {"parameters": xp.to_numpy(trainer.result.flat)}, left_off


@np.errstate(all="ignore")
def _merged(*learned: Arrays) -> Arrays:
    return {name: mean_of([arrays[name] for arrays in learned]) for name in learned[0]}


@np.errstate(all="ignore")
def _moved(average: np.ndarray, current: np.ndarray, weight: float) -> np.ndarray:
    move_average(average := average.copy(), current, weight)
    return average

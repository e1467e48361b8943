"""Copies of a model that learn from different rows at once, and are averaged now and then."""

import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..._backend import Array, Backend
from ..model.parameters import Parameters
from ..rows import Rows
from .training import Pace, Problem, Trainer, average_weight, epoch_orders, move_average


@dataclass(frozen=True)
class Replication:
    """How `count` replicas together do what one trainer would do at the given `pace`."""

    problem: Problem
    pace: Pace
    count: int
    #: How many batches one step of all replicas covers.
    n_batches: int = 1

    def trainer(self, xp: Backend, start: Parameters) -> Trainer:
        """Return the trainer of one replica."""
        pace, share = self.pace, self.n_batches / self.count
        assert pace.horizon is not None
        own = replace(
            pace,
            batch_size=math.ceil(pace.batch_size * share),
            rate=pace.rate * self.n_batches * pace.optimizer.gain_for(share),
            weight_decay=pace.weight_decay / pace.optimizer.gain_for(share),
            input_decay=pace.input_decay / pace.optimizer.gain_for(share),
            horizon=pace.horizon / self.count,
            average=False,
            n_batches=self.n_batches,
        )
        return Trainer(self.problem.objective(xp, start.pack(xp), share), own)


def mean_of(arrays: Sequence[Array]) -> Array:
    """Return the mean of the replicas' arrays."""
    total = sum(arrays[1:], arrays[0])
    return total / len(arrays)


class ThreadReplicas:
    """Replicas in the threads of one process, which are averaged after each stride.

    The result does not depend on whether they have a thread each, or take turns.
    """

    def __init__(self, xp: Backend, replication: Replication) -> None:
        self.xp, self._averages, start = xp, replication.pace.average, replication.problem.start
        self._trainers = [
            replication.trainer(xp.spawn(6, number), start) for number in range(replication.count)
        ]
        self.result = start.pack(xp)
        self.rows_seen = 0

    def epochs(self, rows: Rows, n_epochs: int, epoch_rows: float) -> Generator[None]:
        """See `Trainer.epochs`. The threads last until the generator is closed."""
        trainers, count = self._trainers, len(self._trainers)
        currents = [trainer.objective.parameters.flat for trainer in trainers]
        # Between epochs too, or BLAS's own threads would wake and spin beside ours.
        with self.xp.side_by_side(count) as run:
            for order in epoch_orders(self.xp, rows, n_epochs, epoch_rows, self.rows_seen):
                parts = zip(trainers, np.array_split(order, count), strict=True)
                strides = [trainer.strides(rows, part) for trainer, part in parts]
                while n_rows := sum(run(lambda stride: next(stride, 0), strides)):
                    mean = mean_of(currents)
                    for current in currents:
                        current[...] = mean
                    before, self.rows_seen = self.rows_seen, self.rows_seen + n_rows
                    weight = average_weight(before, self.rows_seen) if self._averages else 1
                    move_average(self.result.flat, mean, weight)
                trainers[0].objective.constrain(self.result)
                yield

"""The one training loop."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..._backend import Array, Backend
from ..model.parameters import Parameters
from ..rows import Batch, Rows
from .optimizers import SGD
from .steps import Step

# A stride is a run of steps that share one load of rows, one weight decay, one update
# of the average and, on a GPU, one launch.
_STRIDE_STEPS = 16
_STRIDE_CELLS = 2**22
# Step t has weight t**8 in the average, so that the last tenth of training dominates.
_AVERAGE_POWER = 9


class Objective(ABC):
    """Something to maximize over packed `parameters`, one batch at a time."""

    def __init__(self, xp: Backend, parameters: Parameters) -> None:
        self.xp = xp
        self.parameters = parameters
        #: The arrays that training needs in order to go on later.
        self.state: dict[str, Array] = {}

    @abstractmethod
    def gradient(self, batch: Batch, scale: Array, out: Step) -> None:
        """Write `scale` times the batch-mean gradient into `out`."""

    def n_factor_rows(self, batch_size: int) -> int:
        """Return how many rows the factors of a weight gradient have at most."""
        return batch_size

    def take(self, step: Step) -> None:
        """Take a step, given in the coordinates of `gradient`."""
        step.take()

    def shrink_weights(self, share: Array) -> None:
        """Take `share` of every weight away."""
        for weights in self.parameters.weights:
            weights *= 1 - share

    def prepare_stride(self, steps: range) -> Hashable:
        """Get ready for the numbered steps. Strides with equal results do the same operations."""
        return None

    def prepare_block(self, block: Batch) -> Batch:
        """Return a stride's rows as `gradient` wants them; this may use the host."""
        return block

    def end_stride(self) -> None:  # noqa: B027
        """Do upkeep that can wait for a few steps."""

    def constrain(self, parameters: Parameters) -> None:  # noqa: B027
        """Move parameters back to where the model is defined; this may use the host."""


@dataclass(frozen=True)
class Checkpoint:
    """Where a trainer left off."""

    rows_seen: int
    optimizer_steps: int
    arrays: dict[str, np.ndarray]


class Trainer:
    """Climb an objective in minibatches.

    If the `rate` `decays`, it falls to zero over `horizon` rows. A horizon of None
    stands for online training, which a `checkpoint` lets go on without a seam.

    `input_decay` shortens each input's weights by a fixed length, as the group lasso does.
    """

    def __init__(
        self,
        objective: Objective,
        optimizer: type[SGD],
        *,
        batch_size: int,
        rate: float,
        decays: bool = False,
        horizon: int | None = None,
        weight_decay: float = 0.0,
        input_decay: float = 0.0,
        average: bool = False,
    ) -> None:
        self.xp = xp = objective.xp
        self.objective = objective
        self.batch_size, self.weight_decay = batch_size, weight_decay
        self.input_decay = input_decay
        self.rate, self.decays, self.horizon = rate, decays, horizon
        current = objective.parameters
        self.optimizer = optimizer(xp, len(current.flat))
        #: The model so far: the running average, or else the current parameters.
        self.result = current.viewing(xp.copy(current.flat)) if average else current
        self.rows_seen = 0
        self.optimizer_steps = 0
        self._step = optimizer.step_class(xp, current)

    def epochs(self, rows: Rows, n_epochs: int, epoch_rows: float) -> Iterator[int]:
        """Learn from `epoch_rows` of the rows at a time, and yield after each epoch."""
        rng = np.random.default_rng(self.xp.spawn(0, self.rows_seen).seed)
        batch_cells = self.batch_size * (rows.stored_cells or rows.width)
        n_steps = min(max(_STRIDE_CELLS // batch_cells, 1), _STRIDE_STEPS)
        run_stride = cache(lambda kind: self.xp.replayable(self._run_stride))
        self.objective.constrain(self.objective.parameters)
        for epoch in range(n_epochs):
            order = rows.draw(rng, epoch_rows)
            plan = self.xp.asarray(self._plan(len(order), n_steps))
            with self.xp.training():
                for stride, block in enumerate(rows.blocks(order, n_steps * self.batch_size)):
                    steps = plan[stride * n_steps : (stride + 1) * n_steps]
                    numbers = range(self.optimizer_steps, self.optimizer_steps + len(steps))
                    rows_of_stride = self.objective.prepare_block(block)
                    run_stride(self.objective.prepare_stride(numbers))(steps, *rows_of_stride)
                    self.optimizer_steps = numbers.stop
                    self.objective.constrain(self.objective.parameters)
            self.objective.constrain(self.result)
            self.rows_seen += len(order)
            yield epoch

    def _lasting_arrays(self) -> dict[str, Array]:
        if self.horizon is not None:  # its chains may have settled on training rows
            return {}
        current = self.objective.parameters
        unaveraged = {} if self.result is current else {"unaveraged": current.flat}
        return self.objective.state | self.optimizer.state | unaveraged

    def checkpoint(self) -> Checkpoint:
        """Return, as host data, what `resume` needs beside the `result`; it is not a copy."""
        saved = {name: self.xp.to_numpy(x) for name, x in self._lasting_arrays().items()}
        steps = self.optimizer_steps if self.horizon is None else 0
        return Checkpoint(self.rows_seen, steps, saved)

    def resume(self, saved: Checkpoint) -> None:
        """Take up whatever part of a checkpoint still fits."""
        if self.horizon is None:
            self.rows_seen, self.optimizer_steps = saved.rows_seen, saved.optimizer_steps
        for name, array in self._lasting_arrays().items():
            if name in saved.arrays and saved.arrays[name].shape == array.shape:
                self.xp.assign(array, self.xp.asarray(saved.arrays[name]))

    def _rates(self, rows_seen: np.ndarray) -> np.ndarray:
        if not self.decays:
            return np.full(len(rows_seen), self.rate)
        if self.horizon is None:
            return self.rate / np.sqrt(1 + rows_seen / (1000 * self.batch_size))
        return self.rate * (1 - rows_seen / self.horizon)

    def _plan(self, n_rows: int, stride_steps: int) -> np.ndarray:
        """Work out every number that changes from step to step, one row for each."""
        starts = self.rows_seen + np.arange(0, n_rows, self.batch_size)
        stops = np.minimum(starts + self.batch_size, self.rows_seen + n_rows)
        rates, fullness = self._rates(starts), (stops - starts) / self.batch_size
        first = np.arange(len(starts)) // stride_steps * stride_steps
        travelled = np.concatenate([[0], np.cumsum(rates * fullness)])
        distance = travelled[1:] - travelled[first]
        shrink = -np.expm1(-self.weight_decay * distance)
        blend = 1 - (starts[first] / stops) ** _AVERAGE_POWER
        scales = self.optimizer.scales(rates, fullness, self.optimizer_steps)
        return np.column_stack([scales, shrink, blend, self.input_decay * distance])

    def _run_stride(self, plan: Array, *block: Array) -> None:
        objective, step, current = self.objective, self._step, self.objective.parameters
        with step.in_a_row(objective.n_factor_rows(self.batch_size)):
            for number in range(len(plan)):
                rows = slice(number * self.batch_size, (number + 1) * self.batch_size)
                objective.gradient(tuple(part[rows] for part in block), plan[number, 0], step)
                self.optimizer.step(step.flat, plan[number, 1])
                objective.take(step)
        if self.weight_decay:
            objective.shrink_weights(plan[-1, 2])
        if self.input_decay:
            _shorten_rows(current.weights[0], plan[-1, 4])
        objective.end_stride()
        self.optimizer.end_stride()
        if self.result is not current:
            self.result.flat -= current.flat  # in place, so that no new memory is touched
            self.result.flat *= 1 - plan[-1, 3]
            self.result.flat += current.flat


def _shorten_rows(weights: Array, length: Array) -> None:
    """Take `length` from the root mean square of each row, down to zero."""
    sizes = ((weights * weights).mean(axis=1, keepdims=True) + 1e-12) ** 0.5
    weights *= (1 - length / sizes).clip(min=0)

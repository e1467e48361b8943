"""The one training loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Hashable, Iterator
from dataclasses import dataclass
from typing import Any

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

#: A stride, as the device has prepared it, for each result of `Objective.prepare_stride`.
type Replays = dict[Hashable, Callable[..., None]]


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
class Problem[Kind: Objective = Objective]:
    """What is to be learned, in a form that each replica can set up for itself."""

    #: On the host.
    start: Parameters
    #: Of a random stream, packed parameters, and the share of each batch that it will get.
    #: It may be sent to a cluster, so it must hold no rows.
    objective: Callable[[Backend, Parameters, float], Kind]


@dataclass(frozen=True)
class Pace:
    """How a trainer steps."""

    optimizer: type[SGD]
    batch_size: int
    rate: float
    #: Whether the rate falls: to zero over `horizon` rows, which is None in online training.
    decays: bool = False
    horizon: float | None = None
    weight_decay: float = 0.0
    #: Shortens each input's weights by a fixed length, as the group lasso does.
    input_decay: float = 0.0
    average: bool = False
    #: How many batches a step stands for, with those that other replicas take meanwhile.
    n_batches: int = 1


@dataclass(frozen=True)
class Checkpoint:
    """Where a trainer left off."""

    rows_seen: int
    optimizer_steps: int
    arrays: dict[str, np.ndarray]


def epoch_orders(
    xp: Backend, rows: Rows, n_epochs: int, epoch_rows: float, rows_seen: int
) -> Iterator[np.ndarray]:
    """Yield for each epoch the numbers of the rows that it visits."""
    rng = np.random.default_rng(xp.spawn(0, rows_seen).seed)
    return (rows.draw(rng, epoch_rows) for _ in range(n_epochs))


def average_weight(rows_before: Any, rows_after: Any) -> Any:
    """Return the weight in the running average of the parameters after some more rows."""
    return 1 - (rows_before / rows_after) ** _AVERAGE_POWER


def move_average(average: Array, current: Array, weight: Array) -> None:
    """Move a running average by a share of the way, without touching any new memory."""
    average -= current
    average *= 1 - weight
    average += current


class Trainer:
    """Climb an objective in minibatches. A `checkpoint` lets another go on without a seam."""

    def __init__(self, objective: Objective, pace: Pace) -> None:
        self.xp, self.objective, self.pace = objective.xp, objective, pace
        current = objective.parameters
        self.optimizer = pace.optimizer(self.xp, len(current.flat), pace.n_batches)
        #: The model so far: the running average, or else the current parameters.
        self.result = current.viewing(self.xp.copy(current.flat)) if pace.average else current
        self.rows_seen = 0
        self.optimizer_steps = 0
        self._step = pace.optimizer.step_class(self.xp, current)

    def epochs(self, rows: Rows, n_epochs: int, epoch_rows: float) -> Generator[None]:
        """Learn from `epoch_rows` of the rows at a time, and yield after each epoch."""
        replays: Replays = {}
        for order in epoch_orders(self.xp, rows, n_epochs, epoch_rows, self.rows_seen):
            for _ in self.strides(rows, order, replays):
                pass
            yield

    def strides(
        self, rows: Rows, order: np.ndarray, replays: Replays | None = None
    ) -> Iterator[int]:
        """Learn from the rows in the given order, and yield the number of them in each stride."""
        xp, objective, replays = self.xp, self.objective, {} if replays is None else replays
        batch_cells = self.pace.batch_size * (rows.stored_cells or rows.width)
        n_steps = min(max(_STRIDE_CELLS // batch_cells, 1), _STRIDE_STEPS)
        plan = xp.asarray(self._plan(len(order), n_steps))
        for stride, block in enumerate(rows.blocks(order, n_steps * self.pace.batch_size)):
            objective.constrain(objective.parameters)
            steps = plan[stride * n_steps : (stride + 1) * n_steps]
            numbers = range(self.optimizer_steps, self.optimizer_steps + len(steps))
            with xp.training():
                rows_of_stride, kind = (
                    objective.prepare_block(block),
                    objective.prepare_stride(numbers),
                )
                if kind not in replays:
                    replays[kind] = xp.replayable(self._run_stride)
                replays[kind](steps, *rows_of_stride)
            self.optimizer_steps = numbers.stop
            yield block[0].shape[0]
        objective.constrain(self.result)
        self.rows_seen += len(order)

    def _lasting_arrays(self) -> dict[str, Array]:
        current = self.objective.parameters
        unaveraged = {} if self.result is current else {"unaveraged": current.flat}
        return self.objective.state | self.optimizer.state | unaveraged

    def checkpoint(self) -> Checkpoint:
        """Return, as host data, what `resume` needs beside the `result`; it is not a copy."""
        saved = {name: self.xp.to_numpy(x) for name, x in self._lasting_arrays().items()}
        return Checkpoint(self.rows_seen, self.optimizer_steps, saved)

    def resume(self, saved: Checkpoint) -> None:
        """Take up whatever part of a checkpoint still fits."""
        self.rows_seen, self.optimizer_steps = saved.rows_seen, saved.optimizer_steps
        for name, array in self._lasting_arrays().items():
            if name in saved.arrays and saved.arrays[name].shape == array.shape:
                self.xp.assign(array, self.xp.asarray(saved.arrays[name]))

    def _rates(self, rows_seen: np.ndarray) -> np.ndarray:
        if not self.pace.decays:
            return np.full(len(rows_seen), self.pace.rate)
        if self.pace.horizon is None:
            return self.pace.rate / np.sqrt(1 + rows_seen / (1000 * self.pace.batch_size))
        return self.pace.rate * (1 - rows_seen / self.pace.horizon).clip(min=0)

    def _plan(self, n_rows: int, stride_steps: int) -> np.ndarray:
        """Work out every number that changes from step to step, one row for each."""
        starts = self.rows_seen + np.arange(0, n_rows, self.pace.batch_size)
        stops = np.minimum(starts + self.pace.batch_size, self.rows_seen + n_rows)
        rates, fullness = self._rates(starts), (stops - starts) / self.pace.batch_size
        first = np.arange(len(starts)) // stride_steps * stride_steps
        travelled = np.concatenate([[0], np.cumsum(rates * fullness)])
        distance = travelled[1:] - travelled[first]
        shrink = -np.expm1(-self.pace.weight_decay * distance)
        blend = average_weight(starts[first], stops)
        scales = self.optimizer.scales(rates, fullness, self.optimizer_steps)
        return np.column_stack([scales, shrink, blend, self.pace.input_decay * distance])

    def _run_stride(self, plan: Array, *block: Array) -> None:
        objective, step, current = self.objective, self._step, self.objective.parameters
        for number in range(len(plan)):
            rows = slice(number * self.pace.batch_size, (number + 1) * self.pace.batch_size)
            objective.gradient(tuple(part[rows] for part in block), plan[number, 0], step)
            self.optimizer.step(step.flat, plan[number, 1])
            objective.take(step)
        if self.pace.weight_decay:
            objective.shrink_weights(plan[-1, 2])
        if self.pace.input_decay:
            _shorten_rows(current.weights[0], plan[-1, 4])
        objective.end_stride()
        self.optimizer.end_stride()
        if self.result is not current:
            move_average(self.result.flat, current.flat, plan[-1, 3])


def _shorten_rows(weights: Array, length: Array) -> None:
    """Take `length` from the root mean square of each row, down to zero."""
    sizes = ((weights * weights).mean(axis=1, keepdims=True) + 1e-12) ** 0.5
    weights *= (1 - length / sizes).clip(min=0)

"""The one function that runs epochs: with history, early stopping, and a check of the result."""

import math
from collections.abc import Callable
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._core.inference.mean_field import known_cells
from .._core.learning.optimizers import SGD
from .._core.learning.training import Checkpoint, Pace, Problem, Trainer
from .._core.model.parameters import Parameters
from .._core.rows import Rows
from .._data.profile import FEW_ROWS
from .._models.training import Training
from .defaults import UNLIMITED, Budget, Defaults, Job
from .measures import Measure, Metrics
from .run import Run
from .trainers import trainer_for

_LEAST_PROBE_ROWS, _MOST_PROBE_ROWS = 48, 256
_PROBE_CELLS = 2**22
_PROBE_ROWS_BESIDE_VALIDATION = 10_000
_SATURATED_FIELD = 10
_SUDDEN_GROWTH = 10


@dataclass(frozen=True)
class Settings:
    """The user's parameters for one phase of training; `defaults` says what 'auto' is."""

    defaults: Defaults
    learning_rate: float | str = "auto"
    batch_size: int | str = "auto"
    n_iter: int | str = "auto"
    weight_decay: float | str = "auto"
    learning_rate_schedule: str = "linear"
    average: bool = True
    early_stopping: bool = False
    n_iter_no_change: int = 10
    budget: Budget = UNLIMITED
    #: What the phase is called in reports, and what its rate is called in errors.
    phase: str = "training"
    rate_name: str = "learning_rate"

    def schedule(self, run: Run, n_hidden: int, **facts: Any) -> Schedule:
        """Resolve every 'auto'; the `facts` are those of a `Job`."""
        facts = {"n_inputs": run.rows.width, "n_hidden": n_hidden} | facts
        job = Job(run.codec, run.n_rows_so_far, **facts)
        job.n_iter, job.budget = self.n_iter, self.budget

        def resolved(name: str) -> float:
            given = getattr(self, name)
            return getattr(self.defaults, name).value(job) if isinstance(given, str) else given

        if not run.online:
            job.batch_size = int(min(resolved("batch_size"), job.n_rows))
        else:
            automatic = self.batch_size == "auto"
            job.batch_size = run.earlier.batch_size if automatic else int(self.batch_size)
        n_epochs = 1 if run.online else int(resolved("n_iter"))
        return Schedule(
            self,
            self.defaults.optimizer(job),
            float(resolved("learning_rate")),
            job.batch_size,
            0 if run.progress.report.interrupted else n_epochs,
            float(resolved("weight_decay")),
        )


class Schedule(NamedTuple):
    """The settings as numbers."""

    settings: Settings
    optimizer: type[SGD]
    learning_rate: float
    batch_size: int
    n_epochs: int
    weight_decay: float
    input_decay: float = 0.0
    #: What is left of the rate, where earlier epochs have used up part of the schedule.
    rate_share: float = 1.0

    def pace(self, run: Run) -> Pace:
        """Return how to step through the rows of a run."""
        return Pace(
            self.optimizer,
            self.batch_size,
            self.learning_rate * self.rate_share,
            self.settings.learning_rate_schedule == "linear",
            None if run.online else self.n_epochs * run.rows.n_rows,
            self.weight_decay,
            self.input_decay,
            self.settings.average,
        )


def run_epochs[Model](
    problem: Problem,
    schedule: Schedule,
    run: Run,
    measure: Measure,
    build: Callable[[Parameters, Training], Model],
    polish: Callable[[Parameters, int], bool] = lambda parameters, n_rows_seen: False,
) -> Model:
    """Climb an objective, and return the model that `build` makes of the best epoch.

    Before an epoch that may be kept is measured, `polish` may change its parameters in place,
    and tells whether it has.
    """
    settings, probe = schedule.settings, probe_of(run)
    trainer = trainer_for(problem, schedule.pace(run), run)
    record = _Record(trainer.result, settings.early_stopping and not run.online)
    stream = trainer if run.online and isinstance(trainer, Trainer) else None
    first_size = _size(stream.objective.parameters) if stream else 0

    def model(detach: Callable[[Any], Any] = lambda same: same) -> Model:
        best = record.best.map(lambda x: run.xp.to_numpy(x).astype(run.codec.dtype, copy=False))
        # After a fit the chains may have settled on training rows, so they are not kept.
        left_off = stream.checkpoint() if stream else Checkpoint(trainer.rows_seen, 0, {})
        earlier, checkpoint = detach((run.earlier, left_off))
        return build(best, _training(run, schedule, record, earlier, checkpoint))

    # Overflow shows in the metrics, and becomes an error that names its cause.
    with (
        run.progress.task(settings.phase, schedule.n_epochs) as progress,
        np.errstate(all="ignore"),
    ):
        epochs = trainer.epochs(run.rows, schedule.n_epochs, run.epoch_rows)
        with progress.interruptible(), closing(epochs):
            for epoch in range(1, schedule.n_epochs + 1):
                context = progress.begin_epoch()
                next(epochs)
                result, is_last = trainer.result, epoch == schedule.n_epochs
                if not is_last:  # training will go on changing it
                    result = result.viewing(run.xp.copy(result.flat))
                metrics = measure.metrics(result, probe, run.validation)
                if not all(map(math.isfinite, metrics.values())):
                    raise divergence("diverged", schedule, run)
                if (is_last or record.by_validation) and polish(result, trainer.rows_seen):
                    metrics = measure.metrics(result, probe, run.validation)
                record.add(result, metrics)
                number = run.earlier.n_epochs + epoch
                stop = progress.end_epoch(context, number, metrics, lambda: model(deepcopy))
                if stop or record.epochs_since_best >= settings.n_iter_no_change:
                    break
            n_steps = stream.optimizer_steps if stream else trainer.rows_seen / schedule.batch_size
            growth = _size(stream.objective.parameters) / (first_size + 1) if stream else None
            if record.history and _has_collapsed(record, measure, probe, n_steps, growth):
                what = "collapsed: it does no better than ignoring its input"
                raise divergence(what, schedule, run)
        return model()


class _Record:
    """The finished epochs, and the parameters of the best, which may just be the last."""

    def __init__(self, start: Parameters, by_validation: bool) -> None:
        self.best, self.by_validation = start, by_validation
        self.history: list[Metrics] = []
        self.epochs_since_best = 0

    @property
    def best_metrics(self) -> Metrics:
        return self.history[-1 - self.epochs_since_best]

    def add(self, parameters: Parameters, metrics: Metrics) -> None:
        compared = self.by_validation and self.history
        if compared and metrics["validation_loss"] >= self.best_metrics["validation_loss"]:
            self.epochs_since_best += 1
        else:
            self.best, self.epochs_since_best = parameters, 0
        self.history.append(metrics)


def probe_of(run: Run) -> Rows:
    """Return the training rows on which each epoch is measured."""
    if run.validation:
        return run.rows.sample(_PROBE_ROWS_BESIDE_VALIDATION)
    size = min(run.rows.n_rows // 4, _PROBE_CELLS // run.rows.width, _MOST_PROBE_ROWS)
    return run.rows.sample(max(size, _LEAST_PROBE_ROWS))


def _training(
    run: Run, schedule: Schedule, record: _Record, earlier: Training, checkpoint: Checkpoint
) -> Training:
    done, history = earlier.n_epochs, dict(earlier.history)
    for name in history | (record.history[0] if record.history else {}):
        values = history[name] if name in history else [math.nan] * done
        # A copy for each call of partial_fit would take quadratic time.
        history[name] = values if run.online and len(values) == done else values[:done]
        history[name] += [metrics.get(name, math.nan) for metrics in record.history]
    return Training(
        done + len(record.history),
        history,
        schedule.learning_rate,
        schedule.batch_size,
        schedule.weight_decay,
        run.n_rows_so_far,
        run.weight_so_far,
        checkpoint,
    )


def _size(parameters: Parameters) -> float:
    return math.sqrt(parameters.flat @ parameters.flat)


def _has_collapsed(
    record: _Record, measure: Measure, probe: Rows, n_steps: float, growth: float | None
) -> bool:
    """Judge by the loss. A stream's chunk may be tiny, so there the weights must have shot up."""

    def is_saturated() -> bool:
        inputs = known_cells(probe.xp, probe.take(np.arange(min(probe.n_rows, 32)))[0]).values
        field = record.best.up(probe.xp, 0, inputs, record.best.biases[measure.first_hidden])
        return float(abs(field).sum()) > _SATURATED_FIELD * math.prod(field.shape)

    if growth is not None:
        if growth < _SUDDEN_GROWTH:
            return False
        if probe.n_rows < FEW_ROWS:
            return True
    loss, chance = next(iter(record.best_metrics.values())), measure.chance(probe)
    if not chance:  # rows that are all alike leave nothing to learn
        return False
    leeway = 10 if n_steps >= 10 else 1000  # first steps may overshoot
    return loss > leeway * (chance + 0.1) or (1e-6 < 0.95 * chance < loss and is_saturated())


def divergence(what: str, schedule: Schedule, run: Run) -> ValueError:
    """Return the error that says `what` went wrong, and which rate to lower."""
    return ValueError(
        f"Training of the {type(run.progress.report.estimator).__name__} {what}. "
        f"Lower {schedule.settings.rate_name}, which was {schedule.learning_rate:g}."
    )

"""How long a predictor trains, and how hard it is held back: found on rows that are held out.

A large table sets some rows aside, and training goes on with all rows from the epoch that served
those best. A small one would give too few, so several folds train side by side, and then the
model trains anew on all rows.
"""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from .._backend import get_backend
from .._core.learning.training import Problem
from .._core.model.parameters import Parameters
from .._core.model.units import Units
from .._core.rows import Rows
from .._models.training import Training
from .epochs import Schedule, divergence, probe_of
from .measures import Measure, Predictor
from .run import Run
from .trainers import trainer_for

_N_FOLDS, _LEAST_ROWS = 5, 10
_WANTED_HELD_OUT, _MOST_HELD_OUT = 400, 2000
_PATIENCE = 8
#: Of the schedule, what the search may use; the rest is for all rows.
_SEARCHED_SHARE = 0.8
_INPUT_DECAY = 3


@dataclass(frozen=True)
class Task:
    """What is to be learned."""

    #: Of the first parameters and the run that trains them.
    problem: Callable[[Parameters, Run], Problem]
    #: Gives the fields of the `outputs`.
    predictor: Predictor
    outputs: Units
    measure: Measure
    #: The fields of the labels' shares, if the model can move its own towards those or away.
    prior: np.ndarray | None = None
    #: Whether its first weights may decay to zero for useless inputs.
    selects_inputs: bool = True


class Plan(NamedTuple):
    """The training that is left for all rows."""

    start: Parameters
    schedule: Schedule
    run: Run
    #: What multiplies the fields' distance from the prior, to calibrate them.
    factor: float = 1.0
    #: The mean loss on the held-out rows; None without a search.
    loss: float | None = None
    #: The held-out rows' numbers, and their outputs' fields.
    held_out: tuple[np.ndarray, np.ndarray] | None = None


class Fold(NamedTuple):
    """Rows to train on, and the others with their numbers."""

    run: Run
    held_out: Rows
    numbers: np.ndarray | None


class _Trial(NamedTuple):
    """The best epoch of one schedule."""

    loss: float
    schedule: Schedule
    losses: list[float]  # of the first fold's training rows, up to that epoch
    parameters: Parameters  # of that fold
    factor: float
    fields: np.ndarray


def plan_training(task: Task, start: Parameters, schedule: Schedule, run: Run) -> Plan:
    """Search if `n_iter` is left to 'auto'; the `schedule` then has the most epochs allowed."""
    settings = schedule.settings
    if not (folds := folds_for(schedule, run)):
        return Plan(start, schedule, run)
    best = _try(task, start, schedule, folds)
    overfits = best and 2 * len(best.losses) < schedule.n_epochs
    if best and overfits and task.selects_inputs and not run.progress.report.interrupted:
        decay = _INPUT_DECAY / math.sqrt(run.rows.n_rows)
        other = _try(task, start, schedule._replace(input_decay=decay), folds)
        best = other if other and other.loss < best.loss else best
    if best is None:
        return Plan(start, schedule._replace(n_epochs=0), run)

    n_best, most, interrupted = len(best.losses), schedule.n_epochs, run.progress.report.interrupted
    numbers = [fold.numbers for fold in folds if fold.numbers is not None]
    held_out = (np.concatenate(numbers), best.fields) if numbers else None
    if len(folds) > 1 and not interrupted:  # a rate that falls to zero needs more epochs
        anew = best.schedule._replace(n_epochs=min(math.ceil(1.5 * n_best), most))
        return Plan(start, anew, run, best.factor, best.loss, held_out)
    n_more = 0 if interrupted else min(math.ceil(0.3 * n_best), most - n_best)
    falls = settings.learning_rate_schedule == "linear"
    rest = best.schedule._replace(n_epochs=n_more, rate_share=1 - falls * n_best / most)
    earlier = _after(run.earlier, best.losses)
    return Plan(best.parameters, rest, run.following(earlier), best.factor, best.loss, held_out)


def _after(earlier: Training, losses: list[float]) -> Training:
    history = {
        name: [*values, *[math.nan] * len(losses)] for name, values in earlier.history.items()
    }
    history["loss"] = [*earlier.history.get("loss", []), *losses]
    return replace(earlier, n_epochs=earlier.n_epochs + len(losses), history=history)


def folds_for(schedule: Schedule, run: Run) -> list[Fold]:
    """Hold out labeled rows, with each class in proportion; or take the user's validation rows.

    There are no folds unless `n_iter` is left to a search.
    """
    settings = schedule.settings
    if settings.n_iter != "auto" or settings.early_stopping or run.online or not schedule.n_epochs:
        return []
    if run.validation:
        return [Fold(run, run.validation.sample(5 * _MOST_HELD_OUT), None)]
    order = np.random.default_rng(run.seed).permutation(run.rows.n_rows)
    if run.labels is not None:
        order = order[run.labels[order] >= 0]
        order = order[run.labels[order].argsort(kind="stable")]
    if len(order) < _LEAST_ROWS:
        return []
    period = max(_N_FOLDS, len(order) // _MOST_HELD_OUT)
    worth = len(order)
    if run.labels is not None:  # rare classes need more rows to be judged
        worth = min(worth, max(4 * (worth - int(np.bincount(run.labels[order]).max())), 1))
    folds = []
    for first in range(min(math.ceil(_WANTED_HELD_OUT * period / worth), _N_FOLDS)):
        held_out = np.sort(order[first::period])
        kept = np.delete(np.arange(run.rows.n_rows), held_out)
        rows = replace(run.rows.chosen(kept), xp=run.xp.spawn(4, first))
        folds.append(Fold(replace(run, rows=rows), run.rows.chosen(held_out).cached(), held_out))
    return folds


def _try(task: Task, start: Parameters, schedule: Schedule, folds: list[Fold]) -> _Trial | None:
    """Train all folds in step until their held-out loss stops falling; None after Ctrl-C."""
    first = folds[0].run
    runs = [
        replace(fold.run, rows=replace(fold.run.rows, xp=fold.run.xp.spawn())) for fold in folds
    ]
    trainers = [
        trainer_for(task.problem(start, r), schedule.pace(r), r, len(runs) == 1) for r in runs
    ]
    pairs = list(zip(trainers, runs, strict=True))
    epochs = [
        trainer.epochs(run.rows, schedule.n_epochs, run.rows.n_rows) for trainer, run in pairs
    ]
    held_out, probe = [fold.held_out for fold in folds], probe_of(replace(first, validation=None))
    targets = np.vstack([rows.gathered(lambda X, y: y) for rows in held_out])
    weights = np.concatenate(
        [np.ones(r.n_rows) if r.weights is None else r.weights for r in held_out]
    )
    n_epochs, losses = math.ceil(_SEARCHED_SHARE * schedule.n_epochs), []
    best: _Trial | None = None
    outer = first.progress.of_part(None)
    with (
        outer.task("search", n_epochs) as progress,
        progress.interruptible(),
        np.errstate(all="ignore"),
        closing(epochs[0]),
    ):
        for epoch in range(1, n_epochs + 1):
            context, fields = progress.begin_epoch(), []
            for trainer, steps, rows in zip(trainers, epochs, held_out, strict=True):
                next(steps)
                fields.append(rows.inputs().gathered(task.predictor(trainer.result)))
            loss, factor = _held_out_loss(task, np.vstack(fields), targets, weights)
            losses.append(task.measure.metrics(trainers[0].result, probe, None)["loss"])
            if not math.isfinite(loss):
                raise divergence("diverged", schedule, first)
            if best is None or loss < best.loss:
                parameters = trainers[0].result.map(lambda x: first.xp.to_numpy(x).copy())
                best = _Trial(loss, schedule, losses.copy(), parameters, factor, np.vstack(fields))
            metrics = {"loss": losses[-1], "held_out_loss": loss}
            stop, n_best = (
                progress.end_epoch(context, epoch, metrics, lambda: None),
                len(best.losses),
            )
            if stop or epoch - n_best >= max(_PATIENCE, n_best // 2):
                break
    return best


def _held_out_loss(
    task: Task, fields: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[float, float]:
    """Return the mean loss under the factor that calibrates the fields, and that factor."""
    xp = get_backend("cpu")

    def loss(factor: float) -> float:
        moved = fields if task.prior is None else task.prior + factor * (fields - task.prior)
        losses = task.outputs.loss(xp, moved, targets)
        # Few rows say little, so a factor far from 1 has a price.
        return float(np.average(losses, weights=weights) + 2 * math.log(factor) ** 2 / len(losses))

    if task.prior is None:
        return loss(1), 1.0
    found = minimize_scalar(lambda x: loss(2**x), bounds=(-4, 1), options={"xatol": 0.05})
    return found.fun, 2**found.x

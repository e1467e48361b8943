"""How long a model of a table trains: found by the likelihood of rows that are held out."""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from itertools import pairwise

import numpy as np

from .._backend import Array
from .._core.inference import partition
from .._core.inference.mean_field import known_cells
from .._core.learning.training import Problem
from .._core.model.machine import Machine
from .._core.model.parameters import Parameters
from .._models.machine import MachineModel
from .epochs import Schedule, divergence
from .run import Run
from .search import Fold, folds_for
from .trainers import trainer_for

_AIS_CHAINS, _AIS_STEPS = 128, 60
#: Of the schedule, what the search uses; a model that still gains by then gets all of it.
_SEARCHED_SHARE = 0.4
_PATIENCE = 3


def searched_schedule(
    begin: Callable[[Run], tuple[MachineModel, Problem]], schedule: Schedule, run: Run
) -> Schedule:
    """Train what `begin` gives on each fold, and measure it whenever the epochs have doubled."""
    if not (folds := folds_for(schedule, run)):
        return schedule
    folds = [fold._replace(run=replace(fold.run, validation=None)) for fold in folds]
    models, problems = zip(*(begin(fold.run) for fold in folds), strict=True)
    trainers = [
        trainer_for(p, schedule.pace(f.run), f.run, len(folds) == 1)
        for p, f in zip(problems, folds, strict=True)
    ]
    parts = list(zip(models, trainers, folds, strict=True))
    epochs = [t.epochs(f.run.rows, schedule.n_epochs, f.run.rows.n_rows) for _, t, f in parts]
    last = math.ceil(_SEARCHED_SHARE * schedule.n_epochs)
    measured = {math.ceil(last / 2**n) for n in range(6)}

    def losses() -> np.ndarray:
        return np.concatenate([_losses(model, t.result, fold) for model, t, fold in parts])

    trials = {0: losses()}
    with (
        run.progress.of_part(None).task("search", last) as progress,
        progress.interruptible(),
        np.errstate(all="ignore"),
        closing(epochs[0]),
    ):
        for epoch in range(1, last + 1):
            context, metrics = progress.begin_epoch(), {}
            for steps in epochs:
                next(steps)
            if epoch in measured:
                trials[epoch] = losses()
                metrics = {"held_out_loss": float(trials[epoch].mean())}
            if not all(map(math.isfinite, metrics.values())):
                raise divergence("diverged", schedule, run)
            stop = progress.end_epoch(context, epoch, metrics, lambda: None)
            if stop or _has_overfitted(list(trials.values())):
                break
    best = min(trials, key=lambda epoch: trials[epoch].mean())
    if run.progress.report.interrupted:
        return schedule._replace(n_epochs=0)
    if not _is_clearly_lower(trials[best], trials[0]):
        return schedule._replace(n_epochs=1, rate_share=0)
    # A rate that falls to zero needs more epochs.
    return schedule if best == last else schedule._replace(n_epochs=math.ceil(1.5 * best))


def _is_clearly_lower(losses: np.ndarray, others: np.ndarray) -> bool:
    gains = others - losses
    return bool(gains.mean() > gains.std() / math.sqrt(len(gains)))


def _has_overfitted(trials: list[np.ndarray]) -> bool:
    """Tell whether the loss has clearly risen in each of the last trials."""
    pairs = list(pairwise(trials))[-_PATIENCE:]
    return len(pairs) == _PATIENCE and all(_is_clearly_lower(*pair) for pair in pairs)


def _losses(model: MachineModel, parameters: Parameters, fold: Fold) -> np.ndarray:
    """Return minus the log-likelihood of each held-out row, with log Z from a short run of AIS."""
    run = fold.run
    machine = Machine(xp := run.xp.spawn(5), model.units, parameters)
    anchors = model.anchors.of_rows(machine, run.rows, run.gaps, 0)
    bases, starts = anchors.bases(machine), anchors.carried(machine)
    log_z = partition.annealed(machine, bases, starts, _AIS_CHAINS, _AIS_STEPS).result
    inference, (log_scales,) = anchors.mean_field(machine, 0, gaps=True), parameters.log_scales

    def log_density(rows: Array) -> Array:
        known = known_cells(xp, xp.copy(rows) * xp.lib.exp(-log_scales))
        gaps = run.gaps or run.validation_gaps
        bound = (
            inference.bound(known) if gaps else -machine.free_energy([known.values], machine.odd)
        )
        return bound - (1 - known.free) @ log_scales

    by_weight = fold.held_out.chosen(fold.held_out.some(fold.held_out.n_rows))
    held_out = replace(by_weight, width=model.codec.gap_cells)
    return (log_z.value + log_z.reverse) / 2 - held_out.gathered(log_density)

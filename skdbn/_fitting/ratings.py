"""Training a model of ratings, with a weight decay that held-out ratings choose."""

import math
from functools import cache
from typing import Any

import numpy as np

from .._backend import Backend, get_backend
from .._core.inference.anchors import Anchors
from .._core.learning.known_cells import KnownCells, centered_hidden, means_at
from .._core.learning.training import Problem
from .._core.model.parameters import Parameters
from .._core.rows import Rows
from .._models.ratings import Biases, RatingsModel, known_ratings
from .._models.training import Training
from .epochs import Settings, run_epochs
from .measures import Measure, Metrics
from .run import Data, Run
from .trainers import trainer_for

_HELD_OUT_SHARE, _SEARCHED_CELLS = 0.1, 10_000_000
_MOST_HALVINGS = 6


def train_ratings(
    data: Data, settings: Settings, n_hidden: int, earlier: RatingsModel | None
) -> RatingsModel:
    """Train on the stored cells of sparse rows, in time and memory that follow their number."""
    train = data.train
    cells = known_ratings(train.X if len(train) == train.X.shape[0] else train.X[train.index])
    if not cells.nnz:
        raise ValueError("X has no known cell: all are zero or missing.")
    biases = Biases.of(cells, earlier.biases if earlier and data.online else None)
    residuals = biases.residuals(cells, biases.of_rows(cells))
    run = _run(data, residuals, train.weights).following(
        earlier.training if earlier else Training()
    )
    start = earlier.parameters if earlier else _random(run, n_hidden, biases.counts > 0)
    schedule = settings.schedule(run, n_hidden)
    if settings.weight_decay == "auto" and earlier:
        schedule = schedule._replace(weight_decay=earlier.training.weight_decay)
    elif settings.weight_decay == "auto":
        n_halvings = 1 if data.online else _n_halvings(start, settings, data, residuals)
        schedule = schedule._replace(weight_decay=_noise_decay(residuals) / 2**n_halvings)

    def build(parameters: Parameters, training: Training) -> RatingsModel:
        parts = run.codec, ["bernoulli"], parameters, Anchors(training.n_rows, []), run.seed
        return RatingsModel(*parts, training=training, biases=biases)

    def metrics(parameters: Parameters, probe: Rows, validation: Rows | None) -> Metrics:
        (rows,) = probe.take(np.arange(probe.n_rows))
        return {"reconstruction_error": _error(parameters.weights[0], rows, rows)}

    measure = Measure(metrics, chance=lambda probe: math.inf, first_hidden=1)
    return run_epochs(Problem(start, _objective), schedule, run, measure, build)


def _objective(xp: Backend, parameters: Parameters, share: float) -> KnownCells:
    return KnownCells(xp, parameters)


def _run(data: Data, residuals: Any, weights: np.ndarray | None) -> Run:
    xp, (n_rows, width) = get_backend("cpu", np.float32, (data.seed,)), residuals.shape
    rows = Rows(xp, n_rows, width, lambda some: (residuals[some],), weights, sparse=True)
    rows.stored_cells = 1 + residuals.nnz // n_rows
    return Run(data.codec, rows, None, data.online, data.seed, data.progress)


def _random(run: Run, n_hidden: int, is_rated: np.ndarray) -> Parameters:
    weights = np.random.default_rng(run.seed).normal(
        0, 0.2 / n_hidden**0.5, (len(is_rated), n_hidden)
    )
    return Parameters([weights * is_rated[:, None]], [np.zeros(len(is_rated)), np.zeros(n_hidden)])


def _error(weights: np.ndarray, given: Any, wanted: Any) -> float:
    """Return the mean squared error of the `wanted` cells, as the `given` ones predict them."""
    hidden, total = centered_hidden(given, weights), 0.0
    width = weights.shape[1] * (1 + wanted.nnz // len(hidden))
    for block in get_backend("cpu").row_blocks(len(hidden), width):
        part = wanted[block]
        total += float(np.square(means_at(part, hidden[block], weights).data - part.data).sum())
    return total / max(wanted.nnz, 1)


def _noise_decay(residuals: Any) -> float:
    """Return the decay that would just hold back the weights of pure noise."""
    n_rows, n_columns = residuals.shape
    return residuals.nnz * (n_rows**-0.5 + n_columns**-0.5) ** 2 / (4 * n_rows)


def _n_halvings(start: Parameters, settings: Settings, data: Data, residuals: Any) -> int:
    """Count how often to halve that decay: while held-out cells of some rows gain by it."""
    rng, n_rows = np.random.default_rng(data.seed), residuals.shape[0]
    some = residuals[
        rng.permutation(n_rows)[: 1 + n_rows * _SEARCHED_CELLS // max(residuals.nnz, 1)]
    ]
    is_held_out = rng.random(some.nnz) < _HELD_OUT_SHARE
    kept, held_out = some.copy(), some.copy()
    kept.data[is_held_out], held_out.data[~is_held_out] = 0, 0
    kept, held_out = known_ratings(kept), known_ratings(held_out)

    @cache
    def error(n_halvings: int) -> float:
        run, decay = _run(data, kept, None), _noise_decay(some) / 2**n_halvings
        schedule = settings.schedule(run, len(start.biases[1]))._replace(weight_decay=decay)
        trainer = trainer_for(Problem(start, _objective), schedule.pace(run), run)
        for _ in trainer.epochs(run.rows, schedule.n_epochs, run.rows.n_rows):
            pass
        return _error(trainer.result.weights[0], kept, held_out)

    return next((n for n in range(_MOST_HALVINGS) if error(n) <= error(n + 1)), _MOST_HALVINGS)

"""What a regressor adds to a net: a linear path under it, and the spread of its errors."""

import math
from dataclasses import replace

import numpy as np
from sklearn.linear_model import RidgeCV

from .._backend import Array
from .._core.model.parameters import Parameters
from .._core.rows import Batch
from .._models.net import NetModel
from .._models.spread import MOST_LINEAR_INPUTS, PENALTIES, Spread
from .run import Run
from .search import Plan

_RIDGE_ROWS, _SPREAD_ROWS = 10_000, 2000
#: The path's squared error may be this much larger than the net's, since it also follows trends.
_LEEWAY = 1.1


def has_room_for_path(net: NetModel, run: Run) -> bool:
    """Tell whether a regressor has units to spare, and inputs that least squares can take."""
    spare = 8 * len(net.parameters.biases[-1]) <= min(net.sizes)
    return spare and run.codec.n_units <= MOST_LINEAR_INPUTS and not run.progress.report.interrupted


def ridge_path(run: Run, rival_loss: float) -> tuple[Parameters | None, np.ndarray]:
    """Fit the targets to the states, without their ramps; None if a rival's loss is well lower.

    Also return by what factor each target's errors grow on rows that are left out.
    """
    rows, n_states = run.rows.subset(_RIDGE_ROWS), run.codec.n_units
    states = rows.gathered(lambda X, y: rows.xp.copy(X)[:, :n_states]).astype(float)
    targets = rows.gathered(lambda X, y: y).astype(float)
    ridge = RidgeCV(PENALTIES, alpha_per_target=True).fit(states, targets)
    rival_squares = 2 * rival_loss / targets.shape[1] - math.log(2 * math.pi)
    if -np.mean(ridge.best_score_) > _LEEWAY * rival_squares:
        return None, np.ones(1)
    weights = np.zeros((run.rows.width, targets.shape[1]))
    weights[:n_states] = ridge.coef_.reshape(targets.shape[1], -1).T
    path = Parameters([weights], [np.ravel(ridge.intercept_)])
    squares = ((targets - states @ weights[:n_states] - path.biases[0]) ** 2).mean(axis=0)
    return path, np.sqrt(-ridge.best_score_ / squares.clip(min=1e-12)).clip(min=1)


def beyond(path: Parameters, run: Run) -> Run:
    """Return the run whose targets are what the path leaves unexplained."""
    xp, (weights, bias) = run.xp, map(run.xp.asarray, path.arrays)

    def unexplained(inputs: Array, targets: Array) -> Batch:
        return inputs, targets - xp.affine(inputs, weights, bias)

    validation = run.validation and run.validation.converted(unexplained)
    return replace(run, rows=run.rows.converted(unexplained), validation=validation)


def with_spread(net: NetModel, run: Run, plan: Plan, growth: np.ndarray | float) -> NetModel:
    """Return a regressor that knows its errors: on held-out rows, if the `plan` had any."""
    xp, network = run.xp, net.network(run.xp)
    numbers = plan.held_out[0] if plan.held_out else run.rows.some(_SPREAD_ROWS)
    rows = run.rows.chosen(numbers).cached()
    inputs = rows.gathered(lambda X, y: net.spread_inputs(xp, X))
    predictions = rows.gathered(lambda X, y: network.last_field(X))
    if plan.held_out:
        errors = growth * (
            plan.run.rows.chosen(numbers).gathered(lambda X, y: y) - plan.held_out[1]
        )
    else:
        errors = growth * (rows.gathered(lambda X, y: y) - predictions)
    update = net.spread.rescaled if net.spread and run.online else Spread.of
    return replace(net, spread=update(inputs, predictions, errors))

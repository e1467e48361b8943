"""Giving far-apart modes the shares that they have in the data."""

from dataclasses import replace

import numpy as np

from ..._backend import Array
from ..inference.jumps import Offers
from ..model.machine import Machine, States

_RIDGE = 30
_MOST_DRAWS, _MOST_ROUNDS = 256, 8


def balanced_hidden_bias(machine: Machine, centers: States) -> Array:
    """Return the second layer's bias, shifted to give far-apart modes their share of `centers`.

    With many columns, a single update moves a mode's weight by many nats, so training ends
    near the right shares but not at them. The units that tell modes apart are saturated:
    their biases can make up the rest without changing any mode's shape.
    """
    xp, offers, biases = machine.xp, Offers(machine, centers), list(machine.biases)
    shifted = Machine(xp, machine.units, replace(machine.parameters, biases=biases))
    states = offers.draw(machine, min(len(centers[1]), _MOST_DRAWS))
    for _ in range(_MOST_ROUNDS):
        means, drawn = shifted.mean(1, states), shifted.sample(1, states)
        shift = _regression(*map(xp.to_numpy, (offers.log_weights(shifted, states), means, drawn)))
        if shift is None:
            break
        biases[1] = biases[1] - xp.asarray(shift)
    return biases[1]


def _regression(log_weights: np.ndarray, means: np.ndarray, drawn: np.ndarray) -> np.ndarray | None:
    """Return the slopes of the log-weights on the hidden means, if these predict most of them."""
    # The ridge spares the directions in which one Gibbs step moves about as far as the rows do.
    noise = np.sqrt(_RIDGE * len(means) * (((drawn - means) ** 2).mean(axis=0) + 1e-4))
    features = (means - means.mean(axis=0, dtype=float)) / noise
    inverse = np.linalg.inv(features @ features.T + np.eye(len(means)))
    residuals = inverse @ (log_weights - log_weights.mean(dtype=float))
    left_out_errors = residuals / inverse.diagonal()
    return residuals @ features / noise if left_out_errors.std() < 0.5 * log_weights.std() else None

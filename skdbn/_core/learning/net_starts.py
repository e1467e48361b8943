"""The parameters from which backpropagation starts. They are on the host, and change in place."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ..inference.mean_field import MeanField
from ..model.parameters import Parameters
from ..model.units import Rectified, Units
from ..rows import Rows

_FIELD_SPREAD = 1.5


def with_random_layers(
    rng: np.random.Generator, lower: Parameters, sizes: Sequence[int]
) -> Parameters:
    """Put random layers on the `lower` ones, until the net has all `sizes`, the input's first."""
    weights, biases = list(lower.weights), list(lower.biases)
    for n_in, n_out in pairwise(sizes[len(weights) :]):
        weights.append(rng.random((n_in, n_out), np.float32))
        weights[-1] -= 0.5
        weights[-1] *= math.sqrt(24 / (n_in + n_out))  # Glorot's variance
        biases.append(np.zeros(n_out))
    return Parameters(weights, biases)


def layers_of_dbm(inference: MeanField) -> Parameters:
    """Turn a DBM into layers whose input is a row beside its second layer's mean-field values."""
    weights, biases = list(inference.machine.weights), inference.machine.biases[1:]
    for layer in range(1, len(weights) - 1):  # these get their mean input from above
        biases[layer] = biases[layer] + weights[layer + 1] @ inference.means[layer + 2]
    weights[0] = np.vstack([weights[0], *(above.T for above in weights[1:2])])
    return Parameters(weights, biases)


def adjust_fields(net: Parameters, hidden: Sequence[Units], rows: Rows, most_gain: float) -> None:
    """Move the hidden fields to where the units bend, since learning stalls elsewhere.

    Logistic units are linear over a narrow field, so it is widened around its mean.
    ``max(0, x)`` has no slope below zero and no bound above, so its fields are kept near zero.
    """
    xp, weights, biases = rows.xp, net.weights, net.biases
    outputs = rows.take(rows.some(256))[0]
    for layer, units in enumerate(hidden):
        field = xp.to_numpy(xp.affine(outputs, *map(xp.asarray, (weights[layer], biases[layer]))))
        mean, spread = field.mean(axis=0), math.sqrt(field.var(axis=0).mean())
        gain = _FIELD_SPREAD / max(spread, 1e-9)
        if isinstance(units, Rectified):
            gain, wanted_mean = min(gain, 1), mean.clip(0, _FIELD_SPREAD)
        else:
            gain, wanted_mean = min(max(gain, 1), most_gain), mean
        shift = wanted_mean - gain * mean
        weights[layer], biases[layer] = gain * weights[layer], gain * biases[layer] + shift
        units.activate(xp, outputs := xp.asarray(gain * field + shift))


def add_noise(
    rng: np.random.Generator, net: Parameters, hidden: Sequence[Units], rows: Rows, spread: float
) -> None:
    """Add noise to the weights of each layer whose field varies by less than `spread`.

    Pretraining passes on less with each layer, until a deep decoder sees next to nothing.
    Unlike a gain, noise also brings back the directions that were lost.
    """
    xp, weights, biases = rows.xp, net.weights, net.biases
    outputs = rows.take(rows.some(256))[0]
    for layer, units in enumerate(hidden):
        noise = rng.standard_normal(weights[layer].shape, np.float32)
        field, extra = (xp.to_numpy(outputs @ xp.asarray(w)) for w in (weights[layer], noise))
        lacking = max(spread**2 - field.var(axis=0).mean(), 0)
        size = math.sqrt(lacking / max(extra.var(axis=0).mean(), spread**2))
        mean = field.mean(axis=0) + biases[layer]
        if isinstance(units, Rectified):
            mean = mean.clip(min=0)  # below zero it has no slope
        field += size * extra
        weights[layer], biases[layer] = weights[layer] + size * noise, mean - field.mean(axis=0)
        units.activate(xp, outputs := xp.asarray(field + biases[layer]))

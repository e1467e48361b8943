"""The parameters from which a machine's training starts."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ..._backend import get_backend
from ..inference.anchors import Anchors
from ..model.parameters import Parameters
from ..model.units import Units

_TOP_SHARE = 0.9


def random_rbm(
    rng: np.random.Generator,
    units: Sequence[Units],
    anchors: Anchors,
    deviations: Sequence[float | np.ndarray],
    hidden_field: np.ndarray,
) -> Parameters:
    """Return random weights to each even layer, and biases that give the data's means.

    At those means, the hidden units have the given field.
    """
    activity, hidden_bias = hidden_field.copy(), hidden_field.copy()
    units[1].mean(get_backend("cpu", float), activity)
    weights, biases = [], []
    for kind, mean, deviation in zip(units[::2], anchors.means, deviations, strict=True):
        weights.append(rng.normal(0, deviation, (len(mean), len(hidden_field))))
        biases.append(kind.field_for(mean, anchors.n_rows) - weights[-1] @ activity)
        hidden_bias -= mean @ weights[-1]
    biases.insert(1, hidden_bias)
    return Parameters([weights[0], *(above.T for above in weights[1:])], biases)


def with_variances(rbm: Parameters, mean: np.ndarray, variances: np.ndarray) -> Parameters:
    """Give the visible units of an RBM variances other than 1, and keep every layer's mean."""
    shift = mean * (1 / np.sqrt(variances) - 1)
    biases = [rbm.biases[0] + shift, rbm.biases[1] - shift @ rbm.weights[0]]
    return Parameters(rbm.weights, biases, [0.5 * np.log(variances)])


def random_dbm(
    rng: np.random.Generator, units: Sequence[Units], anchors: Anchors, sizes: Sequence[int]
) -> Parameters:
    """Return random weights, and biases under which a fifth of the hidden units are on."""
    means = [anchors.means[0], *(np.full(size, 0.2) for size in sizes)]
    shapes = pairwise(map(len, means))
    weights = [rng.normal(0, 2 / math.sqrt(sum(shape)), shape) for shape in shapes]
    fields = [kind.field_for(mean, anchors.n_rows) for kind, mean in zip(units, means, strict=True)]
    return _with_mean_fields(weights, means, fields)


def joined_dbm(rbms: Sequence[Parameters], means: Sequence[np.ndarray]) -> Parameters:
    """Join a stack of RBMs, whose layers have the given mean states, into one machine.

    The hidden layers now have input from both sides, so the weights between two of them are
    halved; but the top layer has no other input, and keeps most of its own. Units that their
    RBM hardly used would stay nearly constant, so their weights grow to the median length.
    """
    weights = [_without_weak_units(rbm.weights[0]) for rbm in rbms]
    from_above = [r.biases[0] + r.weights[0] @ m for r, m in zip(rbms, means[1:], strict=True)]
    from_below = [r.biases[1] + m @ r.weights[0] for r, m in zip(rbms, means, strict=False)]
    shared = [(a + b) / 2 for a, b in zip(from_below[1:], from_above[2:], strict=False)]
    fields = [from_above[0], from_below[0], *shared, *from_below[1:][-1:]]
    for layer in range(1, len(weights)):
        weights[layer] *= _TOP_SHARE if layer == len(weights) - 1 else 0.5
    return _with_mean_fields(weights, means, fields)


def _without_weak_units(weights: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(weights, axis=0).clip(min=1e-9)
    return weights * (np.median(lengths) / lengths).clip(min=1)


def _with_mean_fields(
    weights: list[np.ndarray], means: Sequence[np.ndarray], fields: list[np.ndarray]
) -> Parameters:
    """Find the biases that give each layer its field when its neighbors are at their means."""
    for layer, matrix in enumerate(weights):
        fields[layer] = fields[layer] - matrix @ means[layer + 1]
        fields[layer + 1] = fields[layer + 1] - means[layer] @ matrix
    return Parameters(weights, fields)

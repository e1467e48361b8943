"""A linear function of the inputs, carried through a net by the last units of each hidden layer.

A net of logistic units alone cannot follow a trend beyond its training rows, and needs thousands
of updates for what least squares finds at once. The carriers work where their units are linear.
"""

import numpy as np
from scipy.linalg import block_diag

from .parameters import Parameters

#: A carrier's field is ``gain * value + offset``, and its output ``slope * field + intercept``.
_CARRIERS = {"bernoulli": (0.02, 0.0, 0.25, 0.5), "rectified": (0.02, 10.0, 1.0, 0.0)}


def with_path(net: Parameters, path: Parameters, units: str) -> Parameters:
    """Return the net that adds the `path`, which has one layer, to the outputs of `net`."""
    gain, offset, slope, intercept = _CARRIERS[units]
    ones, resting = np.ones_like(path.biases[0]), slope * offset + intercept
    weights = [np.hstack([net.weights[0], gain * path.weights[0]])]
    biases = [np.append(net.biases[0], gain * path.biases[0] + offset)]
    for matrix, bias in zip(net.weights[1:-1], net.biases[1:-1], strict=True):
        weights.append(block_diag(matrix, np.diag(ones / slope)))
        biases.append(np.append(bias, ones * (offset - resting / slope)))
    weights.append(np.vstack([net.weights[-1], np.diag(ones / (gain * slope))]))
    biases.append(net.biases[-1] - resting / (gain * slope))
    return Parameters(weights, biases).map(lambda x: x.astype(net.weights[-1].dtype, copy=False))


def without_path(net: Parameters, units: str) -> tuple[Parameters, Parameters]:
    """Undo `with_path`."""
    gain, offset, slope, intercept = _CARRIERS[units]
    carriers = slice(-len(net.biases[-1]), None)
    path = Parameters(
        [net.weights[0][:, carriers] / gain], [(net.biases[0][carriers] - offset) / gain]
    )
    rest = without_last_units(net)
    rest.biases[-1] = rest.biases[-1] + (slope * offset + intercept) / (gain * slope)
    return rest, path


def without_last_units(net: Parameters) -> Parameters:
    """Return a net without one unit for each output in each hidden layer."""
    kept = slice(-len(net.biases[-1]))
    first, *inner, last = net.weights
    weights = [first[:, kept], *(matrix[kept, kept] for matrix in inner), last[kept]]
    return Parameters(weights, [*(bias[kept] for bias in net.biases[:-1]), net.biases[-1]])

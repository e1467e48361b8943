"""Measures of an RBM that need no partition function."""

import numpy as np

from .._backend import Array
from .machine import Clamp, Machine

_HELD_OUT_PERIOD = 5
_MEAN_FIELD_STEPS = 3


def pseudo_likelihood(machine: Machine, visible: Array) -> Array:
    """Return each binary row's sum over all cells of log p(cell | the other cells)."""
    xp, hidden_units = machine.xp, machine.units[1]
    field = machine.field(1, [visible])
    unflipped = hidden_units.log_normalizer(xp, field)
    flips = 1 - 2 * visible
    gain = flips * machine.biases[0]
    for column, weights in enumerate(machine.weights[0]):
        flipped = hidden_units.log_normalizer(xp, field + flips[:, column, None] * weights)
        gain[:, column] += (flipped - unflipped).sum(axis=1)
    return -xp.softplus(gain).sum(axis=1)


def reconstruction(machine: Machine, visible: Array) -> Array:
    """Return the visible means given the hidden means."""
    return machine.mean(0, [None, machine.mean(1, [visible])])


def held_out_errors(machine: Machine, visible: Array, start: Array) -> Array:
    """Hide a fifth of the cells, infer them from `start`, and return the errors.

    Unlike the reconstruction error, their mean square rises when a model overfits.
    """
    n_rows, width = visible.shape
    diagonals = np.arange(n_rows)[:, None] + np.arange(width)
    free = machine.xp.asarray(diagonals % _HELD_OUT_PERIOD == 0)
    clamp = Clamp(visible * (1 - free), free)
    states = [clamp.values + free * start, machine.xp.zeros(n_rows, machine.sizes[1])]
    machine.sweep(states, (1, 0) * _MEAN_FIELD_STEPS, sample=False, clamps={0: clamp})
    return (states[0] - visible) * _HELD_OUT_PERIOD**0.5

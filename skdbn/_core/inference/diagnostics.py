"""Measures of a machine that need no partition function."""

import numpy as np

from ..._backend import Array
from ..model.clamp import Clamp
from ..model.machine import Machine
from .mean_field import MeanField

_HELD_OUT_PERIOD = 5
_MEAN_FIELD_STEPS = 3


def pseudo_likelihood(machine: Machine, visible: Array, counted: Array = 1) -> Array:
    """Return each binary row's sum over `counted` cells of log p(cell | the other cells)."""
    xp, units, weights = machine.xp, machine.units[1], machine.weights[0]
    field, flips = machine.field(1, [visible]), 1 - 2 * visible
    gain = xp.zeros(*visible.shape)
    # A zero that flips adds its weights to the field, which is the same shift in every row.
    for columns in xp.row_blocks(len(weights), len(field) * machine.sizes[1]):
        shifts = xp.lib.concatenate([xp.zeros(1, machine.sizes[1]), weights[columns]])
        sums = units.log_normalizer_sums(xp, field, shifts)
        gain[:, columns] = sums[:, 1:] - sums[:, :1]
    unflipped, others = units.log_normalizer(xp, field), xp.lib.where(visible != 0)
    for part in xp.row_blocks(len(others[0]), 8 * machine.sizes[1]):
        rows, cells = (numbers[part] for numbers in others)
        flipped = units.log_normalizer(xp, field[rows] + flips[rows, cells, None] * weights[cells])
        gain[rows, cells] = (flipped - unflipped[rows]).sum(axis=1)
    gain += flips * machine.biases[0]
    return -(xp.softplus(gain) * counted).sum(axis=1)


def reconstruction_error(inference: MeanField, visible: Array | Clamp, scale: Array) -> Array:
    """Return each row's mean squared distance from its means given the inferred states."""
    machine, states = inference.machine, inference.states(visible)
    means = machine.local_field(0, states)
    machine.units[0].mean(machine.xp, means)
    errors = (means - states[0]) * scale
    if isinstance(visible, Clamp):
        known = 1 - visible.free
        return (errors * errors * known).sum(axis=1) / known.sum(axis=1).clip(min=1)
    return (errors * errors).mean(axis=1)


def held_out_error(
    inference: MeanField, visible: Array | Clamp, scale: Array, columns: np.ndarray
) -> Array:
    """Hide a fifth of the `columns` in each row, infer them, and return the mean squared error.

    Unlike the reconstruction error, it rises when a model overfits.
    """
    values, gaps = visible[:2] if isinstance(visible, Clamp) else (visible, 0)
    diagonals = np.arange(len(values))[:, None] + columns
    hidden = inference.machine.xp.asarray(diagonals % _HELD_OUT_PERIOD == 0) * (1 - gaps)
    brief = inference._replace(n_steps=_MEAN_FIELD_STEPS)
    errors = (brief.states(Clamp(values * (1 - hidden), hidden + gaps))[0] - values) * scale
    return _HELD_OUT_PERIOD * (errors * errors * hidden).mean(axis=1)

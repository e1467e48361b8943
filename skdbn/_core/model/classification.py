"""The classification RBM, the chain inputs-hidden-label, with its exact p(y | x)."""

from ..._backend import Array
from .machine import Machine


def input_field(machine: Machine, inputs: Array) -> Array:
    """Return the hidden field without the label's part."""
    return machine.xp.affine(inputs, machine.weights[0], machine.biases[1])


def label_blocks(machine: Machine, field: Array) -> list[slice]:
    """Cut rows so that their fields for all labels stay in cache."""
    return machine.xp.row_blocks(len(field), machine.sizes[1] * machine.sizes[2])


def _scores(machine: Machine, field: Array, means: Array = None) -> Array:
    shifts = machine.xp.copy(machine.weights[1].T)
    sums = machine.units[1].log_normalizer_sums(machine.xp, field, shifts, means)
    return sums + machine.biases[2]


def label_posterior(machine: Machine, field: Array) -> tuple[Array, Array]:
    """Return p(y | x), and E[h | x, y] for every label."""
    means = machine.xp.empty(len(field), machine.sizes[2], machine.sizes[1])
    probabilities = _scores(machine, field, means)
    machine.units[2].mean(machine.xp, probabilities)
    return probabilities, means


def label_scores(machine: Machine, inputs: Array) -> Array:
    """Return log p(y | x) for every label, up to a constant in each row.

    For binary hidden units that is ``c[y] + sum(log(1 + exp(b + x @ W + V[y])))``.
    """
    field = input_field(machine, inputs)
    parts = [_scores(machine, field[rows]) for rows in label_blocks(machine, field)]
    return machine.xp.lib.concatenate(parts)


def hidden_means(machine: Machine, inputs: Array) -> Array:
    """Return E[h | x], with the label summed out."""
    field = input_field(machine, inputs)
    for rows in label_blocks(machine, field):
        probabilities, means = label_posterior(machine, field[rows])
        field[rows] = (probabilities[:, None, :] @ means)[:, 0]
    return field

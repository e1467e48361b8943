"""The classification RBM, the chain inputs-hidden-label, with its exact p(y | x)."""

from collections.abc import Sequence

from .._backend import Array
from .contrastive import Contrastive, Sampling
from .machine import Machine
from .rows import Batch
from .steps import Step


def input_field(machine: Machine, inputs: Array) -> Array:
    """Return the hidden field without the label's part."""
    return machine.xp.affine(inputs, machine.weights[0], machine.biases[1])


def _blocks(machine: Machine, field: Array) -> list[slice]:
    """Cut rows so that their fields for all labels stay in cache."""
    return machine.xp.row_blocks(len(field), 8 * machine.sizes[1] * machine.sizes[2])


def _scores(machine: Machine, field: Array, means: Array = None) -> Array:
    fields = field[:, None, :] + machine.xp.copy(machine.weights[1].T)
    cells = machine.units[1].log_normalizer(machine.xp, fields, means)
    return cells.sum(axis=2) + machine.biases[2]


def _posterior(machine: Machine, field: Array) -> tuple[Array, Array]:
    """Return p(y | x), and E[h | x, y] for every label."""
    means = machine.xp.zeros(len(field), machine.sizes[2], machine.sizes[1])
    probabilities = _scores(machine, field, means)
    machine.units[2].mean(machine.xp, probabilities)
    return probabilities, means


def label_scores(machine: Machine, inputs: Array) -> Array:
    """Return log p(y | x) for every label, up to a constant in each row."""
    field = input_field(machine, inputs)
    parts = [_scores(machine, field[rows]) for rows in _blocks(machine, field)]
    return machine.xp.lib.concatenate(parts)


def hidden_means(machine: Machine, inputs: Array) -> Array:
    """Return E[h | x], with the label summed out."""
    field = input_field(machine, inputs)
    for rows in _blocks(machine, field):
        probabilities, means = _posterior(machine, field[rows])
        field[rows] = (probabilities[:, None, :] @ means)[:, 0]
    return field


class Hybrid(Contrastive):
    """``log p(y | x) + generative_weight * log p(x, y)``; the first term is exact."""

    def __init__(
        self,
        machine: Machine,
        sampling: Sampling,
        means: Sequence[Array],
        base: Sequence[Array],
        generative_weight: float,
    ) -> None:
        super().__init__(machine, sampling, means, base)
        self.generative_weight = generative_weight
        self._generative = Step(self.xp, self.parameters) if generative_weight else None

    def gradient(self, batch: Batch, scale: Array, out: Step) -> None:
        self._discriminate(self.xp.copy(batch[0]), batch[1], scale / len(batch[1]), out)
        if self._generative is not None:
            super().gradient(batch, scale * self.generative_weight, self._generative)
            out.flat += self._generative.flat

    def _discriminate(self, inputs: Array, labels: Array, share: Array, out: Step) -> None:
        """Write the gradient of log p(y | x). `inputs` is spent."""
        xp, machine = self.xp, self.machine
        field = input_field(machine, inputs)
        out.biases[0][...] = out.biases[2][...] = out.weights[1][...] = 0
        for rows in _blocks(machine, field):
            probabilities, means = _posterior(machine, field[rows])
            surprise = (labels[rows] - probabilities) * share
            field[rows] = (surprise[:, None, :] @ means)[:, 0]
            by_label = surprise.T[:, None, :] @ means.swapaxes(0, 1)
            out.weights[1][...] += by_label[:, 0].T
            out.biases[2][...] += surprise.sum(axis=0)
        out.biases[1][...] = field.sum(axis=0)
        if self.offsets:
            inputs -= self.offsets[0]
            out.weights[1][...] -= xp.lib.outer(self.offsets[1], out.biases[2])
            out.weights[1][...] -= xp.lib.outer(out.biases[1], self.offsets[2])
        out.set_weights(0, inputs, field)

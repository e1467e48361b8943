"""The classification RBM, the chain inputs-hidden-label, with its exact p(y | x)."""

from collections.abc import Sequence
from typing import NamedTuple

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
    return machine.xp.row_blocks(len(field), machine.sizes[1] * machine.sizes[2])


def _scores(machine: Machine, field: Array, means: Array = None) -> Array:
    shifts = machine.xp.copy(machine.weights[1].T)
    sums = machine.units[1].log_normalizer_sums(machine.xp, field, shifts, means)
    return sums + machine.biases[2]


def _posterior(machine: Machine, field: Array) -> tuple[Array, Array]:
    """Return p(y | x), and E[h | x, y] for every label."""
    means = machine.xp.empty(len(field), machine.sizes[2], machine.sizes[1])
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


class Terms(NamedTuple):
    """The weights of the terms in a classification RBM's objective."""

    discriminative: float  # log p(y | x)
    generative: float  # log p(x, y)
    unlabeled: float | None = None  # log p(x), if there are rows whose labels are all zero


class Hybrid(Contrastive):
    """A weighted sum of `Terms`, of which the discriminative one is exact."""

    def __init__(
        self,
        machine: Machine,
        sampling: Sampling,
        means: Sequence[Array],
        terms: Terms,
    ) -> None:
        super().__init__(machine, sampling, means)
        self.terms = terms
        samples = terms.generative or terms.unlabeled
        self._sampled = Step(self.xp, self.parameters) if samples else None

    def jump_period(self) -> int | None:
        return super().jump_period() if self._sampled else None

    def gradient(self, batch: Batch, scale: Array, out: Step) -> None:
        self.gradient_predicting_from(batch[0], batch, scale, out)

    def gradient_predicting_from(self, seen: Array, batch: Batch, scale: Array, out: Step) -> None:
        """Write the gradient where p(y | x) gets `seen` in place of the batch's inputs."""
        (inputs, labels), terms = batch, self.terms
        labeled = labels.sum(axis=1, keepdims=True)
        shares = labeled * (scale * (terms.discriminative / len(labels)))
        guesses = self._discriminate(self.xp.copy(seen), labels, shares, out)
        if self._sampled is None:
            return
        if terms.unlabeled is None:
            self._contrast(batch, scale * terms.generative, self._sampled)
        else:  # a label drawn from p(y | x) turns the gradient of log p(x, y) into log p(x)'s
            self.machine.units[2].sample(self.xp, self.xp.lib.log(guesses), guesses)
            weights = terms.unlabeled + labeled[:, 0] * (terms.generative - terms.unlabeled)
            self._contrast(
                (inputs, labels + (1 - labeled) * guesses), scale, self._sampled, weights
            )
        for total, part in zip(out.arrays, self._sampled.arrays, strict=True):
            total += part

    def _discriminate(self, inputs: Array, labels: Array, shares: Array, out: Step) -> Array:
        """Write the gradient of log p(y | x), and return p(y | x). `inputs` is spent."""
        xp, machine = self.xp, self.machine
        field, posterior = input_field(machine, inputs), xp.zeros(*labels.shape)
        out.biases[0][...] = out.biases[2][...] = out.weights[1][...] = 0
        for rows in _blocks(machine, field):
            posterior[rows], means = _posterior(machine, field[rows])
            surprise = (labels[rows] - posterior[rows]) * shares[rows]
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
        return posterior

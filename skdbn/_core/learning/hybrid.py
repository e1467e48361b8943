"""The objective of a classification RBM, whose discriminative term is exact."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..._backend import Array
from ..model.classification import input_field, label_blocks, label_posterior
from ..rows import Batch
from .chains import Chains
from .contrastive import Contrastive, GradientOptions, sparsity_pull
from .steps import Step


class Terms(NamedTuple):
    """The weights of the terms in a classification RBM's objective."""

    discriminative: float  # log p(y | x)
    generative: float  # log p(x, y)
    unlabeled: float | None = None  # log p(x), if there are rows whose labels are all zero


class Hybrid(Contrastive):
    """A weighted sum of `Terms`. A sparsity target holds whatever their weights are."""

    def __init__(
        self, chains: Chains, means: Sequence[Array], options: GradientOptions, terms: Terms
    ) -> None:
        super().__init__(chains, means, replace(options, sparsity_target=None))
        self.terms, self._sparsity_target = terms, options.sparsity_target
        samples = terms.generative or terms.unlabeled
        self._sampled = Step(self.xp, self.parameters) if samples else None

    def prepare_stride(self, steps: range) -> Hashable:
        return super().prepare_stride(steps) if self._sampled else None

    def gradient(self, batch: Batch, scale: Array, out: Step, row_weights: Array = None) -> None:
        self.gradient_predicting_from(batch[0], batch, scale, out)

    def gradient_predicting_from(self, seen: Array, batch: Batch, scale: Array, out: Step) -> None:
        """Write the gradient where p(y | x) gets `seen` in place of the batch's inputs."""
        (inputs, labels), terms = batch, self.terms
        labeled = labels.sum(axis=1, keepdims=True)
        guesses = self._discriminate(self.xp.copy(seen), labels, labeled, scale, out)
        if self._sampled is None:
            return
        if terms.unlabeled is None:
            super().gradient(batch, scale * terms.generative, self._sampled)
        else:  # a label drawn from p(y | x) turns the gradient of log p(x, y) into log p(x)'s
            self.machine.units[2].sample(self.xp, self.xp.lib.log(guesses), guesses)
            weights = terms.unlabeled + labeled[:, 0] * (terms.generative - terms.unlabeled)
            completed = inputs, labels + (1 - labeled) * guesses
            super().gradient(completed, scale, self._sampled, weights)
        for total, part in zip(out.arrays, self._sampled.arrays, strict=True):
            total += part

    def _discriminate(
        self, inputs: Array, labels: Array, labeled: Array, scale: Array, out: Step
    ) -> Array:
        """Write the gradient of log p(y | x), and return p(y | x). `inputs` is spent."""
        xp, machine = self.xp, self.machine
        shares = labeled * (scale * (self.terms.discriminative / len(labels)))
        field, posterior = input_field(machine, inputs), xp.zeros(*labels.shape)
        out.biases[0][...] = out.biases[2][...] = out.weights[1][...] = 0
        activity = 0.0
        for rows in label_blocks(machine, field):
            posterior[rows], means = label_posterior(machine, field[rows])
            surprise = (labels[rows] - posterior[rows]) * shares[rows]
            field[rows] = (surprise[:, None, :] @ means)[:, 0]
            by_label = surprise.T[:, None, :] @ means.swapaxes(0, 1)
            out.weights[1][...] += by_label[:, 0].T
            out.biases[2][...] += surprise.sum(axis=0)
            if self._sparsity_target:
                activity += posterior[rows].reshape(-1) @ means.reshape(-1, field.shape[1])
        out.biases[1][...] = field.sum(axis=0)
        if self.offsets:
            inputs -= self.offsets[0]
            out.weights[1][...] -= xp.lib.outer(self.offsets[1], out.biases[2])
            out.weights[1][...] -= xp.lib.outer(out.biases[1], self.offsets[2])
        out.set_weights(0, inputs, field)
        if self._sparsity_target:
            out.biases[1] += scale * sparsity_pull(self._sparsity_target, activity / len(labels))
        return posterior

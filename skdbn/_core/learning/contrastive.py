"""The likelihood gradient of a machine: the positive phase minus the negative phase."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..._backend import Array, Backend
from ..inference.mean_field import MeanField, known_cells
from ..model.clamp import Clamp
from ..model.machine import Machine, States
from ..model.parameters import Parameters
from ..rows import Batch
from .chains import Chains
from .steps import Step
from .training import Objective

_GAP_MEAN_FIELD_STEPS, _GAP_SWEEPS = 2, 4
_OFFSET_RATE = 0.2
_SPARSITY_WEIGHT = 4
_SPECTRAL_LIMIT = 0.98


@dataclass(frozen=True)
class GradientOptions:
    """How the positive phase reads a batch, and what is done to the gradient."""

    center: bool = True
    sparsity_target: float | None = None
    #: Read the first layer's data as probabilities, and draw zeros and ones from them.
    draws_data: bool = False
    #: Whether the first layer's data has NaN cells, which are then drawn from the machine.
    gaps: bool = False
    #: Steps that infer all layers above the first; 0 if the data fills all even layers.
    n_mean_field_steps: int = 0
    #: Groups of the first layer's units that stand for values in order.
    ordered: Sequence[slice] = ()


class Phases(NamedTuple):
    """The states of both phases, in one array for each layer so that a product serves both."""

    both: list[Array]
    negative: list[Array]  # the first rows, one for each chain
    positive: list[Array]  # the last rows, one for each row of the batch
    shares: Array  # of each row in the difference between the phases' means

    @classmethod
    def of(cls, machine: Machine, n_chains: int, n_rows: int) -> Phases:
        """Make room."""
        both = machine.new_states(n_chains + n_rows)
        negative, positive = [s[:n_chains] for s in both], [s[n_chains:] for s in both]
        shares = np.repeat([-1 / n_chains, 1 / n_rows], [n_chains, n_rows])
        return cls(both, negative, positive, machine.xp.asarray(shares))


def sparsity_pull(target: float, activity: Array) -> Array:
    """Return the gradient that moves hidden biases from a mean `activity` to the `target`."""
    return _SPARSITY_WEIGHT * (target - activity)


class Contrastive(Objective):
    """The log-likelihood of batches under the machine of the `chains`, or its mean-field bound.

    With centering, the gradient is that of the same model written in states minus
    `offsets`: the layers' `means`, which follow the hidden layers as they learn.
    """

    def __init__(self, chains: Chains, means: Sequence[Array], options: GradientOptions) -> None:
        self.machine = machine = chains.machine
        super().__init__(machine.xp, machine.parameters)
        self.chains, self.options = chains, options
        self.means = [self.xp.copy(mean) for mean in means]
        self.offsets = self.means if options.center else []
        self._phases: dict[int, Phases] = {}
        self._hidden = machine.layers[1:] if options.n_mean_field_steps else machine.odd
        self._smoothers = [
            (at, self.xp.asarray(_smoother(at.stop - at.start))) for at in options.ordered
        ]
        self.state = chains.lasting | {f"offsets_{i}": self.means[i] for i in self._hidden}

    def gradient(self, batch: Batch, scale: Array, out: Step, row_weights: Array = None) -> None:
        """Write ``mean(-dE/dparameter | data) - mean(-dE/dparameter | model)``.

        For the weights of an RBM that is ``mean(v h | data) - mean(v h | model)``.
        """
        phases = self._room(batch[0].shape[0])
        self._positive_phase(batch, phases.positive)
        self._negative_phase(batch, phases)
        pulls = self._sparsity_pulls(phases.positive)
        shares = phases.shares * scale  # +1 / n_rows for the data, and -1 / n_chains for the model
        if row_weights is not None:
            n_chains = len(phases.negative[0])
            shares[:n_chains] *= row_weights.mean() if self.chains.persistent else row_weights
            shares[n_chains:] *= row_weights
        self._sum_statistics(phases.both, shares, out)
        for layer, pull in pulls.items():
            out.biases[layer] += pull * scale

    def _room(self, n_rows: int) -> Phases:
        if n_rows not in self._phases:
            n_chains = len(self.chains) if self.chains.persistent else n_rows
            self._phases[n_rows] = Phases.of(self.machine, n_chains, n_rows)
        return self._phases[n_rows]

    def _positive_phase(self, batch: Batch, data: States) -> None:
        """Clamp the even layers to a batch. An RBM's hidden means come with the chains'."""
        machine, options = self.machine, self.options
        for layer, values in zip(machine.even, batch, strict=False):
            self.xp.assign(data[layer], values)
        if options.gaps:
            self._with_drawn_gaps(known_cells(self.xp, data[0]), data)
        if options.draws_data:
            self.xp.assign(data[0], data[0] > self.xp.uniform(*data[0].shape))
        if options.n_mean_field_steps:
            inference = MeanField(machine, self.means, options.n_mean_field_steps)
            inferred = inference.states(data[0])
            for layer in self._hidden:
                data[layer][...] = inferred[layer]
                self._follow(layer, data[layer], _OFFSET_RATE / 10)

    def _with_drawn_gaps(self, known: Clamp, out: States | None = None) -> Array:
        inference = MeanField(self.machine, self.means, _GAP_MEAN_FIELD_STEPS)
        return inference.draw(known, _GAP_SWEEPS, out)[0]

    def _negative_phase(self, batch: Batch, phases: Phases) -> None:
        """Sample the even layers from the model, and find the odd layers' means."""
        chains = self.chains.run(phases.positive)
        for layer in self.machine.even:
            phases.negative[layer][...] = chains[layer]
        data_lacks_means = self.chains.persistent and not self.options.n_mean_field_steps
        self.chains.finish(phases.both if data_lacks_means else phases.negative, chains)
        self.chains.after_update(phases.positive)

    def _sparsity_pulls(self, data: States) -> dict[int, Array]:
        if (target := self.options.sparsity_target) is None:
            return {}
        return {layer: sparsity_pull(target, data[layer].mean(axis=0)) for layer in self._hidden}

    def _sum_statistics(self, states: States, shares: Array, out: Step) -> None:
        """Write the sum over rows of ``-share * dE/dparameter``. The states are spent."""
        for state, offset in zip(states, self.offsets, strict=False):
            state -= offset
        for state in states[1::2]:
            state *= shares[:, None]
        out.set_statistics(states, shares)

    def prepare_stride(self, steps: range) -> Hashable:
        return self.chains.prepare_stride(steps)

    def take(self, step: Step) -> None:
        for units, smoother in self._smoothers:
            step.weights[0][units] = smoother @ step.weights[0][units]
        step.uncenter(self.offsets)
        step.take()

    def _hold_means(self, parameters: Parameters, layer: int, lost: Array, share: Array) -> None:
        """Give the biases what a layer's weights lose, ``share * lost``, at the offsets."""
        if self.offsets:
            parameters.biases[layer] += share * (lost @ self.offsets[layer + 1])
            parameters.biases[layer + 1] += share * (self.offsets[layer] @ lost)

    def shrink_weights(self, share: Array) -> None:
        for layer, weights in enumerate(self.parameters.weights):
            self._hold_means(self.parameters, layer, weights, share)
        super().shrink_weights(share)

    def _follow(self, layer: int, state: Array, rate: float) -> None:
        self.means[layer] += rate * (state.mean(axis=0) - self.means[layer])

    def end_stride(self) -> None:
        for layer in () if self.options.n_mean_field_steps else self._hidden:
            self._follow(layer, self.chains.states[layer], _OFFSET_RATE)

    def constrain(self, parameters: Parameters) -> None:
        for layer, (below, above) in enumerate(pairwise(self.machine.units)):
            if not (below.bounded or above.bounded):
                excess = _spectral_excess(self.xp, parameters.weights[layer])
                self._hold_means(parameters, layer, excess, 1.0)
                parameters.weights[layer] -= excess


def _smoother(n_values: int) -> np.ndarray:
    """Return the matrix that shares a step among neighboring values, which few rows teach alone."""
    places = np.arange(n_values)
    nearness = np.exp(-4 * abs(places[:, None] - places) / n_values)
    return 0.2 * np.eye(n_values) + 1.6 * nearness / nearness.sum(axis=1, keepdims=True)


def _spectral_excess(xp: Backend, weights: Array) -> Array:
    """Return the part of a matrix by which its singular values exceed the limit."""
    if weights.shape[0] < weights.shape[1]:
        return _spectral_excess(xp, weights.T).T
    gram = np.nan_to_num(xp.to_numpy(weights.T @ weights), posinf=0, neginf=0)
    squares, directions = np.linalg.eigh(gram)
    shares = 1 - _SPECTRAL_LIMIT / np.sqrt(squares.clip(min=_SPECTRAL_LIMIT**2))
    return weights @ xp.asarray(directions * shares @ directions.T)

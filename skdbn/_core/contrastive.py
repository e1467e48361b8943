"""The likelihood gradient of a machine: clamped minus free statistics."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from .._backend import Array, Backend
from .inference import MeanField, known_cells
from .jumps import Offers
from .machine import Machine, States
from .parameters import Parameters
from .rows import Batch
from .steps import Step
from .tempering import Ladder
from .training import Objective

_GAP_MEAN_FIELD_STEPS, _GAP_SWEEPS = 2, 4
_N_RUNGS = 10
_SWEEPS_PER_JUMP, _N_CENTERS = 16, 32
_STRAINED_ODDS, _STRAINED_SHARE = 20, 0.1
_OFFSET_RATE = 0.2
_SPARSITY_WEIGHT = 4
_SPECTRAL_LIMIT = 0.98


@dataclass(frozen=True)
class Sampling:
    """Where the free statistics come from, and what is added to their gradient."""

    persistent: bool = True
    n_gibbs_steps: int = 1
    n_chains: int = 100
    center: bool = True
    sparsity_target: float | None = None
    #: Read the first layer's data as probabilities, and draw zeros and ones from them.
    draws_data: bool = False
    #: Whether the first layer's data has NaN cells, which are then drawn from the machine.
    gaps: bool = False
    #: Steps that infer all layers above the first; 0 if the data fills all even layers.
    n_mean_field_steps: int = 0


class Contrastive(Objective):
    """The log-likelihood of batches, or its mean-field bound.

    Chain rows and data rows share one stack of states, so that each matrix product
    serves both. With centering, the gradient is that of the same model written in
    states minus `offsets`: the layers' `means`, which follow the hidden layers as they learn.
    """

    def __init__(self, machine: Machine, sampling: Sampling, means: Sequence[Array]) -> None:
        super().__init__(machine.xp, machine.parameters)
        self.machine, self.sampling = machine, sampling
        self.means = [self.xp.copy(mean) for mean in means]
        self.offsets = self.means if sampling.center else []
        self.chains = self._room(sampling.n_chains)
        self._ladder: Ladder | None = None
        self._jump_is_due = False
        #: The share of the chains that the latest jumps found far out of place.
        self._strain = self.xp.zeros(1)
        self._stacks: dict[int, tuple[list[Array], Array]] = {}
        self._hidden = machine.layers[1:] if sampling.n_mean_field_steps else machine.odd
        self.state |= {f"chains_{layer}": self.chains[layer] for layer in machine.carried}
        self.state |= {f"offsets_{layer}": self.means[layer] for layer in self._hidden}

    def _room(self, n_rows: int) -> list[Array]:
        """Make room to sweep. Only a deep machine's many sweeps repay a layout of their own."""
        zeros = self.xp.zeros_for_products if self.sampling.n_mean_field_steps else self.xp.zeros
        return [zeros(n_rows, size) for size in self.machine.sizes]

    def start_chains(self, carried: Sequence[Array]) -> None:
        """Start the chains from the given states, repeated as often as needed."""
        picks = self.xp.indices(np.arange(self.sampling.n_chains) % len(carried[0]))
        for layer, state in zip(self.machine.carried, carried, strict=True):
            self.chains[layer][...] = state[picks]

    def temper(self, bases: Sequence[Array]) -> None:
        """Advance the chains by parallel tempering from `bases`, in place of jumps."""
        self._ladder = ladder = Ladder(self.machine, bases, self.sampling.n_chains, _N_RUNGS)
        ladder.start(self.chains)
        self.state |= {f"ladder_{layer}": ladder.states[layer] for layer in self.machine.carried}

    def _stack(self, n_rows: int) -> tuple[list[Array], Array]:
        """Return the states for a batch under its chains, and each row's signed share."""
        if n_rows not in self._stacks:
            n_chains = self.sampling.n_chains if self.sampling.persistent else n_rows
            shares = np.repeat([-1 / n_chains, 1 / n_rows], [n_chains, n_rows])
            self._stacks[n_rows] = self.machine.new_states(len(shares)), self.xp.asarray(shares)
        return self._stacks[n_rows]

    def _settle(self, states: States, chains: States) -> None:
        """Set the odd layers to their means, and sample the chains from the first rows."""
        for layer in self.machine.odd:
            units = self.machine.units[layer]
            field = self.machine.field(layer, states, out=states[layer])
            units.sample(self.xp, field[: len(chains[layer])], chains[layer])
            units.mean(self.xp, field)

    def _restart(self, data: States, chains: States) -> None:
        """Start the chains at the data, whose odd layers get their means on the way."""
        self._settle(data, chains)

    def _clamp(self, data: States, batch: Batch) -> None:
        """Put a batch in the even layers; infer the hidden ones here only by mean-field."""
        machine, sampling = self.machine, self.sampling
        for layer, values in zip(machine.even, batch, strict=False):
            self.xp.assign(data[layer], values)
        if sampling.gaps:
            inference = MeanField(machine, self.means, _GAP_MEAN_FIELD_STEPS)
            inference.draw(known_cells(self.xp, data[0]), _GAP_SWEEPS, data)
        if sampling.draws_data:
            self.xp.assign(data[0], data[0] > self.xp.uniform(*data[0].shape))
        if sampling.n_mean_field_steps:
            inference = MeanField(machine, self.means, sampling.n_mean_field_steps)
            inferred = inference.states(data[0], self._room(len(data[0])))
            for layer in self._hidden:
                data[layer][...] = inferred[layer]
                self._follow(layer, data[layer], _OFFSET_RATE / 10)

    def _advance(self, chains: States) -> None:
        """Take the Gibbs steps of one update, all but the last one's odd half."""
        if self._ladder:
            for _ in range(self.sampling.n_gibbs_steps):
                self._ladder.step()
            self._ladder.read(chains)
        else:
            for _ in range(self.sampling.n_gibbs_steps - 1):
                self.machine.sweep(chains)
        self.machine.sweep(chains, self.machine.even)

    def _fill(self, stack: States, batch: Batch) -> None:
        """Put the batch in the stack's last rows, and advance the chains above them."""
        machine, sampling = self.machine, self.sampling
        n_chains = len(stack[0]) - batch[0].shape[0]
        free = [state[:n_chains] for state in stack]
        data = [state[n_chains:] for state in stack]
        chains = [state[:n_chains] for state in self.chains]
        self._clamp(data, batch)
        if not sampling.persistent:
            self._restart(data, chains)
        self._advance(chains)
        for layer in machine.even:
            free[layer][...] = chains[layer]
        settled = sampling.n_mean_field_steps or not sampling.persistent
        self._settle(free if settled else stack, chains)
        self._jump_if_due(chains, data)

    def _jump_if_due(self, chains: States, data: States) -> None:
        if self._jump_is_due:
            offers = Offers(self.machine, [state[:_N_CENTERS] for state in data])
            strained = offers.jump(self.machine, chains) > _STRAINED_ODDS
            self._strain += 0.2 * (strained.sum() / len(strained) - self._strain)
        self._jump_is_due = False

    def jump_period(self) -> int | None:
        if self._ladder or not self.sampling.persistent:
            return None
        # Where the weights of the modes swing widely between jumps, they need a shorter rein.
        n_sweeps = _SWEEPS_PER_JUMP / (8 if self._strain.item() > _STRAINED_SHARE else 1)
        return math.ceil(n_sweeps / self.sampling.n_gibbs_steps)

    def request_jump(self) -> None:
        self._jump_is_due = True

    def gradient(self, batch: Batch, scale: Array, out: Step) -> None:
        self._contrast(batch, scale, out)

    def _contrast(self, batch: Batch, scale: Array, out: Step, row_weights: Array = None) -> None:
        n_rows, target = batch[0].shape[0], self.sampling.sparsity_target
        stack, shares = self._stack(n_rows)
        self._fill(stack, batch)
        pulls = [target - stack[layer][-n_rows:].mean(axis=0) for layer in self._hidden if target]
        shares = shares * scale
        if row_weights is not None:
            shares[:-n_rows] *= row_weights.mean() if self.sampling.persistent else row_weights
            shares[-n_rows:] *= row_weights
            scale = scale * row_weights.mean()
        self._weigh(stack, shares, out)
        for layer, pull in zip(self._hidden, pulls, strict=False):
            out.add_to_bias(layer, pull * (_SPARSITY_WEIGHT * scale))

    def _weigh(self, stack: States, shares: Array, out: Step) -> None:
        """Write the sum over rows of ``-share * dE/dparameter``. The stack is spent."""
        for state, offset in zip(stack, self.offsets, strict=False):
            state -= offset
        for state in stack[1::2]:
            state *= shares[:, None]
        out.set_statistics(stack, shares)

    def n_factor_rows(self, batch_size: int) -> int:
        return batch_size + self.sampling.n_chains

    def take(self, step: Step) -> None:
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
        for layer in () if self.sampling.n_mean_field_steps else self._hidden:
            self._follow(layer, self.chains[layer], _OFFSET_RATE)

    def constrain(self, parameters: Parameters) -> None:
        for layer, (below, above) in enumerate(pairwise(self.machine.units)):
            if not (below.bounded or above.bounded):
                excess = _spectral_excess(self.xp, parameters.weights[layer])
                self._hold_means(parameters, layer, excess, 1.0)
                parameters.weights[layer] -= excess


def _spectral_excess(xp: Backend, weights: Array) -> Array:
    """Return the part of a matrix by which its singular values exceed the limit."""
    if weights.shape[0] < weights.shape[1]:
        return _spectral_excess(xp, weights.T).T
    gram = np.nan_to_num(xp.to_numpy(weights.T @ weights), posinf=0, neginf=0)
    squares, directions = np.linalg.eigh(gram)
    shares = 1 - _SPECTRAL_LIMIT / np.sqrt(squares.clip(min=_SPECTRAL_LIMIT**2))
    return weights @ xp.asarray(directions * shares @ directions.T)

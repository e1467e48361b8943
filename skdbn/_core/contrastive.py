"""The likelihood gradient of a machine: clamped minus free statistics."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from .._backend import Array, Backend
from .machine import Machine, States
from .parameters import Parameters
from .rows import Batch
from .steps import Step
from .tempering import Ladder
from .training import Objective

_N_RUNGS = 10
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


class Contrastive(Objective):
    """The log-likelihood of batches that hold the even layers' states.

    Chain rows and data rows share one stack of states, so that each matrix product
    serves both. With centering, the gradient is that of the same model written in
    states minus `offsets`, which start at the layers' `means`.
    """

    def __init__(self, machine: Machine, sampling: Sampling, means: Sequence[Array]) -> None:
        super().__init__(machine.xp, machine.parameters)
        self.machine, self.sampling = machine, sampling
        self.offsets = [self.xp.copy(mean) for mean in means] if sampling.center else []
        self.chains = machine.new_states(sampling.n_chains)
        self._ladder: Ladder | None = None
        self._stacks: dict[int, tuple[list[Array], Array]] = {}
        for layer in machine.odd:
            self.state[f"chains_{layer}"] = self.chains[layer]
            if sampling.center:
                self.state[f"offsets_{layer}"] = self.offsets[layer]

    def start_chains(self, odd_states: Sequence[Array]) -> None:
        """Start the chains from the given states, repeated as often as needed."""
        picks = self.xp.indices(np.arange(self.sampling.n_chains) % len(odd_states[0]))
        for layer, state in zip(self.machine.odd, odd_states, strict=True):
            self.chains[layer][...] = state[picks]

    def temper(self, bases: Sequence[Array], n_steps: int) -> None:
        """From now on, advance the chains by `n_steps` of parallel tempering from `bases`."""
        self.sampling = replace(self.sampling, n_gibbs_steps=n_steps)
        self._ladder = ladder = Ladder(self.machine, bases, self.sampling.n_chains, _N_RUNGS)
        for layer in self.machine.odd:
            ladder.states[layer][...] = ladder.on_every_rung(self.chains[layer])
            self.state[f"ladder_{layer}"] = ladder.states[layer]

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

    def _fill(self, stack: States, batch: Batch) -> None:
        """Put the batch in the stack's last rows, and advance the chains above them."""
        machine, sampling = self.machine, self.sampling
        n_chains = len(stack[0]) - batch[0].shape[0]
        free = [state[:n_chains] for state in stack]
        data = [state[n_chains:] for state in stack]
        for layer, values in zip(machine.even, batch, strict=True):
            self.xp.assign(data[layer], values)
        if sampling.draws_data:
            self.xp.assign(data[0], data[0] > self.xp.uniform(*data[0].shape))

        chains = list(free)
        chains[1::2] = [state[:n_chains] for state in self.chains[1::2]]
        if not sampling.persistent:
            self._settle(data, chains)
        if self._ladder:
            for _ in range(sampling.n_gibbs_steps):
                self._ladder.step()
            for layer in machine.odd:
                chains[layer][...] = self._ladder.states[layer][:n_chains]
        else:
            for _ in range(sampling.n_gibbs_steps - 1):
                machine.sweep(chains)
        machine.sweep(chains, machine.even)
        self._settle(stack if sampling.persistent else free, chains)

    def gradient(self, batch: Batch, scale: Array, out: Step) -> None:
        self._contrast(batch, scale, out)

    def _contrast(self, batch: Batch, scale: Array, out: Step, row_weights: Array = None) -> None:
        n_rows, target = batch[0].shape[0], self.sampling.sparsity_target
        stack, shares = self._stack(n_rows)
        self._fill(stack, batch)
        pulls = [target - state[-n_rows:].mean(axis=0) for state in stack[1::2]] if target else []
        shares = shares * scale
        if row_weights is not None:
            shares[:-n_rows] *= row_weights.mean() if self.sampling.persistent else row_weights
            shares[-n_rows:] *= row_weights
            scale = scale * row_weights.mean()
        self._weigh(stack, shares, out)
        for layer, pull in zip(self.machine.odd, pulls, strict=False):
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

    def _take_off(self, parameters: Parameters, layer: int, excess: Array) -> None:
        """Reduce a layer's weights, but hold the centered biases and so the means."""
        parameters.weights[layer] -= excess
        if self.offsets:
            parameters.biases[layer] += excess @ self.offsets[layer + 1]
            parameters.biases[layer + 1] += self.offsets[layer] @ excess

    def shrink_weights(self, share: Array) -> None:
        for layer, weights in enumerate(self.parameters.weights):
            self._take_off(self.parameters, layer, share * weights)

    def end_stride(self) -> None:
        for offset, chains in zip(self.offsets[1::2], self.chains[1::2], strict=False):
            offset += _OFFSET_RATE * (chains.mean(axis=0) - offset)

    def constrain(self, parameters: Parameters) -> None:
        for layer, (below, above) in enumerate(pairwise(self.machine.units)):
            if not (below.bounded or above.bounded):
                excess = _spectral_excess(self.xp, parameters.weights[layer])
                self._take_off(parameters, layer, excess)


def _spectral_excess(xp: Backend, weights: Array) -> Array:
    """Return the part of a matrix by which its singular values exceed the limit."""
    if weights.shape[0] < weights.shape[1]:
        return _spectral_excess(xp, weights.T).T
    gram = np.nan_to_num(xp.to_numpy(weights.T @ weights), posinf=0, neginf=0)
    squares, directions = np.linalg.eigh(gram)
    shares = 1 - _SPECTRAL_LIMIT / np.sqrt(squares.clip(min=_SPECTRAL_LIMIT**2))
    return weights @ xp.asarray(directions * shares @ directions.T)

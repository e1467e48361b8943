"""The likelihood gradient of a machine with connections inside its layers."""

from collections.abc import Sequence

import numpy as np

from .._backend import Array
from .contrastive import Contrastive, Sampling
from .machine import Machine, States
from .steps import Step


class Coupled(Contrastive):
    """No unit is independent of its layer, so the chains' statistics are plain samples."""

    def __init__(self, machine: Machine, sampling: Sampling, means: Sequence[Array]) -> None:
        super().__init__(machine, sampling, means)
        self._off_diagonals = [self.xp.asarray(1 - np.eye(size)) for size in machine.sizes]

    def _restart(self, data: States, chains: States) -> None:
        for means, state in zip(data, chains, strict=True):
            self.xp.assign(state, means > self.xp.uniform(*means.shape))

    def _settle(self, states: States, chains: States) -> None:
        self.machine.sweep(chains, self.machine.odd)
        for state, chain in zip(states, chains, strict=True):
            state[...] = chain

    def _weigh(self, stack: States, shares: Array, out: Step) -> None:
        for layer, state in enumerate(stack):
            centered = state - self.offsets[layer] if self.offsets else state
            products = centered.T @ (centered * shares[:, None])
            out.couplings[layer][...] = 0.5 * (products + products.T)  # rounding is not symmetric
        super()._weigh(stack, shares, out)

    def take(self, step: Step) -> None:
        for change, off_diagonal in zip(step.couplings, self._off_diagonals, strict=True):
            change *= off_diagonal
        for bias, change, offset in zip(step.biases, step.couplings, self.offsets, strict=False):
            bias -= change @ offset
        super().take(step)

    def shrink_weights(self, share: Array) -> None:
        super().shrink_weights(share)
        for layer, couplings in enumerate(self.machine.couplings):
            if self.offsets:
                self.machine.biases[layer] += share * (couplings @ self.offsets[layer])
            couplings *= 1 - share

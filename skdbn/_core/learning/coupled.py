"""The likelihood gradient of a machine with connections inside its layers."""

from collections.abc import Sequence

import numpy as np

from ..._backend import Array
from ..model.machine import States
from .chains import Chains
from .contrastive import Contrastive, GradientOptions
from .steps import Step


class Coupled(Contrastive):
    """The statistics of the couplings are the products of each layer's states with themselves."""

    def __init__(self, chains: Chains, means: Sequence[Array], options: GradientOptions) -> None:
        super().__init__(chains, means, options)
        self._off_diagonals = [self.xp.asarray(1 - np.eye(size)) for size in self.machine.sizes]

    def _sum_statistics(self, states: States, shares: Array, out: Step) -> None:
        for layer, state in enumerate(states):
            centered = state - self.offsets[layer] if self.offsets else state
            products = centered.T @ (centered * shares[:, None])
            out.couplings[layer][...] = 0.5 * (products + products.T)  # rounding is not symmetric
        super()._sum_statistics(states, shares, out)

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

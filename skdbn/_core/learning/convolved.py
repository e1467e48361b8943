"""The likelihood gradient of a convolutional RBM."""

from collections.abc import Sequence
from dataclasses import replace

from ..._backend import Array
from ..model.machine import States
from ..rows import Batch
from .chains import Chains
from .contrastive import Contrastive, GradientOptions, Phases
from .steps import Step


class Convolved(Contrastive):
    """Each filter's weights and bias, and each channel's bias, sum their gradients over the image.

    The biases are kept for every unit, and stay equal since they take equal steps. Centering
    subtracts each channel's mean; the hidden units are nearly always off, and need none.
    """

    def __init__(self, chains: Chains, means: Sequence[Array], options: GradientOptions) -> None:
        super().__init__(chains, means, replace(options, center=False))
        assert self.parameters.convolution
        self._convolution = self.parameters.convolution
        self._widths = self._convolution.n_channels, self._convolution.n_filters
        self._center = options.center * means[0].reshape(-1, self._widths[0]).mean(axis=0)

    def gradient(self, batch: Batch, scale: Array, out: Step, row_weights: Array = None) -> None:
        super().gradient(batch, scale, out, row_weights)
        for bias, width in zip(out.biases, self._widths, strict=True):
            places = bias.reshape(-1, width)
            places[...] = places.sum(axis=0)

    def _negative_phase(self, batch: Batch, phases: Phases) -> None:
        if self.chains.persistent:
            return super()._negative_phase(batch, phases)
        # Hidden units are most of the work, and CD has no use for a last draw of them.
        phases.negative[0][...] = self.chains.run(phases.positive)[0]
        self.machine.sweep(phases.negative, [1], sample=False)

    def end_stride(self) -> None:
        """Do nothing, since no hidden offsets follow the chains."""

    def _sum_statistics(self, states: States, shares: Array, out: Step) -> None:
        for state, bias in zip(states, out.biases, strict=True):
            self.xp.product(state.T, shares, bias)
        pixels = states[0].reshape(len(shares), -1, self._widths[0])
        weighted = ((pixels - self._center) * shares[:, None, None]).reshape(len(shares), -1)
        out.weights[0][...] = self._convolution.products(self.xp, weighted, states[1])

    def take(self, step: Step) -> None:
        by_channel = step.weights[0].reshape(-1, *self._widths).sum(axis=0)
        step.biases[1].reshape(-1, self._widths[1])[...] -= self._center @ by_channel
        step.take()

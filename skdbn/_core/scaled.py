"""The likelihood gradient where Gaussian units have deviations of their own."""

import math
from collections.abc import Sequence

from .._backend import Array
from .contrastive import Contrastive, Sampling
from .machine import Machine, States
from .rows import Batch
from .steps import Step

_LEAST_LOG_SCALE = 0.5 * math.log(1e-3)


class Scaled(Contrastive):
    """The first layer's states are the data divided by ``exp(log_scales)``.

    A step in a log-scale holds the unit's mean in the data's units, by rescaling its
    weights and bias. Otherwise each could move only as far as the others let it.
    """

    def __init__(
        self,
        machine: Machine,
        sampling: Sampling,
        means: Sequence[Array],
        learns_scales: bool,
    ) -> None:
        super().__init__(machine, sampling, means)
        self.learns_scales = learns_scales
        self._log_scales = self.parameters.log_scales[0]

    def _centered_bias(self) -> Array:
        bias = self.machine.biases[0]
        return bias + self.machine.weights[0] @ self.offsets[1] if self.offsets else bias

    def gradient(self, batch: Batch, scale: Array, out: Step) -> None:
        states = self.xp.copy(batch[0])
        states *= self.xp.lib.exp(-self._log_scales)
        super().gradient((states, *batch[1:]), scale, out)

    def _weigh(self, stack: States, shares: Array, out: Step) -> None:
        if not self.learns_scales:
            return super()._weigh(stack, shares, out)
        gradient, weights = out.log_scales[0], self.machine.weights[0]
        self.xp.product((stack[0] * stack[0]).T, shares, gradient)
        super()._weigh(stack, shares, out)
        # The sum of state * field over the rows is already there in the other gradients.
        gradient -= 2 * self.xp.lib.linalg.vecdot(weights, out.weights[0])
        gradient -= 2 * self._centered_bias() * out.biases[0]
        if self.offsets:
            gradient -= self.offsets[0] * (weights @ out.biases[1])

    def take(self, step: Step) -> None:
        change = step.log_scales[0]
        if not self.learns_scales:
            change[...] = 0
        else:
            self.xp.lib.maximum(change, _LEAST_LOG_SCALE - self._log_scales, out=change)
            step.weights[0] -= self.machine.weights[0] * change[:, None]
            step.biases[0] -= self._centered_bias() * change
        super().take(step)

"""The likelihood gradient where Gaussian units have deviations of their own."""

from collections.abc import Sequence

import numpy as np

from ..._backend import Array
from ..model.machine import States
from ..rows import Batch
from .chains import Chains
from .contrastive import Contrastive, GradientOptions
from .steps import Step


class Scaled(Contrastive):
    """The first layer's states are the data divided by ``exp(log_scales)``.

    The first of these are learned, one for each of `least_variances`. A step in one holds
    the unit's mean in the data's units, by rescaling its weights and bias. Otherwise each
    could move only as far as the others let it.
    """

    def __init__(
        self,
        chains: Chains,
        means: Sequence[Array],
        options: GradientOptions,
        least_variances: np.ndarray,
    ) -> None:
        super().__init__(chains, means, options)
        self._n_learned = len(least_variances)
        self._least_log_scales = self.xp.asarray(0.5 * np.log(least_variances))
        self._log_scales = self.parameters.log_scales[0]

    def _centered_bias(self) -> Array:
        bias = self.machine.biases[0]
        return bias + self.machine.weights[0] @ self.offsets[1] if self.offsets else bias

    def gradient(self, batch: Batch, scale: Array, out: Step, row_weights: Array = None) -> None:
        states = self.xp.copy(batch[0])
        states *= self.xp.lib.exp(-self._log_scales)
        super().gradient((states, *batch[1:]), scale, out, row_weights)

    def _sum_statistics(self, states: States, shares: Array, out: Step) -> None:
        if not self._n_learned:
            return super()._sum_statistics(states, shares, out)
        gradient, weights = out.log_scales[0], self.machine.weights[0]
        self.xp.product((states[0] * states[0]).T, shares, gradient)
        super()._sum_statistics(states, shares, out)
        # The sum of state * field over the rows is already there in the other gradients.
        gradient -= 2 * self.xp.lib.linalg.vecdot(weights, out.weights[0])
        gradient -= 2 * self._centered_bias() * out.biases[0]
        if self.offsets:
            gradient -= self.offsets[0] * (weights @ out.biases[1])

    def take(self, step: Step) -> None:
        change = step.log_scales[0]
        change[self._n_learned :] = 0
        if self._n_learned:
            room = self._least_log_scales - self._log_scales[: self._n_learned]
            room = room.clip(max=0.02)  # a floor that has risen is reached in small steps
            self.xp.lib.maximum(change[: self._n_learned], room, out=change[: self._n_learned])
            step.weights[0] -= self.machine.weights[0] * change[:, None]
            step.biases[0] -= self._centered_bias() * change
        super().take(step)

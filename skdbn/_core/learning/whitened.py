"""The likelihood gradient where Gaussian units are correlated."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._backend import Array
from ..inference.mean_field import known_cells
from ..model.machine import States
from ..model.parameters import Parameters
from ..rows import Batch
from .chains import Chains
from .contrastive import GradientOptions
from .covariance import floored, with_covariance
from .scaled import Scaled
from .steps import Step

_STEP_SHARE = 0.25


class Whitened(Scaled):
    """The gradient is taken in whitened states, so that collinear columns do not slow it.

    A step multiplies the whitening by ``1 + change``, and holds the units' means given the hidden
    layer. The correlations settle at ``1 - shrinkage`` of those in the data.
    """

    def __init__(
        self,
        chains: Chains,
        means: Sequence[Array],
        options: GradientOptions,
        least_variances: np.ndarray,
        shrinkage: float,
    ) -> None:
        super().__init__(chains, means, replace(options, gaps=False), np.zeros(0))
        self._gaps, self._least_variances, self._shrinkage = (
            options.gaps,
            least_variances,
            shrinkage,
        )
        self._real = slice(len(least_variances))
        self._identity = self.xp.asarray(np.eye(len(least_variances)))
        self._center = (self.offsets[0] if self.offsets else 0 * self.means[0])[self._real]

    def prepare_block(self, block: Batch) -> Batch:
        """Draw the gaps here, since the inverses that they need cannot be replayed."""
        if not self._gaps:
            return block
        xp, deviations = self.xp, self.xp.lib.exp(self._log_scales)
        rows = xp.copy(block[0]) / deviations
        for part in xp.row_blocks(len(rows), rows.shape[1] + len(self._identity) ** 2 // 4):
            rows[part] = self._with_drawn_gaps(known_cells(xp, rows[part]))
        return (rows * deviations,)

    def _white(self) -> tuple[Array, Array]:
        """Return the weights and the centered bias of the whitened units."""
        whitening, coloring = self.parameters.whitening
        bias = coloring @ self._centered_bias()[self._real] - self._center @ whitening
        return coloring @ self.machine.weights[0][self._real], bias

    def gradient(self, batch: Batch, scale: Array, out: Step, row_weights: Array = None) -> None:
        super().gradient(batch, scale, out, row_weights)
        whitening, change = self.parameters.whitening[0], out.whitening[0]
        change += self._shrinkage * (scale * (self._identity - whitening.T @ whitening) - change)
        out.whitening[1][...] = 0

    def _sum_statistics(self, states: States, shares: Array, out: Step) -> None:
        super()._sum_statistics(states, shares, out)
        real, whitening, (weights, bias) = self._real, self.parameters.whitening[0], self._white()
        out.weights[0][real] = whitening.T @ out.weights[0][real]
        out.biases[0][real] = out.biases[0][real] @ whitening
        white = states[0][:, real] @ whitening
        with_means = out.weights[0][real] @ weights.T + out.biases[0][real][:, None] * bias
        out.whitening[0][...] = with_means + with_means.T - (white.T * shares) @ white

    def take(self, step: Step) -> None:
        real, (whitening, coloring) = self._real, self.parameters.whitening
        change, (weights, bias) = _STEP_SHARE * step.whitening[0], self._white()
        moved, square = whitening @ change, change @ change
        new, growth = whitening + moved, whitening @ (2 * change + square)
        step.weights[0][real] = growth @ weights + new @ step.weights[0][real]
        own = growth @ (bias + self._center @ whitening)
        step.biases[0][real] = own + new @ step.biases[0][real]
        step.whitening[0][...] = moved
        step.whitening[1][...] = (square - change) @ coloring  # `constrain` makes it exact
        super().take(step)

    def constrain(self, parameters: Parameters) -> None:
        host = parameters.map(lambda x: self.xp.to_numpy(x).astype(float))
        if not np.isfinite(host.whitening[0]).all():  # a diverged fit has its own error
            return
        root = np.linalg.pinv(host.whitening[0]) * np.exp(host.log_scales[0][self._real])
        covariance = root.T @ root
        fixed = with_covariance(host, covariance, floored(covariance, self._least_variances))
        for array, values in zip(parameters.arrays, fixed.arrays, strict=True):
            self.xp.assign(array, self.xp.asarray(values))

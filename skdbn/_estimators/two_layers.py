"""The training of one hidden layer over one layer of data."""

import math
from typing import ClassVar

import numpy as np

from .._backend import Array
from .._core.contrastive import Contrastive
from .._core.inference import MeanField
from .._core.parameters import Parameters
from .._core.rows import Rows
from .._core.training import Objective
from .base import Run
from .declaration import estimator, parameter
from .density import DensityModel
from .rules import AUTO, integer
from .sampled import sampler_parameter


@estimator
class TwoLayerModel(DensityModel):
    """The chain visible-hidden."""

    _architecture: ClassVar[tuple[str, ...]] = ("n_components", "hidden_units")

    n_components: int = parameter(
        default=256, rule=integer(1), doc="Number of hidden units.", kw_only=False
    )
    batch_size: int | str = parameter(
        default="auto",
        rule=integer(1) | AUTO,
        doc="""Rows per update. 'auto' is a twentieth of the rows, kept within 32 to 100. If
        a given `n_iter` would make fewer than 6,000 updates, it shrinks, down to 10. In
        a first `partial_fit` it is 32.""",
    )
    sampler: str = sampler_parameter("auto")

    def _is_upper_layer(self) -> bool:
        """Tell whether the inputs are another RBM's features."""
        return bool(self._state.get("fixed_scaling"))

    def _mean_variance(self, rows: Rows) -> float:
        """Estimate the columns' mean variance, of which an upper layer keeps no statistics."""
        return self._chance_loss(rows.subset(256))

    def _useful_updates(self) -> float:
        """Return the number of updates after which the model would begin to overfit."""
        return math.inf

    def _auto_batch_size(self, n_rows: int) -> int:
        size = np.clip(n_rows // 20, 32, 100)
        if self.n_iter != "auto":  # few epochs need small batches to get anywhere
            size = np.clip(n_rows * self.n_iter // 6000, 10, size)
        return int(size)

    def _auto_n_iter(self, n_rows: int) -> int:
        on_few_rows = 130 if self._is_upper_layer() else 200
        most_epochs = min(max(n_rows, on_few_rows), 300)
        return self._epochs_for(min(self._useful_updates(), 7000), n_rows, 3, most_epochs)

    def _objective(self, parameters: Parameters, run: Run) -> Objective:
        return self._contrastive(Contrastive, parameters, run)

    def _parameters(self) -> Parameters:
        biases = [self.intercept_visible_, self.intercept_hidden_]
        return Parameters([self.components_.T], biases, self._log_scales())

    def _log_density(self, inference: MeanField, visible: Array) -> Array:
        return -inference.machine.free_energy([visible], inference.machine.odd)

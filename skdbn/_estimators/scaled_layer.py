"""The training of one hidden layer over visible units that learn their variances."""

import math
from typing import Any, ClassVar

import numpy as np

from .._core.parameters import Parameters
from .._core.scaled import Scaled
from .._core.training import Objective
from .base import Run
from .declaration import estimator, parameter
from .rules import AUTO, NON_NEGATIVE, POSITIVE, integer, options
from .trained import weight_decay_parameter
from .two_layers import TwoLayerModel


def variance_parameter() -> Any:
    """Declare `variance`."""
    return parameter(
        default="learn",
        rule=options("learn") | POSITIVE,
        doc="""Variance of each Gaussian unit given the hidden layer, as a share of its
        column's variance. 'learn' fits one for each column, no lower than 0.001.""",
    )


def limited_weights_rate(n_inputs: int, n_hidden: int) -> float:
    """Return a rate at which Adam cannot carry weights far past their limit in one stride."""
    return min(0.01, 0.2 / math.sqrt(n_inputs * n_hidden))


@estimator
class ScaledLayerModel(TwoLayerModel):
    """An RBM whose real visible units each have a variance; Adam trains it."""

    _architecture: ClassVar[tuple[str, ...]] = (*TwoLayerModel._architecture, "variance")

    n_components: int = parameter(
        default=64, rule=integer(1), doc="Number of hidden units.", kw_only=False
    )
    n_gibbs_steps: int = parameter(
        default=5,
        rule=integer(1),
        doc="Gibbs steps per update. Chains mix slowly once the variances are small.",
    )
    learning_rate: float | str = parameter(
        default="auto",
        rule=NON_NEGATIVE | AUTO,
        doc="""First step size of Adam. 'auto' is the least of ``0.02``, ``0.1 / sqrt(n_features)``
        and ``0.25 / sqrt(n_samples)``; for real hidden units, whose weights have a limit, of
        ``0.01`` and ``0.2 / sqrt(n_features * n_components)``.""",
    )
    n_iter: int | str = parameter(
        default="auto",
        rule=integer(0) | AUTO,
        doc="""Epochs. 'auto' makes 7,000 updates, in 3 to 300 epochs; small data gets one
        epoch for each row, or 200.""",
    )
    weight_decay: float | str = weight_decay_parameter()
    variance: float | str = variance_parameter()

    def _auto_learning_rate(self, n_inputs: int) -> float:
        if self.hidden_units != "bernoulli":
            return limited_weights_rate(n_inputs, self.n_components)
        return min(0.02, 0.1 / math.sqrt(n_inputs), 0.25 / math.sqrt(self._state["n_rows"]))

    def _initial_parameters(self, run: Run) -> Parameters:
        n_inputs = run.rows.width
        if self.hidden_units != "bernoulli":  # within the limit on the weights
            variance, deviation = 1.0, 0.5 / (math.sqrt(n_inputs) + math.sqrt(self.n_components))
        else:  # narrow enough to see clusters, where few columns leave room for them
            variance = min(max(n_inputs / 40, 0.05), 0.5)
            deviation = 0.45 / math.sqrt(n_inputs)
        if self._is_upper_layer():  # nothing has standardized its inputs
            least = 1 if run.online else 0.06  # in a stream the inputs have yet to grow
            variance = max(2 * self._mean_variance(run.rows), least)
        variances = np.ones(n_inputs)
        learned = self._least_variances().clip(min=variance)
        variances[: len(learned)] = learned if self.variance == "learn" else self.variance
        parameters = self._random_parameters([deviation], hidden_field=0)
        shift = self._state["means"][0] * (1 / np.sqrt(variances) - 1)  # of the states' means
        parameters.biases[0] += shift
        parameters.biases[1] -= shift @ parameters.weights[0]
        parameters.log_scales = [0.5 * np.log(variances)]
        return parameters

    def _objective(self, parameters: Parameters, run: Run) -> Objective:
        floors = self._least_variances() if self.variance == "learn" else np.zeros(0)
        if len(floors) and self._is_upper_layer():
            # Were its variances to fall, its features would grow and its chains run off.
            present = np.exp(2 * run.rows.xp.to_numpy(parameters.log_scales[0]))
            floors = present.clip(max=1) if run.online else np.zeros(0)
        return self._contrastive(Scaled, parameters, run, least_variances=floors)

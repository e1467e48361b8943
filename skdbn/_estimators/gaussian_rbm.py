"""The RBM for real values."""

import math
from typing import Any

import numpy as np

from .._core.optimizers import Adam
from .._core.parameters import Parameters
from .._core.scaled import Scaled
from .._core.training import Objective
from .._core.units import UNITS, Units
from .base import Run
from .dataset import Dataset
from .declaration import estimator, parameter
from .rbm import BaseRBM
from .rules import AUTO, NON_NEGATIVE, POSITIVE, integer, options
from .scaling import Scaling, Statistics
from .trained import weight_decay_parameter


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
class GaussianRBM(BaseRBM):
    """Restricted Boltzmann machine for real values.

    With ``z`` the standardized row and ``s = z / sqrt(variances_)``, the energy is
    ``s @ s / 2 - s @ intercept_visible_ - h @ intercept_hidden_ - h @ components_ @ s``.
    Scores are log-densities in the units of the data, like those of
    :class:`sklearn.mixture.GaussianMixture`.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    intercept_hidden_ : ndarray of shape (n_components,)
    intercept_visible_ : ndarray of shape (n_features,)
    variances_ : ndarray of shape (n_features,)
        Each standardized column's variance given the hidden layer.
    history_ : dict of lists
        As for :class:`BernoulliRBM`, with errors in standardized units.
    $attributes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skdbn import GaussianRBM
    >>> rbm = GaussianRBM(8, random_state=0).fit(load_iris().data)
    >>> rbm.sample(3).shape
    (3, 4)
    """

    _optimizer = Adam
    _architecture = (*BaseRBM._architecture, "variance")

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
        doc="""Epochs. 'auto' makes 7,000 updates, in 3 to 300 epochs.""",
    )
    weight_decay: float = weight_decay_parameter()
    variance: float | str = variance_parameter()

    def _units(self) -> list[Units]:
        return [UNITS["gaussian"], UNITS[self.hidden_units]]

    def _scaling_for(self, statistics: Statistics, data: Dataset) -> Scaling:
        return Scaling.to_standard(statistics)

    def _scaling(self) -> Scaling:
        scaling = super()._scaling()
        return scaling._replace(scale=scaling.scale * np.sqrt(self.variances_))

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
        parameters = self._random_parameters([deviation], hidden_field=0)
        variance = variance if self.variance == "learn" else float(self.variance)
        parameters.log_scales = [np.full(n_inputs, 0.5 * math.log(variance))]
        return parameters

    def _objective(self, parameters: Parameters, run: Run) -> Objective:
        return self._contrastive(Scaled, parameters, run, learns_scales=self.variance == "learn")

    def _parameters(self) -> Parameters:
        biases = [self.intercept_visible_, self.intercept_hidden_]
        return Parameters([self.components_.T], biases, [0.5 * np.log(self.variances_)])

    def _store(self, parameters: Parameters, run: Run) -> None:
        super()._store(parameters, run)
        self.variances_ = np.exp(2 * parameters.log_scales[0])

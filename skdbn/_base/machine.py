"""Estimators whose model is one undirected machine."""

from dataclasses import replace

import numpy as np

from .._core.model.parameters import Parameters
from .._fitting.run import draw_seed
from .._models.machine import MachineModel
from .estimator import Estimator, Seed


class MachineEstimator[Model: MachineModel](Estimator[Model]):
    """The weights are public attributes: by default those of an RBM."""

    def _store_weights(self, parameters: Parameters) -> None:
        self.components_ = parameters.weights[0].T
        self.intercept_visible_, self.intercept_hidden_ = parameters.biases[:2]

    def _weights(self) -> Parameters:
        return Parameters([self.components_.T], [self.intercept_visible_, self.intercept_hidden_])

    def _store(self, model: Model) -> Model:
        self._store_weights(model.parameters)
        self._store_training(model.training)
        for log_scale in model.parameters.log_scales:
            self.variances_ = np.exp(2 * log_scale[: model.codec.n_real])
        if hasattr(self, "covariance"):
            self.whitening_ = next(iter(model.parameters.whitening), None)
        if not hasattr(self, "random_state_"):
            self.random_state_ = np.random.RandomState(model.seed)
        return replace(model, parameters=Parameters([], []))

    def _restored(self, rest: Model) -> Model:
        parameters = self._weights()
        if hasattr(self, "variances_"):
            deviations = np.ones(rest.codec.n_units)
            deviations[: len(self.variances_)] = np.sqrt(self.variances_)
            parameters.log_scales = [np.log(deviations)]
        if (whitening := getattr(self, "whitening_", None)) is not None:
            parameters.whitening = [whitening, np.linalg.inv(whitening)]
        n_steps = getattr(self, "n_mean_field_steps", 0)
        return replace(rest, parameters=parameters, n_mean_field_steps=n_steps)

    def _seed(self, random_state: Seed) -> int:
        """Draw a seed for one call: by default the next of the model's own."""
        self._check_fitted()
        return draw_seed(self.random_state_ if random_state is None else random_state)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

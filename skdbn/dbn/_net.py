"""Estimators whose model is a feed-forward net."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._base.deep import Deep
from .._core.model.network import Network
from .._core.model.parameters import Parameters
from .._fitting import defaults
from .._fitting.defaults import Budget
from .._fitting.nets import layers_of, new_net, unrolled
from .._fitting.run import Data
from .._models.machine import Layer
from .._models.net import NetModel
from ._pretraining import pretrain, pretrain_autoencoders, skips_pretraining, with_pretrainer
from .stacked_autoencoder import StackedAutoencoder
from .transformer import DBNTransformer

PRETRAINERS = DBNTransformer, StackedAutoencoder


class Net(Deep[NetModel]):
    """Pretrained layers under an output layer."""

    _has_phases = True

    def set_params(self, **params: Any) -> Self:
        """Set parameters; those of the pretrainer even when it is None.

        A new `device` also reaches the fitted models inside.
        """
        return super().set_params(**with_pretrainer(self, params))

    def _store(self, model: NetModel) -> NetModel:
        self.coefs_, self.intercepts_ = (
            list(model.parameters.weights),
            list(model.parameters.biases),
        )
        self.rbms_: list[Any] = model.rbms
        self._store_training(model.training)
        if model.dbm:
            self.dbm_: Any = model.dbm
        return replace(model, parameters=Parameters([], []), rbms=[], dbm=None)

    def _restored(self, rest: NetModel) -> NetModel:
        parameters, dbm = Parameters(self.coefs_, self.intercepts_), getattr(self, "dbm_", None)
        return replace(rest, parameters=parameters, rbms=self.rbms_, dbm=dbm)

    def _last_fields(self, X: ArrayLike) -> np.ndarray:
        return self.model_.map(self._read(X), self.device, Network.last_field)


def _pretrained_layers(
    outer: Any, data: Data, budget: Budget, top_units: str | None = None
) -> tuple[list[Layer], list[tuple[str, int]]]:
    """Return a net's RBMs, if it is to have any, and each hidden layer's units and size."""
    rbms = [] if skips_pretraining(outer) else pretrain(outer, data, budget, top_units)
    layers = [(rbm.model_.upper_units[0], rbm.model_.sizes[0]) for rbm in rbms]
    layers = layers or [(outer.hidden_units, int(n)) for n in np.ravel(outer.hidden_layer_sizes)]
    return rbms, [*layers[:-1], (top_units or layers[-1][0], layers[-1][1])]


def pretrained_net(outer: Any, data: Data, output_units: str, n_outputs: int) -> NetModel:
    """Return the pretrained layers under a random output layer."""
    budget = defaults.predictor_pretraining(data.codec, all_labeled=outer.unlabeled is None)
    output = output_units, n_outputs
    if stack := pretrain_autoencoders(outer, data, budget):
        depth, hidden = len(stack.sizes), [*zip(stack.hidden_units, stack.sizes, strict=False)]
        encoder = Parameters(stack.parameters.weights[:depth], stack.parameters.biases[:depth])
        return replace(new_net(data, encoder, hidden, output), gap_rbm=stack.gap_rbm)
    rbms, hidden = _pretrained_layers(outer, data, budget)
    return replace(new_net(data, layers_of(rbms), hidden, output), rbms=rbms)


def pretrained_autoencoder(outer: Any, data: Data) -> NetModel:
    """Return the pretrained layers, with a linear code, and their way back to the inputs."""
    arguments = outer, data, defaults.PRETRAINING, "gaussian"
    return pretrain_autoencoders(*arguments) or unrolled(data, *_pretrained_layers(*arguments))

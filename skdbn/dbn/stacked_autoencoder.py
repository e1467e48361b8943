"""Denoising and sparse autoencoders, stacked."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.declaration import estimator, parameter
from .._base.deep import Deep
from .._base.estimator import FitCall, Seed
from .._base.parameters import STACKED_UNITS
from .._base.rules import SHARE
from .._core.model.parameters import Parameters
from .._data.codec import Visible
from .._fitting import defaults
from .._fitting.autoencoders import DenoisingSettings, random_autoencoder, train_denoising
from .._fitting.epochs import Settings
from .._fitting.run import Data, gather, held_out_share
from .._models import autoencoding
from .._models.net import NetModel


@estimator
class StackedAutoencoder(Deep[NetModel]):
    """A stack of denoising autoencoders, each of which restores the features of the one below.

    Training is greedy: a layer learns from its own reconstruction alone, though all layers take
    their steps together. It can be the `pretrainer` of :class:`DBNClassifier`,
    :class:`DBNRegressor` and :class:`DBNAutoencoder`.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    coefs_ : list of ndarray of shape (n_inputs, n_outputs)
        The weights of the encoders, the first for the output of `encode`, and then those of the
        decoders from the top down.
    intercepts_ : list of ndarray of shape (n_outputs,)
    visible_units_ : str
    history_ : dict of lists
        For each epoch the 'loss' of some training rows: their mean squared error in scaled units,
        through all layers. Validation rows add their 'validation_loss'.
    $attributes

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skdbn import StackedAutoencoder
    >>> stack = StackedAutoencoder((64, 16), n_iter=5, random_state=0)
    >>> stack.fit_transform(load_digits().data).shape
    (1797, 16)
    """

    hidden_layer_sizes: int | Sequence[int] = (256, 256)
    _: KW_ONLY
    learning_rate: float | str = "auto"
    n_iter: int | str = "auto"
    batch_size: int | str = "auto"
    weight_decay: float | str = 0.0
    corruption: float = parameter(
        default=0.3,
        rule=SHARE,
        doc="""Share of each layer's input cells that is corrupted. Pixels, words and features are
        set to zero; a table's cell is replaced by a draw from its column.""",
    )
    sparsity_target: float | None = None
    output_layer: int | str = -1
    hidden_units: str = parameter(
        default="bernoulli",
        rule=STACKED_UNITS,
        doc="Logistic units, or rectified ones, ``max(0, x)``.",
    )
    visible_units: str = "auto"
    column_types: Mapping | Sequence | str | None = None
    input_range: Sequence[float] | None = None
    learning_rate_schedule: str = "linear"
    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int = 10
    warm_start: bool = False
    device: str = "cpu"
    verbose: int = 0
    random_state: Seed = None

    _defaults = defaults.DENOISING

    def _fit(self, call: FitCall[NetModel]) -> NetModel:
        data = self._data(call, gather(Visible, self))
        return train_autoencoders(self, data, call.earlier or untrained(self, data))

    def _store(self, model: NetModel) -> NetModel:
        self.coefs_, self.intercepts_ = [*model.parameters.weights], [*model.parameters.biases]
        self._store_training(model.training)
        return replace(model, parameters=Parameters([], []))

    def _restored(self, rest: NetModel) -> NetModel:
        return replace(rest, parameters=Parameters(self.coefs_, self.intercepts_))

    def inverse_transform(self, H: ArrayLike) -> Any:
        """Decode the output of `transform` into the units of the data.

        Parameters
        ----------
        H : array-like of shape (n_samples, n_features_out)
            With ``output_layer='all'``, the columns of the top layer are used.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
        """
        model, (features, height) = self.model_, self._top_features(H)
        first_decoder = 2 * len(model.sizes) - height  # each layer has its own
        return autoencoding.decoded(model, features, first_decoder, self.device)

    def score(self, X: ArrayLike, y: None = None) -> float:
        """Return minus the mean squared error per row; see :meth:`DBNAutoencoder.score`."""
        return -autoencoding.squared_error(self.model_, self._read(X), self.device)


def untrained(stack: StackedAutoencoder, data: Data, top_units: str | None = None) -> NetModel:
    """Return the random net that an estimator asks for, or one with other units at the top."""
    *lower, top = np.ravel(stack.hidden_layer_sizes).tolist()
    layers = [(stack.hidden_units, size) for size in lower]
    return random_autoencoder(data, [*layers, (top_units or stack.hidden_units, top)])


def train_autoencoders(
    stack: StackedAutoencoder, data: Data, net: NetModel, **training: Any
) -> NetModel:
    """Train a net with an estimator's parameters; `training` adds to their `Settings`."""
    settings = gather(Settings, stack, defaults=defaults.DENOISING, **training)
    denoising = gather(DenoisingSettings, stack, training=settings)
    return train_denoising(net, denoising, data.run(held_out_share(stack)))

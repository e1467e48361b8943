"""The deep belief net unrolled into an encoder and a decoder."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Any

from numpy.typing import ArrayLike

from .._base.declaration import estimator, parameter
from .._base.estimator import FitCall, Seed
from .._base.parameters import STACKED_UNITS
from .._base.rules import SHARE
from .._fitting import defaults
from .._fitting.nets import FineTuning, fine_tune
from .._fitting.run import held_out_share
from .._models import autoencoding
from .._models.net import NetModel
from ._net import PRETRAINERS, Net, pretrained_autoencoder
from ._pretraining import visible_of


@estimator
class DBNAutoencoder(Net):
    """Deep autoencoder: a stack of RBMs, unrolled and fine-tuned to reconstruct its input.

    The last of `hidden_layer_sizes` is the code, whose units are linear. Bernoulli
    inputs are reconstructed by cross-entropy, and Gaussian ones by squared error.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    coefs_ : list of ndarray of shape (n_inputs, n_outputs)
        The weights of the encoder and then of the decoder, for scaled data.
    intercepts_ : list of ndarray of shape (n_outputs,)
    rbms_ : list of BernoulliRBM or GaussianRBM
        The layers as pretraining left them, the last with Gaussian hidden units.
    visible_units_ : str
    history_ : dict of lists
        For each epoch of fine-tuning the 'loss' of some training rows: their mean squared
        error in scaled units. Validation rows add their 'validation_loss'.
    $attributes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skdbn import DBNAutoencoder
    >>> autoencoder = DBNAutoencoder((32, 2), random_state=0)
    >>> codes = autoencoder.fit_transform(load_iris().data)
    >>> codes.shape, autoencoder.inverse_transform(codes).shape
    ((150, 2), (150, 4))
    """

    hidden_layer_sizes: int | Sequence[int] = (256, 32)
    _: KW_ONLY
    learning_rate: float | str = "auto"
    n_iter: int | str = "auto"
    batch_size: int | str = "auto"
    weight_decay: float | str = 0.0
    dropout: float = parameter(
        default=0.0, doc="Share of the hidden units dropped, never in the code."
    )
    input_dropout: float = parameter(
        default=0.0, rule=SHARE, doc="Share of the inputs dropped, for a denoising autoencoder."
    )
    pretrain_n_iter: int | str | Sequence = "auto"
    pretrain_learning_rate: float | str | Sequence = "auto"
    pretrainer: Any = None
    memory: Any = None
    hidden_units: str = parameter(
        default="bernoulli",
        rule=STACKED_UNITS,
        doc="Logistic units, or rectified ones, ``max(0, x)``.",
    )
    visible_units: str = "auto"
    column_types: Mapping | Sequence | str | None = None
    output_layer: int | str = -1
    learning_rate_schedule: str = "linear"
    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int = 10
    warm_start: bool = False
    device: str = "cpu"
    verbose: int = 0
    random_state: Seed = None

    _defaults = defaults.AUTOENCODER

    def _fit(self, call: FitCall[NetModel]) -> NetModel:
        data = self._data(call, visible_of(self, pretrainers=PRETRAINERS))
        net = call.earlier or pretrained_autoencoder(self, data)
        return fine_tune(net, FineTuning.of(self, self._defaults), data.run(held_out_share(self)))

    def inverse_transform(self, H: ArrayLike) -> Any:
        """Decode the output of `transform` into the units of the data.

        Parameters
        ----------
        H : array-like of shape (n_samples, n_features_out)
            With ``output_layer='all'``, the columns of the code are used.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
        """
        return autoencoding.decoded(self.model_, *self._top_features(H), self.device)

    def score(self, X: ArrayLike, y: None = None) -> float:
        """Return minus the mean squared reconstruction error per row, in the units of `X`.

        Gaps do not count. A mixed table has no common units, so its errors are the scaled ones.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        score : float
        """
        return -autoencoding.squared_error(self.model_, self._read(X), self.device)

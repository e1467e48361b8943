"""The deep belief net as a classifier."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from .._base.classifier import Classifier
from .._base.declaration import estimator, parameter
from .._base.estimator import FitCall, Seed
from .._base.parameters import STACKED_UNITS
from .._data.targets import Labels
from .._fitting import defaults
from .._fitting.nets import FineTuning, fine_tune
from .._fitting.run import held_out_share
from .._models.net import NetModel
from ._net import PRETRAINERS, Net, pretrained_net
from ._pretraining import visible_of


@estimator
class DBNClassifier(Classifier[NetModel], Net):
    """Classifier that pretrains a stack of RBMs and fine-tunes it by backpropagation.

    Unless ``visible_units='gaussian'``, each real column also enters as up to 16 ramps between
    its quantiles, where there are 16 rows or more for each such column. ``n_iter='auto'``
    calibrates the probabilities. As in ``MLPClassifier``, `y` may be a matrix of binary labels.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coefs_ : list of ndarray of shape (n_inputs, n_outputs)
        Each layer's weights, the first for the output of `encode`. The last feeds a softmax,
        also when there are two classes, or for a matrix of labels a logistic function each.
        They are averaged over the last updates.
    intercepts_ : list of ndarray of shape (n_outputs,)
    rbms_ : list of BernoulliRBM or GaussianRBM
        The layers as pretraining left them; empty without pretraining.
    visible_units_ : str
    history_ : dict of lists
        For each epoch of fine-tuning the log 'loss' of some training rows. Validation
        rows add their 'validation_loss', and their accuracy as 'validation_score'.
    $attributes

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skdbn import DBNClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> DBNClassifier((64, 64), random_state=0).fit(X, y).predict(X[[0, 100, 170]])
    array([0, 1, 2])
    """

    hidden_layer_sizes: int | Sequence[int] = (256, 256)
    _: KW_ONLY
    learning_rate: float | str = "auto"
    n_iter: int | str = "auto"
    batch_size: int | str = "auto"
    weight_decay: float | str = 0.0
    dropout: float = 0.1
    input_dropout: float | str = "auto"
    class_weight: Mapping | str | None = None
    unlabeled: Any = None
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

    _defaults = defaults.CLASSIFIER

    def _fit(self, call: FitCall[NetModel]) -> NetModel:
        data = self._data(call, visible_of(self, pretrainers=PRETRAINERS))
        labeled = self._with_labels(call, data, keeps_unlabeled=False)
        units = "bernoulli" if np.ndim(labeled.train.y) == 2 else "categorical"  # type: ignore[arg-type]
        net = call.earlier or pretrained_net(self, data, units, len(self.classes_))
        tuning = FineTuning.of(self, self._defaults, ramps=self.visible_units != "gaussian")
        return fine_tune(net, tuning, labeled.run(held_out_share(self)))

    def _labels(self) -> Labels:
        return Labels(self.classes_, multilabel=self._model.output_units == "bernoulli")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _scores(self, X: ArrayLike) -> np.ndarray:
        return self._last_fields(X)

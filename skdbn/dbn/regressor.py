"""The deep belief net as a regressor."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from .._base.declaration import estimator, parameter
from .._base.estimator import FitCall, Seed
from .._base.lazy import lazy_for_dask
from .._base.parameters import STACKED_UNITS
from .._data.dataset import Dataset
from .._data.targets import RealTargets, as_targets, score_labeled, with_targets
from .._fitting import defaults
from .._fitting.nets import FineTuning, fine_tune
from .._fitting.run import Data, held_out_share
from .._models.net import NetModel
from ._net import PRETRAINERS, Net, pretrained_net
from ._pretraining import visible_of


@estimator
class DBNRegressor(RegressorMixin, Net):
    """Regressor that pretrains a stack of RBMs and fine-tunes it on the squared error.

    There may be one target or many, at any scale: each is standardized. Real inputs get
    ramps, as in :class:`DBNClassifier`. Where ``n_iter='auto'`` finds a ridge regression about as
    good as the net, the last unit of each hidden layer carries that, and the others learn what it
    leaves unexplained.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    coefs_ : list of ndarray of shape (n_inputs, n_outputs)
        Each layer's weights, from the output of `encode` to standardized targets.
    intercepts_ : list of ndarray of shape (n_outputs,)
    rbms_ : list of BernoulliRBM or GaussianRBM
        The layers as pretraining left them; empty without pretraining.
    visible_units_ : str
    history_ : dict of lists
        For each epoch of fine-tuning the 'loss' of some training rows: their mean squared
        error in standardized targets. Validation rows add their 'validation_loss'.
    $attributes

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skdbn import DBNRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> DBNRegressor((64, 64), random_state=0).fit(X, y).score(X, y) > 0.45
    True
    """

    hidden_layer_sizes: int | Sequence[int] = (256, 256)
    _: KW_ONLY
    learning_rate: float | str = "auto"
    n_iter: int | str = "auto"
    batch_size: int | str = "auto"
    weight_decay: float | str = "auto"
    dropout: float = 0.1
    input_dropout: float | str = "auto"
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

    _defaults = defaults.REGRESSOR

    def _fit(self, call: FitCall[NetModel]) -> NetModel:
        data = self._data(call, visible_of(self, pretrainers=PRETRAINERS))
        labeled, targets = self._with_targets(call, data)
        net = call.earlier or pretrained_net(self, data, "gaussian", len(targets))
        run = labeled.run(held_out_share(self))
        tuning = FineTuning.of(self, self._defaults, ramps=self.visible_units != "gaussian")
        return fine_tune(replace(net, targets=targets), tuning, run)

    def _with_targets(self, call: FitCall[NetModel], data: Data) -> tuple[Data, RealTargets]:
        """Return the labeled rows with their targets, and how those are standardized."""

        def labeled(rows: Dataset, y: Any) -> Dataset:
            y = as_targets(y, rows, self.unlabeled, needs_some=True)
            return with_targets(rows, y, self.unlabeled, RealTargets.read).only_labeled()

        train, earlier = labeled(data.train, call.y), call.earlier.targets if call.earlier else None
        targets = RealTargets.learn(train, list(np.asarray(call.y).shape[1:]), earlier)
        if validation := data.validation:
            targets.check(validation := labeled(validation, call.y_val))
        states = targets.codec.training_states
        return replace(data, train=train, validation=validation, target_states=states), targets

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """Return the targets, in the units and the shape in which they were given.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        return_std : bool, default=False
            Also return how far each row's targets are expected to lie from their prediction.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_targets)
        std : ndarray of the same shape
            Only with `return_std`. It is fitted to the errors on held-out rows, such that
            ``y ± 1.645 * std`` holds 90 % of them; with a given `n_iter`, to those in training.
        """
        if not return_std:
            return self._means(X)
        both = self._means_and_deviations(X)
        return both[:, 0], both[:, 1]

    @lazy_for_dask
    def _means(self, X: ArrayLike) -> np.ndarray:
        targets = self.model_.targets
        assert targets is not None
        return targets.undo(self._last_fields(X))

    @lazy_for_dask
    def _means_and_deviations(self, X: ArrayLike) -> np.ndarray:
        targets = (model := self.model_).targets
        assert targets is not None
        fields, deviations = model.fields_and_deviations(self._read(X), self.device)
        means, deviations = targets.undo(fields), deviations * targets.codec.scaling.scale
        return np.stack([means, deviations.reshape(means.shape)], axis=1)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return R² on the labeled rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        r2 : float
        """
        return score_labeled(r2_score, self.predict(X), y, sample_weight, self.unlabeled)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

"""The deep Boltzmann machine as a classifier."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import KW_ONLY, fields, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._backend import get_backend
from .._base.classifier import Classifier
from .._base.declaration import estimator, parameter
from .._base.estimator import FitCall, Seed
from .._base.rules import AUTO, NON_NEGATIVE, integer
from .._core.learning.net_starts import layers_of_dbm
from .._fitting import defaults
from .._fitting.machines import Sampling
from .._fitting.nets import FineTuning, fine_tune, new_net
from .._fitting.run import Data, draw_seed, held_out_share
from .._models.net import NetModel
from ..dbn._net import Net
from ..dbn._pretraining import cached, frozen_copy, frozen_pretrainer, visible_of
from ..dbn._stack import as_fitted
from .transformer import DBMTransformer, pretrained_rbms, train_jointly

#: The machine's parameters that the classifier sets, with their names there.
_SHAPING = {
    "n_iter": "joint_n_iter",
    "learning_rate": "joint_learning_rate",
    **{name: name for name in ("hidden_layer_sizes", "visible_units", "column_types")},
    **{name: name for name in ("pretrain_n_iter", "pretrain_learning_rate")},
}
_SHARED = (
    *(own.name for own in fields(Sampling)),
    "average",
    "n_mean_field_steps",
    "pretrainer",
    "memory",
    "device",
)


@estimator
class DBMClassifier(Classifier[NetModel], Net):
    """Classifier that trains a deep Boltzmann machine, and fine-tunes it by backpropagation.

    The machine becomes a feed-forward net. Its input is extended with the mean-field values
    of the second hidden layer, so that the first keeps its input from above. `sampler` and
    the like belong to the machine's joint training, and `memory` caches that too.
    A frozen `pretrainer` may be a :class:`DBMTransformer`.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coefs_ : list of ndarray of shape (n_inputs, n_outputs)
        Each layer's weights; the first for the scaled inputs, then the mean-field values.
    intercepts_ : list of ndarray of shape (n_outputs,)
    dbm_ : DBMTransformer
        The machine as joint training left it.
    rbms_ : list of estimators
        The layers as pretraining left them; empty without pretraining.
    visible_units_ : str
    history_ : dict of lists
        As for :class:`DBNClassifier`.
    $attributes

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skdbn import DBMClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> DBMClassifier((64, 64), random_state=0).fit(X, y).predict(X[[0, 100, 170]])
    array([0, 1, 2])
    """

    hidden_layer_sizes: int | Sequence[int] = (128, 128)
    _: KW_ONLY
    learning_rate: float | str = "auto"
    n_iter: int | str = "auto"
    batch_size: int | str = "auto"
    weight_decay: float | str = 0.0
    dropout: float = 0.1
    input_dropout: float | str = "auto"
    class_weight: Mapping | str | None = None
    unlabeled: Any = None
    joint_n_iter: int | str = parameter(
        default="auto",
        rule=integer(0) | AUTO,
        doc="Epochs of joint training. 'auto' makes 3,000 updates, in 3 to 20 epochs.",
    )
    joint_learning_rate: float | str = parameter(
        default="auto",
        rule=NON_NEGATIVE | AUTO,
        doc=f"First step size of joint training. {defaults.DBM.learning_rate.words}",
    )
    n_mean_field_steps: int = 10
    pretrain_n_iter: int | str | Sequence = "auto"
    pretrain_learning_rate: float | str | Sequence = "auto"
    pretrainer: Any = None
    memory: Any = None
    visible_units: str = "auto"
    column_types: Mapping | Sequence | str | None = None
    output_layer: int | str = -1
    sampler: str = "auto"
    n_gibbs_steps: int = 1
    n_chains: int | str = "auto"
    sparsity_target: float | None = None
    center: bool = True
    average: bool = True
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
        data = self._data(call, visible_of(self, DBMTransformer))
        labeled = self._with_labels(call, data, keeps_unlabeled=False)
        net = call.earlier or self._net_from(self._machine(data), data)
        run = labeled.run(held_out_share(self))
        return fine_tune(net, FineTuning.of(self, self._defaults), run)

    def _machine(self, data: Data) -> DBMTransformer:
        settings = {inner: getattr(self, name) for inner, name in _SHAPING.items()}
        if isinstance(frozen := frozen_pretrainer(self), DBMTransformer):
            return frozen_copy(self, frozen, settings, _SHAPING)
        settings |= {name: getattr(self, name) for name in _SHARED}
        dbm = DBMTransformer(**settings, random_state=data.seed)
        return cached(self, (dbm.get_params(deep=False),), data, partial(_train_machine, dbm))

    def _net_from(self, dbm: DBMTransformer, data: Data) -> NetModel:
        machine = dbm.model_
        lower = layers_of_dbm(machine.mean_field(machine.upward(get_backend("cpu"))))
        hidden = [("bernoulli", size) for size in machine.sizes]
        net = new_net(data, lower, hidden, ("categorical", len(self.classes_)))
        return replace(net, rbms=dbm.rbms_, dbm=dbm)

    def _scores(self, X: ArrayLike) -> np.ndarray:
        return self._last_fields(X)


def _train_machine(dbm: DBMTransformer, data: Data) -> DBMTransformer:
    """Fit the machine on smaller budgets than it has alone, which become its parameters."""
    data, budget = (
        replace(data, seed=draw_seed(dbm.random_state)),
        defaults.JOINT_TRAINING_OF_A_CLASSIFIER,
    )
    rbms = pretrained_rbms(dbm, data, defaults.PRETRAINING)
    model = train_jointly(
        dbm, rbms, data.run(0), None, budget=budget, rate_name="joint_learning_rate"
    )
    dbm = as_fitted(dbm, model, budget)
    if rbms and not frozen_pretrainer(dbm):
        n_iter, batch_size = (
            [getattr(rbm, name) for rbm in rbms] for name in ("n_iter", "batch_size")
        )
        dbm.pretrainer = copy(dbm.pretrainer)
        dbm.set_params(pretrain_n_iter=n_iter, pretrainer__batch_size=batch_size)
    return dbm

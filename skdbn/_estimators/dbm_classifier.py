"""The deep Boltzmann machine as a classifier."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.frozen import FrozenEstimator

from .._backend import Array, Backend, get_backend
from .._core.parameters import Parameters
from .._core.public import public
from .._core.rows import Rows
from .base import Run
from .dbm_transformer import RATE_RULE, DBMSettings, DBMTransformer
from .dbn_classifier import NetClassifier
from .declaration import estimator, parameter, parameters_of
from .deep import hidden_layer_sizes_parameter
from .pretrained import PretrainedModel, pretrainer_parameter
from .rules import AUTO, NON_NEGATIVE, integer

_CACHES_OF_ROWS = 3  # inferring the second layer costs more than an epoch of fine-tuning


@public
@estimator
class DBMClassifier(NetClassifier, DBMSettings):
    """Classifier that trains a deep Boltzmann machine, and fine-tunes it by backpropagation.

    The machine becomes a feed-forward net. Its input is extended with the mean-field values
    of the second hidden layer, so that the first keeps its input from above. `sampler` and
    the like belong to the machine's joint training, and `memory` caches that too.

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

    hidden_units: ClassVar[str] = "bernoulli"  # type: ignore[misc]

    hidden_layer_sizes: int | Sequence[int] = hidden_layer_sizes_parameter((128, 128))
    pretrainer: Any = pretrainer_parameter(DBMTransformer)
    joint_n_iter: int | str = parameter(
        default="auto",
        rule=integer(0) | AUTO,
        doc="Epochs of joint training. 'auto' makes 3,000 updates, in 3 to 20 epochs.",
    )
    joint_learning_rate: float | str = parameter(
        default="auto",
        rule=NON_NEGATIVE | AUTO,
        doc=f"First step size of joint training. {RATE_RULE}",
    )

    def _uses_frozen(self) -> bool:
        frozen = isinstance(self.pretrainer, FrozenEstimator)
        return frozen and isinstance(self.pretrainer.estimator, DBMTransformer)

    def _skips_pretraining(self) -> bool:
        return False

    def _can_be_tuned(self) -> bool:
        return hasattr(self, "dbm_")

    def _owned_settings(self) -> dict[str, str]:
        joint = {"n_iter": "joint_n_iter", "learning_rate": "joint_learning_rate"}
        layers = {name: name for name in ("pretrain_n_iter", "pretrain_learning_rate")}
        return super()._owned_settings() | joint | layers

    def _unfitted_stack(self) -> Any:
        shared = [field.name for field in parameters_of(DBMSettings)]
        shared += [field.name for field in parameters_of(PretrainedModel)]
        settings = {name: getattr(self, name) for name in shared}
        for name in ("early_stopping", "warm_start", "learning_rate_schedule"):
            del settings[name]
        return DBMTransformer(
            **settings, n_iter=self.joint_n_iter, learning_rate=self.joint_learning_rate
        )

    def _stack_state(self) -> dict[str, Any]:
        return {"rate_name": "joint_learning_rate", "budget": (3000, 20)}

    def _adopt(self, stack: Any) -> None:
        super()._adopt(stack)
        self.dbm_, self.rbms_ = stack, stack.rbms_
        self._remember(sizes=stack._fitted_sizes())

    def _histories(self) -> dict[str, Any]:
        return self.dbm_._histories() | super()._histories()

    def _has_gap_model(self) -> bool:
        return True

    def _gap_model(self) -> Any:
        return self.dbm_

    def _widest(self) -> int:
        return max(super()._widest(), len(self.coefs_[0]))

    def _extension(self, xp: Backend) -> Callable[[Array], Array]:
        if len(self._fitted_sizes()) < 2:
            return super()._extension(xp)
        inference = self.dbm_._mean_field(self.dbm_._unscaled_machine(xp))
        return lambda X: xp.lib.concatenate([xp.copy(X), inference.states(X)[2]], axis=1)

    def _prepared(self, run: Run) -> Run:
        run, extend = super()._prepared(run), self._extension(run.rows.xp)
        width = run.rows.width + sum(self._fitted_sizes()[1:2])

        def extended(rows: Rows) -> Rows:
            return replace(rows.map(extend, width), sparse=rows.sparse).cached(_CACHES_OF_ROWS)

        validation = run.validation and extended(run.validation)
        return replace(run, rows=extended(run.rows), validation=validation)

    def _pretrained_parameters(self) -> Parameters:
        inference = self.dbm_._mean_field(self.dbm_._unscaled_machine(get_backend("cpu")))
        weights, biases = list(inference.machine.weights), inference.machine.biases[1:]
        for layer in range(1, len(weights) - 1):  # these get their mean input from above
            biases[layer] = biases[layer] + weights[layer + 1] @ inference.means[layer + 2]
        weights[0] = np.vstack([weights[0], *(above.T for above in weights[1:2])])
        return Parameters(weights, biases)

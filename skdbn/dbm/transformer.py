"""The deep Boltzmann machine."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._backend import Array, Backend
from .._base.declaration import estimator, parameter
from .._base.deep import Deep
from .._base.density import DensityEstimator
from .._base.estimator import FitCall, Seed
from .._base.parameters import GENERATIVE_PRETRAINING
from .._core.inference.anchors import Anchors
from .._core.learning.machine_starts import joined_dbm, random_dbm
from .._core.model.parameters import Parameters
from .._core.model.units import UNITS
from .._fitting import defaults
from .._fitting.defaults import Budget
from .._fitting.epochs import Settings
from .._fitting.machines import Sampling, anchors_of, gradient_for, train_density
from .._fitting.run import Data, Run, gather, held_out_share
from .._fitting.stacks import through
from .._models.machine import (
    DeepMachineModel,
    Layer,
    backend_for,
)
from .._models.training import Training
from ..dbn._pretraining import pretrain, skips_pretraining, visible_of, with_pretrainer

_MEAN_ROWS = 2000


@estimator
class DBMTransformer(Deep[DeepMachineModel], DensityEstimator[DeepMachineModel]):
    """Deep Boltzmann machine: undirected binary layers, each informed by those on both sides.

    The layers are pretrained as RBMs, which are then joined. Joint training follows, as
    `learning_rate`, `n_iter` and `batch_size` say: with mean-field for the data and Gibbs
    chains for the model.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    coefs_ : list of ndarray of shape (n_below, n_above)
        The weights between neighboring layers, the first for scaled inputs.
    intercepts_ : list of ndarray
        The biases of the hidden layers.
    intercept_visible_ : ndarray of shape (n_features,)
    variances_ : ndarray
        Only for real inputs, as in :class:`GaussianRBM`.
    rbms_ : list of estimators
        The layers as pretraining left them; empty without pretraining.
    visible_units_ : str
    history_ : dict of lists
        For each epoch of joint training, as for :class:`BernoulliRBM`.
    $attributes

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skdbn import DBMTransformer
    >>> dbm = DBMTransformer((64, 16), pretrain_n_iter=5, n_iter=5, random_state=0)
    >>> dbm.fit_transform(load_digits().data).shape
    (1797, 16)
    """

    hidden_layer_sizes: int | Sequence[int] = (128, 128)
    _: KW_ONLY
    learning_rate: float | str = "auto"
    n_iter: int | str = "auto"
    batch_size: int | str = "auto"
    weight_decay: float | str = "auto"
    n_mean_field_steps: int = 10
    output_layer: int | str = -1
    pretrain_n_iter: int | str | Sequence = parameter(default="auto", doc=GENERATIVE_PRETRAINING)
    pretrain_learning_rate: float | str | Sequence = "auto"
    pretrainer: Any = None
    memory: Any = None
    visible_units: str = "auto"
    column_types: Mapping | Sequence | str | None = None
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

    _defaults = defaults.DBM
    _has_phases = True

    def _fit(self, call: FitCall[DeepMachineModel]) -> DeepMachineModel:
        data = self._data(call, visible_of(self))
        budget = defaults.generative_pretraining(data.codec.columns.n_features)
        rbms = call.earlier.rbms if call.earlier else pretrained_rbms(self, data, budget)
        return train_jointly(self, rbms, data.run(held_out_share(self)), call.earlier)

    def _store_weights(self, parameters: Parameters) -> None:
        self.coefs_ = list(parameters.weights)
        self.intercept_visible_, *self.intercepts_ = parameters.biases

    def _weights(self) -> Parameters:
        return Parameters(list(self.coefs_), [self.intercept_visible_, *self.intercepts_])

    def _store(self, model: DeepMachineModel) -> DeepMachineModel:
        self.rbms_: list[Any] = model.rbms
        return replace(super()._store(model), rbms=[])

    def _restored(self, rest: DeepMachineModel) -> DeepMachineModel:
        return replace(super()._restored(rest), rbms=self.rbms_)

    def set_params(self, **params: Any) -> Self:
        """Set parameters; those of the pretrainer even when it is None."""
        return super().set_params(**with_pretrainer(self, params))

    def inverse_transform(self, H: ArrayLike) -> Any:
        """Return the visible means that mean-field infers from the output of `transform`.

        Parameters
        ----------
        H : array-like of shape (n_samples, n_features_out)

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
        """
        model, (features, layers) = self.model_, self._check_features(H)
        machine, height = model.machine(xp := backend_for(features, self.device)), layers.start + 1
        inference = model.mean_field(machine)
        n_steps = inference.n_steps if height > 1 else 1

        def descend(xp: Backend, rows: slice) -> Array:
            states = [mean + xp.zeros(rows.stop - rows.start, 1) for mean in inference.means]
            states[height] = xp.asarray(features[rows, : machine.sizes[height]])
            machine.sweep(states, [*reversed(range(height))] * n_steps, sample=False)
            return states[0]

        return model.state_codec.map_to_rows(xp, len(features), descend, max(model.sizes))


def pretrained_rbms(dbm: DBMTransformer, data: Data, budget: Budget) -> list[Any]:
    """Return the RBMs from which a machine starts, if it is to have any."""
    return [] if skips_pretraining(dbm) else pretrain(dbm, data, budget)


def train_jointly(
    dbm: DBMTransformer,
    rbms: list[Layer],
    run: Run,
    earlier: DeepMachineModel | None,
    **training: Any,
) -> DeepMachineModel:
    """Train all layers of a machine at once; `training` adds to its `Settings`."""
    run = run.following(earlier.training if earlier else Training())
    anchors = anchors_of(run, earlier)
    start = earlier.parameters if earlier else _first_parameters(dbm, rbms, run, anchors)
    hidden, n_steps = ["bernoulli"] * len(start.weights), dbm.n_mean_field_steps
    model = DeepMachineModel(run.codec, hidden, start, anchors, run.seed, n_steps, rbms=rbms)
    settings = gather(Settings, dbm, defaults=defaults.DBM, phase="joint training", **training)
    schedule = settings.schedule(run, model.sizes[-1])
    return train_density(model, gradient_for(model), gather(Sampling, dbm), schedule, run)


def _first_parameters(
    dbm: DBMTransformer, rbms: list[Layer], run: Run, anchors: Anchors
) -> Parameters:
    if not rbms:
        sizes = np.ravel(dbm.hidden_layer_sizes).tolist()
        units = [run.codec.units, *[UNITS["bernoulli"]] * len(sizes)]
        start = random_dbm(np.random.default_rng(run.seed), units, anchors, sizes)
        log_scales = [] if run.codec.kind == "bernoulli" else [np.zeros(run.codec.n_units)]
        return replace(start, log_scales=log_scales)
    first, some = rbms[0].model_, replace(run, rows=run.rows.sample(_MEAN_ROWS), validation=None)
    hidden_means = [features.rows.column_means()[0] for features in through(rbms, some)]
    means = [anchors.means[0] / first.deviations, *hidden_means]
    start = joined_dbm([rbm.model_.parameters for rbm in rbms], means)
    return replace(start, log_scales=first.parameters.log_scales)

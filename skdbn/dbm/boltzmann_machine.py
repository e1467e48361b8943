"""The general Boltzmann machine, with connections inside its layers."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, replace

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if

from .._base.declaration import estimator, parameter
from .._base.density import DensityEstimator
from .._base.estimator import FitCall, Seed
from .._base.lazy import lazy_for_dask
from .._base.rules import integer
from .._core.inference.anchors import Anchors
from .._core.model.parameters import Parameters
from .._data.codec import Visible
from .._fitting import defaults
from .._fitting.machines import anchors_of, gradient_for, train_density
from .._fitting.rbms import (
    RBMSettings,
    random_layer,
)
from .._fitting.run import Run, held_out_share
from .._models.machine import MachineModel
from .._models.training import Training


@estimator
class BoltzmannMachine(DensityEstimator[MachineModel]):
    """Boltzmann machine in which every binary unit is connected to every other.

    With ``J`` and ``K`` the couplings, the energy is ``-v @ J @ v / 2 - h @ K @ h / 2 -
    h @ components_ @ v - v @ intercept_visible_ - h @ intercept_hidden_``, so each pair
    counts once. With no hidden units this is the Ising model. Units are updated one by one,
    so it suits tens or a few hundreds of them. `score_samples` sums over up to 12 hidden
    units exactly, and is the mean-field lower bound for more.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    visible_couplings_ : ndarray of shape (n_features, n_features)
        Symmetric, with a zero diagonal, for data scaled to 0 and 1. For spins of -1 and 1,
        divide by 4.
    hidden_couplings_ : ndarray of shape (n_components, n_components)
    components_ : ndarray of shape (n_components, n_features)
    intercept_hidden_ : ndarray of shape (n_components,)
    intercept_visible_ : ndarray of shape (n_features,)
    history_ : dict of lists
        As for :class:`BernoulliRBM`; a cell is reconstructed from all other units.
    $attributes

    Examples
    --------
    >>> from skdbn import BoltzmannMachine
    >>> X = [[0, 0, 1], [1, 1, 1], [0, 0, 0], [1, 1, 0]] * 25
    >>> couplings = BoltzmannMachine(0, random_state=0).fit(X).visible_couplings_
    >>> (couplings[0] > 2).tolist()
    [False, True, False]
    """

    n_components: int = parameter(
        default=8, rule=integer(0), doc="Number of hidden units, which may be 0."
    )
    _: KW_ONLY
    learning_rate: float | str = "auto"
    n_iter: int | str = "auto"
    batch_size: int | str = "auto"
    weight_decay: float | str = "auto"
    n_mean_field_steps: int = 3
    input_range: Sequence[float] | None = None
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

    _defaults = defaults.BOLTZMANN_MACHINE
    _has_couplings = True

    def _fit(self, call: FitCall[MachineModel]) -> MachineModel:
        data = self._data(call, Visible("bernoulli", input_range=self.input_range))
        settings, earlier = RBMSettings.of(self, self._defaults), call.earlier
        run = data.run(held_out_share(self)).following(earlier.training if earlier else Training())
        anchors = anchors_of(run, earlier)
        start = earlier.parameters if earlier else _first_parameters(settings, run, anchors)
        model = MachineModel(
            run.codec, ["bernoulli"], start, anchors, run.seed, self.n_mean_field_steps
        )
        schedule = settings.training.schedule(run, self.n_components)
        # Grey values correlate less with each other than with themselves, so they are drawn.
        return train_density(
            model, gradient_for(model), settings.sampling, schedule, run, draws_data=True
        )

    def _store_weights(self, parameters: Parameters) -> None:
        super()._store_weights(parameters)
        self.visible_couplings_, self.hidden_couplings_ = parameters.couplings

    def _weights(self) -> Parameters:
        couplings = [self.visible_couplings_, self.hidden_couplings_]
        return replace(super()._weights(), couplings=couplings)

    @lazy_for_dask
    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return the hidden units' mean-field values; only where there are hidden units.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        H : ndarray of shape (n_samples, n_components)
        """
        return self.model_.features(self._read(X), self.device, range(1))


def _first_parameters(settings: RBMSettings, run: Run, anchors: Anchors) -> Parameters:
    sizes = run.rows.width, settings.n_components
    rbm = random_layer(settings, run, anchors, [2 / math.sqrt(sum(sizes))], hidden_field=0)
    return replace(rbm, couplings=[np.zeros((size, size)) for size in sizes])


def _has_hidden_units(model: BoltzmannMachine) -> bool:
    if (len(model.components_) if hasattr(model, "components_") else model.n_components) == 0:
        raise AttributeError("A BoltzmannMachine with n_components=0 has no features.")
    return True


# Afterwards, since scikit-learn's wrapping for set_output would undo it in the class body.
for _name in ("transform", "fit_transform"):
    setattr(
        BoltzmannMachine, _name, available_if(_has_hidden_units)(getattr(BoltzmannMachine, _name))
    )

"""The general Boltzmann machine, with connections inside its layers."""

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if

from .._backend import Array
from .._core.coupled import Coupled
from .._core.inference import MeanField, log_marginal
from .._core.parameters import Parameters
from .._core.public import public
from .._core.training import Objective
from .._core.units import UNITS, Units
from .base import Run
from .bernoulli_rbm import input_range_parameter
from .dataset import Dataset
from .declaration import estimator, parameter
from .density import DensityModel, mean_field_steps_parameter
from .rules import AUTO, NON_NEGATIVE, integer
from .scaling import Scaling
from .statistics import Statistics

_MOST_SUMMED_UNITS = 12


@public
@estimator
class BoltzmannMachine(DensityModel):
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

    _architecture = ("n_components",)
    hidden_units: ClassVar[str] = "bernoulli"  # type: ignore[misc]

    n_components: int = parameter(
        default=8, rule=integer(0), doc="Number of hidden units, which may be 0.", kw_only=False
    )
    learning_rate: float | str = parameter(
        default="auto",
        rule=NON_NEGATIVE | AUTO,
        doc="""First step size of Adam. 'auto' is the least of 0.05, ``0.15 / sqrt(n_units)`` and
        ``5 / sqrt(n_samples)``.""",
    )
    batch_size: int | str = parameter(
        default="auto",
        rule=integer(1) | AUTO,
        doc="Rows per update. 'auto' is a tenth of the rows, kept within 32 to 200.",
    )
    n_iter: int | str = parameter(
        default="auto",
        rule=integer(0) | AUTO,
        doc="Epochs. 'auto' makes 3,000 updates, in 5 to 80 epochs.",
    )
    weight_decay: float | str = parameter(
        default="auto",
        rule=NON_NEGATIVE | AUTO,
        doc="""Weights and couplings shrink by ``learning_rate * weight_decay`` of their size per
        update. 'auto' is ``n_units / n_samples``, at most 0.5.""",
    )
    n_mean_field_steps: int = mean_field_steps_parameter(3)
    input_range: Sequence[float] | None = input_range_parameter()

    def _units(self) -> list[Units]:
        return [UNITS["bernoulli"]] * 2

    def _n_mean_field_steps(self) -> int:
        return self.n_mean_field_steps

    def _scaling_for(self, statistics: Statistics, data: Dataset) -> Scaling:
        return Scaling.to_unit_range(statistics, self.input_range)

    def _draws_data(self) -> bool:
        return True  # grey values correlate less with each other than with themselves

    def _auto_batch_size(self, n_rows: int) -> int:
        return int(np.clip(n_rows // 10, 32, 200))

    def _auto_n_iter(self, n_rows: int) -> int:
        return self._epochs_for(3000, n_rows, 5, 80)

    def _auto_learning_rate(self, n_inputs: int) -> float:
        n_units, n_rows = n_inputs + self.n_components, self._state["n_rows"]
        return min(0.05, 0.15 / math.sqrt(n_units), 5 / math.sqrt(n_rows))

    def _auto_weight_decay(self, n_rows: int) -> float:
        return min((self.n_features_in_ + self.n_components) / n_rows, 0.5)

    def _initial_parameters(self, run: Run) -> Parameters:
        sizes = run.rows.width, self.n_components
        parameters = self._random_parameters([2 / math.sqrt(sum(sizes))], hidden_field=0)
        parameters.couplings = [np.zeros((size, size)) for size in sizes]
        return parameters

    def _parameters(self) -> Parameters:
        biases = [self.intercept_visible_, self.intercept_hidden_]
        couplings = [self.visible_couplings_, self.hidden_couplings_]
        return Parameters([self.components_.T], biases, couplings=couplings)

    def _store_weights(self, parameters: Parameters) -> None:
        super()._store_weights(parameters)
        self.visible_couplings_, self.hidden_couplings_ = parameters.couplings

    def _objective(self, parameters: Parameters, run: Run) -> Objective:
        return self._contrastive(Coupled, parameters, run)

    def _log_density(self, inference: MeanField, visible: Array) -> Array:
        visible = inference.machine.xp.copy(visible)
        if inference.machine.sizes[1] <= _MOST_SUMMED_UNITS:
            return log_marginal(inference.machine, visible)
        return inference.bound(visible)

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return the hidden units' mean-field values; only where there are hidden units.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        H : ndarray of shape (n_samples, n_components)
        """
        return self._infer_layers(X, range(1))


def _has_hidden_units(model: BoltzmannMachine) -> bool:
    if model.n_components == 0:
        raise AttributeError("A BoltzmannMachine with n_components=0 has no features.")
    return True


# Afterwards, since scikit-learn's wrapping for set_output would undo it in the class body.
for _name in ("transform", "fit_transform"):
    setattr(
        BoltzmannMachine, _name, available_if(_has_hidden_units)(getattr(BoltzmannMachine, _name))
    )

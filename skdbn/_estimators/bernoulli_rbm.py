"""The RBM for binary data."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._backend import Array, Backend
from .._core.diagnostics import pseudo_likelihood
from .._core.mixed_units import Twins
from .._core.optimizers import SGD
from .._core.parameters import Parameters
from .._core.public import public
from .._core.rows import Rows
from .._core.sparse_data import SparseData
from .._core.training import Objective
from .._core.units import UNITS, Units
from .base import Run
from .dataset import Dataset
from .declaration import estimator, parameter
from .rbm import BaseRBM
from .rules import AUTO, NON_NEGATIVE, NONE, RANGE, integer
from .scaling import Scaling
from .statistics import Statistics

_SPARSE_SHARE = 0.02
_FULL_BATCH_RATE, _MILD_DECAY = 0.2, 0.003


def input_range_parameter() -> Any:
    """Declare `input_range`."""
    return parameter(
        default=None,
        rule=RANGE | NONE,
        doc="""The values that Bernoulli units take for 0 and 1; others are clipped to them.
        None leaves data within [0, 1] alone, and otherwise learns one range for columns
        on one scale, such as pixels, or else one for each column.""",
    )


@public
@estimator
class BernoulliRBM(BaseRBM):
    """Restricted Boltzmann machine for binary data, proportions and pixels.

    It takes the place of :class:`sklearn.neural_network.BernoulliRBM`, but has other
    defaults, and its `score_samples` is the log-likelihood.

    Grey values are used as they are, with one exception under ``sampler='auto'``: if their
    variance is under 0.4 of that of binary columns with the same means, each update
    draws zeros and ones from them.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The weights, for data scaled to [0, 1].
    intercept_hidden_ : ndarray of shape (n_components,)
    intercept_visible_ : ndarray of shape (n_features,)
    h_samples_ : ndarray of shape (n_chains, n_components)
        The hidden states of the training chains.
    history_ : dict of lists
        For each epoch the mean squared 'reconstruction_error' of some training rows.
        Validation rows add 'validation_loss', the mean squared error in filling in a
        hidden fifth of their cells, and 'free_energy_gap', which grows with overfitting.
    $attributes

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skdbn import BernoulliRBM
    >>> X = load_digits().data
    >>> BernoulliRBM(32, n_iter=5, random_state=0).fit_transform(X).shape
    (1797, 32)
    """

    learning_rate: float | str = parameter(
        default="auto",
        rule=NON_NEGATIVE | AUTO,
        doc="""First step size of SGD on the batch-mean gradient. 'auto' is
        ``0.2 * sqrt(min(batch_size, 100) / 100)``, a quarter of that for rectified
        units and a twentieth for Gaussian ones.""",
    )
    n_iter: int | str = parameter(
        default="auto",
        rule=integer(0) | AUTO,
        doc="""Epochs. 'auto' stops before the model overfits: at ``20 * r`` over the automatic
        rate updates, where ``r`` is the number of rows over the sum of ``m * (1 - m)`` for
        the column means ``m``. It makes at most 7,000 updates, in 3 to 300 epochs;
        small data gets one epoch for each row, or 200.""",
    )
    weight_decay: float | str = parameter(
        default="auto",
        rule=NON_NEGATIVE | AUTO,
        doc="""The weights shrink by ``learning_rate * weight_decay`` of their size per update.
        'auto' is the larger of ``min(0.07 / r, 0.03)``, with ``r`` as for `n_iter`, and
        ``min(6 / n_samples, 0.003)``, which keeps the chains mixing.""",
    )
    input_range: Sequence[float] | None = input_range_parameter()

    def _optimizer(self) -> type[SGD]:
        return SGD

    def _units(self) -> list[Units]:
        units = [UNITS["bernoulli"], UNITS[self.hidden_units]]
        if (layer := self._state.get("twin_layer")) is not None:  # at an end of a DBM
            units[layer] = Twins()
        return units

    def _scaling_for(self, statistics: Statistics, data: Dataset) -> Scaling:
        return Scaling.to_unit_range(statistics, self.input_range)

    def _binary_variance(self) -> float:
        """Return the total variance of binary columns that have the data's means."""
        mean = self._state["means"][0].clip(0, 1)
        return max(mean @ (1 - mean), 0.01)

    def _rows_per_variance(self) -> float:
        return self._state["n_rows"] / self._binary_variance()

    def _draws_data(self) -> bool:
        # Grey values that vary less than coin tosses do would only shrink the weights.
        if self.sampler != "auto" or self._is_upper_layer():
            return False
        mean, scale = self._state["means"][0], self._scaling().scale
        variances = self._state["statistics"]["variance"] / np.where(scale > 0, scale, 1) ** 2
        return bool(variances.sum() < 0.4 * mean @ (1 - mean))

    def _auto_learning_rate(self, n_inputs: int) -> float:
        rate = _FULL_BATCH_RATE * math.sqrt(min(self.batch_size_, 100) / 100)
        return rate / {"bernoulli": 1, "rectified": 4, "gaussian": 20}[self.hidden_units]

    def _useful_updates(self) -> float:
        return 20 * self._rows_per_variance() / self._auto_learning_rate(self.n_features_in_)

    def _auto_weight_decay(self, n_rows: int) -> float:
        against_overfitting = min(0.07 / self._rows_per_variance(), 0.03)
        for_mixing = min(6 / n_rows, _MILD_DECAY)
        return max(against_overfitting, for_mixing)

    def _choose_settings(self, rows: Rows, online: bool) -> int:
        """Adapt to the faint features of few rows: decay erases them, and they bear long steps."""
        n_epochs = super()._choose_settings(rows, online)
        if online or not self._is_upper_layer():
            return n_epochs
        variance = self._mean_variance(rows) * rows.width
        faintness = max(0.5 * self._binary_variance() / max(variance, 1e-9), 1)
        if self.weight_decay == "auto" and self.weight_decay_ > _MILD_DECAY:
            self.weight_decay_ = float(max(self.weight_decay_ / faintness, _MILD_DECAY))
        if self.learning_rate == self.n_iter == "auto" and self.hidden_units == "bernoulli":
            haste = float(min(faintness, _FULL_BATCH_RATE / self.learning_rate_, 2))
            self.learning_rate_, n_epochs = self.learning_rate_ * haste, math.ceil(n_epochs / haste)
        return n_epochs

    def _initial_parameters(self, run: Run) -> Parameters:
        # Units that start mostly off become sparse features, which serve classifiers best.
        deviation = 2 / math.sqrt(run.rows.width + self.n_components)
        linear = self.hidden_units == "gaussian"
        return self._random_parameters([deviation], hidden_field=0 if linear else -1.5)

    def _objective(self, parameters: Parameters, run: Run) -> Objective:
        rows = run.rows
        sparse = rows.stored_cells and rows.stored_cells <= _SPARSE_SHARE * rows.width
        if sparse and not (rows.gaps or self.sampler == "cd" or self._draws_data()):
            return self._contrastive(SparseData, parameters, run)
        return super()._objective(parameters, run)

    def _store(self, parameters: Parameters, run: Run) -> None:
        super()._store(parameters, run)
        self.h_samples_ = self._state["training"]["chains_1"]

    def pseudo_likelihood(self, X: ArrayLike) -> np.ndarray:
        """Return each binary row's exact sum over cells of log p(cell | other cells).

        It needs no log Z, and takes ``n_features`` times as long as `free_energy`. Gaps do
        not count, and stand at their expected values among the other cells.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        pseudo_likelihood : ndarray of shape (n_samples,)
        """
        xp, X = self._inputs(X)
        machine = self._machine(xp)

        def with_gaps(xp: Backend, states: Array) -> Array:
            return pseudo_likelihood(machine, self._complete(xp, states), states == states)

        return self._map_inputs(
            xp,
            lambda xp, V: pseudo_likelihood(machine, xp.copy(V)),
            X,
            max(machine.sizes[0], 32 * machine.sizes[1]),
            with_gaps,
        )

"""The deep Boltzmann machine."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from .._backend import Array, Backend, get_backend
from .._core.contrastive import Contrastive
from .._core.optimizers import SGD, Adam
from .._core.parameters import Parameters
from .._core.public import public
from .._core.scaled import Scaled
from .._core.training import Objective
from .._core.units import UNITS, Units
from .base import Run
from .dataset import precision
from .declaration import estimator, parameter
from .deep import hidden_layer_sizes_parameter, lift_rows
from .density import DensityModel, mean_field_steps_parameter
from .pretrained import PretrainedModel, longer_budget, longer_pretraining_parameter
from .rules import AUTO, NON_NEGATIVE, integer
from .sampled import SampledModel

_MEAN_ROWS = 2000

RATE_RULE = """'auto' is 0.02 of SGD for Bernoulli inputs, and otherwise the least of 0.003 and
        ``0.03 / sqrt(n_features)`` of Adam."""


@estimator
class DBMSettings(SampledModel):
    """The parameters of joint training that :class:`DBMClassifier` passes on."""

    n_mean_field_steps: int = mean_field_steps_parameter(10)


@public
@estimator
class DBMTransformer(DBMSettings, PretrainedModel, DensityModel):
    """Deep Boltzmann machine: undirected binary layers, each informed by those on both sides.

    The layers are pretrained as RBMs. The first and the last of those lack a neighbor, so
    their outer layer is doubled: each of its binary units has a twin with the same weights.
    Halving all weights then joins the RBMs. (With real inputs, or a frozen pretrainer, the
    first RBM has no twins and keeps its weights.) Joint training follows, with mean-field
    for the data and Gibbs chains for the model.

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

    _last_phase = "joint training"
    hidden_units: ClassVar[str] = "bernoulli"  # type: ignore[misc]

    hidden_layer_sizes: int | Sequence[int] = hidden_layer_sizes_parameter((128, 128))
    pretrain_n_iter: int | str | Sequence = longer_pretraining_parameter()
    learning_rate: float | str = parameter(
        default="auto",
        rule=NON_NEGATIVE | AUTO,
        doc=f"First step size of joint training. {RATE_RULE}",
    )
    batch_size: int | str = parameter(
        default="auto",
        rule=integer(1) | AUTO,
        doc="Rows per update. 'auto' is a twentieth of the rows, kept within 32 to 100.",
    )
    n_iter: int | str = parameter(
        default="auto",
        rule=integer(0) | AUTO,
        doc="Epochs of joint training. 'auto' makes 3,000 updates, in 3 to 40 epochs.",
    )
    weight_decay: float | str = parameter(
        default="auto",
        rule=NON_NEGATIVE | AUTO,
        doc="""The weights shrink by ``learning_rate * weight_decay`` of their size per update.
        'auto' is ``min(1 / n_samples, 0.003)``.""",
    )

    def _optimizer(self) -> type[SGD]:
        return SGD if self.visible_units_ == "bernoulli" else Adam

    def _auto_batch_size(self, n_rows: int) -> int:
        return int(np.clip(n_rows // 20, 32, 100))

    def _auto_n_iter(self, n_rows: int) -> int:
        return self._epochs_for(3000, n_rows, 3, 40)

    def _auto_learning_rate(self, n_inputs: int) -> float:
        if self.visible_units_ == "bernoulli":
            return 0.02
        return min(0.003, 0.03 / math.sqrt(n_inputs))

    def _auto_weight_decay(self, n_rows: int) -> float:
        return min(1 / n_rows, 0.003)

    def _units(self) -> list[Units]:
        return [self._first_units(), *[UNITS["bernoulli"]] * len(self._fitted_sizes())]

    def _n_mean_field_steps(self) -> int:
        return self.n_mean_field_steps

    def _stack_state(self) -> dict[str, Any]:
        state = super()._stack_state() | {"twin_ends": True}
        in_classifier = "budget" in self._state
        return state if in_classifier else state | longer_budget(self.n_features_in_)

    def _initial_parameters(self, run: Run) -> Parameters:
        weights, means, fields = self._from_rbms(run) if self.rbms_ else self._at_random()
        # Each bias is what gives its layer the wanted field when its neighbors are at their means.
        for layer, matrix in enumerate(weights):
            fields[layer] = fields[layer] - matrix @ means[layer + 1]
            fields[layer + 1] = fields[layer + 1] - means[layer] @ matrix
        if self.visible_units_ == "bernoulli":
            return Parameters(weights, fields)
        log_scales = self.rbms_[0]._log_scales() if self.rbms_ else [np.zeros(self._n_visible)]
        return Parameters(weights, fields, log_scales)

    def _at_random(self) -> tuple[list, list, list]:
        """Return weights, and each layer's means and mean field."""
        rng, sizes = np.random.default_rng(self._state["seed"]), self._fitted_sizes()
        shapes = pairwise([self._n_visible, *sizes])
        weights = [rng.normal(0, 2 / math.sqrt(sum(shape)), shape) for shape in shapes]
        means = [self._state["means"][0], *(np.full(size, 0.2) for size in sizes)]
        pairs = zip(self._units(), means, strict=True)
        return (
            weights,
            means,
            [units.field_for(mean, self._state["n_rows"]) for units, mean in pairs],
        )

    def _from_rbms(self, run: Run) -> tuple[list, list, list]:
        """Like `_at_random`; a layer that two RBMs share takes half of its input from each."""
        means = [self._state["means"][0] / self.rbms_[0]._deviations()]
        weights, opinions = [], [[] for _ in range(len(self.rbms_) + 1)]  # type: ignore[var-annotated]
        run = replace(run, rows=run.rows.sample(_MEAN_ROWS), validation=None)
        for layer, rbm in enumerate(self.rbms_):
            run, own = lift_rows(rbm, run), rbm._parameters()
            means.append(run.rows.column_means()[0])
            (matrix,), twins = own.weights, rbm._state.get("twin_layer")
            weights.append(matrix / 2)
            for side, inputs in enumerate([matrix @ means[-1], means[-2] @ matrix]):
                opinions[layer + side].append((own.biases[side] + inputs) / (1 + (twins == side)))
        if self.rbms_[0]._state.get("twin_layer") != 0:  # it keeps what alone explains the data
            weights[0], opinions[1] = 2 * weights[0], opinions[1][:1]
        return weights, means, [np.mean(fields, axis=0) for fields in opinions]

    def _parameters(self) -> Parameters:
        biases = [self.intercept_visible_, *self.intercepts_]
        return Parameters(list(self.coefs_), biases, self._log_scales())

    def _store_weights(self, parameters: Parameters) -> None:
        self.coefs_ = list(parameters.weights)
        self.intercept_visible_, *self.intercepts_ = parameters.biases

    def _objective(self, parameters: Parameters, run: Run) -> Objective:
        if parameters.log_scales:
            return self._contrastive(
                Scaled, parameters, run, least_variances=self._least_variances()
            )
        return self._contrastive(Contrastive, parameters, run)

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return the mean-field values of `output_layer`, with input from below and above.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        H : ndarray of shape (n_samples, n_features_out)
        """
        self._check_fitted()
        return self._infer_layers(X, self._output_layers(len(self.coefs_)))

    def inverse_transform(self, H: ArrayLike) -> Any:
        """Return the visible means that mean-field infers from the output of `transform`.

        Parameters
        ----------
        H : array-like of shape (n_samples, n_features_out)

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
        """
        features, outputs = self._check_features(H)
        xp, height = get_backend(self.device, precision(features)), outputs.start + 1
        inference = self._mean_field(machine := self._machine(xp))
        n_steps = inference.n_steps if height > 1 else 1

        def descend(xp: Backend, rows: slice) -> Array:
            states = [mean + xp.zeros(rows.stop - rows.start, 1) for mean in inference.means]
            states[height] = xp.asarray(features[rows, : machine.sizes[height]])
            machine.sweep(states, [*reversed(range(height))] * n_steps, sample=False)
            return states[0]

        return self._map_outputs(xp, descend, len(features), self._widest())

"""A stack of RBMs, trained one layer at a time."""

import inspect
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from .._backend import Backend
from .._core.rows import Rows
from .base import Run
from .bernoulli_rbm import BernoulliRBM, input_range_parameter
from .declaration import estimator, parameter, parameters_of
from .deep import DeepModel, Layer
from .gaussian_rbm import GaussianRBM, variance_parameter
from .machine_model import SampledModel
from .rbm import BaseRBM
from .rules import AUTO, NON_NEGATIVE, Rule, integer, is_sequence, options, several
from .scaling import Scaling

_PER_LAYER = ("learning_rate", "batch_size", "n_iter", "weight_decay")


def per_layer_parameter(rule: Rule, doc: str) -> Any:
    """Declare a parameter that takes one value for all RBMs, or one for each."""
    return parameter(
        default="auto",
        rule=rule | AUTO | Rule("one of these per layer", several(rule | AUTO).accepts),
        doc=f"{inspect.cleandoc(doc)}\n'auto' follows each RBM's own rule.",
    )


@estimator
class DBNTransformer(DeepModel, SampledModel):
    """Deep belief net: a stack of RBMs, each trained on the features of the one below.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    rbms_ : list of BernoulliRBM or GaussianRBM
        The layers. The first takes the user's rows; each other one takes the output of
        the one before, which is never rescaled.
    visible_units_ : str
    history_ : dict of lists
        The histories of the RBMs, under names such as 'layer0_reconstruction_error'.
    learning_rate_, batch_size_, weight_decay_ : list
        The values in use in each layer, with 'auto' resolved.
    n_iter_ : int
        The most epochs that any layer has had.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (`n_features_in_`,)
        Only after a fit on columns whose names are strings.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skdbn import DBNTransformer
    >>> dbn = DBNTransformer((64, 16), n_iter=5, random_state=0)
    >>> dbn.fit_transform(load_digits().data).shape
    (1797, 16)
    """

    _architecture = (*DeepModel._architecture, "variance")

    learning_rate: float | str | Sequence = per_layer_parameter(
        NON_NEGATIVE, "First step size: of SGD for a BernoulliRBM, of Adam for a GaussianRBM."
    )
    batch_size: int | str | Sequence = per_layer_parameter(integer(1), "Rows per update.")
    n_iter: int | str | Sequence = per_layer_parameter(integer(0), "Epochs for each layer.")
    weight_decay: float | str | Sequence = per_layer_parameter(
        NON_NEGATIVE, "The weights shrink by ``learning_rate * weight_decay`` per update."
    )
    hidden_units: str = parameter(
        default="bernoulli",
        rule=options("bernoulli", "rectified"),
        doc="""Binary hidden units, or Gaussian ones truncated at zero. An RBM on top of
        rectified units is a GaussianRBM.""",
    )
    propagate: str = parameter(
        default="mean",
        rule=options("mean", "sample"),
        doc="Train each layer on the means of the one below, or on fresh samples of it.",
    )
    input_range: Sequence[float] | None = input_range_parameter()
    variance: float | str = variance_parameter()

    def _fitted_sizes(self) -> list[int]:
        return [len(rbm.components_) for rbm in self.rbms_]

    def _rbm(self, layer: int, n_inputs: int) -> BaseRBM:
        """Return a layer's RBM, fitted if it has been, with today's parameters."""
        sizes, fitted = self._sizes(), getattr(self, "rbms_", [])
        below = self.hidden_units if layer else self.visible_units_
        kind = BernoulliRBM if below == "bernoulli" else GaussianRBM
        settings = {f.name: getattr(self, f.name) for f in parameters_of(kind) if f.kw_only}
        for name in _PER_LAYER:
            if is_sequence(values := settings[name]):
                if len(values) != len(sizes):
                    raise ValueError(f"{name} has {len(values)} values for {len(sizes)} layers.")
                settings[name] = values[layer]
            if settings[name] == "auto":
                del settings[name]
        seed = np.random.SeedSequence([self._state["seed"], layer]).generate_state(1)[0]
        settings |= {"random_state": int(seed), "n_components": sizes[layer]}
        if layer and kind is BernoulliRBM:
            settings["input_range"] = None

        rbm = kind(**settings)
        if layer < len(fitted):
            rbm._restore(fitted[layer]._learned())
        else:
            rbm._begin()
            rbm._check_architecture()
            rbm.n_features_in_ = n_inputs
            rbm._remember(scaling=Scaling.identity()._asdict(), fixed_scaling=layer > 0)
        shared = [
            "dtype",
            "rate_name",
            "budget",
            *([] if layer else ["statistics", "scaling", "frame"]),
        ]
        rbm._remember(**{key: self._state[key] for key in shared if key in self._state})
        if layer == 0 and hasattr(self, "feature_names_in_"):
            rbm.feature_names_in_ = self.feature_names_in_
        return rbm

    def _learn(self, run: Run, name: str = "pretraining") -> None:
        n_layers = len(self._sizes())
        self._output_layers(n_layers)
        with run.progress.task(name, n_layers) as progress:
            for layer in range(n_layers):
                rbm = self._rbm(layer, run.rows.width)

                def describe(snapshot: BaseRBM, layer: int = layer) -> dict[str, Any]:
                    return self._attributes_with(layer, snapshot)

                own = replace(progress, describe=progress.describe and describe)
                try:
                    rbm._learn(replace(run, progress=own), f"layer {layer}")
                finally:  # an interrupt leaves the RBM with its finished epochs
                    if rbm.__sklearn_is_fitted__():
                        self._restore(self._learned() | describe(rbm))
                if layer + 1 < n_layers:
                    validation = run.validation and self._lift(rbm, run.validation, False)
                    rows = self._lift(rbm, run.rows, self.propagate == "sample")
                    run = replace(run, rows=rows, validation=validation)

    def _attributes_with(self, layer: int, rbm: BaseRBM) -> dict[str, Any]:
        """Return the fitted attributes that follow when `rbm` takes its place."""
        rbms = list(getattr(self, "rbms_", []))
        rbms[layer : layer + 1] = [rbm]
        settings = ("learning_rate_", "batch_size_", "weight_decay_")
        return {name: [getattr(rbm, name) for rbm in rbms] for name in settings} | {
            "rbms_": rbms,
            "n_iter_": max(rbm.n_iter_ for rbm in rbms),
            "history_": {
                f"layer{number}_{name}": values
                for number, rbm in enumerate(rbms)
                for name, values in rbm.history_.items()
            },
        }

    def _lift(self, rbm: BaseRBM, rows: Rows, sample: bool) -> Rows:
        """Return what the layer above `rbm` learns from."""
        xp = rows.xp.spawn(2, rbm.n_iter_, rbm._state["seed"])
        machine = rbm._unscaled_machine(xp)
        if sample:
            return replace(
                rows.map(lambda V: machine.sample(1, [V]), machine.sizes[1]), random=True
            )
        return rows.map(lambda V: machine.mean(1, [V]), machine.sizes[1]).cached()

    def _layers(self, xp: Backend) -> list[Layer]:
        machines = [rbm._unscaled_machine(xp) for rbm in self.rbms_]
        return [lambda V, machine=machine: machine.mean(1, [V]) for machine in machines]  # type: ignore[misc]

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return the means of the hidden units in `output_layer`, by one pass upward.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        H : ndarray of shape (n_samples, n_features_out)
        """
        return self._map_layers(X, self._layers)

    def inverse_transform(self, H: ArrayLike) -> np.ndarray:
        """Pass means down from the output of `transform` to the units of the data.

        Parameters
        ----------
        H : array-like of shape (n_samples, n_features_out)
            With ``output_layer='all'``, the columns of the top layer are used.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
        """
        self._check_fitted()
        states = check_array(H, input_name="H")
        if states.shape[1] != self._n_features_out:
            raise ValueError(f"H has {states.shape[1]} columns, not {self._n_features_out}.")
        rbms = self.rbms_[: self._output_layers(len(self.rbms_)).stop]
        states = states[:, -len(rbms[-1].components_) :]
        for rbm in reversed(rbms):
            states = copy(rbm).set_params(device=self.device).inverse_transform(states)
        return states

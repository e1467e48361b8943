"""A stack of RBMs, trained one layer at a time."""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._backend import Array, Backend, get_backend
from .._core.public import public
from .base import Run
from .belief_net import UnlabeledBeliefNet
from .bernoulli_rbm import BernoulliRBM, input_range_parameter
from .dataset import precision
from .declaration import estimator, parameter, parameters_of
from .deep import DeepModel, Layer, lift_rows, upward_layers
from .gaps import complete_rows
from .rbm import BaseRBM
from .rules import AUTO, NON_NEGATIVE, Rule, integer, is_sequence, options, several
from .sampled import SampledModel
from .scaled_layer import variance_parameter
from .up_down import RATE_RULE, UpDownModel
from .visible_units import RBMS

_PER_LAYER = ("learning_rate", "batch_size", "n_iter", "weight_decay")
_STACKS = ("rbms_", "recognition_rbms_", "generative_rbms_")


def per_layer_parameter(rule: Rule, doc: str) -> Any:
    """Declare a parameter that takes one value for all RBMs, or one for each."""
    return parameter(
        default="auto",
        rule=rule | AUTO | Rule("one of these per layer", several(rule | AUTO).accepts),
        doc=f"{inspect.cleandoc(doc)}\n'auto' follows each RBM's own rule.",
    )


def layer_values(name: str, value: Any, n_layers: int) -> Sequence:
    """Return a per-layer parameter's value for each layer."""
    if not is_sequence(value):
        return [value] * n_layers
    if len(value) != n_layers:
        raise ValueError(f"{name} has {len(value)} values for {n_layers} layers.")
    return value


@public
@estimator
class DBNTransformer(UnlabeledBeliefNet, SampledModel):
    """Deep belief net: a stack of RBMs, each trained on the features of the one below.

    With Bernoulli hidden units it is also one generative model: the top RBM, and directed
    layers from there down to the data.

    Features learned from few rows can be faint. Let ``f`` be half the variance of binary units
    with their means, over their own variance. If it exceeds 1, the BernoulliRBM above them
    divides its automatic weight decay by ``f``, down to 0.003. It also multiplies its automatic
    rate by ``min(f, 2)``, up to 0.2, and runs that many times fewer automatic epochs.

    Parameters
    ----------
    $parameters

    Attributes
    ----------
    rbms_ : list of BernoulliRBM, GaussianRBM or MixedRBM
        The layers. The first takes the user's rows; each other one takes the output of
        the one before, which is never rescaled.
    recognition_rbms_, generative_rbms_ : list of estimators
        The layers for passes up and down: `rbms_`, unless up-down has tuned them.
    visible_units_ : str
    history_ : dict of lists
        The histories of the RBMs, under names such as 'layer0_reconstruction_error',
        and that of up-down under 'up_down_reconstruction_error'.
    learning_rate_, batch_size_, weight_decay_ : list
        The values in use in each layer, with 'auto' resolved.
    n_iter_ : int
        The most greedy epochs that any layer has had.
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
        NON_NEGATIVE, "First step size: of SGD for a BernoulliRBM, of Adam for the others."
    )
    batch_size: int | str | Sequence = per_layer_parameter(integer(1), "Rows per update.")
    n_iter: int | str | Sequence = per_layer_parameter(
        integer(0), "Epochs for each layer. Above the first, small data gets 130 in place of 200."
    )
    weight_decay: float | str | Sequence = per_layer_parameter(
        NON_NEGATIVE, "The weights shrink by ``learning_rate * weight_decay`` per update."
    )
    hidden_units: str = parameter(
        default="bernoulli",
        rule=options("bernoulli", "rectified"),
        doc="""Binary hidden units, or Gaussian ones truncated at zero. An RBM on top of
        rectified units is a GaussianRBM. `fit` does not learn its variances, but sets them to
        twice its inputs' mean variance, and at least 0.06.""",
    )
    propagate: str = parameter(
        default="mean",
        rule=options("mean", "sample"),
        doc="Train each layer on the means of the one below, or on fresh samples of it.",
    )
    up_down_n_iter: int = parameter(
        default=0,
        rule=integer(0),
        doc="""Epochs of up-down (contrastive wake-sleep) at the end of `fit`. It unties the
        weights, so from then on `warm_start` and `partial_fit` go on with up-down alone.""",
    )
    up_down_learning_rate: float | str = parameter(
        default="auto",
        rule=NON_NEGATIVE | AUTO,
        doc=f"First step size of Adam in up-down. {RATE_RULE}",
    )
    input_range: Sequence[float] | None = input_range_parameter()
    variance: float | str = variance_parameter()

    def _fitted_sizes(self) -> list[int]:
        return [len(rbm.components_) for rbm in self.rbms_]

    def _rbm(self, layer: int, n_inputs: int) -> BaseRBM:
        """Return a layer's RBM, fitted if it has been, with today's parameters."""
        sizes, fitted = self._sizes(), getattr(self, "rbms_", [])
        below = self.hidden_units if layer else self.visible_units_
        kind = RBMS["gaussian" if below == "rectified" else below]
        settings = {f.name: getattr(self, f.name) for f in parameters_of(kind) if f.kw_only}
        for name in _PER_LAYER:
            settings[name] = layer_values(name, settings[name], len(sizes))[layer]
            if settings[name] == "auto":
                del settings[name]
        seed = np.random.SeedSequence([self._state["seed"], layer]).generate_state(1)[0]
        settings |= {"random_state": int(seed), "n_components": sizes[layer]}
        if layer == len(sizes) - 1:
            settings["hidden_units"] = self._state.get("top_units") or self.hidden_units
        if layer and kind is BernoulliRBM:
            settings["input_range"] = None

        rbm = kind(**settings)
        if layer < len(fitted):
            rbm._restore(fitted[layer]._learned())
        else:
            rbm._begin_above(n_inputs)
            rbm._remember(fixed_scaling=layer > 0)
        shared = "dtype", "rate_name", "budget"
        rbm._remember(**{key: self._state[key] for key in shared if key in self._state})
        if layer == 0:
            self._share_inputs(rbm)
        if self._state.get("twin_ends") and kind is BernoulliRBM and len(sizes) > 1:
            rbm._remember(twin_layer={0: 0, len(sizes) - 1: 1}.get(layer))
        return rbm

    def _learn(self, run: Run) -> None:
        n_layers = len(self._sizes())
        self._output_layers(n_layers)
        if self.up_down_n_iter and (n_layers < 2 or self.hidden_units != "bernoulli"):
            raise ValueError("up_down_n_iter needs two or more layers of Bernoulli hidden_units.")
        untied = "up_down" in self._state
        with run.progress.task("pretraining", n_layers + bool(self.up_down_n_iter)) as progress:
            run = replace(run, progress=progress)
            if not untied:
                self._learn_greedily(run)
            if untied or (self.up_down_n_iter and not run.online):
                self._learn_up_down(run)

    def _train_part(self, part: Any, run: Run, name: str, describe: Any) -> None:
        """Train an inner model; `describe` gives the attributes that follow from it."""
        progress = replace(run.progress, describe=run.progress.describe and describe)
        try:
            part._learn(replace(run, progress=progress), name)
        finally:  # an interrupt leaves it with its finished epochs
            if part.__sklearn_is_fitted__():
                self._restore(self._learned() | describe(part))

    def _learn_greedily(self, run: Run) -> None:
        for layer in range(len(self._sizes())):
            if layer:
                run = lift_rows(self.rbms_[layer - 1], run, self.propagate == "sample")
            rbm = self._rbm(layer, run.rows.width)
            self._train_part(rbm, run, f"layer {layer}", partial(self._attributes_with, layer))

    def _learn_up_down(self, run: Run) -> None:
        tuner = UpDownModel(
            learning_rate=self.up_down_learning_rate,
            n_iter=self.up_down_n_iter,
            **{field.name: getattr(self, field.name) for field in parameters_of(SampledModel)},
        )
        start = {key: self._state[key] for key in ("seed", "dtype")}
        start["rate_name"] = "up_down_learning_rate"
        tuner._restore(
            {name: getattr(self, name) for name in _STACKS}
            | self._state.get("up_down", {"_state": start})
        )
        self._share_inputs(tuner)

        def describe(tuned: UpDownModel) -> dict[str, Any]:
            learned = tuned._learned()
            stacks = {name: learned.pop(name) for name in _STACKS}
            history = {f"up_down_{name}": values for name, values in tuned.history_.items()}
            return stacks | {
                "history_": self.history_ | history,
                "_state": self._state | {"up_down": learned},
            }

        self._train_part(tuner, complete_rows(self.rbms_[0], run), "up-down", describe)

    def _attributes_with(self, layer: int, rbm: BaseRBM) -> dict[str, Any]:
        """Return the fitted attributes that follow when `rbm` takes its place."""
        rbms = list(getattr(self, "rbms_", []))
        rbms[layer : layer + 1] = [rbm]
        settings = ("learning_rate_", "batch_size_", "weight_decay_")
        return {name: [getattr(rbm, name) for rbm in rbms] for name in settings} | {
            **dict.fromkeys(_STACKS, rbms),
            "n_iter_": max(rbm.n_iter_ for rbm in rbms),
            "history_": {
                f"layer{number}_{name}": values
                for number, rbm in enumerate(rbms)
                for name, values in rbm.history_.items()
            },
        }

    def _histories(self) -> dict[str, Any]:
        return self._layer_histories() | {"up-down": self._state.get("up_down", {}).get("history_")}

    def _layers(self, xp: Backend) -> list[Layer]:
        return upward_layers(xp, self.recognition_rbms_)

    def inverse_transform(self, H: ArrayLike) -> Any:
        """Pass means down from the output of `transform` to the units of the data.

        Parameters
        ----------
        H : array-like of shape (n_samples, n_features_out)
            With ``output_layer='all'``, the columns of the top layer are used.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
        """
        height, states = self._top_features(H)
        xp = get_backend(self.device, precision(states))
        machines = [rbm._machine(xp) for rbm in self.generative_rbms_[:height]]

        def descend(xp: Backend, rows: slice) -> Array:
            means = xp.asarray(states[rows])
            for machine in reversed(machines):
                means = machine.mean(0, [None, means])
            return means

        return self.generative_rbms_[0]._map_outputs(xp, descend, len(states), self._widest())

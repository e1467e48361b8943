"""A stack of public RBMs: how it is trained layer by layer, and the attributes that hold it."""

from collections.abc import Sequence
from copy import copy
from dataclasses import fields, replace
from typing import Any

import numpy as np

from .._base.deep import Deep
from .._base.estimator import Seed
from .._base.rules import is_sequence
from .._data.codec import Visible
from .._fitting import defaults
from .._fitting.defaults import Budget
from .._fitting.rbms import RBMSettings, train_rbm
from .._fitting.run import Run, draw_seed, gather
from .._fitting.stacks import features_of, recoded
from .._models.machine import (
    Layer,
    MachineModel,
)
from .._models.stack import StackModel
from ..rbm.bernoulli import BernoulliRBM
from ..rbm.gaussian import GaussianRBM
from ..rbm.mixed import MixedRBM

_RBMS: dict[str, Any] = {"bernoulli": BernoulliRBM, "gaussian": GaussianRBM, "mixed": MixedRBM}
_PER_LAYER = ("learning_rate", "batch_size", "n_iter", "weight_decay")


def layer_values(name: str, value: Any, n_layers: int) -> Sequence:
    """Return a per-layer parameter's value for each layer."""
    if not is_sequence(value):
        return [value] * n_layers
    if len(value) != n_layers:
        raise ValueError(f"{name} has {len(value)} values for {n_layers} layers.")
    return value


def layers_for(dbn: Any, run: Run, top_units: str | None = None) -> list[Any]:
    """Return the unfitted RBMs that a DBNTransformer asks for."""
    sizes, rbms = np.ravel(dbn.hidden_layer_sizes).tolist(), []
    kind = run.codec.kind
    for layer, size in enumerate(sizes):
        if layer:
            kind = "bernoulli" if dbn.hidden_units == "bernoulli" else "gaussian"
        settings = {own.name: getattr(dbn, own.name, None) for own in fields(_RBMS[kind])}
        for name in _PER_LAYER:
            settings[name] = layer_values(name, settings[name], len(sizes))[layer]
        layer_seed = np.random.SeedSequence([run.seed, layer]).generate_state(1)[0]
        settings |= {"n_components": size, "random_state": int(layer_seed)}
        if kind != "bernoulli":  # the layers above can use only what the features carry
            settings["covariance"] = "diagonal"
        if top_units and layer == len(sizes) - 1:
            settings["hidden_units"] = top_units
        if layer and kind == "bernoulli":
            settings["input_range"] = 0, 1
        elif layer:  # were these variances to fall, the features would grow without bound
            settings["variance"] = 1.0 if dbn.variance == "learn" else dbn.variance
        if kind != "bernoulli" and (layer or run.gaps) and dbn.sampler == "auto":
            settings["sampler"] = "cd"  # lasting chains of one step would run off
        rbms.append(_RBMS[kind](**settings))
    return rbms


def train_layers(
    rbms: list[Any],
    run: Run,
    earlier: Sequence[Layer],
    budgets: Sequence[Budget],
    sample: bool,
    rate_name: str,
) -> list[Any]:
    """Fit each RBM to the features of the one below, going on from any `earlier` ones.

    Each ends as the model that its own `fit` would give on those features.
    """
    done: list[Any] = []
    with run.progress.task("pretraining", len(rbms)) as progress:
        for layer, (rbm, budget) in enumerate(zip(rbms, budgets, strict=True)):
            before = earlier[layer].model_ if layer < len(earlier) else None
            if layer:
                run = features_of(done[-1].model_, run, sample)
                kind = "bernoulli" if isinstance(rbm, BernoulliRBM) else "gaussian"
                visible = gather(Visible, rbm, visible_units=kind)
                run = recoded(run, visible, before.codec if before else None)

            def stack_with(model: MachineModel, rbm: Any = rbm, budget: Budget = budget) -> list:
                return [*done, as_fitted(rbm, model, budget), *earlier[len(done) + 1 :]]

            rules, phase = defaults.RBMS[run.codec.kind], f"layer {layer}"
            settings = RBMSettings.of(rbm, rules, budget=budget, phase=phase, rate_name=rate_name)
            seed = before.seed if before else draw_seed(rbm.random_state)
            own_run = replace(run, seed=seed, progress=progress.of_part(stack_with))
            done.append(as_fitted(rbm, train_rbm(settings, own_run, before), budget))
    return done


def as_fitted(estimator: Any, model: MachineModel, budget: Budget) -> Any:
    """Copy an inner estimator, with its model and with what a `budget` made of 'auto'."""
    fitted = copy(estimator)
    fitted.model_ = model
    would_search = isinstance(fitted, GaussianRBM | MixedRBM)
    if (budget != defaults.UNLIMITED or would_search) and fitted.n_iter == "auto":
        fitted.n_iter, fitted.batch_size = fitted.n_iter_, fitted.batch_size_
    return fitted


class Stack(Deep[StackModel]):
    """An estimator whose model is a stack."""

    def _store(self, model: StackModel) -> StackModel:
        self.rbms_: list[Any] = model.rbms
        self.recognition_rbms_: list[Any] = model.recognition
        self.generative_rbms_: list[Any] = model.generative
        return replace(model, rbms=[], recognition=[], generative=[])

    def _restored(self, rest: StackModel) -> StackModel:
        layers = self.rbms_, self.recognition_rbms_, self.generative_rbms_
        return StackModel(rest.codec, rest.seed, *layers, rest.up_down)

    def _seed(self, random_state: Seed) -> int:
        """Draw a seed for one call: by default the next of the top RBM's own."""
        self._check_fitted()
        own = self.generative_rbms_[-1].random_state_
        return draw_seed(own if random_state is None else random_state)

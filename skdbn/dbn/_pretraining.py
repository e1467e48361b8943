"""Pretraining through a `pretrainer`: who owns which setting, frozen stacks, and caching."""

import os
from collections.abc import Callable
from copy import copy, deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_memory

from .._base.declaration import check_parameters
from .._base.rules import as_list
from .._data.codec import Visible
from .._fitting.defaults import Budget
from .._fitting.machines import Sampling
from .._fitting.run import Data, draw_seed, gather, held_out_share
from .._fitting.stacks import train_up_down
from .._models.net import NetModel
from .._models.stack import StackModel
from .._models.training import Training
from ._stack import layers_for, train_layers
from .stacked_autoencoder import StackedAutoencoder, train_autoencoders, untrained
from .transformer import DBNTransformer, up_down_settings

#: The pretrainer's parameters that the outer estimator sets, with their outer names.
OWNED = {
    "hidden_layer_sizes": "hidden_layer_sizes",
    "visible_units": "visible_units",
    "column_types": "column_types",
    "hidden_units": "hidden_units",
    "n_iter": "pretrain_n_iter",
    "learning_rate": "pretrain_learning_rate",
}
#: Those that it sets too, but that have no bearing on a fitted pretrainer.
_OF_ANY_FIT = {name: name for name in ("random_state", "device", "output_layer", "verbose")}


def with_pretrainer(outer: Any, params: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments of `set_params`, with a pretrainer if they set one's parameters."""
    nested = any(name.startswith("pretrainer__") for name in params)
    lacking = nested and params.get("pretrainer", outer.pretrainer) is None
    return params | {"pretrainer": DBNTransformer()} if lacking else params


def frozen_pretrainer(outer: Any) -> Any:
    """Return the estimator inside a frozen `pretrainer`, or else None."""
    return outer.pretrainer.estimator if isinstance(outer.pretrainer, FrozenEstimator) else None


def visible_of(
    outer: Any, *frozen_kinds: type, pretrainers: tuple[type, ...] = (DBNTransformer,)
) -> Visible:
    """Check the `pretrainer`, and return what it and the outer estimator ask of the first layer."""
    if isinstance(frozen_pretrainer(outer), (*pretrainers, *frozen_kinds)):
        return Visible(frozen=outer.pretrainer.estimator.model_.codec)
    if not (outer.pretrainer is None or isinstance(outer.pretrainer, pretrainers)):
        kinds = " or a ".join(kind.__name__ for kind in pretrainers)
        raise ValueError(f"pretrainer must be a {kinds}, frozen or not, got {outer.pretrainer!r}.")
    return gather(Visible, outer, input_range=getattr(outer.pretrainer, "input_range", None))


def pretrain(
    outer: Any, data: Data, budget: Budget, top_units: str | None = None, **changes: Any
) -> list[Any]:
    """Return the RBMs for an outer estimator, of whose settings some may have `changes`."""
    settings = _owned(outer) | changes
    if frozen := frozen_pretrainer(outer):
        return frozen_copy(outer, frozen, settings, OWNED).recognition_rbms_
    dbn = _pretrainer(outer, settings).set_params(random_state=data.seed, device=outer.device)
    key = dbn.get_params(), budget, top_units
    return cached(outer, key, data, partial(_train_stack, dbn, budget, top_units))


def _train_stack(dbn: Any, budget: Budget, top_units: str | None, data: Data) -> list[Any]:
    data = replace(data, seed=draw_seed(dbn.random_state))
    run = data.run(held_out_share(dbn))
    rbms = layers_for(dbn, run, top_units)
    sample, budgets = dbn.propagate == "sample", [budget] * len(rbms)
    rbms = train_layers(rbms, run, [], budgets, sample, "pretrain_learning_rate")
    if not dbn.up_down_n_iter:
        return rbms
    stack, sampling = StackModel.tied(data.codec, data.seed, rbms), gather(Sampling, dbn)
    return train_up_down(stack, up_down_settings(dbn), sampling, None, run).recognition


def pretrain_autoencoders(
    outer: Any, data: Data, budget: Budget, top_units: str | None = None
) -> NetModel | None:
    """Return the net that a StackedAutoencoder has pretrained; None for any other start."""
    frozen = frozen_pretrainer(outer)
    if not isinstance(frozen or outer.pretrainer, StackedAutoencoder) or skips_pretraining(outer):
        return None
    if frozen:
        net = frozen_copy(outer, frozen, _owned(outer), OWNED).model_
    else:
        stack = _pretrainer(outer, _owned(outer))
        stack.set_params(random_state=data.seed, device=outer.device)
        key = stack.get_params(), budget, top_units
        net = cached(
            outer, key, data, partial(_train_autoencoders, stack, budget, top_units)
        ).model_
    return replace(net, codec=data.codec, seed=data.seed, training=Training())


def _train_autoencoders(stack: Any, budget: Budget, top_units: str | None, data: Data) -> Any:
    data, fitted = replace(data, seed=draw_seed(stack.random_state)), copy(stack)
    names = {"phase": "pretraining", "rate_name": "pretrain_learning_rate"}
    start = untrained(stack, data, top_units)
    fitted.model_ = train_autoencoders(stack, data, start, budget=budget, **names)
    return fitted


def skips_pretraining(outer: Any) -> bool:
    """Tell whether an estimator is to start from random weights; then check its pretrainer."""
    if skips := _same(outer.pretrain_n_iter, 0) and not frozen_pretrainer(outer):
        _pretrainer(outer, _owned(outer))
    return skips


def _owned(outer: Any) -> dict[str, Any]:
    return {inner: _value(outer, name) for inner, name in OWNED.items()}


def _value(outer: Any, name: str) -> Any:
    return getattr(outer, name, "bernoulli")  # some estimators have no choice of hidden_units


def _same(first: Any, second: Any) -> bool:
    return as_list(first) == as_list(second)


def _is_set(model: Any, name: str) -> bool:
    return not _same(getattr(model, name), getattr(type(model), name))


def _pretrainer(outer: Any, settings: dict[str, Any]) -> Any:
    """Return the pretrainer with the outer estimator's settings, none of which it may oppose."""
    if outer.pretrainer is None:
        return DBNTransformer(**settings)
    dbn = clone(outer.pretrainer)
    for inner, name in (OWNED | _OF_ANY_FIT).items():
        own = getattr(dbn, inner)
        if _is_set(dbn, inner) and not _same(own, settings.get(inner, _value(outer, name))):
            raise ValueError(
                f"pretrainer__{inner}={own!r} conflicts with {name}={_value(outer, name)!r}. "
                f"Set {name} alone."
            )
    check_parameters(dbn.set_params(**settings, output_layer=-1, verbose=0))
    return dbn


def frozen_copy(outer: Any, frozen: Any, settings: dict[str, Any], names: dict[str, str]) -> Any:
    """Return a copy of a frozen model, unless a setting, known outside by `names`, opposes it."""
    for inner, name in names.items():
        fitted = frozen.visible_units_ if inner == "visible_units" else _value(frozen, inner)
        if _same(settings[inner], fitted):
            continue
        if not hasattr(outer, name):
            raise ValueError(f"The frozen pretrainer's {inner} must be {settings[inner]!r}.")
        if _is_set(outer, name):
            raise ValueError(
                f"{name}={getattr(outer, name)!r} conflicts with the frozen pretrainer's "
                f"{inner}={fitted!r}. Leave {name} at its default."
            )
    return deepcopy(frozen).set_params(device=outer.device)


class _Unfinished(Exception):
    """Carries the result of an interrupted fit past the cache."""


def _train(train: Callable[[Data], Any], data: Data, key: Any) -> Any:
    result = train(data)
    if data.progress.report.interrupted:
        raise _Unfinished(result)
    return result


def cached(outer: Any, key: tuple, data: Data, train: Callable[[Data], Any]) -> Any:
    """Train on a whole pass of the inputs, unless the estimator's `memory` has the result.

    `key` holds the parameters of the model that is trained, and whatever else sets it apart.
    """
    data = replace(data, online=False, progress=data.progress.of_part(None))
    parameters, *others = key
    if outer.random_state is None:  # any seed will do, as in a cached Pipeline
        parameters = parameters | {"random_state": None}
    memory = os.fspath(outer.memory) if isinstance(outer.memory, os.PathLike) else outer.memory
    remembered = check_memory(memory).cache(_train, ignore=["train", "data"])
    try:
        return remembered(
            train, data, (parameters, others, data.codec, data.train, data.validation)
        )
    except _Unfinished as unfinished:
        return unfinished.args[0]

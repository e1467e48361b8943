"""Pretraining through an inner DBNTransformer: who owns which setting, and caching."""

import os
from collections.abc import Sequence
from copy import copy, deepcopy
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_memory

from .dataset import Dataset
from .dbn_transformer import DBNTransformer, per_layer_parameter
from .declaration import check_parameters, estimator, parameter
from .deep import DeepModel
from .progress import Progress
from .rules import NON_NEGATIVE, NONE, Rule, integer
from .trained import TrainedModel

#: The pretrainer's parameters that the outer estimator sets, with their outer names.
_OWNED = {
    "hidden_layer_sizes": "hidden_layer_sizes",
    "visible_units": "visible_units",
    "hidden_units": "hidden_units",
    "n_iter": "pretrain_n_iter",
    "learning_rate": "pretrain_learning_rate",
    "random_state": "random_state",
    "device": "device",
    "output_layer": "output_layer",
    "verbose": "verbose",
}


def _is_pretrainer(value: Any) -> bool:
    inner = value.estimator if isinstance(value, FrozenEstimator) else value
    return isinstance(inner, DBNTransformer)


def _same(first: Any, second: Any) -> bool:
    return np.ravel(first).tolist() == np.ravel(second).tolist()


def _is_set(model: Any, name: str) -> bool:
    return not _same(getattr(model, name), getattr(type(model), name))


def _fit_stack(
    stack: DBNTransformer, data: Dataset, validation: Dataset | None, key: Any, progress: Progress
) -> DBNTransformer:
    """Fit a prepared stack. A cache knows it by `key`."""
    stack._fit_dataset(data, validation, progress, online=False)
    return stack


@estimator
class PretrainedModel(DeepModel, TrainedModel):
    """A deep model that starts from a stack of RBMs."""

    #: The units of the stack's last layer, if they are not `hidden_units`.
    _top_units: ClassVar[str | None] = None
    _n_phases: ClassVar[int] = 2
    #: Whether there is no model without an RBM for each layer.
    _needs_rbms: ClassVar[bool] = False

    pretrain_n_iter: int | str | Sequence = per_layer_parameter(
        integer(0),
        """Epochs of pretraining for each layer, of which 'auto' makes at most 40, or 3,000
        updates; 0 starts from random weights.""",
    )
    pretrain_learning_rate: float | str | Sequence = per_layer_parameter(
        NON_NEGATIVE, "The `learning_rate` of :class:`DBNTransformer`."
    )
    pretrainer: Any = parameter(
        default=None,
        rule=Rule("DBNTransformer, frozen or not", _is_pretrainer) | NONE,
        doc="""Carries the other settings of pretraining; ``pretrainer__sampler`` and the like
        can be set even when it is None. A setting that this estimator has too must not
        conflict. Inside a ``FrozenEstimator`` it is used as fitted, and supplies the
        architecture and the scaling. A first `partial_fit` pretrains on its chunk.""",
    )
    memory: Any = parameter(
        default=None,
        rule=Rule(
            "path, joblib.Memory", lambda v: isinstance(v, str | os.PathLike) or hasattr(v, "cache")
        )
        | NONE,
        doc="Caches pretraining, so that a grid over fine-tuning pretrains once per fold.",
    )

    def set_params(self, **params: Any) -> Self:
        """Set parameters; those of the pretrainer even when it is None.

        A new `device` also reaches the RBMs in `rbms_`.
        """
        nested = any(name.startswith("pretrainer__") for name in params)
        if nested and params.get("pretrainer", self.pretrainer) is None:
            params["pretrainer"] = DBNTransformer()
        return super().set_params(**params)

    def _input_range(self) -> Sequence[float] | None:
        return None if self.pretrainer is None else self.pretrainer.input_range

    def _fit_dataset(
        self, data: Dataset, validation: Dataset | None, progress: Progress, online: bool
    ) -> None:
        with progress.task("fit", self._n_phases) as phases:
            if self.__sklearn_is_fitted__():
                self._learn_scaling(data)
            else:
                try:
                    self._pretrain(data, validation, replace(phases, describe=None))
                except KeyboardInterrupt:
                    needed = len(self._sizes()) if self._needs_rbms else 1
                    if len(getattr(self, "rbms_", [])) >= needed:  # keep them, and be able to go on
                        untuned = copy(self).set_params(n_iter=0)
                        untuned._learn(self._run(data, validation, phases, online=False))
                        self._restore(untuned._learned())
                    raise
            self._output_layers(len(self._fitted_sizes()))
            self._learn(self._run(data, validation, phases, online), "fine-tuning")

    def _fitted_sizes(self) -> list[int]:
        return self._state["sizes"]

    def _pretrain(self, data: Dataset, validation: Dataset | None, progress: Progress) -> None:
        """Set `rbms_`, and the architecture and scaling that go with them."""
        if isinstance(self.pretrainer, FrozenEstimator):
            self._adopt(self._frozen_stack())
            self._remember(fixed_scaling=True)
            return
        stack = self._prepared_stack()
        if _same(self.pretrain_n_iter, 0) and not self._needs_rbms:
            stack._learn_scaling(data)
            self._adopt(stack)
            return
        key = {**stack.get_params(), "frame": self._state.get("frame"), "top": self._top_units}
        if self.random_state is None:  # any seed will do, as in a cached Pipeline
            del key["random_state"]
        memory = os.fspath(self.memory) if isinstance(self.memory, os.PathLike) else self.memory
        fit = check_memory(memory).cache(_fit_stack, ignore=["stack", "progress"])
        unlabeled = [part and replace(part, y=None, labeled=None) for part in (data, validation)]
        try:
            stack = fit(stack, *unlabeled, key, progress)
        finally:  # an interrupt leaves the stack with its finished epochs
            if stack.__sklearn_is_fitted__():
                self._adopt(stack)

    def _stack_settings(self) -> dict[str, Any]:
        return {inner: getattr(self, outer) for inner, outer in _OWNED.items()}

    def _prepared_stack(self) -> DBNTransformer:
        """Return the pretrainer with this estimator's settings, about to be fitted."""
        stack = DBNTransformer() if self.pretrainer is None else clone(self.pretrainer)
        settings = self._stack_settings()
        for inner, value in settings.items():
            if _is_set(stack, inner) and not _same(getattr(stack, inner), value):
                raise ValueError(
                    f"pretrainer__{inner}={getattr(stack, inner)!r} conflicts with "
                    f"{_OWNED[inner]}={getattr(self, _OWNED[inner])!r}. Set {_OWNED[inner]} alone."
                )
        settings |= {"random_state": self._state["seed"], "output_layer": -1, "verbose": 0}
        check_parameters(stack.set_params(**settings))
        stack._begin()
        stack._remember(
            rate_name="pretrain_learning_rate", budget=(3000, 40), dtype=self._state["dtype"]
        )
        stack._remember(top_units=self._top_units, frame=self._state.get("frame"))
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(self, name):
                setattr(stack, name, getattr(self, name))
        return stack

    def _frozen_stack(self) -> DBNTransformer:
        stack = deepcopy(self.pretrainer.estimator)
        stack._check_fitted()
        for inner in (
            "hidden_layer_sizes",
            "visible_units",
            "hidden_units",
            "n_iter",
            "learning_rate",
        ):
            outer, fitted = _OWNED[inner], getattr(stack, inner)
            fitted = stack.visible_units_ if inner == "visible_units" else fitted
            if _is_set(self, outer) and not _same(self._stack_settings()[inner], fitted):
                raise ValueError(
                    f"{outer}={getattr(self, outer)!r} conflicts with the frozen pretrainer's "
                    f"{inner}={fitted!r}. Leave {outer} at its default."
                )
        names = [getattr(model, "feature_names_in_", None) for model in (self, stack)]
        renamed = not (names[0] is None or names[1] is None or _same(*names))
        if renamed or stack.n_features_in_ != self.n_features_in_:
            raise ValueError(
                f"X's {self.n_features_in_} features are not the {stack.n_features_in_} that "
                "the frozen pretrainer was fitted on, in the same order."
            )
        return stack

    def _adopt(self, stack: DBNTransformer) -> None:
        self.rbms_ = getattr(stack.set_params(device=self.device), "recognition_rbms_", [])
        self.visible_units_ = stack.visible_units_
        self._remember(
            sizes=stack._sizes(),
            hidden_units=stack.hidden_units,
            statistics=stack._state["statistics"],
            scaling=stack._state["scaling"],
        )

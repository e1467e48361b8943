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

from .base import as_list
from .dataset import Dataset
from .dbn_transformer import DBNTransformer, per_layer_parameter
from .declaration import check_parameters, estimator, parameter
from .deep import DeepModel
from .progress import Progress
from .reading import ReadingModel
from .rules import NON_NEGATIVE, NONE, Rule, integer
from .trained import TrainedModel

#: The pretrainer's parameters that the outer estimator sets, with their outer names.
_OWNED = {
    "hidden_layer_sizes": "hidden_layer_sizes",
    "visible_units": "visible_units",
    "column_types": "column_types",
    "hidden_units": "hidden_units",
    "n_iter": "pretrain_n_iter",
    "learning_rate": "pretrain_learning_rate",
    "random_state": "random_state",
    "device": "device",
    "output_layer": "output_layer",
    "verbose": "verbose",
}
#: Those of them that have no bearing on a fitted pretrainer.
_OF_ANY_FIT = ("random_state", "device", "output_layer", "verbose")


def pretrainer_parameter(*frozen_kinds: type) -> Any:
    """Declare `pretrainer`, which may also be a frozen model of some other kinds."""

    def accepts(value: Any) -> bool:
        if isinstance(value, FrozenEstimator):
            return isinstance(value.estimator, (DBNTransformer, *frozen_kinds))
        return isinstance(value, DBNTransformer)

    others = "".join(f" or frozen {kind.__name__}" for kind in frozen_kinds)
    return parameter(
        default=None,
        rule=Rule(f"DBNTransformer, frozen or not{others}", accepts) | NONE,
        doc="""Carries the other settings of pretraining; ``pretrainer__sampler`` and the like
        can be set even when it is None. A setting that this estimator has too must not
        conflict. Inside a ``FrozenEstimator`` it is used as fitted, and supplies the
        architecture and the scaling. A first `partial_fit` pretrains on its chunk.""",
    )


def longer_pretraining_parameter() -> Any:
    """Declare `pretrain_n_iter` for a model that keeps to `longer_budget`."""
    return per_layer_parameter(
        integer(0),
        """Epochs of pretraining for each layer; 0 starts from random weights. 'auto' makes at
        most 3,000 updates, and at most ``5 * n_features`` epochs, kept within 40 to 200.""",
    )


def longer_budget(n_features: int) -> dict[str, tuple[int, int]]:
    """Limit pretraining where no backpropagation follows to wake an undertrained layer."""
    return {"budget": (3000, min(max(5 * n_features, 40), 200))}


def _same(first: Any, second: Any) -> bool:
    return as_list(first) == as_list(second)


def _is_set(model: Any, name: str) -> bool:
    return not _same(getattr(model, name), getattr(type(model), name))


def _fit_stack(
    stack: Any, data: Dataset, validation: Dataset | None, key: Any, progress: Progress
) -> Any:
    """Fit a prepared stack. A cache knows it by `key`."""
    stack._fit_dataset(data, validation, progress, online=False)
    return stack


@estimator
class PretrainedModel(DeepModel, TrainedModel):
    """A deep model that starts from a stack of RBMs."""

    _n_phases: ClassVar[int] = 2
    _last_phase: ClassVar[str] = "fine-tuning"

    pretrain_n_iter: int | str | Sequence = per_layer_parameter(
        integer(0),
        """Epochs of pretraining for each layer, of which 'auto' makes at most 40, or 3,000
        updates; 0 starts from random weights.""",
    )
    pretrain_learning_rate: float | str | Sequence = per_layer_parameter(
        NON_NEGATIVE, "The `learning_rate` of :class:`DBNTransformer`."
    )
    pretrainer: Any = pretrainer_parameter()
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
        with progress.task(type(self).__name__, self._n_phases) as phases:
            if self.__sklearn_is_fitted__():
                self._learn_scaling(data)
            else:
                try:
                    self._pretrain(data, validation, replace(phases, describe=None))
                except KeyboardInterrupt:
                    if self._can_be_tuned():  # keep what there is, and be able to go on
                        untuned = copy(self).set_params(n_iter=0)
                        untuned._learn(self._run(data, validation, phases, online=False))
                        self._restore(untuned._learned())
                    raise
            self._output_layers(len(self._fitted_sizes()))
            self._learn(self._run(data, validation, phases, online), self._last_phase)

    def _fitted_sizes(self) -> list[int]:
        return self._state["sizes"]

    def _upward_weights(self) -> list[np.ndarray]:
        first, *upper = self.coefs_[: len(self._fitted_sizes())]
        return [first[: self._n_visible], *upper]

    def _histories(self) -> dict[str, Any]:
        return self._layer_histories() | {self._last_phase: self.history_}

    def _can_be_tuned(self) -> bool:
        """Tell whether an interrupted pretraining got far enough to give a model."""
        return len(getattr(self, "rbms_", [])) >= len(self._sizes())

    def _skips_pretraining(self) -> bool:
        return _same(self.pretrain_n_iter, 0)

    def _uses_frozen(self) -> bool:
        """Tell whether `pretrainer` is all the pretraining that there is to do."""
        return isinstance(self.pretrainer, FrozenEstimator)

    def _learn_columns(self, X: Any, online: bool) -> None:
        if not isinstance(self.pretrainer, FrozenEstimator):
            return super()._learn_columns(X, online)
        self.pretrainer.estimator._check_fitted()
        ReadingModel._learn_columns(self, X, online)
        if table := self.pretrainer.estimator._table():
            self._remember(table=table._asdict())

    def _pretrain(self, data: Dataset, validation: Dataset | None, progress: Progress) -> None:
        """Set `rbms_`, and the architecture and scaling that go with them."""
        if self._uses_frozen():
            self._adopt(self._frozen_stack())
            return
        stack = self._prepared_stack()
        if self._skips_pretraining():
            stack._learn_scaling(data)
            self._adopt(stack)
            return
        key = {**stack.get_params(), **stack._state, "kind": type(stack).__name__}
        if self.random_state is None:  # any seed will do, as in a cached Pipeline
            del key["random_state"], key["seed"]
        memory = os.fspath(self.memory) if isinstance(self.memory, os.PathLike) else self.memory
        fit = check_memory(memory).cache(_fit_stack, ignore=["stack", "progress"])
        unlabeled = [part and replace(part, y=None, labeled=None) for part in (data, validation)]
        try:
            stack = fit(stack, *unlabeled, key, progress)
        finally:  # an interrupt leaves the stack with its finished epochs
            if stack.__sklearn_is_fitted__():
                self._adopt(stack)

    def _owned_settings(self) -> dict[str, str]:
        """Return the inner model's parameters that this one sets, with their outer names."""
        return _OWNED

    def _stack_settings(self) -> dict[str, Any]:
        return {inner: getattr(self, outer) for inner, outer in self._owned_settings().items()}

    def _unfitted_stack(self) -> Any:
        """Return the pretrainer with this estimator's settings."""
        stack = DBNTransformer() if self.pretrainer is None else clone(self.pretrainer)
        settings = self._stack_settings()
        for inner, value in settings.items():
            if _is_set(stack, inner) and not _same(getattr(stack, inner), value):
                raise ValueError(
                    f"pretrainer__{inner}={getattr(stack, inner)!r} conflicts with "
                    f"{_OWNED[inner]}={getattr(self, _OWNED[inner])!r}. Set {_OWNED[inner]} alone."
                )
        return stack.set_params(**settings)

    def _stack_state(self) -> dict[str, Any]:
        """Return what the inner model must know of its part in this one."""
        return {"rate_name": "pretrain_learning_rate", "budget": (3000, 40)}

    def _prepared_stack(self) -> Any:
        """Return the inner model, about to be fitted."""
        stack = self._unfitted_stack()
        stack.set_params(random_state=self._state["seed"], output_layer=-1, verbose=0)
        check_parameters(stack)
        stack._begin()
        stack._remember(**self._stack_state(), online_start=self._state.get("online_start"))
        self._share_inputs(stack)
        return stack

    def _frozen_stack(self) -> Any:
        stack, settings = deepcopy(self.pretrainer.estimator), self._stack_settings()
        for inner, outer in self._owned_settings().items():
            fitted = stack.visible_units_ if inner == "visible_units" else getattr(stack, inner)
            if (
                inner not in _OF_ANY_FIT
                and _is_set(self, outer)
                and not _same(settings[inner], fitted)
            ):
                raise ValueError(
                    f"{outer}={getattr(self, outer)!r} conflicts with the frozen pretrainer's "
                    f"{inner}={fitted!r}. Leave {outer} at its default."
                )
        if self.hidden_units != stack.hidden_units and "hidden_units" not in self.get_params():
            raise ValueError(f"The frozen pretrainer's hidden_units must be {self.hidden_units!r}.")
        names = [getattr(model, "feature_names_in_", None) for model in (self, stack)]
        renamed = not (names[0] is None or names[1] is None or _same(*names))
        if renamed or stack.n_features_in_ != self.n_features_in_:
            raise ValueError(
                f"X's {self.n_features_in_} features are not the {stack.n_features_in_} that "
                "the frozen pretrainer was fitted on, in the same order."
            )
        return stack

    def _adopt(self, stack: Any) -> None:
        self.rbms_ = getattr(stack.set_params(device=self.device), "recognition_rbms_", [])
        self.visible_units_ = stack.visible_units_
        learned = {"statistics", "scaling", "column_types", "ties"} & set(stack._state)
        self._remember(sizes=stack._sizes(), hidden_units=stack.hidden_units)
        self._remember(**{key: stack._state[key] for key in learned})
        if isinstance(self.pretrainer, FrozenEstimator):
            self._remember(fixed_scaling=True)

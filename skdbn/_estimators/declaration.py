"""Declaring each parameter once: its default, its rule and its documentation."""

import dataclasses
import inspect
import string
import textwrap
from typing import Any, TypeVar, dataclass_transform

from .rules import Rule

Estimator = TypeVar("Estimator")
_ATTRIBUTES = """\
learning_rate_, batch_size_, weight_decay_
    The values in use, with 'auto' resolved.
n_iter_ : int
    Epochs so far; a call of `partial_fit` counts as one.
n_features_in_ : int
feature_names_in_ : ndarray of shape (`n_features_in_`,)
    Only after a fit on columns whose names are strings."""


def parameter(*, default: Any, rule: Rule, doc: str, kw_only: bool = True) -> Any:
    """Declare a constructor parameter in the body of an `estimator` class."""
    return dataclasses.field(default=default, kw_only=kw_only, metadata={"rule": rule, "doc": doc})


def parameters_of(model: Any) -> list[dataclasses.Field]:
    """Return the parameters that an estimator or its class declares or inherits."""
    return sorted(dataclasses.fields(model), key=lambda field: field.kw_only is True)


@dataclass_transform(eq_default=False, kw_only_default=True, field_specifiers=(parameter,))
def estimator(cls: type[Estimator]) -> type[Estimator]:
    """Write a class's ``__init__``, and the shared parts of its docstring."""
    cls = dataclasses.dataclass(cls, eq=False, repr=False, match_args=False)
    # get_params inspects it on every call, and inspecting anew is slow.
    cls.__init__.__signature__ = inspect.signature(cls.__init__)  # type: ignore[attr-defined]
    entries = (
        f"{field.name} : {field.metadata['rule'].words}, default={field.default!r}\n"
        + textwrap.indent(inspect.cleandoc(field.metadata["doc"]), "    ")
        for field in parameters_of(cls)
    )
    template = string.Template(inspect.cleandoc(cls.__doc__ or ""))
    cls.__doc__ = template.substitute(parameters="\n\n".join(entries), attributes=_ATTRIBUTES)
    return cls


def check_parameters(model: Any) -> None:
    """Raise a ValueError for the first parameter that breaks its rule."""
    for field in dataclasses.fields(model):
        if (value := getattr(model, field.name)) is not field.default:
            field.metadata["rule"].check(field.name, value)

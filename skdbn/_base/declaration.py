"""Writing an estimator's ``__init__`` and its list of parameters from the fields of its class."""

import dataclasses
import inspect
import string
import textwrap
from typing import Any, dataclass_transform

from .._fitting.defaults import Defaults
from .parameters import PARAMETERS, Parameter
from .rules import Rule

_ATTRIBUTES = """\
learning_rate_, batch_size_, weight_decay_
    The values in use, with 'auto' resolved.
n_iter_ : int
    Epochs so far; a call of `partial_fit` counts as one.
n_features_in_ : int
feature_names_in_ : ndarray of shape (`n_features_in_`,)
    Only after a fit on columns whose names are strings."""


def parameter(*, default: Any, rule: Rule | None = None, doc: str | None = None) -> Any:
    """Declare a parameter whose rule or documentation is not the one in `PARAMETERS`."""
    return dataclasses.field(default=default, metadata={"rule": rule, "doc": doc})


def _described(field: dataclasses.Field, defaults: Defaults | None = None) -> Parameter:
    own = {key: value for key, value in field.metadata.items() if value is not None}
    if field.name not in PARAMETERS:
        return Parameter(**own)
    common = PARAMETERS[field.name]
    if field.default == "auto" and (auto := getattr(defaults, field.name, None)):
        common = common._replace(doc=f"{common.doc} {auto.words}")
    return common._replace(**own)


def _entry(field: dataclasses.Field, defaults: Defaults | None) -> str:
    rule, doc = _described(field, defaults)
    text = textwrap.fill(" ".join(doc.split()), 88, break_on_hyphens=False)
    return (
        f"{field.name} : {rule.words}, default={field.default!r}\n{textwrap.indent(text, '    ')}"
    )


@dataclass_transform(eq_default=False, field_specifiers=(parameter,))
def estimator[Estimator](cls: type[Estimator]) -> type[Estimator]:
    """Write a class's ``__init__``, and the shared parts of its docstring."""
    cls = dataclasses.dataclass(cls, eq=False, repr=False, match_args=False)
    # get_params inspects it on every call, and inspecting anew is slow.
    cls.__init__.__signature__ = inspect.signature(cls.__init__)  # type: ignore[attr-defined]
    defaults = getattr(cls, "_defaults", None)
    entries = (_entry(field, defaults) for field in dataclasses.fields(cls))  # type: ignore[arg-type]
    template = string.Template(inspect.cleandoc(cls.__doc__ or ""))
    cls.__doc__ = template.substitute(parameters="\n\n".join(entries), attributes=_ATTRIBUTES)
    return cls


def check_parameters(model: Any) -> None:
    """Raise a ValueError for the first parameter that breaks its rule."""
    for field in dataclasses.fields(model):
        if (value := getattr(model, field.name)) is not field.default:
            _described(field).rule.check(field.name, value)

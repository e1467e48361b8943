"""Rules for the values of parameters and arguments."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Rule:
    """A test of a value, and the words for what passes it."""

    words: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: Rule) -> Rule:
        return Rule(f"{self.words} or {other.words}", lambda v: self.accepts(v) or other.accepts(v))

    def check(self, name: str, value: Any) -> None:
        """Raise a ValueError that names the parameter unless `value` passes."""
        if not self.accepts(value):
            raise ValueError(f"{name} must be {self.words}, got {value!r}.")


def is_sequence(value: Any) -> bool:
    """Tell whether `value` holds several settings."""
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1


def as_list(value: Any) -> list:
    """Return a parameter's value in a form that compares alike for 3, (3,) and [3]."""
    if isinstance(value, Mapping):
        return sorted(map(repr, value.items()))
    return np.asarray(value).tolist() if is_sequence(value) else [value]


def _is(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def integer(least: int) -> Rule:
    """Accept integers from `least` up."""
    return Rule(f"int >= {least}", lambda value: _is(value, Integral) and value >= least)


def options(*names: str) -> Rule:
    """Accept the given strings."""
    words = ", ".join(map(repr, names))
    return Rule(
        f"{{{words}}}" if len(names) > 1 else words,
        lambda value: isinstance(value, str) and value in names,
    )


def several(rule: Rule) -> Rule:
    """Accept a sequence of one or more values that pass `rule`."""
    return Rule(
        f"non-empty sequence of {rule.words}",
        lambda value: is_sequence(value) and len(value) > 0 and all(map(rule.accepts, value)),
    )


AUTO = options("auto")
NONE = Rule("None", lambda value: value is None)
FLAG = Rule("bool", lambda value: isinstance(value, bool | np.bool_))
INDEX = Rule("int", lambda value: _is(value, Integral))
POSITIVE = Rule("float > 0", lambda value: _is(value, Real) and 0 < value < math.inf)
NON_NEGATIVE = Rule("float >= 0", lambda value: _is(value, Real) and 0 <= value < math.inf)
FRACTION = Rule("float in (0, 1)", lambda value: _is(value, Real) and 0 < value < 1)
SHARE = Rule("float in [0, 1)", lambda value: _is(value, Real) and 0 <= value < 1)
RANGE = Rule(
    "(low, high) with low < high",
    lambda value: (
        is_sequence(value)
        and len(value) == 2
        and all(_is(end, Real) and math.isfinite(end) for end in value)
        and value[0] < value[1]
    ),
)

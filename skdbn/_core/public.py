"""Marking a class as part of the public interface."""

from typing import TypeVar

Class = TypeVar("Class", bound=type)


def public(cls: Class) -> Class:
    """Let pickles name the class by its public path, so that the internals can move."""
    cls.__module__ = "skdbn"
    return cls

"""Generated names, such as `linear_0`, and the ways to restart their numbers."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Names:
    """Numbers the names that it gives out."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix, self._counts = prefix, Counter[str]()

    def __call__(self, key: str) -> str:
        self._counts[key] += 1
        return f"{self._prefix}{key}_{self._counts[key] - 1}"


_names = [Names()]


def unique_name(key: str) -> str:
    return _names[0](key)


def result_name(key: str) -> str:
    """Counted apart, so that a call of `layer_norm` does not renumber the layers of that name."""
    return _names[0](f"{key}#").replace(f"{key}#", key)


def switch_names(new_generator: Any = None, new_para_name_checker: None = None) -> tuple[Any, None]:
    """Takes names from a new generator, and returns the arguments that bring the old one back."""
    if isinstance(new_generator, tuple):
        new_generator = new_generator[0]
    old, _names[0] = _names[0], new_generator or Names()
    return old, None


@contextmanager
def fresh_names(new_generator: Any = None) -> Iterator[None]:
    """Generated names count from zero again for a while, after a prefix if one is given."""
    if isinstance(new_generator, bytes):
        new_generator = new_generator.decode()
    old = switch_names(Names(new_generator) if isinstance(new_generator, str) else new_generator)
    try:
        yield
    finally:
        switch_names(*old)


def names_again() -> Iterator[None]:
    """Each round gives out the same names, so code that runs again finds its parameters."""
    start = copy.deepcopy(_names[0])
    while True:
        yield
        _names[0] = copy.deepcopy(start)


@contextmanager
def name_scope(prefix: str | None = None) -> Iterator[None]:
    """A label for Paddle's graph viewers. It changes nothing."""
    yield

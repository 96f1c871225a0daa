"""The modes that change what a call does."""

from __future__ import annotations

import copy
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from oarlock.dialects.dtypes import DType
from oarlock.runtime.gpu.devices import Device


class _Process:
    dynamic = True
    default_dtype = DType.FLOAT32
    gpu: Device | None = None  # where new tensors are made

    def __init__(self) -> None:
        # By thread, what `auto_cast` does to calls. Every call tests this, which is quicker than
        # reading a thread-local.
        self.casts: dict[int, Any] = {}


class _Thread(threading.local):
    grad_enabled = True
    tracing = False  # inside a Paddle function, whose calls of others are plain calls
    capture: Any = None  # inside `to_static`, what notes the calls
    convert: Any = None  # inside `to_static`, what rewrites a function's control flow
    adopt: Any = None  # inside `jit.save`, what gives a Variable for an eager tensor
    saving: tuple[Any, ...] = ()  # the pairs of `saved_tensors_hooks`


class Names:
    """Numbers the names that it gives out."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix, self._counts = prefix, Counter[str]()

    def __call__(self, key: str) -> str:
        self._counts[key] += 1
        return f"{self._prefix}{key}_{self._counts[key] - 1}"


process, thread = _Process(), _Thread()
_names = [Names()]


def in_dynamic_mode() -> bool:
    return process.dynamic


def in_pir_mode() -> bool:
    """Static mode, under the name of Paddle's IR."""
    return not process.dynamic


def rewritten(function: Any) -> Any:
    """A user's function, as Oarlock has to call it inside `to_static`."""
    return function if thread.convert is None else thread.convert(function)


def catch_up(reason: str) -> None:
    """Inside `to_static`, runs the calls that have been noted."""
    if thread.capture is not None:
        thread.capture.split(reason)


class casting:
    """For a while, this thread's calls go through a policy of `auto_cast`, or through none."""

    def __init__(self, policy: Any) -> None:
        self._other = policy

    def _swap(self, *exception: object) -> None:
        own = threading.get_ident()
        policy, self._other = self._other, process.casts.pop(own, None)
        if policy is not None:
            process.casts[own] = policy

    __enter__ = __exit__ = _swap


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

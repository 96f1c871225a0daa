"""`LazyGuard`: parameters that get their memory and their first values only when needed."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

from oarlock._core.lines import error
from oarlock._core.modes import dygraph_guard
from oarlock._core.places import place_of
from oarlock._core.state import thread
from oarlock._eager.storage import Form, Storage
from oarlock._eager.tensor import Parameter
from oarlock.runtime.gpu.arrays import Array, zeros


class _Guards(threading.local):
    count = 0


guards = _Guards()


class LazyGuard:
    """Parameters made in this context wait for `initialize()`, a new value, or their first use."""

    def __enter__(self) -> None:
        guards.count += 1

    def __exit__(self, *exception: object) -> None:
        guards.count -= 1


def blank(form: Form) -> Array:
    """A new parameter's memory."""
    try:
        return zeros(form.shape, form.dtype.storage, form.gpu)
    except MemoryError as failure:
        raise error(MemoryError, "create_parameter", str(failure)) from None


class Deferred(Storage):
    """It becomes a plain `Storage` when it is read or written."""

    def __init__(self, form: Form, initializer: Callable[[Any], None]) -> None:
        self.form, self.clock, self._initializer = form, [0, 0, 0], initializer

    def _settle(self, array: Array) -> None:
        self.__class__ = Storage  # type: ignore[assignment]
        vars(self)["array"] = array

    @property
    def array(self) -> Array:  # type: ignore[override]
        twin = Parameter._over(Storage(blank(self.form)))
        # The first use may be inside `to_static` or `jit.save`, and this is no part of that.
        outer, thread.capture, thread.adopt = (thread.capture, thread.adopt), None, None
        try:
            with dygraph_guard(place_of(self.form.gpu)):
                self._initializer(twin)
        finally:
            thread.capture, thread.adopt = outer
        self._settle(twin._storage.array)
        return self.array

    def write(self, array: Array, in_place: bool) -> None:
        self._settle(blank(self.form))
        self.write(array, in_place)


def _initialize(self: Parameter) -> None:
    """Gives a parameter from a `LazyGuard` its first value, if it has none yet."""
    _ = self._storage.array


setattr(Parameter, "initialize", _initialize)  # noqa: B010
setattr(Parameter, "_is_initialized", lambda self: type(self._storage) is not Deferred)  # noqa: B010

"""Where parameters and other state live between runs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

import numpy as np

from oarlock._core.dtypes import own_array
from oarlock._core.lines import error
from oarlock._core.places import Place, as_gpu, place_of
from oarlock.runtime.gpu.arrays import Array, gpu_of, moved

_versions = count(1)


class DenseTensor:
    """A holder for an array: a feed, a fetched value, or an entry of a scope."""

    def __init__(self) -> None:
        self._held: Array | None = None
        self._version = 0  # no other holder has it, nor this one once its elements change

    @property
    def _array(self) -> Array | None:
        return self._held

    @_array.setter
    def _array(self, array: Array | None) -> None:
        self._held = array
        self._changed()

    def _changed(self) -> None:
        self._version = next(_versions)

    def set(self, array: Any, place: Any = None) -> None:
        self._array = moved(own_array(array, None, "set"), as_gpu(place or "cpu", "set"))

    def _place(self) -> Place:
        return place_of(None if self._array is None else gpu_of(self._array))

    def shape(self) -> list[int]:
        return [] if self._array is None else list(self._array.shape)

    def get_tensor(self) -> DenseTensor:
        return self

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if self._array is None:
            raise error(ValueError, "Tensor", "it holds nothing yet; call set() first")
        return np.array(self._array, dtype)


def holding(array: Array) -> DenseTensor:
    tensor = DenseTensor()
    tensor._array = array
    return tensor


class Scope:
    def __init__(self) -> None:
        self._entries: dict[str, DenseTensor] = {}

    def find_var(self, name: str) -> DenseTensor | None:
        return self._entries.get(name)

    def var(self, name: str) -> DenseTensor:
        """The entry of that name, which is made if there is none."""
        return self._entries.setdefault(name, DenseTensor())


_current = [Scope()]


def global_scope() -> Scope:
    return _current[-1]


@contextmanager
def scope_guard(scope: Scope) -> Iterator[None]:
    _current.append(scope)
    try:
        yield
    finally:
        _current.pop()

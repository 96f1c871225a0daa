"""Where parameters and other state live between runs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, count, pairwise
from typing import Any

import numpy as np

from oarlock._core.dtypes import own_array
from oarlock._core.lines import error
from oarlock._core.places import Place, as_gpu, place_of
from oarlock.runtime.gpu.arrays import Array, gpu_of, moved

_versions = count(1)


class DenseTensor:
    """A holder for an array: a feed, a fetched value, or an entry of a scope."""

    _lod: Sequence[Sequence[int]] = ()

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

    def lod(self) -> list[list[int]]:
        """For each level, the offsets at which its sequences start, and then the end."""
        return list(map(list, self._lod))

    def set_lod(self, lod: Sequence[Sequence[int]]) -> None:
        if any(list(level[:1]) != [0] or list(level) != sorted(level) for level in lod):
            raise error(ValueError, "set_lod", "offsets must start at 0, and never fall")
        self._lod = [list(map(int, level)) for level in lod]

    def recursive_sequence_lengths(self) -> list[list[int]]:
        return [[end - start for start, end in pairwise(level)] for level in self._lod]

    def set_recursive_sequence_lengths(self, lengths: Sequence[Sequence[int]]) -> None:
        self.set_lod([list(accumulate(level, initial=0)) for level in lengths])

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


def create_lod_tensor(data: Any, recursive_seq_lens: Any, place: Any) -> DenseTensor:
    """A feed of sequences of those lengths: rows that lie end to end, or lists of numbers."""
    tensor = DenseTensor()
    tensor.set(np.concatenate(data)[:, None] if isinstance(data, list) else np.asarray(data), place)
    tensor.set_recursive_sequence_lengths(recursive_seq_lens)
    if [level[-1] for level in tensor.lod()[-1:]] != tensor.shape()[:1]:
        text = f"the lengths do not add up to the rows of the shape {tensor.shape()}"
        raise error(AssertionError, "create_lod_tensor", text)
    return tensor


class Scope:
    def __init__(self) -> None:
        self._entries: dict[str, DenseTensor] = {}

    def find_var(self, name: str) -> DenseTensor | None:
        return self._entries.get(name)

    def var(self, name: str) -> DenseTensor:
        """The entry of that name, which is made if there is none."""
        return self._entries.setdefault(name, DenseTensor())

    def _value(self, name: str, callee: str) -> Array:
        if (entry := self._entries.get(name)) is None or entry._held is None:
            text = f"{name!r} has no value yet; run the startup program first"
            raise error(RuntimeError, callee, text)
        return entry._held

    def local_var_names(self) -> list[str]:
        return list(self._entries)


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

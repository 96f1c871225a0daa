"""Keeps Python's own side effects out of regions.

Python runs both sides of a branch, and the body of a loop just once. So what it would change
outside is stopped before it happens. A tensor that replaces another is then treated as a variable.
For anything else, the statement is decided as in eager mode.
"""

from __future__ import annotations

import builtins
import enum
import inspect
import itertools
import logging
import numbers
import operator
import threading
import warnings
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from types import CellType, ModuleType
from typing import Any

import numpy as np

from oarlock._core.state import process
from oarlock._core.tensor_base import TensorBase
from oarlock._jit.pending import Uncapturable

_MOST_DEPTH = 32  # a recursion that a tensor ends would never end here

_PURE_NAMES = """
    abs all any bool callable dict divmod enumerate filter float format frozenset getattr hasattr
    id int isinstance issubclass iter len list map max min pow range repr reversed round set slice
    sorted str sum super tuple type zip
"""
_PURE_IN_NUMPY = "arange array asarray eye full linspace ones prod sum zeros"
_PURE = {id(getattr(builtins, name)) for name in _PURE_NAMES.split()}
_PURE |= set(map(id, (OrderedDict, itertools.chain, operator.add, operator.mul, operator.getitem)))
_PURE |= {id(getattr(np, name)) for name in _PURE_IN_NUMPY.split()}
_READING = {"copy", "count", "get", "index", "items", "keys", "values", "astype", "reshape"}
_CONSTANT = (str, bytes, tuple, frozenset, range, numbers.Number, np.generic)


class _Open(threading.local):
    # For each region: the containers that it has made, by id, and the names of its variables.
    own: tuple[dict[int | str, Any], ...] = ()


_state = _Open()


class _Absent:
    def __repr__(self) -> str:
        return "missing"


_ABSENT = _Absent()


class Place:
    """An attribute or an item that gets a tensor. It stands in for a variable's cell."""

    def __init__(self, owner: Any, key: Any, is_item: bool) -> None:
        self.owner, self.key, self._is_item = owner, key, is_item
        self.name = f"{key}@{id(owner)}{type(key)}{is_item}"

    @property
    def cell_contents(self) -> Any:
        if not self._is_item:
            return getattr(self.owner, self.key, _ABSENT)
        is_missing = isinstance(self.owner, Mapping) and self.key not in self.owner
        return _ABSENT if is_missing else self.owner[self.key]

    @cell_contents.setter
    def cell_contents(self, value: Any) -> None:
        if value is not _ABSENT:
            (operator.setitem if self._is_item else setattr)(self.owner, self.key, value)
        elif self.cell_contents is not _ABSENT:
            (operator.delitem if self._is_item else delattr)(self.owner, self.key)


class Discovery(BaseException):
    """A statement has to start again, and keep track of the `target`.

    That is a `Place`, or the name of a list to which tensors like the `model` are appended.
    """

    def __init__(self, target: Place | str, model: Any = None) -> None:
        self.target, self.model = target, model


def depth() -> int:
    """How many regions are open."""
    return len(_state.own)


def depth_of(container: Any) -> int:
    """How many were open when it was made."""
    return next((k for k, own in enumerate(_state.own, 1) if id(container) in own), 0)


@contextmanager
def region(names: Iterable[str]) -> Iterator[None]:
    if len(outer := _state.own) >= _MOST_DEPTH:
        raise Uncapturable("it nests too deeply")
    _state.own = (*outer, dict.fromkeys(names))
    try:
        yield
    finally:
        _state.own = outer


def made(container: Any) -> Any:
    if _state.own:
        _state.own[-1][id(container)] = container
    return container


def _is_foreign(target: Any) -> bool:
    own = _state.own
    return bool(own) and not isinstance(target, TensorBase) and id(target) not in own[-1]


def changing(target: Any) -> None:
    """Comes before a change to the object, or for None to a variable of another function."""
    if _is_foreign(target):
        is_variable = target is None or type(target) is CellType
        what = "a variable of another scope" if is_variable else f"a {type(target).__name__}"
        raise Uncapturable(f"it changes {what}")


def is_tracked(place: Place) -> bool:
    """Whether each region that it is outside of has it as a variable."""
    return all(place.name in own for own in _state.own[depth_of(place.owner) :])


def _is_tensors(value: Any) -> bool:
    return all(map(_is_tensors, value)) if type(value) is tuple else isinstance(value, TensorBase)


def _store(place: Place, value: Any) -> None:
    """A number would have to stay behind as a tensor, so Python has to decide."""
    old = place.cell_contents
    if not _is_tensors(value) or not (old is None or old is _ABSENT or _is_tensors(old)):
        raise Uncapturable(f"it assigns {place.key!r}, which holds something other than tensors")
    if not is_tracked(place):
        raise Discovery(place)
    place.cell_contents = value


class _Guard:
    """Stands for an object from outside the region, while something is stored in it."""

    def __init__(self, target: Any) -> None:
        vars(self)["_jit_target"] = target

    def __getattr__(self, name: str) -> Any:
        return augmenting(getattr(self._jit_target, name))

    def __getitem__(self, key: Any) -> Any:
        return augmenting(self._jit_target[key])

    def __setattr__(self, name: str, value: Any) -> None:
        _store(Place(self._jit_target, name, False), value)

    def __setitem__(self, key: Any, value: Any) -> None:
        if not isinstance(key, int | str):
            changing(self._jit_target)
        _store(Place(self._jit_target, key, True), value)

    def __delitem__(self, key: Any) -> None:
        changing(self._jit_target)

    __delattr__ = __delitem__


def storing(target: Any) -> Any:
    """In place of the object whose attribute or item is assigned."""
    return _Guard(target) if _is_foreign(target) else target


def augmenting(target: Any) -> Any:
    """Comes before `+=` and the like."""
    if _state.own and (hasattr(target, "__iadd__") or isinstance(target, set | dict)):
        changing(target)
    return target


def calling(function: Any) -> None:
    """Comes before a call, in a region, of code that is neither Oarlock's nor rewritten."""
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
    if id(function) in _PURE or isinstance(function, np.ufunc) or isinstance(owner, _CONSTANT):
        return
    if isinstance(function, type) and issubclass(function, (*_CONSTANT, enum.Enum, Exception)):
        return
    if _is_message(function, owner):
        if process.dynamic:  # a Program gives all its messages once, as it is built
            raise Uncapturable(f"it calls {name}", tolerated=True)
    elif isinstance(owner, list | dict | set | np.ndarray):
        if name == "append" and _is_foreign(owner):
            raise Uncapturable("it appends to a list", tolerated=True)
        if name not in _READING:
            changing(owner)
    elif not (isinstance(owner, ModuleType) and owner.__name__ == "math"):
        raise Uncapturable(f"it calls {name or type(function).__name__}")


def _is_message(function: Any, owner: Any) -> bool:
    is_logging = isinstance(owner, logging.Logger) or inspect.getmodule(function) is logging
    return function is print or function is warnings.warn or is_logging

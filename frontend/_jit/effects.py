"""Keeps Python's own side effects out of regions.

Python runs both sides of a branch, and the body of a loop just once. So what it would change
outside is stopped before it happens, and the statement is then decided as in eager mode.
"""

from __future__ import annotations

import builtins
import enum
import itertools
import numbers
import operator
import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import numpy as np

from oarlock._core.tensor_base import TensorBase
from oarlock._jit.pending import Uncapturable

_MOST_DEPTH = 32  # a recursion that a tensor ends would never end here

_PURE_NAMES = """
    abs all any bool callable dict divmod enumerate filter float format frozenset getattr hasattr
    id int isinstance issubclass iter len list map max min pow range repr reversed round set slice
    sorted str sum super tuple type zip
"""
_PURE = {id(getattr(builtins, name)) for name in _PURE_NAMES.split()}
_PURE |= set(map(id, (OrderedDict, itertools.chain, operator.add, operator.mul, operator.getitem)))
_PURE |= set(map(id, (np.array, np.arange, np.zeros, np.ones, np.full, np.eye, np.prod, np.sum)))
_READING = {"copy", "count", "get", "index", "items", "keys", "values", "astype", "reshape"}
_CONSTANT = (str, bytes, tuple, frozenset, range, numbers.Number, np.generic)


class _Open(threading.local):
    made: tuple[dict[int, Any], ...] = ()  # for each region, the containers that it has made


state = _Open()


@contextmanager
def region() -> Iterator[None]:
    if len(outer := state.made) >= _MOST_DEPTH:
        raise Uncapturable("it nests too deeply")
    state.made = (*outer, {})
    try:
        yield
    finally:
        state.made = outer


def made(container: Any) -> Any:
    if state.made:
        state.made[-1][id(container)] = container
    return container


def changing(target: Any) -> Any:
    """Comes before a store into the object, or for None into a variable of another function."""
    if state.made and not isinstance(target, TensorBase) and id(target) not in state.made[-1]:
        what = "a variable of another scope" if target is None else f"a {type(target).__name__}"
        raise Uncapturable(f"it changes {what}")
    return target


def augmenting(target: Any) -> None:
    """Comes before `+=` and the like."""
    if state.made and hasattr(target, "__iadd__" if not isinstance(target, set | dict) else "copy"):
        changing(target)


def calling(function: Any) -> None:
    """Comes before a call, in a region, of code that is neither Oarlock's nor rewritten."""
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
    if id(function) in _PURE or isinstance(function, np.ufunc) or isinstance(owner, _CONSTANT):
        return
    if isinstance(function, type) and issubclass(function, (*_CONSTANT, enum.Enum, Exception)):
        return
    if isinstance(owner, list | dict | set | np.ndarray):
        if name not in _READING:
            changing(owner)
    elif not (isinstance(owner, ModuleType) and owner.__name__ == "math"):
        raise Uncapturable(f"it calls {name or type(function).__name__}", function is print)

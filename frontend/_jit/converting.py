"""Gives, for whatever rewritten code calls, the version to run."""

from __future__ import annotations

import sys
import sysconfig
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

from oarlock._core.state import process, thread
from oarlock._core.tensor_base import TensorBase
from oarlock._jit import effects, statements
from oarlock._jit.library import REPLACED
from oarlock._jit.pending import Uncapturable
from oarlock._jit.rewriting import CALL, RUNTIME
from oarlock._jit.sources import recompiled
from oarlock._layers.layer import Layer

LEFT_ALONE = "_not_to_static"  # an attribute of functions
ignored_modules = {"numpy", "scipy"}

_MOST_CODES = 4096
_codes: dict[int, tuple[CodeType, CodeType | None]] = {}  # by id, so the old code is kept
# What Oarlock has that changes more than tensors, and so cannot be in a region.
_STATEFUL = {
    *("train", "eval", "register_buffer", "add_parameter", "add_sublayer", "append"),
    *("clear_grad", "clear_gradient", "clear_gradients", "zero_grad", "set_state_dict"),
    *("set_device", "set_default_dtype", "save"),
}
_ON_LISTS = {"array_read", "array_write"}


def _is_foreign(function: FunctionType) -> bool:
    parts = function.__globals__.get("__name__", "").split(".")
    if any(".".join(parts[: k + 1]) in ignored_modules for k in range(len(parts))):
        return True
    homes = sysconfig.get_path("stdlib"), "<frozen"
    return parts[0] in sys.stdlib_module_names and function.__code__.co_filename.startswith(homes)


def _rewritten(function: FunctionType) -> FunctionType | None:
    code = function.__code__
    if (known := _codes.get(id(code))) is None:
        if len(_codes) >= _MOST_CODES:
            _codes.clear()
        new = None if _is_foreign(function) else recompiled(code, function.__globals__)
        known = _codes[id(code)] = code, new
    if (new := known[1]) is None or LEFT_ALONE in function.__dict__:
        return None
    cells = _CELLS | dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    closure = tuple([cells[name] for name in new.co_freevars])
    result = FunctionType(new, function.__globals__, None, function.__defaults__, closure)
    result.__kwdefaults__ = function.__kwdefaults__
    return result


def _is_ours(function: Any) -> bool:
    home = getattr(function, "__globals__", {}).get("__name__")
    if not home or home == "contextlib":  # a class, or a function under `contextmanager`
        home = function.__module__
    return str(home).startswith("oarlock.")


def convert(function: Any) -> Any:
    if thread.convert is None:
        return function
    if (replacement := REPLACED.get(id(function))) is not None:
        return replacement
    kind = type(function)
    plain = function.__func__ if kind is MethodType else function
    if type(plain) is FunctionType or isinstance(plain, type):
        if _is_ours(plain):
            if effects.depth():
                _require_stateless(function)
            return function
        if type(plain) is FunctionType and (new := _rewritten(plain)) is not None:
            return MethodType(new, function.__self__) if kind is MethodType else new
    elif kind is partial:
        return partial(convert(function.func), *function.args, **function.keywords)
    elif callable(function) and type(kind.__call__) is FunctionType:
        return convert(function.__call__)
    if effects.depth():
        effects.calling(function)
    return function


def _require_stateless(function: Any) -> None:
    owner, name = getattr(function, "__self__", None), function.__name__
    is_plain = isinstance(owner, TensorBase | Layer | type | None) or name == "__call__"
    if not is_plain or name in _STATEFUL or (name in _ON_LISTS and process.dynamic):
        raise Uncapturable(f"it calls {function.__qualname__}", tolerated=name in _ON_LISTS)


_CELLS = {RUNTIME: CellType(statements), CALL: CellType(convert)}

"""Stand-ins for the parts of Paddle that are out of scope.

Scripts import these at the top and use them on a branch that one process on a CPU never takes. So a
stand-in can be imported, subclassed and given to `isinstance`, and only a call of it raises.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, NoReturn

from oarlock._core.lines import error
from oarlock._lazy import as_paddle, unsupported


def refusal(name: str) -> Exception:
    text = "this is out of scope for Oarlock; `oarlock check` lists all such names in a script"
    return error(NotImplementedError, as_paddle(name), text)


class _Kind(type):
    _path: str

    def __call__(cls, *args: Any, **keywords: Any) -> NoReturn:
        raise refusal(cls._path)

    def __getattr__(cls, name: str) -> Any:
        """Such as `ReduceOp.SUM`, which scripts have as a default argument."""
        if name.startswith("_") or name == "dtype":  # by which NumPy would take it for one
            raise unsupported(cls._path, name)
        return stand_in(f"{cls._path}.{name}")

    def __repr__(cls) -> str:
        return as_paddle(cls._path)


@cache
def stand_in(path: str) -> Any:
    """For a class or a function."""
    module, _, name = path.rpartition(".")
    return _Kind(name, (), {"_path": path, "__module__": module})


def stand_ins(module: str) -> Callable[[str], Any]:
    """The `__getattr__` of a namespace in which all that it does not define is out of scope."""
    vars(sys.modules[module]).setdefault("__path__", [])
    return lambda name: _member(module, name)


def _member(module: str, name: str) -> Any:
    if name.startswith("__") or not name.isidentifier():
        raise unsupported(module, name)
    path = f"{module}.{name}"
    return stand_in(path) if name.lstrip("_")[:1].isupper() else import_module(path)


class StandIn(ModuleType):
    """For a name in lower case, which may be a module or a function."""

    def __getattr__(self, name: str) -> Any:
        return _member(self.__name__, name)

    def __call__(self, *args: Any, **keywords: Any) -> NoReturn:
        raise refusal(self.__name__)


def is_stand_in(value: Any) -> bool:
    return isinstance(value, StandIn | _Kind)

"""Oarlock: Paddle's API on a tensor compiler. Use it as `import oarlock as paddle`.

The API loads on first use, since `import oarlock.runtime` runs this file and must stay light. Each
public module beside this file is a namespace, and loads when it is first named.
"""

import sys as _sys
from importlib import import_module as _import_module
from typing import Any as _Any

from oarlock._lazy import is_submodule as _is_submodule
from oarlock._lazy import submodules as _submodules
from oarlock._lazy import unsupported as _unsupported
from oarlock._paths import Finder as _Finder

__version__ = "3.3.1"  # Paddle's, since scripts compare it with Paddle's numbers
_RELEASE = "0.1.0"  # Oarlock's own
__git_commit__ = f"oarlock-{_RELEASE}"

_sys.meta_path.append(_Finder())


def install() -> None:
    """Makes `import paddle` give Oarlock, in this process and its `multiprocessing` children."""
    _import_module("oarlock._alias").install()


def __getattr__(name: str) -> _Any:
    if _is_submodule(__name__, name):
        return _import_module(f"oarlock.{name}")
    if name == "__all__" or not name.startswith("_"):
        api = _import_module("oarlock._api")
        if name == "__all__" or name in api.__all__:
            home = _import_module(api._HOMES[name]) if name in api._HOMES else api
            globals()[name] = getattr(home, name)
            return globals()[name]
    raise _unsupported(__name__, name)


def __dir__() -> list[str]:
    return sorted({"install", *__getattr__("__all__"), *_submodules(__name__)})

"""Oarlock: Paddle's API on a tensor compiler. Use it as `import oarlock as paddle`.

The API loads on first use, since `import oarlock.runtime` runs this file and must stay light.
"""

from importlib import import_module as _import_module
from typing import Any as _Any

__version__ = "0.1.0"


def install() -> None:
    """Makes `import paddle` give Oarlock, in this process and its `multiprocessing` children."""
    _import_module("oarlock._alias").install()


def __getattr__(name: str) -> _Any:
    if name in ("compiler", "dialects", "inference", "runtime"):
        return _import_module(f"oarlock.{name}")
    if name == "__all__" or not name.startswith("_"):
        api = _import_module("oarlock._api")
        if name == "__all__" or name in api.__all__:
            globals()[name] = getattr(api, name)
            return globals()[name]
    raise AttributeError(f"Oarlock does not support paddle.{name}")


def __dir__() -> list[str]:
    return ["install", *__getattr__("__all__")]

"""Oarlock: Paddle's API on a tensor compiler. Use it as `import oarlock as paddle`.

The API loads on first use, since `import oarlock.runtime` runs this file and must stay light.
"""

import importlib
from typing import Any

__version__ = "0.1.0"


def install() -> None:
    """Makes `import paddle` give Oarlock, in this process and its `multiprocessing` children."""
    importlib.import_module("oarlock._alias").install()


def __getattr__(name: str) -> Any:
    if name in ("compiler", "dialects", "runtime"):
        return importlib.import_module(f"oarlock.{name}")
    if name == "__all__" or not name.startswith("_"):
        api = importlib.import_module("oarlock._api")
        if name == "__all__" or name in api.__all__:
            globals()[name] = getattr(api, name)
            return globals()[name]
    raise AttributeError(f"Oarlock does not support paddle.{name}")


def __dir__() -> list[str]:
    return ["install", *__getattr__("__all__")]

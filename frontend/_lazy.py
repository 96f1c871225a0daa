"""Lets a namespace load its parts when they are first used, so that start-up stays short."""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any


def as_paddle(name: str) -> str:
    return "paddle" + name.removeprefix("oarlock")


def unsupported(module: str, name: str) -> AttributeError:
    return AttributeError(f"Oarlock does not support {as_paddle(module)}.{name}")


def is_submodule(package: str, name: str) -> bool:
    is_public = name.isidentifier() and not name.startswith("_")
    return is_public and find_spec(f"{package}.{name}") is not None


def submodules(package: str) -> list[str]:
    """The public ones that are files."""
    from pkgutil import iter_modules

    found = iter_modules(getattr(sys.modules[package], "__path__", []))
    return [module.name for module in found if not module.name.startswith("_")]


def on_demand(package: str, **homes: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A namespace's `__getattr__` and `__dir__`.

    Each public submodule is an attribute, without being listed. `homes` has further names, each
    with the module that defines it, as in `Model="oarlock.hapi"`.
    """
    namespace = vars(sys.modules[package])
    namespace.setdefault("__path__", [])  # a single file may have submodules too: see `_paths`

    def find(name: str) -> Any:
        if name in homes:
            namespace[name] = getattr(import_module(homes[name]), name)
            return namespace[name]
        if is_submodule(package, name):
            return import_module(f"{package}.{name}")
        raise unsupported(package, name)

    return find, lambda: sorted({*namespace, *homes, *submodules(package)})


def make_callable(package: str, function: Callable[..., Any]) -> None:
    """For a name that is both a namespace and a function, as `paddle.tensor` is."""

    class Namespace(ModuleType):
        def __call__(self, *args: Any, **keywords: Any) -> Any:
            return function(*args, **keywords)

    sys.modules[package].__class__ = Namespace


def load_all(package: str = "oarlock") -> list[str]:
    """Imports every namespace of the API, and returns their names."""
    import_module("oarlock._api")
    names = []
    for name in submodules(package):
        if name not in ("compiler", "dialects", "runtime"):
            import_module(f"{package}.{name}")
            names += [f"{package}.{name}", *load_all(f"{package}.{name}")]
    return names

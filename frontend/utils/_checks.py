"""Checks of the installation and of arguments, for scripts and libraries to call."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from types import ModuleType
from typing import Any

import oarlock
from oarlock._core.lines import error
from oarlock._core.modes import dygraph_guard
from oarlock._core.places import CPUPlace, cuda_places, is_compiled_with_cuda


def _numbers(version: Any) -> list[int]:
    if not isinstance(version, str):
        raise error(TypeError, "require_version", f"a version is a string, unlike {version!r}")
    if not re.fullmatch(r"\d+(\.\d+){0,3}", version):
        raise error(ValueError, "require_version", f"{version!r} is not of the form '2.6.1'")
    return [*map(int, version.split(".")), 0, 0, 0][:4]


def require_version(min_version: str, max_version: str | None = None) -> None:
    """Raises unless the version of Paddle's API lies between these, ends included."""
    least, own = _numbers(min_version), _numbers(oarlock.__version__)
    most = own if max_version is None else _numbers(max_version)
    if not least <= own <= most:
        wanted = f"{min_version} " + (f"to {max_version}" if max_version else "or later")
        text = f"VersionError: Paddle {wanted} is needed, and this is {oarlock.__version__}"
        raise error(Exception, "require_version", text)


def try_import(module_name: str, err_msg: str | None = None) -> ModuleType:
    try:
        return import_module(module_name)
    except ImportError as problem:
        text = err_msg or f"cannot import {module_name}; install the package that has it"
        raise ImportError(text, name=module_name) from problem


def deprecated(
    update_to: str = "", since: str = "", reason: str = "", level: int = 0
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Notes it in a function's docstring. At level 1 a call also warns, and at 2 it raises."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        text = f'API "{function.__module__}.{function.__name__}" is deprecated'
        text += f" since {since}." if since else "."
        text += f' Please use "{update_to}" instead.' if update_to else ""
        text += f" Reason: {reason}" if reason else ""

        @wraps(function)
        def marked(*args: Any, **keywords: Any) -> Any:
            if level == 2:
                raise RuntimeError(text)
            warnings.warn(text, FutureWarning, stacklevel=2)
            return function(*args, **keywords)

        result: Any = marked if level else function
        result.__doc__ = f"Warning: {text}\n\n{function.__doc__ or ''}"
        return result

    return decorate


def run_check() -> None:
    """Compiles and runs a product and its gradient on each device."""
    for place in [CPUPlace(), *(cuda_places() if is_compiled_with_cuda() else [])]:
        with dygraph_guard(place), oarlock.enable_grad():
            x = oarlock.to_tensor([[1, 2], [3, 4]], "float32", stop_gradient=False)
            if (found := oarlock.grad(x @ x, x)[0].tolist()) != [[7, 11], [9, 13]]:
                raise error(RuntimeError, "run_check", f"{place} gave a wrong gradient: {found}")
        print(f"Oarlock works on {place}.")
    print(f"Oarlock {oarlock._RELEASE} is installed, with the API of Paddle {oarlock.__version__}.")

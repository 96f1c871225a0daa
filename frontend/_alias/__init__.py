"""Makes `paddle` and its submodules the very same modules as Oarlock's."""

from __future__ import annotations

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import oarlock

# A spawned child starts afresh but inherits `sys.path`, where it finds a `paddle` that leads here.
_SHIM = str(Path(__file__).with_name("path"))


def _real_name(name: str) -> str:
    return "oarlock" + name.removeprefix("paddle")


class _Alias(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if not name.startswith("paddle."):
            return None
        if find_spec(_real_name(name)) is None:
            raise ModuleNotFoundError(f"Oarlock does not support {name}", name=name)
        return ModuleSpec(name, self)

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(_real_name(module.__name__))


def install() -> None:
    present = sys.modules.get("paddle", oarlock)
    if present is not oarlock and not str(present.__file__).startswith(_SHIM):
        raise RuntimeError("Paddle is already imported: call oarlock.install() before that")
    sys.modules["paddle"] = oarlock
    if not any(isinstance(finder, _Alias) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Alias())
    if _SHIM not in sys.path:
        sys.path.insert(1, _SHIM)

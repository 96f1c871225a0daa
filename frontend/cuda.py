"""`paddle.cuda`: `paddle.device` under PyTorch's name."""

# ruff: noqa: F403
from typing import Any as _Any

from oarlock._core import places as _places
from oarlock._lazy import on_demand as _on_demand
from oarlock.device import *
from oarlock.runtime.gpu import devices as _devices


def set_device(device: _Any) -> None:
    """Takes a GPU's number too."""
    _places.set_device(_places.DeviceName(device))


def is_initialized() -> bool:
    """Whether a GPU has been given any work."""
    return any(gpu.most_reserved for gpu in _devices.usable())


__all__ = [name for name in globals() if not name.startswith("_")]

__getattr__, __dir__ = _on_demand(__name__)

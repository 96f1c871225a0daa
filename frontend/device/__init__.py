"""`paddle.device`."""

from typing import Any as _Any

import oarlock.device.cuda as cuda
from oarlock._core.places import as_gpu as _as_gpu
from oarlock._core.places import (
    get_device,
    is_compiled_with_cuda,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
    set_device,
)
from oarlock._lazy import on_demand as _on_demand

__all__ = [
    "cuda", "get_device", "is_compiled_with_cuda", "is_compiled_with_rocm", "is_compiled_with_xpu",
    "set_device", "synchronize",
]  # fmt: skip


def synchronize(device: _Any = None) -> None:
    """Waits until the device has done its work. The CPU always has."""
    if isinstance(device, int):
        cuda.synchronize(device)
    elif gpu := _as_gpu(device, "synchronize"):
        gpu.synchronize()


__getattr__, __dir__ = _on_demand(__name__)

"""`paddle.device.cuda`."""

from typing import Any as _Any

from oarlock._core import places as _places
from oarlock._core.lines import error as _error
from oarlock.runtime.gpu import devices as _devices

__all__ = [
    "device_count", "empty_cache", "get_device_capability", "get_device_name", "memory_reserved",
    "synchronize",
]  # fmt: skip


def _gpu(device: _Any, callee: str) -> _devices.Device:
    """A number, a name or a place. None is the current GPU, or else the first."""
    if not isinstance(device, str | _places.Place):
        return _places.numbered_gpu(device, callee)
    if (gpu := _places.as_gpu(device, callee)) is None:
        raise _error(ValueError, callee, f"expected a GPU, but got {device!r}")
    return gpu


def device_count() -> int:
    return len(_devices.usable())


def synchronize(device: _Any = None) -> None:
    _gpu(device, "synchronize").synchronize()


def get_device_name(device: _Any = None) -> str:
    return _gpu(device, "get_device_name").name


def get_device_capability(device: _Any = None) -> tuple[int, int]:
    return divmod(_gpu(device, "get_device_capability").capability, 10)


def memory_reserved(device: _Any = None) -> int:
    """The bytes that Oarlock holds, in tensors or kept for the next ones."""
    return _gpu(device, "memory_reserved").reserved


def empty_cache() -> None:
    """Gives the memory that no tensor uses back to the driver."""
    for gpu in _devices.usable():
        if gpu.reserved:
            gpu.empty_cache()

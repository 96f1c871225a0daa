"""What a GPU is, and how much of its memory is in use. Sizes are in bytes."""

from __future__ import annotations

from typing import Any, NamedTuple

from oarlock._core.places import some_gpu
from oarlock.runtime.gpu import devices

__all__ = [
    "device_count", "empty_cache", "get_device_capability", "get_device_name",
    "get_device_properties", "max_memory_allocated", "max_memory_reserved", "mem_get_info",
    "memory_allocated", "memory_reserved", "memory_summary", "reset_max_memory_allocated",
    "reset_max_memory_reserved", "reset_peak_memory_stats",
]  # fmt: skip


class Properties(NamedTuple):
    name: str
    major: int
    minor: int
    total_memory: int
    multi_processor_count: int


def device_count() -> int:
    return len(devices.usable())


def get_device_name(device: Any = None) -> str:
    return some_gpu(device, "get_device_name").name


def get_device_capability(device: Any = None) -> tuple[int, int]:
    return divmod(some_gpu(device, "get_device_capability").capability, 10)


def get_device_properties(device: Any = None) -> Properties:
    with some_gpu(device, "get_device_properties") as driver:
        return Properties(driver.name, *divmod(driver.capability, 10), *driver.capacity()[1:])


def mem_get_info(device: Any = None) -> tuple[int, int]:
    """What no process holds, and the total."""
    with some_gpu(device, "mem_get_info") as driver:
        return driver.capacity()[:2]


def memory_allocated(device: Any = None) -> int:
    """What tensors and programs are using."""
    return some_gpu(device, "memory_allocated").allocated


def memory_reserved(device: Any = None) -> int:
    """What Oarlock holds, in tensors or kept for the next ones."""
    return some_gpu(device, "memory_reserved").reserved


def max_memory_allocated(device: Any = None) -> int:
    return some_gpu(device, "max_memory_allocated").most_allocated


def max_memory_reserved(device: Any = None) -> int:
    return some_gpu(device, "max_memory_reserved").most_reserved


def reset_max_memory_allocated(device: Any = None) -> None:
    gpu = some_gpu(device, "reset_max_memory_allocated")
    gpu.most_allocated = gpu.allocated


def reset_max_memory_reserved(device: Any = None) -> None:
    gpu = some_gpu(device, "reset_max_memory_reserved")
    gpu.most_reserved = gpu.reserved


def reset_peak_memory_stats(device: Any = None) -> None:
    reset_max_memory_allocated(device)
    reset_max_memory_reserved(device)


def memory_summary(device: Any = None) -> None:
    """Prints the four figures above."""
    for figure in (memory_allocated, max_memory_allocated, memory_reserved, max_memory_reserved):
        print(f"{figure.__name__:22}{figure(device):>16,}")


def empty_cache() -> None:
    """Gives the memory that no tensor uses back to the driver."""
    for gpu in devices.usable():
        if gpu.reserved:
            gpu.empty_cache()

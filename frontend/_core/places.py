"""Devices: the CPU, and NVIDIA's GPUs."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from oarlock._core.lines import error
from oarlock._core.state import process
from oarlock.runtime.gpu import devices
from oarlock.runtime.gpu.devices import Device
from oarlock.runtime.gpu.driver import GpuError

_NAME = re.compile(r"(cpu|gpu|cuda)(?::(\d+))?", re.IGNORECASE | re.ASCII)


class Place:
    """Inside Oarlock a place is its `_gpu`, and None stands for the CPU."""

    _gpu: Device | None = None

    def is_cpu_place(self) -> bool:
        return self._gpu is None

    def is_gpu_place(self) -> bool:
        return self._gpu is not None

    def is_xpu_place(self) -> bool:
        return False

    is_ipu_place = is_custom_place = is_cuda_pinned_place = is_xpu_place

    def gpu_device_id(self) -> int:
        return 0 if self._gpu is None else self._gpu.number

    def __repr__(self) -> str:
        return f"Place({_name(self._gpu)})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place) and self._gpu is other._gpu

    _equals = __eq__

    def __hash__(self) -> int:
        return hash(self._gpu)


class CPUPlace(Place):
    pass


class CUDAPinnedPlace(Place):
    """Pinning is a hint, so this is the CPU's memory."""


class CUDAPlace(Place):
    def __init__(self, device_id: int) -> None:
        self._gpu = numbered_gpu(device_id, "CUDAPlace")

    def __reduce__(self) -> tuple[Any, ...]:
        return CUDAPlace, (self.gpu_device_id(),)

    get_device_id = Place.gpu_device_id


class DeviceName(str):
    """What `paddle.device("cuda:1")` gives. The device need not exist."""

    def __new__(cls, type: Any, index: int | None = None) -> DeviceName:
        name = _name(type._gpu) if isinstance(type, Place) else type
        name = f"cuda:{name}" if isinstance(name, int) else name
        if not isinstance(name, str):
            raise error(TypeError, "device", f"expected a name or a number, but got {name!r}")
        kind, number = _parsed(name if index is None else f"{name}:{index}", "device")
        return super().__new__(cls, kind if kind == "cpu" else f"{kind}:{number}")

    @property
    def type(self) -> str:
        return self.partition(":")[0]

    @property
    def index(self) -> int | None:  # type: ignore[override]
        return None if self == "cpu" else int(self.partition(":")[2])

    def __enter__(self) -> DeviceName:
        vars(self).setdefault("outer", []).append(process.gpu)
        set_device(self)
        return self

    def __exit__(self, *exception: object) -> None:
        process.gpu = vars(self)["outer"].pop()


def _parsed(name: Any, callee: str) -> tuple[str, int]:
    if not (isinstance(name, str) and (match := _NAME.fullmatch(name))):
        raise error(ValueError, callee, f"the device {name!r} is not 'cpu', 'gpu' or 'gpu:N'")
    return match[1].lower(), int(match[2] or 0)


def device_name(gpu: Device | None) -> DeviceName:
    return DeviceName("cpu" if gpu is None else gpu.number)


def _name(gpu: Device | None) -> str:
    return "cpu" if gpu is None else f"gpu:{gpu.number}"


def place_of(gpu: Device | None) -> Place:
    return CPUPlace() if gpu is None else CUDAPlace(gpu.number)


def numbered_gpu(number: Any, callee: str) -> Device:
    """For None, the current GPU or else the first."""
    if number is None:
        return process.gpu or numbered_gpu(0, callee)
    if not hasattr(number, "__index__"):
        raise error(TypeError, callee, f"a GPU's number cannot be {type(number).__name__}")
    try:
        return devices.device(int(number))
    except GpuError as problem:
        raise error(ValueError, callee, f"cannot use GPU {number}: {problem}") from None


def as_gpu(place: Any, callee: str) -> Device | None:
    """A place as users give it. None is the current one."""
    if place is None:
        return process.gpu
    if isinstance(place, Place):
        return place._gpu
    kind, number = _parsed(place, callee)
    return None if kind == "cpu" else numbered_gpu(number, callee)


def some_gpu(device: Any, callee: str) -> Device:
    """A number, a name or a place. None is the current GPU, or else the first."""
    if not isinstance(device, str | Place):
        return numbered_gpu(device, callee)
    if (gpu := as_gpu(device, callee)) is None:
        raise error(ValueError, callee, f"expected a GPU, but got {device!r}")
    return gpu


def get_device() -> str:
    return _name(process.gpu)


def set_device(device: Any) -> Place:
    """Sets where new tensors are made, and where an Executor without a place runs."""
    process.gpu = as_gpu(device, "set_device")
    return place_of(process.gpu)


@contextmanager
def on_device(place: Any, callee: str) -> Iterator[None]:
    outer, process.gpu = process.gpu, as_gpu(place, callee)
    try:
        yield
    finally:
        process.gpu = outer


def is_compiled_with_cuda() -> bool:
    """Whether a GPU can be used."""
    return bool(devices.usable())


def is_compiled_with_rocm() -> bool:
    return False


is_compiled_with_xpu = is_compiled_with_ipu = is_compiled_with_rocm
is_compiled_with_cinn = is_compiled_with_distribute = is_compiled_with_rocm


def is_compiled_with_custom_device(device_type: str) -> bool:
    return False


def current_place() -> Place:
    return place_of(process.gpu)


def cpu_places(device_count: int | None = None) -> list[CPUPlace]:
    return [CPUPlace()] * (1 if device_count is None else device_count)


def cuda_places(device_ids: Iterable[int] | int | None = None) -> list[CUDAPlace]:
    if device_ids is None:
        device_ids = [gpu.number for gpu in devices.usable()] or [0]
    return list(map(CUDAPlace, device_ids if isinstance(device_ids, Iterable) else [device_ids]))

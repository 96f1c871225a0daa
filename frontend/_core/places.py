"""Devices. There is one: the CPU."""

from __future__ import annotations

from typing import Any

from oarlock._core.lines import error


class Place:
    def is_cpu_place(self) -> bool:
        return True

    def is_gpu_place(self) -> bool:
        return False


class CPUPlace(Place):
    def __repr__(self) -> str:
        return "Place(cpu)"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CPUPlace)

    def __hash__(self) -> int:
        return hash(CPUPlace)


class CUDAPlace(Place):
    def __init__(self, device_id: int) -> None:
        raise error(NotImplementedError, "CUDAPlace", "Oarlock has no GPU back end")


def as_place(place: Any, callee: str) -> CPUPlace:
    if place is None or isinstance(place, CPUPlace) or place in ("cpu", "cpu:0"):
        return CPUPlace()
    raise error(ValueError, callee, f"the device {place!r} is not available; there is only 'cpu'")


def get_device() -> str:
    return "cpu"


def set_device(device: Any) -> CPUPlace:
    return as_place(device, "set_device")


def is_compiled_with_cuda() -> bool:
    return False


is_compiled_with_rocm = is_compiled_with_xpu = is_compiled_with_cuda


def cpu_places(device_count: int | None = None) -> list[CPUPlace]:
    return [CPUPlace()] * (1 if device_count is None else device_count)

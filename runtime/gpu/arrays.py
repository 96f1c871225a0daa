"""Arrays in a GPU's memory."""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import numpy as np

from oarlock.runtime import buffers
from oarlock.runtime.gpu.devices import Device


class DeviceArray:
    """Dense, and at first unfilled. `np.asarray` downloads it."""

    __slots__ = ("gpu", "shape", "dtype", "nbytes", "address", "_block", "__weakref__")

    def __init__(self, gpu: Device, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self.gpu, self.shape, self.dtype = gpu, shape, dtype
        self.nbytes = math.prod(shape) * dtype.itemsize
        self.address = self._block = 0
        if self.nbytes:
            self.address, self._block = gpu.allocate(self.nbytes)

    def __del__(self) -> None:
        if self._block:
            self.gpu.release(self.address, self._block)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        large = self.nbytes >= buffers.LEAST_POOLED
        array = (buffers.empty if large else np.empty)(self.shape, self.dtype)
        self.download(array)
        return array if dtype is None else array.astype(dtype, copy=False)

    def download(self, array: np.ndarray) -> None:
        if self.nbytes:
            with self.gpu as driver:
                driver.download(array, self.address)

    def copy(self) -> DeviceArray:
        twin = DeviceArray(self.gpu, self.shape, self.dtype)
        if self.nbytes:
            with self.gpu as driver:
                driver.copy(twin.address, self.address, self.nbytes)
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> DeviceArray:
        return self.copy()

    def __reduce__(self) -> Any:
        """It is unpickled on the host, where there may be no GPU."""
        return np.asarray(self).__reduce__()


class DeviceWindow(DeviceArray):
    """A stretch of another array's memory, from the byte `start` on."""

    __slots__ = ("_whole",)

    def __init__(
        self, whole: DeviceArray, start: int, shape: tuple[int, ...], dtype: np.dtype[Any]
    ) -> None:
        self.gpu, self.shape, self.dtype, self._whole = whole.gpu, shape, dtype, whole
        self.nbytes = math.prod(shape) * dtype.itemsize
        self.address, self._block = whole.address + start, 0


Array: TypeAlias = np.ndarray | DeviceArray


def gpu_of(array: Array) -> Device | None:
    return array.gpu if isinstance(array, DeviceArray) else None


def moved(array: Array, gpu: Device | None) -> Array:
    """On that GPU or, for None, on the host. It is the array itself if it is there already."""
    if gpu_of(array) is gpu:
        return array
    return np.asarray(array) if gpu is None else uploaded(np.asarray(array), gpu)


def uploaded(array: np.ndarray, gpu: Device) -> DeviceArray:
    array = buffers.dense(array)
    there = DeviceArray(gpu, array.shape, array.dtype)
    if there.nbytes:
        with gpu as driver:
            driver.upload(there.address, array)
    return there


def zeros(shape: tuple[int, ...], dtype: np.dtype[Any], gpu: Device | None) -> Array:
    if gpu is None:
        return np.zeros(shape, dtype)
    array = DeviceArray(gpu, shape, dtype)
    clear(array)
    return array


def host_copy(array: Array) -> np.ndarray:
    return array.copy() if isinstance(array, np.ndarray) else np.asarray(array)


def copy_into(target: Array, source: Array) -> None:
    """They have one shape and dtype. On a GPU they must not overlap."""
    if isinstance(target, np.ndarray):
        target[...] = np.asarray(source)
    elif target.nbytes:
        there = moved(source, target.gpu)
        assert isinstance(there, DeviceArray)
        with target.gpu as driver:
            driver.copy(target.address, there.address, target.nbytes)


def clear(array: Array) -> None:
    if isinstance(array, np.ndarray):
        array.fill(0)
    elif array.nbytes:
        with array.gpu as driver:
            driver.clear(array.address, array.nbytes)

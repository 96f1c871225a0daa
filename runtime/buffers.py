"""Memory for results and temporaries.

A fresh large block costs more in page faults than most kernels take to fill it, so blocks are
lent out and come back when the last array that refers to them is gone.
"""

from __future__ import annotations

import ctypes
import math
import mmap
from collections import deque
from contextlib import suppress
from typing import Any

import numpy as np

ALIGNMENT = 64
LEAST_POOLED = 1 << 16  # bytes; below this, malloc reuses memory by itself
_MOST_IDLE_BYTES = 1 << 29
_MOST_IDLE_BLOCKS = 128
_LEAST_FOR_HUGE_PAGES = 1 << 22

_DATA = object.__basicsize__  # `data` is the first field of NumPy's PyArrayObject
# All of memory as words, shifted so that an array's own address finds that field.
_words = memoryview((ctypes.c_char * (1 << 60)).from_address(_DATA)).cast("B").cast("P")


def address(array: np.ndarray) -> int:
    """`array.ctypes.data`, at a tenth of the cost."""
    return _words[id(array) >> 3]


def dense(array: np.ndarray) -> np.ndarray:
    """The array itself if kernels can read it: row-major, aligned and in native byte order."""
    flags = array.flags
    if flags.c_contiguous and flags.aligned and array.dtype.isnative:
        return array
    return array.astype(array.dtype.newbyteorder("="), order="C")


# Blocks come back from finalizers, at any moment and on any thread, so there is no lock here:
# whoever manages to remove an entry owns it.
_idle: dict[int, np.ndarray] = {}  # by id, the oldest first


class _Loan:
    """The base of every array over a lent block."""

    __slots__ = ("block", "__array_interface__")

    def __init__(self, block: np.ndarray, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self.block = block
        start = -(-address(block) // ALIGNMENT) * ALIGNMENT
        self.__array_interface__ = {
            "version": 3,
            "shape": shape,
            "typestr": dtype.str,
            "data": (start, False),
        }

    def __del__(self, idle: dict[int, np.ndarray] = _idle, most: int = _MOST_IDLE_BYTES) -> None:
        idle[id(self.block)] = self.block
        blocks = list(idle.values())
        excess = sum([block.size for block in blocks]) - most
        for position, block in enumerate(blocks):
            if excess <= 0 and len(blocks) - position <= _MOST_IDLE_BLOCKS:
                break
            excess -= block.size
            idle.pop(id(block), None)


def empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> np.ndarray:
    """`np.empty` for large arrays: aligned, and warm if a block of that size is idle."""
    size = math.prod(shape) * dtype.itemsize
    if size >= 1 << 62:
        raise _too_large(size, shape)
    step = 1 << max(size.bit_length() - 4, 0)  # eight sizes for each doubling
    padded = -(-size // step) * step + ALIGNMENT
    for block in reversed(list(_idle.values())):
        if block.size == padded and _idle.pop(id(block), None) is not None:
            break
    else:
        try:
            block = np.empty(padded, np.uint8)
        except MemoryError:
            raise _too_large(size, shape) from None
    return np.asarray(_Loan(block, shape, dtype))


def _too_large(size: int, shape: tuple[int, ...]) -> MemoryError:
    return MemoryError(f"cannot allocate {size} bytes for a tensor of shape {list(shape)}")


class _SpareLoan(_Loan):
    __slots__ = ("home",)
    home: deque[np.ndarray]

    def __del__(self, most: int = _MOST_IDLE_BYTES) -> None:  # type: ignore[override]
        if self.block.size <= most:
            self.home.append(self.block)


class Spare:
    """Memory for one purpose, whose size may differ on each run.

    `empty` keeps a block for each size that it has seen. Here a block serves any size that fits
    it, and gives way to a larger one. Blocks are mapped, so they take only the pages that are
    touched, and the system has those back as soon as a block is dropped.
    """

    def __init__(self, most_idle: int = 2) -> None:
        self._idle: deque[np.ndarray] = deque(maxlen=most_idle)

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> np.ndarray:
        size = math.prod(shape) * dtype.itemsize
        if size < LEAST_POOLED:
            return np.empty(shape, dtype)
        try:
            block = self._idle.pop()
        except IndexError:
            block = None
        if block is None or block.size < size:
            del block  # so that the two are not held at once
            try:
                block = _mapped(size)
            except (OSError, OverflowError):
                raise _too_large(size, shape) from None
        loan = _SpareLoan(block, shape, dtype)
        loan.home = self._idle
        return np.asarray(loan)

    def release(self) -> int:
        """Drops the idle blocks, and returns their bytes."""
        size = 0
        with suppress(IndexError):
            while True:
                size += self._idle.pop().size
        return size


def _mapped(size: int) -> np.ndarray:
    """With room to grow, if it is small enough to be kept."""
    length = size if size > _MOST_IDLE_BYTES else 1 << (size - 1).bit_length()
    memory = mmap.mmap(-1, length, access=mmap.ACCESS_COPY)
    if size >= _LEAST_FOR_HUGE_PAGES:
        with suppress(AttributeError, OSError):  # the system has none
            memory.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(memory, np.uint8)


workspaces = Spare(_MOST_IDLE_BLOCKS)  # as many as there have been runs at once


def release() -> int:
    """Drops what is idle and shared by the whole process, and returns its bytes."""
    blocks = (_idle.pop(key, None) for key in list(_idle))
    return workspaces.release() + sum(block.size for block in blocks if block is not None)

"""Memory for results and temporaries.

A fresh large block costs more in page faults than most kernels take to fill it, so blocks are
lent out and come back when the last array that refers to them is gone.
"""

from __future__ import annotations

import ctypes
import math
from typing import Any

import numpy as np

ALIGNMENT = 64
LEAST_POOLED = 1 << 16  # bytes; below this, malloc reuses memory by itself
_MOST_IDLE_BYTES = 1 << 29
_MOST_IDLE_BLOCKS = 128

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
        raise MemoryError(f"cannot allocate {size} bytes for a tensor of shape {list(shape)}")
    step = 1 << max(size.bit_length() - 4, 0)  # eight sizes for each doubling
    size = -(-size // step) * step + ALIGNMENT
    for block in reversed(list(_idle.values())):
        if block.size == size and _idle.pop(id(block), None) is not None:
            break
    else:
        block = np.empty(size, np.uint8)
    return np.asarray(_Loan(block, shape, dtype))

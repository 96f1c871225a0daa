"""Element types."""

from __future__ import annotations

from enum import Enum
from typing import Any

import numpy as np


class DType(Enum):
    """An element type; users know the members as `paddle.float32` and so on."""

    BOOL = "bool", "i1", "b"
    UINT8 = "uint8", "u8", "u"
    INT8 = "int8", "i8", "i"
    INT16 = "int16", "i16", "i"
    INT32 = "int32", "i32", "i"
    INT64 = "int64", "i64", "i"
    FLOAT16 = "float16", "f16", "f"
    BFLOAT16 = "bfloat16", "bf16", "f"
    FLOAT32 = "float32", "f32", "f"
    FLOAT64 = "float64", "f64", "f"
    COMPLEX64 = "complex64", "c64", "c"
    COMPLEX128 = "complex128", "c128", "c"

    def __init__(self, label: str, short: str, kind: str) -> None:
        self.label = label
        self.short = short  # the spelling in IR
        self.kind = kind  # "b", "u", "i", "f" or "c", as in NumPy
        # NumPy has no bfloat16, so its bits travel as uint16, as they do in Paddle.
        self.storage: np.dtype[Any] = np.dtype("uint16" if label == "bfloat16" else label)
        self.itemsize = self.storage.itemsize
        self.is_float = kind == "f"
        self.is_complex = kind == "c"
        self.is_inexact = kind in "fc"  # and so can have a gradient
        self.is_half = self.is_float and self.itemsize == 2

    __hash__ = object.__hash__  # Enum's own is a Python call, and dtypes key every cache

    def __repr__(self) -> str:
        return f"paddle.{self.label}"

    __str__ = __repr__

    @property
    def computed_as(self) -> DType:
        """Half types are storage: their arithmetic is float32's."""
        return DType.FLOAT32 if self.is_half else self

    @property
    def real_type(self) -> DType:
        """That of a complex number's parts. Any other type is its own."""
        return BY_LABEL[f"float{4 * self.itemsize}"] if self.is_complex else self

    @property
    def complex_type(self) -> DType:
        """The one that it is promoted to beside a complex number."""
        return DType.COMPLEX128 if self.real_type is DType.FLOAT64 else DType.COMPLEX64

    @property
    def limits(self) -> tuple[Any, Any]:
        """The least and the greatest value."""
        if self.is_inexact:
            return -np.inf, np.inf
        if self is DType.BOOL:
            return False, True
        return np.iinfo(self.storage).min, np.iinfo(self.storage).max


BY_LABEL = {dtype.label: dtype for dtype in DType}
BY_SHORT = {dtype.short: dtype for dtype in DType}
BY_STORAGE = {dtype.storage: dtype for dtype in DType}


def encode(values: Any, dtype: DType) -> np.ndarray:
    """Rounds numbers to `dtype`, and returns them as that type stores them."""
    if np.iscomplexobj(values) and dtype.kind not in "bc":
        values = np.real(values)
    with np.errstate(over="ignore", invalid="ignore"):
        if dtype is not DType.BFLOAT16:
            return np.asarray(values).astype(dtype.storage, copy=False)
        wide = np.asarray(values, np.float32)
        bits = wide.view(np.uint32)
        nearest_even = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
        return np.where(np.isnan(wide), 0x7FC0, nearest_even).astype(np.uint16)


def decode(stored: np.ndarray) -> np.ndarray:
    """The numbers that an array in storage form stands for."""
    if stored.dtype != DType.BFLOAT16.storage:
        return stored
    return np.asarray(stored.astype(np.uint32) << 16).view(np.float32)

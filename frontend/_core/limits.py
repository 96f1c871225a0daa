"""`finfo` and `iinfo`: what a dtype can hold."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from typing import Any

from oarlock._core.dtypes import as_dtype
from oarlock._core.lines import error

_FRACTION_BITS = {"float16": 10, "bfloat16": 7, "float32": 23, "float64": 52}


class _Info:
    def __repr__(self) -> str:
        pairs = ((field.name, getattr(self, field.name)) for field in fields(self))  # type: ignore[arg-type]
        parts = (f"{name}={x:g}" if isinstance(x, float) else f"{name}={x}" for name, x in pairs)
        return f"paddle.{type(self).__name__}({', '.join(parts)})"


@dataclass(init=False, repr=False)
class iinfo(_Info):
    min: int
    max: int
    bits: int
    dtype: str

    def __init__(self, dtype: Any) -> None:
        if (dtype := as_dtype(dtype, "iinfo")).kind not in "iu":
            raise error(ValueError, "iinfo", f"expected an integer type, but got {dtype.label}")
        self.min, self.max = dtype.limits
        self.bits, self.dtype = 8 * dtype.itemsize, dtype.label


@dataclass(init=False, repr=False)
class finfo(_Info):
    min: float
    max: float
    eps: float
    resolution: float
    smallest_normal: float
    tiny: float
    bits: int
    dtype: str

    def __init__(self, dtype: Any) -> None:
        if not (dtype := as_dtype(dtype, "finfo").real_type).is_float:
            raise error(ValueError, "finfo", f"expected a float type, but got {dtype.label}")
        self.bits, self.dtype = 8 * dtype.itemsize, dtype.label
        fraction = _FRACTION_BITS[dtype.label]
        top_exponent = 2 ** (self.bits - fraction - 2) - 1
        self.eps = 2.0**-fraction
        self.max = (2 - self.eps) * 2.0**top_exponent
        self.min = -self.max
        self.tiny = self.smallest_normal = 2.0 ** (1 - top_exponent)
        self.resolution = 10.0 ** math.ceil(math.log10(self.eps))

"""The sign, the exponent and the neighbours of a float."""

from __future__ import annotations

import math
from typing import Any

from oarlock._core.limits import finfo
from oarlock._core.operations import operation
from oarlock._core.state import process
from oarlock._core.tensor_base import TensorBase
from oarlock._ops.kinds import Scalar, Tensor, prim
from oarlock._ops.promotion import (
    is_number,
    kind_of,
    levelled,
    promoted,
    require_float,
    result_type,
)
from oarlock._ops.reshaping import broadcast_tensors
from oarlock._ops.unary import cast
from oarlock.dialects.dtypes import DType

__all__ = ["copysign", "signbit", "frexp", "ldexp", "nextafter", "hypot"]


@operation()
def signbit(x: Tensor) -> Tensor:
    """Whether the sign is negative, as that of -0.0 is."""
    return (prim.copysign(x.like(1), x) if x.dtype.is_float else x) < 0


@operation()
def copysign(x: Tensor, y: Scalar) -> Tensor:
    """The size of `x` with the sign of `y`. A number leaves the dtype as it is."""
    if is_number(y) and kind_of(y) == "f" and not x.dtype.is_float:
        sign = prim.copysign(*promoted(1.0, y, DType.FLOAT64))
        return prim.where(sign < 0, copysign(x, -1), copysign(x, 1)).cast(x.dtype)
    x, y = promoted(x, y)
    if x.dtype.is_float:
        return prim.copysign(x, y)
    return x | (y ^ y) if x.dtype is DType.BOOL else prim.where(y < 0, -abs(x), abs(x))


def _times_two_to(x: Tensor, power: Tensor) -> Tensor:
    """In three steps, so that it overflows and underflows only where the result does."""
    reach = math.log2(finfo(x.dtype).max) * 2.5
    power = prim.where(power > reach, reach, prim.where(power < -reach, -reach, power))
    third = prim.round(prim.stop_gradient(power) * (1 / 3))
    step = third.like(2) ** third
    return x * third.like(2) ** (power - 2 * third) * step * step


def _widen_by_default(given: dict[str, Any]) -> None:
    """A body cannot ask for the default dtype, which is no part of its code's key."""
    if process.default_dtype is DType.FLOAT64 and isinstance(given["y"], TensorBase):
        given["y"] = cast(given["y"], DType.FLOAT64)


@operation(prepare=_widen_by_default)
def ldexp(x: Tensor, y: Tensor) -> Tensor:
    """`x * 2**y`: in float64 if either is or that is the default, and otherwise in float32."""
    wide = DType.FLOAT64 if DType.FLOAT64 in (x.dtype, y.dtype) else DType.FLOAT32
    return _times_two_to(*promoted(x, y, wide))


@operation(returns=tuple)
def frexp(x: Tensor) -> tuple[Tensor, Tensor]:
    """A mantissa whose size is in [0.5, 1) and an exponent, both floats, that `ldexp` joins."""
    wide = require_float(x).cast(x.dtype.computed_as)
    size = abs(prim.stop_gradient(wide))
    size = prim.where((size > 0) & (size < math.inf), size, 0.5)
    nearest = prim.round(prim.log(size) * (1 / math.log(2)))
    exponent = prim.where(_times_two_to(size, -nearest) < 1, nearest, nearest + 1) + 0
    return _times_two_to(wide, -exponent).cast(x.dtype), exponent.cast(x.dtype)


@operation()
def nextafter(x: Tensor, y: Tensor) -> Tensor:
    """The float next to `x` in the direction of `y`. It has no gradient."""
    x, y = (prim.stop_gradient(require_float(side)) for side in promoted(*levelled(x, y)))
    limits, size, way = finfo(x.dtype), abs(x), prim.sign(y - x)
    # Just over half a place rounds to a whole one (Rump and others, 2009), unless it underflows.
    scale = prim.where(size < 1, 4 / limits.eps, x.like(1))
    normal = (x * scale + way * (size * scale * (limits.eps / 2 * (1 + limits.eps)))) / scale
    moved = prim.where(size < 2 * limits.tiny, x + way * (limits.tiny * limits.eps), normal)
    moved = prim.where(size.eq(math.inf), -way * limits.max, moved)
    return prim.where(x.eq(y), y, prim.where(moved.eq(0), prim.copysign(moved, x), moved))


@operation()
def hypot(x: Tensor, y: Tensor) -> Tensor:
    """`sqrt(x**2 + y**2)`, without overflow. The gradient at the origin is zero."""
    dtype = result_type(x, y)
    dtype = dtype if dtype.is_float else DType.FLOAT32
    a, b = broadcast_tensors(promoted(x, y, dtype.computed_as))
    long, far = abs(a).maximum(abs(b)), 2.0 ** (600 if dtype is DType.FLOAT64 else 90)
    scale = prim.where(long > far**0.5, 1 / far, prim.where(long < far**-0.5, far, a.like(1)))
    length = prim.sqrt((a * scale) * (a * scale) + (b * scale) * (b * scale)) / scale
    length = prim.where(abs(a).eq(math.inf) | abs(b).eq(math.inf), math.inf, length)

    def vjp(g: Tensor, length: Tensor) -> list[Tensor]:
        return [g * (side / prim.where(length.eq(0), 1, length)) for side in (a, b)]

    return prim.with_gradients([length], [a, b], vjp)[0].cast(dtype)

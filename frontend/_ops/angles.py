"""The inverses of the circular and the hyperbolic functions."""

from __future__ import annotations

import math

from oarlock._core.operations import operation
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.promotion import promoted, real, result_type
from oarlock._ops.reshaping import broadcast_tensors
from oarlock.dialects.dtypes import DType

__all__ = ["asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh", "deg2rad", "rad2deg"]

# Below the one and above the other, the first term of a series is exact in float64.
_TINY, _HUGE = 2.0**-28, 2.0**28


def _is_negative(x: Tensor) -> Tensor:
    """The sign bit, so -0 is."""
    return (x < 0) | (1 / x < 0)


def _signed_as(size: Tensor, x: Tensor) -> Tensor:
    return prim.where(_is_negative(x), -size, size)


def _small_angle(slope: Tensor) -> Tensor:
    """The arctangent from 0 to 1. Halving the angle leaves at most 0.42 for Taylor's series."""
    half = slope / (1 + prim.sqrt(1 + slope * slope))
    series = half.like(0)
    for k in range(20 if slope.dtype is DType.FLOAT64 else 9, 0, -1):
        series = (series + (-1) ** k / (2 * k + 1)) * (half * half)
    return prim.where(slope < _TINY, slope, (half + half * series) * 2)


def _angle(y: Tensor, x: Tensor) -> Tensor:
    """Of the point (x, y). The callers state the gradient."""
    rise, run = abs(y), abs(x)
    slope = rise.minimum(run) / rise.maximum(run)
    angle = _small_angle(prim.where(rise.eq(run), prim.sign(rise), slope))
    angle = prim.where(rise > run, math.pi / 2 - angle, angle)
    return _signed_as(prim.where(_is_negative(x), math.pi - angle, angle), y)


def _other_side(x: Tensor) -> Tensor:
    """`sqrt(1 - x**2)`, accurate near 1."""
    return prim.sqrt((1 - x) * (1 + x))


@operation()
@real
def asin(x: Tensor) -> Tensor:
    """The inverse of the sine, from -pi/2 to pi/2."""
    return prim.with_gradient(_angle(x, _other_side(x)), x, lambda g, y: g / _other_side(x))


@operation()
@real
def acos(x: Tensor) -> Tensor:
    """The inverse of the cosine, from 0 to pi."""
    return prim.with_gradient(_angle(_other_side(x), x), x, lambda g, y: -g / _other_side(x))


@operation()
@real
def atan(x: Tensor) -> Tensor:
    """The inverse of the tangent, from -pi/2 to pi/2."""
    return prim.with_gradient(_angle(x, x.like(1)), x, lambda g, y: g / (1 + x * x))


@operation()
def atan2(x: Tensor, y: Tensor) -> Tensor:
    """The angle, from -pi to pi, of the point whose height is `x`. Integers give float64."""
    dtype = result_type(x, y)
    dtype = dtype if dtype.is_float else DType.FLOAT64
    rise, run = broadcast_tensors(promoted(x, y, dtype.computed_as))

    def vjp(g: Tensor, angle: Tensor) -> list[Tensor]:
        share = g / (rise * rise + run * run)
        return [share * run, -share * rise]

    return prim.with_gradients([_angle(rise, run)], [rise, run], vjp)[0].cast(dtype)


def _area(x: Tensor, excess: Tensor) -> Tensor:
    """`log(1 + excess)`, where that sum tends to `2 * x` and may have overflowed."""
    far = x > _HUGE
    return prim.log1p(prim.where(far, x, excess)) + prim.where(far, x.like(math.log(2)), 0)


@operation()
@real
def asinh(x: Tensor) -> Tensor:
    """The inverse of the hyperbolic sine."""
    size, hypotenuse = abs(x), prim.sqrt(1 + x * x)
    area = _signed_as(_area(size, size + x * x / (1 + hypotenuse)), x)
    return prim.with_gradient(area, x, lambda g, y: g / prim.sqrt(1 + x * x))


@operation()
@real
def acosh(x: Tensor) -> Tensor:
    """The inverse of the hyperbolic cosine."""

    def leg() -> Tensor:
        return prim.sqrt(x - 1) * prim.sqrt(x + 1)

    return prim.with_gradient(_area(x, x - 1 + leg()), x, lambda g, y: g / leg())


@operation()
@real
def atanh(x: Tensor) -> Tensor:
    """The inverse of the hyperbolic tangent."""
    area = _signed_as(prim.log1p(2 * abs(x) / (1 - abs(x))) * 0.5, x)
    return prim.with_gradient(area, x, lambda g, y: g / ((1 - x) * (1 + x)))


@operation()
@real
def deg2rad(x: Tensor) -> Tensor:
    """Degrees as radians."""
    return x * (math.pi / 180)


@operation()
@real
def rad2deg(x: Tensor) -> Tensor:
    """Radians as degrees."""
    return x * (180 / math.pi)

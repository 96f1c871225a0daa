"""The length and the angle of a point, from real primitives. The callers state the gradients."""

from __future__ import annotations

import math

from oarlock.dialects.dtypes import DType
from oarlock.dialects.prim.arithmetic import sign
from oarlock.dialects.prim.base import Value, where
from oarlock.dialects.prim.functions import SqrtOp

_TINY = 2.0**-28  # below it, the first term of a series is exact in float64


def is_negative(x: Value) -> Value:
    """The sign bit, so -0 is."""
    return (x < 0) | (1 / x < 0)


def signed_as(size: Value, x: Value) -> Value:
    return where(is_negative(x), -size, size)


def length(x: Value, y: Value) -> Value:
    """Scaled by a power of two, which rounds nothing, so that no square overflows or vanishes."""
    edge = 2.0 ** (384 if x.dtype is DType.FLOAT64 else 48)
    most = abs(x).maximum(abs(y))
    large, small = most > edge, most < 1 / edge

    def factor(down: float) -> Value:
        return where(large, down, where(small, 1 / down, most.like(1)))

    a, b = x * factor(edge**-2), y * factor(edge**-2)
    found = SqrtOp.of(a * a + b * b) * factor(edge**2)
    return where(abs(x).eq(math.inf) | abs(y).eq(math.inf), math.inf, found)


def _small_angle(slope: Value) -> Value:
    """The arctangent from 0 to 1. Halving the angle leaves at most 0.42 for Taylor's series."""
    half = slope / (1 + SqrtOp.of(1 + slope * slope))
    series = half.like(0)
    for k in range(20 if slope.dtype is DType.FLOAT64 else 9, 0, -1):
        series = (series + (-1) ** k / (2 * k + 1)) * (half * half)
    return where(slope < _TINY, slope, (half + half * series) * 2)


def angle(y: Value, x: Value) -> Value:
    """Of the point (x, y), from -pi to pi."""
    rise, run = abs(y), abs(x)
    slope = rise.minimum(run) / rise.maximum(run)
    turn = _small_angle(where(rise.eq(run), sign(rise), slope))
    turn = where(rise > run, math.pi / 2 - turn, turn)
    return signed_as(where(is_negative(x), math.pi - turn, turn), y)

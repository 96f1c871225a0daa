"""Lengths, angles and their series, from real primitives. The callers state the gradients."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock.dialects.dtypes import DType
from oarlock.dialects.prim.base import Value, where
from oarlock.dialects.prim.functions import SqrtOp

_EIGHTH_TURN = round(math.pi * 2**18) / 2**20  # short, so that its multiples are exact
_EIGHTH_TURN_REST = (math.pi - 4 * _EIGHTH_TURN + math.sin(math.pi)) / 4  # `math.pi` is rounded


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


def series(coefficients: Sequence[float], z: Value) -> Value:
    """The polynomial whose coefficients these are, from that of `z` up."""
    total = z * coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = (total + coefficient) * z
    return total


def _orders(z: Value) -> range:
    """Enough of them for a series whose variable is at most 1/4."""
    return range(1, 26 if z.dtype is DType.FLOAT64 else 12)


def arcsine_rest(z: Value) -> Value:
    """`asin(s) / s - 1`, where `z` is `s**2`, and at most 1/4 in size."""
    return series([math.comb(2 * k, k) / 4**k / (2 * k + 1) for k in _orders(z)], z)


def arctangent_rest(z: Value) -> Value:
    """`atan(s) / s - 1`, where `z` is `s**2`, and at most 1/4 in size."""
    return series([(-1) ** k / (2 * k + 1) for k in _orders(z)], z)


def turned(eighths: Value, head: Value, tail: Value) -> Value:
    """`eighths * pi/4 + head + tail`, with one rounding. The terms come in the order of size."""
    start = eighths * _EIGHTH_TURN
    total = start + head
    return total + (start - total + head + (tail + eighths * _EIGHTH_TURN_REST))


def angle(y: Value, x: Value) -> Value:
    """Of the point (x, y), from -pi to pi. It is measured from the nearest axis or diagonal."""
    rise, run = abs(y), abs(x)
    low, high = rise.minimum(run), rise.maximum(run)
    scale = where(high > 2.0**64, 0.5, high.like(1))  # so that the two have a finite sum
    low, high = low * scale, high * scale
    is_slanted = (low + low > high) | low.eq(math.inf)
    slope = where(is_slanted, low - high, low) / where(is_slanted, low + high, high)
    slope = where(low.eq(high), 0, slope)
    eighths = where(is_slanted, 1, slope.like(0))
    for is_mirrored, twice_the_mirror in ((rise > run, 2), (is_negative(x), 4)):
        eighths = where(is_mirrored, twice_the_mirror - eighths, eighths)
        slope = where(is_mirrored, -slope, slope)
    return signed_as(turned(eighths, slope, slope * arctangent_rest(slope * slope)), y)

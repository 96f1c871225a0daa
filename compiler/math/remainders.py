"""Rounding to a whole number, and the exact remainder."""

from __future__ import annotations

import math

from oarlock.compiler.math import floats
from oarlock.dialects.dtypes import DType
from oarlock.dialects.scalar import Scalar, rarely, where

_SHORT_SHIFT = 50  # bits of a quotient that float64 estimates to within one


def nearest(x: Scalar) -> Scalar:
    """Halves go to the even neighbour."""
    size, whole_from = abs(x), 2.0 ** floats.format_of(x).fraction_bits
    return where(size < whole_from, size + whole_from - whole_from, size).copysign(x)


def _product_modulo(a: Scalar, b: Scalar, modulus: Scalar) -> Scalar:
    """For integers below 2**53. The product wraps, but the remainder is small enough to survive."""
    for _ in range(2):  # the second round mends the first quotient's error of a few units
        estimate = (
            a.convert(DType.FLOAT64) * b.convert(DType.FLOAT64) / modulus.convert(DType.FLOAT64)
        )
        a, b = a * b - estimate.convert(DType.INT64) * modulus, a.like(1)
    return where(a < 0, a + modulus, a)


def fmod(x: Scalar, y: Scalar) -> Scalar:
    """C's `fmod`: with both as integers times powers of two, `a * 2**shift` modulo `b`."""
    dtype, top, bottom = x.dtype, abs(x).convert(DType.FLOAT64), abs(y).convert(DType.FLOAT64)
    usual = (top < math.inf) & (bottom > 0) & (bottom <= top)
    (a, a_exponent), (b, b_exponent) = (
        floats.decomposed(where(usual, value, 1), 1.0) for value in (top, bottom)
    )
    a, b = ((mantissa * 2.0**52).convert(DType.INT64) for mantissa in (a, b))
    shift = a_exponent - b_exponent

    def long_shift() -> list[Scalar]:
        power = a.like(1) << (shift >> 6)
        for bit in reversed(range(6)):
            power = _product_modulo(power, power << (shift >> bit & 1), b)
        return [power]

    (power,) = rarely(shift > _SHORT_SHIFT, long_shift, [a.like(1) << shift.min(_SHORT_SHIFT)])
    rest = _product_modulo(a, power, b).convert(DType.FLOAT64) * 2.0**-52
    result = floats.scaled(rest, b_exponent).convert(dtype).copysign(x)
    return where(usual, result, where(top < bottom, x, math.nan))

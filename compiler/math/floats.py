"""The layout of a float, and the small steps that the routines share."""

from __future__ import annotations

from typing import NamedTuple

from oarlock.compiler.math.coefficients import POLYNOMIALS
from oarlock.dialects.dtypes import DType
from oarlock.dialects.scalar import Scalar, where


class Format(NamedTuple):
    integer: DType  # of the same width
    fraction_bits: int
    bias: int


_FORMATS = {
    DType.FLOAT32: Format(DType.INT32, 23, 127),
    DType.FLOAT64: Format(DType.INT64, 52, 1023),
}


def format_of(x: Scalar) -> Format:
    return _FORMATS[x.dtype]


def by_width(x: Scalar, single: float, double: float) -> float:
    return single if x.dtype is DType.FLOAT32 else double


def bits(x: Scalar) -> Scalar:
    return x.bitcast(format_of(x).integer)


def at_most(x: Scalar, limit: float) -> Scalar:
    """NaN passes through. This is one instruction on x86."""
    bound = x.like(limit)
    return where(bound < x, bound, x)


def polynomial(name: str, x: Scalar) -> Scalar:
    """A fitted polynomial, which takes its variable from the centre it was fitted around."""
    centre, coefficients = POLYNOMIALS[name, x.dtype.short]
    x = x - centre if centre else x
    result = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = result.fma(x, coefficient)
    return result


def nearest_multiple(x: Scalar, reciprocal: float) -> tuple[Scalar, Scalar]:
    """`x * reciprocal` rounded to a whole number: as a float, and as an integer.

    Adding 1.5 times the float whose last place is 1 leaves the integer in the low bits.
    """
    shifter = x.like(1.5 * 2.0 ** format_of(x).fraction_bits)
    shifted = x.fma(reciprocal, shifter)
    return shifted - shifter, bits(shifted) - bits(shifter)


def power_of_two(k: Scalar, dtype: DType) -> Scalar:
    """For `k` in the range of normal exponents."""
    layout = _FORMATS[dtype]
    return (k + layout.bias << layout.fraction_bits).bitcast(dtype)


def scaled(x: Scalar, k: Scalar) -> Scalar:
    """`x * 2**k` in two steps, so that it overflows and underflows only when the result does."""
    half = k >> 1
    return x * power_of_two(half, x.dtype) * power_of_two(k - half, x.dtype)


def decomposed(x: Scalar, least: float) -> tuple[Scalar, Scalar]:
    """For positive `x`: `m` in `[least, 2*least)` and the integer `k` with `x == m * 2**k`."""
    layout = format_of(x)
    subnormal = x < 2.0 ** (1 - layout.bias)
    normal = bits(where(subnormal, x * 2.0**layout.fraction_bits, x))
    k = normal - bits(x.like(least)) >> layout.fraction_bits
    m = (normal - (k << layout.fraction_bits)).bitcast(x.dtype)
    return m, where(subnormal, k - layout.fraction_bits, k)


def exact_sum(a: Scalar, b: Scalar) -> tuple[Scalar, Scalar]:
    """The rounded sum, and what the rounding lost (Knuth)."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def exact_product(a: Scalar, b: Scalar) -> tuple[Scalar, Scalar]:
    """The rounded float64 product, and what the rounding lost (Dekker)."""
    a_high, b_high = ((bits(x) & -(1 << 27)).bitcast(x.dtype) for x in (a, b))
    a_low, b_low, product = a - a_high, b - b_high, a * b
    lost = a_low.fma(b_high, a_high.fma(b_low, a_high.fma(b_high, -product)))
    return product, a_low.fma(b_low, lost)

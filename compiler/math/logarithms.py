"""The logarithms, and pow.

With `x = m * 2**k`, `f = m - 1` and `s = f / (2 + f)`, log(m) is `2s + 2s**3/3 + 2s**5/5 + ...`.
"""

from __future__ import annotations

import math

from oarlock.compiler.math import exponentials, floats
from oarlock.compiler.math.coefficients import LN2
from oarlock.compiler.math.floats import exact_product, exact_sum, polynomial
from oarlock.compiler.math.remainders import nearest
from oarlock.dialects.dtypes import DType
from oarlock.dialects.scalar import Scalar, where


def _parts(x: Scalar) -> tuple[Scalar, Scalar]:
    """`f` and `k`, both as floats."""
    m, k = floats.decomposed(x, math.sqrt(0.5))
    return m - 1, k.convert(DType.INT32).convert(x.dtype)


def _with_edges(x: Scalar, result: Scalar) -> Scalar:
    edge = where(x.eq(0), -math.inf, where(x < 0, math.nan, x))
    return where((x > 0) & (x < math.inf), result, edge)


def _rest(f: Scalar, small: Scalar | float) -> Scalar:
    """`log(m) - f + small`. 2s is f - s*f, so the rounding of s stays out of the leading term."""
    s = f / (f + 2)
    square = s * s
    return s.fma(square.fma(polynomial("log", square), -f), small)


def log(x: Scalar, correction: Scalar | None = None) -> Scalar:
    f, k = _parts(x)
    leading, trailing = LN2[x.dtype.short]
    small = k * trailing if correction is None else k.fma(trailing, correction)
    return _with_edges(x, k.fma(leading, f + _rest(f, small)))


def _log_to(x: Scalar, of_two: float, of_e: float) -> Scalar:
    """To the base in which 2 and e have these logarithms. It is exact for the base's powers."""
    f, k = _parts(x)
    leading = round(of_two * 2**13) / 2**13  # short enough for an exact product
    shift = 2.0 ** round(math.log2(of_e))  # so is this one
    small = _rest(f, 0).fma(of_e, f.fma(of_e - shift, k * (of_two - leading)))
    return _with_edges(x, k.fma(leading, f.fma(shift, small)))


def log2(x: Scalar) -> Scalar:
    return _log_to(x, 1, math.log2(math.e))


def log10(x: Scalar) -> Scalar:
    return _log_to(x, math.log10(2), math.log10(math.e))


def log1p(x: Scalar) -> Scalar:
    rounded = x + 1
    return where(rounded.eq(1), x, log(rounded, (x - (rounded - 1)) / rounded))


def long_log(x: Scalar) -> tuple[Scalar, Scalar]:
    """A float64 logarithm to about 64 bits, as a sum of two floats."""
    f, k = _parts(x)
    divisor, divisor_low = exact_sum(x.like(2), f)
    s = f / divisor
    back, back_low = exact_product(s, divisor)
    s_low = (f - back - back_low - s * divisor_low) / divisor
    square, square_low = exact_product(s, s)
    cube, cube_low = exact_product(square, s)
    cube_low = cube_low + square_low * s + 3 * square * s_low
    factor, factor_low = exact_sum(x.like(2 / 3), square * polynomial("long_log", square))
    series, series_low = exact_product(cube, factor)
    series_low = series_low + cube_low * factor + cube * (factor_low + 2.0**-53 / 3)
    leading, trailing = LN2["f64"]
    high, lost_first = exact_sum(k * leading, s + s)
    high, lost_second = exact_sum(high, series)
    return exact_sum(high, k.fma(trailing, lost_first + lost_second + series_low + 2 * s_low))


def _positive_power(x: Scalar, y: Scalar) -> Scalar:
    if x.dtype is DType.FLOAT32:
        wide = log(x.convert(DType.FLOAT64)) * y.convert(DType.FLOAT64)
        return exponentials.exp(wide).convert(x.dtype)
    high, low = long_log(x)
    product, lost = exact_product(_with_edges(x, high), y)
    return exponentials.exp(product, where(abs(product) < 1000, low.fma(y, lost), 0))


def power(x: Scalar, y: Scalar) -> Scalar:
    """With the special cases of C's `pow`."""
    size = abs(x)
    result = where(size.eq(1) & (y.eq(y) | x.eq(1)) | y.eq(0), 1, _positive_power(size, y))
    whole = nearest(y).eq(y)
    odd = whole & nearest(y * 0.5).ne(y * 0.5)
    undefined = (x < 0) & (size < math.inf) & ~whole
    return where(undefined, math.nan, where(odd, result.copysign(x), result))

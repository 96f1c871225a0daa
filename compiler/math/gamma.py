"""The logarithm of the gamma function, and its derivatives.

float32 is computed in float64, which absorbs what the recurrences and the reflection cancel.
"""

from __future__ import annotations

import math
from functools import reduce

from oarlock.compiler.math.coefficients import BERNOULLI_RATIOS, DIGAMMA_ZERO
from oarlock.compiler.math.floats import polynomial
from oarlock.compiler.math.logarithms import log
from oarlock.compiler.math.remainders import nearest
from oarlock.dialects.dtypes import DType
from oarlock.dialects.scalar import Scalar, rarely, where

_STIRLING_FROM = 8
_DIRECT_TERMS = 10  # of Hurwitz's sum, after which that many of Euler and Maclaurin are enough


def _sin_pi_over_pi(r: Scalar) -> Scalar:
    """For `r` within a half of zero."""
    square = r * r
    return (r * square).fma(polynomial("sinc", square), r)


def _lgamma_unreflected(x: Scalar) -> Scalar:
    """From -1/4 on. The recurrence leads to the stretch around the zeros at 1 and 2."""
    shifted, product = x, x.like(1)
    for _ in range(_STIRLING_FROM - 2):
        is_above = shifted > 2.5
        shifted = where(is_above, shifted - 1, shifted)
        product = where(is_above, product * shifted, product)
    is_low, is_high = x < 0.75, x >= _STIRLING_FROM
    logarithm = log(where(is_low | is_high, abs(x), product))
    zeros = where(is_low, x * (x - 1), (shifted - 1) * (shifted - 2))
    factor = polynomial("lgamma", where(is_low, x + 1, shifted))
    near = zeros.fma(factor, where(is_low, -logarithm, logarithm))
    reciprocal = 1 / x
    series = polynomial("stirling", reciprocal * reciprocal)
    far = (x - 0.5).fma(logarithm - 1, series.fma(reciprocal, math.log(2 * math.pi) / 2 - 0.5))
    return where(is_high, far, near)


def lgamma(x: Scalar) -> Scalar:
    wide = x.convert(DType.FLOAT64)
    reflects = wide < -0.25
    direct = _lgamma_unreflected(where(reflects, -wide, wide))

    def reflected() -> list[Scalar]:
        size = abs(wide * _sin_pi_over_pi(wide - nearest(wide)))
        return [where(size > 0, -log(size) - direct, math.inf)]

    return rarely(reflects, reflected, [direct])[0].convert(x.dtype)


def _positive_digamma(x: Scalar) -> Scalar:
    reciprocal, is_low, (leading, trailing) = 1 / x, x < 1, DIGAMMA_ZERO
    from_zero = x - where(is_low, x.like(leading - 1), leading) - trailing
    factor = polynomial("digamma", where(is_low, x + 1, x))
    near = from_zero.fma(factor, where(is_low, -reciprocal, 0))
    far = polynomial("digamma_far", reciprocal).fma(reciprocal, -0.5).fma(reciprocal, log(x))
    return where(x < 2, near, far)


def _power(x: Scalar, exponent: int) -> Scalar:
    if exponent == 1:
        return x
    half = _power(x, exponent // 2)
    return half * half * x if exponent % 2 else half * half


def _positive_polygamma(x: Scalar, order: int) -> Scalar:
    """The sum of `-(-1)**order * order! / (x + k)**(order + 1)` over k."""
    if not order:
        return _positive_digamma(x)
    # Part of the factorial goes inside the powers, or they would underflow before the result does.
    shift = (math.factorial(order).bit_length() - 1) // (order + 1)
    unit, rest = 2.0**shift, math.factorial(order) / 2 ** (shift * (order + 1))
    reciprocal = 1 / (x + _DIRECT_TERMS)
    square, series = reciprocal * reciprocal, x.like(0)
    for k, ratio in reversed(list(enumerate(BERNOULLI_RATIOS))):
        series = series.fma(square, ratio * math.perm(order + 2 * k + 1, 2 * k + 1))
    tail = series.fma(reciprocal, 0.5).fma(reciprocal, 1 / order)
    nearest_term, *others = (_power(unit / (x + k), order + 1) for k in range(_DIRECT_TERMS))
    # Either the first term or the tail may outweigh the others, so those are added up first.
    total = reduce(Scalar.__add__, reversed(others))
    total = (_power(reciprocal * unit, order) * unit).fma(tail, total) + nearest_term
    return total * (rest if order % 2 else -rest)


def _poles(r: Scalar, order: int) -> Scalar:
    """That derivative of `pi * cot(pi * r)`, as a polynomial in it whose terms share one sign."""
    value = _sin_pi_over_pi(0.5 - abs(r)) * math.pi / _sin_pi_over_pi(r)
    terms = {1: 1.0}  # by power; the value's own derivative is -(pi**2 + value**2)
    for _ in range(order):
        terms = {
            k: -(math.pi**2) * (k + 1) * terms.get(k + 1, 0) - (k - 1) * terms.get(k - 1, 0)
            for k in range(max(terms) + 1, -1, -2)
        }
    highest, *lower = terms.values()
    result, square = r.like(highest), value * value
    for coefficient in lower:
        result = result.fma(square, coefficient)
    return result if order % 2 else result * value


def polygamma(x: Scalar, order: int) -> Scalar:
    """That derivative of digamma. At a negative whole number, digamma itself is NaN."""
    wide = x.convert(DType.FLOAT64)
    reflects = wide < 0
    direct = _positive_polygamma(where(reflects, 1 - wide, wide), order)

    def reflected() -> list[Scalar]:
        r = wide - nearest(wide)
        result = (-direct if order % 2 else direct) - _poles(r, order)
        return [result if order else where(r.eq(0), math.nan, result)]

    return rarely(reflects, reflected, [direct])[0].convert(x.dtype)

"""The logarithm of the gamma function, and its derivatives.

The reflection of a negative argument cancels, and a high power multiplies its base's error. So
both work with twice the result's bits: in float64 for float32, and in a `Pair` for float64.
"""

from __future__ import annotations

import math
from fractions import Fraction
from functools import reduce

from oarlock.compiler.math.coefficients import (
    BERNOULLI_RATIOS,
    DIGAMMA_ZERO,
    HALF_PI,
    LOG_ROOT_TWO_PI,
)
from oarlock.compiler.math.floats import polynomial
from oarlock.compiler.math.logarithms import log
from oarlock.compiler.math.pairs import Pair
from oarlock.compiler.math.remainders import nearest
from oarlock.dialects.scalar import Scalar, rarely, where

_STIRLING_FROM = 8
_DIRECT_TERMS = 10  # steps of a recurrence, after which as many Bernoulli numbers are enough
_PI = 2 * sum(map(Fraction, HALF_PI))
_SINC = [(-(_PI**2)) ** k / math.factorial(2 * k + 1) for k in range(13)]


def _sin_pi_over_pi(r: Pair) -> Pair:
    """For `r` within a half of zero."""
    return r * (r * r).polynomial(_SINC, tracked=5)


def _from_nearest(x: Pair) -> Pair:
    """For an `x` with no error, this has none."""
    return Pair(x.high - nearest(x.high), x.low)


def _bernoulli_series(reciprocal: Pair, factors: list[int]) -> Pair:
    terms = [ratio * factor for ratio, factor in zip(BERNOULLI_RATIOS, factors, strict=True)]
    return reciprocal * (Pair(reciprocal.high) ** 2).polynomial(terms, tracked=0)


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


def _long_lgamma(x: Pair) -> Pair:
    """For a positive `x` whose tenth power is finite. The recurrence leads to Stirling's series."""
    far = x + _DIRECT_TERMS
    series = _bernoulli_series(1 / far, [math.factorial(2 * k) for k in range(_DIRECT_TERMS)])
    product = reduce(Pair.__mul__, (x + k for k in range(1, _DIRECT_TERMS)), x)
    stirling = (far - 0.5) * far.log() - far + sum(map(Fraction, LOG_ROOT_TWO_PI)) + series
    return stirling - product.log()


def lgamma(x: Scalar) -> Scalar:
    wide = Pair.extending(x)
    reflects = wide.high < -0.25
    direct = _lgamma_unreflected(where(reflects, -wide.high, wide.high))

    def reflected() -> list[Scalar]:
        size = abs(wide * _sin_pi_over_pi(_from_nearest(wide)))
        mirrored = _long_lgamma(-wide) if wide.low else direct
        return [where(size.high > 0, (-size.log() - mirrored).rounded(), math.inf)]

    return rarely(reflects, reflected, [direct])[0].convert(x.dtype)


def _positive_digamma(x: Scalar) -> Scalar:
    reciprocal, is_low, (leading, trailing) = 1 / x, x < 1, DIGAMMA_ZERO
    from_zero = x - where(is_low, x.like(leading - 1), leading) - trailing
    factor = polynomial("digamma", where(is_low, x + 1, x))
    near = from_zero.fma(factor, where(is_low, -reciprocal, 0))
    far = polynomial("digamma_far", reciprocal).fma(reciprocal, -0.5).fma(reciprocal, log(x))
    return where(x < 2, near, far)


def _positive_polygamma(x: Pair, order: int) -> Pair:
    """The sum of `-(-1)**order * order! / (x + k)**(order + 1)` over k, by Euler and Maclaurin."""
    # From 1 on the powers are scaled up, or they would underflow before the result does.
    factorial, is_small = math.factorial(order), x.high < 1
    scale = 2 ** -(-(factorial << 53).bit_length() // (order + 1)) if order else 1
    unit = where(is_small, x.high.like(1), scale)
    far = x + _DIRECT_TERMS
    reciprocal = 1 / far
    factors = [math.perm(order + k, k) for k in range(1, 2 * _DIRECT_TERMS, 2)]
    tail = (_bernoulli_series(reciprocal, factors) + 0.5) * reciprocal
    if order:
        tail = (tail + Fraction(1, order)) * (reciprocal * unit) ** order * unit
    else:
        tail = tail - far.log()
    nearest_term, *others = ((x.like(unit) / (x + k)) ** (order + 1) for k in range(_DIRECT_TERMS))
    # Either the first term or the tail may outweigh the others, so those are added up first.
    total = reduce(Pair.__add__, reversed(others)) + tail + nearest_term
    signed = factorial if order % 2 else -factorial
    return total * x.choose(is_small, signed, Fraction(signed, scale ** (order + 1)))


def _poles(r: Pair, order: int) -> Pair:
    """That derivative of `pi * cot(pi * r)`, as a polynomial in it whose terms share one sign."""
    value = _sin_pi_over_pi(-abs(r) + 0.5) * _PI / _sin_pi_over_pi(r)
    terms = {1: 1}  # by power, and without their factors of pi; cot's derivative is -(1 + cot**2)
    for _ in range(order):
        terms = {
            k: -(k + 1) * terms.get(k + 1, 0) - (k - 1) * terms.get(k - 1, 0)
            for k in range(max(terms) + 1, -1, -2)
        }
    coefficients = [factor * _PI ** (order + 1 - k) for k, factor in sorted(terms.items())]
    result = (value * value).polynomial(coefficients, tracked=len(coefficients))
    return result if order % 2 else result * value


def polygamma(x: Scalar, order: int) -> Scalar:
    """That derivative of digamma. At a negative whole number, digamma itself is NaN."""
    wide = Pair.extending(x)
    reflects = wide.high < 0
    positive = wide.choose(reflects, -wide + 1, wide)
    if order:
        direct = _positive_polygamma(positive if order > 1 else Pair(positive.high), order)
    else:
        direct = Pair(_positive_digamma(positive.high))

    def reflected() -> list[Scalar]:
        r = _from_nearest(wide)
        mirrored = _positive_polygamma(positive, 0) if wide.low and not order else direct
        result = ((-mirrored if order % 2 else mirrored) - _poles(r, order)).rounded()
        return [result if order else where(r.high.eq(0), math.nan, result)]

    return rarely(reflects, reflected, [direct.rounded()])[0].convert(x.dtype)

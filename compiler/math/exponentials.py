"""exp, expm1 and tanh."""

from __future__ import annotations

import math

from oarlock.compiler.math import floats
from oarlock.compiler.math.coefficients import LN2
from oarlock.compiler.math.floats import at_most, by_width, polynomial
from oarlock.dialects.scalar import Scalar, where


def reduced(x: Scalar, low: Scalar | None = None) -> tuple[Scalar, Scalar]:
    """`r` within ln(2)/2 of zero, and the integer `k`, with `x + low == k*ln(2) + r`."""
    whole, k = floats.nearest_multiple(x, 1 / math.log(2))
    leading, trailing = LN2[x.dtype.short]  # `leading` is short enough for an exact product
    r = whole.fma(-leading, x)
    return (whole.fma(-trailing, r) if low is None else r + whole.fma(-trailing, low)), k


def exp_near_zero(r: Scalar) -> Scalar:
    return polynomial("exp", r).fma(r, 1).fma(r, 1)


def exp(x: Scalar, low: Scalar | None = None) -> Scalar:
    # What rounds to zero is not computed, since an underflow is slow on many processors.
    vanishes = x < by_width(x, -104, -746)
    r, k = reduced(at_most(where(vanishes, 0, x), by_width(x, 89, 710)), low)
    return where(vanishes, 0, floats.scaled(exp_near_zero(r), k))


def moderate_exp(x: Scalar) -> Scalar:
    """For arguments whose result is a normal number."""
    r, k = reduced(x)
    return exp_near_zero(r) * floats.power_of_two(k, x.dtype)


def expm1(x: Scalar) -> Scalar:
    r, k = reduced(at_most(where(x < -40, -40, x), by_width(x, 89, 710)))
    curve = r * r * polynomial("exp", r)
    half = floats.power_of_two(k - 1, x.dtype)  # 2**k itself may overflow
    head, lost = floats.exact_sum(half - 0.5, half * r)
    result = 2 * (head + half.fma(curve, lost))
    return where(
        k.eq(0), where(x.eq(0), x, r + curve), where(x > by_width(x, 88.9, 709.9), math.inf, result)
    )


def tanh(x: Scalar) -> Scalar:
    size = at_most(abs(x), 20)
    square = size * size
    near = (size * square).fma(polynomial("tanh", square), size)
    far = 1 - 2 / (moderate_exp(size + size) + 1)
    return where(size < 0.625, near, far).copysign(x)

"""sin, cos and tan.

The argument is reduced by multiples of pi/2 in float64, however large it is. What remains of a
float64 is the sum of two floats.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from oarlock.compiler.math import floats
from oarlock.compiler.math.coefficients import HALF_PI, HALF_PI_PARTS, TWO_OVER_PI
from oarlock.compiler.math.floats import exact_product, exact_sum, polynomial
from oarlock.dialects.dtypes import DType
from oarlock.dialects.scalar import Scalar, rarely, where

_MODERATE = 2.0**20  # up to here, a multiple of each leading part of pi/2 is exact
_LIMB = 30  # bits in each word of TWO_OVER_PI
_LIMBS = 6  # enough for the float64 that lies closest to a multiple of pi/2
_PADDING = 2  # words of zeros, for the bits before the point


def _reduce_moderate(x: Scalar, single: bool) -> list[Scalar]:
    """Cody and Waite: subtracts the multiple in parts."""
    whole, k = floats.nearest_multiple(x, 2 / math.pi)
    first, second, third, fourth = HALF_PI_PARTS
    r = whole.fma(-first, x)
    if single:
        return [whole.fma(-third, whole.fma(-second, r)), k]
    r, lost_first = exact_sum(r, whole * -second)
    r, lost_second = exact_sum(r, whole * -third)
    return [r, whole.fma(-fourth, lost_first + lost_second), k]


def _reduce_huge(x: Scalar, greatest_exponent: int, single: bool) -> list[Scalar]:
    """Payne and Hanek: multiplies by just those bits of 2/pi that matter modulo 4."""
    mask, raw = (1 << _LIMB) - 1, floats.bits(x)
    mantissa = raw & (1 << 52) - 1 | 1 << 52
    ahead = _PADDING * _LIMB - 52 - 2
    position = (raw >> 52) - 1023 + ahead
    word = position * 2185 >> 16  # position // 30
    shift = position - word * _LIMB
    stages = ((greatest_exponent + ahead) // _LIMB).bit_length()
    table = [0] * _PADDING + TWO_OVER_PI + [0] * (1 << stages)
    words = [raw.like(value) for value in table[: (1 << stages) + _LIMBS]]
    for stage in reversed(range(stages)):  # a barrel shifter stands in for a table lookup
        taken, step = (word & 1 << stage).ne(0), 1 << stage
        words = [where(taken, words[k + step], words[k]) for k in range(step + _LIMBS)]
    window = [(words[k] << _LIMB | words[k + 1]) >> _LIMB - shift & mask for k in range(_LIMBS)]

    low, high = mantissa & mask, mantissa >> _LIMB
    column = raw.like(0)
    digits: list[Scalar] = []
    for k in reversed(range(_LIMBS)):
        column = (
            (column >> _LIMB) + low * window[k] + (high * window[k + 1] if k + 1 < _LIMBS else 0)
        )
        digits.insert(0, column & mask)
    quadrant = digits[0] + (1 << _LIMB - 3) >> _LIMB - 2
    digits[0] = digits[0] - (quadrant << _LIMB - 2)
    turns, lost = x.like(0), x.like(0)
    for k, digit in enumerate(digits[:-1]):
        part = digit.convert(DType.INT32).convert(x.dtype) * 2.0 ** (2 - _LIMB * (k + 1))
        turns, error = exact_sum(turns, part)
        lost = lost + error
    r, error = exact_product(turns, x.like(HALF_PI[0]))
    rest = turns.fma(HALF_PI[1], lost.fma(HALF_PI[0], error))
    return [r + rest, quadrant] if single else [r, rest, quadrant]


def _reduced(x: Scalar) -> tuple[Scalar, Callable[[], Scalar], Scalar]:
    """What remains of `|x|`; a function for what its rounding lost; and the multiple."""
    size, layout = abs(x).convert(DType.FLOAT64), floats.format_of(x)
    single = x.dtype is DType.FLOAT32
    usual = _reduce_moderate(size, single)
    huge = (size > _MODERATE) & (size < math.inf)
    wide, *rest, k = rarely(huge, lambda: _reduce_huge(size, layout.bias, single), usual)
    r = sum(rest, wide).convert(x.dtype)

    def lost() -> Scalar:
        return sum(rest, wide - r.convert(DType.FLOAT64)).convert(x.dtype)

    return r, lost, k.convert(layout.integer)


def _sine(x: Scalar, quarter_turns: int) -> Scalar:
    """`sin(|x| + quarter_turns * pi/2)`."""
    r, _, k = _reduced(x)
    k = k + quarter_turns
    square = r * r
    sine = (r * square).fma(polynomial("sin", square), r)
    cosine = square.fma(polynomial("cos", square), -0.5).fma(square, 1)
    result = where((k & 1).eq(0), sine, cosine)
    return where((k & 2).eq(0), result, -result)


def sin(x: Scalar) -> Scalar:
    return _sine(x, 0) * x.like(1).copysign(x)


def cos(x: Scalar) -> Scalar:
    return _sine(x, 1)


def tan(x: Scalar) -> Scalar:
    r, lost, k = _reduced(x)
    square, low = r * r, lost()
    rest = (r * square).fma(polynomial("tan", square), square.fma(low, low))
    tangent, low = exact_sum(r, rest)
    inverse = -1 / tangent
    result = where((k & 1).eq(0), tangent, inverse.fma(inverse * low, inverse))
    return result * x.like(1).copysign(x)

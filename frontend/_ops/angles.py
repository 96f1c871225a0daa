"""The inverses of the circular and the hyperbolic functions.

The complex formulas are from Kahan's "Branch Cuts for Complex Elementary Functions" (1987). On a
cut, the sign of a zero picks the side.
"""

from __future__ import annotations

import math

from oarlock._core.operations import operation
from oarlock._ops.complexes import mirrored
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.promotion import analytic, levelled, promoted, result_type
from oarlock._ops.reshaping import broadcast_tensors
from oarlock.dialects.dtypes import DType

__all__ = ["asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh", "deg2rad", "rad2deg"]

_HUGE = 2.0**28  # above it, the first term of a series is exact in float64


def _other_side(x: Tensor) -> Tensor:
    """`sqrt(1 - x**2)`, accurate near 1."""
    return prim.sqrt((1 - x) * (1 + x))


def _arcsine(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Of `|x|`, as the terms of `polar.turned`. Above 1/2, it is `pi/2 - 2*asin(sqrt(z))`."""
    size = abs(x)
    is_steep = size > 0.5
    z = prim.where(is_steep, (1 - size) * 0.5, x * x)
    head = prim.where(is_steep, prim.sqrt(z) * -2, size)
    return prim.where(is_steep, 2, x.like(0)), head, head * prim.polar.arcsine_rest(z)


def _roots(z: Tensor) -> tuple[Tensor, Tensor]:
    """Of `1 - z` and of `1 + z`."""
    below, above = prim.complex(1 - z.real(), -z.imag()), prim.complex(1 + z.real(), z.imag())
    return prim.sqrt(below), prim.sqrt(above)


def _inverse(z: Tensor, re: Tensor, im: Tensor, slope: Tensor) -> Tensor:
    """`slope` is that of the function which is inverted."""
    return prim.with_gradient(prim.complex(re, im), z, lambda g, y: g / slope.conj())


@operation()
@analytic
def asin(x: Tensor) -> Tensor:
    """The inverse of the sine, from -pi/2 to pi/2."""
    if x.dtype.is_complex:
        a, b = _roots(x)
        turn = prim.polar.angle(x.real(), (a * b).real())
        return _inverse(x, turn, asinh((a.conj() * b).imag()), a * b)
    turn = prim.polar.signed_as(prim.polar.turned(*_arcsine(x)), x)
    return prim.with_gradient(turn, x, lambda g, y: g / _other_side(x))


@operation()
@analytic
def acos(x: Tensor) -> Tensor:
    """The inverse of the cosine, from 0 to pi."""
    if x.dtype.is_complex:
        a, b = _roots(x)
        turn = 2 * prim.polar.angle(a.real(), b.real())
        return _inverse(x, turn, asinh((a * b.conj()).imag()), -(a * b))
    eighths, head, tail = (prim.where(x < 0, term, -term) for term in _arcsine(x))
    turn = prim.polar.turned(2 + eighths, head, tail)
    return prim.with_gradient(turn, x, lambda g, y: -g / _other_side(x))


@operation()
@analytic
def atan(x: Tensor) -> Tensor:
    """The inverse of the tangent, from -pi/2 to pi/2."""
    if x.dtype.is_complex:
        return mirrored(atanh, x)
    return prim.with_gradient(prim.polar.angle(x, x.like(1)), x, lambda g, y: g / (1 + x * x))


@operation()
def atan2(x: Tensor, y: Tensor) -> Tensor:
    """The angle, from -pi to pi, of the point whose height is `x`. Integers give float64."""
    dtype = result_type(*levelled(x, y))
    dtype = dtype if dtype.is_inexact else DType.FLOAT64
    rise, run = broadcast_tensors(promoted(x, y, dtype.computed_as))

    def vjp(g: Tensor, angle: Tensor) -> list[Tensor]:
        share = g / (rise * rise + run * run)
        return [share * run, -share * rise]

    return prim.with_gradients([prim.polar.angle(rise, run)], [rise, run], vjp)[0].cast(dtype)


def _area(x: Tensor, excess: Tensor) -> Tensor:
    """`log(1 + excess)`, where that sum tends to `2 * x` and may have overflowed."""
    far = x > _HUGE
    return prim.log1p(prim.where(far, x - 1, excess)) + prim.where(far, x.like(math.log(2)), 0)


@operation()
@analytic
def asinh(x: Tensor) -> Tensor:
    """The inverse of the hyperbolic sine."""
    if x.dtype.is_complex:
        return mirrored(asin, x)
    size, hypotenuse = abs(x), prim.sqrt(1 + x * x)
    area = prim.polar.signed_as(_area(size, size + x * x / (1 + hypotenuse)), x)
    return prim.with_gradient(area, x, lambda g, y: g / prim.sqrt(1 + x * x))


@operation()
@analytic
def acosh(x: Tensor) -> Tensor:
    """The inverse of the hyperbolic cosine."""
    if x.dtype.is_complex:
        a, b = prim.sqrt(x - 1), _roots(x)[1]
        turn = 2 * prim.polar.angle(a.imag(), b.real())
        return _inverse(x, asinh((a.conj() * b).real()), turn, a * b)
    chord = prim.sqrt(2 * (x - 1))  # twice the hyperbolic sine of half the result
    near = chord + chord * prim.polar.arcsine_rest((1 - x) * 0.5)
    far = _area(x, 2 * x - 1 - 1 / (x + prim.sqrt(x * x - 1)))
    area = prim.where(x < 1.5, near, far)
    return prim.with_gradient(area, x, lambda g, y: g / (prim.sqrt(x - 1) * prim.sqrt(x + 1)))


@operation()
@analytic
def atanh(x: Tensor) -> Tensor:
    """The inverse of the hyperbolic tangent."""
    if x.dtype.is_complex:
        return (prim.log1p(x) - prim.log1p(-x)) * 0.5
    near = x + x * prim.polar.arctangent_rest(-(x * x))
    far = prim.polar.signed_as(prim.log1p(2 * abs(x) / (1 - abs(x))) * 0.5, x)
    area = prim.where(abs(x) < 0.5, near, far)
    return prim.with_gradient(area, x, lambda g, y: g / ((1 - x) * (1 + x)))


@operation()
@analytic
def deg2rad(x: Tensor) -> Tensor:
    """Degrees as radians."""
    return x * (math.pi / 180)


@operation()
@analytic
def rad2deg(x: Tensor) -> Tensor:
    """Radians as degrees."""
    return x * (180 / math.pi)

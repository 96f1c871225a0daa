"""erf and its inverse, and the modified Bessel functions of the first kind."""

from __future__ import annotations

import math

from oarlock.compiler.math import exponentials, floats, logarithms
from oarlock.compiler.math.floats import at_most, by_width, polynomial
from oarlock.dialects.scalar import Scalar, rarely, where


def erf(x: Scalar) -> Scalar:
    size = at_most(abs(x), by_width(x, 4, 6))  # from here on it rounds to 1
    near = size.fma(polynomial("erf", size * size), size)
    far = 1 - exponentials.moderate_exp(polynomial("log_erfc", size))
    return where(size < 1, near, far).copysign(x)


def erfinv(x: Scalar) -> Scalar:
    """`x` times a polynomial in `-log(1 - x**2)`, or in its root (Giles, 2010)."""
    w = -logarithms.log((1 - x) * (1 + x))

    def far() -> list[Scalar]:
        return [where(w < math.inf, polynomial("erfinv_far", w.sqrt()), w)]

    return rarely(w > 6.25, far, [polynomial("erfinv", w)])[0] * x


def _bessel(x: Scalar, name: str, near: Scalar) -> Scalar:
    """`near` for small arguments, and `exp(x) / sqrt(x)` times a polynomial in 1/x beyond."""
    size = at_most(abs(x), by_width(x, 93, 715))  # the result overflows a little before this
    reciprocal = 1 / size
    r, k = exponentials.reduced(size)
    envelope = exponentials.exp_near_zero(r) / size.sqrt()
    far = floats.scaled(envelope * polynomial(f"{name}_far", reciprocal), k)
    return where(size < 4, near, far)


def _scaled_bessel(x: Scalar, name: str, near: Scalar) -> Scalar:
    size = abs(x)
    far = polynomial(f"{name}_far", 1 / size) / size.sqrt()
    return where(size < 4, near * exponentials.moderate_exp(-at_most(size, 4)), far)


def _i0_near(x: Scalar) -> Scalar:
    square = x * x
    return polynomial("i0", square).fma(square, 1)


def _i1_near(x: Scalar) -> Scalar:
    square = x * x
    return polynomial("i1", square).fma(square, 0.5) * abs(x)


def i0(x: Scalar) -> Scalar:
    return _bessel(x, "i0", _i0_near(x))


def i1(x: Scalar) -> Scalar:
    return _bessel(x, "i1", _i1_near(x)).copysign(x)


def i0e(x: Scalar) -> Scalar:
    return _scaled_bessel(x, "i0", _i0_near(x))


def i1e(x: Scalar) -> Scalar:
    return _scaled_bessel(x, "i1", _i1_near(x)).copysign(x)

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
    r, k = exponentials.reduced(size)
    scaled = polynomial(f"{name}_far", 1 / size) / size.sqrt()
    growth = polynomial("exp", r).fma(r, 1) * r  # adding 1 to it would cost a rounding
    return where(size < 4, near, floats.scaled(scaled.fma(growth, scaled), k))


def i0(x: Scalar) -> Scalar:
    square = x * x
    return _bessel(x, "i0", polynomial("i0", square).fma(square, 1))


def i1(x: Scalar) -> Scalar:
    square = x * x
    return _bessel(x, "i1", polynomial("i1", square).fma(square, 0.5) * abs(x)).copysign(x)


def _scaled_bessel(size: Scalar, name: str, above: Scalar, below: Scalar) -> Scalar:
    """`above / sqrt(below)` for small arguments: the root halves the polynomial's error."""
    is_near, far = size < 4, polynomial(f"{name}_far", 1 / size)
    return where(is_near, above, far) / where(is_near, below, size).sqrt()


def i0e(x: Scalar) -> Scalar:
    size = abs(x)
    return _scaled_bessel(size, "i0", x.like(1), polynomial("i0e", size).fma(size, 1))


def i1e(x: Scalar) -> Scalar:
    size = abs(x)
    return _scaled_bessel(size, "i1", size, polynomial("i1e", size).fma(size, 4)).copysign(x)

"""erf, and the modified Bessel functions of the first kind."""

from __future__ import annotations

from oarlock.compiler.math import exponentials, floats
from oarlock.compiler.math.floats import at_most, by_width, polynomial
from oarlock.dialects.scalar import Scalar, where


def erf(x: Scalar) -> Scalar:
    size = at_most(abs(x), by_width(x, 4, 6))  # from here on it rounds to 1
    near = size.fma(polynomial("erf", size * size), size)
    far = 1 - exponentials.moderate_exp(polynomial("log_erfc", size))
    return where(size < 1, near, far).copysign(x)


def _bessel(x: Scalar, name: str, near: Scalar) -> Scalar:
    """`near` for small arguments, and `exp(x) / sqrt(x)` times a polynomial in 1/x beyond."""
    size = at_most(abs(x), by_width(x, 93, 715))  # the result overflows a little before this
    reciprocal = 1 / size
    r, k = exponentials.reduced(size)
    envelope = exponentials.exp_near_zero(r) / size.sqrt()
    far = floats.scaled(envelope * polynomial(f"{name}_far", reciprocal), k)
    return where(size < 4, near, far)


def i0(x: Scalar) -> Scalar:
    square = x * x
    return _bessel(x, "i0", polynomial("i0", square).fma(square, 1))


def i1(x: Scalar) -> Scalar:
    square = x * x
    return _bessel(x, "i1", polynomial("i1", square).fma(square, 0.5) * abs(x)).copysign(x)

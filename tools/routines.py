"""The math routines of one argument, each with its exact form and the bound that docs state."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import mpmath
import numpy as np

import oarlock as paddle

ANY, POSITIVE = (-np.inf, np.inf), (0, np.inf)
EXPONENT = 7.28125  # the tests also vary both of pow's arguments
NEAR_A_ZERO = 0.01  # f(x) is near one if x is negative, and f(x) is less than this much of f(1 - x)


class Routine(NamedTuple):
    ours: Callable
    exact: Callable
    bound: float  # in units in the last place
    reach: float  # within this of zero, it does most of its work
    domain: tuple[float, float] = ANY
    reflects: bool = False

    def worst(self, x, got):
        """The greatest error, and an argument that has it."""
        with mpmath.workprec(120):
            points = [mpmath.mpf(float(value)) for value in x]
            floors = (
                self.reflects and at < 0 and self.exact(1 - at) * NEAR_A_ZERO for at in points
            )
            return max(zip(map(error, got, map(self.exact, points), floors), x, strict=True))

    def inside(self, x):
        """Without the poles."""
        is_pole = (x <= 0) & (x == np.rint(x)) & self.reflects
        return x[(x > self.domain[0]) & (x < self.domain[1]) & ~is_pole]


def error(got, wanted, floor=0):
    """In units in the last place of `wanted`, or of a greater `floor`."""
    type = np.finfo(got.dtype)
    if abs(wanted) > float(type.max):
        return 0.0 if got == np.inf * mpmath.sign(wanted) else np.inf
    size = min(max(abs(wanted), abs(floor)), float(type.max))
    unit = np.spacing(np.nextafter(got.dtype.type(float(size)), got.dtype.type(0)))
    return float(abs(float(got) - wanted) / float(unit)) if np.isfinite(got) else np.inf


def _bessel(order, is_scaled, x):
    return mpmath.besseli(order, x) * (mpmath.exp(-abs(x)) if is_scaled else 1)


def _polygamma(order, x):
    """mpmath would step up from a negative argument one at a time."""
    if x > 0 or not order:
        return mpmath.psi(order, x)
    sign, steps = (-1) ** order, (x - mpmath.floor(x), mpmath.ceil(x) - x, 1 - x)
    above, below, beyond = (mpmath.psi(order, at) for at in steps)
    return above - sign * below + sign * beyond


def polygamma(order):
    ours, exact = partial(paddle.polygamma, n=order), partial(_polygamma, order)
    return Routine(ours, exact, 4, 20 + 2 * order, reflects=True)


ELEMENTARY = {
    "exp": Routine(paddle.exp, mpmath.exp, 1.5, 750),
    "expm1": Routine(paddle.expm1, mpmath.expm1, 2, 45),
    "log": Routine(paddle.log, mpmath.log, 1.5, 4, POSITIVE),
    "log1p": Routine(paddle.log1p, mpmath.log1p, 1.5, 4, (-1, np.inf)),
    "log2": Routine(paddle.log2, lambda x: mpmath.log(x, 2), 2, 4, POSITIVE),
    "log10": Routine(paddle.log10, mpmath.log10, 2, 4, POSITIVE),
    "pow": Routine(lambda x: x**EXPONENT, lambda x: x**EXPONENT, 2, 100, POSITIVE),
    "sin": Routine(paddle.sin, mpmath.sin, 2, 100),
    "cos": Routine(paddle.cos, mpmath.cos, 2, 100),
    "tan": Routine(paddle.tan, mpmath.tan, 2, 100),
    "asin": Routine(paddle.asin, mpmath.asin, 2, 1, (-1, 1)),
    "acos": Routine(paddle.acos, mpmath.acos, 2, 1, (-1, 1)),
    "atan": Routine(paddle.atan, mpmath.atan, 2, 10),
    "sinh": Routine(paddle.sinh, mpmath.sinh, 2, 30),
    "cosh": Routine(paddle.cosh, mpmath.cosh, 2, 30),
    "tanh": Routine(paddle.tanh, mpmath.tanh, 2, 10),
    "asinh": Routine(paddle.asinh, mpmath.asinh, 2, 10),
    "acosh": Routine(paddle.acosh, mpmath.acosh, 2, 10, (1, np.inf)),
    "atanh": Routine(paddle.atanh, mpmath.atanh, 2, 1, (-1, 1)),
    "erf": Routine(paddle.erf, mpmath.erf, 2, 6),
}
SPECIAL = {
    "erfinv": Routine(paddle.erfinv, mpmath.erfinv, 4, 1, (-1, 1)),
    "i0": Routine(paddle.i0, partial(_bessel, 0, False), 4, 30),
    "i1": Routine(paddle.i1, partial(_bessel, 1, False), 4, 30),
    "i0e": Routine(paddle.i0e, partial(_bessel, 0, True), 4, 30),
    "i1e": Routine(paddle.i1e, partial(_bessel, 1, True), 4, 30),
    "lgamma": Routine(paddle.lgamma, lambda x: mpmath.loggamma(x).real, 4, 20, reflects=True),
    "digamma": polygamma(0),
    **{f"polygamma{order}": polygamma(order) for order in (1, 2, 7, 20, 100)},
}
ROUTINES = ELEMENTARY | SPECIAL

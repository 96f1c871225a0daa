"""Elementwise primitives whose scalar form is a math routine of the same name."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.dialects.prim.arithmetic import sign
from oarlock.dialects.prim.base import Value, primitive, rule, where
from oarlock.dialects.prim.elementwise import Elementwise, Gradients
from oarlock.dialects.scalar import Scalar
from oarlock.dialects.syntax import Spec


def _special(name: str, reach: float = math.inf) -> Callable[..., Any]:
    """A function of `scipy.special`, which is slow to import and seldom needed."""

    def call(x: np.ndarray) -> Any:
        from scipy import special

        # SciPy has no limit at some infinities. At `reach` the function has come to it.
        y = getattr(special, name)(x.astype(np.float64).clip(-reach, reach))
        return np.where((x == 0) & (y == 0), x, y)  # its odd functions lose the sign of zero

    return staticmethod(call)


class Function(Elementwise):
    arity, kinds, cost = 1, "f", 20

    @classmethod
    def scalar(cls, x: Scalar, *others: Scalar, **settings: Any) -> Scalar:
        return x.routine(cls.name.removeprefix("prim."), *others, **settings)


class Analytic(Function):
    kinds = "fc"


@primitive
class SqrtOp(Elementwise):
    name = "prim.sqrt"
    arity, kinds, cost = 1, "fc", 8
    reference = np.sqrt
    scalar = Scalar.sqrt

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (g / (y + y),)


@primitive
class ExpOp(Analytic):
    name = "prim.exp"
    reference = np.exp

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (g * y,)


@primitive
class Expm1Op(Analytic):
    name = "prim.expm1"
    reference = np.expm1

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (g * ExpOp.of(x),)


@primitive
class LogOp(Analytic):
    name = "prim.log"
    reference = np.log

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (g / x,)


@primitive
class Log1pOp(Analytic):
    name = "prim.log1p"
    reference = np.log1p

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (g / (x + 1),)


@primitive
class Log2Op(Function):
    name = "prim.log2"
    reference = np.log2

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (g / (x * math.log(2)),)


@primitive
class Log10Op(Function):
    name = "prim.log10"
    reference = np.log10

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (g / (x * math.log(10)),)


@primitive
class PowOp(Analytic):
    name = "prim.pow"
    arity, cost = 2, 80
    reference = np.power

    @staticmethod
    def vjp(g: Value, y: Value, x: Value, p: Value) -> Gradients:
        # The choices are made on the way in, so that no order of derivative meets 0 * inf.
        by_x = p * where(p.eq(0) & x.eq(0), 1, x) ** (p - 1)
        by_p = y * LogOp.of(where(x.eq(0), 1, x))
        return g * by_x, g * by_p


@primitive
class TanhOp(Analytic):
    name = "prim.tanh"
    reference = np.tanh

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (g * (1 - y * y),)


@primitive
class ErfOp(Function):
    """The error function."""

    name = "prim.erf"
    reference = _special("erf")

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (g * (2 / math.sqrt(math.pi)) * ExpOp.of(-(x * x)),)


@primitive
class SinOp(Analytic):
    name = "prim.sin"
    reference = np.sin

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (g * CosOp.of(x),)


@primitive
class CosOp(Analytic):
    name = "prim.cos"
    reference = np.cos

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (-g * SinOp.of(x),)


@primitive
class TanOp(Function):
    name = "prim.tan"
    reference = np.tan

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (g * (1 + y * y),)


@primitive
class I0Op(Function):
    """The modified Bessel function of the first kind, of order 0."""

    name = "prim.i0"
    cost = 50
    reference = _special("i0", reach=1000)

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (g * I1Op.of(x),)


@primitive
class I1Op(Function):
    """The modified Bessel function of the first kind, of order 1."""

    name = "prim.i1"
    cost = 50
    reference = _special("i1", reach=1000)

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (g * (I0Op.of(x) - _i1_over_x(x, y, lambda series: series)),)


def _i1_over_x(x: Value, y: Value, scaled: Callable[[Value], Value]) -> Value:
    """`y / x`, where `y` is `scaled(I1)`. Near zero a series keeps derivatives from cancelling."""
    near = abs(x) < 0.25
    small = where(near, x, 0)
    square, series = small * small * 0.25, x.like(0)
    for k in reversed(range(7)):
        series = series * square + 0.5 / (math.factorial(k) * math.factorial(k + 1))
    return where(near, scaled(series), y / where(near, 1, x))


@primitive
class I0eOp(Function):
    """`i0(x) * exp(-|x|)`."""

    name = "prim.i0e"
    cost = 50
    reference = _special("i0e")

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (g * (I1eOp.of(x) - sign(x) * y),)


@primitive
class I1eOp(Function):
    """`i1(x) * exp(-|x|)`."""

    name = "prim.i1e"
    cost = 50
    reference = _special("i1e")

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        quotient = _i1_over_x(x, y, lambda series: series * ExpOp.of(-abs(x)))
        return (g * (I0eOp.of(x) - sign(x) * y - quotient),)


@primitive
class ErfinvOp(Function):
    """The inverse of the error function."""

    name = "prim.erfinv"
    cost = 40
    reference = _special("erfinv")

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (g * (math.sqrt(math.pi) / 2) * ExpOp.of(y * y),)


@primitive
class LgammaOp(Function):
    """The logarithm of the gamma function's size."""

    name = "prim.lgamma"
    cost = 100
    reference = _special("gammaln", reach=1e308)

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (g * PolygammaOp.of(x, order=0),)


@primitive
class PolygammaOp(Function):
    """That derivative of digamma, which is the derivative of `lgamma`."""

    name = "prim.polygamma"
    cost = 100

    @classmethod
    def infer(cls, *specs: Spec, order: int = -1) -> Spec:
        rule(order >= 0, "needs an order that is not negative")
        return super().infer(*specs)

    @staticmethod
    def reference(x: np.ndarray, order: int) -> Any:
        from scipy import special

        wide = x.astype(np.float64)
        # SciPy misses the sign of a pole, and has a limit at minus infinity.
        pole = 1 / (wide - np.rint(wide)) ** (order + 1) * (-1) ** (order + 1)
        is_pole = (wide <= 0) & (wide == np.rint(wide)) & (order > 0)
        return np.where(is_pole, pole, special.polygamma(order, wide))

    @staticmethod
    def vjp(g: Value, y: Value, x: Value, order: int) -> Gradients:
        return (g * PolygammaOp.of(x, order=order + 1),)

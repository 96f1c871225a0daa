"""Elementwise primitives whose scalar form is a math routine of the same name."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock.dialects.prim.base import Value, primitive, where
from oarlock.dialects.prim.elementwise import Elementwise, Gradients
from oarlock.dialects.scalar import Scalar


def _special(name: str) -> Callable[..., Any]:
    """A function of `scipy.special`, which is slow to import and seldom needed."""

    def call(x: np.ndarray) -> Any:
        from scipy import special

        # SciPy's Bessel functions are NaN at the infinities. At 1000 all three have their limits.
        return getattr(special, name)(x.astype(np.float64).clip(-1000, 1000))

    return staticmethod(call)


class Function(Elementwise):
    arity, kinds, cost = 1, "f", 20

    @classmethod
    def scalar(cls, x: Scalar, *others: Scalar) -> Scalar:
        return x.routine(cls.name.removeprefix("prim."), *others)


@primitive
class SqrtOp(Elementwise):
    name = "prim.sqrt"
    arity, kinds, cost = 1, "f", 8
    reference = np.sqrt
    scalar = Scalar.sqrt

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (g / (y + y),)


@primitive
class ExpOp(Function):
    name = "prim.exp"
    reference = np.exp

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (g * y,)


@primitive
class Expm1Op(Function):
    name = "prim.expm1"
    reference = np.expm1

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (g * ExpOp.of(x),)


@primitive
class LogOp(Function):
    name = "prim.log"
    reference = np.log

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (g / x,)


@primitive
class Log1pOp(Function):
    name = "prim.log1p"
    reference = np.log1p

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (g / (x + 1),)


@primitive
class PowOp(Function):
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
class TanhOp(Function):
    name = "prim.tanh"
    reference = np.tanh

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (g * (1 - y * y),)


@primitive
class ErfOp(Function):
    name = "prim.erf"
    reference = _special("erf")

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (g * (2 / math.sqrt(math.pi)) * ExpOp.of(-(x * x)),)


@primitive
class SinOp(Function):
    name = "prim.sin"
    reference = np.sin

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (g * CosOp.of(x),)


@primitive
class CosOp(Function):
    name = "prim.cos"
    reference = np.cos

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (-g * SinOp.of(x),)


@primitive
class I0Op(Function):
    """The modified Bessel function of the first kind, of order 0."""

    name = "prim.i0"
    cost = 50
    reference = _special("i0")

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (g * I1Op.of(x),)


@primitive
class I1Op(Function):
    """The modified Bessel function of the first kind, of order 1."""

    name = "prim.i1"
    cost = 50
    reference = _special("i1")

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        # I1' = I0 - I1/x. Near zero the quotient is its series, whose derivatives do not cancel.
        near = abs(x) < 0.25
        small = where(near, x, 0)
        square, series = small * small * 0.25, x.like(0)
        for k in reversed(range(7)):
            series = series * square + 0.5 / (math.factorial(k) * math.factorial(k + 1))
        return (g * (I0Op.of(x) - where(near, series, y / where(near, 1, x))),)

"""Arithmetic primitives that take an instruction or a few."""

from __future__ import annotations

import numpy as np

from oarlock.dialects import scalar
from oarlock.dialects.prim.base import PRIMITIVES, Value, primitive, where
from oarlock.dialects.prim.elementwise import (
    Elementwise,
    Gradients,
    StopGradientOp,
)
from oarlock.dialects.scalar import Scalar
from oarlock.dialects.syntax import Spec


@primitive
class AddOp(Elementwise):
    name = "prim.add"
    reference = np.add
    scalar = Scalar.__add__

    @staticmethod
    def vjp(g: Value, y: Value, a: Value, b: Value) -> Gradients:
        return g, g


@primitive
class SubOp(Elementwise):
    name = "prim.sub"
    reference = np.subtract
    scalar = Scalar.__sub__

    @staticmethod
    def vjp(g: Value, y: Value, a: Value, b: Value) -> Gradients:
        return g, -g


@primitive
class MulOp(Elementwise):
    name = "prim.mul"
    reference = np.multiply
    scalar = Scalar.__mul__

    @staticmethod
    def vjp(g: Value, y: Value, a: Value, b: Value) -> Gradients:
        return g * b, g * a


@primitive
class DivOp(Elementwise):
    name = "prim.div"
    kinds, cost = "fc", 6
    reference = np.divide
    scalar = Scalar.__truediv__

    @staticmethod
    def vjp(g: Value, y: Value, a: Value, b: Value) -> Gradients:
        share = g / b
        return share, -share * y


@primitive
class FloorDivOp(Elementwise):
    """Integer division that rounds down. Dividing by zero gives zero, and never traps."""

    name = "prim.floordiv"
    kinds, cost = "iu", 40
    reference = np.floor_divide

    @staticmethod
    def scalar(a: Scalar, b: Scalar) -> Scalar:
        if a.dtype.kind == "u":
            return scalar.where(b.eq(0), 0, a / b.max(1))
        traps = b.eq(0) | b.eq(-1)  # the least integer over -1 overflows
        quotient = a / scalar.where(traps, 1, b)
        rounded_up = (quotient * b).ne(a) & ((a ^ b) < 0)
        return scalar.where(traps, a * b, scalar.where(rounded_up, quotient - 1, quotient))


@primitive
class RemOp(Elementwise):
    """The remainder with the divisor's sign. For integers, modulo zero gives zero."""

    name = "prim.rem"
    kinds, cost = "iuf", 40
    reference = np.remainder

    @staticmethod
    def scalar(a: Scalar, b: Scalar) -> Scalar:
        if not a.dtype.is_float:
            return scalar.where(b.eq(0), 0, a - FloorDivOp.scalar(a, b) * b)
        rest = a.routine("fmod", b)
        return scalar.where(rest.ne(0) & (rest < 0).ne(b < 0), rest + b, rest).copysign(b)

    @staticmethod
    def vjp(g: Value, y: Value, a: Value, b: Value) -> Gradients:
        return g, -g * RoundOp.of((a - y) / b)


@primitive
class NegOp(Elementwise):
    """Flips the sign of every element, zeros included."""

    name = "prim.neg"
    arity = 1
    reference = np.negative
    scalar = Scalar.__neg__

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (-g,)


@primitive
class AbsOp(Elementwise):
    name = "prim.abs"
    arity = 1
    reference = np.abs
    scalar = Scalar.__abs__

    @classmethod
    def infer(cls, *specs: Spec) -> Spec:
        x = super().infer(*specs)
        return Spec(x.dtype.real_type, x.shape)

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        """It is 0 at zero even if `g` is infinite, as it is in `sqrt(abs(x))`."""
        if x.dtype.is_complex:
            return (where(x.eq(0), 0, g.cast(x.dtype) * sign(x)),)
        flat = StopGradientOp.of(x)
        return (where(flat > 0, g, where(flat < 0, -g, abs(flat))),)


def sign(x: Value) -> Value:
    """-1, 0 or 1, and NaN for NaN. Its gradient is zero, but that of a complex `x / |x|` is not."""
    if x.dtype.is_complex:
        size = abs(where(x.eq(0), 1, x))
        return where(x.eq(0), 0, PRIMITIVES["complex"].of(x.real() / size, x.imag() / size))
    flat = StopGradientOp.of(x)
    return where(flat > 0, 1, where(flat < 0, -x.like(1), abs(flat)))


@primitive
class CopySignOp(Elementwise):
    """The one primitive that reads the sign of a NaN."""

    name = "prim.copysign"
    kinds = "f"
    reference = np.copysign
    scalar = Scalar.copysign

    @staticmethod
    def vjp(g: Value, y: Value, x: Value, model: Value) -> Gradients:
        return where(x.eq(0), 0, g * sign(x) * sign(y)), g.like(0)


def _share_gradient(g: Value, a_wins: Value, b_wins: Value) -> Gradients:
    """A tie gives each side half."""
    return tuple(
        where(wins, g, where(loses, 0, g * 0.5))
        for wins, loses in ((a_wins, b_wins), (b_wins, a_wins))
    )


@primitive
class MaxOp(Elementwise):
    name = "prim.max"
    kinds = "biuf"
    reference = np.maximum
    scalar = Scalar.max

    @staticmethod
    def vjp(g: Value, y: Value, a: Value, b: Value) -> Gradients:
        return _share_gradient(g, a > b, b > a)


@primitive
class MinOp(Elementwise):
    name = "prim.min"
    kinds = "biuf"
    reference = np.minimum
    scalar = Scalar.min

    @staticmethod
    def vjp(g: Value, y: Value, a: Value, b: Value) -> Gradients:
        return _share_gradient(g, a < b, b < a)


class Rounding(Elementwise):
    arity, kinds, cost = 1, "f", 6

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (g.like(0),)


@primitive
class FloorOp(Rounding):
    name = "prim.floor"
    reference = np.floor

    @staticmethod
    def scalar(x: Scalar) -> Scalar:
        nearest = x.routine("round")
        return scalar.where(nearest > x, nearest - 1, nearest)


@primitive
class RoundOp(Rounding):
    """Rounds to the nearest integer, and halves to the even one."""

    name = "prim.round"
    reference = np.rint

    @staticmethod
    def scalar(x: Scalar) -> Scalar:
        return x.routine("round")

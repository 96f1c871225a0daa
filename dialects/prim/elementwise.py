"""Elementwise primitives that take an instruction or a few.

Until `legalize-broadcast`, operands of different shapes broadcast as in NumPy.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from itertools import zip_longest
from typing import Any, ClassVar

import numpy as np

from oarlock.dialects import scalar, sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.prim.base import PRIMITIVES, Primitive, Value, primitive, rule, where
from oarlock.dialects.scalar import Scalar
from oarlock.dialects.sizes import Shape
from oarlock.dialects.syntax import Spec

Gradients = tuple[Value | None, ...]


def broadcast_shape(*specs: Spec) -> Shape:
    shapes = {spec.shape for spec in specs}
    if len(shapes) == 1:
        return specs[0].shape
    columns = list(zip_longest(*map(reversed, shapes), fillvalue=1))
    agree = all(len({s for s in column if isinstance(s, int)} - {1}) <= 1 for column in columns)
    rule(agree, f"cannot broadcast {' with '.join(str(list(spec.shape)) for spec in specs)}")
    return tuple(reduce(sizes.broadcast, column) for column in reversed(columns))


class Elementwise(Primitive):
    """Each element of the result depends on the operands' elements at the same place."""

    arity: ClassVar[int] = 2
    kinds: ClassVar[str] = "iufc"  # the `DType.kind`s that it takes
    gives: ClassVar[DType | None] = None  # the result's dtype, if that is not the operands'
    cost: ClassVar[int] = 1  # roughly, in instructions; fusion repeats only cheap work
    # The form inside a kernel, on `Scalar`s. Half types reach it as float32.
    scalar: ClassVar[Callable[..., Scalar]]

    @classmethod
    def infer(cls, *specs: Spec) -> Spec:
        dtype = specs[0].dtype
        rule(len(specs) == cls.arity, f"takes {cls.arity} operands")
        rule(all(spec.dtype is dtype for spec in specs), "the dtypes differ")
        rule(dtype.kind in cls.kinds, f"{dtype.label} is not supported")
        return Spec(cls.gives or dtype, broadcast_shape(*specs))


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


class Comparison(Elementwise):
    kinds, gives = "biuf", DType.BOOL


@primitive
class EqOp(Comparison):
    name = "prim.eq"
    kinds = "biufc"
    reference = np.equal
    scalar = Scalar.eq


@primitive
class NeOp(Comparison):
    name = "prim.ne"
    kinds = "biufc"
    reference = np.not_equal
    scalar = Scalar.ne


@primitive
class LtOp(Comparison):
    name = "prim.lt"
    reference = np.less
    scalar = Scalar.__lt__


@primitive
class LeOp(Comparison):
    name = "prim.le"
    reference = np.less_equal
    scalar = Scalar.__le__


@primitive
class AndOp(Elementwise):
    name = "prim.and"
    kinds = "biu"
    reference = np.bitwise_and
    scalar = Scalar.__and__


@primitive
class OrOp(Elementwise):
    name = "prim.or"
    kinds = "biu"
    reference = np.bitwise_or

    @staticmethod
    def scalar(a: Scalar, b: Scalar) -> Scalar:
        return a | b


@primitive
class XorOp(Elementwise):
    name = "prim.xor"
    kinds = "biu"
    reference = np.bitwise_xor
    scalar = Scalar.__xor__


def _within_width(count: Scalar) -> Scalar:
    return (count >= 0) & (count < 8 * count.dtype.itemsize)


@primitive
class ShlOp(Elementwise):
    """A count outside the type's width shifts every bit out."""

    name = "prim.shl"
    kinds = "iu"
    reference = np.left_shift

    @staticmethod
    def scalar(a: Scalar, count: Scalar) -> Scalar:
        return scalar.where(_within_width(count), a << count, 0)


@primitive
class ShrOp(Elementwise):
    """Shifts the sign in. A count outside the type's width shifts every bit out."""

    name = "prim.shr"
    kinds = "iu"
    reference = np.right_shift

    @staticmethod
    def scalar(a: Scalar, count: Scalar) -> Scalar:
        return scalar.where(_within_width(count), a >> count, a >> 8 * a.dtype.itemsize - 1 >> 1)


@primitive
class SelectOp(Elementwise):
    """The second operand where the first is true, and else the third."""

    name = "prim.select"
    reference = staticmethod(np.where)
    scalar = staticmethod(scalar.where)

    @classmethod
    def infer(cls, *specs: Spec) -> Spec:
        rule(len(specs) == 3, "takes 3 operands")
        condition, a, b = specs
        rule(condition.dtype is DType.BOOL, f"the condition is {condition.dtype.label}, not bool")
        rule(a.dtype is b.dtype, "the dtypes differ")
        return Spec(a.dtype, broadcast_shape(*specs))

    @staticmethod
    def vjp(g: Value, y: Value, condition: Value, a: Value, b: Value) -> Gradients:
        return None, where(condition, g, 0), where(condition, 0, g)


def _truncation_type(dtype: DType) -> DType:
    return DType.INT64 if dtype is DType.INT64 else DType.INT32


@primitive
class CastOp(Elementwise):
    """A float is cut to int32 or int64, whose least value stands for all that does not fit.

    That is what Paddle gives on x86. Narrower integers keep the low bits. No cast drops an
    imaginary part, so a function that is written for real numbers refuses complex ones.
    """

    name = "prim.cast"

    @classmethod
    def infer(cls, *specs: Spec, dtype: DType | None = None) -> Spec:
        assert dtype is not None
        rule(len(specs) == 1, "takes 1 operand")
        given = specs[0].dtype
        rule(not given.is_complex or dtype.kind in "bc", f"{given.label} is not supported")
        return Spec(dtype, specs[0].shape)

    @staticmethod
    def reference(x: np.ndarray, dtype: DType) -> Any:
        if x.dtype.kind == "f" and dtype.kind in "iu":
            least = _truncation_type(dtype).limits[0]
            x = np.where(abs(x) < -float(least), x, least).astype(_truncation_type(dtype).storage)
        return x.astype(dtype.computed_as.storage)

    @staticmethod
    def scalar(x: Scalar, dtype: DType) -> Scalar:
        if dtype is DType.BOOL:
            return x.ne(0)
        if x.dtype.is_float and not dtype.is_float:
            least = _truncation_type(dtype).limits[0]
            x = scalar.where(abs(x) < -least, x, least).convert(_truncation_type(dtype))
        return x.convert(dtype.computed_as)

    @staticmethod
    def vjp(g: Value, y: Value, x: Value, dtype: DType) -> Gradients:
        return ((g if x.dtype.is_complex else g.real()).cast(x.dtype),)


@primitive
class BitcastOp(Elementwise):
    """The bits of a float32 or a float64 as an integer of its width, or the other way round."""

    name = "prim.bitcast"
    TWINS: ClassVar = {DType.FLOAT32: DType.INT32, DType.FLOAT64: DType.INT64}
    TWINS |= {whole: real for real, whole in TWINS.items()}

    @classmethod
    def infer(cls, *specs: Spec) -> Spec:
        rule(len(specs) == 1, "takes 1 operand")
        rule(specs[0].dtype in cls.TWINS, f"{specs[0].dtype.label} is not supported")
        return Spec(cls.TWINS[specs[0].dtype], specs[0].shape)

    @staticmethod
    def reference(x: np.ndarray) -> Any:
        return x.view(f"{'i' if x.dtype.kind == 'f' else 'f'}{x.itemsize}")

    @staticmethod
    def scalar(x: Scalar) -> Scalar:
        return x.bitcast(BitcastOp.TWINS[x.dtype])


class Identity(Elementwise):
    """Means something to autodiff alone. `simplify` removes it."""

    arity, kinds, cost = 1, "biufc", 0
    reference = staticmethod(np.asarray)

    @staticmethod
    def scalar(x: Scalar) -> Scalar:
        return x


@primitive
class CopyOp(Identity):
    """Gives a Paddle variable a value of its own, at which a gradient can be asked for."""

    name = "prim.copy"

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (g,)


@primitive
class StopGradientOp(Identity):
    """The same elements, through which no gradient flows."""

    name = "prim.stop_gradient"


@primitive
class CheckOp(Elementwise):
    """Passes integers on, and fails the run where `ok` is false.

    `error` names the exception. In `message`, `{value}` is the element and `{limit}` that size.
    `call` is the position of the Paddle call, by which the front end finds the user's line.
    """

    name = "prim.check"

    @classmethod
    def infer(cls, *specs: Spec, **report: Any) -> Spec:
        x, ok = specs
        rule(x.dtype.kind in "iu" and ok.dtype is DType.BOOL, "takes integers and a condition")
        rule(set(report) == {"error", "message", "limit", "call"}, "needs its report")
        return Spec(x.dtype, broadcast_shape(*specs))

    @staticmethod
    def reference(x: np.ndarray, ok: np.ndarray, message: str, limit: int, **_: Any) -> Any:
        x, ok = np.broadcast_arrays(x, ok)
        rule(ok.all(), message.format(value=x[~ok][:1], limit=limit))
        return x

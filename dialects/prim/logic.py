"""Primitives that compare, combine bits and choose."""

from __future__ import annotations

import numpy as np

from oarlock.dialects import scalar
from oarlock.dialects.dtypes import DType
from oarlock.dialects.prim.base import Value, primitive, rule, where
from oarlock.dialects.prim.elementwise import (
    Elementwise,
    Gradients,
    broadcast_shape,
)
from oarlock.dialects.scalar import Scalar
from oarlock.dialects.syntax import Spec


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

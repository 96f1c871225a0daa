"""Primitives in which each element combines all those up to it along an axis."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from oarlock.dialects import scalar, sizes
from oarlock.dialects.prim.base import Primitive, Value, primitive, rule, where
from oarlock.dialects.prim.elementwise import Gradients
from oarlock.dialects.prim.functions import ExpOp
from oarlock.dialects.prim.reductions import widest
from oarlock.dialects.prim.views import narrow, replaced
from oarlock.dialects.prim.writes import OverwriteOp
from oarlock.dialects.scalar import Scalar
from oarlock.dialects.syntax import Spec

Totals = Sequence[Scalar]


class Cumulative(Primitive):
    """Keeps a running total for each operand, and gives the last one. Floats run in float64."""

    kinds: ClassVar[str] = "iufc"
    # `empty(dtype)`: the totals of nothing.
    empty: ClassVar[Callable[..., Sequence[Any]]]
    # `join(*earlier totals, *later totals)`, on `Scalar`s. It is associative.
    join: ClassVar[Callable[..., Totals]]

    @classmethod
    def infer(cls, *specs: Spec, axis: int) -> Spec:
        x = specs[0]
        rule(specs == (x,) * len(cls.empty(x.dtype)), "has the wrong operands")
        rule(x.dtype.kind in cls.kinds, f"{x.dtype.label} is not supported")
        rule(0 <= axis < len(x.shape), f"there is no axis {axis}")
        return x


def _flipped(x: Value, axis: int) -> Value:
    return narrow(x, axis, x.shape[axis] - 1, x.shape[axis], -1)


def _delayed(x: Value, axis: int, first: float = 0) -> Value:
    """Each element's predecessor."""
    count = sizes.maximum(x.shape[axis] - 1, 0)
    starts = replaced((0,) * x.ndim, axis, x.shape[axis] - count)
    earlier = narrow(x, axis, 0, count)
    return OverwriteOp.of(x.like(first), earlier, starts=starts, steps=(1,) * x.ndim)


def _carried_back(factors: Value, g: Value, axis: int) -> Value:
    """`r[i] = g[i] + factors[i + 1]*r[i + 1]`."""
    later = _delayed(_flipped(factors, axis), axis)
    return _flipped(RecurOp.of(later, _flipped(g, axis), axis=axis), axis)


@primitive
class CumSumOp(Cumulative):
    """The running sum."""

    name = "prim.cumsum"
    empty = staticmethod(lambda dtype: [-0.0])
    join = staticmethod(lambda a, b: [a + b])

    @staticmethod
    def reference(x: np.ndarray, axis: int) -> Any:
        return widest(x).cumsum(axis)

    @staticmethod
    def vjp(g: Value, y: Value, x: Value, axis: int) -> Gradients:
        return (_flipped(CumSumOp.of(_flipped(g, axis), axis=axis), axis),)


@primitive
class CumProdOp(Cumulative):
    """The running product."""

    name = "prim.cumprod"
    empty = staticmethod(lambda dtype: [1])
    join = staticmethod(lambda a, b: [a * b])

    @staticmethod
    def reference(x: np.ndarray, axis: int) -> Any:
        return widest(x).cumprod(axis)

    @staticmethod
    def vjp(g: Value, y: Value, x: Value, axis: int) -> Gradients:
        return (_delayed(y, axis, 1) * _carried_back(x, g, axis),)


@primitive
class CumMaxOp(Cumulative):
    """NaN wins. It has no gradient, as callers pick the elements that it points to."""

    name = "prim.cummax"
    kinds = "iuf"
    empty = staticmethod(lambda dtype: [dtype.limits[0]])
    join = staticmethod(lambda a, b: [a.max(b)])
    reference = staticmethod(np.maximum.accumulate)


@primitive
class LogCumSumExpOp(Cumulative):
    """The logarithm of the running sum of exponentials."""

    name = "prim.logcumsumexp"
    kinds = "f"
    empty = staticmethod(lambda dtype: [-math.inf])

    @staticmethod
    def join(a: Scalar, b: Scalar) -> Totals:
        gap = scalar.where(a.eq(b), 0, -abs(a - b))  # equal infinities have no difference
        return [a.max(b) + gap.routine("exp").routine("log1p")]

    @staticmethod
    def reference(x: np.ndarray, axis: int) -> Any:
        return np.logaddexp.accumulate(widest(x), axis)

    @staticmethod
    def vjp(g: Value, y: Value, x: Value, axis: int) -> Gradients:
        def share(part: Value) -> Value:
            absent = part.eq(-math.inf)
            return where(absent, 0, ExpOp.of(where(absent, 0, part - y)))

        return (share(x) * _carried_back(share(_delayed(y, axis, -math.inf)), g, axis),)


@primitive
class RecurOp(Cumulative):
    """`y[i] = factors[i]*y[i - 1] + x[i]`, from zero. The others' gradients have this form."""

    name = "prim.recur"
    kinds = "fc"
    empty = staticmethod(lambda dtype: [1, 0])
    join = staticmethod(lambda first, y, factor, x: [first * factor, y * factor + x])

    @staticmethod
    def reference(factors: np.ndarray, x: np.ndarray, axis: int) -> Any:
        result, total = widest(x), 0.0
        for k in range(x.shape[axis]):
            at: Any = (*[slice(None)] * axis, k)
            result[at] = total = factors[at] * total + result[at]
        return result

    @staticmethod
    def vjp(g: Value, y: Value, factors: Value, x: Value, axis: int) -> Gradients:
        by_x = _carried_back(factors, g, axis)
        return by_x * _delayed(y, axis), by_x


@primitive
class ComplexRecurOp(Cumulative):
    """The imaginary part of a complex `recur`, from the parts of `factors` and those of `x`."""

    name = "prim.complex_recur"
    kinds = "f"
    empty = staticmethod(lambda dtype: [1, 0, 0, 0])

    @staticmethod
    def join(*totals: Scalar) -> Totals:
        a, b, c, d, re, im, x, y = totals
        return [a * re - b * im, a * im + b * re, c * re - d * im + x, c * im + d * re + y]

    @staticmethod
    def reference(re: np.ndarray, im: np.ndarray, x: np.ndarray, y: np.ndarray, axis: int) -> Any:
        return RecurOp.reference(re + 1j * im, x + 1j * y, axis).imag

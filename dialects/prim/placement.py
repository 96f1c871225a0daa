"""Primitives that put elements into a larger tensor, or pick them by data."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from oarlock.dialects import sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.prim.base import Primitive, Value, primitive, rule
from oarlock.dialects.prim.elementwise import Gradients
from oarlock.dialects.prim.views import SliceOp, check_window, narrow, replaced, window
from oarlock.dialects.sizes import Dim, Shape
from oarlock.dialects.syntax import Spec

# A part's place is the sum of the lengths before it. Past this many symbols, parts are joined and
# cut in groups, which costs a copy, but keeps the formulas from growing with the square.
LONGEST_SUM = 32


def agree_off_axis(a: Spec, b: Spec, axis: int) -> None:
    rule(0 <= axis < len(a.shape), f"there is no axis {axis}")
    agree = replaced(a.shape, axis, 0) == replaced(b.shape, axis, 0)
    rule(agree, f"{list(a.shape)} and {list(b.shape)} differ off axis {axis}")


@primitive
class PadOp(Primitive):
    """Zeros of `shape`, with the operand in a window of them: the transpose of `slice`."""

    name = "prim.pad"

    @staticmethod
    def infer(x: Spec, starts: Shape, steps: Shape, shape: Shape) -> Spec:
        check_window(x.shape, shape, starts, steps)
        return Spec(x.dtype, shape)

    @staticmethod
    def reference(x: np.ndarray, starts: Any, steps: Shape, shape: Any) -> Any:
        result = np.zeros(shape, x.dtype)
        result[window(x.shape, starts, steps)] = x
        return result

    @staticmethod
    def vjp(g: Value, y: Value, x: Value, starts: Shape, steps: Any, shape: Shape) -> Gradients:
        return (SliceOp.of(g, starts=starts, steps=steps, shape=x.shape),)


@primitive
class ConcatOp(Primitive):
    """The operands, joined along `axis`."""

    name = "prim.concat"

    @staticmethod
    def infer(*parts: Spec, axis: int) -> Spec:
        rule(parts, "there is nothing to join")
        for part in parts:
            rule(part.dtype is parts[0].dtype, "the dtypes differ")
            agree_off_axis(part, parts[0], axis)
        length = sizes.total(part.shape[axis] for part in parts)
        return Spec(parts[0].dtype, replaced(parts[0].shape, axis, length))

    @staticmethod
    def reference(*parts: np.ndarray, axis: int) -> Any:
        return np.concatenate(parts, axis)

    @staticmethod
    def vjp(g: Value, y: Value, *parts: Value, axis: int) -> Gradients:
        return tuple(cut(g, axis, [part.shape[axis] for part in parts]))


def _groups(lengths: Sequence[Dim]) -> list[slice]:
    if min(len(lengths), len(sizes.symbols(*lengths))) <= LONGEST_SUM:
        return []
    return [slice(k, k + LONGEST_SUM) for k in range(0, len(lengths), LONGEST_SUM)]


def concat(*parts: Value, axis: int) -> Value:
    if groups := _groups([part.shape[axis] for part in parts]):
        return concat(*(ConcatOp.of(*parts[group], axis=axis) for group in groups), axis=axis)
    return ConcatOp.of(*parts, axis=axis)


def cut(x: Value, axis: int, lengths: Sequence[Dim]) -> list[Value]:
    """Into parts of these lengths, which `concat` would join again."""
    if groups := [lengths[group] for group in _groups(lengths)]:
        pairs = zip(cut(x, axis, list(map(sizes.total, groups))), groups, strict=True)
        return [part for whole, group in pairs for part in cut(whole, axis, group)]
    starts = accumulate(lengths, initial=0)
    return [narrow(x, axis, *span) for span in zip(starts, lengths, strict=False)]


@primitive
class GatherOp(Primitive):
    """Picks along `axis`, at each element of the index.

    An index outside the axis reads its nearest end, and a `check` reports it. A guard must keep
    the axis from being empty while there are indices.
    """

    name = "prim.gather"

    @staticmethod
    def infer(x: Spec, index: Spec, axis: int) -> Spec:
        rule(index.dtype is DType.INT64, "takes int64 indices")
        agree_off_axis(x, index, axis)
        return Spec(x.dtype, index.shape)

    @staticmethod
    def reference(x: np.ndarray, index: np.ndarray, axis: int) -> Any:
        return np.take_along_axis(x, index.clip(0, x.shape[axis] - 1), axis)

    @staticmethod
    def vjp(g: Value, y: Value, x: Value, index: Value, axis: int) -> Gradients:
        # Half types are summed as float32, like every other sum.
        wide = g.cast(g.dtype.computed_as)
        return ScatterAddOp.of(wide, index, axis=axis, size=x.shape[axis]).cast(g.dtype), None


@primitive
class ScatterAddOp(Primitive):
    """Adds each element into zeros, at its index along `axis`: the transpose of `gather`."""

    name = "prim.scatter_add"

    @staticmethod
    def infer(x: Spec, index: Spec, axis: int, size: Dim) -> Spec:
        rule(index == Spec(DType.INT64, x.shape), "takes an int64 index for each element")
        rule(x.dtype is not DType.BOOL and not x.dtype.is_half, f"cannot add {x.dtype.label}")
        rule(0 <= axis < len(x.shape), f"there is no axis {axis}")
        return Spec(x.dtype, replaced(x.shape, axis, size))

    @staticmethod
    def reference(x: np.ndarray, index: np.ndarray, axis: int, size: int) -> Any:
        result = np.zeros(replaced(x.shape, axis, size), x.dtype)
        np.add.at(
            result, replaced(np.indices(x.shape, sparse=True), axis, index.clip(0, size - 1)), x
        )
        return result

    @staticmethod
    def vjp(g: Value, y: Value, x: Value, index: Value, axis: int, size: Dim) -> Gradients:
        return GatherOp.of(g, index, axis=axis), None

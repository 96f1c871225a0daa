"""Primitives that give their first operand with some of its elements changed."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.dialects.dtypes import DType
from oarlock.dialects.prim.base import Primitive, Value, primitive, rule, where
from oarlock.dialects.prim.elementwise import Gradients
from oarlock.dialects.prim.placement import GatherOp, ScatterAddOp, agree_off_axis
from oarlock.dialects.prim.reductions import product_of_others
from oarlock.dialects.prim.views import FullOp, IotaOp, SliceOp, check_window, replaced, window
from oarlock.dialects.sizes import Shape
from oarlock.dialects.syntax import Spec

_UFUNCS: dict[str, Any] = {"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}


@primitive
class OverwriteOp(Primitive):
    """`x`, with `part` in the window that `slice` would read."""

    name = "prim.overwrite"

    @staticmethod
    def infer(x: Spec, part: Spec, starts: Shape, steps: Shape) -> Spec:
        rule(x.dtype is part.dtype, "the dtypes differ")
        check_window(part.shape, x.shape, starts, steps)
        return x

    @staticmethod
    def reference(x: np.ndarray, part: np.ndarray, starts: Any, steps: Any) -> Any:
        result = x.copy()
        result[window(part.shape, starts, steps)] = part
        return result

    @staticmethod
    def vjp(g: Value, y: Value, x: Value, part: Value, **place: Shape) -> Gradients:
        return OverwriteOp.of(g, part.like(0), **place), SliceOp.of(g, shape=part.shape, **place)


@primitive
class ScatterOp(Primitive):
    """Combines each of `values` into `x`, at its index along `axis`, from first to last.

    `combine` is "sum", "prod", "max", "min", or "set", with which the last one stays. The indices
    are treated as those of `gather` are.
    """

    name = "prim.scatter"

    @staticmethod
    def infer(x: Spec, index: Spec, values: Spec, axis: int, combine: str) -> Spec:
        rule(index == Spec(DType.INT64, values.shape), "takes an int64 index for each value")
        rule(x.dtype is values.dtype, "the dtypes differ")
        computes = combine in _UFUNCS and x.dtype.itemsize >= 4
        computes = combine == "sum" if x.dtype.is_complex else computes
        rule(combine == "set" or computes, f"cannot combine {x.dtype.label} by {combine}")
        agree_off_axis(x, values, axis)
        return x

    @staticmethod
    def reference(x: np.ndarray, index: np.ndarray, values: Any, axis: int, combine: str) -> Any:
        result, inside = x.copy(), index.clip(0, x.shape[axis] - 1)
        places = replaced(np.indices(index.shape, sparse=True), axis, inside)
        if combine == "set":
            result[places] = values
        else:
            _UFUNCS[combine].at(result, places, values)
        return result

    @staticmethod
    def vjp(
        g: Value, y: Value, x: Value, index: Value, values: Value, axis: int, combine: str
    ) -> Gradients:
        def put(base: Value, parts: Value, combine: str) -> Value:
            return ScatterOp.of(base, index, parts, axis=axis, combine=combine)

        def pick(whole: Value) -> Value:
            return GatherOp.of(whole, index, axis=axis)

        def spread(parts: list[Value], combine: str) -> list[Value]:
            total = put(parts[0], parts[1], combine)
            return [total, pick(total)]

        if combine == "sum":
            return g, None, pick(g)
        if combine == "set":
            turn = IotaOp.of(shape=index.shape, axis=axis)
            last = put(FullOp.of(shape=x.shape, value=0, dtype=DType.INT64), turn, "set")
            return put(g, values.like(0), "set"), None, where(pick(last).eq(turn), pick(g), 0)
        if combine == "prod":
            by_x, by_values = product_of_others([x, values], spread)
            return g * by_x, None, pick(g) * by_values
        kept, tied = x.eq(y), values.eq(pick(y))
        ties = ScatterAddOp.of(tied.cast(g.dtype), index, axis=axis, size=x.shape[axis])
        share = g / (ties + kept.cast(g.dtype))
        return where(kept, share, 0), None, where(tied, pick(share), 0)

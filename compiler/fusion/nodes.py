"""Builds the axes and the expressions that drafts are made of."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.compiler.fusion.draft import Node
from oarlock.dialects import kernel, sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.prim.arithmetic import MaxOp, MinOp, MulOp
from oarlock.dialects.prim.casts import CastOp
from oarlock.dialects.prim.elementwise import Elementwise
from oarlock.dialects.sizes import Dim, Shape


def space(
    shape: Shape, row: int | None = None, order: Sequence[int] = ()
) -> tuple[dict[str, Dim], Shape]:
    """An axis for the row and for each size other than 1, and the index that they make."""
    axes = {f"i{k}": shape[k] for k in order or range(len(shape)) if shape[k] != 1 or k == row}
    return axes, tuple(sizes.symbol(f"i{k}") if f"i{k}" in axes else 0 for k in range(len(shape)))


def number(value: Any, dtype: DType) -> Node:
    if isinstance(value, sizes.Size):
        return cast(Node("index", DType.INT64, at=value).shared(), dtype)
    if isinstance(value, float) and not dtype.is_float:
        return cast(number(value, DType.FLOAT64), dtype)
    return Node("constant", dtype, detail=bool(value) if dtype is DType.BOOL else value).shared()


def cast(x: Node, dtype: DType) -> Node:
    return x if x.dtype is dtype else Node(CastOp, dtype, (x,), {"dtype": dtype}).shared()


def binary(op: type[Elementwise], a: Node, b: Node) -> Node:
    return Node(op, a.dtype, (a, b), {}).shared()


def accumulator(dtype: DType) -> DType:
    return dtype.computed_as if dtype.is_float or dtype.itemsize >= 4 else DType.INT32


def reduced_by(combine: str, x: Node, over: Shape, dtype: DType) -> Node:
    result = cast(x, accumulator(dtype))
    if axes := sizes.symbols(*over):
        result = Node("reduce", result.dtype, (result,), combine, over=axes).shared()
    if combine in ("max", "min") and result.dtype is not dtype and not dtype.is_float:
        # Of nothing, the answer is the narrow type's limit and not the accumulator's.
        limit = number(int(kernel.identity(combine, dtype)), result.dtype)
        result = binary(MaxOp if combine == "max" else MinOp, result, limit)
    return cast(result, dtype)


def sum_of_products(a: Node, b: Node, over: Shape, dtype: DType) -> Node:
    wide = accumulator(dtype)
    return reduced_by("sum", binary(MulOp, cast(a, wide), cast(b, wide)), over, dtype)

"""Reductions, and the matrix product, which is a sum of products."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from oarlock.dialects.dtypes import DType
from oarlock.dialects.prim.base import Primitive, Value, primitive, rule, where
from oarlock.dialects.prim.elementwise import Gradients
from oarlock.dialects.syntax import Spec

Axes = tuple[int, ...]


class Reduction(Primitive):
    """Combines the elements along `axes`, which stay with size 1."""

    combine: ClassVar[str]  # a key of `kernel.COMBINERS`
    kinds: ClassVar[str] = "iufc"

    @classmethod
    def infer(cls, x: Spec, axes: Axes) -> Spec:
        rule(x.dtype.kind in cls.kinds, f"{x.dtype.label} is not supported")
        rule(list(axes) == sorted(set(axes) & set(range(len(x.shape)))), f"bad axes {list(axes)}")
        return Spec(x.dtype, tuple(1 if k in axes else size for k, size in enumerate(x.shape)))


def widest(x: np.ndarray) -> np.ndarray:
    return x.astype({"f": np.float64, "c": np.complex128}.get(x.dtype.kind, np.int64))


@primitive
class ReduceSumOp(Reduction):
    """The sum over `axes`, which stay with size 1."""

    name = "prim.reduce_sum"
    combine = "sum"

    @staticmethod
    def reference(x: np.ndarray, axes: Axes) -> Any:
        return widest(x).sum(axes, keepdims=True)

    @staticmethod
    def vjp(g: Value, y: Value, x: Value, axes: Axes) -> Gradients:
        return (g.broadcast(x.shape),)


@primitive
class ReduceProdOp(Reduction):
    """The product over `axes`, which stay with size 1."""

    name = "prim.reduce_prod"
    combine = "prod"

    @staticmethod
    def reference(x: np.ndarray, axes: Axes) -> Any:
        return widest(x).prod(axes, keepdims=True)

    @staticmethod
    def vjp(g: Value, y: Value, x: Value, axes: Axes) -> Gradients:
        def spread(parts: list[Value], combine: str) -> list[Value]:
            return [parts[0].reduce(combine, axes).broadcast(x.shape)]

        return (g.broadcast(x.shape) * product_of_others([x], spread)[0],)


def product_of_others(factors: list[Value], spread: Callable[..., list[Value]]) -> list[Value]:
    """For each factor, without dividing by a zero. `spread` gives each its whole group's total.

    What the other zeros make up is written as their sum, which keeps the second derivative right.
    """
    nonzero, zeros = (
        [where(x.eq(0), 1, x) for x in factors],
        [where(x.eq(0), x, 0) for x in factors],
    )
    counts = [x.eq(0).cast(DType.INT64) for x in factors]
    totals = spread(nonzero, "prod"), spread(zeros, "sum"), spread(counts, "sum")
    results = []
    for k, (product, all_zeros, count) in enumerate(zip(*totals, strict=True)):
        others = count - counts[k]
        vanishing = where(others.eq(0), 1, where(others.eq(1), all_zeros - zeros[k], 0))
        results.append(product / nonzero[k] * vanishing)
    return results


class Extremum(Reduction):
    """NaN wins. Ties share the gradient evenly."""

    kinds = "biuf"

    @staticmethod
    def vjp(g: Value, y: Value, x: Value, axes: Axes) -> Gradients:
        wide = x.dtype.computed_as
        tied = x.eq(y.broadcast(x.shape))
        share = (g.cast(wide) / tied.cast(wide).sum(axes)).cast(x.dtype)
        # Nothing equals NaN, so a NaN result shares itself out.
        return (where(tied, share.broadcast(x.shape), where(y.ne(y), y, 0).broadcast(x.shape)),)


def _limits(x: np.ndarray) -> tuple[Any, Any]:
    return next(dtype for dtype in DType if dtype.storage == x.dtype).limits


@primitive
class ReduceMaxOp(Extremum):
    """The greatest over `axes`, which stay with size 1."""

    name = "prim.reduce_max"
    combine = "max"

    @staticmethod
    def reference(x: np.ndarray, axes: Axes) -> Any:
        return x.max(axes, keepdims=True, initial=_limits(x)[0])


@primitive
class ReduceMinOp(Extremum):
    """The least over `axes`, which stay with size 1."""

    name = "prim.reduce_min"
    combine = "min"

    @staticmethod
    def reference(x: np.ndarray, axes: Axes) -> Any:
        return x.min(axes, keepdims=True, initial=_limits(x)[1])


def swap_last(x: Value) -> Value:
    """The transpose of each matrix."""
    return x.transpose([*range(x.ndim - 2), x.ndim - 1, x.ndim - 2])


@primitive
class MatmulOp(Primitive):
    """`[..., m, k]` times `[..., k, n]`, with the same leading sizes."""

    name = "prim.matmul"

    @staticmethod
    def infer(a: Spec, b: Spec) -> Spec:
        rule(a.dtype is b.dtype, "the dtypes differ")
        rule(a.dtype is not DType.BOOL, "bool is not supported")
        fits = len(a.shape) == len(b.shape) >= 2 and a.shape[:-2] == b.shape[:-2]
        complaint = f"cannot contract {list(a.shape)} with {list(b.shape)}"
        rule(fits and a.shape[-1] == b.shape[-2], complaint)
        return Spec(a.dtype, (*a.shape[:-1], b.shape[-1]))

    @staticmethod
    def reference(a: np.ndarray, b: np.ndarray) -> Any:
        return widest(a) @ widest(b)

    @staticmethod
    def vjp(g: Value, y: Value, a: Value, b: Value) -> Gradients:
        return MatmulOp.of(g, swap_last(b)), MatmulOp.of(swap_last(a), g)

"""Primitives that only renumber elements, and those that make them from nothing.

None of them becomes an instruction of its own: fusion folds each into a kernel's indexing.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import accumulate
from operator import mul
from typing import Any, ClassVar

import numpy as np

from oarlock.dialects import sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.prim.base import PRIMITIVES, Primitive, Value, primitive, rule
from oarlock.dialects.prim.casts import CastOp
from oarlock.dialects.prim.elementwise import Gradients
from oarlock.dialects.sizes import Shape
from oarlock.dialects.syntax import Spec


def _sized(dtype: DType, shape: Shape) -> Spec:
    rule(all(s >= 0 for s in shape if isinstance(s, int)), f"{list(shape)} has a negative size")
    return Spec(dtype, shape)


@primitive
class FullOp(Primitive):
    """One value everywhere: a number, or a size."""

    name = "prim.full"

    @staticmethod
    def infer(shape: Shape, value: Any, dtype: DType) -> Spec:
        is_complex = isinstance(value, complex) and dtype.is_complex
        is_real = isinstance(value, int | float | sizes.Size)
        rule(is_real or is_complex, f"expected a number of type {dtype.label}, but got {value!r}")
        if isinstance(value, int) and not dtype.is_inexact:
            rule(-(2**63) <= value < 2**63, f"{value} does not fit in int64")
        return _sized(dtype, shape)

    @staticmethod
    def reference(shape: Any, value: Any, dtype: DType) -> Any:
        is_whole = dtype.is_inexact and isinstance(value, int)
        number = np.asarray(float(value) if is_whole else value)
        return np.broadcast_to(CastOp.reference(number, dtype), shape)


@primitive
class IotaOp(Primitive):
    """Each element's position along `axis`."""

    name = "prim.iota"

    @staticmethod
    def infer(shape: Shape, axis: int) -> Spec:
        rule(0 <= axis < len(shape), f"there is no axis {axis}")
        return _sized(DType.INT64, shape)

    @staticmethod
    def reference(shape: Any, axis: int) -> Any:
        return np.broadcast_to(np.indices(shape, sparse=True)[axis], shape)


class View(Primitive):
    # `source(index, operand's shape, **settings)`: where the result's element at `index` is from.
    source: ClassVar[Callable[..., Shape]]


@primitive
class BroadcastOp(View):
    """Stretches sizes of 1. A symbolic size that differs from its target may be 1 at run time."""

    name = "prim.broadcast"
    reference = staticmethod(np.broadcast_to)

    @staticmethod
    def infer(x: Spec, shape: Shape) -> Spec:
        fits = len(shape) == len(x.shape) and all(
            old in (1, new) or not isinstance(old, int)
            for old, new in zip(x.shape, shape, strict=True)
        )
        rule(fits, f"cannot broadcast {list(x.shape)} to {list(shape)}")
        return _sized(x.dtype, shape)

    @staticmethod
    def source(index: Shape, before: Shape, shape: Shape) -> Shape:
        return tuple(
            i if old == new else i * sizes.minimum(old - 1, 1)
            for i, old, new in zip(index, before, shape, strict=True)
        )

    @staticmethod
    def vjp(g: Value, y: Value, x: Value, shape: Shape) -> Gradients:
        # Each stretched axis is cut into its copies and the original, and the copies are summed.
        pieces: list[sizes.Dim] = []
        copies = []
        for old, new in zip(x.shape, shape, strict=True):
            if old != new:
                copies.append(len(pieces))
                pieces.append(new // old)
            if old == new or old != 1:
                pieces.append(old)
        return (g.reshape(pieces).sum(copies).reshape(x.shape),)


@primitive
class ReshapeOp(View):
    """The same elements in row-major order, with another `shape`."""

    name = "prim.reshape"

    @staticmethod
    def infer(x: Spec, shape: Shape) -> Spec:
        gap = x.numel - sizes.product(shape)  # if it is symbolic, a guard keeps it at zero
        rule(gap == 0 or not isinstance(gap, int), f"cannot make {list(shape)} of {list(x.shape)}")
        return _sized(x.dtype, shape)

    @staticmethod
    def reference(x: np.ndarray, shape: Any) -> Any:
        return x.reshape(shape)

    @staticmethod
    def source(index: Shape, before: Shape, shape: Shape) -> Shape:
        # Axes are regrouped run by run, so that only those which really merge need a division.
        ends = {size: end for end, size in enumerate(accumulate(shape, mul), 1)}
        source: list[sizes.Dim] = []
        start = 0
        for count, size in enumerate(accumulate(before, mul), 1):
            end = len(shape) if count == len(before) else ends.get(size, -1)
            if end >= start:
                offset = sizes.flatten(index[start:end], shape[start:end])
                source += sizes.unflatten(offset, before[len(source) : count])
                start = end
        return tuple(source)

    @staticmethod
    def vjp(g: Value, y: Value, x: Value, shape: Shape) -> Gradients:
        return (g.reshape(x.shape),)


@primitive
class TransposeOp(View):
    """Axis `k` of the result is axis `order[k]` of the operand."""

    name = "prim.transpose"

    @staticmethod
    def infer(x: Spec, order: tuple[int, ...]) -> Spec:
        complete = sorted(order) == list(range(len(x.shape)))
        rule(complete, f"{list(order)} is not an order of the axes of {list(x.shape)}")
        return Spec(x.dtype, tuple(x.shape[axis] for axis in order))

    @staticmethod
    def reference(x: np.ndarray, order: tuple[int, ...]) -> Any:
        return x.transpose(order)

    @staticmethod
    def source(index: Shape, before: Shape, order: tuple[int, ...]) -> Shape:
        return tuple(index[order.index(axis)] for axis in range(len(order)))

    @staticmethod
    def vjp(g: Value, y: Value, x: Value, order: tuple[int, ...]) -> Gradients:
        return (g.transpose([order.index(axis) for axis in range(len(order))]),)


def check_window(inner: Shape, outer: Shape, starts: Shape, steps: Shape) -> None:
    rule(len(inner) == len(outer) == len(starts) == len(steps), "needs settings for each axis")
    rule(0 not in steps, "a step is zero")
    for count, limit, start, step in zip(inner, outer, starts, steps, strict=True):
        last = start + (count - 1) * step
        if isinstance(start, int) and isinstance(last, int) and isinstance(limit, int):
            inside = count == 0 or (0 <= start < limit and 0 <= last < limit)
            rule(inside, f"the window {list(inner)} reaches outside {list(outer)}")


def window(inner: Any, starts: Any, steps: Any) -> Any:
    """A window as a NumPy index."""
    ranges = zip(inner, starts, steps, strict=True)
    return np.ix_(*(start + step * np.arange(count) for count, start, step in ranges))


@primitive
class SliceOp(View):
    """A window of `shape` elements, from `starts` on by `steps`, which may be negative."""

    name = "prim.slice"

    @staticmethod
    def infer(x: Spec, starts: Shape, steps: Shape, shape: Shape) -> Spec:
        check_window(shape, x.shape, starts, steps)
        return _sized(x.dtype, shape)

    @staticmethod
    def reference(x: np.ndarray, starts: Any, steps: Shape, shape: Any) -> Any:
        return x[window(shape, starts, steps)]

    @staticmethod
    def source(index: Shape, before: Shape, starts: Shape, steps: Any, **_: Any) -> Shape:
        return tuple(start + i * step for i, start, step in zip(index, starts, steps, strict=True))

    @staticmethod
    def vjp(g: Value, y: Value, x: Value, starts: Shape, steps: Any, shape: Shape) -> Gradients:
        return (PRIMITIVES["pad"].of(g, starts=starts, steps=steps, shape=x.shape),)


def narrow(x: Value, axis: int, start: sizes.Dim, count: sizes.Dim, step: sizes.Dim = 1) -> Value:
    """A slice along one axis."""
    return SliceOp.of(
        x,
        starts=replaced((0,) * x.ndim, axis, start),
        steps=replaced((1,) * x.ndim, axis, step),
        shape=replaced(x.shape, axis, count),
    )


def replaced(items: tuple[Any, ...], position: int, item: Any) -> tuple[Any, ...]:
    return (*items[:position], item, *items[position + 1 :])

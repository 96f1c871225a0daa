"""Axes, sizes and broadcasting, for the bodies of Paddle functions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from itertools import zip_longest
from typing import Any

from oarlock._ops.kinds import Tensor, known_values, prim
from oarlock.dialects import guards, sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Dim, Shape


def integers(value: Any, what: str) -> list[Dim]:
    """An integer, a tensor, or a list of integers and tensors of one element, as a list."""
    if isinstance(value, list | tuple):
        return [integer(item, what) for item in value]
    if isinstance(value, prim.Value) and value.dtype.kind in "iu":
        return known_values.as_sizes(value)
    if isinstance(value, int | sizes.Size):
        return [value + 0]  # a bool becomes an int
    got = f"a {value.dtype.label} Tensor" if isinstance(value, prim.Value) else repr(value)
    raise TypeError(f"{what} must be made of integers, but got {got}")


def integer(value: Any, what: str) -> Dim:
    found = integers(value, what)
    if len(found) != 1:
        raise ValueError(f"{what} needs one integer where there are {len(found)}")
    return found[0]


def truncated(value: Any) -> Any:
    """Floats as integers, for the counts and sizes that Paddle casts."""
    if isinstance(value, list | tuple):
        return list(map(truncated, value))
    if isinstance(value, prim.Value) and value.dtype.is_float:
        return value.cast(DType.INT64)
    return int(value) if isinstance(value, float) and math.isfinite(value) else value


def axes_of(value: Any, rank: int) -> list[int]:
    """Distinct axes, counted from the front. A 0-d tensor accepts 0 and -1."""
    given, bound = integers(value, "the axis"), max(rank, 1)
    if not all(isinstance(axis, int) for axis in given):
        if not known_values.may_guess():
            raise NotImplementedError(
                "an axis that depends on a -1 size or on data is not supported"
            )
        given = list(range(len(given)))
    axes = []
    for axis in given:
        assert isinstance(axis, int)
        if not -bound <= axis < bound:
            raise ValueError(f"axis {axis} is not in the range [{-bound}, {bound})")
        axes.append(axis % bound)
    if len(set(axes)) < len(axes):
        raise ValueError(f"the axes {given} name one axis twice")
    return axes


def axis_of(value: Any, rank: int) -> int:
    return axes_of(integer(value, "the axis"), rank)[0]


def unsized_for(x: Tensor, axis: Any) -> Tensor:
    """`x`, or while a fed axis can only be guessed, a stand-in whose sizes fit any axis."""
    given = [] if axis is None else integers(axis, "the axis")
    unknown = [k for k in given if not isinstance(k, int)]
    guessing = unknown and known_values.may_guess()
    return prim.full(unknown[:1] * x.ndim, 0, x.dtype) if guessing else x


def reduced_axes(value: Any, rank: int) -> list[int]:
    """None and an empty list mean every axis."""
    axes = [] if value is None else axes_of(value, rank)
    return sorted(axes) if axes and rank else list(range(rank))


def as_index_error() -> AbstractContextManager[None]:
    """Around requirements on sizes whose failure is an index out of range."""
    return guards.failing_with(IndexError)


def index_type(dtype: DType) -> DType:
    if dtype not in (DType.INT32, DType.INT64):
        raise TypeError(f"the dtype must be int32 or int64, but is {dtype.label}")
    return dtype


def dropped(x: Tensor, axes: Sequence[int], keepdim: bool) -> Tensor:
    """A reduction's result without its axes, unless they are to be kept."""
    return x if keepdim else x.reshape([size for k, size in enumerate(x.shape) if k not in axes])


def count_of(x: Tensor, axes: Sequence[int]) -> Dim:
    return sizes.product(x.shape[axis] for axis in axes)


def new_shape(value: Any) -> Shape:
    shape = tuple(integers(value, "the shape"))
    for size in shape:
        guards.require_at_least(size, 0, f"the shape {list(shape)} has a negative size")
    return shape


def lesser(a: Dim, b: Dim) -> Dim:
    """`min`. A guard picks a side where it can, which keeps later formulas simple."""
    if not guards.specializes(a, b):
        return sizes.minimum(a, b)
    return b if sizes.nonnegative(a - b) or not guards.at_least(b, a) else a


def greater(a: Dim, b: Dim) -> Dim:
    if not guards.specializes(a, b):
        return sizes.maximum(a, b)
    return b if sizes.nonnegative(b - a) or not guards.at_least(a, b) else a


def holds(margin: Dim) -> Tensor:
    """Whether `margin >= 0`, as a 0-d tensor, for a choice that has to be left to the run."""
    return prim.full((), margin, DType.INT64) >= 0


def broadcast_shapes(*shapes: Shape) -> list[Shape]:
    """The shapes with each size as 1 or as the size it stretches to, and then that result."""
    complaint = f"cannot broadcast {' with '.join(str(list(shape)) for shape in shapes)}"
    columns = []
    for column in zip_longest(*map(reversed, shapes), fillvalue=1):
        common: Dim = 1
        decided: list[Dim] = []
        for size in column:
            before, size = guards.broadcast(common, size, complaint)
            decided = [before if old == common else old for old in decided] + [size]
            common = sizes.broadcast(before, size)
        columns.append([*decided, common])
    rows = [tuple(column[k] for column in reversed(columns)) for k in range(len(shapes) + 1)]
    return [row[len(row) - len(x) :] for row, x in zip(rows, shapes, strict=False)] + rows[-1:]


def broadcastable(*tensors: Tensor) -> list[Tensor]:
    """The tensors, ready for an elementwise primitive."""
    shapes = broadcast_shapes(*(x.shape for x in tensors))
    return [x.reshape(shape) for x, shape in zip(tensors, shapes, strict=False)]


def stretched(x: Tensor, shape: Sequence[Dim]) -> Tensor:
    """`x` broadcast to `shape`, which does not stretch in its turn."""
    complaint = f"cannot broadcast {list(x.shape)} to {list(shape)}"
    if x.ndim > len(shape):
        raise ValueError(complaint)
    decided: list[Dim] = []
    for size, goal in zip(x.shape, shape[len(shape) - x.ndim :], strict=True):
        own, other = guards.broadcast(size, goal, complaint)
        if other == 1 or (own != 1 and isinstance(own, int)):
            guards.require_equal(size, goal, complaint)
        elif own not in (1, other):
            guards.require_stretchable(size, goal)
        decided.append(own if own == 1 or (own != other and not isinstance(own, int)) else goal)
    return x.reshape(decided).broadcast(shape)


def conformed(x: Tensor, shape: Sequence[Dim], complaint: str) -> Tensor:
    """`x`, which must have this shape."""
    if x.ndim != len(shape):
        raise ValueError(complaint)
    for size, goal in zip(x.shape, shape, strict=True):
        guards.require_equal(size, goal, complaint)
    return x.reshape(shape)


def best_known(tensors: Sequence[Tensor], complaint: str) -> Shape:
    """For each axis of tensors of one rank, a fixed size if any of them has one."""
    if len({x.ndim for x in tensors}) > 1:
        raise ValueError(complaint)
    columns = zip(*(x.shape for x in tensors), strict=True)
    return tuple(next((n for n in column if isinstance(n, int)), column[0]) for column in columns)

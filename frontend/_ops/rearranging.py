"""Turning, cropping and folding a tensor, and questions about shapes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from oarlock._core.aliases import aliased
from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._ops import reductions
from oarlock._ops.kinds import Sizes, Tensor, prim
from oarlock._ops.promotion import require_same_dtype
from oarlock._ops.reshaping import _swapaxes, flatten, flip
from oarlock._ops.shapes import axes_of, conformed, integers
from oarlock.dialects import guards
from oarlock.dialects.dtypes import DType

__all__ = [
    "ravel", "reverse", "rot90", "crop", "reduce_as", "is_empty", "broadcast_shape",
    "broadcast_shapes",
]  # fmt: skip

reverse = flip


@aliased()
def ravel(input: Any) -> Any:
    """The elements as a vector."""
    return flatten(input)


@operation(aliases={"dims": "axes"})
def rot90(x: Tensor, k: int = 1, axes: Any = (0, 1)) -> Tensor:
    """Turns the plane of two axes by `k` right angles, from the first towards the second."""
    if x.ndim < 2 or len(plane := axes_of(axes, x.ndim)) != 2:
        raise ValueError("takes at least two axes, and a plane of two")
    flipped = flip(x, [[], plane[1:], plane, plane[:1]][k % 4])
    return _swapaxes(flipped, *plane) if k % 2 else flipped


@operation()
def crop(x: Tensor, shape: Sizes | None = None, offsets: Sizes | None = None) -> Tensor:
    """The part of this shape that starts at the offsets. A size of -1 reaches to the end."""
    starts = [0] * x.ndim if offsets is None else integers(offsets, "the offsets")
    wanted = [-1] * x.ndim if shape is None else integers(shape, "the shape")
    if not len(starts) == len(wanted) == x.ndim:
        raise ValueError("the shape and the offsets need an integer for each axis")
    for axis, (size, start, length) in enumerate(zip(x.shape, starts, wanted, strict=True)):
        length = size - start if length == -1 else length
        complaint = f"axis {axis} has no {length} elements from {start} on"
        for margin in (start, length, size - start - length):
            guards.require_at_least(margin, 0, complaint)
        x = prim.narrow(x, axis, start, length)
    return x


@operation()
def reduce_as(x: Tensor, target: Tensor) -> Tensor:
    """Sums over the axes along which `target` would broadcast to the shape of `x`."""
    require_same_dtype(x, target)
    complaint = f"cannot sum {list(x.shape)} to {list(target.shape)}"
    aligned = (1,) * (x.ndim - target.ndim) + target.shape
    if len(aligned) != x.ndim:
        raise ValueError(complaint)
    # An axis of size 1 is added, since to `sum` no axis means all.
    axes = [x.ndim, *(k for k, size in enumerate(aligned) if guards.equal(size, 1))]
    total = reductions.sum(x.reshape([*x.shape, 1]), axes, None, True)
    return conformed(total, [*aligned, 1], complaint).reshape(target.shape)


@operation()
def is_empty(x: Tensor) -> Tensor:
    """Whether it has no element, as a 0-d tensor."""
    return prim.full((), x.numel, DType.INT64).eq(0)


def broadcast_shapes(*shapes: Sequence[int]) -> list[int]:
    """The shape that these broadcast to. A size of -1 is unknown."""
    result = []
    for column in zip_longest(*(list(map(int, shape))[::-1] for shape in shapes), fillvalue=1):
        known = set(column) - {1, -1}
        if len(known) > 1 or min(column) < -1:
            text = f"cannot broadcast {' with '.join(str(list(shape)) for shape in shapes)}"
            raise error(ValueError, "broadcast_shape", text)
        result.append(known.pop() if known else min(column))
    return result[::-1]


def broadcast_shape(x_shape: Sequence[int], y_shape: Sequence[int]) -> list[int]:
    """`broadcast_shapes` of two."""
    return broadcast_shapes(x_shape, y_shape)

"""Functions that give the same elements another shape or order."""

from __future__ import annotations

from numbers import Integral
from typing import Any

from oarlock._core.operations import operation
from oarlock._ops.kinds import Sizes, Tensor, Tensors, prim
from oarlock._ops.shapes import (
    axes_of,
    axis_of,
    broadcast_shapes,
    integers,
    new_shape,
    stretched,
    truncated,
)
from oarlock.dialects import guards, sizes
from oarlock.dialects.dtypes import DType

__all__ = [
    "shape", "numel", "reshape", "flatten", "squeeze", "unsqueeze", "transpose", "t", "moveaxis",
    "expand", "expand_as", "broadcast_to", "broadcast_tensors", "tile", "flip", "roll", "rank",
    "swapaxes", "permute", "matrix_transpose", "unflatten",
]  # fmt: skip


@operation()
def shape(input: Tensor) -> Tensor:
    """The sizes, as an int64 tensor."""
    position = prim.iota([input.ndim], 0)
    parts = [prim.full([1], size, DType.INT64) for size in input.shape]
    return prim.concat(*parts, axis=0) if parts else position


def sizes_of(x: Any) -> Any:
    """A list, or a tensor where a Program leaves a size open."""
    return shape(x) if -1 in x.shape else x.shape


def size_of(x: Any, axis: int) -> Any:
    """A number, or a tensor where a Program leaves the size open."""
    return shape(x)[axis] if x.shape[axis] == -1 else x.shape[axis]


@operation()
def rank(input: Tensor) -> Tensor:
    """The number of axes, as an int32 tensor."""
    return prim.full((), input.ndim, DType.INT32)


@operation()
def numel(x: Tensor) -> Tensor:
    """The number of elements, as an int64 tensor."""
    return prim.full((), x.numel, DType.INT64)


@operation(view=True)
def reshape(x: Tensor, shape: Sizes) -> Tensor:
    """One size may be -1, for whatever is left. A size of 0 keeps that axis of `x`."""
    wanted = integers(truncated(shape), "the shape")
    complaint = f"cannot give {list(x.shape)} the shape {wanted}"
    if 0 in wanted:
        wanted = _with_kept_axes(x, wanted, complaint)
    if wanted.count(-1) > 1:
        raise ValueError(f"{complaint}: only one size may be -1")
    rest = sizes.product(new_shape([size for size in wanted if size != -1]))
    if -1 in wanted:
        wanted[wanted.index(-1)] = _what_is_left(x, wanted, rest, complaint)
    guards.require_equal(sizes.product(wanted), x.numel, complaint)
    return x.reshape(wanted)


def _with_kept_axes(x: Tensor, wanted: list[sizes.Dim], complaint: str) -> list[sizes.Dim]:
    """Each 0 becomes that size of `x`. But if `x` is empty, 0 means 0."""
    is_whole = -1 not in wanted
    if is_whole and sizes.late(x.numel):  # only the run knows whether it is empty
        kept = [size * sizes.minimum(x.numel, 1) for size in x.shape] + [0] * len(wanted)
    elif x.numel == 0 or (is_whole and guards.equal(x.numel, 0)):
        return wanted
    elif 0 in wanted[x.ndim :]:
        raise ValueError(f"{complaint}: a 0 stands where there is no axis to keep")
    else:
        kept = list(x.shape)
    return [kept[k] if size == 0 else size for k, size in enumerate(wanted)]


def _what_is_left(x: Tensor, wanted: list[sizes.Dim], rest: sizes.Dim, complaint: str) -> sizes.Dim:
    if rest != 0:
        return x.numel // rest
    # With zeros on both sides, the other sizes decide.
    if x.shape.count(0) != wanted.count(0):
        raise ValueError(f"{complaint}: -1 could be any size")
    before, after = ([size for size in side if size not in (0, -1)] for side in (x.shape, wanted))
    return sizes.product(before) // sizes.product(after)


@operation(aliases={"start_dim": "start_axis", "end_dim": "stop_axis"}, view=True)
def flatten(x: Tensor, start_axis: int = 0, stop_axis: int = -1) -> Tensor:
    """Joins a run of axes, both ends included, into one."""
    start, stop = axis_of(start_axis, x.ndim), axis_of(stop_axis, x.ndim) + 1
    if start >= stop:
        raise ValueError(f"start_axis {start_axis} comes after stop_axis {stop_axis}")
    return x.reshape([*x.shape[:start], sizes.product(x.shape[start:stop]), *x.shape[stop:]])


@operation(aliases={"sizes": "shape"}, view=True)
def unflatten(x: Tensor, axis: int, shape: Sizes) -> Tensor:
    """Cuts one axis into several. One of their sizes may be -1."""
    k = axis_of(axis, x.ndim)
    inner = reshape(prim.full(x.shape[k : k + 1], 0, x.dtype), shape).shape
    return x.reshape([*x.shape[:k], *inner, *x.shape[k + 1 :]])


@operation(view=True)
def squeeze(x: Tensor, axis: Any = None) -> Tensor:
    """Removes those of the axes that have size 1. One whose size depends on data stays."""
    given = [] if axis is None else integers(axis, "the axis")
    axes = [axis_of(k, x.ndim) for k in given] or range(x.ndim)
    ones = [k for k in axes if x.ndim and guards.surely_equal(x.shape[k], 1)]
    return x.reshape([size for k, size in enumerate(x.shape) if k not in ones])


@operation(view=True)
def unsqueeze(x: Tensor, axis: Any) -> Tensor:
    """Inserts axes of size 1, one after another."""
    shape = list(x.shape)
    for position in integers(axis, "the axis"):
        shape.insert(axis_of(position, len(shape) + 1), 1)
    return x.reshape(shape)


@operation(view=True)
def _transpose(x: Tensor, perm: Any) -> Tensor:
    return x.transpose(axes_of(perm, x.ndim))


_SWAPPED = {"dim0": "first", "dim1": "second", "axis0": "first", "axis1": "second"}


@operation(aliases=_SWAPPED, view=True)
def _swapaxes(x: Tensor, first: int, second: int) -> Tensor:
    a, b = axis_of(first, x.ndim), axis_of(second, x.ndim)
    return x.transpose([{a: b, b: a}.get(axis, axis) for axis in range(x.ndim)])


def transpose(*args: Any, **keywords: Any) -> Any:
    """`transpose(x, perm)` takes axis `k` from `perm[k]`, and `transpose(x, a, b)` swaps two."""
    swaps = (len(args) > 2 and isinstance(args[1], Integral)) or keywords.keys() & _SWAPPED
    return (_swapaxes if swaps else _transpose)(*args, **keywords)


swapaxes = transpose


def permute(input: Any, dims: Any) -> Any:
    """Axis `k` of the result is axis `dims[k]`."""
    return _transpose(input, dims)


@operation(view=True)
def matrix_transpose(x: Tensor) -> Tensor:
    """Swaps the last two axes."""
    if x.ndim < 2:
        raise ValueError("takes at least two axes")
    return prim.swap_last(x)


@operation(view=True)
def t(input: Tensor) -> Tensor:
    """The transpose of a matrix. A vector or a number stays as it is."""
    if input.ndim > 2:
        raise ValueError("takes at most two axes; use transpose")
    return input.transpose(range(input.ndim)[::-1])


@operation(view=True)
def moveaxis(x: Tensor, source: Any, destination: Any) -> Tensor:
    """Moves axes to new positions, and keeps the order of the others."""
    sources, destinations = axes_of(source, x.ndim), axes_of(destination, x.ndim)
    if len(sources) != len(destinations):
        raise ValueError("source and destination must have the same length")
    order = [axis for axis in range(x.ndim) if axis not in sources]
    for position, axis in sorted(zip(destinations, sources, strict=True)):
        order.insert(position, axis)
    return x.transpose(order)


@operation(aliases={"size": "shape"})
def expand(x: Tensor, shape: Sizes) -> Tensor:
    """Broadcasts to a shape, in which -1 keeps the size of `x`."""
    wanted = integers(shape, "the shape")
    own = [-1] * (len(wanted) - x.ndim) + list(x.shape)
    kept = [mine if size == -1 else size for mine, size in zip(own, wanted, strict=False)]
    return stretched(x, new_shape(kept))


broadcast_to = expand


@operation()
def expand_as(x: Tensor, y: Tensor) -> Tensor:
    """Broadcasts to the shape of `y`."""
    return stretched(x, y.shape)


@operation(returns=list)
def broadcast_tensors(input: Tensors) -> list[Tensor]:
    """Broadcasts the tensors to their common shape."""
    *shapes, common = broadcast_shapes(*(x.shape for x in input))
    return [x.reshape(own).broadcast(common) for x, own in zip(input, shapes, strict=True)]


@operation(aliases={"dims": "repeat_times", "repeats": "repeat_times"})
def tile(x: Tensor, repeat_times: Sizes) -> Tensor:
    """Repeats the whole tensor so many times along each axis."""
    times = new_shape(repeat_times)
    ndim = max(len(times), x.ndim)
    pairs = list(zip(*((1,) * (ndim - len(side)) + side for side in (times, x.shape)), strict=True))
    spaced = x.reshape([size for _, own in pairs for size in (1, own)])
    repeated = spaced.broadcast([size for pair in pairs for size in pair])
    return repeated.reshape([count * own for count, own in pairs])


@operation(aliases={"dims": "axis"})
def flip(x: Tensor, axis: Any) -> Tensor:
    """Reverses the order along the axes."""
    for k in axes_of(axis, x.ndim) if x.ndim else ():
        x = prim.narrow(x, k, x.shape[k] - 1, x.shape[k], -1)
    return x


@operation(aliases={"dims": "axis"})
def roll(x: Tensor, shifts: Any, axis: Any = None) -> Tensor:
    """Shifts the elements round each of the axes, or round the flattened tensor."""
    axes = [] if axis is None else integers(axis, "the axis")
    if not axes:
        return roll(x.reshape([x.numel]), shifts, 0).reshape(x.shape)
    steps = integers(shifts, "the shifts")
    if len(steps) != len(axes):
        raise ValueError("there must be one shift for each axis")
    for step, k in zip(steps, (axis_of(k, x.ndim) for k in axes), strict=True):
        if x.ndim and not guards.surely_equal(size := x.shape[k], 0):
            wrapped = sizes.clamp(step % size, 0, size) if sizes.late(size) else step % size
            tail = prim.narrow(x, k, size - wrapped, wrapped)
            x = prim.concat(tail, prim.narrow(x, k, 0, size - wrapped), axis=k)
    return x

"""Slices, and picking by index."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._core.tensor_base import TensorBase
from oarlock._eager import tensor as eager
from oarlock._ops.arithmetic import checked
from oarlock._ops.creation import to_tensor
from oarlock._ops.kinds import Index, Sizes, Tensor, prim
from oarlock._ops.shapes import (
    axis_of,
    broadcast_shapes,
    dropped,
    greater,
    integer,
    integers,
    lesser,
    stretched,
)
from oarlock.dialects import guards, sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Dim

__all__ = ["slice", "strided_slice", "gather", "index_select", "take_along_axis", "narrow"]


def _from_front(position: Dim, size: Dim) -> Dim:
    return position if guards.at_least(position, 0) else position + size


def _sliced(x: Tensor, axis: int, start: Any, stop: Any, step: Any) -> Tensor:
    """Python's `start:stop:step` along one axis."""
    step = 1 if step is None else integer(step, "the step")
    if not isinstance(step, int):
        raise NotImplementedError("a step that is not known when the program is built")
    if step == 0:
        raise ValueError("the step cannot be 0")
    size = x.shape[axis]
    low, high = (0, size) if step > 0 else (-1, size - 1)

    def bound(given: Any, default: Dim) -> Dim:
        if given is None:
            return default
        position = integer(given, "a slice's bound")
        return (
            lesser(position, high)
            if guards.at_least(position, 0)
            else greater(position + size, low)
        )

    first = bound(start, low if step > 0 else high)
    end = bound(stop, high if step > 0 else low)
    span = greater(end - first if step > 0 else first - end, 0)
    return prim.narrow(x, axis, first, sizes.ceildiv(span, abs(step)), step)


@operation(view=True)
def strided_slice(x: Tensor, axes: Any, starts: Sizes, ends: Sizes, strides: Any) -> Tensor:
    """`start:end:stride` along each of the axes."""
    lists = [integers(item, "each list") for item in (axes, starts, ends, strides)]
    if len(set(map(len, lists))) > 1:
        raise ValueError("axes, starts, ends and strides must have the same length")
    for axis, start, end, stride in zip(*lists, strict=True):
        x = _sliced(x, axis_of(axis, x.ndim), start, end, stride)
    return x


@operation(tail=(), view=True)
def slice(input: Tensor, axes: Any, starts: Sizes, ends: Sizes) -> Tensor:
    """`start:end` along each of the axes."""
    return strided_slice(input, axes, starts, ends, [1] * len(axes))


@operation(aliases={"x": "input", "axis": "dim"}, tail=(), view=True)
def narrow(input: Tensor, dim: int, start: Sizes, length: Sizes) -> Tensor:
    """`length` elements along an axis, from `start` on."""
    k = _axis_to_pick(input, dim)
    first, count = _from_front(integer(start, "start"), input.shape[k]), integer(length, "length")
    for margin in (first, count, input.shape[k] - first - count):
        guards.require_at_least(margin, 0, f"axis {k} has no {count} elements from {start} on")
    return prim.narrow(input, k, first, count)


def _positions(index: Tensor, size: Dim, failure: type[Exception] = IndexError) -> Tensor:
    """Checked indices into an axis, counted from the front."""
    if index.dtype.kind not in "iu":
        raise TypeError(f"indices must be integers, but are {index.dtype.label}")
    index = index.cast(DType.INT64)
    message = "index {value} is out of range for an axis of size {limit}"
    index = checked(index, (index >= -size) & (index < size), failure, message, size)
    return prim.where(index < 0, index + size, index)


def _picked(x: Tensor, positions: Tensor, axis: int) -> Tensor:
    try:
        reach = x.shape[axis] - sizes.minimum(positions.shape[axis], 1)
        guards.require_at_least(reach, 0, "")
    except guards.SizeError:
        raise IndexError("cannot pick from an axis of size 0") from None
    return prim.gather(x, positions, axis=axis)


def _select(x: Tensor, positions: Tensor, axis: int) -> Tensor:
    """Puts the axes of `positions` in the place of `axis`."""
    before, after, count = x.shape[:axis], x.shape[axis + 1 :], positions.numel
    flat = positions.reshape([count, *[1] * len(after)]).broadcast([*before, count, *after])
    return _picked(x, flat, axis).reshape([*before, *positions.shape, *after])


def _axis_to_pick(x: Tensor, axis: Any) -> int:
    if not x.ndim:
        raise ValueError("a 0-d tensor has no axis to pick from")
    return axis_of(axis, x.ndim)


def _slices_at(x: Tensor, index: Tensor, axis: Any, failure: type[Exception]) -> Tensor:
    if index.ndim == 2 and guards.equal(index.shape[1], 1):
        index = index.reshape(index.shape[:1])
    if index.ndim > 1:
        raise ValueError("the index must be a vector")
    k = _axis_to_pick(x, axis)
    return _select(x, _positions(index, x.shape[k], failure), k)


@operation()
def index_select(x: Tensor, index: Tensor, axis: int = 0) -> Tensor:
    """The slices along an axis at the given indices."""
    return _slices_at(x, index, axis, ValueError)


@operation(aliases=None, tail=("name", "out"))
def _gather(x: Tensor, index: Tensor, axis: Any = None) -> Tensor:
    return _slices_at(x, index, 0 if axis is None else axis, IndexError)


def _gather_elements(input: Any, dim: int, index: Any, *, out: Any = None) -> Any:
    return take_along_axis(input, index, dim, broadcast=False, out=out)


def gather(*args: Any, **keywords: Any) -> Any:
    """`gather(x, index, axis=0)` picks slices, and `gather(input, dim, index)` picks elements."""
    by_element = "dim" in keywords or (len(args) > 1 and isinstance(args[1], int))
    return (_gather_elements if by_element else _gather)(*args, **keywords)


@operation(aliases={"input": "arr"}, tail=())
def take_along_axis(arr: Tensor, indices: Tensor, axis: int, broadcast: bool = True) -> Tensor:
    """Picks one element along the axis for each element of `indices`."""
    if arr.ndim != indices.ndim:
        raise ValueError("arr and indices must have the same number of axes")
    k = _axis_to_pick(arr, axis)
    if broadcast:
        shapes = (prim.replaced(side.shape, k, 1) for side in (arr, indices))
        common = broadcast_shapes(*shapes)[-1]
        arr, indices = (stretched(x, prim.replaced(common, k, x.shape[k])) for x in (arr, indices))
    else:
        for other in (other for other in range(arr.ndim) if other != k):
            complaint = f"indices is longer than arr at axis {other}"
            guards.require_at_least(arr.shape[other], indices.shape[other], complaint)
            arr = prim.narrow(arr, other, 0, indices.shape[other])
    return _picked(arr, _positions(indices, arr.shape[k]), k)


def _element(x: Tensor, axis: int, index: Dim) -> Tensor:
    size = x.shape[axis]
    position = _from_front(index, size)
    try:
        guards.require_at_least(position, 0, "")
        guards.require_at_least(size - 1, position, "")
    except guards.SizeError:
        raise IndexError(f"index {index} is out of range for an axis of size {size}") from None
    return dropped(prim.narrow(x, axis, position, 1), [axis], False)


def _pick(x: Tensor, picks: dict[int, Tensor], in_place: bool) -> Tensor:
    """Indexing by tensors, which broadcast together. Their axes go first unless they adjoin."""
    *shapes, common = broadcast_shapes(*(index.shape for index in picks.values()))
    flat = prim.full(common, 0, DType.INT64)
    for (axis, index), shape in zip(picks.items(), shapes, strict=True):
        flat = flat * x.shape[axis] + _positions(index, x.shape[axis]).reshape(shape)
    others, place = [k for k in range(x.ndim) if k not in picks], min(picks) if in_place else 0
    moved = x.transpose([*others[:place], *picks, *others[place:]])
    joined = sizes.product(x.shape[axis] for axis in picks)
    shape = (*moved.shape[:place], joined, *moved.shape[place + len(picks) :])
    return _select(moved.reshape(shape), flat, place)


def _takes_an_axis(item: Any) -> bool:
    return not isinstance(item, bool | str | None)


@operation(view=True)
def _getitem(x: Tensor, index: Index, steps: Sequence[Any]) -> Tensor:
    """A slice comes as its start and stop, with its step in `steps`. An ellipsis is "..."."""
    items, strides = list(index), iter(steps)
    spare = x.ndim - sum(map(_takes_an_axis, items))
    if spare < 0 or items.count("...") > 1:
        raise IndexError("there are more indices than axes" if spare < 0 else "two ellipses")
    picks: dict[int, Tensor] = {}
    axis = 0
    for item in items:
        if isinstance(item, bool | None):
            x = x.reshape([*x.shape[:axis], 1, *x.shape[axis:]])
            if item is not None:  # a mask over the new axis
                picks[axis] = prim.full([int(item)], 0, DType.INT64)
        elif isinstance(item, tuple):
            x = _sliced(x, axis, item[0], item[1], next(strides))
        elif isinstance(item, prim.Value):
            if item.dtype is DType.BOOL:
                raise NotImplementedError("a mask gives a size that depends on data")
            picks[axis] = item
        elif item != "...":
            x = _element(x, axis, item)
            continue
        axis += spare if item == "..." else 1
    # As in NumPy, an integer between two tensors does not part them, and one further off does.
    picking = [
        k for k, item in enumerate(items) if not (item in (None, "...") or type(item) is tuple)
    ]
    return _pick(x, picks, picking[-1] - picking[0] < len(picking)) if picks else x


def getitem(x: Any, index: Any) -> Any:
    """`x[index]`, with integers, slices, None, an ellipsis, and lists, arrays or tensors."""
    items: list[Any] = []
    steps = []
    for item in index if isinstance(index, tuple) else (index,):
        if isinstance(item, list | tuple | range) and not any(
            isinstance(k, TensorBase) for k in item
        ):
            item = np.array(item, None if len(item) else np.int64)
        if isinstance(item, builtins.slice):
            bounds = (item.start, item.stop)
            items.append([x.item() if isinstance(x, eager.Tensor) else x for x in bounds])
            steps.append(item.step)
        elif isinstance(item, bool | np.bool_):
            items.append(bool(item))
        elif isinstance(item, np.ndarray) and item.dtype == bool:
            items += _mask_positions(x, item, items, index)
        elif isinstance(item, np.ndarray | list | tuple):
            unsigned = isinstance(item, np.ndarray) and item.dtype.kind == "u"
            items.append(to_tensor(np.asarray(item, np.int64) if unsigned else item))
        elif item is None or item is ... or isinstance(item, int | np.integer | TensorBase):
            items.append("..." if item is ... else item)
        else:
            raise error(ValueError, "getitem", f"{type(item).__name__} cannot be an index")
    return _getitem(x, items, steps)


def _mask_positions(x: Any, mask: np.ndarray, before: list[Any], index: Any) -> list[Any]:
    """A mask that is an array is known now, so it stands for the indices where it is true."""

    def width(item: Any) -> int:
        maskable = isinstance(item, np.ndarray | list | bool | np.bool_)
        is_mask = maskable and np.asarray(item).dtype == bool
        return np.ndim(item) if is_mask else int(item is not None and item is not ...)

    axis = sum(map(_takes_an_axis, before))
    if any(isinstance(item, str) for item in before):
        axis += x.ndim - sum(map(width, index))
    covered = x.shape[axis : axis + mask.ndim]
    if list(mask.shape) != covered:
        raise error(
            IndexError, "getitem", f"a mask of shape {list(mask.shape)} does not fit {covered}"
        )
    return [to_tensor(positions) for positions in mask.nonzero()]

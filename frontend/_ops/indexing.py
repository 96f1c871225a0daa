"""`x[index]`, for reading and for writing.

Integers, slices and None come first, and leave a window of `x`. Tensors and masks then pick from
that, and broadcast together. Their axes take the place of those that they index if those adjoin,
and otherwise go first.
"""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._core.tensor_base import TensorBase
from oarlock._eager import tensor as eager
from oarlock._ops import slicing
from oarlock._ops.creation import to_tensor
from oarlock._ops.gathering import positions, select
from oarlock._ops.kinds import Index, Scalar, Tensor, Tensors, prim
from oarlock._ops.promotion import as_tensor, converted, require_same_dtype
from oarlock._ops.scattering import dealt, put, slices_shape
from oarlock._ops.selecting import where_true
from oarlock._ops.shapes import as_index_error, broadcast_shapes, conformed, stretched
from oarlock._ops.slicing import Span
from oarlock.dialects import sizes
from oarlock.dialects.dtypes import DType

__all__ = ["index_put"]


def _is_mask(item: Any) -> bool:
    return isinstance(item, prim.Value) and item.dtype is DType.BOOL


def _axes_taken(item: Any) -> int:
    return item.ndim if _is_mask(item) else int(not isinstance(item, bool | str | None))


class _Window:
    """The `part` of `x` that an index leaves, and the `picks` from it, by its axes.

    In the index, a slice comes as its start and stop, with its step in `steps`, and an ellipsis as
    "...". The axes under a mask become one.
    """

    def __init__(self, x: Tensor, index: Sequence[Any], steps: Sequence[Any]) -> None:
        items, strides = list(index), iter(steps)
        spare = x.ndim - sum(map(_axes_taken, items))
        if spare < 0 or items.count("...") > 1:
            raise IndexError("there are more indices than axes" if spare < 0 else "two ellipses")
        self.picks: dict[int, Tensor] = {}
        self.spans: list[Span] = []
        rest, whole, kept = list(x.shape), list[Any](), list[Any]()
        if "..." not in items:
            items.append("...")
        for item in items:
            for _ in range(spare if item == "..." else 1):
                covered = [rest.pop(0) for _ in range(1 if item == "..." else _axes_taken(item))]
                size = sizes.product(covered)
                span = Span(0, size)
                if isinstance(item, tuple):
                    span = slicing.span_of(size, item[0], item[1], next(strides))
                elif isinstance(item, bool):  # a mask over a new axis
                    self.picks[len(kept)] = prim.full([int(item)], 0, DType.INT64)
                elif isinstance(item, prim.Value):
                    self.picks[len(kept)] = _flat_mask(item, covered) if _is_mask(item) else item
                elif item not in (None, "..."):
                    span = slicing.span_at(size, item)
                whole.append(size)
                self.spans.append(span)
                kept += [] if type(item) in (int, sizes.Size) else [span.length]
        self.whole = x.reshape(whole)
        self.part = slicing.read(self.whole, self.spans).reshape(kept)


def _flat_mask(mask: Tensor, covered: Sequence[Any]) -> Tensor:
    complaint = f"a mask of shape {list(mask.shape)} does not fit {covered}"
    with as_index_error():
        return conformed(mask, covered, complaint).reshape([sizes.product(covered)])


class _Picked:
    """`x` with the axes that are picked from `joined` into one, at `axis`."""

    def __init__(self, x: Tensor, picks: dict[int, Tensor]) -> None:
        self.lengths, self.picks = [x.shape[axis] for axis in picks], list(picks.values())
        others = [axis for axis in range(x.ndim) if axis not in picks]
        # A 0-d tensor is like an integer: it neither parts the others nor leads them.
        before = {sum(k < axis for k in others) for axis, pick in picks.items() if pick.ndim}
        self.axis = k = 0 if len(before) > 1 else min(before, default=min(picks))
        self.order = [*others[:k], *picks, *others[k:]]
        self.moved = moved = x.transpose(self.order)
        shape = (*moved.shape[:k], sizes.product(self.lengths), *moved.shape[k + len(picks) :])
        self.joined = moved.reshape(shape)

    def places(self) -> Tensor:
        pairs = zip(self.picks, self.lengths, strict=True)
        picks = [where_true(x) if _is_mask(x) else positions(x, size) for x, size in pairs]
        *shapes, common = broadcast_shapes(*(pick.shape for pick in picks))
        flat, *others = (pick.reshape(shape) for pick, shape in zip(picks, shapes, strict=True))
        for pick, size in zip(others, self.lengths[1:], strict=True):
            flat = flat * size + pick
        return flat.reshape(common)

    def written(self, value: Tensor, combine: str) -> Tensor:
        """`x` with the new value."""
        if len(self.picks) == 1 and _is_mask(self.picks[0]):
            new = _masked(self.joined, self.picks[0], value, self.axis, combine)
        else:
            places = self.places()
            value = _trimmed(value, len(slices_shape(self.joined, places, self.axis)))
            new = put(self.joined, places, value, self.axis, combine)
        back = [self.order.index(axis) for axis in range(len(self.order))]
        return new.reshape(self.moved.shape).transpose(back)


def _trimmed(value: Tensor, rank: int) -> Tensor:
    """Without the leading 1s that it has beyond `rank` axes."""
    extra = max(value.ndim - rank, 0)
    shape = (1,) * extra + value.shape[extra:]
    return conformed(value, shape, "the value has too many axes").reshape(shape[extra:])


def _masked(x: Tensor, mask: Tensor, value: Tensor, axis: int, combine: str) -> Tensor:
    """One mask needs no positions, and so no size that depends on data."""
    value = _trimmed(value, x.ndim)
    value = value.reshape((1,) * (x.ndim - value.ndim) + value.shape)
    if value.shape[axis] != 1:
        value = dealt(mask, value, axis, exactly=True)
    value = stretched(value, x.shape)
    if combine == "sum":
        value = x | value if x.dtype is DType.BOOL else x + value
    return prim.where(mask.reshape(prim.replaced((1,) * x.ndim, axis, x.shape[axis])), value, x)


@operation(view=True)
def _getitem(x: Tensor, index: Index, steps: Sequence[Any]) -> Tensor:
    window = _Window(x, index, steps)
    if not window.picks:
        return window.part
    picked = _Picked(window.part, window.picks)
    return select(picked.joined, picked.places(), picked.axis)


def _written(x: Tensor, window: _Window, value: Any, combine: str) -> Tensor:
    value = converted(value, x.dtype) if isinstance(value, prim.Value) else value
    part, value = window.part, as_tensor(value, x.dtype)
    if window.picks:
        new = _Picked(part, window.picks).written(value, combine)
    else:
        new = stretched(_trimmed(value, part.ndim), part.shape)
    return slicing.write(window.whole, window.spans, new).reshape(x.shape)


@operation()
def _setitem(x: Tensor, index: Index, steps: Sequence[Any], value: Scalar) -> Tensor:
    return _written(x, _Window(x, index, steps), value, "set")


@operation(aliases={"values": "value"})
def index_put(x: Tensor, indices: Tensors, value: Tensor, accumulate: bool = False) -> Tensor:
    """`x` after `x[indices] = value`. With `accumulate` each value is added instead."""
    require_same_dtype(x, value)
    if not indices:
        raise ValueError("there are no indices")
    return _written(x, _Window(x, indices, ()), value, "sum" if accumulate else "set")


def _parsed(index: Any, callee: str) -> tuple[list[Any], list[Any]]:
    """The index and the steps, as `_Window` takes them."""
    items: list[Any] = []
    steps = []
    for item in index if isinstance(index, tuple) else (index,):
        is_listed = isinstance(item, list | tuple | range)
        if is_listed and not any(isinstance(k, TensorBase) for k in item):
            item = np.array(item, None if len(item) else np.int64)
        elif getattr(item, "_is_number", False) and eager.is_at_hand(item):
            item = item.item()
        if isinstance(item, builtins.slice):
            given = (item.start, item.stop, item.step)
            *bounds, step = (k.item() if eager.is_at_hand(k) else k for k in given)
            items.append(bounds)
            steps.append(step)
        elif isinstance(item, bool | np.bool_):
            items.append(bool(item))
        elif isinstance(item, np.ndarray | list | tuple):
            unsigned = isinstance(item, np.ndarray) and item.dtype.kind == "u"
            items.append(to_tensor(np.asarray(item, np.int64) if unsigned else item))
        elif item is None or item is ... or isinstance(item, int | np.integer | TensorBase):
            items.append("..." if item is ... else item)
        else:
            raise error(ValueError, callee, f"{type(item).__name__} cannot be an index")
    return items, steps


def getitem(x: Any, index: Any) -> Any:
    """`x[index]`, with integers, slices, None, an ellipsis, and lists, arrays or tensors."""
    return _getitem(x, *_parsed(index, "getitem"))


def setitem(x: Any, index: Any, value: Any) -> Any:
    """What `x` would be after `x[index] = value`. At a repeated index the last value stays."""
    if isinstance(value, np.ndarray | list | tuple):
        value = to_tensor(value, x.dtype)
    return _setitem(x, *_parsed(index, "setitem"), value)

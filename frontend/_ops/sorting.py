"""Sorting and searching. NaN is the greatest element, and ties keep their order."""

from __future__ import annotations

from typing import Any, NamedTuple

from oarlock._core.aliases import aliased
from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._ops.creation import assign
from oarlock._ops.gathering import positions
from oarlock._ops.kinds import Sizes, Tensor, prim
from oarlock._ops.promotion import common_type, roomy
from oarlock._ops.reductions import argmax
from oarlock._ops.shapes import axis_of, conformed, dropped, integer, truncated
from oarlock.dialects import guards
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Dim

__all__ = [
    "sort", "msort", "argsort", "topk", "kthvalue", "mode", "searchsorted", "bucketize", "isin",
]  # fmt: skip


class TopK(NamedTuple):
    values: Any
    indices: Any


def ordered(
    x: Tensor, axis: int, descending: bool = False, count: Dim | None = None
) -> tuple[Tensor, Tensor]:
    """The first `count` elements in order along an axis, and where they were."""
    if not x.ndim:
        return x, prim.full((), 0, DType.INT64)
    swap = list(range(x.ndim))
    swap[axis], swap[-1] = swap[-1], swap[axis]
    count = x.shape[axis] if count is None else count
    order = prim.argsort(x.transpose(swap), count=count, descending=bool(descending))
    order = order.transpose(swap)
    return prim.gather(x, order, axis=axis), order


@operation()
def sort(x: Tensor, axis: int = -1, descending: bool = False, stable: bool = False) -> Tensor:
    """The elements in order along an axis. It is always stable."""
    return ordered(x, axis_of(axis, x.ndim), descending)[0]


def msort(input: Any, *, out: Any = None) -> Any:
    """`sort` along the first axis."""
    return sort(input, 0, out=out)


@operation()
def argsort(x: Tensor, axis: int = -1, descending: bool = False, stable: bool = False) -> Tensor:
    """Where each element of `sort` comes from."""
    return ordered(x, axis_of(axis, x.ndim), descending)[1]


def _first(x: Tensor, k: Any, axis: int, descending: bool) -> tuple[Tensor, Tensor]:
    count, size = integer(k, "k"), x.shape[axis] if x.ndim else 1
    for margin in (count - 1, size - count):
        guards.require_at_least(margin, 0, f"k must be from 1 to {size}, but is {count}")
    return ordered(x, axis, descending, count)


@operation(returns=tuple)
def _topk(x: Tensor, k: Sizes, axis: int | None, largest: bool) -> tuple[Tensor, Tensor]:
    return _first(x, truncated(k), axis_of(-1 if axis is None else axis, x.ndim), largest)


@aliased()
def topk(
    x: Any,
    k: Any,
    axis: int | None = None,
    largest: bool = True,
    sorted: bool = True,
    name: str | None = None,
    *,
    out: Any = None,
) -> TopK:
    """The `k` greatest or least elements along an axis, in order, and where they are."""
    results = _topk(x, k, axis, largest, name)
    return TopK(*(results if out is None else map(assign, results, out)))


def _kept(results: Any, axis: int, keepdim: bool) -> tuple[Tensor, Tensor]:
    values, indices = (dropped(x, [axis], keepdim) for x in results)
    return values, indices


@operation(returns=tuple)
def kthvalue(
    x: Tensor, k: Sizes, axis: int | None = None, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    """The `k`-th least element along an axis, and where it is."""
    along = axis_of(-1 if axis is None else axis, x.ndim)
    values, order = _first(x, k, along, descending=False)
    if not x.ndim:
        return values, order
    last = prim.narrow(order, along, order.shape[along] - 1, 1)
    return _kept((prim.gather(x, last, axis=along), last), along, keepdim)


def differs_from_previous(x: Tensor, axis: int) -> Tensor:
    """True for the first element too."""
    place = prim.iota(x.shape, axis)
    return x.ne(prim.gather(x, (place - 1).maximum(0), axis=axis)) | place.eq(0)


@operation(returns=tuple)
def mode(x: Tensor, axis: int = -1, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    """The least of the commonest elements along an axis, and where it last occurs."""
    k = axis_of(axis, x.ndim)
    values, order = ordered(x, k)
    if not x.ndim:
        return values, order
    place = prim.iota(x.shape, k)
    run_start = prim.cummax(prim.where(differs_from_previous(values, k), place, 0), axis=k)
    found = prim.gather(order, argmax(place - run_start, k, True), axis=k)
    return _kept((prim.gather(x, found, axis=k), found), k, keepdim)


def _read_side(given: dict[str, Any]) -> None:
    if given["side"] not in (None, "left", "right"):
        raise error(ValueError, "searchsorted", "side must be 'left' or 'right'")


@operation(aliases={"input": "values"}, prepare=_read_side)
def searchsorted(
    sorted_sequence: Tensor,
    values: Tensor,
    out_int32: bool = False,
    right: bool = False,
    *,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Where each value would go in its sorted row, or the only one: before its equals or after."""
    rows, dtype = sorted_sequence, common_type(sorted_sequence.dtype, values.dtype)
    if not rows.ndim:
        raise ValueError("the sequence needs at least one axis")
    if sorter is not None:
        order = conformed(sorter, rows.shape, "sorter must have the sequence's shape")
        rows = prim.gather(rows, positions(order, rows.shape[-1]), axis=rows.ndim - 1)
    if rows.ndim == 1:
        sought = values.reshape([values.numel])
    else:
        complaint = "the sequence and the values differ before their last axes"
        sought = conformed(values, (*rows.shape[:-1], *values.shape[-1:]), complaint)
    after = bool(right) or side == "right"
    found = prim.search(roomy(rows.cast(dtype)), roomy(sought.cast(dtype)), right=after)
    return found.reshape(values.shape).cast(DType.INT32 if out_int32 else DType.INT64)


@operation(aliases={"boundaries": "sorted_sequence"})
def bucketize(
    x: Tensor, sorted_sequence: Tensor, out_int32: bool = False, right: bool = False
) -> Tensor:
    """`searchsorted` in a vector of boundaries."""
    if sorted_sequence.ndim != 1:
        raise ValueError("the boundaries must be a vector")
    return searchsorted(sorted_sequence, x, out_int32, right)


@operation(aliases={"elements": "x", "test_elements": "test_x"})
def isin(x: Tensor, test_x: Tensor, assume_unique: bool = False, invert: bool = False) -> Tensor:
    """Whether each element equals one of `test_x`."""
    known = sort(test_x.reshape([test_x.numel]))
    found = (searchsorted(known, x) < searchsorted(known, x, right=True)) & x.eq(x)
    return ~found if invert else found

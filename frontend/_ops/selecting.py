"""Functions whose result has a size that depends on the data."""

from __future__ import annotations

from typing import Any

from oarlock._core.aliases import aliased
from oarlock._core.operations import operation
from oarlock._eager.autograd import no_grad
from oarlock._ops.arithmetic import checked
from oarlock._ops.gathering import as_indices, axis_to_pick, select
from oarlock._ops.kinds import DTypeLike, Index, Sizes, Tensor, prim
from oarlock._ops.reshaping import broadcast_tensors
from oarlock._ops.scattering import put
from oarlock._ops.shapes import (
    axis_of,
    conformed,
    index_type,
    integer,
    new_shape,
    stretched,
)
from oarlock._ops.sorting import differs_from_previous, ordered
from oarlock.dialects import guards, sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Dim

__all__ = [
    "nonzero", "argwhere", "masked_select", "repeat_interleave", "bincount", "unique",
    "unique_consecutive",
]  # fmt: skip

_MOST_ELEMENTS = 2**62  # well before a size would wrap


def _repeated(repeats: Tensor, count: Dim | None = None) -> Tensor:
    """Each position of a vector, as often as its element says."""
    count = prim.size_from(repeats.sum([0])) if count is None else count
    return prim.search(prim.cumsum(repeats, axis=0), prim.iota([count], 0), right=True)


def where_true(mask: Tensor) -> Tensor:
    """The positions in the flattened mask."""
    return _repeated(mask.reshape([mask.numel]).cast(DType.INT64))


def _coordinates(x: Tensor) -> list[Tensor]:
    if not x.ndim:
        raise ValueError("takes at least one axis")
    rest, found = where_true(x.ne(0)), list[Tensor]()
    for size in x.shape[:0:-1]:
        above = rest // size
        rest, found = above, [rest - above * size, *found]
    return [rest, *found]


@operation(tail=())
def _nonzero(x: Tensor) -> Tensor:
    return prim.concat(*(k.reshape([k.numel, 1]) for k in _coordinates(x)), axis=1)


@operation(returns=tuple)
def _nonzero_by_axis(x: Tensor) -> tuple[Tensor, ...]:
    return tuple(_coordinates(x))


@aliased()
def nonzero(x: Any, as_tuple: bool = False, *, out: Any = None) -> Any:
    """The coordinates of the elements that are not zero: as rows, or as a vector for each axis."""
    return _nonzero_by_axis(x) if as_tuple else _nonzero(x, out=out)


def argwhere(input: Any) -> Any:
    """`nonzero`, as rows."""
    return _nonzero(input)


@operation()
def masked_select(x: Tensor, mask: Tensor) -> Tensor:
    """A vector of the elements at which the mask is true. The two broadcast."""
    if mask.dtype is not DType.BOOL:
        raise TypeError(f"the mask must be bool, but is {mask.dtype.label}")
    x, mask = broadcast_tensors([x, mask])
    return select(x.reshape([x.numel]), where_true(mask), 0)


@operation()
def repeat_interleave(
    x: Tensor, repeats: Index, axis: int | None = None, *, output_size: Sizes | None = None
) -> Tensor:
    """Repeats each slice along an axis, or each element, as often as a number or a vector says.

    With `output_size`, the sum of the repeats, the result's size does not depend on the data.
    """
    x = x.reshape([x.numel]) if axis is None else x
    k, count = axis_to_pick(x, axis or 0), None
    before, size, after = x.shape[:k], x.shape[k], x.shape[k + 1 :]
    if output_size not in (None, -1):
        (count,) = new_shape([integer(output_size, "output_size")])
    if not isinstance(repeats, prim.Value):
        times = integer(repeats, "repeats")
        guards.require_at_least(times, 1, f"repeats must be positive, but is {times}")
        if count is not None:
            guards.require_equal(count, size * times, f"output_size must be {size * times}")
        copies = x.reshape([*before, size, 1, *after]).broadcast([*before, size, times, *after])
        return copies.reshape([*before, size * times, *after])
    each = stretched(as_indices(repeats), [size])
    each = checked(each, each >= 0, ValueError, "repeats cannot be negative, but one is {value}")
    fits = each.cast(DType.FLOAT64).sum([0]) < _MOST_ELEMENTS
    each = checked(each, fits, ValueError, "the repeats add up to more than any tensor holds")
    if count is None:
        return select(x, _repeated(each), k)
    guards.require_at_least(size, sizes.minimum(count, 1), "there is nothing to repeat")
    total, message = each.sum([0]), "the repeats add up to {value}, but output_size is {limit}"
    last = checked(total, total.eq(count), ValueError, message, count) - count + size - 1
    return select(x, _repeated(each, count).minimum(last), k)


@no_grad()
@operation()
def bincount(x: Tensor, weights: Tensor | None = None, minlength: Sizes = 0) -> Tensor:
    """How often each integer from 0 on occurs in a vector, or the sum of its weights."""
    if x.ndim != 1:
        raise ValueError("takes a vector")
    bins, (least,) = as_indices(x), new_shape([integer(minlength, "minlength")])
    bins = checked(
        bins, bins >= 0, ValueError, "the elements cannot be negative, but one is {value}"
    )
    bins = checked(bins, bins < _MOST_ELEMENTS, ValueError, "no tensor holds {value} counts")
    size = prim.size_from((bins.reduce("max", [0]).maximum(-1) + 1).maximum(least))
    if weights is None:
        return prim.scatter_add(bins.like(1), bins, axis=0, size=size)
    parts = conformed(weights, x.shape, "there must be a weight for each element")
    dtype = DType.FLOAT32 if weights.dtype is DType.FLOAT32 else DType.FLOAT64
    return prim.scatter_add(parts.cast(dtype), bins, axis=0, size=size)


def _as_columns(x: Tensor, axis: int) -> Tensor:
    """A matrix with a column for each slice along the axis."""
    others = [k for k in range(x.ndim) if k != axis]
    height = sizes.product(x.shape[k] for k in others)
    return x.transpose([*others, axis]).reshape([height, x.shape[axis]])


def _in_order(columns: Tensor) -> Tensor:
    """The order of the columns, compared from the top: a stable sort by each row, bottom first."""
    height, count = columns.shape
    if height == 1:
        return ordered(columns.reshape([count]), 0)[1]

    def by_row(carries: list[Tensor], rows: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        (order,), (row,) = carries, rows
        return [select(order, ordered(select(row, order, 0), 0)[1], 0)], []

    return prim.scan(by_row, [prim.iota([count], 0)], [columns], height, reverse=True)[0][0]


def _runs(columns: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Of equal columns: where each run starts, its length, and the run that each column is in."""
    differs = differs_from_previous(columns, 1).reduce("max", [0]).reshape(columns.shape[1:])
    is_first = (differs | prim.iota(differs.shape, 0).eq(0)).cast(DType.INT64)
    starts, runs_so_far = _repeated(is_first), prim.cumsum(is_first, axis=0)
    ends = prim.search(runs_so_far, prim.iota(starts.shape, 0) + 1, right=True)
    return starts, ends - starts, runs_so_far - 1


def _slices_of(x: Tensor, axis: int | None) -> tuple[Tensor, int]:
    return (x.reshape([x.numel]), 0) if axis is None or not x.ndim else (x, axis_of(axis, x.ndim))


def _asked(values: Tensor, extras: list[Tensor], wanted: Any, dtype: DType) -> tuple[Tensor, ...]:
    pairs = zip(extras, wanted, strict=True)
    return values, *(x.cast(index_type(dtype)) for x, is_wanted in pairs if is_wanted)


@no_grad()
@operation(returns=tuple)
def _unique(x: Tensor, wanted: Any, axis: int | None, dtype: DTypeLike) -> tuple[Tensor, ...]:
    x, k = _slices_of(x, axis)
    columns = _as_columns(x, k)
    order = _in_order(columns)
    starts, counts, run = _runs(select(columns, order, 1))
    firsts, inverse = select(order, starts, 0), put(run.like(0), order, run, 0)
    return _asked(select(x, firsts, k), [firsts, inverse, counts], wanted, dtype)


@no_grad()
@operation(returns=tuple)
def _unique_consecutive(
    x: Tensor, wanted: Any, axis: int | None, dtype: DTypeLike
) -> tuple[Tensor, ...]:
    x, k = _slices_of(x, axis)
    starts, counts, run = _runs(_as_columns(x, k))
    return _asked(select(x, starts, k), [run, counts], wanted, dtype)


@aliased()
def unique(
    x: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: Any = "int64",
    sorted: bool = True,
    name: str | None = None,
) -> Any:
    """The distinct elements, or slices along an axis, in order.

    It can add where each first occurs, which of them each of the input's is, and their counts.
    """
    wanted = [bool(return_index), bool(return_inverse), bool(return_counts)]
    results = _unique(x, wanted, axis, dtype, name)
    return results if any(wanted) else results[0]


@aliased()
def unique_consecutive(
    x: Any,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: Any = "int64",
    name: str | None = None,
) -> Any:
    """`unique`, for equal elements or slices that follow each other."""
    wanted = [bool(return_inverse), bool(return_counts)]
    results = _unique_consecutive(x, wanted, axis, dtype, name)
    return results if any(wanted) else results[0]

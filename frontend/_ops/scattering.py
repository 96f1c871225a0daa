"""Writing at tensors of indices. Where one is repeated, its values arrive from first to last."""

from __future__ import annotations

from typing import Any

from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._ops.arithmetic import checked, multiply
from oarlock._ops.gathering import (
    axis_of_both,
    axis_to_pick,
    by_coordinates,
    corner,
    for_slices,
    index_vector,
    names_elements,
    positions,
    reached_by,
    select,
)
from oarlock._ops.kinds import Scalar, Sizes, Tensor, prim
from oarlock._ops.promotion import as_tensor, require_same_dtype, roomy
from oarlock._ops.shapes import conformed, new_shape, stretched
from oarlock.dialects.dtypes import DType

__all__ = [
    "scatter", "scatter_add", "scatter_reduce", "scatter_nd", "scatter_nd_add", "index_add",
    "index_fill", "put_along_axis", "masked_scatter",
]  # fmt: skip

_REDUCERS = {
    "assign": "set", "add": "sum", "sum": "sum", "mean": "sum", "mul": "prod", "multiply": "prod",
    "prod": "prod", "amax": "max", "amin": "min",
}  # fmt: skip


def _scattered(x: Tensor, places: Tensor, values: Tensor, axis: int, combine: str) -> Tensor:
    base, values = (x, values) if combine == "set" else (roomy(x), roomy(values))
    return prim.scatter(base, places, values, axis=axis, combine=combine).cast(x.dtype)


def slices_shape(x: Tensor, places: Tensor, axis: int) -> list[Any]:
    return [*x.shape[:axis], *places.shape, *x.shape[axis + 1 :]]


def put(x: Tensor, places: Tensor, values: Any, axis: int, combine: str = "set") -> Tensor:
    """Writes where `select` reads. The values broadcast."""
    spread = for_slices(places, x, axis)
    values = stretched(as_tensor(values, x.dtype), slices_shape(x, places, axis))
    return _scattered(x, spread, values.reshape(spread.shape), axis, combine)


def _fitting(x: Tensor, places: Tensor, values: Tensor, axis: int) -> Tensor:
    require_same_dtype(x, values)
    shape = slices_shape(x, places, axis)
    return conformed(values, shape, f"the new values must have the shape {shape}")


@operation(aliases=None)
def _scatter(x: Tensor, index: Tensor, updates: Tensor, overwrite: bool = True) -> Tensor:
    rows = positions(index_vector(index), x.shape[axis_to_pick(x, 0)])
    if rows.ndim and updates.ndim:
        updates = corner(updates, (*rows.shape, *updates.shape[1:]), "there are too few updates")
    updates = _fitting(x, rows, updates, 0)
    return (
        put(x, rows, updates, 0) if overwrite else put(put(x, rows, 0, 0), rows, updates, 0, "sum")
    )


def _scatter_elements(
    input: Any,
    dim: int,
    index: Any,
    src: Any = None,
    reduce: str | None = None,
    value: Any = None,
    out: Any = None,
) -> Any:
    if (src is None) == (value is None):
        raise error(TypeError, "scatter", "give either src or value")
    values = value if src is None else src
    return put_along_axis(input, index, values, dim, reduce or "assign", broadcast=False, out=out)


def scatter(*args: Any, **keywords: Any) -> Any:
    """`scatter(x, index, updates)` writes rows, and `scatter(input, dim, index, src)` elements.

    Without `overwrite`, a row becomes the sum of its updates.
    """
    return (_scatter_elements if names_elements(args, keywords) else _scatter)(*args, **keywords)


def scatter_reduce(
    input: Any, dim: int, index: Any, src: Any, reduce: str, *, include_self: bool = True
) -> Any:
    """`put_along_axis`, without broadcasting."""
    return put_along_axis(input, index, src, dim, reduce, include_self, broadcast=False)


def scatter_add(input: Any, dim: int, index: Any, src: Any) -> Any:
    """Adds each element of `src` at its index along the axis."""
    return scatter_reduce(input, dim, index, src, "sum")


@operation()
def scatter_nd_add(x: Tensor, index: Tensor, updates: Tensor) -> Tensor:
    """Adds to the slices whose leading coordinates are the rows of `index`."""
    joined, places = by_coordinates(x, index, IndexError)
    return put(joined, places, _fitting(joined, places, updates, 0), 0, "sum").reshape(x.shape)


@operation()
def scatter_nd(index: Tensor, updates: Tensor, shape: Sizes) -> Tensor:
    """`scatter_nd_add` into zeros."""
    return scatter_nd_add(prim.full(new_shape(shape), 0, updates.dtype), index, updates)


@operation(aliases={"source": "value"})
def index_add(x: Tensor, index: Tensor, axis: int, value: Tensor, alpha: float = 1) -> Tensor:
    """Adds `alpha * value` to the slices along an axis at the given indices."""
    k = axis_to_pick(x, axis)
    places = positions(index_vector(index).reshape([index.numel]), x.shape[k], ValueError)
    value = _fitting(x, places, value, k)
    return put(x, places, value if alpha == 1 else multiply(value, alpha), k, "sum")


@operation()
def index_fill(x: Tensor, index: Tensor, axis: int, value: Scalar) -> Tensor:
    """Fills the slices along an axis at the given indices."""
    k = axis_to_pick(x, axis)
    return put(x, positions(index_vector(index), x.shape[k]), value, k)


@operation(aliases={"input": "arr", "index": "indices", "src": "values"}, tail=())
def put_along_axis(
    arr: Tensor,
    indices: Tensor,
    values: Scalar,
    axis: int,
    reduce: str = "assign",
    include_self: bool = True,
    broadcast: bool = True,
) -> Tensor:
    """Writes where `take_along_axis` reads: by "assign", "add", "mul", "mean", "amax" or "amin"."""
    if reduce not in _REDUCERS:
        raise ValueError(f"reduce must be one of {list(_REDUCERS)}, but is {reduce!r}")
    k, part, values = axis_of_both(arr, indices, axis), arr, as_tensor(values, arr.dtype)
    if broadcast:
        indices = stretched(indices, prim.replaced(arr.shape, k, indices.shape[k]))
    else:
        part = reached_by(arr, indices, k)
        if values.ndim == arr.ndim:
            values = corner(values, indices.shape, "indices is longer than values")
    places = positions(indices, arr.shape[k])
    new = _reduced(part, places, stretched(values, places.shape), k, reduce, include_self)
    if part.shape == arr.shape:
        return new
    return prim.overwrite(arr, new, starts=(0,) * arr.ndim, steps=(1,) * arr.ndim)


def _reduced(
    x: Tensor, places: Tensor, values: Tensor, axis: int, reduce: str, include_self: bool
) -> Tensor:
    combine, (least, greatest) = _REDUCERS[reduce], x.dtype.limits
    if not include_self and combine != "set":
        nothing = {"sum": 0, "prod": 1, "max": least, "min": greatest}[combine]
        x = _scattered(x, places, values.like(nothing), axis, "set")
    if reduce != "mean":
        return _scattered(x, places, values, axis, combine)
    total = _scattered(roomy(x), places, roomy(values), axis, "sum")
    arrivals = prim.scatter_add(places.like(1), places, axis=axis, size=x.shape[axis])
    count = (arrivals + int(include_self)).maximum(1).cast(total.dtype)
    return (total / count if x.dtype.is_inexact else total // count).cast(x.dtype)


def dealt(mask: Tensor, values: Tensor, axis: int, exactly: bool) -> Tensor:
    """The slices of `values` in turn, where the vector `mask` is true, and anything elsewhere.

    There must be enough. With `exactly` there are no more than that, or one, which is repeated.
    """
    size, flags = values.shape[axis], mask.cast(DType.INT64)
    count = flags.sum([0])
    fits = count.eq(size) | count.like(size).eq(1) if exactly else count <= size
    message = "the mask picks {value} places, but there are {limit} values"
    last = checked(count, fits, ValueError, message, size).minimum(size) - 1
    # The slice that is added keeps the axis from being empty.
    origin = {"starts": (0,) * values.ndim, "steps": (1,) * values.ndim}
    padded = prim.pad(values, shape=prim.replaced(values.shape, axis, size + 1), **origin)
    return select(padded, (prim.cumsum(flags, axis=0) - 1).minimum(last).maximum(0), axis)


@operation()
def masked_scatter(x: Tensor, mask: Tensor, value: Tensor) -> Tensor:
    """The elements of `value` in turn where the mask is true, and `x` elsewhere."""
    require_same_dtype(x, value)
    chosen = stretched(mask, x.shape)
    new = dealt(chosen.reshape([x.numel]), value.reshape([value.numel]), 0, exactly=False)
    return prim.where(chosen, new.reshape(x.shape), x)

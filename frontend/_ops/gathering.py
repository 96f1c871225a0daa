"""Picking elements and slices by tensors of indices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock._core.operations import operation
from oarlock._ops.arithmetic import checked
from oarlock._ops.joining import stack
from oarlock._ops.kinds import Tensor, Tensors, prim
from oarlock._ops.shapes import (
    as_index_error,
    axis_of,
    broadcast_shapes,
    conformed,
    dropped,
    stretched,
)
from oarlock.dialects import guards, sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Dim

__all__ = [
    "gather", "gather_nd", "index_select", "index_sample", "take", "take_along_axis",
    "take_along_dim", "multiplex",
]  # fmt: skip


def as_indices(index: Tensor) -> Tensor:
    if index.dtype.kind not in "iu":
        raise TypeError(f"indices must be integers, but are {index.dtype.label}")
    return index.cast(DType.INT64)


def positions(
    index: Tensor, size: Dim, failure: type[Exception] = IndexError, negative: bool = True
) -> Tensor:
    """Checked indices into an axis, counted from the front."""
    index = as_indices(index)
    with as_index_error():
        needed = sizes.minimum(index.numel, 1)
        guards.require_at_least(size, needed, "cannot pick from an axis of size 0")
    message = "index {value} is out of range for an axis of size {limit}"
    inside = (index >= (-size if negative else 0)) & (index < size)
    index = checked(index, inside, failure, message, size)
    return prim.where(index < 0, index + size, index) if negative else index


def for_slices(places: Tensor, x: Tensor, axis: int) -> Tensor:
    """Positions along an axis of `x`, repeated for each element of the slices there."""
    before, after, count = x.shape[:axis], x.shape[axis + 1 :], places.numel
    return places.reshape([count, *[1] * len(after)]).broadcast([*before, count, *after])


def select(x: Tensor, places: Tensor, axis: int) -> Tensor:
    """Puts the axes of `places` in the place of `axis`. They must lie inside it."""
    picked = prim.gather(x, for_slices(places, x, axis), axis=axis)
    return picked.reshape([*x.shape[:axis], *places.shape, *x.shape[axis + 1 :]])


def axis_to_pick(x: Tensor, axis: Any) -> int:
    if not x.ndim:
        raise ValueError("a 0-d tensor has no axis to pick from")
    return axis_of(axis, x.ndim)


def index_vector(index: Tensor) -> Tensor:
    """A column counts as a vector, and a 0-d tensor stays one."""
    if index.ndim < 2:
        return index
    column = conformed(index, (index.shape[0], 1), "the index must be a vector")
    return column.reshape(index.shape[:1])


def _slices_at(x: Tensor, index: Tensor, axis: Any, failure: type[Exception]) -> Tensor:
    index, k = index_vector(index), axis_to_pick(x, axis)
    return select(x, positions(index, x.shape[k], failure), k)


@operation()
def index_select(x: Tensor, index: Tensor, axis: int = 0) -> Tensor:
    """The slices along an axis at the given indices."""
    return _slices_at(x, index, axis, ValueError)


@operation(aliases=None, tail=("name", "out"))
def _gather(x: Tensor, index: Tensor, axis: Any = None) -> Tensor:
    return _slices_at(x, index, 0 if axis is None else axis, IndexError)


def _gather_elements(input: Any, dim: int, index: Any, *, out: Any = None) -> Any:
    return take_along_axis(input, index, dim, broadcast=False, out=out)


def names_elements(args: Sequence[Any], keywords: dict[str, Any]) -> bool:
    """Whether a call has the form `(input, dim, index, ...)`."""
    return "dim" in keywords or (len(args) > 1 and isinstance(args[1], int))


def gather(*args: Any, **keywords: Any) -> Any:
    """`gather(x, index, axis=0)` picks slices, and `gather(input, dim, index)` picks elements."""
    return (_gather_elements if names_elements(args, keywords) else _gather)(*args, **keywords)


def by_coordinates(x: Tensor, index: Tensor, failure: type[Exception]) -> tuple[Tensor, Tensor]:
    """`x` with the axes that the last axis of `index` names as one, and the positions in that."""
    if not index.ndim:
        raise ValueError("the index needs at least one axis")
    depth = guards.specialized(index.shape[-1])
    if depth > x.ndim:
        raise ValueError(f"the index has {depth} coordinates for {x.ndim} axes")
    flat, last = prim.full(index.shape[:-1], 0, DType.INT64), index.ndim - 1
    for axis, size in enumerate(x.shape[:depth]):
        coordinate = dropped(prim.narrow(index, last, axis, 1), [last], False)
        flat = flat * size + positions(coordinate, size, failure)
    return x.reshape([sizes.product(x.shape[:depth]), *x.shape[depth:]]), flat


@operation()
def gather_nd(x: Tensor, index: Tensor) -> Tensor:
    """The slices whose leading coordinates are the rows of `index`."""
    return select(*by_coordinates(x, index, ValueError), 0)


def corner(x: Tensor, shape: Sequence[Dim], complaint: str) -> Tensor:
    """The part of `x` that starts at its first element and has this shape."""
    for size, wanted in zip(x.shape, shape, strict=True):
        guards.require_at_least(size, wanted, complaint)
    return prim.slice(x, starts=(0,) * x.ndim, steps=(1,) * x.ndim, shape=tuple(shape))


def reached_by(arr: Tensor, indices: Tensor, axis: int) -> Tensor:
    """The rows of `arr` along the axis for which there are indices."""
    shape = prim.replaced(indices.shape, axis, arr.shape[axis])
    return corner(arr, shape, f"indices is longer than arr off axis {axis}")


def axis_of_both(arr: Tensor, indices: Tensor, axis: Any) -> int:
    if arr.ndim != indices.ndim:
        raise ValueError("arr and indices must have the same number of axes")
    return axis_to_pick(arr, axis)


@operation(aliases={"input": "arr"}, tail=())
def take_along_axis(arr: Tensor, indices: Tensor, axis: int, broadcast: bool = True) -> Tensor:
    """Picks one element along the axis for each element of `indices`."""
    k = axis_of_both(arr, indices, axis)
    if broadcast:
        shapes = (prim.replaced(side.shape, k, 1) for side in (arr, indices))
        common = broadcast_shapes(*shapes)[-1]
        arr, indices = (stretched(x, prim.replaced(common, k, x.shape[k])) for x in (arr, indices))
    else:
        arr = reached_by(arr, indices, k)
    return prim.gather(arr, positions(indices, arr.shape[k]), axis=k)


take_along_dim = take_along_axis


@operation(tail=())
def index_sample(x: Tensor, index: Tensor) -> Tensor:
    """From each row of a matrix, the elements that the same row of `index` names."""
    if (x.ndim, index.ndim) != (2, 2):
        raise ValueError("x and index must be matrices")
    index = conformed(index, (x.shape[0], index.shape[1]), "the numbers of rows differ")
    return prim.gather(x, positions(index, x.shape[1], ValueError, negative=False), axis=1)


@operation()
def take(x: Tensor, index: Tensor, mode: str = "raise") -> Tensor:
    """Elements of the flattened `x`. An index outside it can also "wrap" or "clip"."""
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"the mode must be 'raise', 'wrap' or 'clip', but is {mode!r}")
    index = as_indices(index)
    if mode != "raise":
        index = index % x.numel if mode == "wrap" else index.minimum(x.numel - 1).maximum(0)
    return select(x.reshape([x.numel]), positions(index, x.numel, ValueError), 0)


@operation()
def multiplex(inputs: Tensors, index: Tensor) -> Tensor:
    """Row `i` of the input that `index[i]` names."""
    choices, index = stack(inputs), index_vector(index)
    if choices.ndim < 3 or not index.ndim:
        raise ValueError("takes matrices, and a column of indices")
    shape = (len(inputs), *index.shape, *choices.shape[2:])
    choices = corner(choices, shape, "there are more indices than rows")
    chosen = positions(index, len(inputs), ValueError, negative=False)
    spread = chosen.reshape([*index.shape, *[1] * (len(shape) - 2)]).broadcast([1, *shape[1:]])
    return prim.gather(choices, spread, axis=0).reshape(shape[1:])

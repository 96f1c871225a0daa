"""Functions that join tensors, or cut one into several."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock._core.operations import operation
from oarlock._ops.kinds import Tensor, Tensors, prim
from oarlock._ops.promotion import require_same_dtype
from oarlock._ops.shapes import (
    axis_of,
    best_known,
    conformed,
    dropped,
    integers,
    new_shape,
    unsized_for,
)
from oarlock.dialects import guards, sizes
from oarlock.dialects.sizes import Dim

__all__ = ["concat", "stack", "split", "chunk", "unbind", "unstack"]


def _first(parts: Tensors) -> Tensor:
    if not parts:
        raise ValueError("there is nothing to join")
    require_same_dtype(*parts)
    return parts[0]


@operation(aliases={"tensors": "x"}, rejoin=lambda parts, axis: concat(parts, axis))
def concat(x: Tensors, axis: Any = 0) -> Tensor:
    """Joins tensors along one of their axes."""
    model = _first(x)
    if not model.ndim:
        raise ValueError("0-d tensors have no axis to join along; use stack")
    k = axis_of(axis, model.ndim)
    x = [unsized_for(part, axis) for part in x]
    complaint = f"the shapes may differ only at axis {k}"
    shape = best_known(x, complaint)
    parts = [conformed(part, prim.replaced(shape, k, part.shape[k]), complaint) for part in x]
    return prim.concat(*parts, axis=k)


@operation(aliases={"tensors": "x"}, rejoin=concat)
def stack(x: Tensors, axis: int = 0) -> Tensor:
    """Joins tensors of one shape along a new axis."""
    k, complaint = axis_of(axis, _first(x).ndim + 1), "the shapes differ"
    shape = best_known(x, complaint)
    parts = [conformed(part, shape, complaint).reshape([*shape[:k], 1, *shape[k:]]) for part in x]
    return prim.concat(*parts, axis=k)


def cut_into(x: Tensor, axis: int, lengths: Sequence[Dim]) -> list[Tensor]:
    """The gradient is one `concat`, where that of the slices would be a full tensor for each."""
    parts = prim.cut(x, axis, lengths)

    def vjp(*values: Tensor) -> list[Tensor]:
        return [prim.concat(*values[: len(parts)], axis=axis).reshape(x.shape)]

    return prim.with_gradients(parts, [x], vjp) if parts else []


def _axis_to_cut(x: Tensor, axis: Any) -> int:
    if not x.ndim:
        raise ValueError("a 0-d tensor has no axis to cut")
    return axis_of(axis, x.ndim)


# Paddle refuses `dim` here, as PyTorch's `split` takes a length where this takes a count.
@operation(aliases=None, returns=list)
def split(x: Tensor, num_or_sections: Any, axis: Any = 0) -> list[Tensor]:
    """Cuts into so many equal parts, or into parts of these lengths, one of which may be -1."""
    x, k = unsized_for(x, axis), _axis_to_cut(x, axis)
    size = x.shape[k]
    if isinstance(num_or_sections, int):
        if num_or_sections < 1:
            raise ValueError(f"cannot cut into {num_or_sections} parts")
        lengths = [size // num_or_sections] * num_or_sections
    else:
        lengths = integers(num_or_sections, "the sections")
        if -1 in lengths:
            lengths[lengths.index(-1)] = size - (sizes.total(lengths) + 1)
    complaint = f"cannot cut the {size} elements of axis {k} as {lengths}"
    guards.require_equal(sizes.total(new_shape(lengths)), size, complaint)
    return cut_into(x, k, lengths)


@operation(returns=list)
def chunk(x: Tensor, chunks: int, axis: Any = 0) -> list[Tensor]:
    """Cuts into so many equal parts."""
    return split(x, chunks, axis)


@operation(returns=list)
def unstack(x: Tensor, axis: int = 0, num: int | None = None) -> list[Tensor]:
    """The slices along an axis, without that axis. `num` is its size, if that is unknown."""
    k = _axis_to_cut(x, axis)
    count = x.shape[k] if num is None else num
    count = count if isinstance(count, int) else guards.specialized(count)
    guards.require_equal(x.shape[k], count, f"axis {k} does not have size {count}")
    return [dropped(part, [k], False) for part in cut_into(x, k, [1] * count)]


@operation(returns=list, view=True)
def unbind(input: Tensor, axis: int = 0) -> list[Tensor]:
    """The slices along an axis, without that axis."""
    return unstack(input, axis)

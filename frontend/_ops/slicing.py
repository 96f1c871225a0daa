"""Slices along axes."""

from __future__ import annotations

from typing import Any, NamedTuple

from oarlock._core.operations import operation
from oarlock._ops.gathering import axis_to_pick
from oarlock._ops.kinds import Sizes, Tensor, prim
from oarlock._ops.promotion import as_tensor
from oarlock._ops.shapes import (
    as_index_error,
    conformed,
    greater,
    integer,
    integers,
    lesser,
    stretched,
)
from oarlock.dialects import guards, sizes
from oarlock.dialects.sizes import Dim

__all__ = ["slice", "strided_slice", "narrow", "slice_scatter", "select_scatter"]


class Span(NamedTuple):
    """The elements that are taken along one axis."""

    start: Dim
    length: Dim
    step: Dim = 1


def read(x: Tensor, spans: list[Span]) -> Tensor:
    starts, shape, steps = (tuple(span[k] for span in spans) for k in range(3))
    return prim.slice(x, starts=starts, steps=steps, shape=shape)


def write(x: Tensor, spans: list[Span], part: Tensor) -> Tensor:
    starts, shape, steps = (tuple(span[k] for span in spans) for k in range(3))
    return prim.overwrite(x, part.reshape(shape), starts=starts, steps=steps)


def _from_front(position: Dim, size: Dim) -> Dim:
    if sizes.late(position):  # its sign is known only at run time
        return position + size * sizes.clamp(-position, 0, 1)
    return position if guards.at_least(position, 0) else position + size


def span_at(size: Dim, index: Dim) -> Span:
    position = _from_front(index, size)
    complaint = f"index {index} is out of range for an axis of size {size}"
    with as_index_error():
        for margin in (position, size - 1 - position):
            guards.require_at_least(margin, 0, complaint)
    return Span(position, 1)


def span_of(size: Dim, start: Any, stop: Any, step: Any) -> Span:
    """Python's `start:stop:step` along one axis."""
    step = 1 if step is None else integer(step, "the step")
    # 1 or 0; arithmetic on it covers a step whose sign is known only at run time.
    forward = sizes.clamp(step, 0, 1) if sizes.late(step) else int(guards.at_least(step, 0))
    sign, low, high = 2 * forward - 1, forward - 1, size + forward - 1
    guards.require_at_least(step * sign, 1, "the step cannot be 0")

    def bound(given: Any, default: Dim) -> Dim:
        if given is None:
            return default
        position = integer(given, "a slice's bound")
        if sizes.late(position):
            return sizes.clamp(_from_front(position, size), low, high)
        if guards.at_least(position, 0):
            return lesser(position, high)
        return greater(position + size, low)

    first, end = bound(start, (size - 1) * (1 - forward)), bound(stop, (size + 1) * forward - 1)
    return Span(first, sizes.ceildiv(greater((end - first) * sign, 0), step * sign), step)


def _spans(x: Tensor, *settings: Any) -> list[Span]:
    lists = [integers(item, "each list") for item in settings]
    if len(set(map(len, lists))) > 1:
        raise ValueError("axes, starts, ends and strides must have the same length")
    spans = [Span(0, size) for size in x.shape]
    for axis, *bounds in zip(*lists, strict=True):
        outer = spans[k := axis_to_pick(x, axis)]  # an axis may be named twice
        start, length, step = span_of(outer.length, *bounds)
        spans[k] = Span(outer.start + start * outer.step, length, step * outer.step)
    return spans


@operation(view=True)
def strided_slice(x: Tensor, axes: Any, starts: Sizes, ends: Sizes, strides: Any) -> Tensor:
    """`start:end:stride` along each of the axes."""
    return read(x, _spans(x, axes, starts, ends, strides))


@operation(tail=(), view=True)
def slice(input: Tensor, axes: Any, starts: Sizes, ends: Sizes) -> Tensor:
    """`start:end` along each of the axes."""
    return strided_slice(input, axes, starts, ends, [1] * len(axes))


@operation(tail=(), view=True)
def narrow(input: Tensor, dim: int, start: Sizes, length: Sizes) -> Tensor:
    """`length` elements along an axis, from `start` on."""
    k = axis_to_pick(input, dim)
    first, count = _from_front(integer(start, "start"), input.shape[k]), integer(length, "length")
    for margin in (first, count, input.shape[k] - first - count):
        guards.require_at_least(margin, 0, f"axis {k} has no {count} elements from {start} on")
    return prim.narrow(input, k, first, count)


@operation()
def slice_scatter(
    x: Tensor, value: Tensor, axes: Any, starts: Sizes, ends: Sizes, strides: Any
) -> Tensor:
    """`x`, with `value` broadcast over what `strided_slice` would read."""
    spans = _spans(x, axes, starts, ends, strides)
    return write(x, spans, stretched(as_tensor(value, x.dtype), [span.length for span in spans]))


@operation(aliases={"src": "values"})
def select_scatter(x: Tensor, values: Tensor, axis: int, index: Sizes) -> Tensor:
    """`x`, with `values` as the slice at one index of an axis."""
    k, spans = axis_to_pick(x, axis), [Span(0, size) for size in x.shape]
    spans[k], shape = span_at(x.shape[k], integer(index, "index")), x.shape[:k] + x.shape[k + 1 :]
    values = conformed(values, shape, f"the values must have the shape {list(shape)}")
    return write(x, spans, values.cast(x.dtype))

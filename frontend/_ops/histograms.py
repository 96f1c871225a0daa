"""Counts of the elements in bins. Each bin has its lower edge, and the last has both."""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._core.tensor_base import TensorBase
from oarlock._eager.autograd import no_grad
from oarlock._ops.arithmetic import checked
from oarlock._ops.creation import linspace
from oarlock._ops.cumulative import diff
from oarlock._ops.kinds import Scalar, Sizes, Tensor, Tensors, prim
from oarlock._ops.promotion import as_tensor, floating, roomy
from oarlock._ops.shapes import conformed, integer, integers
from oarlock._ops.sorting import searchsorted
from oarlock.dialects import guards, sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Dim

__all__ = ["histogram", "histogram_bin_edges", "histogramdd"]


def _check_range(given: dict[str, Any]) -> None:
    low, high = given["min"], given["max"]
    if isinstance(low, Real) and isinstance(high, Real) and high < low:
        raise error(ValueError, "histogram", f"min is {low}, which is above max, {high}")


def _bin_count(bins: Any) -> Dim:
    count = integer(bins, "bins")
    guards.require_at_least(count, 1, f"bins must be positive, but is {count}")
    return count


def _extremes(x: Tensor) -> list[Tensor]:
    """Of a vector. Those of nothing are 0."""
    found = [x.reduce(combine, [0]).reshape(()) for combine in ("min", "max")]
    return [prim.where(found[0] > found[1], 0, end) for end in found]


def _opened(ends: Sequence[Tensor], margin: float) -> tuple[Tensor, Tensor]:
    """A range that is not a single point."""
    low, high = ends
    gap = prim.where(low.eq(high), low.like(margin), 0)
    return low - gap, high + gap


def _tally(places: Tensor, inside: Tensor, weights: Tensor | None, size: Dim) -> Tensor:
    """Weights are summed in float64."""
    parts = places.like(1) if weights is None else weights.cast(DType.FLOAT64).reshape(places.shape)
    parts, places = (prim.where(inside, x, 0) for x in (parts, places))
    return prim.scatter_add(parts, places, axis=0, size=size)


@no_grad()
@operation(prepare=_check_range)
def histogram(
    input: Tensor,
    bins: Sizes = 100,
    min: Scalar = 0.0,
    max: Scalar = 0.0,
    weight: Tensor | None = None,
    density: bool = False,
) -> Tensor:
    """In even bins from `min` to `max`, or if those are equal, over the range of the elements.

    Counts are int64. With weights, or as a density, the result is float32.
    """
    count, x = _bin_count(bins), roomy(input).reshape([input.numel])
    weight = None if weight is None else conformed(weight, input.shape, "the shapes differ")
    ends = [as_tensor(end, x.dtype).reshape(()) for end in (min, max)]
    ends = [prim.where(ends[0].eq(ends[1]), *pair) for pair in zip(_extremes(x), ends, strict=True)]
    low, high = _opened(ends, 1)
    if not x.dtype.is_float:
        x, low, high = (value.cast(DType.FLOAT64) for value in (x, low, high))
    places = ((x - low) * count / (high - low)).cast(DType.INT64).minimum(count - 1).maximum(0)
    places = checked(places, high - low < math.inf, ValueError, "the range is not finite")
    totals = _tally(places, (x >= low) & (x <= high), weight, count)
    if density:
        totals = totals.cast(DType.FLOAT64)
        totals = totals / totals.sum([0]) * count / (high - low).cast(DType.FLOAT64)
    return totals.cast(DType.FLOAT32) if totals.dtype.is_float else totals


@no_grad()
@operation(prepare=_check_range)
def histogram_bin_edges(
    input: Tensor, bins: Sizes = 100, min: Scalar = 0.0, max: Scalar = 0.0
) -> Tensor:
    """`bins + 1` float32 edges from `min` to `max`, or if both are 0, over the elements."""
    x = input.reshape([input.numel]).cast(DType.FLOAT64)
    ends = [as_tensor(end, x.dtype).reshape(()) for end in (min, max)]
    unset = ends[0].eq(0) & ends[1].eq(0)
    ends = [prim.where(unset, *pair) for pair in zip(_extremes(x), ends, strict=True)]
    return linspace(*_opened(ends, 0.5), _bin_count(bins) + 1, DType.FLOAT32)


def _coordinates(x: Tensor, depth: int | None) -> list[Tensor]:
    if x.ndim < 2:
        raise ValueError("takes at least two axes, of which the last holds a point's coordinates")
    count = sizes.product(x.shape[:-1])
    depth = guards.specialized(x.shape[-1]) if depth is None else depth
    guards.require_equal(x.shape[-1], depth, "each coordinate needs bins of its own")
    points = floating(x).reshape([count, depth])
    return [prim.narrow(points, 1, k, 1).reshape([count]) for k in range(depth)]


@operation(returns=list)
def _even_edges(x: Tensor, bins: Sizes, ranges: Any) -> list[Tensor]:
    columns = _coordinates(x, len(bins) if isinstance(bins, tuple) else None)
    counts = integers(bins if isinstance(bins, tuple) else [bins] * len(columns), "bins")
    if ranges is not None and len(ranges) != 2 * len(columns):
        raise ValueError("each coordinate needs the two ends of a range")
    if ranges and any(high < low for low, high in zip(ranges[::2], ranges[1::2], strict=True)):
        raise ValueError(f"a range ends before it starts in {list(ranges)}")
    edges = []
    for k, (column, count) in enumerate(zip(columns, counts, strict=True)):
        given = ranges and [as_tensor(end, column.dtype) for end in ranges[2 * k : 2 * k + 2]]
        ends = _opened(given or _extremes(column), 0.5)
        edges.append(linspace(*ends, _bin_count(count) + 1, column.dtype))
    return edges


@operation()
def _histogramdd(x: Tensor, edges: Tensors, density: bool, weights: Tensor | None) -> Tensor:
    columns = _coordinates(x, len(edges))
    if any(edge.ndim != 1 for edge in edges):
        raise ValueError("each coordinate needs a vector of edges")
    if weights is not None:
        weights = conformed(weights, x.shape[:-1], "there must be a weight for each point")
    shape = [_bin_count(edge.numel - 1) for edge in edges]
    places = prim.full([sizes.product(x.shape[:-1])], 0, DType.INT64)
    inside, volumes = places.eq(0), prim.full((), 1, DType.FLOAT64)
    for column, edge, count in zip(columns, edges, shape, strict=True):
        edge = edge.cast(column.dtype)
        first, last = (prim.narrow(edge, 0, k, 1) for k in (0, count))
        inside = inside & (column >= first) & (column <= last)
        places = places * count + (searchsorted(edge, column, right=True) - 1).minimum(count - 1)
        volumes = volumes.reshape([*volumes.shape, 1]) * diff(edge).cast(DType.FLOAT64)
    totals = _tally(places, inside, weights, sizes.product(shape)).cast(DType.FLOAT64)
    totals = totals / totals.sum([0]) / volumes.reshape(totals.shape) if density else totals
    return totals.reshape(shape).cast(columns[0].dtype)


@no_grad()
def histogramdd(
    x: Any,
    bins: Any = 10,
    ranges: Any = None,
    density: bool = False,
    weights: Any = None,
    name: str | None = None,
) -> tuple[Any, list[Any]]:
    """Of the points along the last axis, with the edges that were used for each coordinate.

    `bins` is their number, a list of numbers, or a tuple of vectors of edges.
    """
    has_edges = isinstance(bins, list | tuple) and all(isinstance(x, TensorBase) for x in bins)
    edges = list(bins) if has_edges else _even_edges(x, bins, ranges)
    return _histogramdd(x, edges, density, weights, name), edges

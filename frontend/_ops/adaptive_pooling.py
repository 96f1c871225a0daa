"""Pooling to an output of a given size, whose windows differ in length."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from oarlock._core.aliases import aliased
from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._ops.kinds import Scalar, Sizes, Tensor, prim
from oarlock._ops.pool_windows import NOWHERE
from oarlock._ops.pooling import avg_pool, with_mask
from oarlock._ops.promotion import as_tensor, float_only, require_float
from oarlock._ops.random import rand
from oarlock._ops.sliding import FORMATS, channels_first, in_format, per_axis
from oarlock.dialects import guards, sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Dim, Shape

__all__ = ["adaptive_avg_pool1d"]


class _Cuts(NamedTuple):
    """Where the windows along one axis start and end. None is longer than `longest`."""

    starts: Tensor
    ends: Tensor
    longest: Dim


def _output_shape(x: Tensor, output_size: Any) -> Shape:
    """None keeps a size."""
    if isinstance(output_size, list | tuple) and len(output_size) == x.ndim - 2:
        pairs = zip(output_size, x.shape[2:], strict=True)
        output_size = [old if new is None else new for new, old in pairs]
    for size in x.shape[2:]:
        guards.require_at_least(size, 1, "there is nothing to pool")
    return per_axis(output_size, x.ndim - 2, "output_size", 0)


def _even_cuts(size: Dim, count: Dim) -> _Cuts:
    position, whole = prim.iota([count], 0), sizes.exact_quotient(size, count)
    starts, ends = position * size // count, ((position + 1) * size + (count - 1)) // count
    return _Cuts(starts, ends, sizes.ceildiv(size, count) + 1 if whole is None else whole)


def _regions(x: Tensor, cuts: Sequence[_Cuts]) -> tuple[Tensor, Tensor, Tensor]:
    """[batch, channels, windows..., taps...]: the elements, their positions, and which are real."""
    rank = len(cuts)
    inner = (*(cut.starts.numel for cut in cuts), *(cut.longest for cut in cuts))
    positions, real = prim.full(inner, 0, DType.INT64), prim.full(inner, True, DType.BOOL)
    for axis, (cut, size) in enumerate(zip(cuts, x.shape[2:], strict=True)):
        along = prim.replaced((1,) * 2 * rank, axis, inner[axis])
        index = cut.starts.reshape(along) + prim.iota(inner, rank + axis)
        positions = positions * size + index.minimum(size - 1)
        real = real & (index < cut.ends.reshape(along))
    every = positions.broadcast([*x.shape[:2], *inner])
    picked = prim.gather(_planes(x), _planes(every), axis=2).reshape(every.shape)
    return picked, positions, real


def _planes(x: Tensor) -> Tensor:
    return x.reshape([*x.shape[:2], sizes.product(x.shape[2:])])


def _largest(x: Tensor, cuts: Sequence[_Cuts]) -> tuple[Tensor, Tensor]:
    """Each window's first maximum, and its position."""
    picked, positions, real = _regions(require_float(x), cuts)
    taps = range(x.ndim, picked.ndim)
    peak = prim.where(real, picked, -math.inf).reduce("max", taps)
    hit = real & (picked.eq(peak) | picked.ne(picked))
    first = prim.where(hit, positions, NOWHERE).reduce("min", taps).reshape(picked.shape[: x.ndim])
    y = prim.gather(_planes(x), _planes(first), axis=2)
    return y.reshape(first.shape), first.cast(DType.INT32)


@operation()
@float_only
def adaptive_avg_pool(x: Tensor, output_size: Sizes, data_format: str, rank: int) -> Tensor:
    x = channels_first(x, data_format, rank)
    shape = _output_shape(x, output_size)
    lengths = list(map(sizes.exact_quotient, x.shape[2:], shape))
    if shape == (1,) * rank:
        y = x.sum(range(2, x.ndim)) / sizes.product(x.shape[2:])
    elif all(isinstance(length, int) for length in lengths):
        y = avg_pool(x, lengths, None, 0, False, True, None, FORMATS[rank][0], rank)
    else:
        picked, _, real = _regions(x, list(map(_even_cuts, x.shape[2:], shape)))
        total = prim.where(real, picked, 0).sum(range(x.ndim, picked.ndim))
        count = real.cast(x.dtype).sum(range(rank, 2 * rank))
        y = (total / count).reshape(picked.shape[: x.ndim])
    return in_format(y, data_format)


@operation(returns=tuple)
def _adaptive_max_pool(x: Tensor, output_size: Sizes, rank: int) -> tuple[Tensor, Tensor]:
    x = channels_first(x, FORMATS[rank][0], rank)
    return _largest(x, list(map(_even_cuts, x.shape[2:], _output_shape(x, output_size))))


def _fractional_cuts(size: Dim, count: Dim, length: int, u: Tensor) -> _Cuts:
    """The sequence of Graham (2015). A `length` of 0 makes windows that do not overlap."""
    guards.require_at_least(size - max(length, 1), count - 1, f"{count} windows exceed {size}")
    step = u.like(size - length) / (sizes.maximum(count - 1, 1) if length else count)
    if not length:  # keeps the first and the last window within a step of the others
        short = size // count
        u = u * (u.like(short + 2) / step - 1).minimum(
            u.like(size + 1 - short) / step - (count - 1)
        )

    def cut(number: Tensor) -> Tensor:
        return ((number.cast(u.dtype) + u) * step).cast(DType.INT64) - (u * step).cast(DType.INT64)

    number = prim.iota([count], 0)
    ends = cut(number) + length if length else cut(number + 1)
    return _Cuts(cut(number), ends.minimum(size), length or size // count + 2)


@operation(returns=tuple)
def _fractional_max_pool(
    x: Tensor, output_size: Sizes, kernel_size: Any, random_u: Scalar, rank: int
) -> tuple[Tensor, Tensor]:
    x = channels_first(x, FORMATS[rank][0], rank)
    lengths = per_axis(kernel_size or 0, rank, "kernel_size", 0)
    u = prim.stop_gradient(as_tensor(random_u, DType.FLOAT32))
    axes = zip(x.shape[2:], _output_shape(x, output_size), lengths, strict=True)
    return _largest(x, [_fractional_cuts(*axis, u) for axis in axes])


def _offset(random_u: float | None) -> Any:
    if random_u is not None and not 0 < random_u < 1:
        text = f"random_u must be between 0 and 1, but is {random_u}"
        raise error(ValueError, "fractional_max_pool", text)
    return rand([], "float32") if random_u is None else random_u


@aliased(input="x")
def adaptive_avg_pool1d(x: Any, output_size: Any, name: str | None = None) -> Any:
    """The means of `output_size` windows that cover the input evenly."""
    return adaptive_avg_pool(x, output_size, "NCL", 1, name)


@aliased(input="x")
def adaptive_avg_pool2d(
    x: Any, output_size: Any, data_format: str = "NCHW", name: str | None = None
) -> Any:
    """The means of `output_size` windows that cover the input evenly."""
    return adaptive_avg_pool(x, output_size, data_format, 2, name)


@aliased(input="x")
def adaptive_avg_pool3d(
    x: Any, output_size: Any, data_format: str = "NCDHW", name: str | None = None
) -> Any:
    """The means of `output_size` windows that cover the input evenly."""
    return adaptive_avg_pool(x, output_size, data_format, 3, name)


@aliased(input="x", return_indices="return_mask")
def adaptive_max_pool1d(
    x: Any, output_size: Any, return_mask: bool = False, name: str | None = None
) -> Any:
    """The maxima of `output_size` windows that cover the input evenly."""
    return with_mask(_adaptive_max_pool(x, output_size, 1, name), return_mask)


@aliased(input="x", return_indices="return_mask")
def adaptive_max_pool2d(
    x: Any, output_size: Any, return_mask: bool = False, name: str | None = None
) -> Any:
    """The maxima of `output_size` windows that cover the input evenly."""
    return with_mask(_adaptive_max_pool(x, output_size, 2, name), return_mask)


@aliased(input="x", return_indices="return_mask")
def adaptive_max_pool3d(
    x: Any, output_size: Any, return_mask: bool = False, name: str | None = None
) -> Any:
    """The maxima of `output_size` windows that cover the input evenly."""
    return with_mask(_adaptive_max_pool(x, output_size, 3, name), return_mask)


def fractional_max_pool2d(
    x: Any,
    output_size: Any,
    kernel_size: Any = None,
    random_u: float | None = None,
    return_mask: bool = False,
    name: str | None = None,
) -> Any:
    """The maxima of `output_size` windows, whose places `random_u` decides."""
    results = _fractional_max_pool(x, output_size, kernel_size, _offset(random_u), 2, name)
    return with_mask(results, return_mask)


def fractional_max_pool3d(
    x: Any,
    output_size: Any,
    kernel_size: Any = None,
    random_u: float | None = None,
    return_mask: bool = False,
    name: str | None = None,
) -> Any:
    """The maxima of `output_size` windows, whose places `random_u` decides."""
    results = _fractional_max_pool(x, output_size, kernel_size, _offset(random_u), 3, name)
    return with_mask(results, return_mask)

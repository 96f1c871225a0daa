"""Reductions. An axis may be an integer, a list or a tensor; None means all."""

from __future__ import annotations

import math
from typing import Any

from oarlock._core.operations import operation
from oarlock._ops.kinds import DTypeLike, Tensor, prim
from oarlock._ops.promotion import analytic, converted, real
from oarlock._ops.shapes import axis_of, count_of, dropped, index_type, reduced_axes, unsized_for
from oarlock.dialects import guards
from oarlock.dialects.dtypes import DType

__all__ = [
    "sum", "mean", "prod", "max", "min", "amax", "amin", "all", "any", "argmax", "argmin",
    "logsumexp", "var", "std", "count_nonzero", "nansum", "nanmean",
]  # fmt: skip


def _reduce(combine: str, x: Tensor, axis: Any, keepdim: bool) -> Tensor:
    axes = reduced_axes(axis, x.ndim)
    if x.dtype is DType.BOOL:
        combine = {"sum": "max", "prod": "min"}.get(combine, combine)
    return dropped(x.reduce(combine, axes), axes, keepdim)


def _keepdim_first(given: dict[str, Any]) -> None:
    """`sum(x, axis, keepdim, dtype)` is accepted too."""
    if isinstance(given["dtype"], bool):
        given["keepdim"], given["dtype"] = given["dtype"], given["keepdim"] or None


@operation(prepare=_keepdim_first)
def sum(
    x: Tensor, axis: Any = None, dtype: DTypeLike | None = None, keepdim: bool = False
) -> Tensor:
    """The sum. bool and int32 are summed as int64."""
    dtype = dtype or (DType.INT64 if x.dtype in (DType.BOOL, DType.INT32) else x.dtype)
    return _reduce("sum", converted(x, dtype), axis, keepdim)


@operation()
def mean(
    x: Tensor, axis: Any = None, keepdim: bool = False, *, dtype: DTypeLike | None = None
) -> Tensor:
    """The mean, in the dtype of `x`. That of nothing is NaN."""
    x, axes = converted(x, dtype or x.dtype), reduced_axes(axis, x.ndim)
    wide = x.cast(x.dtype.computed_as if x.dtype.is_inexact else DType.FLOAT64)
    return dropped((wide.sum(axes) / count_of(x, axes)).cast(x.dtype), axes, keepdim)


@operation()
def count_nonzero(x: Tensor, axis: Any = None, keepdim: bool = False) -> Tensor:
    """How many elements are not zero."""
    return sum(x.ne(0), axis, None, keepdim)


@operation()
def nansum(
    x: Tensor, axis: Any = None, dtype: DTypeLike | None = None, keepdim: bool = False
) -> Tensor:
    """The sum of the elements that are not NaN."""
    return sum(prim.where(x.ne(x), 0, x), axis, dtype, keepdim)


@operation()
@analytic
def nanmean(x: Tensor, axis: Any = None, keepdim: bool = False) -> Tensor:
    """The mean of the elements that are not NaN."""
    return nansum(x, axis, None, keepdim) / sum(x.eq(x), axis, x.dtype, keepdim)


@operation(tail=("out", "name"))
def prod(
    x: Tensor, axis: Any = None, keepdim: bool = False, dtype: DTypeLike | None = None
) -> Tensor:
    """The product."""
    return _reduce("prod", converted(x, dtype or x.dtype), axis, keepdim)


def _extremum(combine: str, x: Tensor, axis: Any, keepdim: bool) -> Tensor:
    x = unsized_for(x, axis)
    for k in reduced_axes(axis, x.ndim):
        guards.require_at_least(x.shape[k], 1, f"cannot reduce along axis {k}, which has size 0")
    return _reduce(combine, x, axis, keepdim)


# Paddle refuses `input` and `dim` for these two, as PyTorch's return indices as well.
@operation(aliases=None)
def max(x: Tensor, axis: Any = None, keepdim: bool = False) -> Tensor:
    """The greatest element. NaN wins, and ties share the gradient evenly."""
    return _extremum("max", x, axis, keepdim)


@operation(aliases=None)
def min(x: Tensor, axis: Any = None, keepdim: bool = False) -> Tensor:
    """The least element. NaN wins, and ties share the gradient evenly."""
    return _extremum("min", x, axis, keepdim)


@operation()
def amax(x: Tensor, axis: Any = None, keepdim: bool = False) -> Tensor:
    """The same as `max`."""
    return max(x, axis, keepdim)


@operation()
def amin(x: Tensor, axis: Any = None, keepdim: bool = False) -> Tensor:
    """The same as `min`."""
    return min(x, axis, keepdim)


@operation()
def all(x: Tensor, axis: Any = None, keepdim: bool = False) -> Tensor:
    """Whether no element is zero."""
    return _reduce("min", x.cast(DType.BOOL), axis, keepdim)


@operation()
def any(x: Tensor, axis: Any = None, keepdim: bool = False) -> Tensor:
    """Whether some element is not zero."""
    return _reduce("max", x.cast(DType.BOOL), axis, keepdim)


def _position(combine: str, x: Tensor, axis: Any, keepdim: bool, dtype: DType) -> Tensor:
    if axis is None or not x.ndim:
        flat = _position(combine, x.reshape([x.numel]), axis or 0, False, dtype)
        return flat.reshape((1,) * x.ndim if keepdim else ())
    x, k = unsized_for(x, axis), axis_of(axis, x.ndim)
    found = x.eq(_extremum(combine, x, k, True)) | x.ne(x)
    first = prim.where(found, prim.iota(x.shape, k), x.shape[k]).reduce("min", [k])
    return dropped(first.cast(index_type(dtype)), [k], keepdim)


@operation()
def argmax(
    x: Tensor, axis: Any = None, keepdim: bool = False, dtype: DTypeLike = DType.INT64
) -> Tensor:
    """Where the first greatest element is, or the first NaN."""
    return _position("max", x, axis, keepdim, dtype)


@operation()
def argmin(
    x: Tensor, axis: Any = None, keepdim: bool = False, dtype: DTypeLike = DType.INT64
) -> Tensor:
    """Where the first least element is, or the first NaN."""
    return _position("min", x, axis, keepdim, dtype)


@operation()
@real
def logsumexp(x: Tensor, axis: Any = None, keepdim: bool = False) -> Tensor:
    """`log(sum(exp(x)))`, without overflow."""
    axes = reduced_axes(axis, x.ndim)
    peak = prim.stop_gradient(x.reduce("max", axes))
    shift = prim.where(abs(peak) < math.inf, peak, 0)
    return dropped(prim.log(prim.exp(x - shift).sum(axes)) + shift, axes, keepdim)


@operation()
@real
def var(
    x: Tensor,
    axis: Any = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    *,
    correction: float = 1,
) -> Tensor:
    """The variance: the squared deviations over their count less `correction`."""
    if unbiased is not None and correction != 1:
        raise ValueError("give unbiased or correction, but not both")
    axes = reduced_axes(axis, x.ndim)
    deviation = x - mean(x, axes, True)
    squares = (deviation * deviation).sum(axes)
    lost = correction if unbiased is None else int(unbiased)
    return dropped(squares / (squares.like(count_of(x, axes)) - lost).maximum(0), axes, keepdim)


@operation()
@real
def std(x: Tensor, axis: Any = None, unbiased: bool = True, keepdim: bool = False) -> Tensor:
    """The standard deviation."""
    return prim.sqrt(var(x, axis, unbiased, keepdim))

"""Running totals along an axis, or through the flattened tensor."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oarlock._core.operations import operation
from oarlock._ops.joining import concat
from oarlock._ops.kinds import DTypeLike, Tensor, prim
from oarlock._ops.promotion import converted, floating, roomy
from oarlock._ops.shapes import axis_of, greater, index_type
from oarlock.dialects.dtypes import DType

__all__ = ["cumsum", "cumprod", "logcumsumexp", "cummax", "cummin", "diff"]


def _along(x: Tensor, axis: Any) -> tuple[Tensor, int, Any]:
    """A tensor with at least one axis, the one to run along, and the result's shape."""
    if axis is None:
        return x.reshape([x.numel]), 0, [x.numel]
    return x.reshape(x.shape or [1]), axis_of(axis, x.ndim), x.shape


def _running(total: Callable[..., Tensor], x: Tensor, axis: Any) -> Tensor:
    rows, k, shape = _along(x, axis)
    rows = roomy(rows) if x.dtype is DType.BOOL else rows
    return total(rows, axis=k).cast(x.dtype).reshape(shape)


@operation()
def cumsum(x: Tensor, axis: Any = None, dtype: DTypeLike | None = None) -> Tensor:
    """The running sum. Integers and bool are summed as int64."""
    dtype = dtype or (x.dtype if x.dtype.is_inexact else DType.INT64)
    return _running(prim.cumsum, converted(x, dtype), axis)


@operation()
def cumprod(x: Tensor, dim: Any = None, dtype: DTypeLike | None = None) -> Tensor:
    """The running product."""
    return _running(prim.cumprod, converted(x, dtype or x.dtype), dim)


@operation()
def logcumsumexp(x: Tensor, axis: Any = None, dtype: DTypeLike | None = None) -> Tensor:
    """`log(cumsum(exp(x)))`, without overflow."""
    x = floating(x.cast(dtype or x.dtype))
    return _running(prim.logcumsumexp, roomy(x), axis).cast(x.dtype)


def _records(x: Tensor, axis: Any, dtype: DType, least: bool) -> tuple[Tensor, Tensor]:
    rows, k, shape = _along(x, axis)
    keys = roomy(prim.stop_gradient(rows))
    keys = keys if not least else -keys if x.dtype.is_float else ~keys
    is_record = keys.eq(prim.cummax(keys, axis=k)) | keys.ne(keys)
    places = prim.cummax(prim.where(is_record, prim.iota(rows.shape, k), 0), axis=k)
    values = prim.gather(rows, places, axis=k)
    return values.reshape(shape), places.cast(index_type(dtype)).reshape(shape)


@operation(returns=tuple)
def cummax(x: Tensor, axis: Any = None, dtype: DTypeLike = DType.INT64) -> tuple[Tensor, Tensor]:
    """The greatest element so far, and where it last occurred. NaN wins."""
    return _records(x, axis, dtype, least=False)


@operation(returns=tuple)
def cummin(x: Tensor, axis: Any = None, dtype: DTypeLike = DType.INT64) -> tuple[Tensor, Tensor]:
    """The least element so far, and where it last occurred. NaN wins."""
    return _records(x, axis, dtype, least=True)


@operation()
def diff(
    x: Tensor,
    n: int = 1,
    axis: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    """Each element less the one before it, `n` times over."""
    if n < 1 or not x.ndim:
        raise ValueError("takes at least one axis, and a positive n")
    k = axis_of(axis, x.ndim)
    x = concat([part for part in (prepend, x, append) if part is not None], k)
    for _ in range(n):
        count = greater(x.shape[k] - 1, 0)
        earlier, later = (prim.narrow(x, k, start, count) for start in (0, x.shape[k] - count))
        x = later ^ earlier if x.dtype is DType.BOOL else later - earlier
    return x

"""Integrals of samples by the trapezoid rule."""

from __future__ import annotations

from oarlock._core.operations import operation
from oarlock._ops.cumulative import diff
from oarlock._ops.gathering import axis_to_pick
from oarlock._ops.kinds import Scalar, Tensor, prim
from oarlock._ops.promotion import as_tensor, float_only
from oarlock._ops.shapes import broadcastable, dropped, greater

__all__ = ["trapezoid", "cumulative_trapezoid"]


def _areas(y: Tensor, x: Tensor | None, dx: Scalar, axis: int) -> tuple[Tensor, int]:
    """Between neighbouring samples, and the axis that those lie along."""
    k = axis_to_pick(y, axis)
    if x is None:
        widths = as_tensor(1 if dx is None else dx, y.dtype)
    elif dx is not None:
        raise ValueError("give x or dx, but not both")
    else:
        x = x.reshape([x.numel, *[1] * (y.ndim - 1 - k)]) if x.ndim == 1 else x
        widths = diff(x.cast(y.dtype), 1, k - y.ndim)
    count = greater(y.shape[k] - 1, 0)
    sums = prim.narrow(y, k, 0, count) + prim.narrow(y, k, y.shape[k] - count, count)
    sums, widths = broadcastable(sums, widths)
    return sums * widths * 0.5, k + max(widths.ndim - y.ndim, 0)


@operation()
@float_only
def trapezoid(
    y: Tensor, x: Tensor | None = None, dx: Scalar | None = None, axis: int = -1
) -> Tensor:
    """The integral of samples `y` that are taken at `x`, or `dx` apart, or 1 apart."""
    areas, k = _areas(y, x, dx, axis)
    return dropped(areas.sum([k]), [k], False)


@operation()
@float_only
def cumulative_trapezoid(
    y: Tensor, x: Tensor | None = None, dx: Scalar | None = None, axis: int = -1
) -> Tensor:
    """`trapezoid` up to each sample after the first."""
    areas, k = _areas(y, x, dx, axis)
    return prim.cumsum(areas, axis=k)

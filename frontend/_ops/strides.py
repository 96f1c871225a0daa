"""Views whose strides the user chooses, and giving a tensor other memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock._core.aliases import aliased
from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._core.state import thread
from oarlock._core.views import written_back
from oarlock._eager import tensor as eager
from oarlock._ops.gathering import axis_to_pick, select
from oarlock._ops.inplace import writable
from oarlock._ops.joining import concat
from oarlock._ops.kinds import Sizes, Tensor, prim
from oarlock._ops.shapes import integer, integers, new_shape
from oarlock._static.program import Variable
from oarlock.dialects import guards, sizes
from oarlock.dialects.dtypes import DType

__all__ = ["as_strided", "unfold"]


@operation(view=True)
def _as_strided(x: Tensor, shape: Sizes, stride: Sizes, start: Sizes) -> Tensor:
    shape, steps, first = new_shape(shape), integers(stride, "stride"), integer(start, "offset")
    if len(shape) != len(steps):
        raise ValueError("there must be a stride for each size")
    if guards.equal(sizes.product(shape), 0):
        return prim.full(shape, 0, x.dtype)
    reaches = [(size - 1) * step for size, step in zip(shape, steps, strict=True)]
    back = sizes.total(
        reach for reach, step in zip(reaches, steps, strict=True) if not guards.at_least(step, 0)
    )
    for margin in (first + back, x.numel - 1 - first - (sizes.total(reaches) - back)):
        guards.require_at_least(margin, 0, "the view reaches outside the memory")
    places = prim.full(shape, first, DType.INT64)
    for axis, step in enumerate(steps):
        places = places + prim.iota(shape, axis) * step
    return select(x.reshape([x.numel]), places, 0)


def _memory(x: Any, callee: str) -> Any:
    """All the memory that `x` lies in, with a gradient that reaches `x` or its base."""
    if isinstance(x, Variable):
        base = vars(x)["_family"].base if "_family" in vars(x) else x
        return base.detach() if x.stop_gradient else base
    if not isinstance(x, eager.Tensor):
        raise error(ValueError, callee, f"expected a Tensor, but got {type(x).__name__}")
    root = x._storage.root
    for candidate in (x, x._base):
        if candidate is not None and candidate._storage is root:
            return candidate
    whole = eager.Tensor._over(root)
    if x.stop_gradient or not thread.grad_enabled:
        return whole
    return written_back(whole, x._storage.hops_from(root) or [], x)


def _whole(x: Any, callee: str) -> Any:
    """That memory in the dtype of `x`, which may be a view between real and complex numbers."""
    if (memory := _memory(x, callee)).dtype is x.dtype:
        return memory
    flat = memory.flatten()
    return (flat[: flat.size // 2 * 2] if x.dtype.is_complex else flat).view(x.dtype)


def as_strided(
    x: Any, shape: Sequence[int], stride: Sequence[int], offset: int = 0, name: str | None = None
) -> Any:
    """A view of the memory under `x`. Strides count elements, and the offset bytes."""
    whole = _whole(x, "as_strided")
    start, rest = divmod(offset, x.dtype.itemsize)
    if rest:
        raise error(ValueError, "as_strided", f"{offset} bytes are no whole number of elements")
    return _as_strided(whole, shape, stride, start, name)


@operation(view=True)
def _sliding_windows(x: Tensor, axis: int, size: Sizes, step: Sizes) -> Tensor:
    k, width, stride = axis_to_pick(x, axis), integer(size, "size"), integer(step, "step")
    guards.require_at_least(stride, 1, f"step must be positive, but is {stride}")
    for margin in (width, x.shape[k] - width):
        guards.require_at_least(margin, 0, f"axis {k} has no window of size {width}")
    shape = (x.shape[k] - width) // stride + 1, width
    windows = select(x, prim.iota(shape, 0) * stride + prim.iota(shape, 1), k)
    return windows.transpose([*range(k + 1), *range(k + 2, x.ndim + 1), k + 1])


@aliased(dimension="axis")
def unfold(x: Any, axis: int, size: int, step: int, name: str | None = None) -> Any:
    """A view of the windows along an axis, `step` apart, with their elements as a last axis."""
    return _sliding_windows(x, axis, size, step, name)


def _row_major(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def _require_movable(x: Any, callee: str) -> None:
    if isinstance(writable(x, callee), Variable):
        raise error(NotImplementedError, callee, "needs dygraph mode")


def _take_memory(x: Any, view: Any) -> Any:
    x._changing()
    x._storage, x._base, x._origin = view._storage, None, None
    return x


def set_(
    x: Any,
    source: Any = None,
    shape: Sequence[int] | None = None,
    stride: Sequence[int] | None = None,
    offset: int = 0,
    name: str | None = None,
) -> Any:
    """Makes `x` a view of the memory of `source`, or without one, empty. No gradient passes."""
    _require_movable(x, "set_")
    if source is None:
        return _take_memory(x, x.new_zeros([0]))
    if not isinstance(source, eager.Tensor) or source.dtype is not x.dtype:
        raise error(ValueError, "set_", f"the source must be a {x.dtype.label} Tensor")
    if stride is None:
        stride = source.strides if shape is None else _row_major(shape)
    shape = source.shape if shape is None else shape
    return _take_memory(x, as_strided(source.detach(), shape, stride, offset))


def resize_(x: Any, shape: Sequence[int], fill_zero: bool = False, name: str | None = None) -> Any:
    """Gives it a shape of any size, over the start of its memory. New elements are zero."""
    _require_movable(x, "resize_")
    flat = _whole(x.detach(), "resize_").flatten()[x.offset // x.dtype.itemsize :]
    if (missing := math.prod(shape) - flat.size) > 0:
        flat = concat([flat, flat.new_zeros([missing])])
    return _take_memory(x, as_strided(flat, shape, _row_major(shape), flat.offset))

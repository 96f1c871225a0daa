"""Puts the maxima of a pooling back where they came from."""

from __future__ import annotations

from typing import Any

from oarlock._core.aliases import aliased
from oarlock._core.operations import operation
from oarlock._ops.arithmetic import checked
from oarlock._ops.kinds import Sizes, Tensor, prim
from oarlock._ops.shapes import conformed
from oarlock._ops.sliding import channels_first, in_format, per_axis
from oarlock.dialects import guards, sizes
from oarlock.dialects.dtypes import DType


@operation()
def _max_unpool(
    x: Tensor,
    indices: Tensor,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    data_format: str,
    output_size: Sizes | None,
    rank: int,
) -> Tensor:
    x, indices = (channels_first(part, data_format, rank) for part in (x, indices))
    if indices.dtype.kind not in "iu":
        raise TypeError(f"the indices must be integers, but are {indices.dtype.label}")
    taps = per_axis(kernel_size, rank, "kernel_size")
    strides = per_axis(taps if stride is None else stride, rank, "stride")
    axes = zip(x.shape[2:], taps, strides, per_axis(padding, rank, "padding", 0), strict=True)
    shape = usual = tuple((size - 1) * step + k - 2 * pad for size, k, step, pad in axes)
    if output_size is not None:
        whole = isinstance(output_size, list | tuple) and len(output_size) == rank + 2
        shape = per_axis(output_size[2:] if whole else output_size, rank, "output_size")
    complaint = f"output_size must be within a stride of {list(usual)}, but is {list(shape)}"
    for size, middle, step in zip(shape, usual, strides, strict=True):
        guards.require_at_least(size, 1, f"the padding leaves an output of {list(shape)}")
        guards.require_at_least(size, middle - step + 1, complaint)
        guards.require_at_least(middle + step - 1, size, complaint)
    flat, area = (*x.shape[:2], sizes.product(x.shape[2:])), sizes.product(shape)
    at = conformed(indices, x.shape, "each element needs an index").reshape(flat).cast(DType.INT64)
    message = "index {value} is out of range for a plane of {limit} elements"
    at = checked(at, (at >= 0) & (at < area), IndexError, message, area)
    y = x.reshape(flat)
    planes = prim.scatter(prim.full([*flat[:2], area], 0, x.dtype), at, y, axis=2, combine="set")
    if x.dtype.is_float:  # as in Paddle, an element that a later one overwrites has a gradient too
        planes = prim.with_gradient(planes, y, lambda g, _: prim.gather(g, at, axis=2))
    return in_format(planes.reshape([*flat[:2], *shape]), data_format)


@aliased(input="x")
def max_unpool1d(
    x: Any,
    indices: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    data_format: str = "NCL",
    output_size: Any = None,
    name: str | None = None,
) -> Any:
    """Zeros, with each element where the mask of `max_pool1d` says."""
    return _max_unpool(x, indices, kernel_size, stride, padding, data_format, output_size, 1, name)


@aliased(input="x")
def max_unpool2d(
    x: Any,
    indices: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    data_format: str = "NCHW",
    output_size: Any = None,
    name: str | None = None,
) -> Any:
    """Zeros, with each element where the mask of `max_pool2d` says."""
    return _max_unpool(x, indices, kernel_size, stride, padding, data_format, output_size, 2, name)


@aliased(input="x")
def max_unpool3d(
    x: Any,
    indices: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    data_format: str = "NCDHW",
    output_size: Any = None,
    name: str | None = None,
) -> Any:
    """Zeros, with each element where the mask of `max_pool3d` says."""
    return _max_unpool(x, indices, kernel_size, stride, padding, data_format, output_size, 3, name)

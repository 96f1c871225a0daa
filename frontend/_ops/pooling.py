"""Pooling over windows of one size."""

from __future__ import annotations

import math
from typing import Any

from oarlock._core.aliases import aliased
from oarlock._core.operations import operation
from oarlock._ops.arithmetic import power_by
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.pool_windows import NOWHERE, Pool
from oarlock._ops.promotion import float_only, require_float
from oarlock._ops.sliding import channels_first, in_format
from oarlock.dialects import sizes


@operation(returns=tuple)
def _max_pool(
    x: Tensor,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    return_mask: bool,
    ceil_mode: bool,
    data_format: str,
    rank: int,
) -> tuple[Tensor, ...]:
    image = channels_first(require_float(x), data_format, rank).cast(x.dtype.computed_as)
    y, first = Pool(image, kernel_size, stride, padding, ceil_mode, data_format).largest()
    results = y.cast(x.dtype), prim.where(first < NOWHERE, first, -1)
    return tuple(in_format(part, data_format) for part in results[: 1 + bool(return_mask)])


@operation()
@float_only
def avg_pool(
    x: Tensor,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    ceil_mode: bool,
    exclusive: bool,
    divisor_override: float | None,
    data_format: str,
    rank: int,
) -> Tensor:
    x = channels_first(x, data_format, rank)
    pool = Pool(x, kernel_size, stride, padding, ceil_mode, data_format)
    y = pool.total(x) / pool.sizes(exclusive).maximum(1).cast(x.dtype)
    if divisor_override is not None:  # Paddle rescales the mean, also that of a window cut short
        if divisor_override == 0:
            raise ValueError("divisor_override cannot be 0")
        y = y * sizes.product(pool.slide.taps) / divisor_override
    return in_format(y, data_format)


@operation()
@float_only
def _lp_pool(
    x: Tensor,
    norm_type: float,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    ceil_mode: bool,
    data_format: str,
    rank: int,
) -> Tensor:
    if isinstance(padding, bool):  # `ceil_mode`, where PyTorch has it
        padding, ceil_mode = 0, padding
    if norm_type == 0:
        raise ValueError("norm_type cannot be 0")
    x = channels_first(x, data_format, rank)
    pool = Pool(x, kernel_size, stride, padding, ceil_mode, data_format)
    if norm_type == math.inf:
        return in_format(pool.largest()[0], data_format)
    if norm_type == -math.inf:  # the root is a power of 0, so the result is 1 whatever `x` is
        return in_format(power_by(pool.total(x), 0), data_format)
    return in_format(power_by(pool.total(power_by(x, norm_type)), 1 / norm_type), data_format)


def with_mask(results: tuple[Any, ...], return_mask: bool) -> Any:
    return results if return_mask else results[0]


@aliased(input="x")
def max_pool1d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Any:
    """The maximum of each window. The mask holds its position in the flattened plane."""
    settings = kernel_size, stride, padding, return_mask, ceil_mode, "NCL"
    return with_mask(_max_pool(x, *settings, 1, name), return_mask)


@aliased(input="x")
def max_pool2d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Any:
    """The maximum of each window. The mask holds its position in the flattened plane."""
    settings = kernel_size, stride, padding, return_mask, ceil_mode, data_format
    return with_mask(_max_pool(x, *settings, 2, name), return_mask)


@aliased(input="x")
def max_pool3d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Any:
    """The maximum of each window. The mask holds its position in the flattened plane."""
    settings = kernel_size, stride, padding, return_mask, ceil_mode, data_format
    return with_mask(_max_pool(x, *settings, 3, name), return_mask)


@aliased(input="x")
def avg_pool1d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    exclusive: bool = True,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Any:
    """The mean of each window. If `exclusive`, the padding does not count."""
    settings = kernel_size, stride, padding, ceil_mode, exclusive, None, "NCL"
    return avg_pool(x, *settings, 1, name)


@aliased(input="x")
def avg_pool2d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Any:
    """The mean of each window. If `exclusive`, the padding does not count."""
    settings = kernel_size, stride, padding, ceil_mode, exclusive, divisor_override, data_format
    return avg_pool(x, *settings, 2, name)


@aliased(input="x")
def avg_pool3d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Any:
    """The mean of each window. If `exclusive`, the padding does not count."""
    settings = kernel_size, stride, padding, ceil_mode, exclusive, divisor_override, data_format
    return avg_pool(x, *settings, 3, name)


@aliased(input="x")
def lp_pool1d(
    x: Any,
    norm_type: float,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    data_format: str = "NCL",
    name: str | None = None,
) -> Any:
    """`sum(x ** norm_type) ** (1 / norm_type)` over each window."""
    return _lp_pool(x, norm_type, kernel_size, stride, padding, ceil_mode, data_format, 1, name)


@aliased(input="x")
def lp_pool2d(
    x: Any,
    norm_type: float,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Any:
    """`sum(x ** norm_type) ** (1 / norm_type)` over each window."""
    return _lp_pool(x, norm_type, kernel_size, stride, padding, ceil_mode, data_format, 2, name)

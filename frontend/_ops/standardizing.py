"""Norms that take their statistics over a batch, an image, a group of channels or a row."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._core.tensor_base import TensorBase
from oarlock._ops.arithmetic import power_by
from oarlock._ops.kinds import Scalar, Sizes, Tensor, prim
from oarlock._ops.pooling import avg_pool
from oarlock._ops.promotion import as_tensor, float_only, require_float
from oarlock._ops.shapes import conformed, count_of, holds, integer, integers
from oarlock._ops.sliding import is_channels_last, per_channel, placed
from oarlock._static.inference_forms import INFERENCE_FORMS
from oarlock.dialects import guards, sizes

__all__ = ["group_norm"]


def _number(value: Scalar, x: Tensor) -> Tensor:
    return as_tensor(value, x.dtype).reshape(())


def standardized(x: Tensor, axes: Sequence[int], epsilon: Scalar) -> tuple[Tensor, Tensor, Tensor]:
    """`x` with mean 0 and variance 1 along the axes; then the mean and the variance it had."""
    count = count_of(x, axes)
    mean = x.sum(axes) / count
    centred = x - mean
    variance = (centred * centred).sum(axes) / count
    scale = 1 / prim.sqrt(variance + _number(epsilon, x))

    def vjp(g: Tensor, y: Tensor) -> Tensor:
        return (g - g.sum(axes) / count - y * ((g * y).sum(axes) / count)) * scale

    return prim.with_gradient(centred * scale, x, vjp), mean, variance


def _affine(y: Tensor, axis: int, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    y = y if weight is None else y * per_channel(weight, y, axis, "weight")
    return y if bias is None else y + per_channel(bias, y, axis, "bias")


def _channel_axis(x: Tensor, data_format: str, least: int = 2) -> int:
    if x.ndim < least:
        raise ValueError(f"the input must have at least {least} axes")
    return x.ndim - 1 if is_channels_last(data_format) else 1


@operation()
@float_only
def _batch_norm(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    epsilon: Scalar,
    data_format: str,
) -> Tensor:
    """By statistics that are given, and get no gradient."""
    axis = _channel_axis(x, data_format)
    mean = per_channel(prim.stop_gradient(mean), x, axis, "running mean")
    variance = per_channel(prim.stop_gradient(variance), x, axis, "running variance")
    scale = 1 / prim.sqrt(variance + _number(epsilon, x))
    scale = scale if weight is None else scale * per_channel(weight, x, axis, "weight")
    return _affine((x - mean) * scale, axis, None, bias)


@operation(returns=tuple, writes=("mean", "variance"))
def _batch_norm_training(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    epsilon: Scalar,
    data_format: str,
    momentum: Scalar,
    even_for_test: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """By the batch's statistics, which the running ones move towards."""
    wide, axis = require_float(x).cast(x.dtype.computed_as), _channel_axis(x, data_format)
    axes = [k for k in range(x.ndim) if k != axis]
    y, own_mean, own_variance = standardized(wide, axes, epsilon)
    # As in Paddle, a lone value passes through unchanged, and teaches nothing.
    spare = count_of(x, axes) - 2

    def if_several(learned: Tensor, otherwise: Tensor) -> Tensor:
        if sizes.late(spare):
            return prim.where(holds(spare), learned, otherwise)
        return learned if guards.at_least(spare, 0) else otherwise

    def moved(running: Tensor, new: Tensor, name: str) -> Tensor:
        old, kept = per_channel(running, wide, axis, name), _number(momentum, wide)
        mixed = if_several(old * kept + new * (1 - kept), old)
        return prim.stop_gradient(mixed).reshape(running.shape).cast(running.dtype)

    mean = moved(mean, own_mean, "running mean")
    variance = moved(variance, own_variance, "running variance")
    return mean, variance, if_several(_affine(y, axis, weight, bias).cast(x.dtype), x)


def _by_running_statistics(momentum: Any, even_for_test: bool, **others: Any) -> Any:
    return None if even_for_test else ("batch_norm", others)


INFERENCE_FORMS["batch_norm_training"] = _by_running_statistics


def batch_norm(
    x: Any,
    running_mean: Any,
    running_var: Any,
    weight: Any = None,
    bias: Any = None,
    training: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-05,
    data_format: str = "NCHW",
    use_global_stats: bool | None = None,
    name: str | None = None,
) -> Any:
    """Standardizes each channel by the batch, updating the running statistics, or else by those.

    `training` decides which, unless `use_global_stats` does.
    """
    arguments = x, running_mean, running_var, weight, bias, epsilon, data_format
    if (not training) if use_global_stats is None else use_global_stats:
        return _batch_norm(*arguments, name)
    return _batch_norm_training(*arguments, momentum, use_global_stats is False, name)[0]


@operation()
@float_only
def _instance_norm(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, epsilon: Scalar, data_format: str
) -> Tensor:
    axis = _channel_axis(x, data_format)
    y, *_ = standardized(x, [k for k in range(1, x.ndim) if k != axis], epsilon)
    return _affine(y, axis, weight, bias)


def instance_norm(
    x: Any,
    running_mean: Any = None,
    running_var: Any = None,
    weight: Any = None,
    bias: Any = None,
    use_input_stats: bool = True,
    momentum: float = 0.9,
    eps: float = 1e-05,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Any:
    """Standardizes each channel of each sample. As in Paddle, running statistics play no part."""
    return _instance_norm(x, weight, bias, eps, data_format, name)


@operation(aliases={"eps": "epsilon"})
@float_only
def _group_norm(
    x: Tensor,
    num_groups: Sizes,
    epsilon: Scalar = 1e-05,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    data_format: str = "NCHW",
) -> Tensor:
    axis, groups = _channel_axis(x, data_format), integer(num_groups, "num_groups")
    channels = x.shape[axis]
    guards.require_at_least(groups, 1, f"num_groups must be at least 1, but is {groups}")
    complaint = f"{channels} channels cannot form {groups} groups"
    guards.require_equal(channels // groups * groups, channels, complaint)
    even = x.reshape(prim.replaced(x.shape, axis, channels // groups * groups))
    grouped = even.reshape([*x.shape[:axis], groups, channels // groups, *x.shape[axis + 1 :]])
    y, *_ = standardized(grouped, [k for k in range(1, grouped.ndim) if k != axis], epsilon)
    return _affine(y.reshape(even.shape), axis, weight, bias).reshape(x.shape)


def group_norm(*args: Any, **keywords: Any) -> Any:
    """Standardizes each group of channels in each sample.

    After `x, num_groups` come `epsilon, weight, bias, data_format`, or else `weight, bias, eps`.
    """
    if len(args) > 2 and isinstance(args[2], TensorBase | None):
        if len(args) > 5:
            raise error(TypeError, "group_norm", "epsilon must come before the weight")
        named = dict(zip(("weight", "bias", "epsilon"), args[2:], strict=False))
        return _group_norm(*args[:2], **named, **keywords)
    return _group_norm(*args, **keywords)


@operation()
@float_only
def local_response_norm(
    x: Tensor,
    size: int,
    alpha: float = 1e-4,
    beta: float = 0.75,
    k: float = 1.0,
    data_format: str = "NCHW",
) -> Tensor:
    """`x / (k + alpha * mean) ** beta`, with the mean square of `size` neighbouring channels."""
    axis = _channel_axis(x, data_format, 3)
    if size < 1:
        raise ValueError(f"size must be at least 1, but is {size}")
    before, after = (sizes.product(part) for part in (x.shape[:axis], x.shape[axis + 1 :]))
    squares = (x * x).reshape([before, 1, x.shape[axis], after])
    padded = placed(squares, [size // 2, 0], [x.shape[axis] + size - 1, after])
    mean = avg_pool(padded, [size, 1], 1, 0, False, True, None, "NCHW", 2).reshape(x.shape)
    return x / power_by(mean * alpha + k, beta)


@operation(returns=tuple)
def rms_norm(
    input: Tensor, normalized_shape: Sizes, weight: Tensor | None = None, eps: Scalar = 1e-05
) -> tuple[Tensor, Tensor]:
    """The last axes over their root mean square, times the weight; and the inverse of that root."""
    tail = integers(normalized_shape, "normalized_shape")
    axes = range(max(input.ndim - len(tail), 0), input.ndim)
    x = conformed(input, (*input.shape[: axes.start], *tail), f"the shape must end in {tail}")
    x = require_float(x).cast(x.dtype.computed_as)
    scale = 1 / prim.sqrt((x * x).sum(axes) / count_of(x, axes) + _number(eps, x))
    y = x * scale
    if weight is not None:
        y = y * conformed(weight, tail, f"the weight must have the shape {tail}").cast(x.dtype)
    return y.cast(input.dtype), scale.reshape(x.shape[: axes.start])

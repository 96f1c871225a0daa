"""Convolutions and transposed convolutions, over one to three spatial axes."""

from __future__ import annotations

from typing import Any

from oarlock._core.aliases import aliased
from oarlock._core.operations import operation
from oarlock._ops.kinds import Sizes, Tensor, prim
from oarlock._ops.promotion import require_float, require_same_dtype
from oarlock._ops.shapes import conformed, integer
from oarlock._ops.sliding import Sliding, channels_first, in_format, per_axis
from oarlock.dialects import guards, sizes
from oarlock.dialects.sizes import Dim, Shape

__all__ = ["conv1d", "conv2d", "conv3d"]

_LARGE = 1 << 22  # multiply-adds


def _shape_for(weight: Tensor, x: Tensor) -> Shape:
    """The channels decide the tiles and the algorithm, so a large call gets code for its own."""
    work = weight.numel * x.shape[0] * sizes.product(x.shape[2:])
    if isinstance(weight.numel, int) or not guards.knows(work) or not guards.at_least(work, _LARGE):
        return weight.shape
    return tuple(map(guards.pinned, weight.shape))


def _grouped(weight: Tensor, x: Tensor, groups: Any) -> Tensor:
    """The weight with its first axis cut into the groups and the share of each."""
    require_same_dtype(require_float(x), weight)
    if weight.ndim != x.ndim:
        raise ValueError(f"the weight must have {x.ndim} axes")
    count, (total, other, *taps) = integer(groups, "groups"), _shape_for(weight, x)
    guards.require_at_least(count, 1, f"groups must be at least 1, but is {count}")
    # A share of one has a schedule of its own, so it is worth a guard.
    share: Dim = 1 if guards.equal(total, count) else total // count
    guards.require_equal(share * count, total, f"{total} channels cannot form {count} groups")
    for size in taps:
        guards.require_at_least(size, 1, "the kernel is empty")
    return weight.reshape([count, share, other, *map(guards.pinned, taps)])


def _in_groups(x: Tensor, groups: Dim, share: Dim) -> Tensor:
    batch, channels, *rest = x.shape
    complaint = f"the weight is for {groups * share} channels, but the input has {channels}"
    guards.require_equal(channels, groups * share, complaint)
    return x.reshape([batch, groups, share, *rest])


def _finished(y: Tensor, bias: Tensor | None, data_format: str) -> Tensor:
    """The bias is added while the groups are apart, where it can join the product's kernel."""
    batch, groups, share, *rest = y.shape
    if bias is not None:
        require_same_dtype(y, bias)
        flat, count = bias.reshape([bias.numel]), groups * share
        length = 1 if bias.numel != count and guards.equal(bias.numel, 1) else count
        flat = conformed(flat, [length], f"the bias must have {count} elements")
        y = y + flat.broadcast([count]).reshape([groups, share, *[1] * len(rest)])
    return in_format(y.reshape([batch, groups * share, *rest]), data_format)


@operation()
def _convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: Sizes,
    data_format: str,
    rank: int,
) -> Tensor:
    x = channels_first(x, data_format, rank)
    w = _grouped(weight, x, groups)
    slide = Sliding.of(x.shape[2:], w.shape[3:], stride, padding, dilation, data_format)
    slide = slide.overhanging(x.shape[2:])
    geometry = {"before": slide.before, "after": slide.after, **slide.steps}
    image = _in_groups(x, w.shape[0], w.shape[2])
    y = prim.conv(image, w, shape=slide.counts(x.shape[2:]), **geometry)
    return _finished(y, bias, data_format)


@operation()
def _conv_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Any,
    padding: Any,
    output_padding: Any,
    dilation: Any,
    groups: Sizes,
    output_size: Sizes | None,
    data_format: str,
    rank: int,
) -> Tensor:
    x = channels_first(x, data_format, rank)
    w = _grouped(weight, x, groups)
    slide = Sliding.of(x.shape[2:], w.shape[3:], stride, padding, dilation, data_format)
    axes = zip(x.shape[2:], slide.strides, slide.spans, slide.padded_shape([0] * rank), strict=True)
    least = [(size - 1) * step + span - pads for size, step, span, pads in axes]
    extras = per_axis(output_padding, rank, "output_padding", 0)
    shape = tuple(size + extra for size, extra in zip(least, extras, strict=True))
    if output_size is not None:
        if any(extras):
            raise ValueError("takes output_size or output_padding, but not both")
        shape = per_axis(output_size, rank, "output_size")
    rooms = slide.strides if output_size is not None else map(max, slide.strides, slide.dilations)
    most = [size + room - 1 for size, room in zip(least, rooms, strict=True)]
    complaint = f"the output's size must be from {least} to {most}, but is {list(shape)}"
    for low, size, high in zip(least, shape, most, strict=True):
        guards.require_at_least(size, 0, f"the padding leaves an output of {list(shape)}")
        guards.require_at_least(size, low, complaint)
        guards.require_at_least(high, size, complaint)
    geometry = {"before": slide.before, "after": slide.after, **slide.steps}
    y = prim.conv_transpose(_in_groups(x, *w.shape[:2]), w, shape=shape, **geometry)
    return _finished(y, bias, data_format)


@aliased(input="x")
def conv1d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    data_format: str = "NCL",
    name: str | None = None,
) -> Any:
    """The weight is [outputs, inputs / groups, k]."""
    return _convolution(x, weight, bias, stride, padding, dilation, groups, data_format, 1, name)


@aliased(input="x")
def conv2d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Any:
    """The weight is [outputs, inputs / groups, kh, kw]."""
    return _convolution(x, weight, bias, stride, padding, dilation, groups, data_format, 2, name)


@aliased(input="x")
def conv3d(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Any:
    """The weight is [outputs, inputs / groups, kd, kh, kw]."""
    return _convolution(x, weight, bias, stride, padding, dilation, groups, data_format, 3, name)


def conv1d_transpose(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
    output_size: Any = None,
    data_format: str = "NCL",
    name: str | None = None,
) -> Any:
    """The weight is [inputs, outputs / groups, k]."""
    settings = stride, padding, output_padding, dilation, groups, output_size, data_format
    return _conv_transpose(x, weight, bias, *settings, 1, name)


def conv2d_transpose(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    output_size: Any = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Any:
    """The weight is [inputs, outputs / groups, kh, kw]."""
    settings = stride, padding, output_padding, dilation, groups, output_size, data_format
    return _conv_transpose(x, weight, bias, *settings, 2, name)


def conv3d_transpose(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
    output_size: Any = None,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Any:
    """The weight is [inputs, outputs / groups, kd, kh, kw]."""
    settings = stride, padding, output_padding, dilation, groups, output_size, data_format
    return _conv_transpose(x, weight, bias, *settings, 3, name)

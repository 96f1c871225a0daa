"""Functions that move an image's elements between its channels and its pixels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock._core.operations import operation
from oarlock._ops.kinds import Sizes, Tensor, prim
from oarlock._ops.promotion import require_inexact
from oarlock._ops.sliding import Sliding, channels_first, cropped, in_format, per_axis, placed
from oarlock.dialects import guards, sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Dim

_FOLD_SETTINGS = ("output_sizes", "kernel_sizes", "strides", "paddings", "dilations")


def _share(size: Dim, count: Dim, what: str) -> Dim:
    guards.require_at_least(count, 1, f"needs a positive factor, but got {count}")
    guards.require_equal(size // count * count, size, f"{count} must divide {what}, {size}")
    return size // count


def _regrouped(x: Tensor, parts: Sequence[Dim], order: Sequence[int], shape: Any) -> Tensor:
    return x.reshape(parts).transpose(order).reshape(shape)


def _patches(shape: Any, kernel_sizes: Any, strides: Any, paddings: Any, dilations: Any) -> Sliding:
    """Four paddings are the top, the left, the bottom and the right."""
    if isinstance(paddings, list | tuple) and len(paddings) == 4:
        paddings = [paddings[k] for k in (0, 2, 1, 3)]
    taps = per_axis(kernel_sizes, 2, "kernel_sizes")
    return Sliding.of(shape, taps, strides, paddings, dilations, "NCHW")


@operation()
def _unfold_patches(
    x: Tensor, kernel_sizes: Any, strides: Any, paddings: Any, dilations: Any
) -> Tensor:
    x = channels_first(x, "NCHW", 2)
    slide = _patches(x.shape[2:], kernel_sizes, strides, paddings, dilations)
    y = slide.windows(x).transpose([0, 1, 4, 5, 2, 3])
    return y.reshape([y.shape[0], sizes.product(y.shape[1:4]), sizes.product(y.shape[4:])])


def unfold(
    x: Any,
    kernel_sizes: Any,
    strides: Any = 1,
    paddings: Any = 0,
    dilations: Any = 1,
    name: str | None = None,
) -> Any:
    """An image's patches, as [batch, elements of a patch, patches]."""
    return _unfold_patches(x, kernel_sizes, strides, paddings, dilations, name)


@operation(aliases={name[:-1]: name for name in _FOLD_SETTINGS})
def fold(
    x: Tensor,
    output_sizes: Sizes,
    kernel_sizes: Any,
    strides: Any = 1,
    paddings: Any = 0,
    dilations: Any = 1,
) -> Tensor:
    """Adds patches up to an image: the transpose of `unfold`."""
    if require_inexact(x).ndim != 3:
        raise ValueError("the input must be [batch, elements of a patch, patches]")
    shape = per_axis(output_sizes, 2, "output_sizes")
    slide = _patches(shape, kernel_sizes, strides, paddings, dilations)
    counts = slide.counts(shape)
    guards.require_equal(x.shape[2], sizes.product(counts), f"expected {list(counts)} patches")
    channels = _share(x.shape[1], sizes.product(slide.taps), "the elements of a patch")
    windows = x.reshape([x.shape[0], channels, *slide.taps, *counts]).transpose([0, 1, 4, 5, 2, 3])
    image = prim.overlap_add(windows, slide.padded_shape(shape), **slide.steps)
    return cropped(image, slide.before, shape)


@operation()
def pixel_shuffle(x: Tensor, upscale_factor: int, data_format: str = "NCHW") -> Tensor:
    """Spreads each `upscale_factor ** 2` channels over a square of pixels."""
    x, r = channels_first(x, data_format, 2), upscale_factor
    batch, channels, height, width = x.shape
    fewer = _share(channels, r * abs(r), "the channels")
    shape = [batch, fewer, height * r, width * r]
    y = _regrouped(x, [batch, fewer, r, r, height, width], [0, 1, 4, 2, 5, 3], shape)
    return in_format(y, data_format)


@operation()
def pixel_unshuffle(x: Tensor, downscale_factor: int, data_format: str = "NCHW") -> Tensor:
    """Undoes `pixel_shuffle`."""
    x, r = channels_first(x, data_format, 2), downscale_factor
    batch, channels = x.shape[:2]
    height, width = _share(x.shape[2], r, "the height"), _share(x.shape[3], r, "the width")
    shape = [batch, channels * r * r, height, width]
    y = _regrouped(x, [batch, channels, height, r, width, r], [0, 1, 3, 5, 2, 4], shape)
    return in_format(y, data_format)


@operation()
def channel_shuffle(x: Tensor, groups: int, data_format: str = "NCHW") -> Tensor:
    """Interleaves the groups of channels."""
    x = channels_first(x, data_format, 2)
    parts = [x.shape[0], groups, _share(x.shape[1], groups, "the channels"), *x.shape[2:]]
    return in_format(_regrouped(x, parts, [0, 2, 1, 3, 4], x.shape), data_format)


@operation()
def _temporal_shift(x: Tensor, seg_num: int, shift_ratio: float, data_format: str) -> Tensor:
    if not 0 < shift_ratio <= 0.5:
        raise ValueError(f"shift_ratio must be above 0 and at most 0.5, but is {shift_ratio}")
    x = channels_first(x, data_format, 2)
    shape = (_share(x.shape[0], seg_num, "the frames"), seg_num, *x.shape[1:])
    clips = x.reshape(shape)
    padded = placed(clips, [1, 0, 0, 0], [seg_num + 2, *shape[2:]])
    earlier, later = (prim.narrow(padded, 1, start, seg_num) for start in (0, 2))
    share = prim.full((), shape[2], DType.FLOAT32) * shift_ratio
    channel, (first, second) = prim.iota(shape, 2), ((share * k).cast(DType.INT64) for k in (1, 2))
    y = prim.where(channel < first, earlier, prim.where(channel < second, later, clips))
    return in_format(y.reshape(x.shape), data_format)


def temporal_shift(
    x: Any, seg_num: int, shift_ratio: float = 0.25, name: Any = None, data_format: str = "NCHW"
) -> Any:
    """In clips of `seg_num` frames, some channels come from the frame before and some the next."""
    return _temporal_shift(x, seg_num, shift_ratio, data_format, name)

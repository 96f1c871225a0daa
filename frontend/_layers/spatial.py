"""Layers without parameters that pool, pad, resize or rearrange an image."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oarlock._core.aliases import aliased
from oarlock._layers.wrapping import layer_of
from oarlock._ops import adaptive_pooling, patches, pooling, resizing, unpooling
from oarlock._ops.padding import pad
from oarlock._ops.sliding import FORMATS


def _each_rank(stem: str, make: Callable[[int], Callable[..., Any]], inputs: int = 1) -> Any:
    return [layer_of(f"{stem}{rank}D", make(rank), inputs) for rank in (1, 2, 3)]


def _named(module: Any, stem: str) -> Callable[[int], Callable[..., Any]]:
    return lambda rank: getattr(module, f"{stem}{rank}d")


def _sized_by_call(layer: Any) -> Any:
    """An `output_size` that comes with a call wins over the layer's own."""
    unpool = layer.forward

    @aliased(input="x")
    def forward(self: Any, x: Any, indices: Any, output_size: Any = None) -> Any:
        size = self.output_size if output_size is None else output_size
        return unpool(self, x, indices, output_size=size)

    layer.forward = forward
    return layer


MaxPool1D, MaxPool2D, MaxPool3D = _each_rank("MaxPool", _named(pooling, "max_pool"))
AvgPool1D, AvgPool2D, AvgPool3D = _each_rank("AvgPool", _named(pooling, "avg_pool"))
MaxUnPool1D, MaxUnPool2D, MaxUnPool3D = map(
    _sized_by_call, _each_rank("MaxUnPool", _named(unpooling, "max_unpool"), 2)
)
LPPool1D, LPPool2D = (
    layer_of("LPPool1D", pooling.lp_pool1d),
    layer_of("LPPool2D", pooling.lp_pool2d),
)
AdaptiveAvgPool1D, AdaptiveAvgPool2D, AdaptiveAvgPool3D = _each_rank(
    "AdaptiveAvgPool", _named(adaptive_pooling, "adaptive_avg_pool")
)
AdaptiveMaxPool1D, AdaptiveMaxPool2D, AdaptiveMaxPool3D = _each_rank(
    "AdaptiveMaxPool", _named(adaptive_pooling, "adaptive_max_pool")
)
FractionalMaxPool2D = layer_of("FractionalMaxPool2D", adaptive_pooling.fractional_max_pool2d)
FractionalMaxPool3D = layer_of("FractionalMaxPool3D", adaptive_pooling.fractional_max_pool3d)


def _any_pad(rank: int) -> Callable[..., Any]:
    def function(
        x: Any,
        padding: Any,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = FORMATS[rank][0],
        name: str | None = None,
    ) -> Any:
        """Pads the spatial axes: all by one amount, or each by a pair, from the last one on."""
        amounts = [padding] * 2 * rank if isinstance(padding, int) else padding
        return pad(x, amounts, mode, value, data_format, name=name)

    return function


def _constant_pad(rank: int) -> Callable[..., Any]:
    def function(
        x: Any, padding: Any, value: float, data_format: str = FORMATS[rank][0], name: Any = None
    ) -> Any:
        """Pads the spatial axes with a value."""
        return _any_pad(rank)(x, padding, "constant", value, data_format, name)

    return function


def _pad_by(mode: str) -> Callable[[int], Callable[..., Any]]:
    def make(rank: int) -> Callable[..., Any]:
        def function(
            x: Any, padding: Any, data_format: str = FORMATS[rank][0], name: Any = None
        ) -> Any:
            """Pads the spatial axes, in the way that the name says."""
            return _any_pad(rank)(x, padding, mode, 0.0, data_format, name)

        return function

    return make


Pad1D, Pad2D, Pad3D = _each_rank("Pad", _any_pad)
ConstantPad1D, ConstantPad2D, ConstantPad3D = _each_rank("ConstantPad", _constant_pad)
ZeroPad1D, ZeroPad2D, ZeroPad3D = _each_rank("ZeroPad", _pad_by("constant"))
CircularPad1D, CircularPad2D, CircularPad3D = _each_rank("CircularPad", _pad_by("circular"))
ReflectionPad1D, ReflectionPad2D, ReflectionPad3D = _each_rank("ReflectionPad", _pad_by("reflect"))
ReplicationPad1D, ReplicationPad2D, ReplicationPad3D = _each_rank(
    "ReplicationPad", _pad_by("replicate")
)


def _upsample(
    x: Any,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    recompute_scale_factor: bool | None = None,
    name: str | None = None,
) -> Any:
    """Resizes the spatial axes, as `interpolate` does."""
    settings = mode, align_corners, align_mode, data_format, recompute_scale_factor
    return resizing.interpolate(x, size, scale_factor, *settings, name=name)


def _upsample_by(mode: str, align_corners: bool) -> Callable[..., Any]:
    def function(
        x: Any,
        size: Any = None,
        scale_factor: Any = None,
        data_format: str = "NCHW",
        name: Any = None,
    ) -> Any:
        """Resizes an image, in the way that the name says."""
        return resizing.upsample(x, size, scale_factor, mode, align_corners, 0, data_format, name)

    return function


Upsample = layer_of("Upsample", _upsample)
UpsamplingNearest2D = layer_of("UpsamplingNearest2D", _upsample_by("nearest", False))
UpsamplingBilinear2D = layer_of("UpsamplingBilinear2D", _upsample_by("bilinear", True))


# These two layers take their settings in another order than the functions.
def _unfold(
    input: Any,
    kernel_sizes: Any,
    dilations: Any = 1,
    paddings: Any = 0,
    strides: Any = 1,
    name: Any = None,
) -> Any:
    """An image's patches, as [batch, elements of a patch, patches]."""
    return patches.unfold(input, kernel_sizes, strides, paddings, dilations, name)


def _fold(
    input: Any,
    output_sizes: Any,
    kernel_sizes: Any,
    dilations: Any = 1,
    paddings: Any = 0,
    strides: Any = 1,
    name: Any = None,
) -> Any:
    """Adds patches up to an image."""
    return patches.fold(input, output_sizes, kernel_sizes, strides, paddings, dilations, name)


Unfold, Fold = layer_of("Unfold", _unfold), layer_of("Fold", _fold)
PixelShuffle = layer_of("PixelShuffle", patches.pixel_shuffle)
PixelUnshuffle = layer_of("PixelUnshuffle", patches.pixel_unshuffle)
ChannelShuffle = layer_of("ChannelShuffle", patches.channel_shuffle)

"""Convolutions as layers."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, ClassVar

from oarlock._core.aliases import aliased
from oarlock._core.lines import error
from oarlock._layers.initializers import Normal
from oarlock._layers.layer import Layer
from oarlock._layers.wrapping import listed, repeated
from oarlock._ops import convolutions
from oarlock._ops.padding import pad
from oarlock._ops.sliding import FORMATS

_PADDING_MODES = ("zeros", "reflect", "replicate", "circular")


def initial_weights(inputs: int, kernel_size: list[int]) -> Normal:
    """By He and others (2015). As in Paddle, it takes no account of groups."""
    return Normal(0.0, math.sqrt(2 / max(inputs * math.prod(kernel_size), 1)))


class _Sliding(Layer):
    _RANK: ClassVar[int]
    _function: ClassVar[Callable[..., Any]]
    _padding_mode = "zeros"
    output_padding: Any = 0

    def _configure(
        self,
        channels: tuple[int, int],
        kernel_size: Any,
        stride: Any,
        padding: Any,
        dilation: Any,
        groups: int,
        data_format: str | None,
    ) -> None:
        name, formats = type(self).__name__, FORMATS[self._RANK]
        if data_format not in (None, *formats):
            text = f"data_format must be one of {list(formats)}, but is {data_format!r}"
            raise error(ValueError, name, text)
        if groups < 1 or any(count % groups for count in channels):
            raise error(ValueError, name, f"{list(channels)} channels cannot form {groups} groups")
        self._in_channels, self._out_channels = channels
        self._kernel_size = repeated(kernel_size, self._RANK, name, "kernel_size")
        self._stride = repeated(stride, self._RANK, name, "stride")
        self._dilation = repeated(dilation, self._RANK, name, "dilation")
        self._padding, self._groups, self._data_format = padding, groups, data_format or formats[0]

    def _create(
        self, channels: list[int], weight_attr: Any, bias_attr: Any, **options: Any
    ) -> None:
        if weight_attr is False:
            raise error(ValueError, type(self).__name__, "weight_attr cannot be False")
        self._param_attr, self._bias_attr = weight_attr, bias_attr
        self.weight = self.create_parameter(channels + self._kernel_size, weight_attr, **options)
        self.bias = self.create_parameter(
            [self._out_channels], bias_attr, is_bias=True, device=options.get("device")
        )

    def extra_repr(self) -> str:
        ones = [1] * self._RANK
        settings = {
            "kernel_size": (self._kernel_size, None),
            "stride": (self._stride, ones),
            "padding": (self._padding, 0),
            "padding_mode": (self._padding_mode, "zeros"),
            "output_padding": (self.output_padding, 0),
            "dilation": (self._dilation, ones),
            "groups": (self._groups, 1),
            "data_format": (self._data_format, None),
        }
        shown = listed({name: x for name, (x, usual) in settings.items() if x != usual})
        return f"{self._in_channels}, {self._out_channels}, {shown}"


class _Conv(_Sliding):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        *,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype)
        channels, name = (in_channels, out_channels), type(self).__name__
        self._configure(channels, kernel_size, stride, padding, dilation, groups, data_format)
        if padding_mode not in _PADDING_MODES:
            text = f"padding_mode must be one of {_PADDING_MODES}, but is {padding_mode!r}"
            raise error(ValueError, name, text)
        self._padding_mode = padding_mode
        if padding_mode != "zeros":
            amounts = repeated(padding, self._RANK, name, f"padding by {padding_mode!r}")
            self._pads = [amount for amount in reversed(amounts) for _ in range(2)]
        self._create(
            [out_channels, in_channels // groups],
            weight_attr,
            bias_attr if bias is not False else False,
            default_initializer=initial_weights(in_channels, self._kernel_size),
            device=device,
        )

    @aliased(input="x")
    def forward(self, x: Any) -> Any:
        padding, data_format = self._padding, self._data_format
        if self._padding_mode != "zeros":
            x, padding = pad(x, self._pads, self._padding_mode, data_format=data_format), 0
        settings = self._stride, padding, self._dilation, self._groups, data_format
        return type(self)._function(x, self.weight, self.bias, *settings)


class Conv1D(_Conv):
    """`conv1d`, with a weight of shape [out_channels, in_channels / groups, k]."""

    _RANK, _function = 1, convolutions.conv1d


class Conv2D(_Conv):
    """`conv2d`, with a weight of shape [out_channels, in_channels / groups, kh, kw]."""

    _RANK, _function = 2, convolutions.conv2d


class Conv3D(_Conv):
    """`conv3d`, with a weight of shape [out_channels, in_channels / groups, kd, kh, kw]."""

    _RANK, _function = 3, convolutions.conv3d


class _ConvTranspose(_Sliding):
    _transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str | None = None,
    ) -> None:
        super().__init__()
        channels = in_channels, out_channels
        self._configure(channels, kernel_size, stride, padding, dilation, groups, data_format)
        self.output_padding = output_padding
        self._create([in_channels, out_channels // groups], weight_attr, bias_attr)

    def forward(self, x: Any, output_size: Any = None) -> Any:
        extra = self.output_padding if output_size is None else 0
        return type(self)._function(
            *(x, self.weight, self.bias, self._stride, self._padding, extra),
            dilation=self._dilation,
            groups=self._groups,
            output_size=output_size,
            data_format=self._data_format,
        )


class Conv1DTranspose(_ConvTranspose):
    """`conv1d_transpose`. Unlike the other two, it takes `groups` before `dilation`."""

    _RANK, _function = 1, convolutions.conv1d_transpose

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        groups: int = 1,
        dilation: Any = 1,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCL",
    ) -> None:
        first = in_channels, out_channels, kernel_size, stride, padding, output_padding
        super().__init__(*first, dilation, groups, weight_attr, bias_attr, data_format)


class Conv2DTranspose(_ConvTranspose):
    """`conv2d_transpose`, with a weight of shape [in_channels, out_channels / groups, kh, kw]."""

    _RANK, _function = 2, convolutions.conv2d_transpose


class Conv3DTranspose(_ConvTranspose):
    """`conv3d_transpose`, with a weight of shape [in_channels, out_channels / groups, ...]."""

    _RANK, _function = 3, convolutions.conv3d_transpose

"""Runs of layers that image models repeat."""

from __future__ import annotations

from typing import Any

from oarlock._layers.common import ReLU
from oarlock._layers.containers import Sequential
from oarlock._layers.convolutions import Conv2D
from oarlock._layers.norms import BatchNorm2D


class ConvNormActivation(Sequential):
    """A convolution, and those of the other two that are not None.

    By default the padding keeps the image's size, and there is a bias only if there is no norm.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any = 3,
        stride: Any = 1,
        padding: Any = None,
        groups: int = 1,
        norm_layer: Any = BatchNorm2D,
        activation_layer: Any = ReLU,
        dilation: Any = 1,
        bias: Any = None,
    ) -> None:
        padding = (kernel_size - 1) // 2 * dilation if padding is None else padding
        bias = norm_layer is None if bias is None else bias
        window = kernel_size, stride, padding, dilation, groups
        super().__init__(Conv2D(in_channels, out_channels, *window, bias_attr=bias))
        if norm_layer is not None:
            self.append(norm_layer(out_channels))
        if activation_layer is not None:
            self.append(activation_layer())

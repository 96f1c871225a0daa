"""The layers of detectors."""

from __future__ import annotations

from typing import Any

from oarlock._core.lines import error
from oarlock._layers.convolutions import initial_weights
from oarlock._layers.layer import Layer
from oarlock._layers.wrapping import repeated
from oarlock._ops.region_pooling import psroi_pool, roi_align, roi_pool
from oarlock._ops.warping import deform_conv2d


class _RegionPooling(Layer):
    def __init__(self, output_size: Any, spatial_scale: float = 1.0) -> None:
        super().__init__()
        self._output_size, self._spatial_scale = output_size, spatial_scale

    def extra_repr(self) -> str:
        return f"output_size={self._output_size}, spatial_scale={self._spatial_scale}"


class RoIAlign(_RegionPooling):
    """`roi_align`, with about one sample for each pixel."""

    def forward(self, x: Any, boxes: Any, boxes_num: Any, aligned: bool = True) -> Any:
        return roi_align(x, boxes, boxes_num, self._output_size, self._spatial_scale, -1, aligned)


class RoIPool(_RegionPooling):
    """`roi_pool`."""

    def forward(self, x: Any, boxes: Any, boxes_num: Any) -> Any:
        return roi_pool(x, boxes, boxes_num, self._output_size, self._spatial_scale)


class PSRoIPool(_RegionPooling):
    """`psroi_pool`."""

    def forward(self, x: Any, boxes: Any, boxes_num: Any) -> Any:
        return psroi_pool(x, boxes, boxes_num, self._output_size, self._spatial_scale)


class DeformConv2D(Layer):
    """`deform_conv2d`, with its weight and bias."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        deformable_groups: int = 1,
        groups: int = 1,
        weight_attr: Any = None,
        bias_attr: Any = None,
    ) -> None:
        super().__init__()
        name = type(self).__name__
        if weight_attr is False:
            raise error(ValueError, name, "weight_attr cannot be False")
        if groups < 1 or in_channels % groups:
            raise error(ValueError, name, f"{in_channels} channels cannot form {groups} groups")
        taps = repeated(kernel_size, 2, name, "kernel_size")
        self._settings = stride, padding, dilation, deformable_groups, groups
        self.weight = self.create_parameter(
            [out_channels, in_channels // groups, *taps],
            weight_attr,
            default_initializer=initial_weights(in_channels, taps),
        )
        self.bias = self.create_parameter([out_channels], bias_attr, is_bias=True)

    def forward(self, x: Any, offset: Any, mask: Any = None) -> Any:
        return deform_conv2d(x, offset, self.weight, self.bias, *self._settings, mask)

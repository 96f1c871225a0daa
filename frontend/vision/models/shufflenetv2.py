"""ShuffleNet V2 (Ma and others, 2018)."""

from __future__ import annotations

from typing import Any

from oarlock import nn
from oarlock._layers.blocks import ConvNormActivation
from oarlock._ops.joining import concat, split
from oarlock.nn.functional import channel_shuffle
from oarlock.vision.models._parts import Classifier
from oarlock.vision.models._pretrained import variant

__all__ = [
    "ShuffleNetV2", "shufflenet_v2_swish", "shufflenet_v2_x0_5", "shufflenet_v2_x0_25",
    "shufflenet_v2_x0_33", "shufflenet_v2_x1_0", "shufflenet_v2_x1_5", "shufflenet_v2_x2_0",
]  # fmt: skip

_REPEATS = 4, 8, 4
# By scale: the channels of the three stages, and of the last convolution.
_WIDTHS = {
    0.25: (24, 48, 96, 512),
    0.33: (32, 64, 128, 512),
    0.5: (48, 96, 192, 1024),
    1.0: (116, 232, 464, 1024),
    1.5: (176, 352, 704, 1024),
    2.0: (224, 488, 976, 2048),
}
_ACTIVATIONS = {"relu": nn.ReLU, "swish": nn.Swish, None: None}


def _pointwise(inputs: int, outputs: int, act: Any) -> nn.Layer:
    return ConvNormActivation(inputs, outputs, 1, activation_layer=act)


def _depthwise(channels: int, stride: int) -> nn.Layer:
    return ConvNormActivation(channels, channels, 3, stride, groups=channels, activation_layer=None)


class _Unit(nn.Layer):
    """Half of the channels pass unchanged."""

    def __init__(self, half: int, act: Any) -> None:
        super().__init__()
        self._conv_pw, self._conv_dw = _pointwise(half, half, act), _depthwise(half, 1)
        self._conv_linear = _pointwise(half, half, act)

    def forward(self, x: Any) -> Any:
        kept, changed = split(x, 2, 1)
        changed = self._conv_linear(self._conv_dw(self._conv_pw(changed)))
        return channel_shuffle(concat([kept, changed], 1), 2)


class _HalvingUnit(nn.Layer):
    def __init__(self, inputs: int, half: int, act: Any) -> None:
        super().__init__()
        self._conv_dw_1, self._conv_linear_1 = _depthwise(inputs, 2), _pointwise(inputs, half, act)
        self._conv_pw_2, self._conv_dw_2 = _pointwise(inputs, half, act), _depthwise(half, 2)
        self._conv_linear_2 = _pointwise(half, half, act)

    def forward(self, x: Any) -> Any:
        short = self._conv_linear_1(self._conv_dw_1(x))
        long = self._conv_linear_2(self._conv_dw_2(self._conv_pw_2(x)))
        return channel_shuffle(concat([short, long], 1), 2)


class ShuffleNetV2(Classifier):
    """Sixteen units, whose channels follow from `scale`. `act` is "relu" or "swish"."""

    def __init__(
        self,
        scale: float = 1.0,
        act: str | None = "relu",
        num_classes: int = 1000,
        with_pool: bool = True,
    ) -> None:
        super().__init__(num_classes, with_pool)
        self._require("scale", scale, _WIDTHS, NotImplementedError)
        self._require("act", act, _ACTIVATIONS, RuntimeError)
        self.scale, activation, (*widths, last) = scale, _ACTIVATIONS[act], _WIDTHS[scale]
        self._conv1 = ConvNormActivation(3, inputs := 24, 3, 2, activation_layer=activation)
        self._max_pool = nn.MaxPool2D(3, 2, 1)
        for stage, (width, count) in enumerate(zip(widths, _REPEATS, strict=True), 2):
            self.add_sublayer(f"{stage}_1", _HalvingUnit(inputs, width // 2, activation))
            for k in range(2, count + 1):
                self.add_sublayer(f"{stage}_{k}", _Unit(width // 2, activation))
            inputs = width
        self._last_conv = _pointwise(inputs, last, activation)
        self._trunk = list(self._sub_layers)
        if with_pool:
            self._pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self._fc = nn.Linear(last, num_classes)

    def forward(self, inputs: Any) -> Any:
        x = inputs
        for name in self._trunk:
            x = getattr(self, name)(x)
        x = self._pool2d_avg(x) if self.with_pool else x
        return self._fc(x.flatten(1)) if self.num_classes > 0 else x


shufflenet_v2_x0_25 = variant("shufflenet_v2_x0_25", ShuffleNetV2, 0.25)
shufflenet_v2_x0_33 = variant("shufflenet_v2_x0_33", ShuffleNetV2, 0.33)
shufflenet_v2_x0_5 = variant("shufflenet_v2_x0_5", ShuffleNetV2, 0.5)
shufflenet_v2_x1_0 = variant("shufflenet_v2_x1_0", ShuffleNetV2, 1.0)
shufflenet_v2_x1_5 = variant("shufflenet_v2_x1_5", ShuffleNetV2, 1.5)
shufflenet_v2_x2_0 = variant("shufflenet_v2_x2_0", ShuffleNetV2, 2.0)
shufflenet_v2_swish = variant("shufflenet_v2_swish", ShuffleNetV2, 1.0, "swish")

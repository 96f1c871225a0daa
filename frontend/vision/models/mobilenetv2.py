"""MobileNetV2 (Sandler and others, 2018)."""

from __future__ import annotations

from typing import Any

from oarlock import nn
from oarlock._layers.blocks import ConvNormActivation
from oarlock.vision.models._parts import Classifier, in_eights
from oarlock.vision.models._pretrained import built

__all__ = ["MobileNetV2", "mobilenet_v2"]

# Each stage's expansion, channels, blocks and first stride.
_PLAN = [
    (1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2),
    (6, 320, 1, 1),
]  # fmt: skip


class InvertedResidual(nn.Layer):
    """Widens, filters each channel, and narrows. The input is added if it has the same shape."""

    def __init__(
        self, inp: int, oup: int, stride: int, expand_ratio: float, norm_layer: Any = nn.BatchNorm2D
    ) -> None:
        super().__init__()
        self.stride, self.use_res_connect = stride, (stride, inp) == (1, oup)
        inner = round(inp * expand_ratio)
        finish = {"norm_layer": norm_layer, "activation_layer": nn.ReLU6}
        self.conv = nn.Sequential(
            *([] if expand_ratio == 1 else [ConvNormActivation(inp, inner, 1, **finish)]),
            ConvNormActivation(inner, inner, 3, stride, groups=inner, **finish),
            nn.Conv2D(inner, oup, 1, bias_attr=False),
            norm_layer(oup),
        )

    def forward(self, x: Any) -> Any:
        return x + self.conv(x) if self.use_res_connect else self.conv(x)


class MobileNetV2(Classifier):
    """Seventeen inverted residuals, whose channels are multiplied by `scale`."""

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        inputs, self.last_channel = in_eights(32 * scale), in_eights(1280 * max(scale, 1))
        layers: list[Any] = [ConvNormActivation(3, inputs, 3, 2, activation_layer=nn.ReLU6)]
        for expansion, channels, count, first_stride in _PLAN:
            outputs = in_eights(channels * scale)
            for stride in [first_stride, *[1] * (count - 1)]:
                layers.append(InvertedResidual(inputs, outputs, stride, expansion))
                inputs = outputs
        last = ConvNormActivation(inputs, self.last_channel, 1, activation_layer=nn.ReLU6)
        self.features = nn.Sequential(*layers, last)
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            scores = nn.Linear(self.last_channel, num_classes)
            self.classifier = nn.Sequential(nn.Dropout(0.2), scores)

    def forward(self, x: Any) -> Any:
        x = self.features(x)
        x = self.pool2d_avg(x) if self.with_pool else x
        return self.classifier(x.flatten(1)) if self.num_classes > 0 else x


def mobilenet_v2(pretrained: bool = False, scale: float = 1.0, **kwargs: Any) -> MobileNetV2:
    """There are weights for a scale of 1."""
    return built(f"mobilenetv2_{float(scale)}", pretrained, MobileNetV2, scale, **kwargs)

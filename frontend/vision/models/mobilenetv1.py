"""MobileNet (Howard and others, 2017)."""

from __future__ import annotations

from typing import Any

from oarlock import nn
from oarlock._layers.blocks import ConvNormActivation
from oarlock.vision.models._parts import Chain, Classifier
from oarlock.vision.models._pretrained import built

__all__ = ["MobileNetV1", "mobilenet_v1"]

# Each separable convolution's name, channels and stride.
_PLAN = [
    ("2_1", 64, 1), ("2_2", 128, 2), ("3_1", 128, 1), ("3_2", 256, 2), ("4_1", 256, 1),
    ("4_2", 512, 2), *((f"5_{k}", 512, 1) for k in range(1, 6)), ("5_6", 1024, 2), ("6", 1024, 1),
]  # fmt: skip


class MobileNetV1(Classifier):
    """Thirteen separable convolutions, whose channels are multiplied by `scale`."""

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        self.scale, inputs = scale, int(32 * scale)
        self.conv1 = ConvNormActivation(3, inputs, 3, 2)
        for name, channels, stride in _PLAN:
            depthwise = ConvNormActivation(inputs, inputs, 3, stride, groups=inputs)
            pointwise = ConvNormActivation(inputs, inputs := int(channels * scale), 1)
            separable = Chain(_depthwise_conv=depthwise, _pointwise_conv=pointwise)
            self.add_sublayer(f"conv{name}", separable)
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.fc = nn.Linear(inputs, num_classes)

    def forward(self, x: Any) -> Any:
        x = self.conv1(x)
        for name, *_ in _PLAN:
            x = getattr(self, f"conv{name}")(x)
        x = self.pool2d_avg(x) if self.with_pool else x
        return self.fc(x.flatten(1)) if self.num_classes > 0 else x


def mobilenet_v1(pretrained: bool = False, scale: float = 1.0, **kwargs: Any) -> MobileNetV1:
    """There are weights for a scale of 1."""
    return built(f"mobilenetv1_{float(scale)}", pretrained, MobileNetV1, scale, **kwargs)

"""MobileNetV3 (Howard and others, 2019)."""

from __future__ import annotations

from functools import partial
from typing import Any, ClassVar

from oarlock import nn
from oarlock._layers.blocks import ConvNormActivation
from oarlock.vision.models._parts import Chain, Classifier, in_eights
from oarlock.vision.models._pretrained import built

__all__ = ["MobileNetV3Large", "MobileNetV3Small", "mobilenet_v3_large", "mobilenet_v3_small"]

_RE, _HS = nn.ReLU, nn.Hardswish
_unit = partial(ConvNormActivation, norm_layer=partial(nn.BatchNorm2D, epsilon=1e-3, momentum=0.99))


class _Excitation(Chain):
    """Weighs each channel, by the means of them all."""

    def __init__(self, channels: int) -> None:
        super().__init__(avgpool=nn.AdaptiveAvgPool2D(1))
        few = in_eights(channels // 4)
        self.fc1, self.activation = nn.Conv2D(channels, few, 1), nn.ReLU()
        self.fc2, self.scale_activation = nn.Conv2D(few, channels, 1), nn.Hardsigmoid()

    def forward(self, x: Any) -> Any:
        return x * super().forward(x)


class _Block(Chain):
    def __init__(
        self, inputs: int, inner: int, outputs: int, size: int, excites: bool, act: Any, stride: int
    ) -> None:
        super().__init__()
        self.use_res_connect = (stride, inputs) == (1, outputs)
        if inner != inputs:
            self.expand_conv = _unit(inputs, inner, 1, activation_layer=act)
        self.bottleneck_conv = _unit(inner, inner, size, stride, groups=inner, activation_layer=act)
        if excites:
            self.mid_se = _Excitation(inner)
        self.linear_conv = _unit(inner, outputs, 1, activation_layer=None)

    def forward(self, x: Any) -> Any:
        return x + super().forward(x) if self.use_res_connect else super().forward(x)


class _MobileNetV3(Classifier):
    # Each block's inner and outer channels, kernel size, excitation, activation and stride.
    _PLAN: ClassVar[list[tuple[Any, ...]]]
    _HIDDEN: ClassVar[int]

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        self.scale, inputs = scale, in_eights(16 * scale)
        self.conv, self.blocks = _unit(3, inputs, 3, 2, activation_layer=_HS), nn.Sequential()
        for inner, outer, *settings in self._PLAN:
            outputs = in_eights(outer * scale)
            self.blocks.append(_Block(inputs, in_eights(inner * scale), outputs, *settings))
            inputs = outputs
        self.lastconv_out_channels, self.last_channel = 6 * inputs, in_eights(self._HIDDEN * scale)
        self.lastconv = _unit(inputs, 6 * inputs, 1, activation_layer=_HS)
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.classifier = nn.Sequential(
                *(nn.Linear(6 * inputs, self.last_channel), _HS(), nn.Dropout(0.2)),
                nn.Linear(self.last_channel, num_classes),
            )

    def forward(self, x: Any) -> Any:
        x = self.lastconv(self.blocks(self.conv(x)))
        x = self.avgpool(x) if self.with_pool else x
        return self.classifier(x.flatten(1)) if self.num_classes > 0 else x


class MobileNetV3Small(_MobileNetV3):
    """Eleven blocks, whose channels are multiplied by `scale`."""

    _HIDDEN = 1024
    _PLAN = [
        (16, 16, 3, True, _RE, 2),
        (72, 24, 3, False, _RE, 2), (88, 24, 3, False, _RE, 1),
        (96, 40, 5, True, _HS, 2), *[(240, 40, 5, True, _HS, 1)] * 2,
        (120, 48, 5, True, _HS, 1), (144, 48, 5, True, _HS, 1),
        (288, 96, 5, True, _HS, 2), *[(576, 96, 5, True, _HS, 1)] * 2,
    ]  # fmt: skip


class MobileNetV3Large(_MobileNetV3):
    """Fifteen blocks, whose channels are multiplied by `scale`."""

    _HIDDEN = 1280
    _PLAN = [
        (16, 16, 3, False, _RE, 1),
        (64, 24, 3, False, _RE, 2), (72, 24, 3, False, _RE, 1),
        (72, 40, 5, True, _RE, 2), *[(120, 40, 5, True, _RE, 1)] * 2,
        (240, 80, 3, False, _HS, 2), (200, 80, 3, False, _HS, 1),
        *[(184, 80, 3, False, _HS, 1)] * 2,
        (480, 112, 3, True, _HS, 1), (672, 112, 3, True, _HS, 1),
        (672, 160, 5, True, _HS, 2), *[(960, 160, 5, True, _HS, 1)] * 2,
    ]  # fmt: skip


def mobilenet_v3_small(pretrained: bool = False, scale: float = 1.0, **kwargs: Any) -> Any:
    """There are weights for a scale of 1."""
    name = f"mobilenet_v3_small_x{float(scale)}"
    return built(name, pretrained, MobileNetV3Small, scale, **kwargs)


def mobilenet_v3_large(pretrained: bool = False, scale: float = 1.0, **kwargs: Any) -> Any:
    """There are weights for a scale of 1."""
    name = f"mobilenet_v3_large_x{float(scale)}"
    return built(name, pretrained, MobileNetV3Large, scale, **kwargs)

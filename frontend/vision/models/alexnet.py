"""AlexNet (Krizhevsky, 2014), in its form with one tower."""

from __future__ import annotations

from typing import Any

from oarlock import nn
from oarlock.nn.functional import relu
from oarlock.vision.models._parts import Chain, evenly_within, scaling_dropout
from oarlock.vision.models._pretrained import built

__all__ = ["AlexNet", "alexnet"]


def _conv(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Layer:
    start, padding = evenly_within(inputs * size * size), min(size // 2, 2)
    return nn.Conv2D(inputs, outputs, size, stride, padding, weight_attr=start, bias_attr=start)


def _pooled(conv: nn.Layer) -> nn.Layer:
    return Chain(_conv=conv, relu=nn.ReLU(), _pool=nn.MaxPool2D(3, 2))


class AlexNet(nn.Layer):
    """Five convolutions, and three linear layers if `num_classes` is positive."""

    def __init__(self, num_classes: int = 1000) -> None:
        super().__init__()
        self.num_classes = num_classes
        self._conv1, self._conv2 = _pooled(_conv(3, 64, 11, 4)), _pooled(_conv(64, 192, 5))
        self._conv3, self._conv4 = _conv(192, 384, 3), _conv(384, 256, 3)
        self._conv5 = _pooled(_conv(256, 256, 3))
        if num_classes > 0:
            start = evenly_within(features := 256 * 6 * 6)
            self._drop1, self._fc6 = scaling_dropout(0.5), nn.Linear(features, 4096, start, start)
            self._drop2, self._fc7 = scaling_dropout(0.5), nn.Linear(4096, 4096, start, start)
            self._fc8 = nn.Linear(4096, num_classes, start, start)

    def forward(self, inputs: Any) -> Any:
        x = self._conv2(self._conv1(inputs))
        x = self._conv5(relu(self._conv4(relu(self._conv3(x)))))
        if self.num_classes <= 0:
            return x
        x = relu(self._fc6(self._drop1(x.flatten(1))))
        return self._fc8(relu(self._fc7(self._drop2(x))))


def alexnet(pretrained: bool = False, **kwargs: Any) -> AlexNet:
    """For images of 224 by 224."""
    return built("alexnet", pretrained, AlexNet, **kwargs)

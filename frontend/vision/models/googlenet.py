"""GoogLeNet (Szegedy and others, 2015). Paddle's has no biases, and few activations."""

from __future__ import annotations

from typing import Any

from oarlock import nn
from oarlock._ops.joining import concat
from oarlock.nn.functional import relu
from oarlock.vision.models._parts import Chain, Classifier, evenly_within, scaling_dropout
from oarlock.vision.models._pretrained import variant

__all__ = ["GoogLeNet", "googlenet"]

# The channels of the 1 by 1 branch, before and after the 3 by 3 and the 5 by 5, and after pooling.
_PLAN = {
    "3a": (64, 96, 128, 16, 32, 32),
    "3b": (128, 128, 192, 32, 96, 64),
    "4a": (192, 96, 208, 16, 48, 64),
    "4b": (160, 112, 224, 24, 64, 64),
    "4c": (128, 128, 256, 24, 64, 64),
    "4d": (112, 144, 288, 32, 64, 64),
    "4e": (256, 160, 320, 32, 128, 128),
    "5a": (256, 160, 320, 32, 128, 128),
    "5b": (384, 192, 384, 48, 128, 128),
}


def _conv(inputs: int, outputs: int, size: int = 1, stride: int = 1) -> nn.Layer:
    return Chain(_conv=nn.Conv2D(inputs, outputs, size, stride, size // 2, bias_attr=False))


def _linear(inputs: int, outputs: int, fan: int = 1024) -> nn.Layer:
    return nn.Linear(inputs, outputs, evenly_within(fan / 3))


class _Inception(nn.Layer):
    def __init__(self, inputs: int, channels: tuple[int, ...]) -> None:
        super().__init__()
        one, before_three, three, before_five, five, pooled = channels
        self.outputs, self._conv1 = one + three + five + pooled, _conv(inputs, one)
        self._conv3r, self._conv3 = _conv(inputs, before_three), _conv(before_three, three, 3)
        self._conv5r, self._conv5 = _conv(inputs, before_five), _conv(before_five, five, 5)
        self._pool, self._convprj = nn.MaxPool2D(3, 1, 1), _conv(inputs, pooled)

    def forward(self, x: Any) -> Any:
        wide = self._conv3(self._conv3r(x)), self._conv5(self._conv5r(x))
        return relu(concat([self._conv1(x), *wide, self._convprj(self._pool(x))], 1))


class GoogLeNet(Classifier):
    """Gives the main result, and those of the two heads on its middle. For images of 224 by 224."""

    def __init__(self, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        self._conv, self._pool = _conv(3, 64, 7, 2), nn.MaxPool2D(3, 2)
        self._conv_1, self._conv_2 = _conv(64, 64), _conv(64, inputs := 192, 3)
        for name, channels in _PLAN.items():
            inputs = self.add_sublayer(f"_ince{name}", _Inception(inputs, channels)).outputs
        if with_pool:
            self._pool_5 = nn.AdaptiveAvgPool2D(1)
            self._pool_o1, self._pool_o2 = nn.AvgPool2D(5, 3), nn.AvgPool2D(5, 3)
        if num_classes > 0:
            self._drop, self._fc_out = scaling_dropout(0.4), _linear(1024, num_classes)
            self._conv_o1, self._fc_o1 = _conv(512, 128), _linear(1152, 1024, 2048)
            self._drop_o1, self._out1 = scaling_dropout(0.7), _linear(1024, num_classes)
            self._conv_o2, self._fc_o2 = _conv(528, 128), _linear(1152, 1024, 2048)
            self._drop_o2, self._out2 = scaling_dropout(0.7), _linear(1024, num_classes)

    def forward(self, inputs: Any) -> Any:
        x = self._pool(self._conv_2(self._conv_1(self._pool(self._conv(inputs)))))
        early = self._ince4a(self._pool(self._ince3b(self._ince3a(x))))
        late = self._ince4d(self._ince4c(self._ince4b(early)))
        x = self._ince5b(self._ince5a(self._pool(self._ince4e(late))))
        if self.with_pool:
            x, early, late = self._pool_5(x), self._pool_o1(early), self._pool_o2(late)
        if self.num_classes > 0:
            x = self._fc_out(self._drop(x).flatten(1))
            early = self._out1(self._drop_o1(relu(self._fc_o1(self._conv_o1(early).flatten(1)))))
            late = self._out2(self._drop_o2(self._fc_o2(self._conv_o2(late).flatten(1))))
        return x, early, late


googlenet = variant("googlenet", GoogLeNet)

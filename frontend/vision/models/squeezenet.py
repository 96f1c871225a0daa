"""SqueezeNet (Iandola and others, 2016)."""

from __future__ import annotations

from typing import Any

from oarlock import nn
from oarlock._ops.joining import concat
from oarlock.nn.functional import relu
from oarlock.vision.models._parts import Chain, Classifier, scaling_dropout
from oarlock.vision.models._pretrained import variant

__all__ = ["SqueezeNet", "squeezenet1_0", "squeezenet1_1"]

# By version: the first convolution's channels, size and padding, and the modules that are pooled.
_VERSIONS = {"1.0": (96, 7, 0, (3, 7)), "1.1": (64, 3, 1, (2, 4))}
_SQUEEZED = 16, 16, 32, 32, 48, 48, 64, 64


def _conv(inputs: int, outputs: int, size: int) -> nn.Layer:
    return Chain(_conv=nn.Conv2D(inputs, outputs, size, padding=size // 2), relu=nn.ReLU())


class _Fire(nn.Layer):
    def __init__(self, inputs: int, few: int) -> None:
        super().__init__()
        self._conv = _conv(inputs, few, 1)
        self._conv_path1, self._conv_path2 = _conv(few, 4 * few, 1), _conv(few, 4 * few, 3)

    def forward(self, x: Any) -> Any:
        x = self._conv(x)
        return concat([self._conv_path1(x), self._conv_path2(x)], 1)


class SqueezeNet(Classifier):
    """Eight fire modules. Version "1.1" pools earlier than "1.0". Scores come before pooling."""

    def __init__(self, version: str, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        self._require("version", version, _VERSIONS)
        self.version, (inputs, size, padding, self._pooled) = version, _VERSIONS[version]
        self._conv, self._pool = nn.Conv2D(3, inputs, size, 2, padding), nn.MaxPool2D(3, 2)
        for k, few in enumerate(_SQUEEZED, 1):
            self.add_sublayer(f"_conv{k}", _Fire(inputs, few))
            inputs = 8 * few
        if num_classes > 0:
            self._drop, self._conv9 = scaling_dropout(0.5), nn.Conv2D(inputs, num_classes, 1)
        if with_pool:
            self._avg_pool = nn.AdaptiveAvgPool2D(1)

    def forward(self, inputs: Any) -> Any:
        x = self._pool(relu(self._conv(inputs)))
        for k in range(1, len(_SQUEEZED) + 1):
            x = getattr(self, f"_conv{k}")(x)
            x = self._pool(x) if k in self._pooled else x
        x = self._conv9(self._drop(x)) if self.num_classes > 0 else x
        return self._avg_pool(relu(x)).flatten(1) if self.with_pool else x


squeezenet1_0 = variant("squeezenet1_0", SqueezeNet, "1.0")
squeezenet1_1 = variant("squeezenet1_1", SqueezeNet, "1.1")

"""Inception v3 (Szegedy and others, 2016), without the head on its middle."""

from __future__ import annotations

from typing import Any

from oarlock import nn
from oarlock._layers.blocks import ConvNormActivation
from oarlock._ops.joining import concat
from oarlock.vision.models._parts import Chain, Classifier, evenly_within, scaling_dropout
from oarlock.vision.models._pretrained import variant

__all__ = ["InceptionV3", "inception_v3"]

# A convolution is a name, channels, a kernel size, and maybe a stride. A step is a pooling layer,
# a convolution, or a list of convolutions that stand side by side.
_Branch = list[Any]


def _conv(inputs: int, outputs: int, size: Any, stride: int = 1) -> nn.Layer:
    """Without a stride it keeps the image's size."""
    padding = [k // 2 for k in size] if isinstance(size, tuple) else size // 2
    return ConvNormActivation(inputs, outputs, size, stride, padding if stride == 1 else 0)


class _Mixed(nn.Layer):
    """Joins the channels of its branches."""

    def __init__(self, inputs: int, branches: list[_Branch]) -> None:
        super().__init__()
        self.outputs, self._branches = 0, []
        for branch in branches:
            channels, steps = inputs, []
            for step in branch:
                if isinstance(step, nn.Layer):
                    layers = {"branch_pool": step}
                else:
                    convs = step if isinstance(step, list) else [step]
                    layers = {f"branch{name}": _conv(channels, *rest) for name, *rest in convs}
                    channels = sum(conv[1] for conv in convs)
                for name, layer in layers.items():
                    self.add_sublayer(name, layer)
                steps.append(list(layers))
            self.outputs += channels
            self._branches.append(steps)

    def forward(self, x: Any) -> Any:
        ends = []
        for steps in self._branches:
            found = [x]
            for names in steps:
                found = [getattr(self, name)(found[0]) for name in names]
            ends += found
        return concat(ends, 1)


def _numbered(name: str, *convs: tuple[Any, ...]) -> _Branch:
    return [(f"{name}_{k}", *conv) for k, conv in enumerate(convs, 1)]


def _averaged(channels: int) -> _Branch:
    return [nn.AvgPool2D(3, 1, 1, exclusive=False), ("_pool_conv", channels, 1)]


def _on_35(pooled: int) -> list[_Branch]:
    """Like the others, it is named after the side of its grid."""
    five = _numbered("5x5", (48, 1), (64, 5))
    double = _numbered("3x3dbl", (64, 1), (96, 3), (96, 3))
    return [[("1x1", 64, 1)], five, double, _averaged(pooled)]


def _to_17() -> list[_Branch]:
    double = _numbered("3x3dbl", (64, 1), (96, 3), (96, 3, 2))
    return [[("3x3", 384, 3, 2)], double, [nn.MaxPool2D(3, 2)]]


def _on_17(inner: int) -> list[_Branch]:
    squeeze, row, column = (inner, 1), (inner, (1, 7)), (inner, (7, 1))
    single = _numbered("7x7", squeeze, row, (192, (7, 1)))
    double = _numbered("7x7dbl", squeeze, column, row, column, (192, (1, 7)))
    return [[("1x1", 192, 1)], single, double, _averaged(192)]


def _to_8() -> list[_Branch]:
    long = _numbered("7x7x3", (192, 1), (192, (1, 7)), (192, (7, 1)), (192, 3, 2))
    return [_numbered("3x3", (192, 1), (320, 3, 2)), long, [nn.MaxPool2D(3, 2)]]


def _on_8() -> list[_Branch]:
    def fork(name: str) -> list[Any]:
        return [(f"{name}a", 384, (1, 3)), (f"{name}b", 384, (3, 1))]

    single = [*_numbered("3x3", (384, 1)), fork("3x3_2")]
    double = [*_numbered("3x3dbl", (448, 1), (384, 3)), fork("3x3dbl_3")]
    return [[("1x1", 320, 1)], single, double, _averaged(192)]


class InceptionV3(Classifier):
    """Eleven mixed blocks. It is meant for images of 299 by 299, and needs 75 by 75."""

    def __init__(self, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        self.inception_stem = Chain(
            conv_1a_3x3=_conv(3, 32, 3, 2),
            conv_2a_3x3=ConvNormActivation(32, 32, 3, padding=0),
            conv_2b_3x3=_conv(32, 64, 3),
            max_pool=nn.MaxPool2D(3, 2),
            conv_3b_1x1=_conv(64, 80, 1),
            conv_4a_3x3=ConvNormActivation(80, channels := 192, 3, padding=0),
            last_pool=nn.MaxPool2D(3, 2),
        )
        self.inception_block_list = nn.LayerList()
        plan = [*map(_on_35, (32, 64, 64)), _to_17(), *map(_on_17, (128, 160, 160, 192))]
        for branches in [*plan, _to_8(), _on_8(), _on_8()]:
            self.inception_block_list.append(block := _Mixed(channels, branches))
            channels = block.outputs
        if with_pool:
            self.avg_pool = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.dropout = scaling_dropout(0.2)
            self.fc = nn.Linear(channels, num_classes, evenly_within(channels))

    def forward(self, x: Any) -> Any:
        x = self.inception_stem(x)
        for block in self.inception_block_list:
            x = block(x)
        x = self.avg_pool(x) if self.with_pool else x
        return self.fc(self.dropout(x.flatten(1))) if self.num_classes > 0 else x


inception_v3 = variant("inception_v3", InceptionV3)

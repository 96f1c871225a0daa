"""ResNet (He and others, 2016), with ResNeXt's groups and Wide ResNet's widths."""

from __future__ import annotations

from typing import Any

from oarlock import nn
from oarlock._core.lines import error
from oarlock.vision.models._parts import Classifier
from oarlock.vision.models._pretrained import variant

__all__ = [
    "ResNet", "resnet18", "resnet34", "resnet50", "resnet101", "resnet152", "resnext50_32x4d",
    "resnext50_64x4d", "resnext101_32x4d", "resnext101_64x4d", "resnext152_32x4d",
    "resnext152_64x4d", "wide_resnet50_2", "wide_resnet101_2",
]  # fmt: skip

_REPEATS = {
    18: (2, 2, 2, 2), 34: (3, 4, 6, 3), 50: (3, 4, 6, 3), 101: (3, 4, 23, 3), 152: (3, 8, 36, 3),
}  # fmt: skip


def _conv(
    inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1, dilation: int = 1
) -> nn.Layer:
    padding = size // 2 * dilation
    return nn.Conv2D(inputs, outputs, size, stride, padding, dilation, groups, bias_attr=False)


class BasicBlock(nn.Layer):
    """Two convolutions of 3 by 3, added to the input or to its `downsample`."""

    expansion = 1

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: Any = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: Any = None,
    ) -> None:
        super().__init__()
        if (groups, base_width, dilation) != (1, 64, 1):
            text = "groups, widths and dilation need a BottleneckBlock"
            raise error(NotImplementedError, "BasicBlock", text)
        norm = norm_layer or nn.BatchNorm2D
        self.conv1, self.bn1 = _conv(inplanes, planes, 3, stride), norm(planes)
        self.relu = nn.ReLU()
        self.conv2, self.bn2 = _conv(planes, planes, 3), norm(planes)
        self.downsample, self.stride = downsample, stride

    def forward(self, x: Any) -> Any:
        y = self.bn2(self.conv2(self.relu(self.bn1(self.conv1(x)))))
        return self.relu(y + (x if self.downsample is None else self.downsample(x)))


class BottleneckBlock(nn.Layer):
    """A convolution of 3 by 3, which has the stride, between two of 1 by 1."""

    expansion = 4

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: Any = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: Any = None,
    ) -> None:
        super().__init__()
        norm, inner = norm_layer or nn.BatchNorm2D, int(planes * base_width / 64) * groups
        outputs = planes * self.expansion
        self.conv1, self.bn1 = _conv(inplanes, inner, 1), norm(inner)
        self.conv2, self.bn2 = _conv(inner, inner, 3, stride, groups, dilation), norm(inner)
        self.conv3, self.bn3 = _conv(inner, outputs, 1), norm(outputs)
        self.relu, self.downsample, self.stride = nn.ReLU(), downsample, stride

    def forward(self, x: Any) -> Any:
        y = self.relu(self.bn1(self.conv1(x)))
        y = self.bn3(self.conv3(self.relu(self.bn2(self.conv2(y)))))
        return self.relu(y + (x if self.downsample is None else self.downsample(x)))


class ResNet(Classifier):
    """Four stages of `block`. In the first, each of the `groups` has `width` channels."""

    def __init__(
        self,
        block: Any,
        depth: int = 50,
        width: int = 64,
        num_classes: int = 1000,
        with_pool: bool = True,
        groups: int = 1,
    ) -> None:
        super().__init__(num_classes, with_pool)
        self._require("depth", depth, _REPEATS)
        self.groups, self.base_width, self.inplanes = groups, width, 64
        self.conv1, self.bn1 = _conv(3, 64, 7, 2), nn.BatchNorm2D(64)
        self.relu, self.maxpool = nn.ReLU(), nn.MaxPool2D(3, 2, 1)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            self._make_layer(block, 64 << k, count, 2 if k else 1)
            for k, count in enumerate(_REPEATS[depth])
        )
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D((1, 1))
        if num_classes > 0:
            self.fc = nn.Linear(self.inplanes, num_classes)

    def _make_layer(self, block: Any, planes: int, blocks: int, stride: int = 1) -> nn.Layer:
        inputs, outputs, shortcut = self.inplanes, planes * block.expansion, None
        if (stride, inputs) != (1, outputs):
            shortcut = nn.Sequential(_conv(inputs, outputs, 1, stride), nn.BatchNorm2D(outputs))
        self.inplanes = outputs
        shared = {"groups": self.groups, "base_width": self.base_width}
        first = block(inputs, planes, stride, shortcut, **shared)
        return nn.Sequential(first, *(block(outputs, planes, **shared) for _ in range(1, blocks)))

    def forward(self, x: Any) -> Any:
        x = self.maxpool(self.relu(self.bn1(self.conv1(x))))
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        x = self.avgpool(x) if self.with_pool else x
        return self.fc(x.flatten(1)) if self.num_classes > 0 else x


resnet18 = variant("resnet18", ResNet, BasicBlock, 18)
resnet34 = variant("resnet34", ResNet, BasicBlock, 34)
resnet50 = variant("resnet50", ResNet, BottleneckBlock, 50)
resnet101 = variant("resnet101", ResNet, BottleneckBlock, 101)
resnet152 = variant("resnet152", ResNet, BottleneckBlock, 152)
resnext50_32x4d = variant("resnext50_32x4d", ResNet, BottleneckBlock, 50, 4, groups=32)
resnext50_64x4d = variant("resnext50_64x4d", ResNet, BottleneckBlock, 50, 4, groups=64)
resnext101_32x4d = variant("resnext101_32x4d", ResNet, BottleneckBlock, 101, 4, groups=32)
resnext101_64x4d = variant("resnext101_64x4d", ResNet, BottleneckBlock, 101, 4, groups=64)
resnext152_32x4d = variant("resnext152_32x4d", ResNet, BottleneckBlock, 152, 4, groups=32)
resnext152_64x4d = variant("resnext152_64x4d", ResNet, BottleneckBlock, 152, 4, groups=64)
wide_resnet50_2 = variant("wide_resnet50_2", ResNet, BottleneckBlock, 50, 128)
wide_resnet101_2 = variant("wide_resnet101_2", ResNet, BottleneckBlock, 101, 128)

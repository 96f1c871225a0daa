"""DenseNet (Huang and others, 2017)."""

from __future__ import annotations

from typing import Any

from oarlock import nn
from oarlock._ops.joining import concat
from oarlock.vision.models._parts import Chain, Classifier, evenly_within, scaling_dropout
from oarlock.vision.models._pretrained import variant

__all__ = ["DenseNet", "densenet121", "densenet161", "densenet169", "densenet201", "densenet264"]

# By depth: the channels that each layer adds, and the layers of each block.
_PLANS = {
    121: (32, (6, 12, 24, 16)),
    161: (48, (6, 12, 36, 24)),
    169: (32, (6, 12, 32, 32)),
    201: (32, (6, 12, 48, 32)),
    264: (32, (6, 12, 64, 48)),
}


def _preactivated(inputs: int, outputs: int, size: int) -> nn.Layer:
    norm = nn.BatchNorm(inputs, act="relu")
    conv = nn.Conv2D(inputs, outputs, size, padding=size // 2, bias_attr=False)
    return Chain(_batch_norm=norm, _conv=conv)


class _Growth(Chain):
    """Joins new channels to those that it is given."""

    def __init__(self, inputs: int, inner: int, added: int, dropout: float) -> None:
        super().__init__()
        self.bn_ac_func1 = _preactivated(inputs, inner, 1)
        self.bn_ac_func2 = _preactivated(inner, added, 3)
        if dropout:
            self.dropout_func = scaling_dropout(dropout)

    def forward(self, x: Any) -> Any:
        return concat([x, super().forward(x)], 1)


class DenseNet(Classifier):
    """Four dense blocks. A layer's bottleneck has `bn_size` times the channels that it adds."""

    def __init__(
        self,
        layers: int = 121,
        bn_size: int = 4,
        dropout: float = 0.0,
        num_classes: int = 1000,
        with_pool: bool = True,
    ) -> None:
        super().__init__(num_classes, with_pool)
        self._require("layers", layers, _PLANS)
        added, counts = _PLANS[layers]
        channels = 2 * added
        stem = nn.Conv2D(3, channels, 7, 2, 3, bias_attr=False)
        self.conv1_func = Chain(_conv=stem, _batch_norm=nn.BatchNorm(channels, act="relu"))
        self.pool2d_max = nn.MaxPool2D(3, 2, 1)
        for stage, count in enumerate(counts, 2):
            block = self.add_sublayer(f"db_conv_{stage}", Chain())
            for k in range(1, count + 1):
                growth = _Growth(channels, bn_size * added, added, dropout)
                block.add_sublayer(f"conv{stage}_{k}", growth)
                channels += added
            if stage < 5:
                halving = _preactivated(channels, channels := channels // 2, 1)
                transition = Chain(conv_ac_func=halving, pool2d_avg=nn.AvgPool2D(2, 2))
                self.add_sublayer(f"tr_conv{stage}_blk", transition)
        self.batch_norm = nn.BatchNorm(channels, act="relu")
        self._trunk = list(self._sub_layers)
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.out = nn.Linear(channels, num_classes, evenly_within(channels))

    def forward(self, input: Any) -> Any:
        x = input
        for name in self._trunk:
            x = getattr(self, name)(x)
        x = self.pool2d_avg(x) if self.with_pool else x
        return self.out(x.flatten(1)) if self.num_classes > 0 else x


densenet121, densenet161, densenet169, densenet201, densenet264 = (
    variant(f"densenet{depth}", DenseNet, depth) for depth in _PLANS
)

"""What the families share. A sublayer's name is a key of Paddle's checkpoints, so it is fixed."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import Any

from oarlock import nn
from oarlock._core.lines import error
from oarlock._layers.initializers import Uniform


class Classifier(nn.Layer):
    """Features, their pooling if `with_pool`, and scores if `num_classes` is positive."""

    def __init__(self, num_classes: int, with_pool: bool) -> None:
        super().__init__()
        self.num_classes, self.with_pool = num_classes, with_pool

    def _require(
        self, name: str, value: Any, known: Collection[Any], kind: type[Exception] = AssertionError
    ) -> None:
        if value not in known:
            text = f"{name} must be one of {list(known)}, but is {value!r}"
            raise error(kind, type(self).__name__, text)


class Chain(nn.Layer):
    """Calls its sublayers in the order in which they were set."""

    def __init__(self, **layers: nn.Layer) -> None:
        super().__init__()
        for name, layer in layers.items():
            self.add_sublayer(name, layer)

    def forward(self, x: Any) -> Any:
        for layer in self._sub_layers.values():
            x = layer(x)
        return x


def evenly_within(inputs: float) -> Uniform:
    return Uniform(-1 / math.sqrt(inputs), 1 / math.sqrt(inputs))


def scaling_dropout(p: float) -> nn.Layer:
    """As first published: the survivors are not scaled in training, but everything is after it."""
    return nn.Dropout(p, mode="downscale_in_infer")


def in_eights(channels: float) -> int:
    """The nearest multiple of 8 that loses at most a tenth."""
    nearest = max(8, int(channels + 4) // 8 * 8)
    return nearest + 8 if nearest < 0.9 * channels else nearest

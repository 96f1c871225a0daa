"""VGG (Simonyan and Zisserman, 2015)."""

from __future__ import annotations

from typing import Any

from oarlock import nn
from oarlock.vision.models._parts import Classifier
from oarlock.vision.models._pretrained import built

__all__ = ["VGG", "vgg11", "vgg13", "vgg16", "vgg19"]

_WIDTHS = 64, 128, 256, 512, 512
_REPEATS = {11: (1, 1, 2, 2, 2), 13: (2, 2, 2, 2, 2), 16: (2, 2, 3, 3, 3), 19: (2, 2, 4, 4, 4)}


class VGG(Classifier):
    """The layer `features`, which gives 512 channels, and then three linear layers."""

    def __init__(self, features: nn.Layer, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        self.features = features
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D((7, 7))
        if num_classes > 0:
            self.classifier = nn.Sequential(
                *(nn.Linear(512 * 7 * 7, 4096), nn.ReLU(), nn.Dropout()),
                *(nn.Linear(4096, 4096), nn.ReLU(), nn.Dropout()),
                nn.Linear(4096, num_classes),
            )

    def forward(self, x: Any) -> Any:
        x = self.features(x)
        x = self.avgpool(x) if self.with_pool else x
        return self.classifier(x.flatten(1)) if self.num_classes > 0 else x


def make_layers(cfg: list[Any], batch_norm: bool = False) -> nn.Sequential:
    """A convolution for each number of channels in `cfg`, and max pooling for each "M"."""
    layers, inputs = [], 3
    for item in cfg:
        if item == "M":
            layers.append(nn.MaxPool2D(2, 2))
        else:
            layers.append(nn.Conv2D(inputs, item, 3, padding=1))
            layers += [nn.BatchNorm2D(item), nn.ReLU()] if batch_norm else [nn.ReLU()]
            inputs = item
    return nn.Sequential(*layers)


def _of_depth(depth: int) -> Any:
    stages = zip(_WIDTHS, _REPEATS[depth], strict=True)
    plan = [item for width, count in stages for item in [*[width] * count, "M"]]

    def make(pretrained: bool = False, batch_norm: bool = False, **kwargs: Any) -> VGG:
        name = f"vgg{depth}_bn" if batch_norm else f"vgg{depth}"
        return built(name, pretrained, VGG, make_layers(plan, batch_norm), **kwargs)

    make.__name__ = make.__qualname__ = f"vgg{depth}"
    make.__doc__ = f"`VGG` with {depth} layers that have weights."
    return make


vgg11, vgg13, vgg16, vgg19 = map(_of_depth, _REPEATS)

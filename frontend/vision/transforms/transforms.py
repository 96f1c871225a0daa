"""`paddle.vision.transforms.transforms`: the classes."""

from oarlock.vision.transforms._base import BaseTransform, Compose
from oarlock.vision.transforms._fixed import (
    CenterCrop,
    Grayscale,
    Normalize,
    Pad,
    Resize,
    ToTensor,
    Transpose,
)
from oarlock.vision.transforms._jitter import (
    BrightnessTransform,
    ColorJitter,
    ContrastTransform,
    HueTransform,
    SaturationTransform,
)
from oarlock.vision.transforms._motions import (
    RandomAffine,
    RandomHorizontalFlip,
    RandomPerspective,
    RandomRotation,
    RandomVerticalFlip,
)
from oarlock.vision.transforms._regions import RandomCrop, RandomErasing, RandomResizedCrop

__all__ = [
    "BaseTransform", "Compose", "Resize", "RandomResizedCrop", "CenterCrop", "RandomHorizontalFlip",
    "RandomVerticalFlip", "Transpose", "Normalize", "BrightnessTransform", "SaturationTransform",
    "ContrastTransform", "HueTransform", "ColorJitter", "RandomCrop", "Pad", "RandomAffine",
    "RandomRotation", "RandomPerspective", "Grayscale", "ToTensor", "RandomErasing",
]  # fmt: skip

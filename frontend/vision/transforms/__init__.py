"""`paddle.vision.transforms`."""

# ruff: noqa: F403
from oarlock.vision.transforms import functional, transforms
from oarlock.vision.transforms.functional import *
from oarlock.vision.transforms.transforms import *

__all__ = [*transforms.__all__, *functional.__all__]

"""`paddle.vision.transforms`."""

# ruff: noqa: F403
from oarlock._lazy import on_demand as _on_demand
from oarlock.vision.transforms import functional, transforms
from oarlock.vision.transforms.functional import *
from oarlock.vision.transforms.transforms import *

__all__ = [*transforms.__all__, *functional.__all__]

__getattr__, __dir__ = _on_demand(__name__)

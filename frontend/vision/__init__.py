"""`paddle.vision`, which also has the names of its datasets, models and transforms."""

# ruff: noqa: F403
from oarlock._lazy import on_demand as _on_demand
from oarlock.vision.datasets import *
from oarlock.vision.image import get_image_backend, image_load, set_image_backend
from oarlock.vision.models import *
from oarlock.vision.transforms import *

__all__ = ["set_image_backend", "get_image_backend", "image_load"]

__getattr__, __dir__ = _on_demand(__name__)

"""`paddle.callbacks`."""

from oarlock.callbacks._base import Callback, LRScheduler, ModelCheckpoint
from oarlock.callbacks._dashboards import VisualDL, WandbCallback
from oarlock.callbacks._progress import ProgBarLogger
from oarlock.callbacks._watchers import EarlyStopping, ReduceLROnPlateau

__all__ = [
    "Callback", "EarlyStopping", "LRScheduler", "ModelCheckpoint", "ProgBarLogger",
    "ReduceLROnPlateau", "VisualDL", "WandbCallback",
]  # fmt: skip

"""`paddle.io.dataloader`."""

from oarlock import io as _io
from oarlock._lazy import on_demand as _on_demand
from oarlock.io.dataloader import collate

__all__ = ["collate"]

__getattr__, __dir__ = _on_demand(__name__, **dict.fromkeys(_io.__all__, "oarlock.io"))

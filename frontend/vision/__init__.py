"""`paddle.vision`."""

from oarlock._lazy import on_demand as _on_demand

__all__ = ["ops"]

__getattr__, __dir__ = _on_demand(__name__)

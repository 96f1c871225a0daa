"""`paddle.utils`."""

from oarlock._lazy import on_demand as _on_demand
from oarlock.utils import unique_name

__all__ = ["unique_name"]

__getattr__, __dir__ = _on_demand(__name__)

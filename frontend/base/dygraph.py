"""`paddle.base.dygraph`."""

from oarlock._core.modes import dygraph_guard as guard
from oarlock._core.state import in_dynamic_mode as enabled
from oarlock._eager.autograd import no_grad
from oarlock._lazy import on_demand as _on_demand
from oarlock.autograd import grad

__all__ = ["enabled", "grad", "guard", "no_grad"]

__getattr__, __dir__ = _on_demand(__name__)

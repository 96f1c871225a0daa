"""`paddle.base.dygraph`."""

from oarlock._core.modes import dygraph_guard as guard
from oarlock._eager.autograd import no_grad
from oarlock.autograd import grad

__all__ = ["grad", "guard", "no_grad"]

"""`paddle.framework`."""

# ruff: noqa: F401, F403
from oarlock._core.dtypes import get_default_dtype, set_default_dtype
from oarlock._core.modes import disable_static, enable_static
from oarlock._core.randomness import seed
from oarlock._core.state import in_dynamic_mode
from oarlock._eager.autograd import no_grad
from oarlock._lazy import on_demand as _on_demand
from oarlock.autograd import grad
from oarlock.base import CPUPlace, CUDAPinnedPlace, CUDAPlace, ParamAttr, core
from oarlock.base.framework import *
from oarlock.base.framework import _current_expected_place, _current_expected_place_

__all__ = [name for name in globals() if not name.startswith("_")]

_FILES = "oarlock._formats.checkpoints"
__getattr__, __dir__ = _on_demand(__name__, load=_FILES, save=_FILES)

"""`paddle.framework`."""

from oarlock._core.dtypes import get_default_dtype, set_default_dtype
from oarlock._core.state import in_dynamic_mode, in_pir_mode
from oarlock._lazy import on_demand as _on_demand
from oarlock.base import CPUPlace, CUDAPlace, ParamAttr, core

__all__ = [
    "CPUPlace", "CUDAPlace", "ParamAttr", "core", "get_default_dtype", "in_dynamic_mode",
    "in_pir_mode", "set_default_dtype",
]  # fmt: skip

__getattr__, __dir__ = _on_demand(__name__)

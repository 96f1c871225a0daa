"""`paddle.amp`: training in mixed precision."""

from oarlock._lazy import on_demand as _on_demand
from oarlock.amp._casting import (
    auto_cast,
    autocast,
    get_autocast_dtype,
    is_autocast_enabled,
    is_float16_supported,
)
from oarlock.amp._decorating import decorate
from oarlock.amp._lists import black_list, white_list
from oarlock.amp._scaler import AmpScaler, GradScaler

amp_guard, amp_decorate, is_bfloat16_supported = auto_cast, decorate, is_float16_supported
get_autocast_cpu_dtype = get_autocast_gpu_dtype = get_autocast_dtype

__all__ = [
    "AmpScaler", "GradScaler", "amp_decorate", "amp_guard", "auto_cast", "autocast", "black_list",
    "decorate", "get_autocast_cpu_dtype", "get_autocast_dtype", "get_autocast_gpu_dtype",
    "is_autocast_enabled", "is_bfloat16_supported", "is_float16_supported", "white_list",
]  # fmt: skip

__getattr__, __dir__ = _on_demand(__name__)

"""`paddle.device`. A call of it, as in `paddle.device("cuda", 1)`, gives a device's name."""

# ruff: noqa: F401, F403
from typing import Any as _Any

import oarlock.device.cuda as cuda
from oarlock._core import places as _places
from oarlock._core.places import DeviceName as Device
from oarlock._core.places import (
    get_device,
    is_compiled_with_cinn,
    is_compiled_with_cuda,
    is_compiled_with_custom_device,
    is_compiled_with_distribute,
    is_compiled_with_ipu,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
    set_device,
)
from oarlock._core.state import process as _process
from oarlock._lazy import make_callable as _make_callable
from oarlock._lazy import on_demand as _on_demand
from oarlock._ops.constructors import TYPED as _TYPED
from oarlock._out_of_scope import stand_in as _stand_in
from oarlock.device._gpus import *
from oarlock.device._seeds import *
from oarlock.device._streams import *
from oarlock.runtime.gpu import devices as _devices

IPUPlace, XPUPlace = _stand_in("oarlock.IPUPlace"), _stand_in("oarlock.XPUPlace")
is_available = is_compiled_with_cuda
globals().update(_TYPED)


def device_guard(device: _Any) -> _Any:
    """A context in which that is the current device. A negative number changes nothing."""
    is_current = device is None or (isinstance(device, int) and device < 0)
    return Device(get_device() if is_current else device)


def device(device: _Any = None) -> _Any:
    """`device_guard`."""
    return device_guard(device)


def get_default_device() -> Device:
    return _places.device_name(_process.gpu)


def set_default_device(device: _Any = None) -> None:
    set_device(Device("cpu" if device is None else device))


def current_device() -> int:
    return _places.current_place().gpu_device_id()


def get_available_device() -> list[str]:
    """The GPUs."""
    return [f"gpu:{gpu.number}" for gpu in _devices.usable()]


def get_all_device_type() -> list[str]:
    return ["gpu"] if is_available() else []


def get_all_custom_device_type() -> list[str]:
    return []


get_available_custom_device = get_all_custom_device_type


def get_cudnn_version() -> None:
    """Oarlock generates its own kernels, and has no cuDNN."""


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Whether there is a GPU, as in Paddle. The CPU takes bfloat16 too."""
    return is_available()


def is_current_stream_capturing() -> bool:
    return False


def ipc_collect() -> None:
    """No memory is ever shared with another process, so none is left to collect."""


__all__ = [name for name in globals() if not name.startswith("_")]

__getattr__, __dir__ = _on_demand(__name__)
_make_callable(__name__, Device)

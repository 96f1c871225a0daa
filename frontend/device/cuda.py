"""`paddle.device.cuda`."""

# ruff: noqa: F401, F403
from typing import Any as _Any

from oarlock._core.places import some_gpu as _some_gpu
from oarlock.device._gpus import *
from oarlock.device._seeds import *
from oarlock.device._streams import Event, Stream, current_stream, stream_guard


def synchronize(device: _Any = None) -> None:
    _some_gpu(device, "synchronize").synchronize()


__all__ = [name for name in globals() if not name.startswith("_")]

"""`paddle.distributed`: the answers for one process. All else is out of scope."""

import os as _os
from typing import Any as _Any

from oarlock._core.lines import error as _error
from oarlock._core.places import place_of as _place_of
from oarlock._core.state import process as _process
from oarlock._out_of_scope import stand_ins as _stand_ins

__all__ = [
    "ParallelEnv", "get_rank", "get_world_size", "init_parallel_env", "is_available",
    "is_initialized",
]  # fmt: skip


def get_world_size(group: _Any = None) -> int:
    """1. As one of several that a launcher started, it would train alone and not know."""
    if (count := _os.environ.get("PADDLE_TRAINERS_NUM", "1")).strip() not in ("", "1"):
        text = f"PADDLE_TRAINERS_NUM is {count!r}, but several processes are out of scope"
        raise _error(NotImplementedError, "paddle.distributed", text)
    return 1


def get_rank(group: _Any = None) -> int:
    return get_world_size() - 1


def init_parallel_env(nccl_config: _Any = None) -> None:
    """One process needs no setting up."""
    get_world_size()


def is_available() -> bool:
    return False


is_initialized = is_available


class ParallelEnv:
    def __init__(self) -> None:
        self.rank = self.local_rank = get_rank()
        self.world_size = self.nranks = get_world_size()
        self.device_id = self.dev_id = _place_of(_process.gpu).gpu_device_id()
        self.device_type, self.nrings = "", 1
        self.current_endpoint, self.trainer_endpoints = "", [""]


__getattr__ = _stand_ins(__name__)

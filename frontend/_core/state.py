"""The modes that change what a call does."""

from __future__ import annotations

import threading
from typing import Any

from oarlock.dialects.dtypes import DType
from oarlock.runtime.gpu.devices import Device


class _Process:
    dynamic = True
    default_dtype = DType.FLOAT32
    gpu: Device | None = None  # where new tensors are made

    def __init__(self) -> None:
        # By thread, what `auto_cast` does to calls. Every call tests this, which is quicker than
        # reading a thread-local.
        self.casts: dict[int, Any] = {}


class _Thread(threading.local):
    grad_enabled = True
    tracing = False  # inside a Paddle function, whose calls of others are plain calls
    capture: Any = None  # inside `to_static`, what notes the calls
    convert: Any = None  # inside `to_static`, what rewrites a function's control flow
    adopt: Any = None  # inside `jit.save`, what gives a Variable for an eager tensor
    saving: tuple[Any, ...] = ()  # the pairs of `saved_tensors_hooks`


process, thread = _Process(), _Thread()


def in_dynamic_mode() -> bool:
    return process.dynamic


def in_pir_mode() -> bool:
    """Static mode, under the name of Paddle's IR."""
    return not process.dynamic


def rewritten(function: Any) -> Any:
    """A user's function, as Oarlock has to call it inside `to_static`."""
    return function if thread.convert is None else thread.convert(function)


def catch_up(reason: str) -> None:
    """Inside `to_static`, runs the calls that have been noted."""
    if thread.capture is not None:
        thread.capture.split(reason)


class casting:
    """For a while, this thread's calls go through a policy of `auto_cast`, or through none."""

    def __init__(self, policy: Any) -> None:
        self._other = policy

    def _swap(self, *exception: object) -> None:
        own = threading.get_ident()
        policy, self._other = self._other, process.casts.pop(own, None)
        if policy is not None:
            process.casts[own] = policy

    __enter__ = __exit__ = _swap

"""Starts the native thread pool, whose code comes with every artifact."""

from __future__ import annotations

import ctypes
import os
from typing import Any

import numpy as np

from oarlock.runtime import buffers
from oarlock.runtime.linking import LLVM_LOCK, link
from oarlock.runtime.log import whole_number

# Word positions in the pool's state, as `compiler/cpu/pool.ll` declares it.
_THREADS, _MUTEX, _CONDITION, _SHARES, _SHARE = 3, 32, 48, 64, 16


def _usable_cpus() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Pool:
    """The workers hold no Python state and never end, so their code and state are never freed."""

    def __init__(self, code: bytes) -> None:
        self.threads = whole_number("OARLOCK_NUM_THREADS", _usable_cpus(), 1, 1024)
        self._library = link(code, "oarlock_launch", "oarlock_worker")
        self._library.detach()
        self.launch: int = self._library["oarlock_launch"]
        self._state = buffers.empty((_SHARES + _SHARE * self.threads,), np.dtype(np.int64))
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._state))
        self.address = buffers.address(self._state)
        self.start()

    def start(self) -> None:
        """Also after a fork, which leaves the child without the workers."""

        def word(position: int) -> Any:
            return ctypes.c_void_p(self.address + 8 * position)

        self._state[:] = 0
        self._state[_THREADS] = self.threads
        libc = ctypes.CDLL(None)
        libc.pthread_mutex_init(word(_MUTEX), None)
        libc.pthread_cond_init(word(_CONDITION), None)
        worker, thread = ctypes.c_void_p(self._library["oarlock_worker"]), ctypes.c_void_p()
        for _ in range(self.threads - 1):
            # If the system refuses a thread, the others take over its share.
            libc.pthread_create(ctypes.byref(thread), None, worker, word(0))


_pool: Pool | None = None


def pool(code: bytes) -> Pool:
    global _pool
    with LLVM_LOCK:
        if _pool is None:
            _pool = Pool(code)
            os.register_at_fork(after_in_child=_pool.start)
        return _pool

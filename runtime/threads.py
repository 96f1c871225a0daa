"""Starts the native thread pool, whose code comes with every artifact.

A process has one pool, and narrower ones for callers that ask for fewer threads. A program relies
only on how `oarlock_launch` is called, so the code that came first serves them all, whichever
release compiled it.
"""

from __future__ import annotations

import ctypes
import os
from typing import Any, NamedTuple

import numpy as np

from oarlock.runtime import buffers
from oarlock.runtime.linking import LLVM_LOCK, link
from oarlock.runtime.log import whole_number


class Layout(NamedTuple):
    """Positions in a pool's state, and the length of each thread's share, in 64-bit words."""

    threads: int
    mutex: int
    condition: int
    shares: int
    share: int


LAYOUT = Layout(3, 32, 48, 64, 16)  # as `compiler/cpu/pool.ll` declares it


def thread_count() -> int:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return whole_number("OARLOCK_NUM_THREADS", cpus or 1, 1, 1024)


class Pool:
    """The workers hold no Python state and never end, so their code and state are never freed."""

    def __init__(self, library: Any, layout: Layout, threads: int) -> None:
        self._library, self._layout, self.threads = library, layout, threads
        self.launch: int = library["oarlock_launch"]
        words = layout.shares + layout.share * threads
        self._state = buffers.empty((words,), np.dtype(np.int64))
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._state))
        self.address = buffers.address(self._state)
        self._narrower: dict[int, list[Pool]] = {}
        self.start()
        os.register_at_fork(after_in_child=self.start)

    def narrowed(self, threads: int) -> Pool:
        """A pool of at most that many threads.

        A pool helps one caller at a time. So callers get pools of their own for as long as those
        together have no more threads than this one, and then share them in turn.
        """
        if threads >= self.threads:
            return self
        with LLVM_LOCK:
            pools = self._narrower.setdefault(threads, [])
            is_full = len(pools) == self.threads // threads
            pools.append(pools.pop(0) if is_full else Pool(self._library, self._layout, threads))
            return pools[-1]

    def start(self) -> None:
        """Also after a fork, which leaves the child without the workers."""

        def word(position: int) -> Any:
            return ctypes.c_void_p(self.address + 8 * position)

        self._state[:] = 0
        self._state[self._layout.threads] = self.threads
        libc = ctypes.CDLL(None)
        libc.pthread_mutex_init(word(self._layout.mutex), None)
        libc.pthread_cond_init(word(self._layout.condition), None)
        worker, thread = ctypes.c_void_p(self._library["oarlock_worker"]), ctypes.c_void_p()
        for _ in range(self.threads - 1):
            # If the system refuses a thread, the others take over its share.
            libc.pthread_create(ctypes.byref(thread), None, worker, word(0))


_pool: Pool | None = None


def pool(code: bytes, layout: Layout = LAYOUT) -> Pool:
    global _pool
    with LLVM_LOCK:
        if _pool is None:
            threads, library = thread_count(), link(code, "oarlock_launch", "oarlock_worker")
            library.detach()
            _pool = Pool(library, layout, threads)
        return _pool

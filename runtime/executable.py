"""Runs an artifact on NumPy arrays, in one native call."""

from __future__ import annotations

import ctypes
import math
import struct
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.runtime import buffers, threads
from oarlock.runtime.artifact import ENTRY, Artifact, Slot, evaluate
from oarlock.runtime.buffers import ALIGNMENT, LEAST_POOLED, address
from oarlock.runtime.linking import link
from oarlock.runtime.log import RUNS, log

_BYTE = np.dtype(np.uint8)
_ERRORS = {"IndexError": IndexError, "ValueError": ValueError}


class FailedCheck(Exception):
    """The data failed a check of the Paddle call at position `call`."""

    def __init__(self, kind: type[Exception], message: str, call: int) -> None:
        super().__init__(message)
        self.kind, self.call = kind, call


class Executable:
    """An artifact that is linked into the process."""

    def __init__(self, artifact: Artifact) -> None:
        self.signature = artifact.signature
        self.pool = threads.pool(artifact.pool_code)
        self._library = link(artifact.code, ENTRY)
        # A CFUNCTYPE call releases the GIL.
        self._native = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p)(self._library[ENTRY])
        self.entry: Callable[[bytes], int] = self._timed if log.isEnabledFor(RUNS) else self._native

    def bind(self, symbols: Mapping[str, int]) -> Binding:
        return Binding(self, symbols)

    def _timed(self, frame: bytes) -> int:
        start = time.perf_counter()
        code = self._native(frame)
        microseconds = 1e6 * (time.perf_counter() - start)
        log.log(RUNS, "ran in %.0f us; kernels: %d", microseconds, self.signature.launches)
        return code


class _SmallWorkspace(threading.local):
    def __init__(self) -> None:
        self.memory = buffers.empty((LEAST_POOLED,), _BYTE)


_small = _SmallWorkspace()


class Binding:
    """An executable with its symbols bound, so that a run computes no size in Python.

    A run's workspace holds the status, the arena and each thread's scratch, in that order.
    """

    def __init__(self, executable: Executable, symbols: Mapping[str, int]) -> None:
        self.executable, self.symbols = executable, symbols
        self.signature = signature = executable.signature
        self._results: list[tuple[Any, tuple[int, ...], np.dtype[Any]]] = []
        for name, formulas in signature.results:
            shape, dtype = tuple(evaluate(size, symbols) for size in formulas), np.dtype(name)
            large = math.prod(shape) * dtype.itemsize >= LEAST_POOLED
            self._results.append((buffers.empty if large else np.empty, shape, dtype))
        self.arena_bytes, scratch = (
            max((evaluate(size, symbols) for size in candidates), default=0)
            for candidates in (signature.arena_bytes, signature.scratch_bytes)
        )
        self._workspace_bytes = ALIGNMENT + self.arena_bytes + scratch * executable.pool.threads
        self._values = [symbols[name] for name in signature.symbols]
        words = Slot.SYMBOLS + len(symbols) + len(signature.arguments) + len(signature.results)
        self._pack = struct.Struct(f"{words}Q").pack

    def accepts(self, arguments: Sequence[np.ndarray]) -> bool:
        """For arguments of the bound shapes, whether the code holds for their contents too."""
        return not self.signature.guarded_values or self.signature.has_values(arguments)

    def run(self, arguments: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The arguments must be dense and of the bound shapes. The results are new arrays."""
        executable, size = self.executable, self._workspace_bytes
        results = [empty(shape, dtype) for empty, shape, dtype in self._results]
        workspace = _small.memory if size <= LEAST_POOLED else buffers.empty((size,), _BYTE)
        status = address(workspace)
        frame = self._pack(
            executable.pool.launch,
            executable.pool.address,
            status,
            status + ALIGNMENT,
            status + ALIGNMENT + self.arena_bytes,
            *self._values,
            *map(address, arguments),
            *map(address, results),
        )
        if code := executable.entry(frame):
            check, value = self.signature.checks[code - 1], int(workspace[8:16].view(np.int64)[0])
            message = check["message"].format(
                value=value, limit=evaluate(check["limit"], self.symbols)
            )
            raise FailedCheck(_ERRORS[check["error"]], message, check["call"])
        return results

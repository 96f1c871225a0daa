"""Runs an artifact on NumPy arrays, in one native call."""

from __future__ import annotations

import ctypes
import math
import struct
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.runtime import buffers, threads
from oarlock.runtime.artifact import ENTRY, Artifact, Signature, Slot, evaluate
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


class Bound(ABC):
    """An executable with its symbols bound, so that a run computes no size in Python."""

    def __init__(self, signature: Signature, symbols: Mapping[str, int]) -> None:
        self.signature, self.symbols = signature, symbols
        self.result_types = [
            (tuple(evaluate(size, symbols) for size in shape), np.dtype(name))
            for name, shape in signature.results
        ]
        self.arena_bytes = max((evaluate(x, symbols) for x in signature.arena_bytes), default=0)

    def accepts(self, arguments: Sequence[Any]) -> bool:
        """For arguments of the bound shapes, whether the code holds for their contents too."""
        return not self.signature.guarded_values or self.signature.has_values(arguments)

    @abstractmethod
    def run(self, arguments: Sequence[Any]) -> list[Any]:
        """The arguments must be dense and of the bound shapes. The results are new arrays."""

    def failure(self, code: int, value: int) -> FailedCheck:
        check = self.signature.checks[code - 1]
        message = check["message"].format(value=value, limit=evaluate(check["limit"], self.symbols))
        return FailedCheck(_ERRORS[check["error"]], message, check["call"])


class Binding(Bound):
    """A run's workspace holds the status, the arena and each thread's scratch, in that order."""

    def __init__(self, executable: Executable, symbols: Mapping[str, int]) -> None:
        super().__init__(executable.signature, symbols)
        self.executable, signature = executable, self.signature
        self._results: list[tuple[Any, tuple[int, ...], np.dtype[Any]]] = []
        for shape, dtype in self.result_types:
            large = math.prod(shape) * dtype.itemsize >= LEAST_POOLED
            self._results.append((buffers.empty if large else np.empty, shape, dtype))
        scratch = max((evaluate(size, symbols) for size in signature.scratch_bytes), default=0)
        self._workspace_bytes = ALIGNMENT + self.arena_bytes + scratch * executable.pool.threads
        self._values = [symbols[name] for name in signature.symbols]
        words = Slot.SYMBOLS + len(symbols) + len(signature.arguments) + len(signature.results)
        self._pack = struct.Struct(f"{words}Q").pack

    def run(self, arguments: Sequence[np.ndarray]) -> list[np.ndarray]:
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
            raise self.failure(code, int(workspace[8:16].view(np.int64)[0]))
        return results

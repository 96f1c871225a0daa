"""Runs an artifact on NumPy arrays, in one native call."""

from __future__ import annotations

import ctypes
import math
import struct
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from oarlock.runtime import buffers, host, threads
from oarlock.runtime.artifact import ENTRY, Artifact, FailedCheck, Ledger, Signature, Slot, evaluate
from oarlock.runtime.buffers import ALIGNMENT, LEAST_POOLED, address
from oarlock.runtime.linking import link
from oarlock.runtime.log import RUNS, log

_BYTE = np.dtype(np.uint8)
_ERRORS = {kind.__name__: kind for kind in (IndexError, ValueError, NotImplementedError)}
_OUT_OF_MEMORY = -1  # in place of a check's code
_Entry = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p)
_free = ctypes.CFUNCTYPE(None, ctypes.c_size_t)(("free", ctypes.CDLL(None)))

# What each prologue has made of the weights. The caller empties it when those change.
Kept: TypeAlias = dict["Executable", np.ndarray]


class Executable:
    """An artifact that is linked into the process."""

    def __init__(self, artifact: Artifact) -> None:
        self.signature = artifact.signature
        self.pool = threads.pool(artifact.pool_code)
        self._library = link(artifact.code, ENTRY, parts=artifact.parts)
        # A CFUNCTYPE call releases the GIL.
        start, calls = self._library[ENTRY], self.signature.host_calls
        self._native = host.serving(start, calls) if self.signature.calls_back else _Entry(start)
        self.entry: Callable[[bytes], int] = self._timed if log.isEnabledFor(RUNS) else self._native

    def bind(self, symbols: Mapping[str, int]) -> Binding:
        return (LedgerBinding if self.signature.late_symbols else Binding)(self, symbols)

    def _timed(self, frame: bytes) -> int:
        start = time.perf_counter()
        code = self._native(frame)
        microseconds = 1e6 * (time.perf_counter() - start)
        log.log(RUNS, "ran in %.0f us; kernels: %d", microseconds, self.signature.launches)
        return code


class _SmallWorkspace(threading.local):
    def __init__(self) -> None:
        self.memory = buffers.empty((LEAST_POOLED,), _BYTE)
        self.placed = self.memory, address(self.memory)


_small = _SmallWorkspace()


class Bound(ABC):
    """An executable with its symbols bound, so that a run computes no size in Python.

    In `result_types`, a result with a late size is empty.
    """

    def __init__(self, signature: Signature, symbols: Mapping[str, int]) -> None:
        self.signature, self.symbols = signature, symbols
        late = dict(signature.late_results)
        self.result_types = [
            (tuple(0 if k in late else evaluate(size, symbols) for size in shape), np.dtype(name))
            for k, (name, shape) in enumerate(signature.results)
        ]
        self.arena_bytes = max(signature.arena_candidates(symbols), default=0)

    def accepts(self, arguments: Sequence[Any]) -> bool:
        """For arguments of the bound shapes, whether the code holds for their contents too."""
        return not self.signature.guarded_values or self.signature.has_values(arguments)

    @abstractmethod
    def run(self, arguments: Sequence[Any], kept: Kept | None = None) -> list[Any]:
        """The arguments must be dense and of the bound shapes. The results are new arrays."""

    def failure(self, code: int, value: int, symbols: Mapping[str, int]) -> Exception:
        if code == _OUT_OF_MEMORY:
            return MemoryError(f"cannot allocate {value} bytes for a tensor")
        check = self.signature.checks[code - 1]
        limit, *sizes = (evaluate(x, symbols) for x in (check["limit"], *check.get("sizes", ())))
        message = check["message"].format(*sizes, value=value, limit=limit)
        if check["call"] is None:  # the message says where
            return RuntimeError(message)
        return FailedCheck(_ERRORS[check["error"]], message, check["call"])

    def late_results(
        self, symbols: Mapping[str, int]
    ) -> Iterator[tuple[int, int, tuple[int, ...], np.dtype[Any]]]:
        """The position, the cell, the shape and the dtype of each."""
        for position, cell in self.signature.late_results:
            name, shape = self.signature.results[position]
            yield position, cell, tuple(evaluate(size, symbols) for size in shape), np.dtype(name)


class Binding(Bound):
    """A run's workspace holds the status, the arena and each thread's scratch, in that order."""

    def __init__(self, executable: Executable, symbols: Mapping[str, int]) -> None:
        super().__init__(executable.signature, symbols)
        self.executable, signature = executable, self.signature
        self.pool = executable.pool  # a narrower one may take its place
        self._results = [(_allocator(*type), *type) for type in self.result_types]
        scratch = max(signature.scratch_candidates(symbols), default=0)
        self._workspace_bytes = ALIGNMENT + self.arena_bytes + scratch * executable.pool.threads
        if signature.calls_back:  # meanwhile, a signal's handler may use the small workspace
            self._workspace_bytes = max(self._workspace_bytes, LEAST_POOLED + 1)
        self._values = [symbols[name] for name in signature.symbols]
        words = Slot.SYMBOLS + len(symbols) + len(signature.arguments) + len(signature.results)
        self._kept_bytes = evaluate(signature.kept_bytes, symbols)
        self._has_prologue = signature.kept_bytes != 0
        self._pack = struct.Struct(f"{words}Q").pack

    def take_results_from(self, spares: Mapping[int, buffers.Spare]) -> None:
        self._results = [(spares[k].empty, *type) for k, type in enumerate(self.result_types)]

    def will_pack(self, kept: Kept) -> bool:
        return self._has_prologue and self.executable not in kept

    def _enter_with_prologue(self, frame: bytes, kept: Kept | None) -> int:
        """Memory is kept only once it is filled, and never written again, so threads share it."""
        found = kept.get(self.executable) if kept else None
        memory = buffers.empty((self._kept_bytes,), _BYTE) if found is None else found
        code = self.executable.entry(frame + struct.pack("2Q", address(memory), found is None))
        if kept is not None and not code:
            kept[self.executable] = memory
        return code

    def run(self, arguments: Sequence[np.ndarray], kept: Kept | None = None) -> list[np.ndarray]:
        executable, size = self.executable, self._workspace_bytes
        results = [empty(shape, dtype) for empty, shape, dtype in self._results]
        if size <= LEAST_POOLED:
            workspace, status = _small.placed
        else:
            status = address(workspace := buffers.workspaces.empty((size,), _BYTE))
        frame = self._pack(
            self.pool.launch,
            self.pool.address,
            status,
            status + ALIGNMENT,
            status + ALIGNMENT + self.arena_bytes,
            *self._values,
            *map(address, arguments),
            *map(address, results),
        )
        code = (
            self._enter_with_prologue(frame, kept)
            if self._has_prologue
            else executable.entry(frame)
        )
        if code:
            raise self.failure(code, int(workspace[8:16].view(np.int64)[0]), self.symbols)
        return results


class LedgerBinding(Binding):
    """For code that defines sizes and allocates memory as it runs, and notes both in a `Ledger`."""

    def __init__(self, executable: Executable, symbols: Mapping[str, int]) -> None:
        super().__init__(executable, symbols)
        for position, _ in self.signature.late_results:
            self._results[position] = _any_size, *self.result_types[position]

    def run(self, arguments: Sequence[np.ndarray], kept: Kept | None = None) -> list[np.ndarray]:
        names = self.signature.late_symbols
        results = [empty(shape, dtype) for empty, shape, dtype in self._results]
        size = self._workspace_bytes
        workspace = (
            _small.memory if size <= LEAST_POOLED else buffers.workspaces.empty((size,), _BYTE)
        )
        ledger = np.zeros(Ledger.cell(len(names), self.signature.cells), np.int64)
        ledger[Ledger.THREADS] = self.pool.threads
        cells = ledger[Ledger.cell(len(names), 0) :: 2]
        frame = self._pack(
            self.pool.launch,
            self.pool.address,
            address(ledger),
            address(workspace),
            0,
            *self._values,
            *map(address, arguments),
            *map(address, results),
        )
        try:
            code = self._enter_with_prologue(frame, kept)
            values = ledger[Ledger.SYMBOLS :].tolist()
            symbols = dict(zip(names, values, strict=False)) | dict(self.symbols)
            if code:
                raise self.failure(code, int(ledger[1]), symbols)
            for position, cell, shape, dtype in self.late_results(symbols):
                results[position] = result = self._results[position][0](shape, dtype)
                ctypes.memmove(address(result), int(cells[cell]), result.nbytes)
        finally:
            for block in filter(None, cells.tolist()):
                _free(block)
        return results


def _allocator(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Callable[..., np.ndarray]:
    return buffers.empty if math.prod(shape) * dtype.itemsize >= LEAST_POOLED else np.empty


def _any_size(shape: tuple[int, ...], dtype: np.dtype[Any]) -> np.ndarray:
    return _allocator(shape, dtype)(shape, dtype)

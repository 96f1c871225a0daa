"""Runs compiled code so that an access outside a buffer, or to fresh memory, shows."""

import ctypes
import math
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import numpy as np
from helpers import against_guard_page
from llvmlite.binding import JITLibraryBuilder

from oarlock.runtime import buffers, executable
from oarlock.runtime.gpu.arrays import moved
from oarlock.runtime.gpu.executable import GpuExecutable

_WORD, _BYTE = ctypes.c_size_t, np.dtype(np.uint8)


class Wrong(AssertionError):
    pass


def run(artifact, arguments, gpu):
    symbols = artifact.signature.bind(arguments)
    if gpu:  # the emulator checks every access
        results = GpuExecutable(artifact, gpu).bind(symbols).run([moved(x, gpu) for x in arguments])
        return list(map(np.asarray, results))
    memory, kept = _GuardedMemory(), {}
    with memory.in_use():
        binding = executable.Executable(artifact).bind(symbols)
        results = binding.run(list(map(memory.copy, arguments)), kept)
        binding.pool, memory.at_end = binding.pool.narrowed(1), False
        again = binding.run(list(map(memory.copy, arguments)), kept)
    if [x.tobytes() for x in results] != [x.tobytes() for x in again]:
        raise Wrong("a second run, on one thread, gives other bits")
    return results


class _GuardedMemory:
    """Each block ends at a guard page, or starts at one."""

    def __init__(self):
        self.at_end, self._blocks = True, {}

    def copy(self, array):
        return against_guard_page(array, self.at_end)

    def _poisoned(self, shape, dtype):
        memory = np.full(math.prod(shape) * dtype.itemsize, 0xFF, _BYTE)
        return self.copy(memory.view(dtype).reshape(shape))

    def _aligned(self, shape, dtype):
        return self._poisoned((-(-shape[0] // buffers.ALIGNMENT) * buffers.ALIGNMENT,), dtype)

    def _allocate(self, alignment, size):
        block = self._aligned((size,), _BYTE)
        self._blocks[buffers.address(block)] = block
        return buffers.address(block)

    def _free(self, address):
        if address:
            del self._blocks[address]

    @contextmanager
    def in_use(self):
        """By the runtime, and by code that allocates as it runs."""
        imports = {
            "aligned_alloc": ctypes.CFUNCTYPE(_WORD, _WORD, _WORD)(self._allocate),
            "free": ctypes.CFUNCTYPE(None, _WORD)(self._free),
        }
        add_process = JITLibraryBuilder.add_current_process

        def add_imports(builder):
            for name, function in imports.items():
                builder.import_symbol(name, ctypes.cast(function, ctypes.c_void_p).value)
            return add_process(builder)

        pool = SimpleNamespace(empty=self._aligned)
        runtime = {
            "buffers": SimpleNamespace(empty=self._aligned, workspaces=pool),
            "LEAST_POOLED": 0,
            "_allocator": lambda *_: self._poisoned,
            "_free": self._free,
        }
        with (
            mock.patch.multiple(executable, **runtime),
            mock.patch.object(JITLibraryBuilder, "add_current_process", add_imports),
        ):
            yield

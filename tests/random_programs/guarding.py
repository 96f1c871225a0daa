"""Memory in which an access outside a buffer crashes, and a read of what is fresh shows."""

import ctypes
import math
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import numpy as np
from helpers import against_guard_page
from llvmlite.binding import JITLibraryBuilder

from oarlock.compiler.cpu import listing
from oarlock.compiler.cpu.emit_kernel import KernelEmitter
from oarlock.compiler.cpu.emit_launches import Launcher, StagesEmitter
from oarlock.compiler.llvm.body import element_of
from oarlock.dialects.loop import ScratchOp
from oarlock.dialects.syntax import spec_of
from oarlock.runtime import buffers, executable

_WORD, _BYTE = ctypes.c_size_t, np.dtype(np.uint8)


@contextmanager
def movable_temporaries():
    """Code that is compiled meanwhile asks `GuardedMemory` where each part of a block is.

    The parts are the tensors of the arena, of a prologue and of a thread, and a kernel's scratch.
    """
    place_scratch = KernelEmitter._place_scratch

    def moved(f, start, size):
        return f.let(f"call ptr @place(ptr {start}, i64 {size})")

    def moving_tensors(launcher, *settings):
        planned = launcher._address

        def address(self, value):
            start, spec = planned(self, value), spec_of(value)
            if not any(map(getattr(value.owner, "attributes", {}).__contains__, settings)):
                return start
            return moved(self.f, start, self.f.formula(spec.numel * spec.dtype.itemsize))

        return mock.patch.object(launcher, "_address", address)

    def moving_scratch(self, func):
        total = place_scratch(self, func)
        for buffer, start in self.buffers.items():
            if isinstance(buffer.owner, ScratchOp):
                size = buffer.owner.setting("size") * element_of(buffer).itemsize
                self.buffers[buffer] = moved(self.f, start, self.f.formula(size))
        return total

    with (
        moving_tensors(Launcher, "offset", "kept"),
        moving_tensors(StagesEmitter, "own"),
        mock.patch.object(KernelEmitter, "_place_scratch", moving_scratch),
        mock.patch.object(listing, "UNLIKELY", f"{listing.UNLIKELY}\ndeclare ptr @place(ptr, i64)"),
    ):
        yield


class GuardedMemory:
    """Each block ends at a guard page, or starts at one."""

    def __init__(self):
        self._blocks = {}
        self.lay_out(at_end=True, apart=False)

    def lay_out(self, at_end, apart):
        """With `apart`, each movable temporary is a block. Else it is where the plan has it."""
        self._at_end, self._parts = at_end, {} if apart else None

    def copy(self, array):
        return against_guard_page(array, self._at_end)

    def _poisoned(self, shape, dtype):
        memory = np.full(math.prod(shape) * dtype.itemsize, 0xFF, _BYTE)
        return self.copy(memory.view(dtype).reshape(shape))

    def _aligned(self, shape, dtype):
        return self._poisoned((-(-shape[0] // buffers.ALIGNMENT) * buffers.ALIGNMENT,), dtype)

    def _place(self, start, size):
        if self._parts is None:
            return start
        if (key := (start, size)) not in self._parts:
            self._parts[key] = self._poisoned((size,), _BYTE)
        return buffers.address(self._parts[key])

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
            "place": ctypes.CFUNCTYPE(_WORD, _WORD, _WORD)(self._place),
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

"""The emulated GPU's memory, and the checks around each launch."""

from __future__ import annotations

import bisect
import ctypes
import os
import threading
from collections.abc import Sequence

import numpy as np

from oarlock.runtime import buffers
from oarlock.runtime.gpu.driver import Driver, GpuError, Launch
from oarlock.runtime.gpu.emulator.blocks import run_blocks
from oarlock.runtime.gpu.emulator.ptx import Module
from oarlock.runtime.linking import LLVM_LOCK

_ALIGNMENT = 256
_POISON = 0xFF  # in every byte, it is a NaN of each float type
_MOST_BLOCKS, _MOST_THREADS = 2**31 - 1, 1024


class Emulator(Driver):
    """Work is done before a call returns. It refuses what CUDA would, and what would be a race."""

    name, capability = "Oarlock's emulator", 90

    def __init__(self) -> None:
        self.room = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
        self._starts: list[int] = []
        self._blocks: dict[int, np.ndarray] = {}

    def new_lock(self) -> threading.RLock:
        """A launch may compile and a compile loads its code, so two locks would deadlock."""
        return LLVM_LOCK

    def enter(self) -> None:
        """There is no context to make current."""

    leave = synchronize = enter

    def capacity(self) -> tuple[int, int, int]:
        return self.room, self.room + sum(block.size for block in self._blocks.values()), 1

    def allocate(self, size: int) -> int | None:
        if size > self.room:
            return None
        block = np.empty(size + _ALIGNMENT, np.uint8)
        block = block[-buffers.address(block) % _ALIGNMENT :][:size]
        address, self.room = buffers.address(block), self.room - size
        self._blocks[address] = block
        bisect.insort(self._starts, address)
        return address

    def free(self, address: int) -> None:
        self.room += self._blocks.pop(address).size
        self._starts.remove(address)

    def _memory(self, address: int, size: int) -> np.ndarray:
        if position := bisect.bisect(self._starts, address):
            start = self._starts[position - 1]
            if (found := self._blocks[start][address - start :][:size]).size == size:
                return found
        if size:
            raise GpuError(f"the {size} bytes at {address:#x} are not allocated on the GPU")
        return np.empty(0, np.uint8)

    def forget(self, address: int, size: int) -> None:
        self._memory(address, size).fill(_POISON)

    def upload(self, address: int, array: np.ndarray) -> None:
        self._memory(address, array.nbytes)
        ctypes.memmove(address, buffers.address(array), array.nbytes)

    def download(self, array: np.ndarray, address: int) -> None:
        self._memory(address, array.nbytes)
        ctypes.memmove(buffers.address(array), address, array.nbytes)

    def copy(self, target: int, source: int, size: int) -> None:
        self._memory(target, size)[:] = self._memory(source, size)

    def clear(self, address: int, size: int) -> None:
        self._memory(address, size).fill(0)

    def load(self, ptx: bytes) -> Module:
        return Module(ptx.decode())

    def unload(self, module: Module) -> None:
        module.is_loaded = False

    def kernel(self, module: Module, name: str) -> tuple[Module, str]:
        if name not in module.entries:
            raise GpuError(f"the module has no kernel {name!r}")
        return module, name

    def launch(self, launch: Launch) -> None:
        """Runs the threads and blocks in both orders, which must not change what is stored."""
        module, name = launch.kernel
        kernel, words = module.kernel(name), launch.parameters.tolist()
        fits = 0 < launch.blocks <= _MOST_BLOCKS and launch.threads in range(
            32, _MOST_THREADS + 1, 32
        )
        if not (module.is_loaded and fits and len(words) == len(kernel.parameters)):
            raise GpuError(f"{name}: the launch is not valid")
        memory = [
            self._memory(x, size) for x, (size, _) in zip(words, launch.buffers, strict=False)
        ]
        written = [x for x, (_, writes) in zip(memory, launch.buffers, strict=True) if writes]
        before = [x.copy() for x in written]
        run_blocks(kernel, launch, memory, backwards=False)
        forwards = [x.copy() for x in written]
        for x, old in zip(written, before, strict=True):
            x[:] = old
        run_blocks(kernel, launch, memory, backwards=True)
        if not all(map(np.array_equal, written, forwards)):
            cause = "on the order of the threads, or on shared memory that was never written"
            raise GpuError(f"{name}: a race: what it stores depends {cause}")

    def record(self, launches: Sequence[Launch]) -> list[Launch]:
        return [launch._replace(parameters=launch.parameters.copy()) for launch in launches]

    def update(self, graph: list[Launch], position: int, launch: Launch) -> None:
        graph[position].parameters[:] = launch.parameters

    def replay(self, graph: list[Launch]) -> None:
        for launch in graph:
            self.launch(launch)

    def discard(self, graph: list[Launch]) -> None:
        graph.clear()

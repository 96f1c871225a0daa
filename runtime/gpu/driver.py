"""What the runtime asks of a GPU. `cuda.py` answers with CUDA's driver, and `emulator` without."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np


class GpuError(RuntimeError):
    pass


class OutOfMemory(GpuError, MemoryError):
    """The driver has no room for something of its own, such as a context or a module."""


class Launch(NamedTuple):
    """`parameters` are 64-bit words. The runtime changes them in place between calls.

    They start with addresses, and `buffers` says how many bytes lie there and if they are written.
    """

    kernel: Any
    blocks: int
    threads: int
    parameters: np.ndarray
    pointers: np.ndarray  # the address of each parameter, which is how CUDA takes them
    buffers: Sequence[tuple[int, bool]]


class Driver(ABC):
    """One GPU with one stream: work happens in the order of the calls, but maybe after they return.

    Calls come from one thread at a time, between `enter` and `leave`.
    """

    name: str
    capability: int  # 80 for 8.0
    make_room: Callable[[], None]  # its owner's way to give idle memory back

    def new_lock(self) -> threading.RLock:
        """What its owner holds around the calls."""
        return threading.RLock()

    @abstractmethod
    def enter(self) -> None: ...

    @abstractmethod
    def leave(self) -> None: ...

    @abstractmethod
    def synchronize(self) -> None: ...

    @abstractmethod
    def capacity(self) -> tuple[int, int, int]:
        """Its free bytes, all its bytes, and its multiprocessors."""

    @abstractmethod
    def allocate(self, size: int) -> int | None:
        """An address that is aligned to 256 bytes, or None if there is no room."""

    @abstractmethod
    def free(self, address: int) -> None:
        """No work that is under way may use the memory."""

    @abstractmethod
    def forget(self, address: int, size: int) -> None:
        """Says that the memory's contents no longer matter."""

    @abstractmethod
    def upload(self, address: int, array: np.ndarray) -> None:
        """The array is dense and not empty. It may change once this returns."""

    @abstractmethod
    def download(self, array: np.ndarray, address: int) -> None:
        """The array is dense and not empty. It is filled when this returns."""

    @abstractmethod
    def copy(self, target: int, source: int, size: int) -> None: ...

    @abstractmethod
    def clear(self, address: int, size: int) -> None: ...

    @abstractmethod
    def load(self, ptx: bytes) -> Any: ...

    @abstractmethod
    def unload(self, module: Any) -> None:
        """None of its kernels may be under way."""

    @abstractmethod
    def kernel(self, module: Any, name: str) -> Any: ...

    @abstractmethod
    def launch(self, launch: Launch) -> None: ...

    @abstractmethod
    def record(self, launches: Sequence[Launch]) -> Any:
        """A graph that runs them in order, with the parameters that they have now."""

    @abstractmethod
    def update(self, graph: Any, position: int, launch: Launch) -> None:
        """Gives one of the graph's launches other parameters, from the next replay on."""

    @abstractmethod
    def replay(self, graph: Any) -> None: ...

    @abstractmethod
    def discard(self, graph: Any) -> None:
        """No replay of it may be under way."""

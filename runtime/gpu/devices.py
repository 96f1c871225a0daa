"""Finds the GPUs, and owns each one's memory."""

from __future__ import annotations

import gc
import os
import threading
from collections import defaultdict
from collections.abc import Callable
from functools import cache

from oarlock.runtime.gpu.driver import Driver, GpuError

_LEAST_CAPABILITY = 80
_LEAST_BLOCK = 512  # bytes
_MOST_RETIRED = 32


class Device:
    """`with device as driver` is the only way to its driver.

    Memory that is given back is kept for the next request of its size. That needs no waiting, as
    all work is in one stream. It comes back from finalizers, at any moment and on any thread, so
    `release` and `retire` take no lock and make no call.
    """

    def __init__(self, number: int, driver: Driver) -> None:
        self.number, self.name, self.capability = number, driver.name, driver.capability
        self._driver, self._lock, self._process = driver, driver.new_lock(), os.getpid()
        self._idle: dict[int, list[int]] = defaultdict(list)
        self._retired: list[Callable[[], None]] = []
        self.reserved = 0  # bytes, idle or not
        self.allocated = self.most_allocated = self.most_reserved = 0
        driver.make_room = self._make_room

    def check_process(self) -> None:
        if os.getpid() != self._process:
            raise GpuError("a forked process cannot use its parent's GPU; start it with 'spawn'")

    def __enter__(self) -> Driver:
        self.check_process()
        self._lock.acquire()
        try:
            self._driver.enter()
        except BaseException:
            self._lock.release()
            raise
        return self._driver

    def __exit__(self, *exception: object) -> None:
        try:
            self._driver.leave()
        finally:
            self._lock.release()

    def synchronize(self) -> None:
        with self as driver:
            driver.synchronize()

    def allocate(self, size: int) -> tuple[int, int]:
        """An address, and the size of the block that is there."""
        step = max(1 << max(size.bit_length() - 4, 0), _LEAST_BLOCK)  # eight for each doubling
        size = -(-size // step) * step
        with self as driver:
            idle = self._idle.get(size)
            address = idle.pop() if idle else self._reserve(driver, size)
            driver.forget(address, size)
            self.allocated += size
            if self.allocated > self.most_allocated:
                self.most_allocated = self.allocated
            return address, size

    def _reserve(self, driver: Driver, size: int) -> int:
        address = driver.allocate(size) if size < 1 << 62 else None
        if address is None and size < 1 << 62:
            self._make_room()
            address = driver.allocate(size)
        if address is None:
            raise MemoryError(
                f"GPU {self.number} is out of memory: it has no room for {size:,} bytes "
                f"beside the {self.reserved:,} that Oarlock holds"
            )
        self.reserved += size
        self.most_reserved = max(self.most_reserved, self.reserved)
        return address

    def _make_room(self) -> None:
        gc.collect()
        self.empty_cache()

    def release(self, address: int, size: int) -> None:
        self.allocated -= size
        self._idle[size].append(address)

    def retire(self, destroy: Callable[[], None]) -> None:
        """Takes a driver call that has to wait until the work under way is done."""
        self._retired.append(destroy)

    def tidy(self, least: int = _MOST_RETIRED) -> None:
        with self as driver:
            if (count := len(self._retired)) >= least:
                driver.synchronize()
                for _ in range(count):
                    self._retired.pop(0)()

    def empty_cache(self) -> None:
        with self as driver:
            self.tidy(0)
            for size, idle in list(self._idle.items()):
                while idle:
                    driver.free(idle.pop())
                    self.reserved -= size


def _drivers() -> list[Driver]:
    choice = os.environ.get("OARLOCK_GPU", "").strip()
    if choice == "emulate":
        from oarlock.runtime.gpu.emulator.driver import Emulator

        return [Emulator()]
    if choice:
        raise ValueError(f"OARLOCK_GPU must be 'emulate' or unset, but is {choice!r}")
    try:
        from oarlock.runtime.gpu import cuda
    except ImportError as problem:
        raise GpuError("cuda-bindings is not installed; pip install 'oarlock[cuda]'") from problem
    return list(map(cuda.Cuda, range(cuda.count())))


@cache
def _found() -> list[Device] | str:
    """The devices, or why there are none."""
    try:
        return [Device(number, driver) for number, driver in enumerate(_drivers())]
    except GpuError as problem:
        return str(problem)


_finding = threading.Lock()


def _all() -> list[Device]:
    with _finding:
        found = _found()
    if isinstance(found, str):
        raise GpuError(found)
    return found


def _own() -> list[Device]:
    """For choosing one. A forked child may still name the places of the tensors it inherits."""
    found = _all()
    found[0].check_process()
    return found


def usable() -> list[Device]:
    try:
        return [gpu for gpu in _own() if gpu.capability >= _LEAST_CAPABILITY]
    except GpuError:
        return []


def _require(gpu: Device, capability: int) -> Device:
    if gpu.capability < capability:
        has = f"{gpu.name} has compute capability {gpu.capability / 10}"
        raise GpuError(f"{has}, and {capability / 10} or more is needed")
    return gpu


def device(number: int) -> Device:
    found = _all()
    if number not in range(len(found)):
        raise GpuError(f"there is no GPU {number}; the driver finds {len(found)}")
    return _require(found[number], _LEAST_CAPABILITY)


def first_with(capability: int) -> Device:
    return _require(max(_own(), key=lambda gpu: gpu.capability >= capability), capability)

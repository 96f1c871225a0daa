"""Runs an artifact for a GPU: its plan says which kernels to launch, and on what."""

from __future__ import annotations

import time
import weakref
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from oarlock.runtime import buffers
from oarlock.runtime.artifact import RELATIONS, Artifact, evaluate
from oarlock.runtime.executable import Bound
from oarlock.runtime.gpu.arrays import Array, DeviceArray, gpu_of, uploaded
from oarlock.runtime.gpu.devices import Device
from oarlock.runtime.gpu.driver import Driver, Launch
from oarlock.runtime.log import RUNS, log

_BYTE, _WORD = np.dtype(np.uint8), np.dtype(np.int64)


class GpuExecutable:
    """An artifact that is loaded on one GPU."""

    def __init__(self, artifact: Artifact, gpu: Device) -> None:
        self.signature, self.gpu = artifact.signature, gpu
        self.kernels: dict[str, Any] = {}
        if names := dict.fromkeys(step["kernel"] for step in self.signature.plan):
            gpu.tidy()
            with gpu as driver:
                module = driver.load(bytes(artifact.code))
                weakref.finalize(self, gpu.retire, partial(driver.unload, module))
                self.kernels = {name: driver.kernel(module, name) for name in names}

    def bind(self, symbols: Mapping[str, int]) -> GpuBinding:
        return GpuBinding(self, symbols)


class GpuBinding(Bound):
    """The plan for one set of sizes, so that a run only has to fill in addresses.

    From the second run on, a plan with several launches is replayed as a graph.
    """

    def __init__(self, executable: GpuExecutable, symbols: Mapping[str, int]) -> None:
        super().__init__(executable.signature, symbols)
        self.executable, self.gpu, signature = executable, executable.gpu, self.signature
        self._used = {*signature.read, *signature.written}
        # A run's arrays are its arguments, its results, the arena and the status.
        arena = len(signature.arguments) + len(signature.results)
        self._status_bytes = _WORD.itemsize * (1 + len(signature.checks))
        steps = [step for step in signature.plan if self._is_due(step)]
        most = sum(len(x["read"]) + len(x["written"]) + 1 + len(x["sizes"]) for x in steps)
        self._words = np.zeros(most, _WORD)
        pointers = buffers.address(self._words) + _WORD.itemsize * np.arange(most, dtype=_WORD)
        self._launches: list[Launch] = []
        places, end = [], 0  # for each address: its launch, its word, its array and its offset
        for step in steps:
            memory = [
                (x.get("array", arena), self._size(x.get("offset", 0)), self._size(x["bytes"]), use)
                for use in ("read", "written")
                for x in step[use]
            ] + [(arena + 1, 0, self._status_bytes, "written")] * step["status"]
            places += [(len(self._launches), end + k, *x[:2]) for k, x in enumerate(memory)]
            words = slice(end, end := end + len(memory) + len(step["sizes"]))
            self._words[words][len(memory) :] = list(map(self._size, step["sizes"]))
            self._launches.append(
                Launch(
                    executable.kernels[step["kernel"]],
                    self._size(step["blocks"]),
                    step["threads"],
                    self._words[words],
                    pointers[words],
                    [(size, use == "written") for _, _, size, use in memory],
                )
            )
        self._owners, self._slots, self._sources, self._offsets = (
            np.array(places, _WORD).reshape(-1, 4).T
        )
        self._has_run = False
        self._graph: Any = None
        self._recorded = np.zeros(len(places), _WORD)  # the addresses that the graph has

    def _size(self, formula: Any) -> int:
        return evaluate(formula, self.symbols)

    def _is_due(self, step: dict[str, Any]) -> bool:
        relation, size = step["when"]
        return RELATIONS[relation](self._size(size)) and self._size(step["blocks"]) > 0

    def run(self, arguments: Sequence[Array]) -> list[DeviceArray]:
        """An argument that is elsewhere is uploaded, and downloaded again if it is written."""
        gpu, checked = self.gpu, bool(self.signature.checks)
        there = [
            x if gpu_of(x) is gpu or k not in self._used else uploaded(np.asarray(x), gpu)
            for k, x in enumerate(arguments)
        ]
        results = [DeviceArray(gpu, shape, dtype) for shape, dtype in self.result_types]
        arena = DeviceArray(gpu, (self.arena_bytes,), _BYTE)
        status = DeviceArray(gpu, (self._status_bytes * checked,), _BYTE)
        arrays = [*there, *results, arena, status]
        addresses = np.array([getattr(array, "address", 0) for array in arrays], _WORD)
        with gpu as driver:
            if checked:
                driver.clear(status.address, status.nbytes)
            start = self._timed if log.isEnabledFor(RUNS) else self._start
            start(driver, addresses[self._sources] + self._offsets)
        if checked and (words := np.asarray(status).view(_WORD).tolist())[0]:
            raise self.failure(~words[0], words[~words[0]])
        for k in self.signature.written:
            if isinstance(own := arguments[k], np.ndarray):
                own[...] = np.asarray(there[k])
        return results

    def _start(self, driver: Driver, addresses: np.ndarray) -> None:
        self._words[self._slots] = addresses
        if len(self._launches) < 2 or not self._has_run:
            for launch in self._launches:
                driver.launch(launch)
            self._has_run = True
            return
        if self._graph is None:
            self.gpu.tidy()
            self._graph = driver.record(self._launches)
            weakref.finalize(self, self.gpu.retire, partial(driver.discard, self._graph))
        else:
            changed = addresses != self._recorded
            self._recorded[changed] = -1  # in case the updates are interrupted
            for position in dict.fromkeys(self._owners[changed].tolist()):
                driver.update(self._graph, position, self._launches[position])
        self._recorded = addresses
        driver.replay(self._graph)

    def _timed(self, driver: Driver, addresses: np.ndarray) -> None:
        driver.synchronize()
        start = time.perf_counter()
        self._start(driver, addresses)
        driver.synchronize()
        microseconds = 1e6 * (time.perf_counter() - start)
        log.log(RUNS, "ran in %.0f us; kernels: %d", microseconds, len(self._launches))

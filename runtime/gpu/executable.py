"""Runs an artifact for a GPU: its plan says which kernels to launch, on what, and when."""

from __future__ import annotations

import json
import math
import time
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from oarlock.runtime import host, timeline
from oarlock.runtime.artifact import RELATIONS, Artifact, Formula, evaluate
from oarlock.runtime.executable import Bound, Kept
from oarlock.runtime.gpu.arrays import Array, DeviceArray, copy_into, gpu_of, uploaded
from oarlock.runtime.gpu.devices import Device
from oarlock.runtime.gpu.driver import Driver
from oarlock.runtime.gpu.stretches import WORD, Arrays, Stretch
from oarlock.runtime.log import RUNS, log

_BYTE = np.dtype(np.uint8)
_PARTS = ("then", "else", "body")  # the keys under which a step has a plan of its own
_MOST_STRETCHES = 4096  # of a binding; a scan has some for each turn


@dataclass(eq=False)
class _Straight:
    launches: list[dict[str, Any]]
    late: list[str]  # the late symbols that they use


def _grouped(plan: Sequence[dict[str, Any]], late: Sequence[str]) -> Iterator[Any]:
    for launching, group in groupby(plan, lambda step: "kernel" in step):
        steps = list(group)
        if launching:
            text = json.dumps(steps) if late else ""
            yield _Straight(steps, [name for name in late if f'"{name}"' in text])
        else:
            for step in steps:
                yield step | {key: list(_grouped(step[key], late)) for key in _PARTS if key in step}


def _kernel_names(plan: Sequence[dict[str, Any]]) -> Iterator[str]:
    for step in plan:
        yield from [step["kernel"]] if "kernel" in step else ()
        yield from (name for key in _PARTS for name in _kernel_names(step.get(key, ())))


class GpuExecutable:
    """An artifact that is loaded on one GPU."""

    def __init__(self, artifact: Artifact, gpu: Device) -> None:
        self.signature, self.gpu = artifact.signature, gpu
        self.plan = list(_grouped(self.signature.plan, self.signature.late_symbols))
        self.arrays = Arrays(self.signature)
        self.kernels: dict[str, Any] = {}
        if names := dict.fromkeys(_kernel_names(self.signature.plan)):
            gpu.tidy()
            with gpu as driver:
                module = driver.load(bytes(artifact.code))
                weakref.finalize(self, gpu.retire, partial(driver.unload, module))
                self.kernels = {name: driver.kernel(module, name) for name in names}

    def bind(self, symbols: Mapping[str, int]) -> GpuBinding:
        return GpuBinding(self, symbols)


class GpuBinding(Bound):
    def __init__(self, executable: GpuExecutable, symbols: Mapping[str, int]) -> None:
        super().__init__(executable.signature, symbols)
        self.executable, self.gpu = executable, executable.gpu
        self._used = {*self.signature.read, *self.signature.written}
        self._stretches: dict[tuple[Any, ...], Stretch] = {}

    def stretch(self, straight: _Straight, symbols: Mapping[str, int]) -> Stretch:
        key = (straight, *(symbols[name] for name in straight.late))
        if (found := self._stretches.get(key)) is None:
            if len(self._stretches) >= _MOST_STRETCHES:
                self._stretches.clear()
            kernels, arrays = self.executable.kernels, self.executable.arrays
            found = self._stretches[key] = Stretch(straight.launches, symbols, kernels, arrays)
        return found

    def run(self, arguments: Sequence[Array], kept: Kept | None = None) -> list[DeviceArray]:
        """An argument that is elsewhere is uploaded, and downloaded again if it is written."""
        gpu = self.gpu
        there = [
            x if gpu_of(x) is gpu or k not in self._used else uploaded(np.asarray(x), gpu)
            for k, x in enumerate(arguments)
        ]
        results = [DeviceArray(gpu, shape, dtype) for shape, dtype in self.result_types]
        with gpu as driver:
            run = _Run(self, driver, [*there, *results])
            (run.timed if log.isEnabledFor(RUNS) else run.follow)(self.executable.plan)
            run.check()
            for position, cell, shape, dtype in self.late_results(run.symbols):
                results[position] = result = DeviceArray(gpu, shape, dtype)
                if result.nbytes:
                    driver.copy(result.address, run.cell(cell).address, result.nbytes)
        for k in self.signature.written:
            if arguments[k] is not there[k]:
                copy_into(arguments[k], there[k])
        return results


class _Run:
    """The host's part of one run: it computes sizes, branches and launches."""

    def __init__(self, binding: GpuBinding, driver: Driver, outside: Sequence[Any]) -> None:
        self.binding, self.driver, self.gpu = binding, driver, binding.gpu
        self.places, signature = binding.executable.arrays, binding.signature
        self.symbols = dict.fromkeys(signature.late_symbols, 0) | dict(binding.symbols)
        self.status = self._memory(self.places.status_bytes * bool(signature.checks))
        cells = [self._memory(0) for _ in range(signature.cells)]
        self.arrays = [*outside, self._memory(binding.arena_bytes), self.status, *cells]
        self.addresses = np.array([getattr(array, "address", 0) for array in self.arrays], WORD)
        if self.status.nbytes:
            driver.clear(self.status.address, self.status.nbytes)

    def _memory(self, size: int) -> DeviceArray:
        return DeviceArray(self.gpu, (size,), _BYTE)

    def _size(self, formula: Formula) -> int:
        return evaluate(formula, self.symbols)

    def _address(self, buffer: Mapping[str, Any]) -> int:
        start = self.addresses[self.places.holding(buffer)]
        return int(start) + self._size(buffer.get("offset", 0))

    def _host_call(self, call: Mapping[str, Any], buffers: Sequence[Mapping[str, Any]]) -> None:
        self.check()
        arrays = [np.empty(list(map(self._size, shape)), name) for name, shape in call["tensors"]]
        pairs, first = list(zip(arrays, buffers, strict=True)), len(arrays) - call["writes"]
        for array, buffer in pairs[:first]:
            if array.size:
                self.driver.download(array, self._address(buffer))
        host.perform(call, arrays)
        for array, buffer in pairs[first:]:
            if array.size:
                self.driver.upload(self._address(buffer), array)

    def cell(self, number: int) -> DeviceArray:
        return self.arrays[self.places.cells + number]

    def _fill(self, number: int, memory: DeviceArray) -> None:
        self.arrays[self.places.cells + number] = memory
        self.addresses[self.places.cells + number] = memory.address

    def check(self) -> None:
        """Waits for the kernels so far, if any can fail."""
        if self.status.nbytes and (words := np.asarray(self.status).view(WORD).tolist())[0]:
            raise self.binding.failure(~words[0], words[~words[0]], self.symbols)

    def follow(self, plan: Sequence[Any]) -> None:
        for step in plan:
            match step:
                case _Straight():
                    stretch = self.binding.stretch(step, self.symbols)
                    stretch.start(self.gpu, self.driver, self.addresses)
                case {"if": condition}:
                    self.follow(step["then" if self._size(condition) else "else"])
                case {"while": condition}:
                    while self._size(condition):
                        self.follow(step["body"])
                case {"define": pairs}:
                    self.symbols.update({name: self._size(size) for name, size in pairs})
                case {"read": buffer, "symbols": names}:
                    self.check()
                    self.driver.download(words := np.empty(len(names), WORD), self._address(buffer))
                    self.symbols.update(zip(names, words.tolist(), strict=True))
                case {"host": number, "on": buffers}:
                    self._host_call(self.binding.signature.host_calls[number - 1], buffers)
                case {"assert": [relation, size], "check": code}:
                    if not RELATIONS[relation](self._size(size)):
                        self.check()
                        raise self.binding.failure(code, 0, self.symbols)
                case {"reserve": number, "factors": factors}:
                    if (size := math.prod(map(self._size, factors))) > self.cell(number).nbytes:
                        self._fill(number, self._memory(0))  # so that the two are not held at once
                        self._fill(number, self._memory(size))
                case {"mark": words}:
                    self.driver.synchronize()
                    timeline.mark(*map(self._size, words))
                case {"move": [source, target]}:
                    for number, memory in [
                        (source, self.cell(target)),
                        (target, self.cell(source)),
                    ]:
                        self._fill(number, memory)

    def timed(self, plan: Sequence[Any]) -> None:
        self.driver.synchronize()
        start = time.perf_counter()
        self.follow(plan)
        self.driver.synchronize()
        microseconds = 1e6 * (time.perf_counter() - start)
        log.log(RUNS, "ran in %.0f us; kernels: %d", microseconds, self.binding.signature.launches)

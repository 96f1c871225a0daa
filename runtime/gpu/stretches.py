"""Launches that follow each other, with no decision between them."""

from __future__ import annotations

import weakref
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from oarlock.runtime import buffers
from oarlock.runtime.artifact import RELATIONS, Signature, evaluate
from oarlock.runtime.gpu.devices import Device
from oarlock.runtime.gpu.driver import Driver, Launch

WORD = np.dtype(np.int64)


class Arrays:
    """Where each array of a run stands: the arguments, the results, and then these."""

    def __init__(self, signature: Signature) -> None:
        self.arena = len(signature.arguments) + len(signature.results)
        self.status, self.cells = self.arena + 1, self.arena + 2
        self.status_bytes = WORD.itemsize * (1 + len(signature.checks))

    def holding(self, buffer: Mapping[str, Any]) -> int:
        return self.cells + buffer["cell"] if "cell" in buffer else buffer.get("array", self.arena)


class Stretch:
    """They are worked out for one set of sizes, so that a run only has to fill in addresses.

    From the second run on, several launches are replayed as a graph.
    """

    def __init__(
        self,
        steps: Sequence[Mapping[str, Any]],
        symbols: Mapping[str, int],
        kernels: Mapping[str, Any],
        arrays: Arrays,
    ) -> None:
        size = partial(evaluate, symbols=symbols)
        steps = [x for x in steps if RELATIONS[x["when"][0]](size(x["when"][1]))]
        steps = [x for x in steps if size(x["blocks"]) > 0]
        most = sum(len(x["read"]) + len(x["written"]) + 1 + len(x["sizes"]) for x in steps)
        self._words = np.zeros(most, WORD)
        pointers = buffers.address(self._words) + WORD.itemsize * np.arange(most, dtype=WORD)
        self._launches: list[Launch] = []
        places, end = [], 0  # for each address: its launch, its word, its array and its offset
        for step in steps:
            memory = [
                (arrays.holding(x), size(x.get("offset", 0)), size(x["bytes"]), use)
                for use in ("read", "written")
                for x in step[use]
            ] + [(arrays.status, 0, arrays.status_bytes, "written")] * step["status"]
            places += [(len(self._launches), end + k, *x[:2]) for k, x in enumerate(memory)]
            words = slice(end, end := end + len(memory) + len(step["sizes"]))
            self._words[words][len(memory) :] = list(map(size, step["sizes"]))
            self._launches.append(
                Launch(
                    kernels[step["kernel"]],
                    size(step["blocks"]),
                    step["threads"],
                    self._words[words],
                    pointers[words],
                    [(length, use == "written") for _, _, length, use in memory],
                )
            )
        self._owners, self._slots, self._sources, self._offsets = (
            np.array(places, WORD).reshape(-1, 4).T
        )
        self._has_run = False
        self._graph: Any = None
        self._recorded = np.zeros(len(places), WORD)  # the addresses that the graph has

    def start(self, gpu: Device, driver: Driver, arrays: np.ndarray) -> None:
        """`arrays` has the address of each."""
        self._words[self._slots] = addresses = arrays[self._sources] + self._offsets
        if len(self._launches) < 2 or not self._has_run:
            for launch in self._launches:
                driver.launch(launch)
            self._has_run = True
            return
        if self._graph is None:
            gpu.tidy()
            self._graph = driver.record(self._launches)
            weakref.finalize(self, gpu.retire, partial(driver.discard, self._graph))
        else:
            changed = addresses != self._recorded
            self._recorded[changed] = -1  # in case the updates are interrupted
            for position in dict.fromkeys(self._owners[changed].tolist()):
                driver.update(self._graph, position, self._launches[position])
        self._recorded = addresses
        driver.replay(self._graph)

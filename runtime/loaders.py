"""Which of an artifact's targets this machine can run, and how their code is loaded."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

import llvmlite.binding as llvm
import numpy as np

from oarlock.runtime import buffers, host, threads
from oarlock.runtime.artifact import ENTRY, Artifact, Slot
from oarlock.runtime.executable import Executable
from oarlock.runtime.gpu.arrays import uploaded
from oarlock.runtime.gpu.devices import Device, first_with
from oarlock.runtime.gpu.driver import GpuError
from oarlock.runtime.gpu.executable import GpuExecutable
from oarlock.runtime.oar import Build, blaming_manifest


class Loader(Protocol):
    def obstacle(self, build: Build) -> str | None:
        """Why this machine cannot run the build, as in "needs ...". None of its code may run."""

    def merit(self, build: Build) -> tuple[int, int]:
        """The greatest is chosen: first the kind of device, where a CPU is 0, and then the code."""

    def executables(self, build: Build) -> list[Any]:
        """One for each variant, with `signature` and `bind(symbols).run(arguments)`."""

    def resident(self, build: Build, weight: np.ndarray) -> Any:
        """The weight as `run` takes it. This is called once."""


def _platform(triple: str) -> str:
    parts = llvm.get_triple_parts(triple)
    return f"{parts.Arch} {parts.OS}"


class Cpu:
    # How `Executable` calls an entry function. A release that changes it must still call the old.
    FRAME = {
        "entry": ENTRY,
        "slots": {slot.name.lower(): slot.value for slot in Slot},
        "alignment": buffers.ALIGNMENT,
    }

    @classmethod
    def needs(cls, triple: str, features: Sequence[str]) -> dict[str, Any]:
        """Those of code that this release compiles."""
        return {
            "triple": triple,
            "features": list(features),
            "frame": cls.FRAME,
            "pool": threads.LAYOUT._asdict(),
        }

    def obstacle(self, build: Build) -> str | None:
        wanted, here = _platform(build.needs["triple"]), _platform(llvm.get_process_triple())
        if wanted != here:
            return f"needs {wanted}, but this is {here}"
        if lacking := [x for x in build.needs["features"] if not _has_feature(x)]:
            return f"needs {', '.join(lacking)}, which this CPU lacks"
        if build.needs["frame"] != self.FRAME:
            return "needs a newer release of Oarlock, as its code is called in another way"
        return None

    def merit(self, build: Build) -> tuple[int, int]:
        return 0, len(build.needs["features"])

    def executables(self, build: Build) -> list[Any]:
        # If this is the first pool, its state is laid out as its own code expects.
        threads.pool(build.pool_code, threads.Layout(**build.needs["pool"]))
        return [Executable(Artifact(x.signature, x.code, build.pool_code)) for x in build.variants]

    def resident(self, build: Build, weight: np.ndarray) -> Any:
        return weight


class Cuda:
    """A build runs on the first GPU that is new enough."""

    @staticmethod
    def _gpu(build: Build) -> Device:
        return first_with(build.needs["capability"])

    def obstacle(self, build: Build) -> str | None:
        try:
            self._gpu(build)
        except GpuError as problem:
            return f"needs a GPU, but {problem}"
        return None

    def merit(self, build: Build) -> tuple[int, int]:
        return 1, build.needs["capability"]

    def executables(self, build: Build) -> list[Any]:
        gpu = self._gpu(build)
        return [GpuExecutable(Artifact(x.signature, x.code, b""), gpu) for x in build.variants]

    def resident(self, build: Build, weight: np.ndarray) -> Any:
        return uploaded(weight, self._gpu(build))


def _has_feature(name: str) -> bool:
    """LLVM asks the CPU, and also whether the system saves the registers that the feature uses."""
    return llvm.get_host_cpu_features().get(name, False)


LOADERS: dict[str, Loader] = {"cpu": Cpu(), "cuda": Cuda()}


@blaming_manifest()
def obstacle(build: Build) -> str | None:
    if build.device not in LOADERS:
        return f"needs a newer release of Oarlock, which knows the device {build.device!r}"
    for call in (call for variant in build.variants for call in variant.signature.host_calls):
        if call["routine"] not in host.ROUTINES:
            return f"needs a newer release of Oarlock, which has the routine {call['routine']!r}"
    return LOADERS[build.device].obstacle(build)


@blaming_manifest()
def best(builds: Sequence[Build], name: str | None = None) -> Build:
    """A ValueError gives only the cause."""
    named = [build for build in builds if name in (None, build.name)]
    if not named:
        raise ValueError(f"it has no target {name!r}, only {', '.join(x.name for x in builds)}")
    if usable := [build for build in named if obstacle(build) is None]:
        return max(usable, key=lambda build: LOADERS[build.device].merit(build))
    causes = "; ".join(f"{build.name} {obstacle(build)}" for build in named)
    raise ValueError(f"this machine cannot run it: {causes}")

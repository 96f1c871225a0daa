"""Compiled programs, kept in memory and on disk.

A program's key is a hash of all that its code depends on. Each entry under it is a variant, which
holds for the sizes that its guards allow.
"""

from __future__ import annotations

import gc
import hashlib
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import util
from pathlib import Path
from typing import TYPE_CHECKING, Any

import llvmlite

from oarlock.compiler import cache_files, dumps, profiling
from oarlock.compiler.cpu import target
from oarlock.compiler.gpu.target import GpuTarget, for_capability
from oarlock.runtime.artifact import Artifact
from oarlock.runtime.executable import Bound, Executable
from oarlock.runtime.gpu.arrays import Array
from oarlock.runtime.gpu.devices import Device
from oarlock.runtime.gpu.executable import GpuExecutable
from oarlock.runtime.linking import LLVM_LOCK
from oarlock.runtime.log import COMPILES, log
from oarlock.runtime.threads import thread_count

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

_MOST_BINDINGS = 256

# How many programs this process has "compiled".
statistics: Counter[str] = Counter()
checks_finite = False  # whether programs of several calls are compiled with `check-finite`


@cache
def _fingerprint() -> str:
    """A hash of Oarlock's own source, so that no edit or upgrade meets stale code."""
    digest = hashlib.sha256(llvmlite.__version__.encode())
    for package in ("oarlock", "oarlock.compiler", "oarlock.dialects", "oarlock.runtime"):
        spec = util.find_spec(package)
        assert spec is not None and spec.origin is not None
        for file in sorted(Path(spec.origin).parent.rglob("*")):
            if file.suffix in (".py", ".ll"):
                digest.update(file.read_bytes())
    return digest.hexdigest()


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def facts(key: str) -> list[bytes]:
    """What `add_fact` has kept under this key."""
    return list(cache_files.read(_keyed(key)))


def add_fact(key: str, data: bytes) -> None:
    """Keeps something other than code that takes xDSL to find out."""
    cache_files.write(_keyed(key), _hash(data), data)


def _keyed(description: str) -> str:
    return _hash(f"{_fingerprint()} {description}".encode(errors="backslashreplace"))


def target_of(gpu: Device | None) -> target.Target | GpuTarget:
    return target.host() if gpu is None else for_capability(gpu.capability)


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Python would spend a fifth of a long compile searching the IR for garbage."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class Variants:
    """The code for one program, which `key` describes in full, on the CPU or on one GPU.

    `record` builds its `pd` module for example arguments, and `table` holds the functions in it.
    The code of one dygraph call serves many of the user's lines.
    """

    def __init__(
        self,
        name: str,
        key: str,
        record: Callable[[Sequence[Array]], ModuleOp],
        table: Mapping[str, Callable[..., Any]],
        gpu: Device | None = None,
        is_one_call: bool = False,
    ) -> None:
        self.name, self._record, self._table = name, record, table
        self._gpu, self._target = gpu, target_of(gpu)
        self._key = _keyed(f"{self._target} {key}")
        self._is_one_call = is_one_call
        self._executables: dict[bool, list[Executable | GpuExecutable]] = {False: [], True: []}
        self._bindings: dict[tuple[Any, ...], Bound] = {}

    def bind(self, arguments: Sequence[Array]) -> Bound:
        """Code for these arguments, which have the program's dtypes and ranks."""
        shapes = checks_finite, *[argument.shape for argument in arguments]
        binding = self._bindings.get(shapes)
        if binding is None or not binding.accepts(arguments):
            binding = self.bind_anew(arguments)
            if len(self._bindings) >= _MOST_BINDINGS:
                self._bindings.clear()
            self._bindings[shapes] = binding
        return binding

    def bind_anew(self, arguments: Sequence[Array]) -> Bound:
        """A binding that is the caller's alone."""
        with LLVM_LOCK:
            binding = self._find(arguments)
        if profile := profiling.current:
            binding.run = profile.timed(binding.run, self._is_one_call)  # type: ignore[method-assign]
        return binding

    def _find(self, arguments: Sequence[Array]) -> Bound:
        checks = checks_finite and not self._is_one_call
        for executable in self._executables[checks]:
            if (symbols := executable.signature.bind(arguments)) is not None:
                return executable.bind(symbols)
        for artifact in self._artifacts(arguments, checks):
            if (symbols := artifact.signature.bind(arguments)) is not None:
                loaded = GpuExecutable(artifact, self._gpu) if self._gpu else Executable(artifact)
                self._executables[checks].append(loaded)
                return loaded.bind(symbols)
        raise AssertionError(f"{self.name} was compiled for arguments that its guards refuse")

    def _artifacts(self, arguments: Sequence[Array], checks: bool) -> Iterator[Artifact]:
        """Those on disk, and then a new one."""
        # Profiled code holds an address in this process, and checked code the user's lines.
        is_private = checks or profiling.current
        if not (dumps.wanted() or is_private):
            yield from map(Artifact.from_bytes, cache_files.read(self._key))
        with _without_collecting():
            artifact = self._compile(arguments, checks)
        if not is_private:
            variant = _hash(repr(artifact.signature).encode(errors="backslashreplace"))
            cache_files.write(self._key, f"{variant}.bin", artifact.to_bytes())
        yield artifact

    def _compile(self, arguments: Sequence[Array], checks: bool) -> Artifact:
        from oarlock.compiler.pipeline import compile_module, passes_for  # xDSL is slow to import

        start, module = time.perf_counter(), self._record(arguments)
        if profile := profiling.current:
            profile.programs.append(self.name)
        observer, explored = dumps.observer(self.name), dumps.exploration(self.name)
        passes = passes_for(self._target, self._table, checks)
        artifact = compile_module(
            module, self._table, self._target, observer, profile, thread_count(), explored, passes
        )
        statistics["compiled"] += 1
        milliseconds, kernels = 1e3 * (time.perf_counter() - start), artifact.signature.launches
        log.log(COMPILES, "compiled %s in %.0f ms; kernels: %d", self.name, milliseconds, kernels)
        return artifact

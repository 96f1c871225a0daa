"""Runs LLVM's code generator, for the compiler and for the GPU emulator."""

from __future__ import annotations

import atexit
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from ctypes import string_at
from functools import cache
from typing import Any, NamedTuple

import llvmlite.binding as llvm
from llvmlite.binding import ffi

from oarlock.runtime.linking import LLVM_LOCK

_BRIEF = 100_000  # characters, for which LLVM takes under 0.2 s


class Machine(NamedTuple):
    triple: str
    cpu: str
    features: str


def host_machine() -> Machine:
    features = llvm.get_host_cpu_features().flatten()
    return Machine(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


def _new_generator(machine: Machine) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(machine.triple).create_target_machine(
        cpu=machine.cpu, features=machine.features, opt=2, reloc="pic", codemodel="small"
    )


_generator = cache(_new_generator)


@contextmanager
def _parsed(text: str, generator: Any) -> Iterator[Any]:
    # A context of its own is freed with the module; the global one keeps every constant.
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.triple, module.data_layout = generator.triple, str(generator.target_data)
        module.verify()
        yield module


def object_code(text: str, machine: Machine) -> bytes:
    return object_codes([text], machine)[0]


def assembly(text: str, machine: Machine) -> str:
    return _generated([text], machine, as_object=False)[0].decode()


def object_codes(texts: Sequence[str], machine: Machine) -> list[bytes]:
    return _generated(texts, machine, as_object=True)


def _generated(texts: Sequence[str], machine: Machine, as_object: bool) -> list[bytes]:
    """Long work runs on threads, one for each text, so that Ctrl-C need not wait for LLVM."""
    with LLVM_LOCK:
        if len(texts) == 1 and len(texts[0]) < _BRIEF:
            return [_emitted(texts[0], _generator(machine), as_object)]
        futures = [_started(text, _new_generator(machine), as_object) for text in texts]
        # A signal that another thread takes does not end a wait.
        while wait(futures, timeout=0.1).not_done:
            pass
        return [future.result() for future in futures]


def _started(text: str, generator: Any, as_object: bool) -> Future[bytes]:
    """The thread owns all that it uses, so the caller may be interrupted.

    A `ThreadPoolExecutor` takes no work once the main thread has ended, and its lock would
    deadlock with `LLVM_LOCK` in a fork.
    """
    future = Future[bytes]()

    def generate() -> None:
        try:
            with generator:
                code = _emitted(text, generator, as_object)
            future.set_result(code)
        except Exception as error:
            future.set_exception(error)

    try:
        threading.Thread(target=generate, name=__name__, daemon=True).start()
    except RuntimeError:  # Python is exiting, or the system has no more threads
        generate()
    return future


@atexit.register
def _wait_for_llvm() -> None:
    """`exit` would destroy its globals under a thread. Ctrl-C ends Python by a signal instead."""
    if not isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
        for thread in threading.enumerate():
            if thread.name == __name__:
                thread.join()


def _emitted(text: str, generator: Any, as_object: bool) -> bytes:
    """`emit_object` or `emit_assembly` without llvmlite's lock. Separate contexts need none."""
    emit = ffi.lib.LLVMPY_TargetMachineEmitToMemory._cfn
    with _parsed(text, generator) as module, ffi.OutputString() as error:
        buffer = emit(generator, module, int(as_object), error)
        if not buffer:
            raise RuntimeError(str(error))
    code = string_at(ffi.lib.LLVMPY_GetBufferStart(buffer), ffi.lib.LLVMPY_GetBufferSize(buffer))
    ffi.lib.LLVMPY_DisposeMemoryBuffer(buffer)
    return code

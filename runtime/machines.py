"""Runs LLVM's code generator, for the compiler and for the GPU emulator."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from ctypes import string_at
from functools import cache
from threading import Thread
from typing import Any, NamedTuple

import llvmlite.binding as llvm
from llvmlite.binding import ffi

from oarlock.runtime.linking import LLVM_LOCK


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
    with LLVM_LOCK, _parsed(text, _generator(machine)) as module:
        return _generator(machine).emit_object(module)


def assembly(text: str, machine: Machine) -> str:
    with LLVM_LOCK, _parsed(text, _generator(machine)) as module:
        return _generator(machine).emit_assembly(module)


def object_codes(texts: Sequence[str], machine: Machine) -> list[bytes]:
    """Generates each on a thread of its own."""
    if len(texts) == 1:
        return [object_code(texts[0], machine)]
    with LLVM_LOCK:
        futures = [_started(text, _new_generator(machine)) for text in texts]
        return [future.result() for future in futures]


def _started(text: str, generator: Any) -> Future[bytes]:
    """The thread owns all that it uses, so the caller may be interrupted.

    A `ThreadPoolExecutor` takes no work once the main thread has ended, and its lock would
    deadlock with `LLVM_LOCK` in a fork.
    """
    future = Future[bytes]()

    def generate() -> None:
        try:
            with generator, _parsed(text, generator) as module:
                code = _emit_unlocked(generator, module)
            future.set_result(code)
        except Exception as error:
            future.set_exception(error)

    try:
        Thread(target=generate).start()
    except RuntimeError:  # Python is exiting, or the system has no more threads
        generate()
    return future


def _emit_unlocked(generator: Any, module: Any) -> bytes:
    """`emit_object` without llvmlite's lock. LLVM needs none between separate contexts."""
    with ffi.OutputString() as error:
        buffer = ffi.lib.LLVMPY_TargetMachineEmitToMemory._cfn(generator, module, 1, error)
        if not buffer:
            raise RuntimeError(str(error))
    code = string_at(ffi.lib.LLVMPY_GetBufferStart(buffer), ffi.lib.LLVMPY_GetBufferSize(buffer))
    ffi.lib.LLVMPY_DisposeMemoryBuffer(buffer)
    return code

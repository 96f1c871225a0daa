"""Runs LLVM's code generator, for the compiler and for the GPU emulator."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from ctypes import string_at
from functools import cache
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


@cache
def _generator(machine: Machine, thread: int = 0) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(machine.triple).create_target_machine(
        cpu=machine.cpu, features=machine.features, opt=2, reloc="pic", codemodel="small"
    )


@contextmanager
def _parsed(text: str, machine: Machine) -> Iterator[Any]:
    # A context of its own is freed with the module; the global one keeps every constant.
    with LLVM_LOCK, llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.triple, module.data_layout = machine.triple, str(_generator(machine).target_data)
        module.verify()
        yield module


def object_code(text: str, machine: Machine) -> bytes:
    with _parsed(text, machine) as module:
        return _generator(machine).emit_object(module)


def assembly(text: str, machine: Machine) -> str:
    with _parsed(text, machine) as module:
        return _generator(machine).emit_assembly(module)


def object_codes(texts: Sequence[str], machine: Machine) -> list[bytes]:
    """Generates each on a thread of its own."""
    if len(texts) == 1:
        return [object_code(texts[0], machine)]
    with ExitStack() as stack:
        modules = [stack.enter_context(_parsed(text, machine)) for text in texts]
        generators = [_generator(machine, thread) for thread in range(len(texts))]
        with ThreadPoolExecutor(len(texts)) as threads:
            return list(threads.map(_emit_unlocked, generators, modules))


def _emit_unlocked(generator: Any, module: Any) -> bytes:
    """`emit_object` without llvmlite's lock. LLVM needs none between separate contexts."""
    with ffi.OutputString() as error:
        buffer = ffi.lib.LLVMPY_TargetMachineEmitToMemory._cfn(generator, module, 1, error)
        if not buffer:
            raise RuntimeError(str(error))
    code = string_at(ffi.lib.LLVMPY_GetBufferStart(buffer), ffi.lib.LLVMPY_GetBufferSize(buffer))
    ffi.lib.LLVMPY_DisposeMemoryBuffer(buffer)
    return code

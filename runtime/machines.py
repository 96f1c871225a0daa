"""Runs LLVM's code generator, for the compiler and for the GPU emulator."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from oarlock.runtime.linking import LLVM_LOCK


class Machine(NamedTuple):
    triple: str
    cpu: str
    features: str


def host_machine() -> Machine:
    features = llvm.get_host_cpu_features().flatten()
    return Machine(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


@cache
def _generator(machine: Machine) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(machine.triple).create_target_machine(
        cpu=machine.cpu, features=machine.features, opt=2, reloc="pic", codemodel="small"
    )


def _generate(text: str, machine: Machine, form: str) -> Any:
    # A context of its own is freed with the module; the global one keeps every constant.
    with LLVM_LOCK, llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.triple, module.data_layout = machine.triple, str(_generator(machine).target_data)
        module.verify()
        return getattr(_generator(machine), form)(module)


def object_code(text: str, machine: Machine) -> bytes:
    return _generate(text, machine, "emit_object")


def assembly(text: str, machine: Machine) -> str:
    return _generate(text, machine, "emit_assembly")

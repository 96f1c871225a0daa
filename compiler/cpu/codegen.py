"""From LLVM text to machine code."""

from __future__ import annotations

from functools import cache
from importlib import resources
from string import Template
from typing import Any

import llvmlite.binding as llvm

from oarlock.compiler.cpu.target import Target
from oarlock.runtime.linking import LLVM_LOCK


@cache
def _machine(target: Target) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu, features=target.features, opt=2, reloc="pic", codemodel="small"
    )


def _generate(text: str, target: Target, form: str) -> Any:
    # A context of its own is freed with the module; the global one keeps every constant.
    with LLVM_LOCK, llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.triple, module.data_layout = target.triple, str(_machine(target).target_data)
        module.verify()
        return getattr(_machine(target), form)(module)


def object_code(text: str, target: Target) -> bytes:
    return _generate(text, target, "emit_object")


def assembly(text: str, target: Target) -> str:
    return _generate(text, target, "emit_assembly")


@cache
def pool_code(target: Target) -> bytes:
    pause = "llvm.x86.sse2.pause()" if target.is_x86 else "llvm.aarch64.hint(i32 1)"
    text = resources.files(__package__).joinpath("pool.ll").read_text(encoding="utf-8")
    return object_code(Template(text).substitute(PAUSE=f"call void @{pause}"), target)

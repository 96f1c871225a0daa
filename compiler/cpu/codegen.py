"""From LLVM text to machine code."""

from __future__ import annotations

from functools import cache
from importlib import resources
from string import Template

from oarlock.compiler.cpu.listing import Listing
from oarlock.compiler.cpu.target import Target
from oarlock.runtime import machines


def _machine(target: Target) -> machines.Machine:
    return machines.Machine(target.triple, target.cpu, target.features)


def object_codes(listing: Listing, target: Target, threads: int) -> list[bytes]:
    return machines.object_codes(listing.modules(threads), _machine(target))


def assembly(text: str, target: Target) -> str:
    return machines.assembly(text, _machine(target))


@cache
def pool_code(target: Target) -> bytes:
    pause = "llvm.x86.sse2.pause()" if target.is_x86 else "llvm.aarch64.hint(i32 1)"
    text = resources.files(__package__).joinpath("pool.ll").read_text(encoding="utf-8")
    text = Template(text).substitute(PAUSE=f"call void @{pause}")
    return machines.object_code(text, _machine(target))

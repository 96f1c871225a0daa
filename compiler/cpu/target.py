"""What the compiler knows about a processor."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import llvmlite.binding as llvm

from oarlock.compiler.cpu.machine import Machine, of_this_host


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: str
    machine: Machine

    @classmethod
    def of(cls, triple: str, cpu: str, features: str, **known: int) -> Target:
        flags = features.split(",")
        if "+avx512bw" in flags:
            return cls(triple, cpu, features, Machine(64, 32, **known))
        registers = 16 if triple.startswith("x86") else 32
        return cls(
            triple, cpu, features, Machine(32 if "+avx2" in flags else 16, registers, **known)
        )

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86")

    @property
    def converts_float16(self) -> bool:
        return not self.is_x86 or "+f16c" in self.features.split(",")

    @property
    def has_masked_moves(self) -> bool:
        return "+avx2" in self.features.split(",")


@cache
def host() -> Target:
    features = llvm.get_host_cpu_features().flatten()
    return Target.of(
        llvm.get_process_triple(), llvm.get_host_cpu_name(), features, **of_this_host()
    )

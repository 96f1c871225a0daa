"""What the compiler knows about a processor."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import llvmlite.binding as llvm


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: str
    vector_bytes: int
    vector_registers: int

    @classmethod
    def of(cls, triple: str, cpu: str, features: str) -> Target:
        flags = features.split(",")
        if "+avx512bw" in flags:
            return cls(triple, cpu, features, 64, 32)
        registers = 16 if triple.startswith("x86") else 32
        return cls(triple, cpu, features, 32 if "+avx2" in flags else 16, registers)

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
    return Target.of(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)

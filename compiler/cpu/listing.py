"""A program's LLVM text: as one module, or as several whose code can be generated at once."""

from __future__ import annotations

from dataclasses import dataclass

from oarlock.compiler.llvm.body import UNLIKELY

# `min-legal-vector-width` keeps LLVM from halving 512-bit vectors where it prefers 256.
_ATTRIBUTES = 'attributes #0 = { nounwind "min-legal-vector-width"="512" }'
_WORTH_A_THREAD = 15_000  # characters, for which LLVM takes about 25 ms
_LAUNCHES_ARE_QUICKER = 4  # times, for each character


@dataclass(frozen=True)
class Listing:
    kernels: dict[str, str]
    launchers: list[str]

    def __str__(self) -> str:
        return _module([*self.kernels.values(), *self.launchers])

    def modules(self, most: int) -> list[str]:
        """They take about as long as each other. The first launches the kernels of all."""
        count = min(
            most, len(self.kernels), sum(map(len, self.kernels.values())) // _WORTH_A_THREAD
        )
        if count < 2:
            return [str(self)]
        parts = [list(self.launchers), *([] for _ in range(count - 1))]
        loads = [sum(map(len, self.launchers)) // _LAUNCHES_ARE_QUICKER] + [0] * (count - 1)
        for name, text in sorted(self.kernels.items(), key=lambda kernel: -len(kernel[1])):
            k = loads.index(min(loads))
            loads[k] += len(text)
            parts[k].append(text.replace("define internal", "define", 1))
            if k:
                parts[0].append(f"declare void {name}(ptr, i64, i64)")
        return [_module(part) for part in parts if part]


def _module(functions: list[str]) -> str:
    return "\n\n".join([*functions, _ATTRIBUTES, UNLIKELY]) + "\n"

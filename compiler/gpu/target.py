"""What the compiler knows about a GPU."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class GpuTarget:
    """PTX for one compute capability. The driver compiles it for that GPU or any later one."""

    name: str


SM_80, SM_90 = GpuTarget("sm_80"), GpuTarget("sm_90")


def for_capability(capability: int) -> GpuTarget:
    return SM_90 if capability >= 90 else SM_80

"""The model of a processor that schedules are chosen from."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

_CACHES = Path("/sys/devices/system/cpu/cpu0/cache")


@dataclass(frozen=True)
class Machine:
    """The defaults stand for a processor that is not at hand."""

    vector_bytes: int = 64
    registers: int = 32
    cache_bytes: int = 1 << 20  # a core's second level
    cores: int = 16


def of_this_host() -> dict[str, int]:
    """What the system tells of the last two fields."""
    found = {"cores": os.cpu_count() or 1}
    for cache in _CACHES.glob("index*"):
        level, size = cache / "level", cache / "size"
        if size.exists() and level.read_text().strip() == "2":
            found["cache_bytes"] = int(size.read_text().strip().removesuffix("K")) << 10
    return found

"""Records branches and loops in a Program."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from oarlock._jit.merging import Given, Pairing, Turn
from oarlock._static import regions
from oarlock._static.program import default_main_program


class ProgramRegions:
    """The `Mode` of a Program."""

    def given(self, x: Any) -> Given:
        return Given(x, default_main_program()._read(x, "to_static"))

    def branch(self, flag: Any, functions: Sequence[Callable[[], Any]], pair: Pairing) -> list[Any]:
        def paired(first: Any, second: Any) -> list[list[Any]]:
            pairs = pair(first, second)
            return [[both[side].ref for both in pairs] for side in (0, 1)]

        return regions.branch(flag, functions, paired, self.given)

    def loop(self, flag: Any, carries: Sequence[Any], turn: Turn) -> list[Any]:
        return regions.loop(flag, turn, carries)

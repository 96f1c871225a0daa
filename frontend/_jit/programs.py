"""Records branches and loops in a Program."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from oarlock._core.state import thread
from oarlock._jit.merging import Given, Pairing, Turn
from oarlock._static import regions, views
from oarlock._static.program import Variable, default_main_program


class ProgramRegions:
    """The `Mode` of a Program."""

    def given(self, x: Any) -> Given:
        return Given(x, _node(x))

    def branch(self, flag: Any, functions: Sequence[Callable[[], Any]], pair: Pairing) -> list[Any]:
        pairs: list[tuple[Given, Given]] = []

        def paired(first: Any, second: Any) -> list[list[Any]]:
            pairs.extend(pair(first, second))
            return [[both[side].ref for both in pairs] for side in (0, 1)]

        results = regions.branch(flag, functions, paired, self.given)
        for side in (0, 1):
            _link(results, [both[side].tensor for both in pairs])
        return results

    def loop(self, flag: Any, carries: Sequence[Any], turn: Turn) -> list[Any]:
        last: list[Any] = []

        def linked(taken: list[Any]) -> tuple[Any, list[Any]]:
            _link(taken, carries)
            _link(taken, last)
            again, last[:] = turn(taken)
            return again, last

        results = regions.loop(flag, linked, [Variable(_node(x)) for x in carries])
        _link(results, carries)
        _link(results, last)
        return results


def _node(x: Any) -> Any:
    return default_main_program()._read(x, "to_static")


def _link(results: Sequence[Variable], sources: Sequence[Any]) -> None:
    for result, source in zip(results, sources, strict=False):
        views.may_be(result, thread.adopt(source) if thread.adopt else source)

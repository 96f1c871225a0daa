"""Runs Programs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import IntEnum
from typing import Any

import numpy as np

from oarlock._core import flags
from oarlock._core.lines import error
from oarlock._core.operations import TABLE
from oarlock._core.places import as_gpu, place_of
from oarlock._static.plan import Plan
from oarlock._static.program import Program, default_main_program
from oarlock._static.scope import Scope, global_scope, holding
from oarlock.compiler.cache import target_of


class BuildStrategy:
    """Hints for Paddle's own passes, set as attributes. They have no effect."""

    ReduceStrategy = IntEnum("ReduceStrategy", ["AllReduce", "Reduce"], start=0)


@contextmanager
def device_guard(device: str | None = None) -> Iterator[None]:
    """A hint of where Paddle should run some operators. A Program runs on one device."""
    if device and not re.fullmatch(r"cpu|(gpu|xpu|dcu)(:\w+)?", device):
        raise error(ValueError, "device_guard", f"there is no device {device!r}")
    yield


class CompiledProgram:
    """Runs as its Program does, since every Program is compiled."""

    def __init__(self, program_or_graph: Program, build_strategy: Any = None) -> None:
        self._program = program_or_graph


def _as_program(program: Program | CompiledProgram | None) -> Program:
    if isinstance(program, Program):
        return program
    if isinstance(program, CompiledProgram):
        return _as_program(program._program)
    if program is not None:
        raise error(TypeError, "run", f"expected a Program, but got {type(program).__name__}")
    return default_main_program()


def plan_for(program: Program | CompiledProgram | None, fetch_list: Any) -> Plan:
    program = _as_program(program)
    if not isinstance(fetch_list, list | tuple):
        fetch_list = [] if fetch_list is None else [fetch_list]
    try:
        return program._plans[tuple([fetch._node for fetch in fetch_list])]
    except (KeyError, AttributeError):
        pass
    flat = [x for item in fetch_list for x in (item if isinstance(item, list | tuple) else [item])]
    variables = [program.var(x) if isinstance(x, str) else x for x in flat]
    fetches = [program._read(x, "run") for x in variables]
    key = tuple(x._node for x in variables)
    if key not in program._plans:
        plan = Plan(fetches, program._updates)
        if program._for_test and any(x.trained for step in plan.steps for x in step.results):
            text = "a clone for testing cannot run what was recorded after minimize; clone earlier"
            raise error(NotImplementedError, "run", text)
        program._plans[key] = plan
    return program._plans[key]


def _as_feed(feed: Any) -> Mapping[str, Any]:
    if isinstance(feed, list | tuple) and len(feed) == 1:
        feed = feed[0]
    if feed is not None and not isinstance(feed, Mapping):
        raise error(TypeError, "run", f"the feed must be a dict, but is {type(feed).__name__}")
    return feed or {}


class Executor:
    def __init__(self, place: Any = None) -> None:
        self.place = place_of(as_gpu(place, "Executor"))

    def run(
        self,
        program: Program | CompiledProgram | None = None,
        feed: Any = None,
        fetch_list: Any = None,
        feed_var_name: str = "feed",
        fetch_var_name: str = "fetch",
        scope: Scope | None = None,
        return_numpy: bool = True,
        use_program_cache: bool = False,
        use_prune: bool = False,
    ) -> list[Any]:
        """Computes what is fetched and updates the parameters. On the CPU it is one native call.

        The code is always cached, and what nothing depends on is always left out.
        """
        if use_prune and _as_program(program)._trains():
            raise error(NotImplementedError, "run", "use_prune is not supported with an optimizer")
        feed = feed if type(feed) is dict else _as_feed(feed)
        results = plan_for(program, fetch_list).run(feed, scope or global_scope(), self.place._gpu)
        if flags.values["FLAGS_check_nan_inf"]:
            flags.check_finite("run", results)
        return list(map(np.asarray, results)) if return_numpy else list(map(holding, results))

    def close(self) -> None:
        """There is nothing to release: compiled code belongs to its Program."""


def ir_stages(
    program: Program | None = None, feed: Any = None, fetch_list: Any = None, place: Any = None
) -> dict[str, str]:
    """Compiles a Program without running it, and returns the text of every stage.

    The keys are the file names that `oarlock run --dump-ir` writes. Without a feed, the code is
    the general one, which holds for any sizes.
    """
    from oarlock.compiler.pipeline import compile_module

    plan = plan_for(program, fetch_list)
    fed = [None] * len(plan.feeds) if feed is None else plan.fed(_as_feed(feed))
    examples = [*fed, *(node.array for node in (*plan.states, *plan.constants))]
    stages: dict[str, str] = {}
    compile_module(
        plan.record(examples), TABLE, target_of(as_gpu(place, "ir_stages")), stages.__setitem__
    )
    return stages

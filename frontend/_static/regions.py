"""Records Python functions as the branches and loop bodies of a Program.

A function may write Variables and state from outside. Those become further results of its step,
and in a loop further carries.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any

from oarlock._core.calls import Call, slot
from oarlock._core.lines import error, user_line
from oarlock._core.names import names_again, unique_name
from oarlock._core.state import thread
from oarlock._core.tensor_base import TensorBase
from oarlock._core.trees import leaves, rebuilt
from oarlock._static.graph import Node, Region, Step, steps_behind
from oarlock._static.program import Program, Variable, default_main_program

# By the `id` of a Variable, or by the node of some state: the Variable, and its last node.
Writes = dict[object, tuple[Variable, Node]]
_DETACH = Call("detach", (("x", slot(0)),))


@contextmanager
def inside(program: Program) -> Iterator[tuple[Region, Writes]]:
    """Afterwards the writes are undone, and nothing that was made inside can be read."""
    outer, updates, count = program._region, dict(program._updates), len(program._nodes)
    program._region = region = Region()
    writes: Writes = {}
    try:
        yield region, writes
    finally:
        for key, (variable, before) in region.rebound.items():
            writes[key], variable._node = (variable, variable._node), before
        for state, value in program._updates.items():
            if updates.get(state) is not value:
                writes[state] = Variable(state), value
        for node in list(islice(program._nodes, count, None)):
            if node.kind in ("result", "carry"):
                del program._nodes[node]
        program._region, program._updates = outer, updates
        region.rebound.clear()


def _stopping(region: Region, ends: Sequence[Node]) -> list[Node]:
    """A gradient from outside cannot name what is inside, so there a stop becomes a `detach`."""
    detached: dict[Node, Node] = {}
    for step in (step for step in steps_behind(ends) if step.time > region.time):
        step.operands = [detached.get(x, x) for x in step.operands]
        for position, x in enumerate(step.results, 2):
            if step.region is region and step.stops_gradient_at(x):
                time = step.time + 1 / position  # before the next step, as times are whole
                stop = Step(_DETACH, [x], step.line, time=time, region=region)
                stop.results = [detached.setdefault(x, replace(x, step=stop))]
    return [detached.get(x, x) for x in ends]


def _common(a: Node, b: Node, callee: str, what: str) -> tuple[int, ...]:
    """The shape that holds for both."""
    if (a.dtype, len(a.shape)) != (b.dtype, len(b.shape)):
        kind = ValueError if a.dtype is b.dtype else TypeError
        raise error(kind, callee, f"{what} {a.type_text} and {b.type_text}")
    return tuple(m if m == n else -1 for m, n in zip(a.shape, b.shape, strict=True))


def _finish(
    callee: str,
    regions: tuple[Region, ...],
    groups: Sequence[Sequence[Node]],
    pairs: Sequence[tuple[Node, Node]],
    written: Sequence[Variable],
) -> list[Variable]:
    """Adds a step with a result for either node of each pair. The last go to what is written."""
    program, operands = default_main_program(), [x for group in groups for x in group]
    step = Step(Call(callee, ()), operands, user_line(), tuple(map(len, groups)), regions=regions)

    def result(a: Node, b: Node) -> Node:
        shape = _common(a, b, callee, "the branches give")
        flows = thread.grad_enabled and not (a.stop_gradient and b.stop_gradient)
        return Node("result", unique_name(callee), a.dtype, shape, None, not flows, step)

    step.results = [result(*pair) for pair in pairs]
    results, count = list(map(program._add, step.results)), len(pairs) - len(written)
    for variable, new, pair in zip(written, results[count:], pairs[count:], strict=True):
        variable._become(new)
        new._node.trained = any(x.trained for x in pair)
    return results[:count]


def branch(
    flag: Variable,
    functions: Sequence[Callable[[], object]],
    paired: Callable[[Any, Any], Sequence[Sequence[Node]]],
    read: Callable[[Any], Any] | None = None,
) -> list[Variable]:
    """`paired` lines up what the two functions return, with a node or `read(x)` for a tensor."""
    program = default_main_program()
    read = read or (lambda x: program._read(x, "cond"))
    condition, regions, found, writes = program._read(flag, "cond"), [], [], []
    for function in functions:
        with inside(program) as (region, own):
            parts = leaves(tree := function())
            nodes = [read(x) if isinstance(x, TensorBase) else x for x in parts]
        found.append(rebuilt(tree, iter(nodes)))
        regions.append(region)
        writes.append(own)
    written = {key: variable for own in writes for key, (variable, _) in own.items()}
    ends = []
    for region, side, own in zip(regions, paired(*found), writes, strict=True):
        left = [own[k][1] if k in own else program._read(x, "cond") for k, x in written.items()]
        ends.append(_stopping(region, [*side, *left]))
    pairs = list(zip(*ends, strict=True))
    return _finish("cond", tuple(regions), [[condition], *ends], pairs, list(written.values()))


def loop(
    flag: Variable,
    turn: Callable[[list[Variable]], tuple[Variable, Sequence[Variable]]],
    carries: Sequence[Variable],
) -> list[Variable]:
    """`turn` gives the next flag and carries. It runs again for what it writes or resizes."""
    program, callee = default_main_program(), "while_loop"
    condition, written = program._read(flag, callee), dict[object, Variable]()
    shapes: list[tuple[int, ...]] = []
    for _ in names_again():
        first = [program._read(x, callee) for x in (*carries, *written.values())]
        shapes += [x.shape for x in first[len(shapes) :]]
        seen = len(program._retyped)
        with inside(program) as (region, writes):
            region.arguments = list(map(_carry, first, shapes))
            taken = list(map(program._add, region.arguments))
            for variable, argument in zip(written.values(), taken[len(carries) :], strict=True):
                variable._become(argument)
            again, following = turn(taken[: len(carries)])
            ends = [program._read(x, callee) for x in (again, *following, *written.values())]
        pairs = zip(region.arguments, ends[1:], strict=True)
        found = [_common(x, y, callee, "a turn takes and gives") for x, y in pairs]
        retyped = any(time < region.time for time in program._retyped[seen:])
        if found == shapes and writes.keys() <= written.keys() and not retyped:
            break
        shapes, written = found, written | {key: x for key, (x, _) in writes.items()}
    ends = _stopping(region, ends)
    either = [
        (replace(x, shape=shape), y) for x, shape, y in zip(first, shapes, ends[1:], strict=True)
    ]
    return _finish(callee, (region,), [[condition], first, ends], either, list(written.values()))


def _carry(first: Node, shape: tuple[int, ...]) -> Node:
    """It may come to have a gradient in any turn, and its elements are never known."""
    return Node("carry", unique_name("carry"), first.dtype, shape, None, not first.dtype.is_inexact)

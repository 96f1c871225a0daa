"""Share each kernel's parallel loops among the threads."""

from __future__ import annotations

from collections.abc import Mapping

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block
from xdsl.passes import ModulePass

from oarlock.compiler import nests
from oarlock.compiler.bodies import cost
from oarlock.dialects import kernel, sizes
from oarlock.dialects.builder import building, insert
from oarlock.dialects.loop import ForOp, LetOp
from oarlock.dialects.sizes import Dim

_GRAIN = 1 << 17  # scalar operations in a task: a few microseconds, against one to wake a thread


class Thread(ModulePass):
    """Cut the outermost parallel loops into boxes, and loop over those as tasks.

    A box is as small as is worth a task, and takes whole inner loops before it takes several
    turns of an outer one. Its sides are formulas, so a small input is one task, which the caller
    runs without the pool.
    """

    name = "thread"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for func in kernel.kernels(op):
            if nest := _parallel_nest(func.block):
                _make_tasks(func, nest)


def _parallel_nest(block: Block) -> list[ForOp]:
    loop = block.first_op
    if loop is block.last_op and isinstance(loop, ForOp) and loop.setting("parallel"):
        return [loop, *_parallel_nest(loop.block)]
    return []


def _work(block: Block, first_turns: Mapping[str, Dim]) -> Dim:
    """Operations in one run of `block`, taking every loop to be as long as in its first run."""
    work: Dim = 0
    for op in block.ops:
        if isinstance(op, ForOp):
            start, stop = (sizes.rebuild(bound, first_turns) for bound in (op.start, op.stop))
            turns = sizes.ceildiv(stop - start, op.step)
            work = work + turns * _work(op.block, {**first_turns, op.var: start})
        elif isinstance(op, LetOp):
            named = {name: sizes.rebuild(size, first_turns) for name, size in op.settings.items()}
            first_turns = {**first_turns, **named}
        else:
            work = work + cost(op)
    return work


def _make_tasks(func: kernel.FuncOp, nest: list[ForOp]) -> None:
    def named(name: str, size: Dim) -> Dim:
        with building(nest[0]):
            return nests.let(name, size)

    work = _work(nest[-1].block, {loop.var: loop.start for loop in nest})
    cuts: list[tuple[ForOp, Dim, Dim]] = []  # a loop, the side of a box, and how many boxes
    for loop in reversed(nest):
        del loop.attributes["parallel"]
        lanes, length = loop.setting("lanes", 1), loop.stop - loop.start
        if not sizes.nonnegative(lanes * loop.step - length):
            work = named(f"{loop.var}_work", work)
            turns = named(f"{loop.var}_turns", sizes.maximum(_GRAIN // (work * lanes), 1))
            side = turns * lanes * loop.step
            if (boxes := named(f"{loop.var}_boxes", sizes.ceildiv(length, side))) != 1:
                cuts.insert(0, (loop, side, boxes))
        work = work * sizes.ceildiv(length, loop.step)
    if not cuts:
        return
    counts = tuple(boxes for _, _, boxes in cuts)
    box = sizes.unflatten(sizes.symbol("task"), counts)
    for (loop, side, _), position in zip(cuts, box, strict=True):
        start = loop.start + position * side
        exact = isinstance(side, int) and sizes.multiple_of(loop.stop - loop.start, side)
        loop.set(
            start=start, stop=start + side if exact else sizes.minimum(start + side, loop.stop)
        )
    nest[0].detach()
    with building(func.block, nest[0].location):
        insert(ForOp.over("task", 0, sizes.product(counts), Block([nest[0]]), tasks=True))

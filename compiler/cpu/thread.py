"""Share each kernel's parallel loops among the threads."""

from __future__ import annotations

from collections.abc import Mapping

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block
from xdsl.passes import ModulePass

from oarlock.compiler.bodies import cost
from oarlock.dialects import kernel, sizes
from oarlock.dialects.loop import ForOp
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
        else:
            work = work + cost(op)
    return work


def _make_tasks(func: kernel.FuncOp, nest: list[ForOp]) -> None:
    work = _work(nest[-1].block, {loop.var: loop.start for loop in nest})
    sides: list[Dim] = []
    for loop in reversed(nest):
        lanes = loop.setting("lanes", 1)
        turns = sizes.maximum(_GRAIN // sizes.maximum(work * lanes, 1), 1)
        sides.insert(0, turns * lanes * loop.step)
        work = work * sizes.ceildiv(loop.stop - loop.start, loop.step)
    counts = tuple(
        sizes.ceildiv(loop.stop - loop.start, side) for loop, side in zip(nest, sides, strict=True)
    )
    for loop in nest:
        del loop.attributes["parallel"]
    if sizes.product(counts) == 1:
        return
    box = sizes.unflatten(sizes.symbol("task"), counts)
    for loop, side, count, position in zip(nest, sides, counts, box, strict=True):
        if count != 1:
            start = loop.start + position * side
            exact = side == 1 or (isinstance(side, int) and sizes.multiple_of(loop.stop, side))
            loop.set(
                start=start, stop=start + side if exact else sizes.minimum(start + side, loop.stop)
            )
    nest[0].detach()
    tasks = ForOp.over("task", 0, sizes.product(counts), Block([nest[0]]), tasks=True)
    tasks.location = nest[0].location
    func.block.add_op(tasks)

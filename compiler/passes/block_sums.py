"""Keep long sums accurate."""

from __future__ import annotations

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block
from xdsl.passes import ModulePass

from oarlock.dialects import kernel, scalar, sizes
from oarlock.dialects.builder import building, insert
from oarlock.dialects.loop import ForOp, loops_in

_SUM_BLOCK = 64  # additions in a row; their rounding errors stay under one part in a million


class BlockSums(ModulePass):
    """Turn a long float sum into sums of sums, so that no total grows far beyond what it adds.

    A loop that its schedule has `blocked` already is left alone.
    """

    name = "block-sums"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for loop in loops_in(op):
            _block_sum(loop)


def _block_sum(loop: ForOp) -> None:
    kinds = zip(loop.combine, loop.result_types, strict=True)
    if not any(combine == "sum" and scalar.dtype_of(type).is_float for combine, type in kinds):
        return
    block = loop.step * loop.setting("lanes", 1) * _SUM_BLOCK
    name = loop.var
    for level in ("block", "group"):
        if loop.setting("blocked") or sizes.nonnegative(block * 3 // 2 - (loop.stop - loop.start)):
            return
        var, body = f"{name}_{level}", Block()
        with building(body):
            insert(kernel.YieldOp.make(loop.results))
        with building(loop):
            outer = insert(
                ForOp.over(var, loop.start, loop.stop, body, block, combine=loop.combine)
            )
        for old, new in zip(loop.results, outer.results, strict=True):
            old.replace_uses_with_if(new, lambda use: use.operation.parent is not body)  # noqa: B023
        loop.detach()
        assert body.last_op is not None
        body.insert_op_before(loop, body.last_op)
        first = sizes.symbol(var)
        loop.set(start=first, stop=first + sizes.minimum(block, loop.stop - first))
        loop, block = outer, block * _SUM_BLOCK

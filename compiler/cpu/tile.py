"""Cut loops into blocks."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, BlockArgument, Operation
from xdsl.passes import ModulePass

from oarlock.compiler.cpu import nests
from oarlock.compiler.cpu.row_schedule import SHUFFLED_STRIDE
from oarlock.dialects import kernel, scalar, sizes
from oarlock.dialects.builder import building, erase, insert
from oarlock.dialects.loop import ForOp, TransposeOp, loops_in
from oarlock.dialects.sizes import Dim

_SUM_BLOCK = 64  # additions in a row; their rounding errors stay under one part in a million
_TILE = (128, 128)  # rows and columns
_ROWS_AHEAD = 4
_MOST_SIDE = 16


@dataclass(frozen=True)
class Tile(ModulePass):
    """Block long sums for accuracy, and transposing loops for the cache.

    A float sum becomes sums of sums, so that no accumulator grows far beyond what it adds.
    A vector loop that reads across rows gets tiles, which are first transposed into scratch
    memory square by square; the body then reads them contiguously.
    """

    name = "tile"

    vector_bytes: int = 64

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for loop in loops_in(op):
            if loop.outputs:
                _block_sum(loop)
            elif isinstance(inner := loop.block.first_op, ForOp) and inner is loop.block.last_op:
                _tile_transposes(loop, inner, self.vector_bytes)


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


def _reads_across(op: object, outer: ForOp, inner: ForOp) -> bool:
    if not isinstance(op, kernel.LoadOp) or op.offset or sizes.stride(op.at, outer.var) != 1:
        return False
    stride = sizes.stride(op.at, inner.var)
    return stride is not None and not (isinstance(stride, int) and abs(stride) <= SHUFFLED_STRIDE)


def _tile_transposes(outer: ForOp, inner: ForOp, vector_bytes: int) -> None:
    across = [op for op in inner.block.ops if _reads_across(op, outer, inner)]
    if not across or not inner.setting("lanes") or outer.step != 1 or inner.outputs:
        return
    if outer.var in sizes.symbols(inner.start, inner.stop):
        return
    (height, width), parallel = _TILE, inner.setting("parallel")
    with (
        building(outer),
        nests.loop(f"{outer.var}_tile", outer.start, outer.stop, height, parallel=parallel) as top,
        nests.loop(f"{inner.var}_tile", inner.start, inner.stop, width, parallel=parallel) as left,
    ):
        rows = sizes.minimum(height, outer.stop - top)
        columns = sizes.minimum(width, inner.stop - left)
        _prefetch_ahead(outer, inner, across, top, left)
        for load in across:
            assert isinstance(load, kernel.LoadOp)
            side = min(vector_bytes // scalar.dtype_of(load.result.type).itemsize, _MOST_SIDE)
            staged = nests.scratch(height * width, load.result.type)
            with (
                nests.loop("across", 0, columns, side) as column,
                nests.loop("down", 0, rows, side) as row,
            ):
                square = {
                    "at": sizes.rebuild(load.at, {outer.var: top + row, inner.var: left + column}),
                    "stride": sizes.stride(load.at, inner.var),
                    "to": row * width + column,
                    "pitch": width,
                    "rows": _within(side, columns, column),
                    "columns": _within(side, rows, row),
                }
                insert(TransposeOp.make([load.buffer, staged], side=side, **square))
            load.operands[0] = staged
            load.set(at=(sizes.symbol(outer.var) - top) * width + sizes.symbol(inner.var) - left)
        body = inner.body.detach_block(inner.block)
        with nests.loop(outer.var, top, top + rows):
            lanes = min(inner.setting("lanes"), width)
            insert(ForOp.over(inner.var, left, left + columns, body, lanes=lanes))
    erase(outer)


def _prefetch_ahead(
    outer: ForOp, inner: ForOp, across: list[Operation], top: Dim, left: Dim
) -> None:
    """A tile's rows are too short for the hardware to see streams in them."""
    row, column = sizes.symbol(outer.var), sizes.symbol(inner.var)
    next_tile = {outer.var: top + column - left, inner.var: left + _TILE[1] + row - top}
    for op in [op for op in inner.block.ops if isinstance(op, kernel.Access)]:
        buffer, *offset = op.operands[op.LEADING :]
        streams = sizes.stride(op.at, inner.var) == 1 and outer.var in sizes.symbols(op.at)
        if op in across or (streams and not offset and isinstance(buffer, BlockArgument)):
            ahead = next_tile if op in across else {outer.var: row + _ROWS_AHEAD}
            with building(inner.block):
                nests.prefetch(buffer, sizes.rebuild(op.at, ahead))


def _within(side: int, extent: Dim, start: Dim) -> Dim:
    return side if sizes.multiple_of(extent, side) else sizes.minimum(side, extent - start)

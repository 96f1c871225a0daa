"""Cut transposing loops into tiles."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import BlockArgument, Operation
from xdsl.passes import ModulePass

from oarlock.compiler import nests
from oarlock.compiler.cpu.row_schedule import SHUFFLED_STRIDE
from oarlock.dialects import kernel, scalar, sizes
from oarlock.dialects.builder import building, erase, insert
from oarlock.dialects.loop import ForOp, TransposeOp, loops_in
from oarlock.dialects.sizes import Dim

_TILE = (128, 128)  # rows and columns
_ROWS_AHEAD = 4
_MOST_SIDE = 16


@dataclass(frozen=True)
class Tile(ModulePass):
    """Give a vector loop that reads across rows tiles that fit the cache.

    A tile is first transposed into scratch memory, square by square. The body then reads it
    contiguously.
    """

    name = "tile"

    vector_bytes: int = 64

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for loop in loops_in(op):
            if isinstance(inner := loop.block.first_op, ForOp) and inner is loop.block.last_op:
                _tile_transposes(loop, inner, self.vector_bytes)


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
                    "rows": nests.within(side, columns, column),
                    "columns": nests.within(side, rows, row),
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
        if isinstance(buffer, BlockArgument) and (op in across or (streams and not offset)):
            ahead = next_tile if op in across else {outer.var: row + _ROWS_AHEAD}
            with building(inner.block):
                nests.prefetch(buffer, sizes.rebuild(op.at, ahead))

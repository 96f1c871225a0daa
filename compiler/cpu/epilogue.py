"""What becomes of a product's sums: they are gathered in a tile, and go through the epilogue."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from xdsl.ir import SSAValue

from oarlock.compiler import nests
from oarlock.compiler.cpu.tiling import Blocks, Tiling, Values
from oarlock.compiler.joined import Joined
from oarlock.dialects import kernel, scalar, sizes
from oarlock.dialects.sizes import Dim

# Takes one block's sum, with its row and its column in the area.
Put = Callable[[SSAValue, Dim, Dim], None]

_CACHED = 1 << 16  # results that are likely to be near already, with what the epilogue reads
_SHORTEST = 64  # terms, behind which fetching can hide


class Area(NamedTuple):
    """A part of the result."""

    top: Dim
    rows: Dim
    left: Dim
    columns: Dim


class Epilogue:
    def __init__(self, tiling: Tiling, blocks: Blocks) -> None:
        self.tiling, self.blocks, body = tiling, blocks, tiling.body
        ops = body.needs(body.effects, given=lambda op: op is tiling.reduce)
        self.accesses = [op for op in ops if isinstance(op, kernel.Access)]
        indices = [op.setting("at") for op in ops if isinstance(op, kernel.Access | kernel.IndexOp)]
        self.m, self.n = tiling.m.merged(indices), tiling.n.merged(indices)
        self.stores = [op for op in body.effects if isinstance(op, kernel.StoreOp)]

    @contextmanager
    def around(self, values: Values, area: Area, most_rows: int) -> Iterator[Put]:
        """The sums are built inside."""
        tiling = self.tiling
        if self._is_bare():
            (store,) = self.stores

            def put(total: SSAValue, row: Dim, column: Dim) -> None:
                index = self.m.at(area.top + row) | self.n.at(area.left + column)
                nests.store(total, values[store.buffer], sizes.rebuild(store.at, index))

            yield put
            return
        tile = nests.scratch((most_rows + tiling.last_rows) * tiling.width, tiling.element)
        how = {} if self.blocks.is_single else {"combine": "sum"}
        if how:
            with nests.loop("n", 0, area.rows * tiling.width, lanes=tiling.lanes) as n:
                nests.store(scalar.constant(0, scalar.dtype_of(tiling.element)).ssa, tile, n)
        yield lambda total, row, column: nests.store(
            total, tile, row * tiling.width + column, **how
        )
        self._finish(values, tile, area)

    def _is_bare(self) -> bool:
        """Whether registers can go straight to the result."""
        (store, *others), n = self.tiling.body.effects, self.n
        if others or not self.blocks.is_single or not isinstance(store, kernel.StoreOp):
            return False
        is_whole = len(n.axes) == 1 and sizes.multiple_of(n.extent, self.tiling.width)
        is_plain = store.value is self.tiling.reduce.result and not store.offset
        return is_whole and is_plain and sizes.stride(store.at, n.last) == 1

    def prefetch(self, values: Values, area: Area, first: Dim, count: int) -> None:
        """Asks for these rows of what it will touch, as they are too short to count as streams."""
        m, n, tiling = self.m, self.n, self.tiling
        is_near = sizes.nonnegative(_CACHED - m.extent * n.extent)
        if is_near or len(m.axes) > 1 or len(n.axes) > 1 or self.blocks.terms < _SHORTEST:
            return
        streams = {
            (op.operands[op.LEADING], op.at): None
            for op in self.accesses
            if sizes.stride(op.at, n.last) == 1 and m.last in sizes.symbols(op.at)
        }
        with nests.loop("row", first, first + count) as row:
            for buffer, at in streams:
                start = sizes.rebuild(at, m.at(area.top + row) | n.at(area.left))
                nests.prefetch(values[buffer], start, lanes=tiling.width)

    def _finish(self, values: Values, tile: SSAValue, area: Area) -> None:
        """Vectors run along the side on which the results are contiguous."""
        tiling, m, n = self.tiling, self.m, self.n
        is_across = all(sizes.stride(op.at, m.last) == 1 for op in self.stores)

        def lanes(side: Joined, most: int) -> int:
            """Several registers hide the latency of long formulas, but make a tail as long."""
            if len(side.axes) > 1 or not sizes.multiple_of(side.extent, most):
                most = min(most, tiling.native * (2 if len(side.axes) == 1 else 1))
            return nests.fitted(most, side.axes[side.last])

        with (
            n.lines(area.left, area.columns) as across,
            m.lines(area.top, area.rows, var="band") as down,
        ):
            if is_across:
                loops = nests.nest(
                    {"n": across.count, "m": down.count}, {"m": lanes(m, tiling.native)}
                )
            else:
                loops = nests.nest(
                    {"m": down.count, "n": across.count}, {"n": lanes(n, tiling.lanes)}
                )
            with loops:
                row, column = sizes.symbol("m"), sizes.symbol("n")
                at = (down.offset + row) * tiling.width + across.offset + column
                values[tiling.reduce.result] = nests.load(tile, at)
                tiling.body.compute(tiling.body.effects, values, down.at(row) | across.at(column))

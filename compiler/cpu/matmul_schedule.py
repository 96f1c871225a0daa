"""The schedule for a matrix product and its epilogue.

    for each task, which is some rows and one panel of columns:
      pack the panel, unless it is ready
      for each group of rows:
        for each block of the sum:
          for each strip of the group: a register tile, added to the group's results
        the epilogue, while those are in the nearest cache

Rows, columns and the sum may each be several axes. A convolution is such a product, which reads
its windows straight from the image.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import product

from xdsl.ir import SSAValue

from oarlock.compiler import nests
from oarlock.compiler.bodies import Body
from oarlock.compiler.cpu.epilogue import Area, Epilogue, Put
from oarlock.compiler.cpu.left_factor import LeftFactor
from oarlock.compiler.cpu.machine import Machine
from oarlock.compiler.cpu.tiling import Blocks, Tiling, Values
from oarlock.compiler.joined import Joined
from oarlock.dialects import kernel, scalar, sizes
from oarlock.dialects.scalar import Scalar
from oarlock.dialects.sizes import Dim
from oarlock.runtime.buffers import ALIGNMENT

_STRIPS = 8  # in a group
_TALLEST = 11  # groups that share one packing of a panel
_TASKS_PER_CORE = 4

# Loads the right factor at some columns of the current term, for the strip of that number.
Row = Callable[[list[Dim], Dim], list[SSAValue]]


def task_height(tiling: Tiling, machine: Machine) -> int:
    """The rows of a task that packs its own panel: many, unless that leaves cores idle."""
    group, m = _STRIPS * tiling.rows, tiling.m.extent
    others = sizes.product(tiling.batch.values()) * sizes.ceildiv(tiling.n.extent, tiling.width)
    if not (isinstance(m, int) and isinstance(others, int)):
        return 4 * group
    groups = -(-m // group)
    wanted = min(-(-_TASKS_PER_CORE * machine.cores // others), groups // 2)
    return group * -(-groups // max(-(-groups // _TALLEST), wanted))


class MatmulSchedule:
    def __init__(self, body: Body, machine: Machine) -> None:
        self.body, self.tiling = body, (tiling := Tiling(body, machine))
        self.packs = not (tiling.is_packed or tiling.reads_in_place)
        self.itemsize = scalar.dtype_of(tiling.element).itemsize
        # A panel that overflows the cache is fetched once for each group.
        is_long = sizes.estimate(tiling.panel_size) * self.itemsize > machine.cache_bytes // 2
        self.group = _STRIPS * tiling.rows * (2 if is_long and not self.packs else 1)
        self.height = task_height(tiling, machine) if self.packs else self.group

        indices = tiling.indices(tiling.left)
        if not (self.packs or tiling.is_packed):
            indices += tiling.indices(tiling.right)
        self.blocks = Blocks(Joined(body.row).merged(indices))
        self.epilogue = Epilogue(tiling, self.blocks)

    def lower(self, values: Values) -> None:
        tiling = self.tiling
        with nests.nest(tiling.batch, {}, parallel=True), self._tasks() as (top, left):
            used = nests.within(tiling.width, tiling.n.extent, left)
            factors = LeftFactor(tiling, self.blocks, values, self.group), self._right(values, left)
            is_whole = self.packs or tiling.is_packed or tiling.lanes != tiling.width
            with self._groups(top) as first:
                count = nests.let("count", nests.within(self.group, tiling.m.extent, first))
                area = Area(first, count, left, used)
                with self.epilogue.around(values, area, self.group) as put, self.blocks.each():
                    factors[0].prepare(first, count)
                    self._strips(values, area, *factors, put, tiling.lanes if is_whole else used)

    def _groups(self, top: Dim) -> AbstractContextManager[Dim]:
        if self.height == self.group:
            return nullcontext(top)
        return nests.loop(
            "first", top, sizes.minimum(top + self.height, self.tiling.m.extent), self.group
        )

    @contextmanager
    def _tasks(self) -> Iterator[tuple[Dim, Dim]]:
        """Each thread gets a part of the longer side, and so reads only a part of its factor."""
        m, n = self.tiling.m.extent, self.tiling.n.extent
        down = nests.loop("top", 0, m, self.height, parallel=True)
        across = nests.loop("left", 0, n, self.tiling.width, parallel=True)
        outer, inner = (down, across) if sizes.estimate(m) > sizes.estimate(n) else (across, down)
        with outer, inner:
            yield sizes.symbol("top"), sizes.symbol("left")

    def _right(self, values: Values, left: Dim) -> Row:
        tiling = self.tiling
        at = self.blocks.k.position * tiling.width
        if self.packs:
            panel = nests.scratch(tiling.panel_size, tiling.element)
            tiling.pack(values, panel, 0, left)
            return lambda columns, strip: [nests.load(panel, at + n) for n in columns]
        if not tiling.is_packed:
            return lambda columns, strip: [
                self.body.evaluate(
                    tiling.right, values, self.blocks.k.absorbed | tiling.n.at(left + n)
                )
                for n in columns
            ]
        assert isinstance(tiling.right, kernel.LoadOp)
        start = sizes.rebuild(tiling.right.at, dict.fromkeys(self.body.row | tiling.n.axes, 0))
        start += left * (tiling.panel_size // tiling.width)
        panels = values[tiling.right.buffer]

        def load(columns: list[Dim], strip: Dim) -> list[SSAValue]:
            self._prefetch_next_block(panels, start, strip)
            return [nests.load(panels, start + at + n) for n in columns]

        return load

    def _prefetch_next_block(self, panels: SSAValue, start: Dim, strip: Dim) -> None:
        """Weights come from far away. Each strip asks for a part, a line for each term."""
        width, line, blocks = self.tiling.width, ALIGNMENT // self.itemsize, self.blocks
        following = (blocks.k.position - blocks.term + blocks.terms) * width
        part = sizes.minimum(strip, max(width // line - 1, 0))
        ahead = (part * blocks.terms + blocks.term) * min(line, width)
        nests.prefetch(panels, start + following + ahead, lanes=1)

    def _strips(
        self, values: Values, area: Area, left: LeftFactor, right: Row, put: Put, lanes: Dim
    ) -> None:
        tiling, count = self.tiling, area.rows
        full = count // tiling.rows * tiling.rows if tiling.last_rows else count
        for start, stop, height in ((0, full, tiling.rows), (full, count, tiling.last_rows)):
            if not height:
                continue
            with nests.loop("m", start, stop, height) as m:
                rows = real = [m + offset for offset in range(height)]
                if start != 0 and not isinstance(tiling.m.extent, int):
                    real = [sizes.minimum(row, count - 1) for row in rows]  # the last one repeats
                if start == 0:
                    self.epilogue.prefetch(values, area, m, height)
                with nests.loop("n", 0, lanes, lanes=tiling.lanes) as n:
                    columns = [n + at for at in range(0, tiling.width, tiling.lanes)]
                    sums = self._multiply(area.top, real, columns, left, right)
                    places = product(real if self.blocks.is_single else rows, columns)
                    for cell, place in zip(sums, places, strict=True):
                        put(nests.load(cell, 0), *place)

    def _multiply(
        self, first: Dim, rows: list[Dim], columns: list[Dim], left: LeftFactor, right: Row
    ) -> list[SSAValue]:
        """The register tile, row by row."""
        zero = scalar.constant(0, scalar.dtype_of(self.tiling.element)).ssa
        sums = [nests.cell(zero) for _ in product(rows, columns)]
        with self.blocks.loops():
            factors, cells = right(columns, sizes.symbol("m") // self.tiling.rows), iter(sums)
            for row in rows:
                element = Scalar(left.element(first, row))
                for factor in factors:
                    nests.store((element * Scalar(factor)).ssa, next(cells), 0, combine="sum")
        return sums

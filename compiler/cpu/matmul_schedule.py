"""The schedule for a matrix product and its epilogue.

Each task owns a tile of the result, a few registers wide. For each stretch of the contracted
axis it packs its panel of the right factor, and runs down the left factor several rows at a
time, with all their sums in registers. The finished tile then goes through the epilogue.
"""

from __future__ import annotations

from xdsl.ir import Block, SSAValue

from oarlock.compiler import nests
from oarlock.compiler.bodies import Body
from oarlock.compiler.cpu.row_schedule import native_lanes
from oarlock.dialects import kernel, scalar, sizes
from oarlock.dialects.builder import building, insert
from oarlock.dialects.loop import ForOp
from oarlock.dialects.sizes import Dim

_DEPTH = 256  # of a packed panel, which stays in the second-level cache
_MOST_ROWS = 8  # each row in registers also needs a general register for its address
_STRIPS = 24  # register tiles that share one packing of the panel


class MatmulSchedule:
    def __init__(self, body: Body, vector_bytes: int, registers: int) -> None:
        contraction = body.contraction()
        assert contraction is not None
        self.body = body
        self.left, self.right, self.m, self.n = contraction
        (self.k,), (self.reduce,) = body.row, body.reductions
        native = native_lanes([self.reduce], vector_bytes)
        self.width = nests.fitted(native * registers // 8, body.axes[self.n])
        vectors = -(-self.width // native)
        self.rows = min((registers - vectors - 1) // vectors, _MOST_ROWS)
        if isinstance(m := body.axes[self.m], int):
            self.rows = -(-m // -(-m // self.rows))  # as many strips, but even ones
        self.height = self.rows * _STRIPS
        self.epilogue_lanes = min(self.width, 2 * native)

    def lower(self, values: dict[SSAValue, SSAValue]) -> None:
        axes, width, element = self.body.axes, self.width, self.reduce.result.type
        batch = {x: size for x, size in self.body.parallel.items() if x not in (self.m, self.n)}
        with (
            nests.nest(batch, {}, parallel=True),
            nests.loop("top", 0, axes[self.m], self.height, parallel=True) as top,
            nests.loop("left", 0, axes[self.n], width, parallel=True) as left,
        ):
            height = sizes.minimum(self.height, axes[self.m] - top)
            used = sizes.minimum(width, axes[self.n] - left)
            tile, panel = (nests.scratch(n * width, element) for n in (self.height, _DEPTH))
            self._clear(tile, sizes.ceildiv(height, self.rows) * self.rows, 0)
            if not sizes.multiple_of(axes[self.n], width):  # spare lanes must not hold denormals
                self._clear(panel, sizes.minimum(_DEPTH, axes[self.k]), used)
            with nests.loop("front", 0, axes[self.k], _DEPTH) as front:
                depth = sizes.minimum(_DEPTH, axes[self.k] - front)
                with nests.loop("k", 0, depth) as k, nests.loop("n", 0, used, lanes=width) as n:
                    at = {self.k: front + k, self.n: left + n}
                    nests.store(self.body.evaluate(self.right, values, at), panel, k * width + n)
                with (
                    nests.loop("m", 0, height, self.rows) as m,
                    nests.loop("n", 0, width, lanes=width) as n,
                ):
                    sums = self._multiply(values, panel, top + m, front, depth)
                    for row, total in enumerate(sums):
                        nests.store(total, tile, (m + row) * width + n, combine="sum")
            with (
                nests.loop("m", 0, height) as m,
                nests.loop("n", 0, used, lanes=self.epilogue_lanes) as n,
            ):
                values[self.reduce.result] = nests.load(tile, m * width + n)
                self.body.compute(self.body.effects, values, {self.m: top + m, self.n: left + n})

    def _clear(self, buffer: SSAValue, rows: Dim, start: Dim) -> None:
        with (
            nests.loop("m", 0, rows) as m,
            nests.loop("n", start, self.width, lanes=self.width) as n,
        ):
            zero = scalar.constant(0, scalar.dtype_of(self.reduce.result.type))
            nests.store(zero.ssa, buffer, m * self.width + n)

    def _multiply(
        self, values: dict[SSAValue, SSAValue], panel: SSAValue, first: Dim, front: Dim, depth: Dim
    ) -> list[SSAValue]:
        """The register tile. Rows past the end repeat the last one, and are never stored."""
        k, n, extent = sizes.symbol("k"), sizes.symbol("n"), self.body.axes[self.m]
        block = Block()
        with building(block):
            right = scalar.Scalar(nests.load(panel, k * self.width + n))
            products = []
            for row in (first + offset for offset in range(self.rows)):
                row = (
                    row if sizes.multiple_of(extent, self.rows) else sizes.minimum(row, extent - 1)
                )
                left = self.body.evaluate(self.left, values, {self.m: row, self.k: front + k})
                products.append((scalar.Scalar(left) * right).ssa)
            insert(kernel.YieldOp.make(products))
        sums = ForOp.over("k", 0, depth, block, combine=("sum",) * self.rows, blocked=True)
        return list(insert(sums).results)

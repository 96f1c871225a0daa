"""The schedule for a matrix product and its epilogue.

Each task owns a tile of the result, a few registers wide. For each stretch of the contracted
axis it packs its panel of the right factor, and runs down the left factor several rows at a
time, with all their sums in registers. The finished tile then goes through the epilogue.

Rows, columns and the sum may each be several axes. A convolution is such a product, whose panels
are packed straight from the image.
"""

from __future__ import annotations

from xdsl.ir import Block, Operation, SSAValue

from oarlock.compiler import nests
from oarlock.compiler.bodies import Body
from oarlock.compiler.cpu.row_schedule import native_lanes
from oarlock.compiler.joined import Joined, sides_of
from oarlock.dialects import kernel, scalar, sizes
from oarlock.dialects.builder import building, insert
from oarlock.dialects.loop import ForOp
from oarlock.dialects.sizes import Dim

_DEPTH = 256  # of a packed panel, which stays in the second-level cache
_MOST_ROWS = 8  # each row in registers also needs a general register for its address
_STRIPS = 24  # register tiles that share one packing of the panel

Values = dict[SSAValue, SSAValue]


def _cut_sum(body: Body, left: Operation) -> tuple[dict[str, Dim], Joined, Joined]:
    """The summed axes: those that are plain loops, that are cut into stretches, and that a
    stretch holds whole. The left factor walks the last two groups as one axis, with no division.
    """
    loads = [op.at for op in body.needs([left]) if isinstance(op, kernel.LoadOp)]
    axes = list(body.row.items())

    def walks_on(outer: str, inner: str) -> bool:
        steps = [(sizes.stride(at, outer), sizes.stride(at, inner)) for at in loads]
        return all(short is not None and long == short * body.row[inner] for long, short in steps)

    def is_short(start: int) -> bool:
        length = Joined(dict(axes[start:])).extent
        return isinstance(length, int) and length <= _DEPTH // 4

    first = len(axes) - 1
    while first and walks_on(axes[first - 1][0], axes[first][0]):
        first -= 1
    whole = next(filter(is_short, range(first + 1, len(axes) + 1)))
    return dict(axes[:first]), Joined(dict(axes[first:whole])), Joined(dict(axes[whole:]))


class MatmulSchedule:
    def __init__(self, body: Body, vector_bytes: int, registers: int) -> None:
        contraction = body.contraction()
        assert contraction is not None
        self.body, (self.reduce,) = body, body.reductions
        self.left, self.right, *_ = contraction
        native = native_lanes([self.reduce], vector_bytes)
        self.m, self.n = sides_of(body, self.left, self.right, native * registers // 8)
        self.outer, self.cut, self.whole = _cut_sum(body, self.left)
        self.k = Joined(self.cut.axes | self.whole.axes)
        self.width = nests.fitted(native * registers // 8, self.n.extent)
        vectors = -(-self.width // native)
        self.rows = min((registers - vectors - 1) // vectors, _MOST_ROWS)
        if isinstance(m := self.m.extent, int):
            self.rows = -(-m // -(-m // self.rows))  # as many strips, but even ones
        self.height = self.rows * _STRIPS
        self.packing_lanes, self.epilogue_lanes = self.width, min(self.width, 2 * native)
        if len(self.n.axes) > 1:  # lines may be short
            self.packing_lanes = self.epilogue_lanes = nests.fitted(native, body.axes[self.n.last])

    def lower(self, values: Values) -> None:
        width, element = self.width, self.reduce.result.type
        sides = self.m.axes | self.n.axes
        batch = {x: size for x, size in self.body.parallel.items() if x not in sides}
        with (
            nests.nest(batch, {}, parallel=True),
            nests.loop("top", 0, self.m.extent, self.height, parallel=True) as top,
            nests.loop("left", 0, self.n.extent, width, parallel=True) as left,
        ):
            height = sizes.minimum(self.height, self.m.extent - top)
            used = sizes.minimum(width, self.n.extent - left)
            tile, panel = (nests.scratch(n * width, element) for n in (self.height, _DEPTH))
            self._clear(tile, sizes.ceildiv(height, self.rows) * self.rows, 0)
            if not sizes.multiple_of(self.n.extent, width):  # spare lanes must not hold denormals
                self._clear(panel, sizes.minimum(_DEPTH, self.k.extent), used)
            unit = sizes.estimate(self.whole.extent)
            with (
                nests.nest(self.outer, {}),
                nests.loop("front", 0, self.cut.extent, _DEPTH // unit) as front,
            ):
                depth = sizes.minimum(_DEPTH // unit, self.cut.extent - front)
                self._pack(values, panel, (front, depth), (left, used))
                with (
                    nests.loop("m", 0, height, self.rows) as m,
                    nests.loop("n", 0, width, lanes=width) as n,
                ):
                    sums = self._multiply(values, panel, top + m, front * unit, depth * unit)
                    for row, total in enumerate(sums):
                        nests.store(total, tile, (m + row) * width + n, combine="sum")
            with (
                self.n.lines(left, used) as line,
                nests.loop("m", 0, height) as m,
                nests.loop("n", 0, line.count, lanes=self.epilogue_lanes) as n,
            ):
                values[self.reduce.result] = nests.load(tile, m * width + line.offset + n)
                self.body.compute(self.body.effects, values, self.m.at(top + m) | line.at(n))

    def _pack(
        self, values: Values, panel: SSAValue, stretch: tuple[Dim, Dim], columns: tuple[Dim, Dim]
    ) -> None:
        """The stretch and the columns each come as a start and a count."""
        whole = self.whole.axes
        with (
            self.n.lines(*columns) as line,
            self.cut.lines(*stretch, var="part") as part,
            nests.loop("k", 0, part.count) as k,
            nests.nest(whole, {}),
            nests.loop("n", 0, line.count, lanes=self.packing_lanes) as n,
        ):
            row = sizes.flatten((part.offset + k, *map(sizes.symbol, whole)), (1, *whole.values()))
            value = self.body.evaluate(self.right, values, part.at(k) | line.at(n))
            nests.store(value, panel, row * self.width + line.offset + n)

    def _clear(self, buffer: SSAValue, rows: Dim, start: Dim) -> None:
        with (
            nests.loop("m", 0, rows) as m,
            nests.loop("n", start, self.width, lanes=self.width) as n,
        ):
            zero = scalar.constant(0, scalar.dtype_of(self.reduce.result.type))
            nests.store(zero.ssa, buffer, m * self.width + n)

    def _multiply(
        self, values: Values, panel: SSAValue, first: Dim, front: Dim, depth: Dim
    ) -> list[SSAValue]:
        """The register tile. Rows past the end repeat the last one, and are never stored."""
        k, n, extent = sizes.symbol("k"), sizes.symbol("n"), self.m.extent
        block = Block()
        with building(block):
            right = scalar.Scalar(nests.load(panel, k * self.width + n))
            products = []
            for row in (first + offset for offset in range(self.rows)):
                row = (
                    row if sizes.multiple_of(extent, self.rows) else sizes.minimum(row, extent - 1)
                )
                left = self.body.evaluate(self.left, values, self.m.at(row) | self.k.at(front + k))
                products.append((scalar.Scalar(left) * right).ssa)
            insert(kernel.YieldOp.make(products))
        sums = ForOp.over("k", 0, depth, block, combine=("sum",) * self.rows, blocked=True)
        return list(insert(sums).results)

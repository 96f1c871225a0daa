"""How a matrix product is cut into register tiles, and where its right factor comes from.

The right factor is used a panel at a time: as many columns as a register tile is wide, with the
rows one after the other, so that the innermost loop reads memory in a straight line.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from xdsl.ir import Operation, SSAValue

from oarlock.compiler import nests
from oarlock.compiler.bodies import Body
from oarlock.compiler.cpu.machine import Machine
from oarlock.compiler.cpu.row_schedule import native_lanes
from oarlock.compiler.joined import Joined, side_of
from oarlock.dialects import kernel, scalar, sizes
from oarlock.dialects.builder import insert
from oarlock.dialects.loop import TransposeOp
from oarlock.dialects.sizes import Dim

Values = dict[SSAValue, SSAValue]

_SUMS_IN_FLIGHT = 8  # two multiply-add units, four cycles deep
_MOST_ROWS, _MOST_SCATTERED_ROWS = 12, 8  # the latter need a general register each
_BLOCK, _LONGEST_BLOCK = 256, 384  # terms that are summed in a row, which bounds their error
_MOST_SIDE = 16  # of a square that is transposed in registers


def _turn_cost(rows: int, vectors: int) -> float:
    """Of one step along the sum, in multiply-adds. The loads mostly hide behind those."""
    return max(rows * vectors, _SUMS_IN_FLIGHT) + (rows + vectors) / 2 if rows else 0


class Tiling:
    """`m` are the rows and `n` the columns. `batch` has the other parallel axes."""

    def __init__(self, body: Body, machine: Machine) -> None:
        contraction = body.contraction()
        assert contraction is not None
        self.body, (self.reduce,) = body, body.reductions
        self.left, self.right, *_ = contraction
        self.element = self.reduce.result.type
        self.native = native_lanes([self.reduce], machine.vector_bytes)
        self.m = side_of(self.body, self.left, self.right, None)
        self.n = side_of(self.body, self.right, self.left, 4 * self.native)
        sides = self.m.axes | self.n.axes
        self.batch = {axis: size for axis, size in body.parallel.items() if axis not in sides}
        self.rows, self.vectors = min(self._tiles(machine.registers), key=self._cost)
        self.width = self.vectors * nests.fitted(self.native, self.n.extent)
        # LLVM handles a vector well only if its length is a power of two.
        self.lanes = self.width if self.vectors.bit_count() == 1 else self.native
        self.depth = sizes.product(body.row.values())

    def indices(self, factor: Operation) -> list[Dim]:
        ops = self.body.needs([factor])
        return [op.setting("at") for op in ops if isinstance(op, kernel.LoadOp | kernel.IndexOp)]

    def _tiles(self, registers: int) -> Iterator[tuple[int, int]]:
        """Besides its sums, a tile holds a row of the panel and an element of the left factor."""
        indices = self.indices(self.left)
        m = self.m.merged(indices)
        even = len(m.axes) == 1 and all(isinstance(sizes.stride(x, m.last), int) for x in indices)
        most = _MOST_ROWS if even else _MOST_SCATTERED_ROWS
        is_roomy = registers > 16  # and then two stay free, or LLVM may shuffle the sums about
        for vectors in range(1, 6 if is_roomy and isinstance(self.n.extent, int) else 5):
            rows = min((registers - 2 * is_roomy - vectors - 1) // vectors, most)
            yield min(rows, m.extent) if isinstance(m.extent, int) else rows, vectors

    def _cost(self, tile: tuple[int, int]) -> float:
        rows, vectors = tile
        m, n = self.m.extent, self.n.extent
        strips, rest = divmod(m, rows) if isinstance(m, int) else (1 / rows, 0)
        panels = -(-n // (vectors * self.native)) if isinstance(n, int) else 1 / vectors
        return panels * (strips * _turn_cost(rows, vectors) + _turn_cost(rest, vectors))

    @property
    def last_rows(self) -> int:
        """The height of the tile for the rows that are left over. It may have to run again."""
        m = self.m.extent
        return m % self.rows if isinstance(m, int) else -(-_SUMS_IN_FLIGHT // self.vectors)

    @property
    def panel_size(self) -> Dim:
        """With room for a transposed square to stick out at the end."""
        return (self.body.largest(self.depth) + _MOST_SIDE) * self.width

    @property
    def is_packed(self) -> bool:
        return isinstance(self.right, kernel.LoadOp) and self.right.setting("panels") is not None

    @property
    def reads_in_place(self) -> bool:
        """Whether the right factor is nearly in panels as it is, or is used too little to pack."""
        indices = self.indices(self.right)
        if len(self.n.axes) > 1 or any(sizes.stride(x, self.n.last) != 1 for x in indices):
            return False
        if self.lanes != self.width and not sizes.multiple_of(self.n.extent, self.width):
            return False
        steps = [sizes.stride(x, list(self.body.row)[-1]) for x in indices]
        is_narrow = all(isinstance(step, int) and 0 <= step <= 2 * self.width for step in steps)
        is_plain = isinstance(self.right, kernel.LoadOp)
        return (is_narrow and is_plain) or sizes.nonnegative(2 * self.rows - self.m.extent)

    def pack(self, values: Values, target: SSAValue, start: Dim, left: Dim) -> None:
        """Writes the panel whose first column is `left`, from `start` on."""
        used = nests.within(self.width, self.n.extent, left)
        if not sizes.multiple_of(self.n.extent, self.width):  # spare lanes must not hold denormals
            with (
                nests.loop("k", 0, self.depth * sizes.minimum(self.width - used, 1)) as row,
                nests.loop("n", 0, self.width, lanes=self.lanes) as n,
            ):
                zero = scalar.constant(0, scalar.dtype_of(self.element))
                nests.store(zero.ssa, target, start + row * self.width + n)
        k = Joined(self.body.row).merged(self.indices(self.right))
        start += k.position * self.width
        if self._is_transposed(k):
            self._transpose(values, target, start, k, (left, used))
            return
        columns = self.n.merged(self.indices(self.right))
        lanes = self.lanes
        if len(columns.axes) > 1:  # lines may be short
            lanes = nests.fitted(self.native, columns.axes[columns.last])
        with (
            columns.lines(left, used) as line,
            nests.nest(k.axes, {}),
            nests.loop("n", 0, line.count, lanes=lanes) as n,
        ):
            value = self.body.evaluate(self.right, values, k.absorbed | line.at(n))
            nests.store(value, target, start + line.offset + n)

    def _is_transposed(self, k: Joined) -> bool:
        load = self.right
        if not isinstance(load, kernel.LoadOp) or load.offset or len(self.n.axes) > 1:
            return False
        return sizes.stride(load.at, k.last) == 1 and sizes.stride(load.at, self.n.last) is not None

    def _transpose(
        self, values: Values, target: SSAValue, start: Dim, k: Joined, columns: tuple[Dim, Dim]
    ) -> None:
        load, (left, used), outer = self.right, columns, dict(k.axes)
        assert isinstance(load, kernel.LoadOp)
        side, length = min(self.native, self.width, _MOST_SIDE), outer.pop(k.last)
        with (
            nests.nest(outer, {}),
            nests.loop("n", 0, used, side) as n,
            nests.loop(k.last, 0, length, side) as row,
        ):
            square = {
                "at": sizes.rebuild(load.at, k.absorbed | {self.n.last: left + n}),
                "stride": sizes.stride(load.at, self.n.last),
                "to": start + n,
                "pitch": self.width,
                "rows": nests.within(side, self.n.extent, left + n),
                "columns": nests.within(side, length, row),
            }
            insert(TransposeOp.make([values[load.buffer], target], side=side, **square))


class Blocks:
    """Cuts a product's sum: `outer` axes, steps along the `cut` one, and axes that stay `whole`."""

    def __init__(self, k: Joined) -> None:
        self.k, self.outer, self.whole = k, dict(k.axes), dict[str, Dim]()
        unit = 1
        while len(self.outer) > 1:
            length = list(self.outer.values())[-1]
            if not isinstance(length, int) or unit * length > _LONGEST_BLOCK:
                break
            self.whole, unit = dict([self.outer.popitem()]) | self.whole, unit * length
        self.cut, self.length = self.outer.popitem()
        self.step = max(_BLOCK // unit, 1)
        if isinstance(self.length, int):  # even blocks
            fits = self.length * unit <= _LONGEST_BLOCK
            self.step = -(-self.length // (1 if fits else -(-self.length // self.step)))
        self.terms = self.step * unit
        self.is_single = not self.outer and self.step == self.length

    @contextmanager
    def each(self) -> Iterator[None]:
        with nests.nest(self.outer, {}), nests.loop("front", 0, self.length, self.step):
            yield

    @contextmanager
    def loops(self, lanes: int | None = None) -> Iterator[None]:
        """Over the terms of the current block."""
        front, marks = sizes.symbol("front"), {self.k.last: lanes} if lanes else {}
        back = front + nests.within(self.step, self.length, front)
        with (
            nests.loop(self.cut, front, back, lanes=marks.get(self.cut)),
            nests.nest(self.whole, marks),
        ):
            yield

    @property
    def term(self) -> Dim:
        """The current one's position in its block."""
        index = sizes.symbol(self.cut) - sizes.symbol("front"), *map(sizes.symbol, self.whole)
        return sizes.flatten(index, (self.step, *self.whole.values()))

"""The schedule for a matrix product and its epilogue.

Each block owns a tile of the result. For each slice of the contracted axis it copies both factors
into shared memory, and each thread multiplies out a patch of the tile in registers. The patches
are added to the tile in shared memory, which then goes through the epilogue row by row.
"""

from __future__ import annotations

from xdsl.ir import Block, Operation, SSAValue

from oarlock.compiler import nests
from oarlock.compiler.bodies import Body, most_contiguous
from oarlock.compiler.gpu.schedule import (
    LANE,
    Schedule,
    Space,
    Values,
    barrier,
    or_else,
    over_lanes,
    shared,
)
from oarlock.compiler.joined import Joined, sides_of
from oarlock.compiler.nests import inside, only_where
from oarlock.dialects import kernel, scalar, sizes
from oarlock.dialects.builder import building, erase, insert
from oarlock.dialects.gpu import THREAD, THREADS
from oarlock.dialects.loop import LetOp
from oarlock.dialects.scalar import Scalar, dtype_of
from oarlock.dialects.sizes import Dim

_PATCHES = 16  # along each side of the tile
_LANES = 4  # the width of a patch
_WIDTH = _PATCHES * _LANES
_PADDING = 4  # spreads a panel's columns over the banks, and keeps its rows aligned
_STRETCH = 512  # products that are summed in registers, before they join the tile
_IN_FIRST_LINE = sizes.FUNCTIONS | {"floordiv": lambda a, b: 0}  # of axes that were joined


def as_matrices(body: Body) -> Body:
    """Rewrites a contraction so that its rows, its columns and its sum have one axis each."""
    if (contraction := body.contraction()) is None:
        return body
    groups = [Joined(body.row), *sides_of(body, *contraction[:2], _WIDTH)]
    if all(len(group.axes) == 1 for group in groups):
        return body
    index, extents = dict[str, Dim](), dict[str, Dim]()
    for group in groups:
        index |= group.at(sizes.symbol(group.last))
        extents[group.last] = group.extent
    block = Block(arg_types=body.func.block.arg_types)
    with building(block):
        body.compute(
            body.effects, Values(zip(body.func.block.args, block.args, strict=True)), index
        )
    (reduce,) = (op for op in block.ops if isinstance(op, kernel.ReduceOp))
    reduce.set(over=(sizes.symbol(groups[0].last),))
    row = {groups[0].last: extents.pop(groups[0].last)}
    parallel = {x: size for x, size in body.parallel.items() if x not in index} | extents
    with building(body.func):
        joined = kernel.FuncOp.define(body.func.setting("name"), block, parallel=parallel, row=row)
        insert(joined)
    erase(body.func)
    return Body(joined)


class MatmulSchedule(Schedule):
    def __init__(self, body: Body, in_place: bool) -> None:
        super().__init__(body, in_place)
        contraction = body.contraction()
        assert contraction is not None
        self.left, self.right, self.m, self.n = contraction
        (self.k,), (self.reduce,) = body.row, body.reductions
        # The tile and both panels have to fit in the 48 KiB that a block may declare.
        narrow = dtype_of(self.reduce.result.type).itemsize == 4
        self.rows = 8 if narrow and body.typical(body.axes[self.m]) > _WIDTH else 4
        self.depth = 16 if narrow else 8
        self.sides = {self.m: self.rows * _PATCHES, self.n: _WIDTH}
        tiles = {axis: sizes.ceildiv(body.axes[axis], side) for axis, side in self.sides.items()}
        self.corners = Space({x: n for x, n in body.parallel.items() if x not in tiles} | tiles)
        self.tiles = self.corners.count

    def lower_tile(self, tile: Dim, values: Values) -> None:
        corner = self.corners.visit("corner", tile, 1).index
        corner |= {axis: corner[axis] * side for axis, side in self.sides.items()}
        element, length = self.reduce.result.type, self.body.axes[self.k]
        for axis in sizes.symbols(length) & set(corner):  # the last chunk of a sum is shorter
            insert(LetOp.make(**{axis: corner[axis]}))
        result = shared(self.sides[self.m] * _WIDTH, element)
        self.panels = {
            x: shared(self.depth * (n + _PADDING), element) for x, n in self.sides.items()
        }
        self.patch = Space({"m": _PATCHES, "n": _PATCHES}).visit("patch", THREAD, 1).index
        top, left = self.patch["m"] * self.rows, self.patch["n"] * _LANES + LANE
        places = [(top + row) * _WIDTH + left for row in range(self.rows)]

        def add(sums: list[SSAValue], combine: str | None) -> list[SSAValue]:
            for total, at in zip(sums, places, strict=True):
                nests.store(total, result, at, **{"combine": combine} if combine else {})
            return []

        zero = scalar.constant(0, dtype_of(element)).ssa
        over_lanes(_LANES, lambda: add([zero] * self.rows, None))
        with nests.loop("front", 0, length, _STRETCH) as front:
            over_lanes(_LANES, lambda: add(self._multiply(corner, front, values), "sum"))
        barrier()
        self._finish(corner, result, values)
        barrier()

    def _multiply(self, corner: dict[str, Dim], front: Dim, values: Values) -> list[SSAValue]:
        """A patch's sums over one stretch."""
        sums = ("sum",) * self.rows

        def products(k: Dim) -> list[SSAValue]:
            def element(axis: str, position: Dim) -> Scalar:
                at = k * (self.sides[axis] + _PADDING) + position
                return Scalar(nests.load(self.panels[axis], at))

            right, top = (
                element(self.n, self.patch["n"] * _LANES + LANE),
                self.patch["m"] * self.rows,
            )
            return [(element(self.m, top + row) * right).ssa for row in range(self.rows)]

        def one_slice(number: Dim) -> list[SSAValue]:
            start = corner | {self.k: front + number * self.depth}
            left = self._fetch(self.left, self.m, start, values)
            for axis, parts in {
                self.m: left,
                self.n: self._fetch(self.right, self.n, start, values),
            }.items():
                for value, at in parts:
                    nests.store(value, self.panels[axis], at)
            barrier()
            totals = nests.fold("k", self.depth, sums, products)
            barrier()
            return totals

        slices = sizes.ceildiv(sizes.minimum(_STRETCH, self.body.axes[self.k] - front), self.depth)
        return nests.fold("slice", slices, sums, one_slice, blocked=True)

    def _fetch(
        self, factor: Operation, axis: str, start: dict[str, Dim], values: Values
    ) -> list[tuple[SSAValue, Dim]]:
        """This thread's share of a panel, with its places. Past the contracted axis it is zero."""
        body, extents = self.body, {axis: self.sides[axis], self.k: self.depth}
        loads = [op.at for op in body.needs([factor]) if isinstance(op, kernel.LoadOp)]
        inner = most_contiguous(extents, [sizes.rebuild(at, {}, _IN_FIRST_LINE) for at in loads])
        (outer,) = set(extents) - {inner}
        panel = Space({outer: extents[outer], inner: extents[inner]})
        first, parts = panel.visit(f"fetch_{axis}", THREAD, 1).index, []
        for row in range(0, extents[outer], THREADS // extents[inner]):
            place = first | {outer: first[outer] + row}
            index = start | {
                x: self._clamped(x, start[x] + place[x], n) for x, n in extents.items()
            }
            room = self._room(self.k, start[self.k] + place[self.k], self.depth)
            value = or_else(inside(room), body.evaluate(factor, values, index), 0)
            parts.append((value, place[self.k] * (extents[axis] + _PADDING) + place[axis]))
        return parts

    def _room(self, axis: str, position: Dim, step: int) -> Dim:
        extent = self.body.axes[axis]
        return 1 if sizes.multiple_of(extent, step) else extent - position

    def _clamped(self, axis: str, position: Dim, step: int) -> Dim:
        extent = self.body.axes[axis]
        return position if sizes.multiple_of(extent, step) else sizes.minimum(position, extent - 1)

    def _finish(self, corner: dict[str, Dim], result: SSAValue, values: Values) -> None:
        with nests.loop("first", 0, self.sides[self.m] * _WIDTH, THREADS) as first:
            place = Space(dict(self.sides)).visit("element", first + THREAD, 1).index
            index = corner | {axis: corner[axis] + place[axis] for axis in self.sides}
            with only_where(inside(*(self._room(x, index[x], n) for x, n in self.sides.items()))):
                total = nests.load(result, first + THREAD)
                self.body.compute(self.body.effects, values | {self.reduce.result: total}, index)

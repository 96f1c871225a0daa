"""The schedules for kernels that reduce nothing."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import SSAValue

from oarlock.compiler import nests
from oarlock.compiler.bodies import Body, inputs
from oarlock.compiler.gpu import vectors
from oarlock.compiler.gpu.schedule import (
    Schedule,
    Space,
    Values,
    Visit,
    barrier,
    over_lanes,
    shared,
)
from oarlock.compiler.nests import inside, only_where
from oarlock.dialects import kernel, sizes
from oarlock.dialects.gpu import THREAD, THREADS, WARP
from oarlock.dialects.sizes import Dim

_FILLS_THE_GPU = 1 << 18  # threads
_SIDE, _PITCH = WARP, WARP + 1  # the padding puts each element of a column in a bank of its own
_MOST_STAGED = 4  # tiles of float64 that fit in shared memory


def _run(body: Body, visits: Sequence[Visit], values: Sequence[Values]) -> list[SSAValue]:
    """All loads come before any store, so that they are under way together."""
    for visit, known in zip(visits, values, strict=True):
        body.compute(inputs(body.effects), known, visit.index)
    for visit, known in zip(visits, values, strict=True):
        with only_where(inside(visit.room)):
            body.compute(body.effects, known, visit.index)
    return []


class ElementwiseSchedule(Schedule):
    """Neighbouring threads take neighbouring vectors, a few times over."""

    USES_VECTORS = True

    def __init__(self, body: Body, in_place: bool) -> None:
        super().__init__(body, in_place)
        self.points = self.space(body.parallel)
        small = sizes.nonnegative(_FILLS_THE_GPU - self.points.count)
        self.unrolled = 1 if small else self.turns(body.ops, 2 if self.lanes > 1 else 4)
        self.tiles = sizes.ceildiv(self.points.count, self.unrolled * THREADS)

    def lower_tile(self, tile: Dim, values: Values) -> None:
        step = self.unrolled * THREADS
        visits = [
            self.points.visit(f"point{turn}", tile * step + turn * THREADS + THREAD, step)
            for turn in range(self.unrolled)
        ]
        over_lanes(self.lanes, lambda: _run(self.body, visits, [dict(values) for _ in visits]))


def transposed_loads(body: Body) -> tuple[str, list[kernel.LoadOp]] | None:
    """Another axis than the stores', and the loads that are contiguous along it instead."""
    inner = vectors.inner_axis(body)
    wide = [axis for axis, extent in body.axes.items() if body.typical(extent) >= _SIDE // 2]
    for axis in wide if inner in wide else ():
        loads = [
            op
            for op in vectors.contiguous(body, axis)
            if isinstance(op, kernel.LoadOp) and sizes.stride(op.at, str(inner)) not in (0, 1)
        ]
        if loads:
            return axis, loads[:_MOST_STAGED]
    return None


class TransposeSchedule(Schedule):
    """A square is read along one axis into shared memory, and used along the other."""

    def __init__(self, body: Body, in_place: bool) -> None:
        super().__init__(body, in_place)
        found = transposed_loads(body)
        assert found is not None and self.axis is not None
        (self.down, self.loads), self.across = found, self.axis
        squares = {x: sizes.ceildiv(body.axes[x], _SIDE) for x in (self.down, self.across)}
        self.squares = Space({x: n for x, n in body.axes.items() if x not in squares} | squares)
        self.tiles = self.squares.count

    def lower_tile(self, tile: Dim, values: Values) -> None:
        corner = self.squares.visit("square", tile, 1).index
        warp = nests.let("warp", THREAD // WARP)
        member = nests.let("member", THREAD - warp * WARP)
        rows = [warp + first for first in range(0, _SIDE, THREADS // WARP)]
        staged = {op: shared(_SIDE * _PITCH, op.result.type) for op in self.loads}
        for row in rows:
            index = self._visit(corner, member, row).index
            for op, square in staged.items():
                nests.store(self.body.evaluate(op, values, index), square, row * _PITCH + member)
        barrier()
        known = [
            values | {op.result: nests.load(x, member * _PITCH + row) for op, x in staged.items()}
            for row in rows
        ]
        _run(self.body, [self._visit(corner, row, member) for row in rows], known)
        barrier()

    def _visit(self, corner: dict[str, Dim], down: Dim, across: Dim) -> Visit:
        index, rooms = dict(corner), list[Dim]()
        for axis, offset in ((self.down, down), (self.across, across)):
            index[axis], extent = corner[axis] * _SIDE + offset, self.body.axes[axis]
            if not sizes.multiple_of(extent, _SIDE):
                rooms.append(extent - index[axis])
                index[axis] = sizes.minimum(index[axis], extent - 1)
        return Visit(index, sizes.minimum(rooms[0], rooms[-1]) if rooms else 1)

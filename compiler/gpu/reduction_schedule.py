"""The schedule for reductions, along rows or down columns.

A team of threads shares each point of the parallel axes. For each pass, its members take turns
along the row, and then combine what they have. Where the row is contiguous, a team's members are
neighbours. Where the parallel axes are, the teams are interleaved instead. Either way a warp
reads a run of memory.

A team's size depends on the row's length and not on the number of rows.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

from xdsl.ir import Operation, SSAValue

from oarlock.compiler import nests
from oarlock.compiler.bodies import Body, Passes, inputs
from oarlock.compiler.gpu.schedule import (
    LANE,
    Schedule,
    Values,
    Visit,
    barrier,
    or_else,
    over_lanes,
)
from oarlock.compiler.nests import inside, only_where
from oarlock.dialects import gpu, kernel, scalar, sizes
from oarlock.dialects.builder import insert
from oarlock.dialects.gpu import THREAD, THREADS, WARP
from oarlock.dialects.scalar import Scalar, dtype_of
from oarlock.dialects.sizes import Dim

_TURNS = 4  # for each member, before the team grows
_MOST_KEPT = 32  # elements of a row that one thread keeps in registers


class ReductionSchedule(Schedule):
    USES_VECTORS = True

    def __init__(self, body: Body, in_place: bool) -> None:
        super().__init__(body, in_place)
        self.passes, self.points = Passes(body), self.space(body.parallel)
        self.interleaved = self.axis in body.parallel
        self.first_chunk: dict[str, Dim] = dict.fromkeys(body.parallel, 0)
        longest = self.space(self._within(body.row, self.first_chunk)).count
        members = sizes.power_of_two(sizes.ceildiv(longest, _TURNS), THREADS)
        if self.interleaved:  # enough teams to fill a cache line
            width = sizes.rebuild(self.points.extents[-1], self.first_chunk)
            members = sizes.minimum(
                members, THREADS // sizes.power_of_two(width, WARP // self.lanes)
            )
        self.members = self.from_launch("members", members)
        self.teams = self.from_launch("teams", THREADS // members)
        self.tiles = sizes.ceildiv(self.points.count, self.teams)
        # A short row of known length is written out, and `hoist` shares it among the passes.
        turns = sizes.ceildiv(longest, self.members)
        short = isinstance(turns, int) and turns * self.lanes <= _MOST_KEPT
        self.written_out = turns if short and isinstance(turns, int) else None

    @staticmethod
    def _within(axes: dict[str, Dim], point: dict[str, Dim]) -> dict[str, Dim]:
        """The extents in that point's chunk."""
        return {axis: sizes.rebuild(extent, point) for axis, extent in axes.items()}

    def lower_tile(self, tile: Dim, values: Values) -> None:
        fast = self.teams if self.interleaved else self.members
        slow = nests.let("slow", THREAD // fast)
        team, self.member = slow, nests.let("fast", THREAD - slow * fast)
        if self.interleaved:
            team, self.member = self.member, team
        point = self.points.visit("point", tile * self.teams + team, self.teams)
        self.row = self.space(self._within(self.body.row, point.index))
        if self.written_out is not None:
            self.visits = self._visits(0, self.written_out)
        lower = self._lower_rows if self.body.serial else self._lower_row
        over_lanes(self.points.lanes, lambda: lower(point, values))

    def _visits(self, first: Dim, turns: int) -> list[Visit]:
        start, step = first + self.member, self.members * turns
        ragged = self.written_out is not None and self.row.count != step
        return [
            self.row.visit(f"at{k}", start + k * self.members, None if ragged else step)
            for k in range(turns)
        ]

    def _walk(
        self,
        ops: list[Operation],
        work: Callable[[list[Visit]], Sequence[SSAValue]],
        combine: tuple[str, ...] = (),
    ) -> Sequence[SSAValue]:
        """Has `work` build a few of this thread's turns at a time, and combines its results."""
        if self.written_out is not None:
            return over_lanes(self.row.lanes, lambda: work(self.visits), combine)
        turns = self.turns(ops, _TURNS)

        def stretch(number: Dim) -> Sequence[SSAValue]:
            visits = self._visits(number * turns * self.members, turns)
            return over_lanes(self.row.lanes, lambda: work(visits), combine)

        stretches = sizes.ceildiv(self.row.count, turns * self.members)
        return nests.fold("stretch", stretches, combine, stretch)

    def _lower_row(self, point: Visit, values: Values) -> list[SSAValue]:
        for roots in self.passes.roots:
            self._lower_pass(roots, point, values)
        if last := self.passes.last:
            self.body.compute(inputs(last), values, point.index)
            if self.in_place:  # the other members must have read the old value
                barrier()
            with only_where(inside(point.room, 1 - self.member)):
                self.body.compute(last, values, point.index)
        return []

    def _lower_pass(self, roots: list[Operation], point: Visit, outer: Values) -> None:
        body, ops = self.body, self.passes.ops(roots)
        body.compute(inputs(ops), outer, point.index)
        effects = [op for op in roots if not op.results]
        reductions = [op for op in body.reductions if op in roots]
        sums = [op for op in reductions if op not in self.passes.columns]

        def work(visits: list[Visit]) -> list[SSAValue]:
            turns = [(visit, dict(outer)) for visit in visits]
            for visit, values in turns:
                body.compute(inputs(roots), values, point.index | visit.index)
            for turn, (visit, values) in enumerate(turns):
                if len(roots) > len(sums):
                    with only_where(inside(point.room, visit.room)):
                        body.compute(effects, values, point.index | visit.index)
                        for op in (op for op in reductions if op not in sums):
                            place = self._column(op, point, turn, visit, values)
                            nests.store(values[op.value], *place, combine=op.setting("combine"))
            return [
                _combined(op, [(x.room, values[op.value]) for x, values in turns]) for op in sums
            ]

        totals = self._walk(ops, work, tuple(op.setting("combine") for op in sums))
        team = {"members": self.members, "stride": self.teams if self.interleaved else 1}
        for op, total in zip(sums, totals, strict=True):
            whole = gpu.ReduceOp.make([total], [total.type], combine=op.setting("combine"), **team)
            outer[op.result] = insert(whole).result

    def _lower_rows(self, chunk: Visit, values: Values) -> list[SSAValue]:
        """A chunk of rows, whose columns are reduced too. Each thread owns some of the columns."""
        columns = self.passes.columns
        self.totals: dict[Operation, SSAValue] = {}
        if self.written_out is not None:
            size = self.written_out * self.lanes
            self.totals = {op: nests.scratch(size, op.results[0].type) for op in columns}

        def clear(op: Operation, turn: int, visit: Visit) -> None:
            start = scalar.constant(_identity(op), dtype_of(op.results[0].type))
            with only_where(None if self.totals else inside(chunk.room, visit.room)):
                nests.store(start.ssa, *self._column(op, chunk, turn, visit, values))

        def write(op: Operation, turn: int, visit: Visit) -> None:
            total = nests.load(*self._column(op, chunk, turn, visit, values))
            with only_where(inside(chunk.room, visit.room)):
                known = values | {op.results[0]: total}
                self.body.compute([columns[op]], known, chunk.index | visit.index)

        self._each_column(clear)
        rows = self.space(self._within(self.body.serial, chunk.index))
        longest = self.space(self._within(self.body.serial, self.first_chunk)).count
        with nests.loop("line", 0, longest) as line:
            row = rows.visit("row", line, 1 if rows.count == longest else None)
            room = row.room if chunk.room == 1 else sizes.minimum(chunk.room, row.room)
            self._lower_row(Visit(chunk.index | row.index, room), dict(values))
        if self.totals:
            self._each_column(write)
        return []

    def _each_column(self, action: Callable[[Operation, int, Visit], None]) -> None:
        def work(visits: list[Visit]) -> list[SSAValue]:
            for op in self.passes.columns:
                for turn, visit in enumerate(visits):
                    action(op, turn, visit)
            return []

        self._walk([], work)

    def _column(
        self, op: Operation, point: Visit, turn: int, visit: Visit, values: Values
    ) -> tuple[SSAValue, Dim]:
        """Where a column's total grows: in registers if the row is written out."""
        if self.totals:
            return self.totals[op], turn * self.lanes + (LANE if self.lanes > 1 else 0)
        store = self.passes.columns[op]
        return values[store.buffer], sizes.rebuild(store.at, point.index | visit.index)


def _identity(op: Operation) -> float:
    assert isinstance(op, kernel.ReduceOp)
    return kernel.identity(op.setting("combine"), dtype_of(op.result.type))


def _combined(op: kernel.ReduceOp, parts: list[tuple[Dim, SSAValue]]) -> SSAValue:
    """Of the parts that have room."""
    real = [Scalar(or_else(inside(room), part, _identity(op))) for room, part in parts]
    return reduce(lambda a, b: a.binary(kernel.COMBINERS[op.setting("combine")], b), real).ssa

"""The schedules for kernels that accumulate or sort their rows."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from oarlock.compiler import nests
from oarlock.compiler.bodies import Body, producers
from oarlock.compiler.gpu.schedule import Schedule, Space, Values, barrier, shared
from oarlock.compiler.nests import index, inside, only_where
from oarlock.compiler.running import Running
from oarlock.dialects import kernel, sizes
from oarlock.dialects.builder import building, erase, insert
from oarlock.dialects.dtypes import DType
from oarlock.dialects.gpu import THREAD, THREADS, WARP
from oarlock.dialects.ordered import SearchOp, SortOp
from oarlock.dialects.scalar import Scalar, type_of
from oarlock.dialects.sizes import Dim

_STRETCH = 16  # elements that are worth a thread of their own
_MOST_PASSES = 36  # enough for a row that fills any GPU's memory

WIDTH, ODD = sizes.symbol("width"), sizes.symbol("odd")


class AccumulateSchedule(Schedule):
    """A team of threads shares a row, and each member walks a stretch of it twice.

    The first walk finds the stretch's total. The second starts from the totals before it.
    """

    def __init__(self, body: Body, in_place: bool) -> None:
        super().__init__(body, in_place)
        self.points, self.row = self.space(body.parallel), Space(body.row)
        self.interleaved = self.axis in body.parallel
        most = WARP if self.interleaved else THREADS
        members = sizes.power_of_two(self.row.count // _STRETCH, most)
        self.members = self.from_launch("members", members)
        self.teams = self.from_launch("teams", THREADS // members)
        self.share = self.from_launch("share", sizes.ceildiv(self.row.count, members))
        self.tiles = sizes.ceildiv(self.points.count, self.teams)

    def lower_tile(self, tile: Dim, values: Values) -> None:
        fast = self.teams if self.interleaved else self.members
        team = nests.let("slow", THREAD // fast)
        member = nests.let("fast", THREAD - team * fast)
        if self.interleaved:
            team, member = member, team
        point = self.points.visit("point", tile * self.teams + team, self.teams)
        start = member * self.share

        @contextmanager
        def walking(running: Running) -> Iterator[tuple[Values, dict[str, Dim]]]:
            with nests.loop("step", start, sizes.minimum(start + self.share, self.row.count)) as k:
                known, at = dict(values), point.index | self.row.visit("at", k, 1).index
                running.advance(known, at)
                yield known, at

        with walking(own := Running(self.body)):
            pass
        boards = [shared(THREADS, own.op.result.type) for _ in own.cells]
        for total, board in zip(own.totals(), boards, strict=True):
            nests.store(total, board, team * self.members + member)
        barrier()
        running = Running(self.body)
        with nests.loop("earlier", 0, member) as earlier:
            running.join([nests.load(board, team * self.members + earlier) for board in boards])
        barrier()
        with only_where(inside(point.room)), walking(running) as (known, at):
            self.body.compute(self.body.effects, known, at)


class SortSchedule(Schedule):
    """A merge sort with a launch for each pass, and a thread for each element.

    An element's place is its rank in its own run, plus its rank in the neighbouring run, which a
    binary search finds. The launch gives the runs' `width`, which is 0 for computing the keys.
    """

    def __init__(self, body: Body, in_place: bool) -> None:
        super().__init__(body, in_place)
        (self.op,) = (op for op in body.effects if isinstance(op, SortOp))
        self.rows, self.row = Space(body.parallel), Space(body.row)
        self.length = self.row.count
        self.points = Space({"line": self.rows.count, "place": self.length})
        self.tiles = sizes.ceildiv(self.points.count, THREADS)

    def prepare(self, launch: kernel.LaunchOp) -> None:
        for number in range(_MOST_PASSES):
            width = 1 << number >> 1
            spare = self.length - 1 - width if width > 1 else 0
            if isinstance(spare, int) and spare < 0:
                break
            with building(launch):
                one = insert(launch.clone())
            one.give({"width": width, "odd": 1 - number % 2})
            if not isinstance(spare, int):
                one.set(when=("nonnegative", spare))
        erase(launch)

    def lower_tile(self, tile: Dim, values: Values) -> None:
        body, op = self.body, self.op
        point = self.points.visit("point", tile * THREADS + THREAD, THREADS)
        line, place = point.index["line"], point.index["place"]
        at, room = self.rows.visit("of", line, 1).index, 2 * self.length * line
        with only_where(inside(point.room, 1 - WIDTH)):
            known, roots = dict(values), [*producers(op), *(x for x in body.effects if x is not op)]
            body.compute(roots, known, at | self.row.visit("at", place, 1).index)
            nests.store(known[op.key], values[op.keys], room + place)
            nests.store(index(place).ssa, values[op.positions], room + place)
        run = nests.let("run", place // WIDTH)
        rank = nests.let("rank", place - run * WIDTH)
        first = nests.let("first", run // 2 * 2 * WIDTH)
        for later in (False, True):  # which of two equal keys goes first
            side = run % 2 if later else 1 - run % 2
            with only_where(inside(point.room, WIDTH, side, op.setting("count") - rank)):
                self._merge(values, room, first, rank, later, sizes.rebuild(op.setting("at"), at))

    def _merge(
        self, values: Values, room: Dim, first: Dim, rank: Dim, later: bool, result_at: Dim
    ) -> None:
        op, length, count = self.op, self.length, self.op.setting("count")
        source, target = (room + half * length for half in (ODD, 1 - ODD))
        own, other = (first + WIDTH, first) if later else (first, first + WIDTH)
        buffers = values[op.keys], values[op.positions]
        key, position = (nests.load(buffer, source + own + rank) for buffer in buffers)
        others = sizes.clamp(length - other, 0, sizes.minimum(WIDTH, count))
        search = SearchOp.make(
            [key, buffers[0]], [type_of(DType.INT64)], at=source + other, length=others, right=later
        )
        place = Scalar(insert(search).result) + index(rank)
        with only_where(place < index(count)):
            for value, buffer in zip((key, position), buffers, strict=True):
                nests.store(value, buffer, target + first, place.ssa)
            with only_where(inside(2 * WIDTH + 1 - length)):
                nests.store(position, values[op.result], result_at, place.ssa)

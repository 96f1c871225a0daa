"""The schedules for kernels that accumulate or sort their rows. One thread takes a whole row."""

from __future__ import annotations

from xdsl.ir import SSAValue

from oarlock.compiler import nests
from oarlock.compiler.bodies import Body, producers
from oarlock.compiler.cpu.row_schedule import native_lanes
from oarlock.compiler.running import Running
from oarlock.dialects import scalar, sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.ordered import SortOp
from oarlock.dialects.scalar import Scalar, type_of
from oarlock.dialects.sizes import Dim

Values = dict[SSAValue, SSAValue]


class AccumulateSchedule:
    """Rows that lie side by side in memory run on vectors."""

    def __init__(self, body: Body, vector_bytes: int, registers: int) -> None:
        self.body, self.lanes = body, 2 * native_lanes(body.ops, vector_bytes)

    def lower(self, values: Values) -> None:
        body, inner = self.body, self.body.innermost()
        parallel = dict(sorted(body.parallel.items(), key=lambda item: item[0] == inner))
        lanes = {inner: nests.fitted(self.lanes, body.axes[inner])}
        with nests.nest(parallel, lanes, parallel=True):
            running = Running(body)
            with nests.nest(body.row, {}):
                running.advance(values, {})
                body.compute(body.effects, values)


class SortSchedule:
    """A merge sort, back and forth between the two halves of the row's room.

    Only the first `count` elements of each run are kept, so the time is `length*log(count)`.
    """

    def __init__(self, body: Body, vector_bytes: int, registers: int) -> None:
        (self.op,) = (op for op in body.effects if isinstance(op, SortOp))
        self.body, self.length = body, sizes.product(body.row.values())
        self.count: Dim = self.op.setting("count")

    def lower(self, values: Values) -> None:
        body, op, length = self.body, self.op, self.length
        self.keys, self.positions = values[op.keys], values[op.positions]
        room = 2 * (length + 1) * _flat(body.parallel)
        with nests.nest(body.parallel, {}, parallel=True):
            with nests.nest(body.row, {}):
                body.compute([*producers(op), *(x for x in body.effects if x is not op)], values)
                nests.store(values[op.key], self.keys, room + _flat(body.row))
                nests.store(
                    nests.index(_flat(body.row)).ssa, self.positions, room + _flat(body.row)
                )
            with nests.loop("width", 1, sizes.maximum(length, 2), doubling=True) as width:
                odd = nests.let("odd", width % 3 - 1)  # powers of two leave 1 and 2 in turn
                source, target = (room + half * (length + 1) for half in (odd, 1 - odd))
                with nests.loop("pair", 0, sizes.ceildiv(length, 2 * width)) as pair:
                    self._merge(source, target, nests.let("first", pair * 2 * width), width)
                is_last = sizes.clamp(2 * width + 1 - length, 0, 1)
                with nests.loop("rank", 0, is_last * self.count) as rank:
                    position = nests.load(self.positions, target + rank)
                    nests.store(position, values[op.result], op.setting("at") + rank)

    def _merge(self, source: Dim, target: Dim, first: Dim, width: Dim) -> None:
        """Without a branch. It looks one element past the end of a run, and ignores that."""
        second = nests.let("second", sizes.minimum(first + width, self.length))
        most = nests.let("most", sizes.minimum(width, self.count))
        left = nests.let("left", sizes.minimum(second - first, most))
        right = nests.let("right", sizes.minimum(self.length - second, most))
        taken = nests.scratch(1, type_of(DType.INT64))  # from the left run
        nests.store(scalar.constant(0, DType.INT64).ssa, taken, 0)
        with nests.loop("turn", 0, sizes.minimum(left + right, self.count)) as turn:
            i = Scalar(nests.load(taken, 0))
            j = nests.index(turn) - i
            a = Scalar(nests.load(self.keys, source + first, i.ssa))
            b = Scalar(nests.load(self.keys, source + second, j.ssa))
            from_left = (j >= nests.index(right)) | (i < nests.index(left)) & (a <= b)
            nests.store((i + from_left.convert(DType.INT64)).ssa, taken, 0)
            origin = scalar.where(from_left, i + nests.index(first), j + nests.index(second))
            for buffer in (self.keys, self.positions):
                nests.store(nests.load(buffer, source, origin.ssa), buffer, target + first + turn)


def _flat(axes: dict[str, Dim]) -> Dim:
    return sizes.flatten(map(sizes.symbol, axes), axes.values())

"""The schedules for kernels that accumulate or sort their rows. One thread takes a whole row."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from xdsl.ir import SSAValue

from oarlock.compiler import nests
from oarlock.compiler.bodies import Body, producers
from oarlock.compiler.cpu.machine import Machine
from oarlock.compiler.cpu.row_schedule import native_lanes
from oarlock.compiler.running import Running
from oarlock.dialects import scalar, sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.ordered import SortOp
from oarlock.dialects.scalar import Scalar, type_of
from oarlock.dialects.sizes import Dim

Values = dict[SSAValue, SSAValue]

_SHORT = 128  # elements; comparing every pair on vectors is faster up to here
_BUCKETS = 256


class AccumulateSchedule:
    """Rows that lie side by side in memory run on vectors."""

    def __init__(self, body: Body, machine: Machine) -> None:
        self.body, self.lanes = body, 2 * native_lanes(body.ops, machine.vector_bytes)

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
    """A radix sort, in time that is linear in the row. A short row counts ranks instead.

    If only the first elements are wanted, most of the others are ruled out beforehand.
    """

    def __init__(self, body: Body, machine: Machine) -> None:
        (self.op,) = (op for op in body.effects if isinstance(op, SortOp))
        self.body, self.length = body, sizes.product(body.row.values())
        self.count: Dim = self.op.setting("count")
        self.dtype = scalar.dtype_of(self.op.key.type)
        self.lanes = nests.fitted(machine.vector_bytes // self.dtype.itemsize, self.length)
        self.room = 2 * self.length * _flat(body.parallel)

    def lower(self, values: Values) -> None:
        body, op = self.body, self.op
        self.keys, self.positions = values[op.keys], values[op.positions]
        self.result = values[op.result]
        with nests.nest(body.parallel, {}, parallel=True):
            with nests.nest(body.row, {list(body.row)[-1]: self.lanes}):
                body.compute([*producers(op), *(x for x in body.effects if x is not op)], values)
                nests.store(values[op.key], self.keys, self.room + _flat(body.row))
                if self.count == self.length:
                    position = nests.index(_flat(body.row))
                    nests.store(position.ssa, self.positions, self.room + _flat(body.row))
            length = self.length if self.count == self.length else self._shortlist()
            if not sizes.nonnegative(length - _SHORT - 1):
                with nests.only_where(nests.inside(_SHORT + 1 - length)):
                    self._count_ranks(length)
            if not sizes.nonnegative(_SHORT - self.length):
                with nests.only_where(nests.inside(length - _SHORT)):
                    self._sort_by_digits(length)

    def _key(self, at: Dim) -> Scalar:
        return Scalar(nests.load(self.keys, self.room + at))

    def _extremes(self, start: Dim, length: Dim, *combine: str) -> list[SSAValue]:
        def turn(k: Dim) -> list[SSAValue]:
            return [self._key(start + k).ssa] * len(combine)

        return nests.fold("member", length, combine, turn, lanes=self.lanes)

    def _shortlist(self) -> Dim:
        """Cuts the row into `count` groups, and drops what is greater than every group's least key.

        Those keys alone are enough to fill the result.
        """
        size = self.length // self.count
        (limit,) = nests.fold(
            "group", self.count, ("max",), lambda k: self._extremes(k * size, size, "min")
        )
        kept = nests.scratch(1, type_of(DType.INT64))
        nests.store(nests.index(0).ssa, kept, 0)
        with nests.loop("place", 0, self.length) as place:
            key = self._key(place)
            with nests.only_where(key <= Scalar(limit)):
                end = nests.load(kept, 0)
                nests.store(key.ssa, self.keys, self.room, end)
                nests.store(nests.index(place).ssa, self.positions, self.room, end)
                nests.store((Scalar(end) + 1).ssa, kept, 0)
        return nests.let_value("kept", nests.load(kept, 0), self.length)

    def _count_ranks(self, length: Dim) -> None:
        with nests.loop("place", 0, length) as place:
            key = self._key(place)

            def precedes(k: Dim) -> list[SSAValue]:
                other = self._key(k)
                first = (other < key) | other.eq(key) & (nests.index(k - place) < 0)
                return [first.convert(self.dtype).ssa]

            (rank,) = nests.fold("other", length, ("sum",), precedes, lanes=self.lanes)
            offset = Scalar(rank).convert(DType.INT64)
            with nests.only_where(offset < nests.index(self.count)):
                position = nests.load(self.positions, self.room + place)
                nests.store(position, self.result, self.op.setting("at"), offset.ssa)

    def _sort_by_digits(self, length: Dim) -> None:
        """Back and forth between the halves of the room, for as many bytes as the keys span."""
        least, greatest = map(Scalar, self._extremes(0, length, "min", "max"))
        needed = [(greatest - least).lshr(8 * k).ne(0) for k in range(self.dtype.itemsize)]
        total = reduce(Scalar.__add__, (flag.convert(DType.INT64) for flag in needed))
        digits = nests.let_value("digits", total.ssa, self.dtype.itemsize)
        with nests.loop("digit", 0, digits) as digit:
            source, target = (self.length * half for half in (digit % 2, 1 - digit % 2))
            shift = nests.index(8 * digit).convert(self.dtype)

            def bucket(key: Scalar) -> SSAValue:
                return ((key - least).lshr(shift) & _BUCKETS - 1).convert(DType.INT64).ssa

            ends = self._starts(length, lambda k: bucket(self._key(source + k)))
            with nests.loop("place", 0, length) as place:
                key = self._key(source + place)
                position = nests.load(self.positions, self.room + source + place)
                end = nests.load(ends, 0, own := bucket(key))
                nests.store((Scalar(end) + 1).ssa, ends, 0, own)
                nests.store(key.ssa, self.keys, self.room + target, end)
                nests.store(position, self.positions, self.room + target, end)
        with nests.loop("rank", 0, self.count) as rank:
            position = nests.load(self.positions, self.room + digits % 2 * self.length + rank)
            nests.store(position, self.result, self.op.setting("at") + rank)

    def _starts(self, length: Dim, bucket_at: Callable[[Dim], SSAValue]) -> SSAValue:
        """For each bucket, how many elements fall into those before it."""
        zero, starts = nests.index(0).ssa, nests.scratch(_BUCKETS, type_of(DType.INT64))
        with nests.loop("bucket", 0, _BUCKETS, lanes=8) as bucket:
            nests.store(zero, starts, bucket)
        with nests.loop("place", 0, length) as place:
            nests.store(nests.index(1).ssa, starts, 0, bucket_at(place), combine="sum")
        before = nests.cell(zero)
        with nests.loop("bucket", 0, _BUCKETS) as bucket:
            own, start = nests.load(starts, bucket), nests.load(before, 0)
            nests.store(start, starts, bucket)
            nests.store((Scalar(start) + Scalar(own)).ssa, before, 0)
        return starts


def _flat(axes: dict[str, Dim]) -> Dim:
    return sizes.flatten(map(sizes.symbol, axes), axes.values())

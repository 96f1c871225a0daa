"""A slice of one of a product's factors, on its way from global to shared memory."""

from __future__ import annotations

from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from oarlock.compiler import nests
from oarlock.compiler.bodies import Body, most_contiguous
from oarlock.compiler.gpu import vectors
from oarlock.compiler.gpu.schedule import LANE, Space, Values, or_else, shared
from oarlock.compiler.nests import inside
from oarlock.dialects import kernel, sizes
from oarlock.dialects.builder import insert
from oarlock.dialects.gpu import THREAD, THREADS
from oarlock.dialects.scalar import dtype_of, type_of
from oarlock.dialects.sizes import Dim


class Factor:
    """`side` has the axes that only this factor has, and `axis` is the one to read it along.

    The side and the sum may each be several axes, as a convolution's pixels and taps are.
    """

    def __init__(self, body: Body, op: Operation, side: dict[str, Dim]) -> None:
        self.body, self.op, self.side = body, op, side
        self.dtype = dtype_of(op.results[0].type)
        loads = [x.at for x in body.needs([op]) if isinstance(x, kernel.LoadOp)]
        self.axis = most_contiguous([list(body.row)[-1], list(side)[-1]], loads)
        self.lanes = 1
        if isinstance(op, kernel.LoadOp) and op in vectors.contiguous(body, self.axis):
            most = vectors.ACCESS_BYTES // self.dtype.itemsize
            self.lanes = vectors.aligned_lanes(body, self.axis, [op], most)

    def read(self, values: Values, index: dict[str, Dim], lanes: int) -> SSAValue:
        if lanes == 1:
            return self.body.evaluate(self.op, values, index)
        assert isinstance(self.op, kernel.LoadOp)
        at = sizes.rebuild(sizes.rebuild(self.op.at, index), {str(LANE): 0})
        return load_vector(values[self.op.buffer], at, lanes)


def load_vector(buffer: SSAValue, at: Dim, lanes: int) -> SSAValue:
    assert isinstance(buffer.type, kernel.BufferType)
    type = type_of(dtype_of(buffer.type.data), lanes)
    return insert(kernel.LoadOp.make([buffer], [type], at=at)).result


class Part(NamedTuple):
    """What a thread has fetched for a place in the panel. It counts where `room` is positive."""

    value: SSAValue
    at: Dim
    room: Dim


class Panel:
    """`width` positions of a factor's side, from the `number`-th such run, by `depth` terms.

    Neighbouring threads fetch neighbouring vectors. `by_terms` says that a position's terms are
    neighbours in shared memory, which they stay only if the panel may `keep_order`.
    """

    def __init__(
        self, factor: Factor, name: str, number: Dim, width: int, depth: int, keep_order: bool
    ) -> None:
        self.factor, self.name, self.depth = factor, name, depth
        self.lanes = min(factor.lanes, width * depth // THREADS)
        along_sum = factor.axis in factor.body.row
        self.by_terms = along_sum and keep_order
        # The padding spreads a column over the banks, and keeps the lines aligned.
        length, lines = (depth, width) if self.by_terms else (width, depth)
        self.pitch = length + vectors.ACCESS_BYTES // factor.dtype.itemsize
        self.buffer = shared(lines * self.pitch, type_of(factor.dtype))

        side_lanes, self.sum_lanes = (1, self.lanes) if along_sum else (self.lanes, 1)
        counts = {"side": width // side_lanes, "sum": depth // self.sum_lanes}
        outer, inner = ("side", "sum") if along_sum else ("sum", "side")
        first = Space({x: counts[x] for x in (outer, inner)}).visit(name, THREAD, 1).index
        steps = range(0, counts[outer], THREADS // counts[inner])
        places = [first | {outer: first[outer] + step} for step in steps]
        side, start = Space(factor.side, side_lanes), number * counts["side"]
        visits = {
            x: side.visit(f"{name}_side{k}", start + x, counts["side"]).index
            for k, x in enumerate(dict.fromkeys(place["side"] for place in places))
        }
        self.shares = [
            (
                visits[x["side"]],
                x["sum"],
                self.at(x["side"] * side_lanes, x["sum"] * self.sum_lanes),
            )
            for x in places
        ]

    def at(self, position: Dim, term: Dim) -> Dim:
        return position * self.pitch + term if self.by_terms else term * self.pitch + position

    def fetch(
        self, number: Dim, row: dict[str, Dim], corner: dict[str, Dim], values: Values
    ) -> list[Part]:
        """This thread's share of that slice of the `row`. Past the end it repeats the last term."""
        terms, start = Space(row, self.sum_lanes), number * (self.depth // self.sum_lanes)
        visits = {
            x: terms.visit(f"{self.name}_term{k}", start + x, None)
            for k, x in enumerate(dict.fromkeys(term for _, term, _ in self.shares))
        }
        is_whole = sizes.multiple_of(sizes.product(row.values()), self.depth)
        return [
            Part(
                self.factor.read(values, corner | index | visits[term].index, self.lanes),
                at,
                1 if is_whole else visits[term].room,
            )
            for index, term, at in self.shares
        ]

    def put(self, parts: list[Part]) -> None:
        """Terms past the end are zero in both factors, as a zero times an infinity is not."""
        turns = self.sum_lanes > 1 and not self.by_terms
        for value, at, room in parts:
            value = or_else(inside(room), value, 0)
            nests.store(value, self.buffer, at, **{"stride": self.pitch} if turns else {})

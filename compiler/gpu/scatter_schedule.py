"""The schedule for a kernel that writes at places which its data names."""

from __future__ import annotations

from oarlock.compiler import nests
from oarlock.compiler.bodies import Body, producers
from oarlock.compiler.gpu.schedule import Schedule, Values
from oarlock.compiler.nests import index, inside, only_where
from oarlock.dialects import kernel, sizes
from oarlock.dialects.gpu import THREAD, THREADS
from oarlock.dialects.scalar import Scalar
from oarlock.dialects.sizes import Dim

_MOST_OWNERS = 32  # each reads every index, so more would gain nothing
_SHARE = 16  # elements that are worth an owner
_GOLDEN = 0x9E3779B1  # 2**32 over the golden ratio, which spreads any stride evenly


class ScatterSchedule(Schedule):
    """Atomic additions would land in a different order on each run, so there are none.

    A hash gives each place an owner. Every owner walks the whole row in order, and writes what
    is its own. So the result is the CPU's, to the bit.
    """

    def __init__(self, body: Body, in_place: bool) -> None:
        super().__init__(body, in_place)
        length = sizes.product(body.row.values())
        self.owners = self.from_launch("owners", sizes.power_of_two(length // _SHARE, _MOST_OWNERS))
        self.points = self.space({"owner": self.owners} | body.parallel)
        self.tiles = sizes.ceildiv(self.points.count, THREADS)

    def lower_tile(self, tile: Dim, values: Values) -> None:
        body, point = self.body, self.points.visit("point", tile * THREADS + THREAD, THREADS)
        (store,) = (op for op in body.effects if isinstance(op, kernel.StoreOp))
        assert store.offset is not None
        with only_where(inside(point.room)), nests.nest(body.row, {}):
            body.compute(producers(store)[-1:], values, point.index)
            owner = (Scalar(values[store.offset]) * _GOLDEN).lshr(27) & index(self.owners - 1)
            with only_where(owner.eq(index(point.index["owner"]))):
                body.compute(body.effects, values, point.index)

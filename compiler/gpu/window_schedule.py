"""The schedule for small windows that slide over an image, as in depthwise convolution or pooling.

Each thread reduces a window by itself, so neighbours read neighbouring pixels or channels, and
what their windows share comes from the cache.
"""

from __future__ import annotations

from xdsl.ir import SSAValue

from oarlock.compiler import nests
from oarlock.compiler.bodies import Body, inputs
from oarlock.compiler.gpu.schedule import Schedule, Values, Visit, over_lanes
from oarlock.compiler.nests import inside, only_where
from oarlock.dialects import sizes
from oarlock.dialects.gpu import THREAD, THREADS
from oarlock.dialects.sizes import Dim


class WindowSchedule(Schedule):
    USES_VECTORS = True

    def __init__(self, body: Body, in_place: bool) -> None:
        super().__init__(body, in_place)
        self.points = self.space(body.parallel)
        self.tiles = sizes.ceildiv(self.points.count, THREADS)

    def lower_tile(self, tile: Dim, values: Values) -> None:
        point = self.points.visit("point", tile * THREADS + THREAD, THREADS)
        over_lanes(self.lanes, lambda: self._lower_window(point, values))

    def _lower_window(self, point: Visit, values: Values) -> list[SSAValue]:
        body, (reduce,) = self.body, self.body.reductions

        def total(axes: list[tuple[str, Dim]]) -> list[SSAValue]:
            if not axes:
                return [body.evaluate(inputs([reduce])[0], values, point.index)]
            return nests.fold(*axes[0], (reduce.setting("combine"),), lambda _: total(axes[1:]))

        (result,) = total(list(body.row.items()))
        with only_where(inside(point.room)):
            body.compute(body.effects, values | {reduce.result: result}, point.index)
        return []

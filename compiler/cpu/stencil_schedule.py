"""The schedule for a small window that slides over an image, such as a depthwise convolution's.

Several neighbouring results are summed at once, each in its own registers. They share the loads
of the pixels that their windows have in common, and those of the weights.
"""

from __future__ import annotations

from itertools import product
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from oarlock.compiler import nests
from oarlock.compiler.bodies import Body, copy_op
from oarlock.compiler.cpu.machine import Machine
from oarlock.compiler.cpu.row_schedule import choose_vector_axis, native_lanes
from oarlock.dialects import kernel, scalar, sizes
from oarlock.dialects.sizes import Dim

_MOST_TAPS = 11  # along the axis that is unrolled
_MOST_TERMS = 256  # in a window; longer sums have to be blocked
_LIGHT = 6  # ops for each term


class Sliding(NamedTuple):
    """`image` is read at `stride*axis + tap`, and vectors run along `across`."""

    image: kernel.LoadOp
    axis: str
    tap: str
    stride: int
    across: str


def sliding_of(body: Body, machine: Machine) -> Sliding | None:
    if len(body.reductions) != 1 or body.serial or any(map(body.along_row, body.effects)):
        return None
    ops = [op for op in body.needs(body.reductions) if body.along_row(op)]
    if len(ops) > _LIGHT or not sizes.nonnegative(_MOST_TERMS - sizes.product(body.row.values())):
        return None
    across = choose_vector_axis(body, native_lanes(body.ops, machine.vector_bytes))
    if across not in body.parallel or sizes.symbols(*body.axes.values()) & set(body.axes):
        return None
    loads = [op for op in ops if isinstance(op, kernel.LoadOp) and not op.offset]
    for load, axis, tap in product(loads, reversed(body.parallel), body.row):
        far, near, taps = sizes.stride(load.at, axis), sizes.stride(load.at, tap), body.row[tap]
        if axis != across and far is not None and near is not None and isinstance(taps, int):
            stride = sizes.exact_quotient(far, near)
            if isinstance(stride, int) and 0 < stride < taps <= _MOST_TAPS:
                return Sliding(load, axis, tap, stride, across)
    return None


class StencilSchedule:
    def __init__(self, body: Body, machine: Machine) -> None:
        sliding = sliding_of(body, machine)
        assert sliding is not None
        self.body, self.sliding, (self.reduce,) = body, sliding, body.reductions
        self.extent = extent = body.axes[sliding.axis]
        native = native_lanes(body.ops, machine.vector_bytes)
        self.lanes = nests.fitted(native * machine.registers // 16, body.axes[sliding.across])
        choices = (5, 4, 6) if self.lanes > native else (8, 7, 6, 5)
        self.count = min(choices, key=lambda n: -extent % n) if isinstance(extent, int) else 4

    def lower(self, values: dict[SSAValue, SSAValue]) -> None:
        body, (_, axis, tap, _, across) = self.body, self.sliding
        outer = {x: extent for x, extent in body.parallel.items() if x not in (axis, across)}
        combine, dtype = self.reduce.setting("combine"), scalar.dtype_of(self.reduce.result.type)
        with (
            nests.nest(outer, {}, parallel=True),
            nests.loop(axis, 0, self.extent, self.count, parallel=True) as first,
            nests.loop(across, 0, body.axes[across], lanes=self.lanes, parallel=True),
        ):
            start = scalar.constant(kernel.identity(combine, dtype), dtype).ssa
            totals = [nests.cell(start) for _ in range(self.count)]
            with nests.nest({x: extent for x, extent in body.row.items() if x != tap}, {}):
                loaded: dict[tuple[Operation, Dim], SSAValue] = {}
                for step, k in product(range(self.count), range(sizes.estimate(body.row[tap]))):
                    term = self._term(values, loaded, first + step, k)
                    nests.store(term, totals[step], 0, combine=combine)
            for step, total in enumerate(totals):
                is_real = step == 0 or sizes.multiple_of(self.extent, self.count)
                result = {self.reduce.result: nests.load(total, 0)}
                with nests.only_where(
                    None if is_real else nests.inside(self.extent - first - step)
                ):
                    body.compute(body.effects, values | result, {axis: first + step})

    def _term(
        self,
        outer: dict[SSAValue, SSAValue],
        loaded: dict[tuple[Operation, Dim], SSAValue],
        position: Dim,
        k: int,
    ) -> SSAValue:
        """Results past the end read what lies at the end, and are never stored."""
        image, axis, tap, stride, _ = self.sliding
        pixel, values = stride * position + k, dict(outer)
        if not sizes.multiple_of(self.extent, self.count):
            pixel = sizes.minimum(pixel, stride * (self.extent - 1) + self.body.row[tap] - 1)
            position = sizes.minimum(position, self.extent - 1)
        for op in self.body.needs([self.reduce])[:-1]:
            index = {axis: 0, tap: pixel} if op is image else {axis: position, tap: k}
            if isinstance(op, kernel.LoadOp) and not op.offset:
                if (key := (op, sizes.rebuild(op.at, index))) not in loaded:
                    loaded[key] = copy_op(op, values, index).results[0]
                values[op.result] = loaded[key]
            else:
                copy_op(op, values, index)
        return values[self.reduce.value]

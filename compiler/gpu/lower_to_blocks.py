"""Write each kernel as the work of one thread in a block."""

from __future__ import annotations

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block
from xdsl.passes import ModulePass

from oarlock.compiler.bodies import Body
from oarlock.compiler.gpu.elementwise_schedule import (
    ElementwiseSchedule,
    TransposeSchedule,
    transposed_loads,
)
from oarlock.compiler.gpu.matmul_schedule import MatmulSchedule
from oarlock.compiler.gpu.ordered_schedules import AccumulateSchedule, SortSchedule
from oarlock.compiler.gpu.reduction_schedule import ReductionSchedule
from oarlock.compiler.gpu.scatter_schedule import ScatterSchedule
from oarlock.compiler.gpu.schedule import Schedule, Values
from oarlock.compiler.gpu.vectors import has_windows
from oarlock.compiler.gpu.window_schedule import WindowSchedule
from oarlock.dialects import kernel
from oarlock.dialects.builder import building, erase, insert
from oarlock.dialects.ordered import AccumulateOp, SortOp


def schedule_for(body: Body) -> type[Schedule]:
    if body.has(SortOp):
        return SortSchedule
    if body.has(AccumulateOp):
        return AccumulateSchedule
    if body.contraction():
        return MatmulSchedule
    if body.reductions:
        return WindowSchedule if has_windows(body) else ReductionSchedule
    if body.row:
        return ScatterSchedule
    return TransposeSchedule if transposed_loads(body) else ElementwiseSchedule


class LowerToBlocks(ModulePass):
    """Turn index spaces into blocks of threads, by the schedule that suits each kernel.

    It is to a GPU what `lower-to-loops` is to a CPU, and leaves the same loops. Lanes are left to
    `vectorize`, and what a team of threads combines to `expand-teams`.
    """

    name = "lower-to-blocks"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        launches = kernel.launches_by_kernel(op)
        for func in kernel.kernels(op):
            if func.setting("blocks") is None:
                _lower(Body(func), launches[func.setting("name")])


def _lower(body: Body, launches: list[kernel.LaunchOp]) -> None:
    func, block = body.func, Block(arg_types=body.func.block.arg_types)
    for old, new in zip(func.block.args, block.args, strict=True):
        new.name_hint = old.name_hint
    schedule = schedule_for(body)(body, any(launch.is_in_place for launch in launches))
    with building(block, func.location):
        blocks = schedule.lower(Values(zip(func.block.args, block.args, strict=True)))
    with building(func):
        insert(kernel.FuncOp.define(func.setting("name"), block)).set(blocks=blocks)
    erase(func)
    for launch in launches:
        schedule.prepare(launch)

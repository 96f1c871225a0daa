"""Give each kernel its loops."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue
from xdsl.passes import ModulePass

from oarlock.compiler.bodies import Body
from oarlock.compiler.cpu.machine import Machine
from oarlock.compiler.cpu.matmul_schedule import MatmulSchedule
from oarlock.compiler.cpu.ordered_schedules import AccumulateSchedule, SortSchedule
from oarlock.compiler.cpu.row_schedule import RowSchedule
from oarlock.compiler.cpu.stencil_schedule import StencilSchedule, sliding_of
from oarlock.dialects import kernel
from oarlock.dialects.builder import building, erase, insert
from oarlock.dialects.ordered import AccumulateOp, SortOp


def _schedule_for(body: Body, machine: Machine) -> Any:
    if body.has(SortOp):
        return SortSchedule
    if body.has(AccumulateOp):
        return AccumulateSchedule
    if body.contraction():
        return MatmulSchedule
    return StencilSchedule if sliding_of(body, machine) else RowSchedule


@dataclass(frozen=True)
class LowerToLoops(ModulePass, Machine):
    """Turn index spaces into scalar loops, in the order that suits a CPU.

    The schedule also decides which loops may run in parallel and which on how many lanes. It
    only marks them, and `thread` and `vectorize` do the rewriting.
    """

    name = "lower-to-loops"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for func in kernel.kernels(op):
            if func.axes():
                body, block = Body(func), Block(arg_types=func.block.arg_types)
                with building(block, func.location):
                    arguments = dict[SSAValue, SSAValue](
                        zip(func.block.args, block.args, strict=True)
                    )
                    _schedule_for(body, self)(body, self).lower(arguments)
                with building(func):
                    insert(kernel.FuncOp.define(func.setting("name"), block))
                erase(func)

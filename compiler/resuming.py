"""Finds what a module at any stage still needs to become code."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from oarlock.compiler.passes.plan_memory import ARENA
from oarlock.compiler.pipeline import OPTIONAL
from oarlock.dialects import kernel
from oarlock.dialects.prim.program import programs
from oarlock.dialects.syntax import spec_of


def is_for_a_gpu(module: ModuleOp) -> bool:
    return any(func.setting("blocks") is not None for func in kernel.kernels(module))


def remaining(module: ModuleOp, passes: Sequence[ModulePass]) -> list[ModulePass]:
    """Of a target's `passes`. Kernels are left as they were written, as far as they can be."""
    (program,), kernels = programs(module), kernel.kernels(module)
    dialects = {op.dialect_name() for op in program.walk()}
    allocations = (op for op in program.walk() if isinstance(op, kernel.AllocOp))
    is_planned = ARENA in program.attributes or any(
        op.settings.keys() - {"kept"} for op in allocations
    )
    if "pd" in dialects or any(-1 in spec_of(x).shape for x in program.args):
        first = "expand-calls"
    elif not kernels:
        first = "fuse" if dialects & {"flow", "kernel"} else "legalize-broadcast"
    elif not any(func.axes() for func in kernels) and (is_planned or has_loops(module)):
        first = "vectorize"
    else:
        first = "lower-to" if is_planned else "split-reductions"
    start = next(k for k, step in enumerate(passes) if step.name.startswith(first))
    return [step for step in passes[start:] if not (kernels and step.name in OPTIONAL)]


def has_loops(module: ModuleOp) -> bool:
    return is_for_a_gpu(module) or any(op.dialect_name() == "loop" for op in module.walk())

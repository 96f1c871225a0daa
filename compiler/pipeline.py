"""The passes in order, from a recorded program to an artifact."""

from __future__ import annotations

from collections.abc import Callable
from io import StringIO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.printer import Printer

from oarlock.compiler.cpu import codegen
from oarlock.compiler.cpu.emit_program import emit_program
from oarlock.compiler.cpu.lower_to_loops import LowerToLoops
from oarlock.compiler.cpu.target import Target
from oarlock.compiler.cpu.thread import Thread
from oarlock.compiler.cpu.tile import Tile
from oarlock.compiler.gpu.align_kernels import AlignKernels
from oarlock.compiler.gpu.codegen import ptx
from oarlock.compiler.gpu.emit_launches import emit_launches
from oarlock.compiler.gpu.expand_teams import ExpandTeams
from oarlock.compiler.gpu.lower_to_blocks import LowerToBlocks
from oarlock.compiler.gpu.target import GpuTarget
from oarlock.compiler.passes.autodiff import Autodiff
from oarlock.compiler.passes.block_sums import BlockSums
from oarlock.compiler.passes.expand_calls import ExpandCalls, Table
from oarlock.compiler.passes.expand_math import ExpandMath
from oarlock.compiler.passes.fuse import Fuse
from oarlock.compiler.passes.hoist import Hoist
from oarlock.compiler.passes.legalize_broadcast import LegalizeBroadcast
from oarlock.compiler.passes.lower_control import LowerControl
from oarlock.compiler.passes.plan_memory import PlanMemory
from oarlock.compiler.passes.simplify import Simplify
from oarlock.compiler.passes.split_reductions import SplitReductions
from oarlock.compiler.passes.vectorize import Vectorize
from oarlock.runtime.artifact import Artifact

# Receives each stage's file name and text.
Observer = Callable[[str, str], None]


def tensor_passes(table: Table) -> list[ModulePass]:
    """From `pd` to primitives alone, which the interpreter can run."""
    return [ExpandCalls(table), LegalizeBroadcast(), Autodiff(), Simplify()]


def cpu_passes(target: Target) -> list[ModulePass]:
    return [
        LowerControl(),
        Fuse(),
        SplitReductions(),
        PlanMemory(),
        LowerToLoops(target.vector_bytes, target.vector_registers),
        BlockSums(),
        Tile(target.vector_bytes),
        Thread(),
        Vectorize(),
        ExpandMath(target.converts_float16),
        Hoist(),
    ]


def gpu_passes() -> list[ModulePass]:
    return [
        LowerControl(),
        Fuse(enough_rows=256),
        SplitReductions(enough_rows=1024, strip=32, unknown_rows_are_few=True),
        PlanMemory(),
        AlignKernels(),
        LowerToBlocks(),
        BlockSums(),
        Vectorize(),
        ExpandTeams(),
        ExpandMath(native_float16=True),
        Hoist(),
    ]


def as_text(module: ModuleOp) -> str:
    text = StringIO()
    Printer(text).print_op(module)
    return text.getvalue() + "\n"


def compile_module(
    module: ModuleOp, table: Table, target: Target | GpuTarget, observe: Observer | None = None
) -> Artifact:
    """Compiles a `pd` module. Stages are verified only when they are observed, as that is slow."""
    lowering = gpu_passes() if isinstance(target, GpuTarget) else cpu_passes(target)
    context, passes = Context(), [None, *tensor_passes(table), *lowering]
    for number, step in enumerate(passes):
        if step is not None:
            step.apply(context, module)
        if observe:
            observe(f"{number:02}-{step.name if step else 'record'}.mlir", as_text(module))
            module.verify()
    llvm, assembly = f"{len(passes):02}-llvm.ll", f"{len(passes) + 1:02}-assembly"
    text, signature = (
        emit_launches(module) if isinstance(target, GpuTarget) else emit_program(module, target)
    )
    if observe:
        observe(llvm, text)
    if isinstance(target, GpuTarget):
        code = ptx(text, target)
        if observe:
            observe(f"{assembly}.ptx", code)
        return Artifact(signature, code.encode(), b"")
    if observe:
        observe(f"{assembly}.s", codegen.assembly(text, target))
    return Artifact(signature, codegen.object_code(text, target), codegen.pool_code(target))

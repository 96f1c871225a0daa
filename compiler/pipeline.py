"""The passes in order, from a recorded program to an artifact."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from io import StringIO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.printer import Printer

from oarlock.compiler import progress
from oarlock.compiler.cpu import codegen
from oarlock.compiler.cpu.emit_program import emit_program
from oarlock.compiler.cpu.lower_to_loops import LowerToLoops
from oarlock.compiler.cpu.pack_panels import PackPanels
from oarlock.compiler.cpu.target import Target
from oarlock.compiler.cpu.thread import Thread
from oarlock.compiler.cpu.tile import Tile
from oarlock.compiler.exploring import Explored
from oarlock.compiler.gpu.align_kernels import AlignKernels
from oarlock.compiler.gpu.codegen import ptx
from oarlock.compiler.gpu.emit_launches import emit_launches
from oarlock.compiler.gpu.expand_teams import ExpandTeams
from oarlock.compiler.gpu.lower_to_blocks import LowerToBlocks
from oarlock.compiler.gpu.target import GpuTarget
from oarlock.compiler.passes.autodiff import Autodiff
from oarlock.compiler.passes.block_sums import BlockSums
from oarlock.compiler.passes.check_finite import CheckFinite
from oarlock.compiler.passes.expand_calls import ExpandCalls, Table
from oarlock.compiler.passes.expand_math import ExpandMath
from oarlock.compiler.passes.extract_prologue import ExtractPrologue
from oarlock.compiler.passes.fuse import Fuse
from oarlock.compiler.passes.hoist import Hoist
from oarlock.compiler.passes.legalize_broadcast import LegalizeBroadcast
from oarlock.compiler.passes.lower_control import LowerControl
from oarlock.compiler.passes.mark_launches import MarkLaunches
from oarlock.compiler.passes.plan_memory import PlanMemory
from oarlock.compiler.passes.simplify import Simplify
from oarlock.compiler.passes.split_complex import SplitComplex
from oarlock.compiler.passes.split_reductions import SplitReductions
from oarlock.compiler.passes.vectorize import Vectorize
from oarlock.compiler.profiling import Profile
from oarlock.runtime.artifact import Artifact

# Receives each stage's file name and text.
Observer = Callable[[str, str], None]

_EMIT, _GENERATE = "(emit LLVM IR)", "(LLVM's code generator)"

# Code is right without these, only slower or, without `block-sums`, less accurate.
OPTIONAL = {"pack-panels", "extract-prologue", "align-kernels", "block-sums", "tile", "thread"}
OPTIONAL |= {"hoist"}

GPU_SCORES = 1 << 24  # of an attention at a time: enough to fill a GPU and to outlast a launch


def tensor_passes(table: Table) -> list[ModulePass]:
    """From `pd` to primitives alone, which the interpreter can run."""
    return [ExpandCalls(table), LegalizeBroadcast(), Autodiff(), Simplify()]


def cpu_passes(target: Target) -> list[ModulePass]:
    machine = asdict(target.machine)
    return [
        SplitComplex(),
        LowerControl(),
        Fuse(**machine),
        SplitReductions(),
        PackPanels(**machine),
        ExtractPrologue(),
        PlanMemory(),
        LowerToLoops(**machine),
        BlockSums(),
        Tile(target.machine.vector_bytes),
        Thread(),
        Vectorize(),
        ExpandMath(target.converts_float16),
        Hoist(),
    ]


def gpu_passes() -> list[ModulePass]:
    return [
        SplitComplex(),
        LowerControl(),
        Fuse(enough_rows=256, stages=False, scores=GPU_SCORES),
        SplitReductions(enough_rows=1024, strip=32, unknown_rows_are_few=True, few_results=1 << 19),
        PlanMemory(),
        AlignKernels(),
        LowerToBlocks(),
        BlockSums(),
        Vectorize(),
        ExpandTeams(),
        ExpandMath(native_float16=True),
        Hoist(),
    ]


def passes_for(
    target: Target | GpuTarget, table: Table, checks_finite: bool = False
) -> list[ModulePass]:
    *first, simplify = tensor_passes(table)
    lowering = gpu_passes() if isinstance(target, GpuTarget) else cpu_passes(target)
    return [*first, *[CheckFinite()] * checks_finite, simplify, *lowering]


def as_text(module: ModuleOp) -> str:
    text = StringIO()
    Printer(text).print_op(module)
    return text.getvalue() + "\n"


@progress.shown()
def compile_module(
    module: ModuleOp,
    table: Table,
    target: Target | GpuTarget,
    observe: Observer | None = None,
    profile: Profile | None = None,
    threads: int = 1,
    explored: Explored | None = None,
    passes: Sequence[ModulePass] | None = None,
) -> Artifact:
    """Compiles a `pd` module, or one that needs only these `passes`.

    Stages are verified only when they are observed, as that is slow. With several `threads`, the
    code may come in as many object files.
    """

    @contextmanager
    def timed(name: str) -> Iterator[None]:
        progress.stage, start = name.strip("()"), time.perf_counter_ns()
        yield
        if profile:
            profile.passes[name] += time.perf_counter_ns() - start

    def show(file: str, listing: Callable[[], str]) -> None:
        text = listing() if observe or explored else ""
        if observe:
            observe(file, text)
        if explored:
            explored.add_listing(file, text)

    steps = [None, *(passes_for(target, table) if passes is None else passes)]
    if profile:
        marks = MarkLaunches(len(profile.programs) - 1, profile.sites)
        steps.insert(steps.index(PlanMemory()) + 1, marks)
    context = Context()
    for number, step in enumerate(steps):
        if step is not None:
            with timed(step.name):
                step.apply(context, module)
        file = f"{number:02}-{step.name if step else 'record'}.mlir"
        if explored:
            explored.add_module(file, module)
        if observe:
            observe(file, as_text(module))
            module.verify()
    llvm, assembly = f"{len(steps):02}-llvm.ll", f"{len(steps) + 1:02}-assembly"
    if isinstance(target, GpuTarget):
        with timed(_EMIT):
            text, signature = emit_launches(module)
        show(llvm, lambda: text)
        with timed(_GENERATE):
            code = ptx(text, target)
        show(f"{assembly}.ptx", lambda: code)
        return Artifact(signature, code.encode(), b"")
    with timed(_EMIT):
        listing, signature = emit_program(module, target)
    show(llvm, lambda: str(listing))
    show(f"{assembly}.s", lambda: codegen.assembly(str(listing), target))
    with timed(_GENERATE):
        first, *parts = codegen.object_codes(listing, target, threads)
    return Artifact(signature, first, codegen.pool_code(target), tuple(parts))

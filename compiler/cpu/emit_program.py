"""A lowered module as LLVM text, with the signature by which the runtime calls it."""

from __future__ import annotations

from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from oarlock.compiler.cpu.emit_kernel import KernelEmitter, define_symbols, slot
from oarlock.compiler.cpu.target import Target
from oarlock.compiler.llvm.function import Function
from oarlock.compiler.passes.plan_memory import bytes_of
from oarlock.dialects import kernel, sizes
from oarlock.dialects.prim.program import GuardOp, GuardValuesOp, programs
from oarlock.dialects.sizes import Dim
from oarlock.dialects.syntax import spec_of
from oarlock.runtime.artifact import ENTRY, Formula, Signature, Slot

# `min-legal-vector-width` keeps LLVM from halving 512-bit vectors where it prefers 256.
_FOOTER = """
attributes #0 = { nounwind "min-legal-vector-width"="512" }
!0 = !{!"branch_weights", i32 1, i32 1000}
"""


def emit_program(module: ModuleOp, target: Target) -> tuple[str, Signature]:
    (program,) = programs(module)
    shapes = (spec_of(argument).shape for argument in program.args)
    symbols = list(dict.fromkeys(filter(None, (sizes.name_of(s) for x in shapes for s in x))))
    reports: list[Any] = []
    kernels = {
        op.setting("name"): KernelEmitter(op, symbols, reports, target)
        for op in kernel.kernels(module)
    }
    texts = [*(emitted.text for emitted in kernels.values()), _entry(program, symbols, kernels)]
    return "\n\n".join(texts) + _FOOTER, _signature(program, symbols, kernels, reports)


def _results(program: func.FuncOp) -> list[SSAValue]:
    end = program.get_return_op()
    assert end is not None
    return list(end.operands)


def _entry(program: func.FuncOp, symbols: list[str], kernels: dict[str, KernelEmitter]) -> str:
    """`i64 entry(ptr frame)` launches the kernels in order, and returns a failed check's code."""
    f = Function()
    launches = [op for op in program.body.ops if isinstance(op, kernel.LaunchOp)]
    buffers = f.let(f"alloca ptr, i64 {1 + max((len(op.operands) for op in launches), default=0)}")
    f.line(f"store ptr %frame, ptr {buffers}")
    define_symbols(f, "%frame", symbols)
    outside = [*program.args, *_results(program)]
    slots = {value: Slot.SYMBOLS + len(symbols) + k for k, value in enumerate(outside)}
    status = slot(f, "%frame", Slot.STATUS)
    f.line(f"store i64 0, ptr {status}")

    def address(value: SSAValue) -> str:
        if value in slots:
            return slot(f, "%frame", slots[value])
        assert isinstance(value.owner, kernel.AllocOp)
        offset = f.formula(value.owner.setting("offset"))
        return f.let(f"getelementptr i8, ptr {slot(f, '%frame', Slot.ARENA)}, i64 {offset}")

    for op in launches:
        emitted = kernels[op.setting("kernel")]
        for position, value in enumerate(op.operands, 1):
            place = f.let(f"getelementptr ptr, ptr {buffers}, i64 {position}")
            f.line(f"store ptr {address(value)}, ptr {place}")
        if emitted.tasks is None:
            f.line(f"call void {emitted.name}(ptr {buffers}, i64 0, i64 0)")
        else:
            launch, pool = slot(f, "%frame", Slot.LAUNCH), slot(f, "%frame", Slot.POOL)
            job = f"ptr {emitted.name}, ptr {buffers}, i64 {f.formula(emitted.tasks)}"
            f.line(f"call void {launch}(ptr {pool}, {job})")
        # The test after every launch also keeps the blocks short, and LLVM's time linear.
        following = f.name("launch")
        failed = f.let(f"icmp ne i64 {f.let(f'load i64, ptr {status}')}, 0")
        f.line(f"br i1 {failed}, label %done, label %{following}")
        f.label(following)
    f.enter("done")
    f.line(f"ret i64 {f.let(f'load i64, ptr {status}')}")
    return f.text(f"define i64 @{ENTRY}(ptr %frame) #0")


def _formula(size: Dim) -> Formula:
    def atom(name: str) -> Any:
        if isinstance(name, sizes.Applied):
            return [name.function, *map(_formula, name.args)]
        return name

    if isinstance(size, int):
        return size
    return sizes.name_of(size) or [[f, *map(atom, atoms)] for atoms, f in size.terms.items()]


def _signature(
    program: func.FuncOp, symbols: list[str], kernels: dict[str, KernelEmitter], reports: list[Any]
) -> Signature:
    def tensor(value: SSAValue) -> tuple[str, list[Formula]]:
        return spec_of(value).dtype.storage.name, list(map(_formula, spec_of(value).shape))

    ops = list(program.body.ops)
    launches = [op for op in ops if isinstance(op, kernel.LaunchOp)]
    read = {value for op in launches for value in op.read}
    temporaries = [op for op in ops if isinstance(op, kernel.AllocOp) and "offset" in op.attributes]
    ends = dict.fromkeys(op.setting("offset") + bytes_of(op.result) for op in temporaries)
    scratch = dict.fromkeys(emitted.scratch_bytes for emitted in kernels.values())
    return Signature(
        symbols=symbols,
        arguments=list(map(tensor, program.args)),
        results=list(map(tensor, _results(program))),
        read=[argument.index for argument in program.args if argument in read],
        guards=[
            (relation, _formula(size))
            for op in ops
            if isinstance(op, GuardOp)
            for relation, size in op.settings.items()
        ],
        guarded_values=[
            (program.args.index(op.argument), list(op.setting("values")))
            for op in ops
            if isinstance(op, GuardValuesOp)
        ],
        arena_bytes=list(map(_formula, ends)),
        scratch_bytes=list(map(_formula, scratch)),
        checks=[report | {"limit": _formula(report["limit"])} for report in reports],
        launches=len(launches),
    )

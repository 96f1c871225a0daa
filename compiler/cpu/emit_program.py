"""A lowered module as LLVM text, with the signature by which the runtime calls it."""

from __future__ import annotations

from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from oarlock.compiler.cpu.emit_kernel import KernelEmitter, define_symbols, slot
from oarlock.compiler.cpu.target import Target
from oarlock.compiler.llvm.body import UNLIKELY
from oarlock.compiler.llvm.function import Function
from oarlock.compiler.signature import formula, launches_of, results_of, signature_of, symbols_of
from oarlock.dialects import kernel, sizes
from oarlock.dialects.prim.program import programs
from oarlock.runtime.artifact import ENTRY, Signature, Slot

# `min-legal-vector-width` keeps LLVM from halving 512-bit vectors where it prefers 256.
_ATTRIBUTES = 'attributes #0 = { nounwind "min-legal-vector-width"="512" }'


def emit_program(module: ModuleOp, target: Target) -> tuple[str, Signature]:
    (program,) = programs(module)
    symbols, launches = symbols_of(program), kernel.launches_by_kernel(module)
    reports: list[Any] = []
    kernels = {
        name: KernelEmitter(op, symbols, launches[name][0].given, reports, target)
        for op, name in zip(kernel.kernels(module), launches, strict=True)
    }
    texts = [*(emitted.text for emitted in kernels.values()), _entry(program, symbols, kernels)]
    scratch = dict.fromkeys(
        sizes.rebuild(kernels[op.setting("kernel")].scratch_bytes, op.given)
        for op in launches_of(program)
    )
    signature = signature_of(program, reports, scratch_bytes=list(map(formula, scratch)))
    return "\n\n".join([*texts, _ATTRIBUTES, UNLIKELY]) + "\n", signature


def _entry(program: func.FuncOp, symbols: list[str], kernels: dict[str, KernelEmitter]) -> str:
    """`i64 entry(ptr frame)` launches the kernels in order, and returns a failed check's code."""
    f = Function()
    launches = launches_of(program)
    words = max((len(op.operands) + len(op.given) for op in launches), default=0)
    buffers = f.let(f"alloca ptr, i64 {1 + words}")
    f.line(f"store ptr %frame, ptr {buffers}")
    define_symbols(f, "%frame", Slot.SYMBOLS, symbols, set(symbols))
    outside = [*program.args, *results_of(program)]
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
        addresses = [f"ptr {address(value)}" for value in op.operands]
        given = [f"i64 {f.formula(size)}" for size in op.given.values()]
        for position, word in enumerate(addresses + given, 1):
            place = f.let(f"getelementptr ptr, ptr {buffers}, i64 {position}")
            f.line(f"store {word}, ptr {place}")
        if emitted.tasks is None:
            f.line(f"call void {emitted.name}(ptr {buffers}, i64 0, i64 0)")
        else:
            launch, pool = slot(f, "%frame", Slot.LAUNCH), slot(f, "%frame", Slot.POOL)
            tasks = f.formula(sizes.rebuild(emitted.tasks, op.given))
            job = f"ptr {emitted.name}, ptr {buffers}, i64 {tasks}"
            f.line(f"call void {launch}(ptr {pool}, {job})")
        # The test after every launch also keeps the blocks short, and LLVM's time linear.
        following = f.name("launch")
        failed = f.let(f"icmp ne i64 {f.let(f'load i64, ptr {status}')}, 0")
        f.line(f"br i1 {failed}, label %done, label %{following}")
        f.label(following)
    f.enter("done")
    f.line(f"ret i64 {f.let(f'load i64, ptr {status}')}")
    return f.text(f"define i64 @{ENTRY}(ptr %frame) #0")

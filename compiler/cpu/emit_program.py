"""A lowered module as LLVM text, with the signature by which the runtime calls it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import resources
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue

from oarlock.compiler.cpu.emit_kernel import KernelEmitter, define_symbols, slot
from oarlock.compiler.cpu.target import Target
from oarlock.compiler.llvm.body import UNLIKELY
from oarlock.compiler.llvm.function import Function
from oarlock.compiler.signature import (
    cell_of,
    code_of,
    formula,
    late_symbols_of,
    launches_of,
    results_of,
    signature_of,
    symbols_of,
)
from oarlock.dialects import flow, kernel, sizes
from oarlock.dialects.prim.control import AssertOp
from oarlock.dialects.prim.program import programs
from oarlock.dialects.sizes import Dim
from oarlock.dialects.syntax import spec_of
from oarlock.runtime.artifact import ENTRY, Ledger, Signature, Slot

# `min-legal-vector-width` keeps LLVM from halving 512-bit vectors where it prefers 256.
_ATTRIBUTES = 'attributes #0 = { nounwind "min-legal-vector-width"="512" }'
_PREDICATES = {"zero": "eq", "nonzero": "ne", "nonnegative": "sge"}


def emit_program(module: ModuleOp, target: Target) -> tuple[str, Signature]:
    (program,) = programs(module)
    symbols, late = symbols_of(program), late_symbols_of(program)
    launches = kernel.launches_by_kernel(module)
    reports: list[Any] = []
    kernels = {
        name: KernelEmitter(op, symbols, late, launches[name][0].given, reports, target)
        for op, name in zip(kernel.kernels(module), launches, strict=True)
    }
    texts = [
        *(emitted.text for emitted in kernels.values()),
        _Entry(program, kernels, reports).text,
    ]
    scratch = dict.fromkeys(
        sizes.rebuild(kernels[op.setting("kernel")].scratch_bytes, op.given)
        for op in ([] if late else launches_of(program))
    )
    if late:
        texts.append(resources.files(__package__).joinpath("cells.ll").read_text(encoding="utf-8"))
    signature = signature_of(program, reports, scratch_bytes=list(map(formula, scratch)))
    return "\n\n".join([*texts, _ATTRIBUTES, UNLIKELY]) + "\n", signature


class _Entry:
    """`i64 entry(ptr frame)` launches the kernels in order, and returns a failed check's code."""

    def __init__(
        self, program: func.FuncOp, kernels: dict[str, KernelEmitter], reports: list[Any]
    ) -> None:
        self.f = f = Function()
        self.kernels, self.reports = kernels, reports
        symbols, self.late = symbols_of(program), late_symbols_of(program)
        words = max((len(op.operands) + len(op.given) for op in launches_of(program)), default=0)
        self.buffers = f.let(f"alloca ptr, i64 {1 + words}")
        f.line(f"store ptr %frame, ptr {self.buffers}")
        define_symbols(f, "%frame", Slot.SYMBOLS, symbols, set(symbols))
        outside = [*program.args, *results_of(program)]
        self.slots = {value: Slot.SYMBOLS + len(symbols) + k for k, value in enumerate(outside)}
        self.status = slot(f, "%frame", Slot.STATUS)
        f.line(f"store i64 0, ptr {self.status}")
        self._block(program.body.block)
        f.enter("done")
        f.line(f"ret i64 {f.let(f'load i64, ptr {self.status}')}")
        self.text = f.text(f"define i64 @{ENTRY}(ptr %frame) #0")

    def _block(self, block: Block) -> None:
        for op in block.ops:
            # A scope keeps what is computed from late symbols from outliving their values.
            with self.f.scope():
                self._op(op)

    def _op(self, op: Operation) -> None:
        f = self.f
        if isinstance(op, kernel.LaunchOp):
            self._launch(op)
        elif isinstance(op, flow.IfOp):
            with self._branch("nonzero", op.condition) as otherwise:
                self._block(op.if_true.block)
                f.line(f"br label %{(after := f.name('after'))}")
                f.label(otherwise)
                self._block(op.if_false.block)
            f.enter(after)
        elif isinstance(op, flow.WhileOp):
            f.enter(turn := f.name("turn"))
            with self._branch("nonzero", op.condition) as after:
                self._block(op.body.block)
                f.line(f"br label %{turn}")
            f.label(after)
        elif isinstance(op, AssertOp):
            with self._branch(*op.setting("holds")) as failed:
                f.line(f"br label %{(after := f.name('after'))}")
                f.label(failed)
                f.line(f"store i64 {code_of(op, self.reports)}, ptr {self.status}")
                f.line("br label %done")
            f.label(after)
        elif isinstance(op, flow.DefineOp):
            self._define(op.names, self._formulas(op.values.values()))
        elif isinstance(op, flow.ReadOp):
            address = self._address(op.tensor)
            self._define(op.names, [slot(f, address, k, "i64") for k in range(len(op.names))])
        elif isinstance(op, flow.MoveOp):
            cells = [self._cell(cell_of(value)) for value in op.operands]
            held = [f.let(f"load [2 x i64], ptr {cell}") for cell in cells]
            for cell, words in zip(reversed(cells), held, strict=True):
                f.line(f"store [2 x i64] {words}, ptr {cell}")
        elif isinstance(op, kernel.AllocOp) and (number := cell_of(op.result)) is not None:
            spec = spec_of(op.result)
            self._reserve(number, self._formulas([spec.dtype.itemsize, *spec.shape]))

    def _launch(self, op: kernel.LaunchOp) -> None:
        f, emitted = self.f, self.kernels[op.setting("kernel")]
        if self.late and emitted.scratch_bytes != 0:
            threads = slot(f, self.status, Ledger.THREADS, "i64")
            each = self._formulas([sizes.rebuild(emitted.scratch_bytes, op.given)])
            self._reserve(Ledger.SCRATCH_CELL, [threads, *each])
        addresses = [f"ptr {self._address(value)}" for value in op.operands]
        given = [f"i64 {size}" for size in self._formulas(op.given.values())]
        for position, word in enumerate(addresses + given, 1):
            place = f.let(f"getelementptr ptr, ptr {self.buffers}, i64 {position}")
            f.line(f"store {word}, ptr {place}")
        if emitted.tasks is None:
            f.line(f"call void {emitted.name}(ptr {self.buffers}, i64 0, i64 0)")
        else:
            launch, pool = slot(f, "%frame", Slot.LAUNCH), slot(f, "%frame", Slot.POOL)
            (tasks,) = self._formulas([sizes.rebuild(emitted.tasks, op.given)])
            job = f"ptr {emitted.name}, ptr {self.buffers}, i64 {tasks}"
            f.line(f"call void {launch}(ptr {pool}, {job})")
        # The test after every launch also keeps the blocks short, and LLVM's time linear.
        self._leave_after_a_failure()

    def _leave_after_a_failure(self) -> None:
        f, following = self.f, self.f.name("launch")
        failed = f.let(f"icmp ne i64 {f.let(f'load i64, ptr {self.status}')}, 0")
        f.line(f"br i1 {failed}, label %done, label %{following}")
        f.label(following)

    @contextmanager
    def _branch(self, relation: str, size: Dim) -> Iterator[str]:
        """Goes on where the relation holds, and yields the label of the other way."""
        f, (value,) = self.f, self._formulas([size])
        then, otherwise = f.name("then"), f.name("else")
        holds = f.let(f"icmp {_PREDICATES[relation]} i64 {value}, 0")
        f.line(f"br i1 {holds}, label %{then}, label %{otherwise}")
        f.label(then)
        yield otherwise

    def _formulas(self, wanted: Iterable[Dim]) -> list[str]:
        """With the values that the late symbols have now."""
        wanted = list(wanted)
        define_symbols(self.f, self.status, Ledger.SYMBOLS, self.late, sizes.late(*wanted))
        return list(map(self.f.formula, wanted))

    def _word(self, position: int) -> str:
        return self.f.let(f"getelementptr i64, ptr {self.status}, i64 {position}")

    def _define(self, names: Iterable[str], values: list[str]) -> None:
        for name, value in zip(names, values, strict=True):
            place = self._word(Ledger.SYMBOLS + self.late.index(name))
            self.f.line(f"store i64 {value}, ptr {place}")

    def _cell(self, number: int | None) -> str:
        assert number is not None
        return self._word(Ledger.cell(len(self.late), number))

    def _reserve(self, number: int, factors: list[str]) -> None:
        size, *others = factors
        for factor in others:
            size = self.f.let(f"call i64 @times(i64 {size}, i64 {factor})")
        self.f.line(f"call void @reserve(ptr {self.status}, ptr {self._cell(number)}, i64 {size})")
        self._leave_after_a_failure()

    def _address(self, value: SSAValue) -> str:
        f = self.f
        if (number := cell_of(value)) is not None:
            return f.let(f"load ptr, ptr {self._cell(number)}")
        if value in self.slots:
            return slot(f, "%frame", self.slots[value])
        assert isinstance(value.owner, kernel.AllocOp)
        offset = f.formula(value.owner.setting("offset"))
        return f.let(f"getelementptr i8, ptr {slot(f, '%frame', Slot.ARENA)}, i64 {offset}")

"""A lowered module as LLVM text, with the signature by which the runtime calls it."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import resources
from time import CLOCK_MONOTONIC
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation

from oarlock.compiler.cpu.emit_kernel import KernelEmitter
from oarlock.compiler.cpu.emit_launches import Launcher, StagesEmitter
from oarlock.compiler.cpu.frames import FramedFunction, Layout, LongFormulas, slot, word
from oarlock.compiler.cpu.listing import Listing
from oarlock.compiler.cpu.target import Target
from oarlock.compiler.signature import (
    cell_of,
    code_of,
    formula,
    number_of,
    signature_of,
)
from oarlock.dialects import flow, kernel, sizes
from oarlock.dialects.prim.control import AssertOp
from oarlock.dialects.prim.program import programs
from oarlock.dialects.sizes import Dim
from oarlock.dialects.syntax import spec_of
from oarlock.runtime import timeline
from oarlock.runtime.artifact import ENTRY, PAUSE, UNANSWERED, Ledger, Signature, Slot

_PREDICATES = {"zero": "eq", "nonzero": "ne", "nonnegative": "sge"}
_MOST_LINES = 5000  # of one function, since LLVM's time grows faster than they do


def emit_program(module: ModuleOp, target: Target) -> tuple[Listing, Signature]:
    (program,) = programs(module)
    layout, launches = Layout(program), kernel.launches_by_kernel(module)
    reports: list[Any] = []
    kernels = {
        name: KernelEmitter(op, layout, launches[name][0].given, reports, target)
        for op, name in zip(kernel.kernels(module), launches, strict=True)
    }
    long = LongFormulas(layout, ENTRY)
    entry = _Entry(program, long, kernels, reports)
    texts = [*(x.text for x in entry.staged), *long.texts(), *entry.parts, entry.text]
    has_marks = any(isinstance(op, flow.MarkOp) for op in program.body.ops)
    if has_marks or entry.pauses:
        texts.append("declare i32 @clock_gettime(i32, ptr)")
    needed = {"cells.ll": layout.late, "marks.ll": has_marks, "pause.ll": entry.pauses}
    for file in filter(needed.get, needed):
        texts.append(resources.files(__package__).joinpath(file).read_text(encoding="utf-8"))
    scratch = list(map(formula, entry.scratch))
    signature = signature_of(
        program, reports, scratch_bytes=scratch, host_calls=entry.host_calls, pauses=entry.pauses
    )
    return Listing({x.name: x.text for x in kernels.values()}, texts), signature


class _Entry(Launcher):
    """`i64 entry(ptr frame)` launches the kernels in order, and returns a failed check's code.

    If it makes host calls or pauses in a loop, it also takes the function that answers those.
    A long program goes on in `parts`, which are functions that share the entry's memory.
    """

    def __init__(
        self,
        program: func.FuncOp,
        long: LongFormulas,
        kernels: dict[str, KernelEmitter],
        reports: list[Any],
    ) -> None:
        super().__init__(FramedFunction(long, sets_late=True), kernels)
        f, self.long, self.reports = self.f, long, reports
        self.staged: list[StagesEmitter] = []
        self.parts: list[str] = []
        self.scratch: dict[Dim, None] = {}  # what each launch needs for a thread
        self.host_calls: list[dict[str, Any]] = []
        self._start(program)
        hosts = (op for op in program.walk() if isinstance(op, flow.HostOp))
        words = max((sum(1 + len(x) for x in op.setting("shapes")) for op in hosts), default=0)
        self.pauses = any(isinstance(op, flow.WhileOp) for op in program.walk())
        parameters, self.passed_on = "ptr %frame", "ptr %frame, ptr %operands"
        if words or self.pauses:
            f.line(f"%request = alloca i64, i64 {1 + words}")
            parameters += ", ptr %answer"
            self.passed_on += ", ptr %answer, ptr %request"
        if self.pauses:
            f.line("%paused = alloca i64")
            f.line("store i64 0, ptr %paused")
            f.line("call i1 @is_time_to_pause(ptr %paused)")
            self.passed_on += ", ptr %paused"
        f.line(f"store i64 0, ptr {f.ledger}")
        self._block(program.body.block)
        f.enter("done")
        f.line(f"ret i64 {f.let(f'load i64, ptr {f.ledger}')}")
        self.text = f.text(f"define i64 @{ENTRY}({parameters}) #0")

    def _block(self, block: Block) -> None:
        ops = deque(block.ops)
        self._fill(ops)
        while ops:
            part = self._part(ops)
            self.f.line(f"call {part}")
            self._leave_after_a_failure()

    def _fill(self, ops: deque[Operation]) -> None:
        """Takes as many as the function has room for."""
        while ops and self.f.count_lines() < _MOST_LINES:
            # A scope keeps what is computed from late symbols from outliving their values.
            with self.f.scope():
                self._op(ops.popleft())

    def _part(self, ops: deque[Operation]) -> str:
        caller, self.f = self.f, FramedFunction(self.long, sets_late=True)
        self._fill(ops)
        self.f.enter("done")
        self.f.line("ret void")
        part = f"void @part{len(self.parts)}.{ENTRY}({self.passed_on})"
        self.parts.append(self.f.text(f"define internal {part} #0"))
        self.f = caller
        return part

    def _op(self, op: Operation) -> None:
        f = self.f
        if isinstance(op, kernel.LaunchOp):
            self._pass_operands(op)
            self._run(self.kernels[op.setting("kernel")], op.given)
        elif isinstance(op, flow.ForOp):
            name = f"@stages{len(self.staged)}"
            self.staged.append(StagesEmitter(self.long, self.kernels, op, name))
            self._run(self.staged[-1], {})
        elif isinstance(op, flow.HostOp):
            self._ask_the_host(op)
        elif isinstance(op, flow.PrologueOp):
            f.define("is_new", slot(f, "%frame", self.layout.kept + 1, "i64"))
            with self._branch("nonzero", sizes.symbol("is_new")) as after:
                self._block(op.body.block)
            f.enter(after)
        elif isinstance(op, flow.MarkOp):
            line = f"ptr inttoptr (i64 {timeline.start()} to ptr), i64 {timeline.MOST_MARKS}"
            words = ", ".join(f"i64 {f.formula(size)}" for size in op.words)
            f.line(f"call void @mark({line}, i32 {CLOCK_MONOTONIC}, {words})")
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
                is_time = f.let("call i1 @is_time_to_pause(ptr %paused)")
                f.line(f"br i1 {is_time}, label %{(pause := f.name('pause'))}, label %{turn}")
                f.label(pause)
                self._request([f"i64 {PAUSE}"])
                f.line(f"br label %{turn}")
            f.label(after)
        elif isinstance(op, AssertOp):
            with self._branch(*op.setting("holds")) as failed:
                f.line(f"br label %{(after := f.name('after'))}")
                f.label(failed)
                f.line(f"store i64 {code_of(op, self.reports)}, ptr {f.ledger}")
                f.line("br label %done")
            f.label(after)
        elif isinstance(op, flow.DefineOp):
            self._define(op.names, list(map(f.formula, op.values.values())))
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
            self._reserve(number, list(map(f.formula, [spec.dtype.itemsize, *spec.shape])))

    def _run(self, emitted: KernelEmitter | StagesEmitter, given: dict[str, Dim]) -> None:
        f = self.f
        if (each := sizes.rebuild(emitted.scratch_bytes, given)) != 0:
            if self.layout.late:
                threads = slot(f, f.ledger, Ledger.THREADS, "i64")
                self._reserve(Ledger.SCRATCH_CELL, [threads, f.formula(each)])
                self._pass_scratch(f.let(f"load ptr, ptr {self._cell(Ledger.SCRATCH_CELL)}"))
            else:
                self.scratch[each] = None
                self._pass_scratch(slot(f, "%frame", Slot.SCRATCH))
        if isinstance(emitted, StagesEmitter):
            shared = emitted.tasks * emitted.is_shared
            self._call(emitted.name, emitted.tasks - shared, shared)
        elif emitted.tasks is None:
            self._call(emitted.name, 1, 0)
        else:
            self._call(emitted.name, 0, sizes.rebuild(emitted.tasks, given))
        # The test after every launch also keeps the blocks short, and LLVM's time linear.
        self._leave_after_a_failure()

    def _ask_the_host(self, op: flow.HostOp) -> None:
        words = [f"i64 {number_of(op, self.host_calls)}"]
        for value, shape in zip(op.operands, op.setting("shapes"), strict=True):
            words += [f"ptr {self._address(value)}", *(f"i64 {self.f.formula(x)}" for x in shape)]
        self._request(words)

    def _request(self, words: list[str]) -> None:
        f = self.f
        for position, operand in enumerate(words):
            f.line(f"store {operand}, ptr {word(f, '%request', position)}")
        f.line("call void %answer(ptr %request)")
        is_done = f.let(f"icmp eq i64 {slot(f, '%request', 0, 'i64')}, 0")
        code = f.let(f"select i1 {is_done}, i64 0, i64 {UNANSWERED}")
        f.line(f"store i64 {code}, ptr {f.ledger}")
        self._leave_after_a_failure()

    def _leave_after_a_failure(self) -> None:
        f, following = self.f, self.f.name("launch")
        failed = f.let(f"icmp ne i64 {f.let(f'load i64, ptr {f.ledger}')}, 0")
        f.line(f"br i1 {failed}, label %done, label %{following}")
        f.label(following)

    @contextmanager
    def _branch(self, relation: str, size: Dim) -> Iterator[str]:
        """Goes on where the relation holds, and yields the label of the other way."""
        f, value = self.f, self.f.formula(size)
        then, otherwise = f.name("then"), f.name("else")
        holds = f.let(f"icmp {_PREDICATES[relation]} i64 {value}, 0")
        f.line(f"br i1 {holds}, label %{then}, label %{otherwise}")
        f.label(then)
        yield otherwise

    def _define(self, names: Iterable[str], values: list[str]) -> None:
        f = self.f
        for name, value in zip(names, values, strict=True):
            f.line(f"store i64 {value}, ptr {word(f, f.ledger, self.layout.late[name])}")

    def _reserve(self, number: int, factors: list[str]) -> None:
        f, (size, *others) = self.f, factors
        for factor in others:
            size = f.let(f"call i64 @times(i64 {size}, i64 {factor})")
        f.line(f"call void @reserve(ptr {f.ledger}, ptr {self._cell(number)}, i64 {size})")
        self._leave_after_a_failure()

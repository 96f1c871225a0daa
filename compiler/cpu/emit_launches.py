"""What the LLVM functions that call kernels share, and the one for a `flow.for`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from xdsl.ir import Block, Operation, SSAValue

from oarlock.compiler.cpu.emit_kernel import FIRST_BUFFER, FRAME, SCRATCH, KernelEmitter, load_frame
from oarlock.compiler.cpu.frames import FramedFunction, LongFormulas, slot, word
from oarlock.compiler.signature import cell_of
from oarlock.dialects import flow, kernel, sizes
from oarlock.dialects.sizes import Dim
from oarlock.runtime.artifact import Ledger, Slot


class Launcher:
    """Finds a program's tensors and sizes, and hands them to its kernels as `%operands`."""

    def __init__(self, f: FramedFunction, kernels: dict[str, KernelEmitter]) -> None:
        self.f, self.layout, self.kernels = f, f.layout, kernels

    def _start(self, root: Operation) -> None:
        launches = (op for op in root.walk() if isinstance(op, kernel.LaunchOp))
        words = max((len(op.operands) + len(op.given) for op in launches), default=0)
        self.f.line(f"%operands = alloca ptr, i64 {FIRST_BUFFER + words}")
        self._pass(FRAME, "ptr %frame")

    @contextmanager
    def _counting(self, stop: Dim) -> Iterator[str]:
        if stop == 1:
            yield "0"
            return
        f, limit = self.f, self.f.formula(stop)
        before, test, body, latch, after = map(f.name, ("before", "test", "turn", "latch", "after"))
        following = f"%{f.name('next')}"
        f.enter(before)
        f.enter(test)
        turn = f.let(f"phi i64 [0, %{before}], [{following}, %{latch}]")
        f.line(f"br i1 {f.let(f'icmp slt i64 {turn}, {limit}')}, label %{body}, label %{after}")
        f.label(body)
        yield turn
        f.enter(latch)
        f.line(f"{following} = add i64 {turn}, 1")
        f.line(f"br label %{test}")
        f.label(after)

    def _call(self, name: str, in_turn: Dim, shared: Dim) -> None:
        """Runs a kernel's tasks: here, or on the pool. One of the two counts is zero."""
        f = self.f
        if in_turn != 0:
            with self._counting(in_turn) as task:
                f.line(f"call void {name}(ptr %operands, i64 {task}, i64 0)")
        if shared != 0:
            launch, pool = slot(f, "%frame", Slot.LAUNCH), slot(f, "%frame", Slot.POOL)
            job = f"ptr {name}, ptr %operands, i64 {f.formula(shared)}"
            f.line(f"call void {launch}(ptr {pool}, {job})")

    def _pass(self, position: int, operand: str) -> None:
        self.f.line(f"store {operand}, ptr {word(self.f, '%operands', position)}")

    def _pass_scratch(self, start: str) -> None:
        self._pass(SCRATCH, f"ptr {start}")

    def _pass_operands(self, op: kernel.LaunchOp) -> None:
        addresses = [f"ptr {self._address(value)}" for value in op.operands]
        given = [f"i64 {self.f.formula(size)}" for size in op.given.values()]
        for position, operand in enumerate(addresses + given, FIRST_BUFFER):
            self._pass(position, operand)

    def _cell(self, number: int | None) -> str:
        assert number is not None
        return word(self.f, self.f.ledger, Ledger.cell(len(self.layout.late), number))

    def _after(self, start: str, offset: Dim) -> str:
        return self.f.let(f"getelementptr i8, ptr {start}, i64 {self.f.formula(offset)}")

    def _address(self, value: SSAValue) -> str:
        f = self.f
        if (number := cell_of(value)) is not None:
            return f.let(f"load ptr, ptr {self._cell(number)}")
        if value in self.layout.tensors:
            return slot(f, "%frame", self.layout.tensors[value])
        assert isinstance(value.owner, kernel.AllocOp)
        if (kept := value.owner.setting("kept")) is not None:
            return self._after(slot(f, "%frame", self.layout.kept), kept)
        return self._after(slot(f, "%frame", Slot.ARENA), value.owner.setting("offset"))


class StagesEmitter(Launcher):
    """A `flow.for` as a kernel. A worker's scratch has its own tensors, then that of the stages."""

    def __init__(
        self, long: LongFormulas, kernels: dict[str, KernelEmitter], loop: flow.ForOp, name: str
    ) -> None:
        super().__init__(FramedFunction(long), kernels)
        f, self.name, self.tasks, self.own_bytes = self.f, name, loop.stop, loop.setting("bytes")
        self.is_shared = sizes.minimum(loop.stop // loop.setting("enough", 1), 1)
        needs = (
            flow.at_most(kernels[op.setting("kernel")].scratch_bytes, op)
            for op in loop.walk()
            if isinstance(op, kernel.LaunchOp)
        )
        self.scratch_bytes = self.own_bytes + sizes.greatest(list(needs))
        load_frame(f)
        self._start(loop)
        f.define(loop.var, "%task")
        f.define("worker", "%worker")
        start = slot(f, "%buffers", SCRATCH)
        self.own = self._after(start, sizes.symbol("worker") * self.scratch_bytes)
        self._pass_scratch(self._after(self.own, self.own_bytes))
        self._block(loop.body.block)
        f.line("ret void")
        self.text = f.text(f"define internal void {name}(ptr %buffers, i64 %task, i64 %worker) #0")

    def _block(self, block: Block) -> None:
        for op in block.ops:
            with self.f.scope():
                self._op(op)

    def _op(self, op: Operation) -> None:
        if isinstance(op, flow.ForOp):
            with self._counting(op.stop) as turn:
                self.f.define(op.var, turn)
                self._block(op.body.block)
        elif isinstance(op, kernel.LaunchOp):
            self._pass_operands(op)
            emitted = self.kernels[op.setting("kernel")]
            if emitted.tasks is None:
                self._call(emitted.name, 1, 0)
            else:
                tasks = sizes.rebuild(emitted.tasks, op.given)
                self._call(emitted.name, tasks * self.is_shared, tasks * (1 - self.is_shared))

    def _address(self, value: SSAValue) -> str:
        if isinstance(value.owner, kernel.AllocOp) and "own" in value.owner.attributes:
            return self._after(self.own, value.owner.setting("own"))
        return super()._address(value)

"""One kernel as an LLVM function: `void kernel(ptr buffers, i64 task, i64 worker)`.

`buffers` holds the addresses of the program's frame, of the workers' scratch and of each buffer,
and then the given sizes.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue

from oarlock.compiler.cpu.frames import FramedFunction, Layout, LongFormulas, slot, word
from oarlock.compiler.cpu.target import Target
from oarlock.compiler.llvm import memory
from oarlock.compiler.llvm.arithmetic import emit_arithmetic, intrinsic, llvm_type
from oarlock.compiler.llvm.body import BodyEmitter, element_of
from oarlock.compiler.llvm.function import Function, Operand, Type, literal
from oarlock.dialects import kernel, sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.loop import ForOp, LetOp, MaskOp, PrefetchOp, ScratchOp, TransposeOp
from oarlock.dialects.sizes import Dim
from oarlock.runtime.artifact import Slot
from oarlock.runtime.buffers import ALIGNMENT

FRAME, SCRATCH, FIRST_BUFFER = range(3)


def load_frame(f: Function) -> None:
    f.line(f"%frame = load ptr, ptr {word(f, '%buffers', FRAME)}")


class KernelEmitter(BodyEmitter):
    def __init__(
        self,
        func: kernel.FuncOp,
        layout: Layout,
        given: Iterable[str],
        reports: list[Any],
        target: Target,
    ) -> None:
        self.name, self.target = f"@{func.setting('name')}", target
        long = LongFormulas(layout, func.setting("name"))
        super().__init__(f := FramedFunction(long), reports)
        f.freezes = True
        load_frame(f)
        self.buffers = {
            arg: slot(f, "%buffers", FIRST_BUFFER + arg.index) for arg in func.block.args
        }
        for position, name in enumerate(given, FIRST_BUFFER + len(func.block.args)):
            f.define(name, slot(f, "%buffers", position, "i64"))
        self.scratch_bytes = self._place_scratch(func)
        self.named: dict[str, Dim] = {}
        self.tasks: Dim | None = None  # as the entry function can compute it
        self._block(func.block)
        f.line("ret void")
        header = f"define internal void {self.name}(ptr %buffers, i64 %task, i64 %worker) #0"
        self.text = "\n\n".join([f.text(header), *long.texts()])

    def _place_scratch(self, func: kernel.FuncOp) -> Dim:
        offsets: dict[SSAValue, Dim] = {}
        end: Dim = 0
        for op in func.walk():
            if isinstance(op, ScratchOp) and not op.setting("cell"):
                offsets[op.result] = end
                size = op.setting("size") * element_of(op.result).itemsize
                end = end + sizes.ceildiv(size, ALIGNMENT) * ALIGNMENT
        if offsets:
            self.f.define("worker", "%worker")
            start = slot(self.f, "%buffers", SCRATCH)
            for buffer, offset in offsets.items():
                at = self.f.formula(sizes.symbol("worker") * end + offset)
                self.buffers[buffer] = self.f.let(f"getelementptr i8, ptr {start}, i64 {at}")
        return end

    def _op(self, op: Operation) -> Sequence[Operand]:
        f = self.f
        if isinstance(op, ForOp) and op.setting("tasks"):
            return self._task(op)
        if isinstance(op, MaskOp):
            return [memory.lane_mask(f, op.setting("count"), llvm_type(op.result.type).lanes)]
        if isinstance(op, TransposeOp):
            source, target = self.buffers[op.source], self.buffers[op.target]
            memory.transpose(f, element_of(op.source), source, target, **op.settings)
            return []
        if isinstance(op, PrefetchOp):
            element, lanes = element_of(op.buffer), op.setting("lanes", 1)
            memory.prefetch(f, element, self.buffers[op.buffer], op.at, lanes)
            return []
        if isinstance(op, kernel.ConvertOp) and op.setting("by") == "fptrunc":
            x = self.values[op.operands[0]]
            if x.type.dtype is DType.FLOAT32:
                # Or LLVM may do the work before it in float16, and call a library to get there.
                return [emit_arithmetic(f, op, [intrinsic(f, "arithmetic.fence", x)])]
        if isinstance(op, arith.DivfOp) and llvm_type(op.result.type).lanes > 1:
            # Or LLVM 22 may zero lanes of the operands in place of the result's, and leave NaN.
            return [intrinsic(f, "arithmetic.fence", *super()._op(op))]
        if isinstance(op, LetOp):
            self.named |= {name: sizes.rebuild(x, self.named) for name, x in op.settings.items()}
        return super()._op(op)

    def _place(self, op: kernel.Access, value: SSAValue, offset: SSAValue | None) -> memory.Place:
        return memory.Place(
            self.f,
            llvm_type(value.type),
            self.buffers[op.operands[op.LEADING]],
            op.at,
            op.setting("stride", 1),
            op.setting("count"),
            None if offset is None else self.values[offset],
            self.target.has_masked_moves,
        )

    def _task(self, op: ForOp) -> list[Operand]:
        """The pool runs this loop, and calls the kernel for each turn."""
        self.tasks = sizes.rebuild(op.stop, self.named)
        self.f.define(op.var, "%task")
        self._block(op.block)
        return []

    def _any(self, condition: Operand) -> str:
        f, bits = self.f, f"i{condition.type.lanes}"
        return f.let(f"icmp ne {bits} {f.let(f'bitcast {condition} to {bits}')}, 0")

    def _check(self, op: kernel.CheckOp) -> None:
        """The first failure claims the status word, and leaves its value in the word after."""
        f, ok, value = self.f, self.values[op.ok], self.values[op.value]
        failed, first, after = (f.name(x) for x in ("failed", "first", "after"))
        bad = f.value(ok.type, f"xor {ok}, {literal(1, ok.type).text}")
        self._if_any(bad, failed, after)
        if ok.type.lanes > 1:
            bits = f"i{ok.type.lanes}"
            packed = f"{bits} {f.let(f'bitcast {bad} to {bits}')}"
            lane = f.let(f.call(bits, f"llvm.cttz.{bits}", packed, "i1 true"))
            value = f.value(Type(DType.INT64), f"extractelement {value}, {bits} {lane}")
        status, code = slot(f, "%frame", Slot.STATUS), self._code(op)
        claim = f.let(f"cmpxchg ptr {status}, i64 0, i64 {code} monotonic monotonic")
        f.line(
            f"br i1 {f.let(f'extractvalue {{i64, i1}} {claim}, 1')}, label %{first}, label %{after}"
        )
        f.label(first)
        f.line(f"store {value}, ptr {word(f, status, 1)}")
        f.enter(after)

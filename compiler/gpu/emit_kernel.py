"""One kernel as an LLVM function for NVPTX.

Its parameters are all 64 bits wide: the buffers, the status if it needs that, and then sizes.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from xdsl.ir import Operation, SSAValue

from oarlock.compiler.bodies import symbols_in
from oarlock.compiler.gpu import warps
from oarlock.compiler.gpu.memory import GLOBAL, PRIVATE, SHARED, Place
from oarlock.compiler.llvm.arithmetic import llvm_type
from oarlock.compiler.llvm.body import BodyEmitter, element_of
from oarlock.compiler.llvm.function import Function, Operand, Type
from oarlock.dialects import gpu, kernel
from oarlock.dialects.dtypes import DType
from oarlock.dialects.loop import ScratchOp


class KernelEmitter(BodyEmitter):
    """`waits`: the kernel writes state, and so must do nothing once a check has failed."""

    def __init__(
        self,
        func: kernel.FuncOp,
        symbols: Sequence[str],
        reports: list[Any],
        *,
        in_place: bool,
        waits: bool,
    ) -> None:
        super().__init__(Function(), reports)
        f, ops, used = self.f, list(func.walk()), symbols_in(func)
        self.name = func.setting("name")
        self.sizes = [name for name in symbols if name in used]
        self.has_status = waits or any(isinstance(op, kernel.CheckOp) for op in ops)
        self.buffers = {arg: f"%buffer{arg.index}" for arg in func.block.args}
        self.pointers: dict[SSAValue, str] = dict.fromkeys(self.buffers, GLOBAL)
        parameters = [
            f"{GLOBAL} {_promises(x, in_place)}{name}" for x, name in self.buffers.items()
        ]
        parameters += [f"{GLOBAL} %status"] * self.has_status + [f"i64 %{x}" for x in self.sizes]
        for name in self.sizes:
            f.define(name, f"%{name}")
        for name, register, end in (("block", "ctaid", 2**31 - 1), ("thread", "tid", gpu.THREADS)):
            number = f.let(
                f.call(f"range(i32 0, {end}) i32", f"llvm.nvvm.read.ptx.sreg.{register}.x")
            )
            f.define(name, f.let(f"zext i32 {number} to i64"))
        variables = self._place_memory(ops)
        if waits:
            self._leave_after_a_failure()
        self._block(func.block)
        f.line("ret void")
        header = f"define ptx_kernel void @{self.name}({', '.join(parameters)}) #0"
        self.text = "\n".join([*variables, f.text(header)])

    def _place_memory(self, ops: list[Operation]) -> list[str]:
        """Returns the definitions of the shared arrays. LLVM keeps scratch in registers."""
        variables: list[str] = []
        memory = [op for op in ops if isinstance(op, gpu.SharedOp | ScratchOp)]
        for op in (op for op in memory if not op.setting("cell")):
            element = element_of(op.result)
            type = f"[{op.setting('size')} x {'i8' if element is DType.BOOL else Type(element)}]"
            if isinstance(op, ScratchOp):
                name, self.pointers[op.result] = self.f.let(f"alloca {type}, align 16"), PRIVATE
            else:
                name, self.pointers[op.result] = f"@{self.name}_shared{len(variables)}", SHARED
                variables.append(f"{name} = internal addrspace(3) global {type} undef, align 16")
            self.buffers[op.result] = name
        return variables

    def _leave_after_a_failure(self) -> None:
        f = self.f
        failed = f.let(f"icmp ne i64 {f.let(f'load i64, {GLOBAL} %status')}, 0")
        f.line(f"br i1 {failed}, label %leave, label %begin")
        f.label("leave")
        f.line("ret void")
        f.label("begin")

    def _op(self, op: Operation) -> Sequence[Operand]:
        if isinstance(op, gpu.BarrierOp):
            self.f.line(self.f.call("void", "llvm.nvvm.barrier.cta.sync.aligned.all", "i32 0"))
            return []
        if isinstance(op, gpu.ShuffleOp):
            return [warps.shuffle(self.f, self.values[op.value], op.setting("distance"))]
        if isinstance(op, gpu.LoadMatricesOp):
            type, buffer = llvm_type(op.result.type), self.buffers[op.buffer]
            return [warps.load_matrices(self.f, type, buffer, op.at, op.setting("transposed"))]
        if isinstance(op, gpu.MmaOp):
            return warps.mma(self.f, *(self.values[x] for x in op.operands))
        return super()._op(op)

    def _place(self, op: kernel.Access, value: SSAValue, offset: SSAValue | None) -> Place:
        buffer = op.operands[op.LEADING]
        return Place(
            self.f,
            llvm_type(value.type),
            self.pointers[buffer],
            self.buffers[buffer],
            op.at,
            op.setting("stride", 1),
            None if offset is None else self.values[offset],
        )

    def _any(self, condition: Operand) -> str:
        first, *others = self.f.unpack(condition)
        for other in others:
            first = self.f.value(first.type, f"or {first}, {other.text}")
        return first.text

    def _check(self, op: kernel.CheckOp) -> None:
        """The least code and its greatest value win, so that every run reports the same failure."""
        f, code = self.f, self._code(op)
        for ok, value in zip(*(f.unpack(self.values[x]) for x in op.operands), strict=True):
            failed, after = f.name("failed"), f.name("after")
            self._if_any(f.value(ok.type, f"xor {ok}, true"), failed, after)
            place = f.let(f"getelementptr i64, {GLOBAL} %status, i64 {code}")
            for pointer, word in (("%status", f"i64 {~code}"), (place, value)):
                f.let(f'atomicrmw umax {GLOBAL} {pointer}, {word} syncscope("device") monotonic')
            f.enter(after)


def _promises(buffer: SSAValue, in_place: bool) -> str:
    """They let LLVM load through the read-only cache, and ahead of stores."""
    written = any(isinstance(use.operation, kernel.StoreOp) for use in buffer.uses)
    return "" if in_place else "noalias " if written else "noalias readonly "

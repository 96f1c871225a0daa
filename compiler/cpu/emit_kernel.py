"""One kernel as an LLVM function: `void kernel(ptr buffers, i64 task, i64 worker)`.

`buffers` holds the address of the program's frame, of each buffer, and then the given sizes.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from typing import Any

from xdsl.dialects import arith
from xdsl.ir import Block, Operation, SSAValue

from oarlock.compiler.bodies import symbols_in
from oarlock.compiler.cpu.target import Target
from oarlock.compiler.llvm import memory
from oarlock.compiler.llvm.arithmetic import combined, emit_arithmetic, intrinsic, llvm_type
from oarlock.compiler.llvm.function import Function, Operand, Type, literal
from oarlock.dialects import kernel, sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.loop import ForOp, LetOp, MaskOp, PrefetchOp, ScratchOp, TransposeOp
from oarlock.dialects.scalar import dtype_of
from oarlock.dialects.sizes import Dim
from oarlock.runtime.artifact import Slot
from oarlock.runtime.buffers import ALIGNMENT


def slot(f: Function, array: str, position: int, type: str = "ptr") -> str:
    """Loads one of an array's 64-bit words."""
    return f.let(f"load {type}, ptr {f.let(f'getelementptr i64, ptr {array}, i64 {position}')}")


def define_symbols(
    f: Function, array: str, first: int, symbols: Iterable[str], used: Container[str]
) -> None:
    for position, name in enumerate(symbols, first):
        if name in used:
            f.define(name, slot(f, array, position, "i64"))


def _element(buffer: SSAValue) -> DType:
    assert isinstance(buffer.type, kernel.BufferType)
    return dtype_of(buffer.type.data)


class KernelEmitter:
    """`reports` gathers the checks of all kernels; a failed one is known by its position."""

    def __init__(
        self,
        func: kernel.FuncOp,
        symbols: Sequence[str],
        given: Iterable[str],
        reports: list[Any],
        target: Target,
    ) -> None:
        self.f = f = Function()
        self.reports, self.target = reports, target
        self.values: dict[SSAValue, Operand] = {}
        self.frame = slot(f, "%buffers", 0)
        used = symbols_in(func)
        define_symbols(f, self.frame, Slot.SYMBOLS, symbols, used)
        define_symbols(f, "%buffers", 1 + len(func.block.args), given, used)
        self.buffers: dict[SSAValue, str] = {
            arg: slot(f, "%buffers", 1 + arg.index) for arg in func.block.args
        }
        self.scratch_bytes = self._place_scratch(func)
        self.named: dict[str, Dim] = {}
        self.tasks: Dim | None = None  # as the entry function can compute it
        self._block(func.block)
        f.line("ret void")
        self.name = f"@{func.setting('name')}"
        self.text = f.text(
            f"define internal void {self.name}(ptr %buffers, i64 %task, i64 %worker) #0"
        )

    def _place_scratch(self, func: kernel.FuncOp) -> Dim:
        offsets: dict[SSAValue, Dim] = {}
        end: Dim = 0
        for op in func.walk():
            if isinstance(op, ScratchOp):
                offsets[op.result] = end
                size = op.setting("size") * _element(op.result).itemsize
                end = end + sizes.ceildiv(size, ALIGNMENT) * ALIGNMENT
        if offsets:
            self.f.define("worker", "%worker")
            start = slot(self.f, self.frame, Slot.SCRATCH)
            for buffer, offset in offsets.items():
                at = self.f.formula(sizes.symbol("worker") * end + offset)
                self.buffers[buffer] = self.f.let(f"getelementptr i8, ptr {start}, i64 {at}")
        return end

    def _block(self, block: Block) -> None:
        for op in block.ops:
            if not isinstance(op, kernel.YieldOp | ScratchOp):
                self.values.update(zip(op.results, self._op(op), strict=True))

    def _op(self, op: Operation) -> Sequence[Operand]:
        f = self.f
        if isinstance(op, ForOp):
            return self._task(op) if op.setting("tasks") else self._loop(op)
        if isinstance(op, kernel.RarelyOp):
            return self._rarely(op)
        if isinstance(op, kernel.LoadOp):
            return [self._place(op, op.result, op.offset).load()]
        if isinstance(op, kernel.StoreOp):
            place, value = self._place(op, op.value, op.offset), self.values[op.value]
            combine = op.setting("combine")
            place.store(combined(f, combine, value, place.load()) if combine else value)
        elif isinstance(op, LetOp):
            for name, size in op.settings.items():
                f.define(name, f.formula(size))
                self.named[name] = sizes.rebuild(size, self.named)
        elif isinstance(op, TransposeOp):
            source, target = self.buffers[op.source], self.buffers[op.target]
            memory.transpose(f, _element(op.source), source, target, **op.settings)
        elif isinstance(op, PrefetchOp):
            element, lanes = _element(op.buffer), op.setting("lanes", 1)
            memory.prefetch(f, element, self.buffers[op.buffer], op.at, lanes)
        elif isinstance(op, kernel.CheckOp):
            self._check(op)
        elif isinstance(op, MaskOp):
            return [memory.lane_mask(f, op.setting("count"), llvm_type(op.result.type).lanes)]
        elif isinstance(op, kernel.IndexOp):
            index = Operand(Type(DType.INT64), f.formula(op.setting("at")))
            if (lanes := llvm_type(op.result.type).lanes) > 1:
                steps = memory.lane_steps(f, op.setting("stride"), lanes)
                index = f.value(steps.type, f"add {steps}, {f.splat(index, lanes).text}")
            return [index]
        else:
            return [emit_arithmetic(f, op, [self.values[x] for x in op.operands])]
        return []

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

    def _accumulate(self, combine: str, total: Operand, part: SSAValue) -> Operand:
        # A sum of products is the one place where two roundings become one. Anywhere else that
        # would let a recomputed value differ from its stored twin.
        if combine == "sum" and isinstance(part.owner, arith.MulfOp):
            return intrinsic(
                self.f, "fmuladd", *(self.values[x] for x in part.owner.operands), total
            )
        return combined(self.f, combine, self.values[part], total)

    def _task(self, op: ForOp) -> list[Operand]:
        """The pool runs this loop, and calls the kernel for each turn."""
        self.tasks = sizes.rebuild(op.stop, self.named)
        self.f.define(op.var, "%task")
        self._block(op.block)
        return []

    def _loop(self, op: ForOp) -> list[Operand]:
        f = self.f
        before, body, latch, after = (f.name(x) for x in ("before", "loop", "latch", "after"))
        start, stop = f.formula(op.start), f.formula(op.stop)
        types = [llvm_type(type) for type in op.result_types]
        firsts = [
            literal(kernel.identity(combine, type.dtype), type)
            for combine, type in zip(op.combine, types, strict=True)
        ]
        var, totals = f"%{f.name(op.var)}", [Operand(t, f"%{f.name('total')}") for t in types]
        with f.scope() as lines:
            f.enter(before)
            f.line(f"br i1 {f.let(f'icmp slt i64 {start}, {stop}')}, label %{body}, label %{after}")
            f.label(body)
            head = len(lines)
            f.define(op.var, var)
            self._block(op.block)
            lasts = list(map(self._accumulate, op.combine, totals, kernel.yielded(op.block)))
            f.enter(latch)
            following = f.let(f"add nsw i64 {var}, {op.step}")
            once = sizes.nonnegative(op.step - (op.stop - op.start))
            again = "false" if once else f.let(f"icmp slt i64 {following}, {stop}")
            f.line(f"br i1 {again}, label %{body}, label %{after}")
            phis = [
                f"phi {first.type} [{first.text}, %{before}], [{last.text}, %{latch}]"
                for first, last in zip(firsts, lasts, strict=True)
            ]
            lines[head:head] = [
                f"  {var} = phi i64 [{start}, %{before}], [{following}, %{latch}]",
                *(f"  {total.text} = {phi}" for total, phi in zip(totals, phis, strict=True)),
            ]
            f.label(after)
            return list(map(f.value, types, phis))

    def _if_any(self, condition: Operand, then: str, otherwise: str) -> None:
        f, bits = self.f, f"i{condition.type.lanes}"
        some = f.let(f"icmp ne {bits} {f.let(f'bitcast {condition} to {bits}')}, 0")
        f.line(f"br i1 {some}, label %{then}, label %{otherwise}, !prof !0")
        f.label(then)

    def _rarely(self, op: kernel.RarelyOp) -> list[Operand]:
        f = self.f
        before, rare, end, after = (f.name(x) for x in ("before", "rare", "end", "after"))
        condition, *usual = (self.values[x] for x in op.operands)
        f.enter(before)
        self._if_any(condition, rare, after)
        self._block(op.body.block)
        mixed = [
            f.let(f"select {condition}, {self.values[special]}, {x}")
            for special, x in zip(kernel.yielded(op.body.block), usual, strict=True)
        ]
        f.enter(end)
        f.enter(after)
        return [
            f.value(x.type, f"phi {x.type} [{x.text}, %{before}], [{mix}, %{end}]")
            for x, mix in zip(usual, mixed, strict=True)
        ]

    def _check(self, op: kernel.CheckOp) -> None:
        """The first failure claims the status word, and leaves its value in the word after."""
        f, ok, value = self.f, self.values[op.ok], self.values[op.value]
        failed, first, after = (f.name(x) for x in ("failed", "first", "after"))
        if op.settings not in self.reports:
            self.reports.append(op.settings)
        bad = f.value(ok.type, f"xor {ok}, {literal(1, ok.type).text}")
        self._if_any(bad, failed, after)
        if ok.type.lanes > 1:
            bits = f"i{ok.type.lanes}"
            packed = f"{bits} {f.let(f'bitcast {bad} to {bits}')}"
            lane = f.let(f.call(bits, f"llvm.cttz.{bits}", packed, "i1 true"))
            value = f.value(Type(DType.INT64), f"extractelement {value}, {bits} {lane}")
        status, code = slot(f, self.frame, Slot.STATUS), self.reports.index(op.settings) + 1
        claim = f.let(f"cmpxchg ptr {status}, i64 0, i64 {code} monotonic monotonic")
        f.line(
            f"br i1 {f.let(f'extractvalue {{i64, i1}} {claim}, 1')}, label %{first}, label %{after}"
        )
        f.label(first)
        f.line(f"store {value}, ptr {f.let(f'getelementptr i64, ptr {status}, i64 1')}")
        f.enter(after)

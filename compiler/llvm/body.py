"""The walk over a kernel's loops and arithmetic, which every target shares."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Protocol

from xdsl.dialects import arith
from xdsl.ir import Block, Operation, SSAValue

from oarlock.compiler.llvm import memory
from oarlock.compiler.llvm.arithmetic import (
    combined,
    emit_arithmetic,
    intrinsic,
    llvm_type,
    precedes,
)
from oarlock.compiler.llvm.function import Function, Operand, Type, literal
from oarlock.dialects import kernel, sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.loop import ForOp, IfOp, LetOp, ScratchOp
from oarlock.dialects.ordered import SearchOp
from oarlock.dialects.scalar import dtype_of

UNLIKELY = '!0 = !{!"branch_weights", i32 1, i32 1000}'


class Place(Protocol):
    def load(self) -> Operand: ...

    def store(self, x: Operand) -> None: ...


def element_of(buffer: SSAValue) -> DType:
    assert isinstance(buffer.type, kernel.BufferType)
    return dtype_of(buffer.type.data)


def _is_cell(buffer: SSAValue) -> bool:
    return isinstance(buffer.owner, ScratchOp) and buffer.owner.setting("cell", False)


class BodyEmitter(ABC):
    """A target adds its function's header, its memory and its own ops.

    `reports` gathers the checks of all kernels; a failed one is known by its position.
    """

    def __init__(self, f: Function, reports: list[Any]) -> None:
        self.f, self.reports = f, reports
        self.values: dict[SSAValue, Operand] = {}
        self.buffers: dict[SSAValue, str] = {}  # the target places them all before the walk
        self.cells: dict[SSAValue, Operand] = {}  # what each holds at this point

    @abstractmethod
    def _place(self, op: kernel.Access, value: SSAValue, offset: SSAValue | None) -> Place: ...

    @abstractmethod
    def _check(self, op: kernel.CheckOp) -> None: ...

    @abstractmethod
    def _any(self, condition: Operand) -> str:
        """An i1 that is true if some lane is."""

    def _code(self, op: kernel.CheckOp) -> int:
        if op.settings not in self.reports:
            self.reports.append(op.settings)
        return self.reports.index(op.settings) + 1

    def _block(self, block: Block) -> None:
        for op in block.ops:
            if not isinstance(op, kernel.YieldOp) and self.buffers.keys().isdisjoint(op.results):
                self.values.update(zip(op.results, self._op(op), strict=True))

    def _op(self, op: Operation) -> Sequence[Operand]:
        f = self.f
        if isinstance(op, ForOp):
            return self._loop(op)
        if isinstance(op, kernel.RarelyOp):
            return self._rarely(op)
        if isinstance(op, ScratchOp):  # a cell, which has no memory
            return [literal(0, Type(DType.INT64))]
        if isinstance(op, kernel.LoadOp) and op.buffer in self.cells:
            return [self.cells[op.buffer]]
        if isinstance(op, kernel.StoreOp) and _is_cell(op.buffer):
            if combine := op.setting("combine"):
                self.cells[op.buffer] = self._accumulate(combine, self.cells[op.buffer], op.value)
            else:
                self.cells[op.buffer] = self.values[op.value]
            return []
        if isinstance(op, SearchOp):
            return [self._search(op)]
        if isinstance(op, kernel.LoadOp):
            return [self._place(op, op.result, op.offset).load()]
        if isinstance(op, kernel.StoreOp):
            place, value = self._place(op, op.value, op.offset), self.values[op.value]
            combine = op.setting("combine")
            place.store(combined(f, combine, value, place.load()) if combine else value)
        elif isinstance(op, IfOp):
            self._if(op)
        elif isinstance(op, LetOp):
            for name, size in op.settings.items():
                f.define(name, f.formula(size) if op.value is None else self.values[op.value].text)
        elif isinstance(op, kernel.CheckOp):
            self._check(op)
        elif isinstance(op, kernel.IndexOp):
            index = Operand(Type(DType.INT64), f.formula(op.setting("at")))
            if (lanes := llvm_type(op.result.type).lanes) > 1:
                steps = memory.lane_steps(f, op.setting("stride"), lanes)
                index = f.value(steps.type, f"add {steps}, {f.splat(index, lanes).text}")
            return [index]
        else:
            return [emit_arithmetic(f, op, [self.values[x] for x in op.operands])]
        return []

    def _accumulate(self, combine: str, total: Operand, part: SSAValue) -> Operand:
        # A sum of products is the one place where two roundings become one. Anywhere else that
        # would let a recomputed value differ from its stored twin.
        if combine == "sum" and isinstance(part.owner, arith.MulfOp):
            return intrinsic(
                self.f, "fmuladd", *(self.values[x] for x in part.owner.operands), total
            )
        return combined(self.f, combine, self.values[part], total)

    def _loop(self, op: ForOp) -> list[Operand]:
        f = self.f
        before, body, latch, after = (f.name(x) for x in ("before", "loop", "latch", "after"))
        start, stop = f.formula(op.start), f.formula(op.stop)
        types = [llvm_type(type) for type in op.result_types]
        firsts = [
            literal(kernel.identity(combine, type.dtype), type)
            for combine, type in zip(op.combine, types, strict=True)
        ]
        cells = [x for x in self.cells if any(op.is_ancestor(use.operation) for use in x.uses)]
        firsts += [self.cells[cell] for cell in cells]
        var, totals = f"%{f.name(op.var)}", [Operand(x.type, f"%{f.name('total')}") for x in firsts]
        self.cells.update(zip(cells, totals[len(types) :], strict=True))
        with f.scope() as lines:
            f.enter(before)
            f.line(f"br i1 {f.let(f'icmp slt i64 {start}, {stop}')}, label %{body}, label %{after}")
            f.label(body)
            head = len(lines)
            f.define(op.var, var)
            self._block(op.block)
            lasts = list(map(self._accumulate, op.combine, totals, kernel.yielded(op.block)))
            lasts += [self.cells[cell] for cell in cells]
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
            results = [f.value(x.type, phi) for x, phi in zip(firsts, phis, strict=True)]
            self.cells.update(zip(cells, results[len(types) :], strict=True))
            return results[: len(types)]

    def _search(self, op: SearchOp) -> Operand:
        """Halves the answers that are left, without a branch, so that all lanes keep in step."""
        f, type, value = self.f, llvm_type(op.result.type), self.values[op.value]
        before, body, after = (f.name(x) for x in ("before", "search", "after"))
        answers, origin = f.formula(op.setting("length") + 1), literal(0, type)
        least, left = Operand(type, f"%{f.name('least')}"), f"%{f.name('left')}"
        with f.scope() as lines:
            f.enter(before)
            f.line(f"br i1 {f.let(f'icmp sgt i64 {answers}, 1')}, label %{body}, label %{after}")
            f.label(body)
            head, half = len(lines), f.value(Type(DType.INT64), f"lshr i64 {left}, 1")
            step = half if type.lanes == 1 else f.splat(half, type.lanes)
            further = f.value(type, f"add {least}, {step.text}")
            probe = f.value(type, f"add {further}, {literal(-1, type).text}")
            if op.offset is not None:
                probe = f.value(type, f"add {probe}, {self.values[op.offset].text}")
            self.values[op.result] = probe  # until the loop is done, as the load's offset
            element = self._place(op, op.value, op.result).load()
            passed = precedes(f, element, value, op.setting("right"))
            found = f.let(f"select {passed}, {further}, {least}")
            rest = f.let(f"sub i64 {left}, {half.text}")
            f.line(f"br i1 {f.let(f'icmp sgt i64 {rest}, 1')}, label %{body}, label %{after}")
            phi = f"phi {type} [{origin.text}, %{before}], [{found}, %{body}]"
            lines[head:head] = [
                f"  {least.text} = {phi}",
                f"  {left} = phi i64 [{answers}, %{before}], [{rest}, %{body}]",
            ]
            f.label(after)
            return f.value(type, phi)

    def _if(self, op: IfOp) -> None:
        f = self.f
        then, after = f.name("then"), f.name("after")
        with f.scope():
            f.line(f"br {self.values[op.condition]}, label %{then}, label %{after}")
            f.label(then)
            self._block(op.body.block)
            f.enter(after)

    def _if_any(self, condition: Operand, then: str, otherwise: str) -> None:
        self.f.line(f"br i1 {self._any(condition)}, label %{then}, label %{otherwise}, !prof !0")
        self.f.label(then)

    def _rarely(self, op: kernel.RarelyOp) -> list[Operand]:
        f = self.f
        before, rare, end, after = (f.name(x) for x in ("before", "rare", "end", "after"))
        condition, *usual = (self.values[x] for x in op.operands)
        with f.scope():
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

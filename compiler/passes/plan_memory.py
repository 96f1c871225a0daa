"""Decide where each intermediate tensor lives."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import count, islice

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from oarlock.dialects import flow, kernel, sizes
from oarlock.dialects.builder import building, erase, insert
from oarlock.dialects.prim.control import AssertOp
from oarlock.dialects.prim.placement import LONGEST_SUM
from oarlock.dialects.prim.program import UpdateOp, programs
from oarlock.dialects.scalar import type_of
from oarlock.dialects.sizes import Dim
from oarlock.dialects.syntax import Op, Setting, spec_of
from oarlock.runtime.artifact import Ledger
from oarlock.runtime.buffers import ALIGNMENT

ARENA = "arena"  # a program's attribute, with the bytes that its temporaries take
_MOST_GROWTH = 16  # times; a much smaller slot is left for the small tensors
_MOST_COMPARED = 8  # of a slot's needs, with a new one


class PlanMemory(ModulePass):
    """Write new state over the old, and give every temporary an offset in one arena.

    State is updated in place unless the old value is still needed, or a check may yet fail the
    run; then it is copied in at the end. A temporary takes over the slot of one that is dead.
    Offsets are formulas over the sizes, so one plan serves every batch. A tensor that has a
    late size, or that a loop carries, gets a cell, whose memory the run allocates. What is `kept`
    has memory apart, and so has each thread for what it `own`s in a `flow.for`.
    """

    name = "plan-memory"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        kernels = {func.setting("name"): func for func in kernel.kernels(op)}
        for program in programs(op):
            _place_state(program, kernels)
            _place_kept(program)
            if (end := _Places().plan(program.body.block, "offset", _shortener(program))) != 0:
                program.attributes[ARENA] = Setting(end)
        launches = (x for p in programs(op) for x in p.walk() if isinstance(x, kernel.LaunchOp))
        for name in kernels.keys() - {x.setting("kernel") for x in launches}:
            erase(kernels[name])


def bytes_of(value: SSAValue) -> Dim:
    spec = spec_of(value)
    return sizes.ceildiv(spec.numel * spec.dtype.itemsize, ALIGNMENT) * ALIGNMENT


def _shortener(program: func.FuncOp) -> Callable[[Dim], Dim]:
    """An offset is the sum of the slots before it. A long one gets a name as the run starts."""
    first, fresh = program.body.block.first_op, sizes.late_symbols(flow.late_symbols_of(program))

    def shorten(offset: Dim) -> Dim:
        if len(sizes.symbols(offset)) <= LONGEST_SUM:
            return offset
        with building(first):
            insert(flow.DefineOp.make(sizes=((name := next(fresh), offset),)))
        return name

    return shorten


def _place_kept(program: func.FuncOp) -> None:
    end: Dim = 0
    for op in program.body.ops:
        if isinstance(op, kernel.AllocOp) and "kept" in op.attributes:
            op.set(kept=end)
            end = end + bytes_of(op.result)


def _place_state(program: func.FuncOp, kernels: dict[str, kernel.FuncOp]) -> None:
    # The stages of a loop share a position, since each runs both before and after the others.
    order = {inner: k for k, op in enumerate(program.body.ops) for inner in op.walk()}
    failing = {
        name for name, f in kernels.items() if any(isinstance(x, kernel.CheckOp) for x in f.walk())
    }

    def can_fail(op: Operation) -> bool:
        if isinstance(op, kernel.LaunchOp):
            return op.setting("kernel") in failing
        if isinstance(op, kernel.AllocOp):
            return _needs_cell(op)
        return isinstance(op, AssertOp | flow.HostOp)

    last_check = max((k for op, k in order.items() if can_fail(op)), default=-1)

    def users(value: SSAValue) -> list[kernel.LaunchOp]:
        ops = {use.operation for use in value.uses}
        launching = (op for op in ops if isinstance(op, kernel.LaunchOp) and op in order)
        return sorted(launching, key=order.__getitem__)

    for update in [op for op in program.body.ops if isinstance(op, UpdateOp)]:
        state, value = update.state, update.value
        if not isinstance(allocation := value.owner, kernel.AllocOp):
            continue
        writer = next(iter(users(value)), None)
        if writer is None or (
            order[writer] > last_check
            and all(x is writer or order[x] < order[writer] for x in users(state))
            and _reads_in_step(kernels[writer.setting("kernel")], writer, state, value)
        ):
            value.replace_all_uses_with(state)
            erase(allocation)
            # A write to part of the state starts from a copy of it, which is now there already.
            if writer and _copies_onto_itself(kernels[writer.setting("kernel")], writer):
                erase(writer)
        else:
            name = f"copy{len(kernels)}"
            with building(program, update.location):
                kernels[name] = insert(_copy_kernel(name, state))
            with building(update):
                insert(kernel.LaunchOp.make([value, state], kernel=name, writes=1))
            update.operands[1] = state


def _reads_in_step(
    func: kernel.FuncOp, launch: kernel.LaunchOp, state: SSAValue, value: SSAValue
) -> bool:
    """Whether the kernel reads each element of the state only just before it replaces it."""
    if state not in launch.operands:
        return True
    pairs = zip(func.block.args, launch.operands, strict=True)
    accesses = [u.operation for arg, x in pairs if x in (state, value) for u in arg.uses]
    indices = {op.at if isinstance(op, kernel.Access) else None for op in accesses}
    if len(indices) > 1 or any(getattr(op, "offset", None) for op in accesses):
        return False
    (index,) = indices
    return index is not None and sizes.symbols(index) & set(func.axes()) == set(
        func.axes("parallel")
    )


def _copies_onto_itself(func: kernel.FuncOp, launch: kernel.LaunchOp) -> bool:
    """For a launch that `_reads_in_step`."""
    kinds = list(map(type, func.block.ops))
    return kinds == [kernel.LoadOp, kernel.StoreOp] and len(set(launch.operands)) == 1


def _copy_kernel(name: str, tensor: SSAValue) -> kernel.FuncOp:
    element, at = type_of(spec_of(tensor).dtype), sizes.symbol("d0")
    block = Block(arg_types=[kernel.BufferType(element)] * 2)
    with building(block):
        value = insert(kernel.LoadOp.make([block.args[0]], [element], at=at)).result
        insert(kernel.StoreOp.make([value, block.args[1]], at=at))
    return kernel.FuncOp.define(name, block, parallel={"d0": spec_of(tensor).numel})


def _needs_cell(op: Operation) -> bool:
    (value,) = op.results
    if flow.turns_of(op):
        return False
    is_moved = any(isinstance(use.operation, flow.MoveOp) for use in value.uses)
    return is_moved or bool(sizes.late(*spec_of(value).shape))


@dataclass
class _Slot:
    """A part of the arena that tensors use in turn. It is as large as the largest `needs`."""

    tenants: list[Op] = field(default_factory=list)
    needs: dict[Dim, None] = field(default_factory=dict)
    likely: int = 0  # bytes

    def take(self, op: Op, need: Dim, likely: int) -> None:
        self.tenants.append(op)
        self.likely = max(self.likely, likely)
        recent = list(islice(reversed(self.needs), _MOST_COMPARED))
        if not any(sizes.nonnegative(other - need) for other in recent):
            for lesser in (x for x in recent if sizes.nonnegative(need - x)):
                del self.needs[lesser]
            self.needs[need] = None


class _Places:
    """The arena and the cells. A place is free again once its tensor has had its last use."""

    def __init__(self) -> None:
        self.slots: list[_Slot] = []
        self.free: dict[int, list[_Slot]] = defaultdict(list)  # by likely size
        self.cells = count(Ledger.SCRATCH_CELL + 1)
        self.free_cells: list[int] = []

    def plan(self, block: Block, setting: str, shorten: Callable[[Dim], Dim] = lambda x: x) -> Dim:
        """Gives the tensors their offsets as that setting, and returns the bytes of all."""
        self._assign(block)
        end: Dim = 0
        extents = [sizes.greatest(list(slot.needs)) for slot in self.slots]
        for slot, extent in zip(self.slots, extents, strict=True):
            end = shorten(end)
            for op in slot.tenants:
                op.set(**{setting: end})
            end += extent
        return sizes.total(extents)

    def _assign(self, block: Block) -> None:
        uses = {op: [x for inner in op.walk() for x in inner.operands] for op in block.ops}
        last_use = {x: op for op, operands in uses.items() for x in operands}
        releases: dict[Operation | None, list[Callable[[], None]]] = defaultdict(list)
        waiting: dict[SSAValue, Op] = {}  # an offset is needed only from the first use on
        for op in block.ops:
            if isinstance(op, kernel.AllocOp | flow.VariableOp) and "kept" not in op.attributes:
                if _needs_cell(op):
                    releases[last_use.get(op.result)].append(self._give_cell(op))
                elif not isinstance(last_use.get(op.result), func.ReturnOp):
                    waiting[op.result] = op
            for x in filter(waiting.__contains__, uses[op]):
                releases[last_use[x]].append(self._give_slot(waiting.pop(x)))
            if isinstance(op, flow.ForOp) and not flow.turns_of(op):
                op.set(bytes=_Places().plan(op.body.block, "own"))
            else:
                for region in op.regions:
                    self._assign(region.block)
            for release in releases.pop(op, ()):
                release()

    def _give_cell(self, op: Op) -> Callable[[], None]:
        op.set(cell=self.free_cells.pop() if self.free_cells else next(self.cells))
        return partial(self.free_cells.append, op.setting("cell"))

    def _give_slot(self, op: Op) -> Callable[[], None]:
        """The least free slot that is likely to fit, or else the greatest, which then grows."""
        need = bytes_of(op.results[0])
        likely = sizes.estimate(need)
        size = min(self.free, key=lambda size: (size < likely, abs(size - likely)), default=None)
        if size is None or size < likely // _MOST_GROWTH:
            self.slots.append(slot := _Slot())
        else:
            slot = self.free[size].pop()
            if not self.free[size]:
                del self.free[size]
        slot.take(op, need, likely)
        return lambda: self.free[slot.likely].append(slot)

"""Decide where each intermediate tensor lives."""

from __future__ import annotations

from collections import defaultdict

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue
from xdsl.passes import ModulePass

from oarlock.dialects import kernel, sizes
from oarlock.dialects.builder import building, erase, insert
from oarlock.dialects.prim.program import UpdateOp, programs
from oarlock.dialects.scalar import type_of
from oarlock.dialects.sizes import Dim
from oarlock.dialects.syntax import spec_of
from oarlock.runtime.buffers import ALIGNMENT


class PlanMemory(ModulePass):
    """Write new state over the old, and give every temporary an offset in one arena.

    State is updated in place unless the old value is still needed, or a check may yet fail the
    run; then it is copied in at the end. A temporary takes over the place of one that is dead.
    Offsets are formulas over the sizes, so one plan serves every batch.
    """

    name = "plan-memory"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        kernels = {func.setting("name"): func for func in kernel.kernels(op)}
        for program in programs(op):
            _place_state(program, kernels)
            _place_temporaries(program)
        launches = (x for p in programs(op) for x in p.walk() if isinstance(x, kernel.LaunchOp))
        for name in kernels.keys() - {x.setting("kernel") for x in launches}:
            erase(kernels[name])


def bytes_of(value: SSAValue) -> Dim:
    spec = spec_of(value)
    return sizes.ceildiv(spec.numel * spec.dtype.itemsize, ALIGNMENT) * ALIGNMENT


def _place_state(program: func.FuncOp, kernels: dict[str, kernel.FuncOp]) -> None:
    launches = [op for op in program.body.ops if isinstance(op, kernel.LaunchOp)]
    order = {launch: position for position, launch in enumerate(launches)}
    failing = {
        name for name, f in kernels.items() if any(isinstance(x, kernel.CheckOp) for x in f.walk())
    }
    last_check = max((order[op] for op in launches if op.setting("kernel") in failing), default=-1)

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
            and all(order[reader] <= order[writer] for reader in users(state))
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


def _place_temporaries(program: func.FuncOp) -> None:
    ops = list(program.body.ops)
    last_use = {operand: op for op in ops for operand in op.operands}
    slots: dict[SSAValue, tuple[Dim, Dim]] = {}  # size and offset
    free: dict[Dim, list[Dim]] = defaultdict(list)  # offsets, by size
    end: Dim = 0
    for op in (op for op in ops if isinstance(op, kernel.LaunchOp)):
        temporaries = [
            value
            for value in dict.fromkeys(op.operands)
            if isinstance(value.owner, kernel.AllocOp) and last_use[value] is not ops[-1]
        ]
        for value in (value for value in temporaries if value not in slots):
            need = bytes_of(value)
            fits = [size for size in free if free[size] and sizes.nonnegative(size - need)]
            if fits:
                size = min(fits, key=sizes.estimate)
                slots[value] = size, free[size].pop()
            else:
                slots[value], end = (need, end), end + need
            assert isinstance(value.owner, kernel.AllocOp)
            value.owner.set(offset=slots[value][1])
        for size, offset in (slots[value] for value in temporaries if last_use[value] is op):
            free[size].append(offset)

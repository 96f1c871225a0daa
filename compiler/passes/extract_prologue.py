"""Take the work on weights alone out of the run."""

from __future__ import annotations

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass

from oarlock.dialects import flow, kernel, sizes
from oarlock.dialects.builder import building, insert
from oarlock.dialects.prim.program import programs, steady_arguments
from oarlock.dialects.syntax import spec_of


class ExtractPrologue(ModulePass):
    """Move the launches that depend only on the `steady` arguments into a `flow.prologue`.

    Such are packing, a convolution's transformed weights, and the factors of a batch norm. What
    the rest of the program reads of their results is `kept` from run to run.
    """

    name = "extract-prologue"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for program in programs(op):
            steady, block = steady_tensors(program), program.body.block
            launches = [x for x in block.ops if isinstance(x, kernel.LaunchOp)]
            moved = [x for x in launches if steady.issuperset(x.operands)]
            if not moved:
                continue
            with building(block.first_op):
                prologue = insert(flow.PrologueOp.make([], [], [Region(inside := Block())]))
            for launch in moved:
                launch.detach()
                inside.add_op(launch)
            for tensor in dict.fromkeys(x for launch in moved for x in launch.written):
                assert isinstance(allocation := tensor.owner, kernel.AllocOp)
                allocation.detach()
                if all(use.operation.parent is inside for use in tensor.uses):
                    assert inside.first_op is not None
                    inside.insert_op_before(allocation, inside.first_op)
                else:
                    allocation.set(kept=0)
                    block.insert_op_before(allocation, prologue)


def steady_tensors(program: func.FuncOp) -> set[SSAValue]:
    """The steady arguments, and the temporaries that follow from them."""
    block, arguments = program.body.block, steady_arguments(program)
    if not arguments:
        return set()
    module = program.parent_op()
    assert isinstance(module, ModuleOp)
    known = sizes.symbols(*(size for x in arguments for size in spec_of(x).shape))
    kernels = {op.setting("name"): op for op in kernel.kernels(module)}
    needed = {name: _free_symbols(op) for name, op in kernels.items()}
    allocations = (op.result for op in block.ops if isinstance(op, kernel.AllocOp))
    steady = {*arguments, *(x for x in allocations if known >= sizes.symbols(*spec_of(x).shape))}

    def may_move(op: Operation) -> bool:
        if not isinstance(op, kernel.LaunchOp) or op.parent is not block:
            return False
        free = needed[op.setting("kernel")]
        return (
            free is not None
            and known >= (free - set(op.given)) | sizes.symbols(*op.given.values())
            and steady.issuperset(op.operands)
        )

    # A tensor that is not steady takes the others that its launches write with it.
    waiting = list(program.walk())
    while waiting:
        op = waiting.pop()
        changed = op.written if isinstance(op, kernel.LaunchOp | flow.HostOp) else op.operands
        if (lost := steady.intersection(changed)) and not may_move(op):
            steady -= lost
            waiting += (use.operation for x in lost for use in x.uses)
    return steady


def _free_symbols(func: kernel.FuncOp) -> frozenset[str] | None:
    """None for a kernel that can fail, which has to do so in its place."""
    if any(isinstance(op, kernel.CheckOp) for op in func.walk()):
        return None
    return kernel.free_symbols(func)

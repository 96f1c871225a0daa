"""Turn control flow on tensors into control flow on memory."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass

from oarlock.compiler.fusion.stored import beneath
from oarlock.dialects import flow, kernel, prim, sizes
from oarlock.dialects.builder import building, erase, insert
from oarlock.dialects.dtypes import DType
from oarlock.dialects.prim import Value
from oarlock.dialects.prim.control import (
    Defining,
    IfOp,
    ScanOp,
    SizeOp,
    WhileOp,
    bindings,
    yielded,
)
from oarlock.dialects.prim.gradients import YieldOp
from oarlock.dialects.prim.host import HostCallOp
from oarlock.dialects.prim.program import programs, unused_symbols
from oarlock.dialects.prim.views import ReshapeOp
from oarlock.dialects.sizes import Dim, Size
from oarlock.dialects.syntax import spec_of


class LowerControl(ModulePass):
    """Replace `prim`'s region ops and host calls by `flow`'s, which have no results.

    A flag becomes a size, so that a GPU's host can branch on it too. A branch writes its results
    in place. A turn moves its carries into their variables, which copies nothing. Runs before
    `fuse`, so that a scan's slices and stacks become part of the kernels that use and make them.
    """

    name = "lower-control"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for program in programs(op):
            _lower_block(program.body.block, unused_symbols(program))


def _lower_block(block: Block, fresh: Iterator[Size]) -> None:
    for op in [op for op in block.ops if isinstance(op, Defining | HostCallOp)]:
        for region in op.regions:
            _lower_block(region.block, fresh)
        with building(op):
            results = _LOWERINGS[type(op)](op, fresh)
        for old, new in zip(op.results, results, strict=True):
            old.replace_all_uses_with(new)
        erase(op)


def _size(op: SizeOp, fresh: Iterator[Size]) -> Sequence[SSAValue]:
    insert(flow.ReadOp.make([_in_memory(op.counts)], sizes=op.setting("defines")))
    return []


def _host_call(op: HostCallOp, fresh: Iterator[Size]) -> Sequence[SSAValue]:
    def readable(value: SSAValue) -> SSAValue:
        owner = (whole := beneath(value, ReshapeOp)).owner
        is_argument = isinstance(owner, Block) and isinstance(owner.parent_op(), FuncOp)
        return whole if is_argument or isinstance(owner, kernel.AllocOp) else _in_memory(value)

    results = [_declared(type, False) for type in op.result_types]
    shapes = tuple(spec_of(x).shape for x in (*op.operands, *op.results))
    insert(flow.HostOp.make([*map(readable, op.operands), *results], **op.request, shapes=shapes))
    return results


def _if(op: IfOp, fresh: Iterator[Size]) -> Sequence[SSAValue]:
    flag = next(fresh)
    insert(flow.ReadOp.make([_flag_in_memory(op.operands[0])], sizes=(flag,)))
    results = [
        _declared(type, bool(bindings([type], [x], op.defines)))
        for type, x in zip(op.result_types, op.results, strict=True)
    ]
    regions = []
    for region in op.regions:
        block, end = _opened(region.block, op.passed)
        with building(end):
            values = yielded(block)
            moves = []
            for value, result in zip(values, results, strict=True):
                if isinstance(result.owner, flow.VariableOp):
                    moves.append((_in_memory(value), result))
                else:
                    insert(flow.WriteOp.make([value, result], start=0))
            _hand_over(moves, bindings(op.result_types, values, op.defines))
        regions.append(_closed(block))
    insert(flow.IfOp.make([], [], regions, nonzero=flag))
    return results


def _while(op: WhileOp, fresh: Iterator[Size]) -> Sequence[SSAValue]:
    flag, turns, types = next(fresh), op.setting("turns"), op.block.arg_types[: op.carries]
    variables = [_declared(type, True) for type in types]

    def carry(again: SSAValue, values: Sequence[SSAValue], count: Dim) -> None:
        read, sources = _flag_in_memory(again), list(map(_in_memory, values))
        defined = bindings(types, values, op.defines) | {str(turns): count}
        _hand_over(list(zip(sources, variables, strict=True)), defined)
        insert(flow.ReadOp.make([read], sizes=(flag,)))

    carry(op.operands[0], op.passed[: op.carries], 0)
    block, end = _opened(op.block, [*variables, *op.passed[op.carries :]])
    with building(end):
        carry(end.operands[0], end.operands[1:], turns + 1)
    insert(flow.WhileOp.make([], [], [_closed(block)], nonzero=flag))
    # A result that changes its sizes has symbols of its own, which a copy of the loop leaves alone.
    results = [
        x if x.type == type else _declared(type, True)
        for x, type in zip(variables, op.result_types, strict=True)
    ]
    moves = [(x, y) for x, y in zip(variables, results, strict=True) if x is not y]
    _hand_over(moves, bindings(op.result_types, variables, op.defines))
    return results


def _scan(op: ScanOp, fresh: Iterator[Size]) -> Sequence[SSAValue]:
    count, length, turn = op.carries, op.setting("length"), op.setting("turn")
    reverse = op.setting("reverse")
    results = [_declared(type, k < count) for k, type in enumerate(op.result_types)]
    starts = [(_in_memory(x), y) for x, y in zip(op.operands, results[:count], strict=False)]
    _hand_over(starts, {str(turn): length if reverse else 0})
    assert op.block.first_op is not None
    with building(op.block.first_op):
        # Counting down, `turn` is the position all the same, and is never negative.
        _hand_over([], {str(turn): turn - 1} if reverse else {})
        whole = [Value(op.operands[k]) for k in op.sliced]
        slices = [prim.narrow(x, 0, turn, 1).reshape(x.shape[1:]).ssa for x in whole]
    block, end = _opened(op.block, [*results[:count], *slices, *op.operands[op.sliced.stop :]])
    with building(end):
        for value, stack in zip(end.operands[count:], results[count:], strict=True):
            insert(flow.WriteOp.make([value, stack], start=turn * spec_of(value).numel))
        pairs = zip(end.operands, results[:count], strict=False)
        moves = [(_in_memory(value), variable) for value, variable in pairs]
        _hand_over(moves, {} if reverse else {str(turn): turn + 1})
    insert(flow.WhileOp.make([], [], [_closed(block)], nonzero=turn if reverse else length - turn))
    return results


def _declared(type: Attribute, variable: bool) -> SSAValue:
    kind = flow.VariableOp if variable else kernel.AllocOp
    return insert(kind.make([], [type])).results[0]


def _in_memory(value: SSAValue) -> SSAValue:
    """A copy that nothing else owns. `fuse` has whatever computes the value store it there."""
    memory = _declared(value.type, False)
    insert(flow.WriteOp.make([value, memory], start=0))
    return memory


def _flag_in_memory(flag: SSAValue) -> SSAValue:
    return _in_memory(Value(flag).cast(DType.INT64).ssa)


def _hand_over(moves: Sequence[tuple[SSAValue, SSAValue]], values: Mapping[str, Dim]) -> None:
    """Comes after all the writes, which may read the old variables and sizes."""
    for move in moves:
        insert(flow.MoveOp.make(move))
    if values:
        insert(flow.DefineOp.make(sizes=tuple((sizes.symbol(x), n) for x, n in values.items())))


def _opened(block: Block, values: Sequence[SSAValue]) -> tuple[Block, Operation]:
    """The block with these values for its arguments, and its yield."""
    for argument, value in zip(block.args, values, strict=True):
        argument.replace_all_uses_with(value)
    for argument in reversed(block.args):
        block.erase_arg(argument)
    assert block.last_op is not None
    return block, block.last_op


def _closed(block: Block) -> Region:
    assert block.parent is not None and isinstance(block.last_op, YieldOp)
    block.last_op.operands = []
    return Region(block.parent.detach_block(block))


_LOWERINGS: dict[type, Any] = {
    SizeOp: _size,
    HostCallOp: _host_call,
    IfOp: _if,
    WhileOp: _while,
    ScanOp: _scan,
}

"""Move invariant work out of loops, and do equal work once."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from oarlock.dialects import kernel, sizes
from oarlock.dialects.builder import erase
from oarlock.dialects.gpu import LoadMatricesOp, MmaOp, SharedOp
from oarlock.dialects.loop import ForOp, LetOp, ScratchOp, tasks_of
from oarlock.dialects.syntax import Op

_FEW_CELLS = 3


class Hoist(ModulePass):
    """Put each op in the outermost loop where its operands and indices are known.

    LLVM's own optimizer is not run, as it triples the compile time, so this is all the code
    motion there is. It also shares what two routines have in common, such as the exponential in
    `i0` and `i1`. Loads move only from buffers that the kernel does not write, and never out of
    a loop with a register tile in it, whose sums they would push out of their registers.
    """

    name = "hoist"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for func in kernel.kernels(op):
            tasks = tasks_of(func.block)
            read_only: set[SSAValue] = {
                buffer
                for buffer in func.block.args
                if not any(isinstance(use.operation, kernel.StoreOp) for use in buffer.uses)
            }
            _hoist((tasks or func).block, [_Level(None)], {}, read_only)


@dataclass
class _Level:
    loop: ForOp | None
    symbols: list[str] = field(default_factory=list)  # those that are defined at this level
    seen: dict[Any, Operation] = field(default_factory=dict)

    @cached_property
    def has_tile(self) -> bool:
        ops = self.loop.walk() if self.loop else ()
        return sum(isinstance(op, ScratchOp) and "cell" in op.attributes for op in ops) > _FEW_CELLS


def _is_movable(op: Operation, read_only: set[SSAValue]) -> bool:
    if isinstance(op, kernel.LoadOp):
        return op.buffer in read_only and op.offset is None
    stays = ScratchOp | SharedOp | LoadMatricesOp | MmaOp
    return bool(op.results) and not op.regions and not isinstance(op, stays)


def _hoist(
    block: Block, levels: list[_Level], depths: dict[SSAValue, int], read_only: set[SSAValue]
) -> None:
    variables = {name: depth for depth, level in enumerate(levels) for name in level.symbols}
    for op in list(block.ops):
        depth = len(levels) - 1
        if isinstance(op, ForOp):
            _hoist(op.block, [*levels, _Level(op, [op.var])], depths, read_only)
        elif isinstance(op, LetOp):
            levels[-1].symbols += op.settings
            variables.update(dict.fromkeys(op.settings, depth))
        elif _is_movable(op, read_only):
            names = sizes.symbols(*op.settings.values()) if isinstance(op, Op) else ()
            needs = [
                *(depths.get(x, 0) for x in op.operands),
                *(variables.get(x, 0) for x in names),
            ]
            if isinstance(op, kernel.LoadOp):
                needs += (k for k, level in enumerate(levels) if level.has_tile)
            depth = max(needs, default=0)
            key = (type(op), *op.operands, *op.result_types, *op.properties.values())
            twin = levels[depth].seen.setdefault((key, *op.attributes.items()), op)
            if twin is not op:
                op.results[0].replace_all_uses_with(twin.results[0])
                erase(op)
                continue
            if depth + 1 < len(levels):
                loop = levels[depth + 1].loop
                assert loop is not None and loop.parent is not None
                op.detach()
                loop.parent.insert_op_before(op, loop)
        depths.update(dict.fromkeys(op.results, depth))

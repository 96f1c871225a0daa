"""Which values get a kernel and a buffer of their own, rather than being computed where used.

Storing is the cautious choice. If producer and consumers later merge into one kernel, the value
stays in registers and its buffer disappears.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from operator import mul

from xdsl.dialects import func
from xdsl.ir import Block, Operation, SSAValue

from oarlock.dialects import sizes
from oarlock.dialects.prim.base import Primitive
from oarlock.dialects.prim.elementwise import Elementwise
from oarlock.dialects.prim.ordering import SearchOp
from oarlock.dialects.prim.placement import LONGEST_SUM, GatherOp
from oarlock.dialects.prim.program import UpdateOp
from oarlock.dialects.prim.reductions import MatmulOp
from oarlock.dialects.prim.views import (
    BroadcastOp,
    FullOp,
    IotaOp,
    ReshapeOp,
    SliceOp,
    TransposeOp,
    View,
)
from oarlock.dialects.prim.windows import WindowsOp
from oarlock.dialects.syntax import spec_of

_REPEATABLE_COST = 14  # instructions that are cheaper to repeat than a round trip through memory
_REPEATABLE_LOADS = 2
_BROADCASTABLE_COST = 3  # under a broadcast the work repeats for every copy
_DEPTH = 48  # bounds the recursion that builds a kernel's body
_REGROUPINGS = 3  # each one that does not cancel multiplies the size of an index's formula


@dataclass(frozen=True)
class _Work:
    """What it takes to compute one element in place: the ops, and the full-size loads."""

    ops: frozenset[Operation] = frozenset()
    loads: frozenset[SSAValue] = frozenset()
    depth: int = 0
    regroupings: int = 0

    @property
    def cost(self) -> int:
        return sum(getattr(op, "cost", 2) for op in self.ops)


def beneath(value: SSAValue, kind: type[Primitive]) -> SSAValue:
    while isinstance(value.owner, kind):
        value = value.owner.operands[0]
    return value


def choose_stored(block: Block) -> set[SSAValue]:
    stored: set[SSAValue] = set()
    users: dict[SSAValue, int] = {}  # looking through views
    stretched: set[SSAValue] = set()
    ops = list(block.walk())
    for op in reversed(ops):
        # What is computed before a loop is not computed again in each turn.
        outer = (x for x in op.operands if x.owner.parent is not op.parent)
        stored.update(beneath(x, View) for x in outer if _is_computed(x, View))
        for operand in set(op.operands):
            users[operand] = users.get(operand, 0) + (
                users.get(op.result, 0) if isinstance(op, View) else 1
            )
        repeats = isinstance(op, BroadcastOp | WindowsOp)
        if repeats or (isinstance(op, View) and op.result in stretched):
            stretched.add(op.operands[0])
        if isinstance(op, GatherOp | SearchOp):
            stored.add(beneath(op.operands[0], ReshapeOp))
        elif isinstance(op, MatmulOp):
            stored.update(beneath(x, View) for x in op.operands if _is_computed(x, View))
            stored.update(view for x in op.operands for view in _merged_views(x))
        elif isinstance(op, func.ReturnOp | UpdateOp):
            stored.update(beneath(x, ReshapeOp) for x in op.operands if _is_computed(x, ReshapeOp))

    work: dict[SSAValue, _Work] = {
        argument: _Work(loads=frozenset([argument])) for argument in block.args
    }
    for op in ops:
        if not isinstance(op, Primitive):
            work.update({memory: _Work(loads=frozenset([memory])) for memory in op.results})
            continue
        parts = [work[operand] for operand in op.operands]
        total = _Work(
            frozenset([] if isinstance(op, View | FullOp) else [op]).union(*(p.ops for p in parts)),
            frozenset().union(*(part.loads for part in parts)),
            1 + max((part.depth for part in parts), default=0),
            _regroups(op) + max((part.regroupings for part in parts), default=0),
        )
        is_deep = max(total.depth, len(total.ops) // 2) > _DEPTH or total.regroupings > _REGROUPINGS
        computes = isinstance(op, Elementwise | GatherOp)
        dear = total.cost > _REPEATABLE_COST or len(total.loads) > _REPEATABLE_LOADS
        if (
            not (computes or isinstance(op, View | FullOp | IotaOp))
            or (is_deep and not isinstance(op, ReshapeOp))  # which is read through, stored or not
            or (computes and users.get(op.result, 0) > 1 and dear)
            or (users.get(op.result, 0) > 1 and _is_far(op))
            or (computes and op.result in stretched and total.cost > _BROADCASTABLE_COST)
        ):
            stored.add(op.result)
        if op.result in stored:
            total = _Work(loads=frozenset([op.result]))
        elif isinstance(op, BroadcastOp):
            total = _Work(depth=total.depth, regroupings=total.regroupings)
        work[op.result] = total
    return stored - set(block.args)


def _is_far(op: Primitive) -> bool:
    """Whether the op is a window whose users would each repeat a long formula for its place."""
    if not isinstance(op, SliceOp):
        return False
    return len(sizes.symbols(*spec_of(op.operands[0]).shape)) > LONGEST_SUM


def _regroups(op: Primitive) -> bool:
    """Whether the op is a reshape that does more than add or drop 1s."""
    if not isinstance(op, ReshapeOp):
        return False
    before, after = (spec_of(x).shape for x in (op.operands[0], op.result))
    return [size for size in before if size != 1] != [size for size in after if size != 1]


def _merged_views(value: SSAValue) -> Iterator[SSAValue]:
    """A transpose or a window whose axes are then merged. Reading it would take divisions."""
    while isinstance(op := value.owner, View):
        value = op.operands[0]
        if isinstance(op, ReshapeOp) and isinstance(value.owner, TransposeOp | SliceOp | WindowsOp):
            before, after = ([x for x in spec_of(y).shape if x != 1] for y in (value, op.result))
            if not set(accumulate(before, mul)) <= set(accumulate(after, mul)):
                yield value
                return


def _is_computed(value: SSAValue, through: type[Primitive]) -> bool:
    return isinstance(beneath(value, through).owner, Elementwise | GatherOp)

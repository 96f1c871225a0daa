"""The running totals of an `ordered.accumulate`, on any target."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from xdsl.ir import SSAValue

from oarlock.compiler import nests
from oarlock.compiler.bodies import Body, producers
from oarlock.dialects import scalar
from oarlock.dialects.ordered import AccumulateOp
from oarlock.dialects.prim import PRIMITIVES
from oarlock.dialects.prim.cumulative import Cumulative
from oarlock.dialects.scalar import Scalar, dtype_of
from oarlock.dialects.sizes import Dim


class Running:
    """Each total is a cell of scratch memory, as loops carry no values. They start empty."""

    def __init__(self, body: Body) -> None:
        (self.op,) = (op for op in body.ops if isinstance(op, AccumulateOp))
        rule, type = PRIMITIVES[self.op.setting("by")], self.op.result.type
        assert issubclass(rule, Cumulative)
        self.body, self.rule = body, rule
        self.cells = [nests.scratch(1, type) for _ in self.op.operands]
        for cell, start in zip(self.cells, rule.empty(dtype_of(type)), strict=True):
            nests.store(scalar.constant(start, dtype_of(type)).ssa, cell, 0)

    def totals(self) -> list[SSAValue]:
        return [nests.load(cell, 0) for cell in self.cells]

    def join(self, later: Sequence[SSAValue]) -> SSAValue:
        totals = self.rule.join(*map(Scalar, [*self.totals(), *later]))
        for cell, total in zip(self.cells, totals, strict=True):
            nests.store(total.ssa, cell, 0)
        return totals[-1].ssa

    def advance(self, values: dict[SSAValue, SSAValue], index: Mapping[str, Dim]) -> None:
        """Takes in the element at `index`, and enters the op's result in `values`."""
        self.body.compute(producers(self.op), values, index)
        values[self.op.result] = self.join([values[x] for x in self.op.operands])

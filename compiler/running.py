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
    """A cell for each total. They start empty."""

    def __init__(self, body: Body) -> None:
        (self.op,) = (op for op in body.ops if isinstance(op, AccumulateOp))
        rule, dtype = PRIMITIVES[self.op.setting("by")], dtype_of(self.op.result.type)
        assert issubclass(rule, Cumulative)
        self.body, self.rule = body, rule
        self.cells = [nests.cell(scalar.constant(x, dtype).ssa) for x in rule.empty(dtype)]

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

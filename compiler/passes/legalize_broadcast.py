"""Make every broadcast an op of its own."""

from __future__ import annotations

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from oarlock.dialects.builder import building
from oarlock.dialects.errors import InternalError
from oarlock.dialects.prim import Value
from oarlock.dialects.prim.elementwise import Elementwise
from oarlock.dialects.syntax import spec_of


class LegalizeBroadcast(ModulePass):
    """Give each elementwise op operands of its result's shape.

    Gradient rules and fusion can then ignore broadcasting: `prim.broadcast` alone knows that its
    gradient is a sum, and that its index drops an axis.
    """

    name = "legalize-broadcast"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for inner in [inner for inner in op.walk() if broadcasts(inner)]:
            shape = spec_of(inner.results[0]).shape
            with building(inner):
                inner.operands = [Value(x).broadcast(shape).ssa for x in inner.operands]


def broadcasts(op: Operation) -> bool:
    return isinstance(op, Elementwise) and any(
        spec_of(operand).shape != spec_of(op.result).shape for operand in op.operands
    )


def require_legal(op: Operation) -> None:
    if broadcasts(op):
        raise InternalError(f"{op.name} still broadcasts; run legalize-broadcast first")

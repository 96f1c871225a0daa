"""What a program assumes about its arguments, and what it does to them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument
from xdsl.irdl import irdl_op_definition, operand_def

from oarlock.dialects import sizes
from oarlock.dialects.kernel import expect, type_is_index
from oarlock.dialects.prim.control import defined_by
from oarlock.dialects.syntax import Op, TensorType


@irdl_op_definition
class GuardOp(Op):
    """The code holds only while a size is `zero`, `nonzero` or `nonnegative`."""

    name = "prim.guard"

    def verify_(self) -> None:
        known = set(self.settings) <= {"zero", "nonzero", "nonnegative"}
        expect(known and all(map(type_is_index, self.settings.values())), "needs a relation")


@irdl_op_definition
class GuardValuesOp(Op):
    """The code holds only while an argument, such as a fed axis, has these `values`."""

    name = "prim.guard_values"
    argument = operand_def(TensorType)

    def verify_(self) -> None:
        expect(isinstance(self.argument, BlockArgument), "guards an argument")


@irdl_op_definition
class UpdateOp(Op):
    """When the run ends, the argument `state` holds `value`."""

    name = "prim.update"
    state = operand_def(TensorType)
    value = operand_def(TensorType)

    def verify_(self) -> None:
        expect(isinstance(self.state, BlockArgument), "updates an argument")
        expect(self.state.type == self.value.type, "keeps the state's type")


def programs(module: ModuleOp) -> list[FuncOp]:
    return [op for op in module.ops if isinstance(op, FuncOp)]


def unused_symbols(program: FuncOp) -> Iterator[sizes.Size]:
    """Late symbols that the program does not have, as it is now."""
    taken = {name for op in program.walk() for name in defined_by(op)}
    return (sizes.symbol(name) for k in count() if (name := f"r{k}") not in taken)

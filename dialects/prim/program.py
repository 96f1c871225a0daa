"""What a program assumes about its arguments, and what it does to them."""

from __future__ import annotations

from collections.abc import Iterator

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument
from xdsl.irdl import irdl_op_definition, operand_def

from oarlock.dialects import sizes
from oarlock.dialects.kernel import expect, type_is_index
from oarlock.dialects.prim.control import defined_by
from oarlock.dialects.syntax import Op, Setting, TensorType, spec_of

STEADY = "steady"  # a program's attribute: the positions of its weights among its arguments
# Two more: the positions of the complex tensors that `split-complex` has given a last axis of 2.
COMPLEX_ARGUMENTS, COMPLEX_RESULTS = "complex_arguments", "complex_results"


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
        old, new = spec_of(self.state), spec_of(self.value)
        fits = all(a == b or -1 in (a, b) for a, b in zip(old.shape, new.shape, strict=False))
        is_alike = (old.dtype, len(old.shape)) == (new.dtype, len(new.shape))
        expect(is_alike and fits, "keeps the state's type")


def programs(module: ModuleOp) -> list[FuncOp]:
    return [op for op in module.ops if isinstance(op, FuncOp)]


def noted_positions(program: FuncOp, key: str) -> tuple[int, ...]:
    positions = program.attributes.get(key)
    return positions.data if isinstance(positions, Setting) else ()


def steady_arguments(program: FuncOp) -> list[BlockArgument]:
    return [program.args[k] for k in noted_positions(program, STEADY)]


def unused_symbols(program: FuncOp) -> Iterator[sizes.Size]:
    """Late symbols that the program does not have, as it is now."""
    return sizes.late_symbols(name for op in program.walk() for name in defined_by(op))

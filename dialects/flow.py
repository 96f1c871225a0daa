"""The `flow` dialect: a program's control flow, once it works on memory and on sizes.

Here a late symbol is a variable, and a region sees all that comes before it.

    flow.define sizes=[[r0, 0]]
    flow.while nonzero=n0 - r0 {
      ...
      flow.define sizes=[[r0, r0 + 1]]
"""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.ir import Dialect, Operation, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import NoTerminator

from oarlock.dialects.kernel import LaunchOp, expect, type_is_index
from oarlock.dialects.sizes import Dim, rebuild
from oarlock.dialects.syntax import Op, TensorType, spec_of


class Conditional(Op):
    @property
    def condition(self) -> Dim:
        return self.setting("nonzero")

    def verify_(self) -> None:
        expect(type_is_index(self.condition), "needs a size that may be `nonzero`")


@irdl_op_definition
class IfOp(Conditional):
    """Runs its first region if the size `nonzero` is not 0, and else its second."""

    name = "flow.if"
    if_true = region_def("single_block")
    if_false = region_def("single_block")


@irdl_op_definition
class WhileOp(Conditional):
    """Runs its region for as long as the size `nonzero` is not 0."""

    name = "flow.while"
    body = region_def("single_block")


@irdl_op_definition
class DefineOp(Op):
    """Gives symbols new values, all at once. `sizes` has pairs of a symbol and its value."""

    name = "flow.define"

    @property
    def values(self) -> dict[str, Dim]:
        return {str(name): size for name, size in self.setting("sizes")}

    @property
    def names(self) -> list[str]:
        return list(self.values)


@irdl_op_definition
class ReadOp(Op):
    """Gives the symbols in `sizes` the elements of an int64 tensor as their values."""

    name = "flow.read"
    tensor = operand_def(TensorType)

    @property
    def names(self) -> list[str]:
        return list(map(str, self.setting("sizes")))


@irdl_op_definition
class WriteOp(Op):
    """Puts a value into memory, from the element `start` on. `fuse` makes it a kernel's store."""

    name = "flow.write"
    value = operand_def(TensorType)
    memory = operand_def(TensorType)

    @property
    def start(self) -> Dim:
        return self.setting("start")

    def verify_(self) -> None:
        expect(spec_of(self.value).dtype is spec_of(self.memory).dtype, "keeps the dtype")


@irdl_op_definition
class VariableOp(Op):
    """A tensor that has no memory until a `move` brings some. `plan-memory` gives it a `cell`."""

    name = "flow.variable"
    result = result_def(TensorType)


@irdl_op_definition
class MoveOp(Op):
    """Hands the memory of `source` to a variable, and takes the variable's old memory for reuse."""

    name = "flow.move"
    source = operand_def(TensorType)
    variable = operand_def(TensorType)

    def verify_(self) -> None:
        expect(isinstance(self.variable.owner, VariableOp), "moves to a variable")


@irdl_op_definition
class HostOp(Op):
    """A `prim.host_call` on memory, of which it `writes` the last tensors, and sees `shapes`."""

    name = "flow.host"
    buffers = var_operand_def(TensorType)

    @property
    def read(self) -> Sequence[SSAValue]:
        return self.buffers[: -self.setting("writes")]

    @property
    def written(self) -> Sequence[SSAValue]:
        return self.buffers[-self.setting("writes") :]

    def verify_(self) -> None:
        expect(len(self.setting("shapes", ())) == len(self.buffers), "needs a shape for each")


@irdl_op_definition
class ForOp(Op):
    """Runs its launches for each value of the symbol `var` below `stop`.

    The turns of the outermost one are tasks for the threads. So it is a single kernel, whose
    stages are those launches, and each thread has its own copy of what is allocated inside.
    If there are not `enough` turns, they run in order, and the threads share each stage instead.
    On a GPU they always do.
    """

    name = "flow.for"
    body = region_def("single_block")
    traits = traits_def(NoTerminator())

    @property
    def var(self) -> str:
        return self.setting("var")

    @property
    def stop(self) -> Dim:
        return self.setting("stop")

    def verify_(self) -> None:
        expect(isinstance(self.var, str) and type_is_index(self.stop), "needs `var` and `stop`")


def late_symbols_of(program: Operation) -> list[str]:
    ops = (op for op in program.walk() if isinstance(op, DefineOp | ReadOp))
    return list(dict.fromkeys(name for op in ops for name in op.names))


def turns_of(op: Operation) -> list[str]:
    """The symbols of the `flow.for` ops around it."""
    loop = op.parent_op()
    return [*turns_of(loop), loop.var] if isinstance(loop, ForOp) else []


def at_most(size: Dim, launch: LaunchOp) -> Dim:
    """One of a kernel's sizes in the program's symbols, in the first turn. No other is larger."""
    return rebuild(rebuild(size, launch.given), dict.fromkeys(turns_of(launch), 0))


@irdl_op_definition
class PrologueOp(Op):
    """Work on weights alone. It is skipped while the caller has the tensors that are `kept`."""

    name = "flow.prologue"
    body = region_def("single_block")
    traits = traits_def(NoTerminator())


@irdl_op_definition
class MarkOp(Op):
    """Notes the time, with its `number` and the `operations` and `bytes` since the last one."""

    name = "flow.mark"

    @property
    def words(self) -> list[Dim]:
        return [self.setting(key) for key in ("number", "operations", "bytes")]


Flow = Dialect(
    "flow",
    [
        *(IfOp, WhileOp, DefineOp, ReadOp, WriteOp, VariableOp, MoveOp),
        *(HostOp, ForOp, PrologueOp, MarkOp),
    ],
)

"""Control flow, and sizes that come from data.

A region takes all that it uses as arguments, and ends in a `prim.yield`. An op's `defines` lists
the late symbols to which it gives a value. Each stands alone in the type of one of its results or
of its region's arguments, and has the size of the tensor that comes there.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from typing import ClassVar

from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.traits import IsolatedFromAbove

from oarlock.dialects import sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.kernel import expect, type_is_index
from oarlock.dialects.prim.gradients import YieldOp
from oarlock.dialects.sizes import Dim
from oarlock.dialects.syntax import Op, Spec, TensorType, spec_of

FLAG = TensorType(Spec(DType.BOOL, ()))


class Defining(Op):
    @property
    def defines(self) -> list[str]:
        return list(map(str, self.setting("defines", ())))


@irdl_op_definition
class SizeOp(Defining):
    """Makes a late symbol of each element. A `check` must keep them from being negative."""

    name = "prim.size"
    counts = operand_def(TensorType)

    def verify_(self) -> None:
        spec = spec_of(self.counts)
        expect(spec.dtype is DType.INT64, "takes int64")
        expect(spec.numel == len(self.defines), "defines a symbol for each element")


@irdl_op_definition
class AssertOp(Op):
    """Fails the run here, unless the relation `holds`, which is a pair like a guard's.

    It reports as `prim.check` does, but its `message` has a `{0}`, `{1}`, ... for its `sizes`.
    """

    name = "prim.assert"

    def verify_(self) -> None:
        relation, size = self.setting("holds", (None, None))
        known = relation in ("zero", "nonzero", "nonnegative") and type_is_index(size)
        expect(known, "needs a relation")
        expect({"error", "message", "sizes", "call"} <= set(self.settings), "needs its report")


class Control(Defining):
    """An op with regions. They take its operands, but for a leading flag."""

    FLAGS: ClassVar[int] = 0  # leading operands that no region takes

    @property
    def passed(self) -> Sequence[SSAValue]:
        return self.operands[self.FLAGS :]

    def _verify_fit(self, declared: Iterable[Attribute], values: Iterable[SSAValue]) -> None:
        declared, values = list(declared), list(values)
        expect(len(declared) == len(values), "passes on as many values as it declares")
        bound = bindings(declared, values, self.defines)
        for type, value in zip(declared, values, strict=True):
            assert isinstance(type, TensorType)
            wanted = Spec(type.data.dtype, sizes.substitute(type.data.shape, bound))
            expect(wanted == spec_of(value), f"passes {spec_of(value)} for {type.data}")


def yielded(block: Block) -> Sequence[SSAValue]:
    assert isinstance(block.last_op, YieldOp)
    return block.last_op.operands


def bindings(
    declared: Iterable[Attribute], values: Iterable[SSAValue], names: Container[str]
) -> dict[str, Dim]:
    """The sizes that `values` have where these symbols stand in the `declared` types."""
    found = {}
    for type, value in zip(declared, values, strict=False):
        assert isinstance(type, TensorType)
        for size, actual in zip(type.data.shape, spec_of(value).shape, strict=False):
            if (name := sizes.name_of(size)) and name in names:
                found[name] = actual
    return found


@irdl_op_definition
class IfOp(Control):
    """Runs its first region if the flag is true, and else its second."""

    name = "prim.if"
    values = var_operand_def(TensorType)
    outputs = var_result_def(TensorType)
    if_true = region_def("single_block")
    if_false = region_def("single_block")
    traits = traits_def(IsolatedFromAbove())

    FLAGS: ClassVar[int] = 1

    def verify_(self) -> None:
        expect(self.operand_types[:1] == (FLAG,), "starts with a flag")
        for region in self.regions:
            self._verify_fit(region.block.arg_types, self.passed)
            self._verify_fit(self.result_types, yielded(region.block))


class Loop(Control):
    """It passes its first `carries` values to the first turn, and each turn's to the next."""

    values = var_operand_def(TensorType)
    outputs = var_result_def(TensorType)
    body = region_def("single_block")

    @property
    def block(self) -> Block:
        return self.regions[0].block

    @property
    def carries(self) -> int:
        return self.setting("carries")

    @property
    def following(self) -> Sequence[SSAValue]:
        """What a turn carries to the next."""
        return yielded(self.block)[self.FLAGS : self.FLAGS + self.carries]


@irdl_op_definition
class WhileOp(Loop):
    """Takes turns while the flag is true. A turn yields the next flag before what it carries.

    The carried values may change their sizes. Afterwards the symbol `turns` is their number.
    """

    name = "prim.while"
    traits = traits_def(IsolatedFromAbove())

    FLAGS: ClassVar[int] = 1

    def verify_(self) -> None:
        flags = self.operand_types[:1], tuple(x.type for x in yielded(self.block)[:1])
        expect(flags == ((FLAG,), (FLAG,)), "takes and yields a flag first")
        expect(sizes.name_of(self.setting("turns")), "needs a symbol for its turns")
        self._verify_fit(self.block.arg_types, self.passed)
        self._verify_fit(self.block.arg_types[: self.carries], yielded(self.block)[1:])
        self._verify_fit(self.result_types, self.following)


@irdl_op_definition
class ScanOp(Loop):
    """Takes `length` turns, from the last to the first if it is `reverse`.

    Each turn gets one slice of the `sliced` operands that follow the carried ones. What it yields
    beyond those is stacked. The symbol `turn` is kept free for the position.
    """

    name = "prim.scan"
    traits = traits_def(IsolatedFromAbove())

    @property
    def sliced(self) -> range:
        return range(self.carries, self.carries + self.setting("sliced"))

    def verify_(self) -> None:
        def stacked(value: SSAValue) -> TensorType:
            spec = spec_of(value)
            return TensorType(Spec(spec.dtype, (self.setting("length"), *spec.shape)))

        taken = [stacked(x) if x.index in self.sliced else x.type for x in self.block.args]
        self._verify_fit(taken, self.operands)
        self._verify_fit(self.block.arg_types[: self.carries], self.following)
        stacks = map(stacked, yielded(self.block)[self.carries :])
        given = (*self.operand_types[: self.carries], *stacks)
        expect(given == tuple(self.result_types), "gives what it carries, then its stacks")


def defined_by(op: Operation) -> list[str]:
    """The late symbols that the op itself defines."""
    if not isinstance(op, Defining):
        return []
    counters = (op.setting(key) for key in ("turn", "turns"))
    return op.defines + [str(counter) for counter in counters if counter is not None]

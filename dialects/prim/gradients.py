"""The ops that ask for a gradient or state one. `autodiff` replaces them all."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Self

from xdsl.ir import Block, Region, SSAValue
from xdsl.irdl import irdl_op_definition, region_def, traits_def, var_operand_def, var_result_def
from xdsl.traits import IsTerminator, Pure

from oarlock.dialects import guards
from oarlock.dialects.builder import building, insert
from oarlock.dialects.kernel import expect
from oarlock.dialects.prim.base import Value
from oarlock.dialects.syntax import Op, TensorType


class Gradient(Op):
    """The gradient of `targets`, weighted by `seeds`, with respect to each of `inputs`.

    Nothing flows on through `stops`. `saved` is empty, or holds the targets' values from an
    earlier run, which the gradient uses instead of computing them again. The operands are these
    five groups in order, and `groups` gives their lengths.
    """

    values = var_operand_def(TensorType)
    gradients = var_result_def(TensorType)
    traits = traits_def(Pure())

    @classmethod
    def of(cls, *groups: Sequence[SSAValue]) -> Self:
        """Takes targets, seeds, inputs, stops and saved."""
        operands = [value for group in groups for value in group]
        return cls.make(operands, [x.type for x in groups[2]], groups=tuple(map(len, groups)))

    def groups(self) -> list[list[SSAValue]]:
        operands = iter(self.operands)
        return [[next(operands) for _ in range(length)] for length in self.setting("groups")]

    def verify_(self) -> None:
        lengths = self.setting("groups", ())
        expect(len(lengths) == 5 and sum(lengths) == len(self.operands), "needs five groups")
        targets, seeds, inputs, _, saved = self.groups()
        expect(len(seeds) == len(targets), "needs a seed for each target")
        expect(len(saved) in (0, len(targets)), "saves every target or none")
        expect([x.type for x in inputs] == list(self.result_types), "gives its inputs' types")


@irdl_op_definition
class GradOp(Gradient):
    """The gradient of targets, weighted by seeds, by each input. `autodiff` replaces it."""

    name = "prim.grad"

    def verify_(self) -> None:
        super().verify_()
        targets, seeds, *_ = self.groups()
        expect([x.type for x in seeds] == [x.type for x in targets], "seeds match their targets")


@irdl_op_definition
class YieldOp(Op):
    """Ends a region, with the values that it gives."""

    name = "prim.yield"
    values = var_operand_def(TensorType)
    traits = traits_def(IsTerminator())


@irdl_op_definition
class WithGradientOp(Op):
    """Passes its first operands on, and states their gradient with respect to the others.

    The region takes the results' gradients, then the results, and yields one gradient for each
    of those other operands. It is ordinary IR, so it can be differentiated in its turn.
    """

    name = "prim.with_gradient"
    values = var_operand_def(TensorType)
    outputs = var_result_def(TensorType)
    body = region_def("single_block")
    traits = traits_def(Pure())

    @property
    def inputs(self) -> Sequence[SSAValue]:
        return self.values[len(self.outputs) :]

    def verify_(self) -> None:
        types, end = tuple(self.result_types), self.body.block.last_op
        expect(self.operand_types[: len(types)] == types, "passes its first operands on")
        expect(tuple(self.body.block.arg_types) == types * 2, "takes gradients, then results")
        yields = isinstance(end, YieldOp) and end.operand_types == self.operand_types[len(types) :]
        expect(yields, "yields a gradient of each input's type")


def with_gradients(
    results: Sequence[Value], inputs: Sequence[Value], vjp: Callable[..., Sequence[Value]]
) -> list[Value]:
    """`results` again, with `vjp(*their gradients, *results)` as the gradients of `inputs`."""
    types = [result.ssa.type for result in results]
    body = Block(arg_types=types * 2)
    with building(body), guards.region():
        insert(YieldOp.make([gradient.ssa for gradient in vjp(*map(Value, body.args))]))
    op = WithGradientOp.make([x.ssa for x in (*results, *inputs)], types, [Region(body)])
    return [Value(result) for result in insert(op).results]


def with_gradient(y: Value, x: Value, vjp: Callable[[Value, Value], Value]) -> Value:
    """`y` again, with `vjp(g, y)` as the gradient of `x`."""
    return with_gradients([y], [x], lambda g, y: [vjp(g, y)])[0]

"""The `pd` dialect: a program as it was recorded, with one op for each Paddle call.

%y = pd.call @normalize(x=%x, p=2, axis=1) : f32[-1, 4]
"""

from __future__ import annotations

from typing import Any, Self

from xdsl.ir import Dialect, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, region_def, var_operand_def, var_result_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from oarlock.dialects import syntax
from oarlock.dialects.kernel import expect
from oarlock.dialects.prim.gradients import Gradient
from oarlock.dialects.sizes import Size, symbol
from oarlock.dialects.syntax import Op, TensorType


def placeholder(position: int) -> Size:
    """What stands in a call's arguments for its operand at `position`."""
    return symbol(f"operand{position}")


def bind(argument: Any, operands: Any) -> Any:
    """An argument with `operands` where its placeholders are."""
    if isinstance(argument, tuple):
        return tuple(bind(item, operands) for item in argument)
    if isinstance(argument, Size):
        return operands[int(str(argument).removeprefix("operand"))]
    return argument


@irdl_op_definition
class CallOp(Op):
    """A call of the Paddle function `callee`. `arguments` holds pairs of a name and a value."""

    name = "pd.call"
    inputs = var_operand_def(TensorType)
    outputs = var_result_def(TensorType)

    def verify_(self) -> None:
        expect(isinstance(self.setting("callee"), str), "needs a callee")
        try:
            bind(self.setting("arguments"), self.inputs)
        except (IndexError, ValueError):
            expect(False, "an argument is neither a value nor an operand")

    def print(self, printer: Printer) -> None:
        def print_argument(value: Any) -> None:
            if isinstance(value, SSAValue):
                printer.print_operand(value)
            elif isinstance(value, tuple):
                with printer.in_square_brackets():
                    printer.print_list(value, print_argument)
            else:
                syntax.print_value(printer, value)

        def print_pair(pair: tuple[str, Any]) -> None:
            printer.print_string(f"{pair[0]}=")
            print_argument(pair[1])

        printer.print_string(" ")
        printer.print_symbol_name(self.setting("callee"))
        with printer.in_parens():
            printer.print_list(bind(self.setting("arguments"), self.inputs), print_pair)
        syntax.print_types(printer, self.result_types)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands: list[SSAValue] = []

        def parse_argument() -> Any:
            if (name := parser.parse_optional_unresolved_operand()) is not None:
                operands.append(syntax.resolve(parser, name))
                return placeholder(len(operands) - 1)
            square = parser.Delimiter.SQUARE
            items = parser.parse_optional_comma_separated_list(square, parse_argument)
            return syntax.parse_value(parser) if items is None else tuple(items)

        def parse_pair() -> tuple[str, Any]:
            name = parser.parse_identifier()
            parser.parse_punctuation("=")
            return name, parse_argument()

        callee = parser.parse_symbol_name().data
        arguments = tuple(parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_pair))
        return cls.make(operands, syntax.parse_types(parser), callee=callee, arguments=arguments)


@irdl_op_definition
class ExampleOp(Op):
    """What an argument is called, and what came for it first: its `shape`, and perhaps `values`.

    Examples answer the questions that the program asks about unknown sizes and fed axes.
    Two roles let a Python number change from call to call without a new compile: a "number"
    comes as a 0-d tensor, and a "size" as the first size of an empty one.
    """

    name = "pd.example"
    argument = operand_def(TensorType)

    def verify_(self) -> None:
        declared = syntax.spec_of(self.argument).shape
        shape = self.setting("shape", declared)
        fits = len(shape) == len(declared)
        expect(fits and all(d in (-1, s) for d, s in zip(declared, shape, strict=True)), "misfits")


@irdl_op_definition
class CaseOp(Op):
    """The program is compiled ahead, for the `Case` that has these `relations` and `shortcut`."""

    name = "pd.case"


@irdl_op_definition
class GradOp(Gradient):
    """A gradient that the user has asked for. `prim.grad` explains its operands."""

    name = "pd.grad"


@irdl_op_definition
class IfOp(Op):
    """What its first region yields if `flag`, which has one element, is true; else its second."""

    name = "pd.if"
    flag = operand_def(TensorType)
    outputs = var_result_def(TensorType)
    if_true = region_def("single_block")
    if_false = region_def("single_block")


@irdl_op_definition
class WhileOp(Op):
    """While `flag` is true, the region takes the carries, and yields the next flag and carries."""

    name = "pd.while"
    flag = operand_def(TensorType)
    carries = var_operand_def(TensorType)
    outputs = var_result_def(TensorType)
    body = region_def("single_block")


Pd = Dialect("pd", [CallOp, CaseOp, ExampleOp, GradOp, IfOp, WhileOp])

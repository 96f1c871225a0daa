"""The `loop` dialect: what a schedule makes of a kernel.

Loop variables are symbols, as sizes are, so every bound and index stays a formula that passes
can take strides of. `scf` and `affine` cannot say `n*d0 + d1` that way.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Self

from xdsl.dialects.builtin import i1, i64
from xdsl.ir import Block, Dialect, Operation, Region
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    region_def,
    result_def,
    traits_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import NoTerminator, Pure

from oarlock.dialects import syntax
from oarlock.dialects.kernel import COMBINERS, Access, BufferType, expect, type_is_index, yielded
from oarlock.dialects.sizes import Dim
from oarlock.dialects.syntax import Op


@irdl_op_definition
class ForOp(Op):
    """`loop.for i = start to stop step n`. Each result combines what the turns yield.

    `combine`: how, for each result.
    `parallel`: the turns are independent, and the loop belongs to a kernel's outermost nest.
    `lanes`: the schedule wants `vectorize` to run this many turns at once.
    `tasks`: the turns are handed to the thread pool.
    `blocked`: its sums are short enough as they are.
    """

    name = "loop.for"
    outputs = var_result_def()
    body = region_def("single_block")
    traits = traits_def(NoTerminator())

    @classmethod
    def over(cls, var: str, start: Dim, stop: Dim, body: Block, step: int = 1, **more: Any) -> Self:
        types = [value.type for value in yielded(body)]
        more = {key: value for key, value in more.items() if value}
        return cls.make(
            (), types, [Region(body)], var=var, start=start, stop=stop, step=step, **more
        )

    @property
    def block(self) -> Block:
        return self.body.block

    @property
    def var(self) -> str:
        return self.setting("var")

    @property
    def start(self) -> Dim:
        return self.setting("start")

    @property
    def stop(self) -> Dim:
        return self.setting("stop")

    @property
    def step(self) -> int:
        return self.setting("step")

    @property
    def combine(self) -> tuple[str, ...]:
        return self.setting("combine", ())

    def verify_(self) -> None:
        expect(type_is_index(self.start) and type_is_index(self.stop), "needs bounds")
        expect(isinstance(self.step, int) and self.step > 0, "needs a positive step")
        expect(len(self.combine) == len(self.outputs), "needs a way to combine each result")
        expect(len(yielded(self.block)) == len(self.outputs), "yields a value for each result")
        expect(set(self.combine) <= set(COMBINERS), f"combines by one of {list(COMBINERS)}")

    def print(self, printer: Printer) -> None:
        settings = self.settings
        var, start, stop, step = (settings.pop(key) for key in ("var", "start", "stop", "step"))
        printer.print_string(f" {var} = {start} to {stop}" + (f" step {step}" if step != 1 else ""))
        syntax.print_settings(printer, settings)
        syntax.print_types(printer, self.result_types)
        printer.print_string(" ")
        printer.print_region(self.body)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        var = parser.parse_identifier()
        parser.parse_punctuation("=")
        start = syntax.parse_formula(parser)
        parser.parse_keyword("to")
        stop = syntax.parse_formula(parser)
        step = parser.parse_integer() if parser.parse_optional_keyword("step") else 1
        settings = dict(var=var, start=start, stop=stop, step=step, **syntax.parse_settings(parser))
        types, body = syntax.parse_types(parser), parser.parse_region()
        return cls.make((), types, [body if body.blocks else Region(Block())], **settings)


def loops_in(root: Operation) -> Iterator[ForOp]:
    """Inner loops come first, and the caller may replace each as it comes."""
    return iter([op for op in root.walk(region_first=True) if isinstance(op, ForOp)])


@irdl_op_definition
class IfOp(Op):
    """Runs its body where the condition holds. All lanes of a vector share the condition."""

    name = "loop.if"
    condition = operand_def(i1)
    body = region_def("single_block")
    traits = traits_def(NoTerminator())


@irdl_op_definition
class LetOp(Op):
    """`loop.let name=formula` names a size, which is not negative, for the rest of the block.

    With an operand, the size is that value, and the formula is only its bound.
    """

    name = "loop.let"
    value = opt_operand_def(i64)

    def verify_(self) -> None:
        expect(all(map(type_is_index, self.settings.values())), "names sizes")


def tasks_of(block: Block) -> ForOp | None:
    """A kernel's loop over tasks. Only `loop.let` may come before it."""
    last = block.last_op
    return last if isinstance(last, ForOp) and last.setting("tasks") else None


@irdl_op_definition
class ScratchOp(Op):
    """Memory for `size` elements that belongs to the running thread.

    A `cell` is one value, which loops carry in a register. What a `loop.if` stores in it must not
    be used after that.
    """

    name = "loop.scratch"
    result = result_def(BufferType)

    def verify_(self) -> None:
        expect(type_is_index(self.setting("size")), "needs a size")


@irdl_op_definition
class PrefetchOp(Access):
    """Asks for `lanes` elements to be brought near. The index may lie outside the buffer."""

    name = "loop.prefetch"
    buffer = operand_def(BufferType)


@irdl_op_definition
class MaskOp(Op):
    """True in the first `count` lanes."""

    name = "loop.mask"
    result = result_def()
    traits = traits_def(Pure())


@irdl_op_definition
class TransposeOp(Op):
    """Copies a block of `rows` by `columns`, at most `side` each, turning rows into columns.

    Element (r, c) goes from `source[at + r*stride + c]` to `target[to + c*pitch + r]`.
    The target has room for the whole square, and its excess is overwritten.
    """

    name = "loop.transpose"
    source = operand_def(BufferType)
    target = operand_def(BufferType)

    def verify_(self) -> None:
        needed = {"at", "stride", "to", "pitch", "rows", "columns", "side"}
        expect(set(self.settings) == needed, f"needs {sorted(needed)}")
        expect(self.source.type == self.target.type, "copies between buffers of one type")


Loop = Dialect("loop", [ForOp, IfOp, LetOp, ScratchOp, PrefetchOp, MaskOp, TransposeOp])

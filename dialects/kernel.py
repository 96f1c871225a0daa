"""The `kernel` dialect: fused kernels, and the program that launches them.

A kernel is an index space with a scalar body. The body is the same for every target, and says
nothing about loops: each value simply varies along the axes that it depends on.

    kernel.func @softmax(%x: !kernel.buffer<f32>, %y: ...) parallel=[[d0, n]] row=[[d1, 8]] {
      %0 = kernel.load %x[8*d0 + d1] : f32
      %1 = kernel.reduce %0 combine="max" over=[d1] : f32
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, Self

from xdsl.dialects.builtin import ModuleOp, VectorType, i1, i64
from xdsl.ir import Attribute, Block, Data, Dialect, Region, SSAValue, TypeAttribute
from xdsl.irdl import (
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove, IsTerminator, NoTerminator, Pure
from xdsl.utils.exceptions import VerifyException

from oarlock.dialects import sizes, syntax
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Dim
from oarlock.dialects.syntax import Op, TensorType

# The scalar operation of each kind of reduction.
COMBINERS = {"sum": "add", "prod": "mul", "max": "max", "min": "min"}


def identity(combine: str, dtype: DType) -> Any:
    """What a reduction of nothing gives."""
    least, greatest = dtype.limits
    return {"sum": 0, "prod": 1, "max": least, "min": greatest}[combine]


def element_of(type: Attribute) -> Attribute:
    return type.element_type if isinstance(type, VectorType) else type


def expect(condition: object, complaint: str) -> None:
    if not condition:
        raise VerifyException(complaint)


@irdl_attr_definition
class BufferType(Data[Attribute], TypeAttribute):
    """Flat memory with elements of one type."""

    name = "kernel.buffer"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Attribute:
        with parser.in_angle_brackets():
            return parser.parse_type()

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_attribute(self.data)


@irdl_op_definition
class FuncOp(Op):
    """A kernel. Until it has loops, three settings list its axes with their extents.

    `parallel`: axes whose points are independent.
    `serial`: axes that column reductions run over. Their results are stored and not used again.
    `row`: axes that row reductions run over. The kernel may use those results along the row.

    An extent may depend on the axes before it, which is how the last chunk comes out shorter.
    """

    name = "kernel.func"
    body = region_def("single_block")
    traits = traits_def(NoTerminator(), IsolatedFromAbove())

    GROUPS: ClassVar = ("parallel", "serial", "row")

    @property
    def block(self) -> Block:
        return self.body.block

    def axes(self, *groups: str) -> dict[str, Dim]:
        pairs = [pair for group in groups or self.GROUPS for pair in self.setting(group, ())]
        return {str(axis): extent for axis, extent in pairs}

    @classmethod
    def define(cls, name: str, block: Block, **groups: dict[str, Dim]) -> Self:
        settings = {
            group: tuple((sizes.symbol(axis), extent) for axis, extent in axes.items())
            for group, axes in groups.items()
            if axes
        }
        return cls.make((), (), [Region(block)], name=name, **settings)

    def verify_(self) -> None:
        name = self.setting("name", "")  # which becomes a symbol in LLVM IR and in PTX
        expect(name.isascii() and name.isidentifier(), "its name is of letters, digits and _")
        expect(all(isinstance(a.type, BufferType) for a in self.block.args), "takes only buffers")
        reducible = [set(self.axes("row")), set(self.axes("serial"))]
        for op in self.block.ops:
            if isinstance(op, ReduceOp):
                expect(op.over in reducible, "a reduction runs over the row or the serial axes")

    def print(self, printer: Printer) -> None:
        settings = self.settings
        printer.print_string(" ")
        printer.print_symbol_name(settings.pop("name"))
        with printer.in_parens():
            printer.print_list(self.block.args, printer.print_block_argument)
        syntax.print_settings(printer, settings)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name = parser.parse_symbol_name().data
        args = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parser.parse_argument)
        settings = syntax.parse_settings(parser)
        return cls.make((), (), [parser.parse_region(args)], name=name, **settings)


def kernels(module: ModuleOp) -> list[FuncOp]:
    return [op for op in module.ops if isinstance(op, FuncOp)]


def free_symbols(func: FuncOp) -> frozenset[str]:
    """The sizes that a kernel takes from its program or its launch."""
    ops = [op for op in func.walk() if isinstance(op, Op)]
    used = sizes.symbols(*(x for op in ops for x in op.settings.values()), *func.axes().values())
    named = (name for op in ops if op.name == "loop.let" for name in op.settings)
    return used - {*func.axes(), *(op.setting("var") for op in ops), *named}


class Access(Op):
    """A load or a store at `%buffer[at + %offset]`, where the offset comes from data.

    On vectors, lane `k` is `k*stride` elements further, and only `count` lanes are touched.
    """

    LEADING: ClassVar[int] = 0  # operands before the buffer

    @property
    def at(self) -> Dim:
        return self.setting("at")

    def check_element(self, type: Attribute) -> None:
        buffer = self.operands[self.LEADING].type
        assert isinstance(buffer, BufferType)
        expect(element_of(type) == buffer.data, "has the buffer's element type")
        expect(type_is_index(self.at), "needs an index")

    def print(self, printer: Printer) -> None:
        settings = self.settings
        printer.print_string(" ")
        printer.print_list(self.operands[: self.LEADING + 1], printer.print_operand)
        printer.print_string(f"[{settings.pop('at')}")
        for offset in self.operands[self.LEADING + 1 :]:
            printer.print_string(", ")
            printer.print_operand(offset)
        printer.print_string("]")
        syntax.print_settings(printer, settings)
        syntax.print_types(printer, self.result_types)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands = syntax.parse_operands(parser)
        with parser.in_square_brackets():
            at = syntax.parse_formula(parser)
            if parser.parse_optional_punctuation(","):
                operands += syntax.parse_operands(parser)
        settings = syntax.parse_settings(parser)
        return cls.make(operands, syntax.parse_types(parser), at=at, **settings)


def type_is_index(value: object) -> bool:
    return type(value) in (int, sizes.Size)


@irdl_op_definition
class LoadOp(Access):
    """With `panels`, a product's columns lie in panels that wide, and the index is the first's."""

    name = "kernel.load"
    buffer = operand_def(BufferType)
    offset = opt_operand_def()
    result = result_def()

    def verify_(self) -> None:
        self.check_element(self.result.type)


@irdl_op_definition
class StoreOp(Access):
    """With `combine`, such as "sum", it adds to what is there, in the order of the row axes."""

    name = "kernel.store"
    value = operand_def()
    buffer = operand_def(BufferType)
    offset = opt_operand_def()

    LEADING: ClassVar[int] = 1

    def verify_(self) -> None:
        self.check_element(self.value.type)


@irdl_op_definition
class IndexOp(Op):
    """The value of the formula `at`, over axes and sizes."""

    name = "kernel.index"
    result = result_def()
    traits = traits_def(Pure())

    def verify_(self) -> None:
        expect(element_of(self.result.type) == i64, "gives i64")
        expect(type_is_index(self.setting("at")), "needs an index")


@irdl_op_definition
class ReduceOp(Op):
    """Combines a value along the axes `over`, in any order. Integers count as signed."""

    name = "kernel.reduce"
    value = operand_def()
    result = result_def()
    traits = traits_def(Pure())

    @property
    def over(self) -> frozenset[str]:
        return sizes.symbols(*self.setting("over"))

    def verify_(self) -> None:
        expect(self.setting("combine") in COMBINERS, f"combines by one of {list(COMBINERS)}")
        expect(self.value.type == self.result.type, "keeps its operand's type")


@irdl_op_definition
class CompareOp(Op):
    """`arith.cmpf` or `arith.cmpi` by the same `predicate`. xDSL's own take no vectors."""

    name = "kernel.compare"
    left = operand_def()
    right = operand_def()
    result = result_def()
    traits = traits_def(Pure())

    def verify_(self) -> None:
        known = ("eq", "ne", "slt", "sle", "ult", "ule", "oeq", "une", "olt", "ole")
        expect(self.setting("predicate") in known, f"compares by one of {known}")
        expect(self.left.type == self.right.type, "compares values of one type")
        expect(element_of(self.result.type) == i1, "gives i1")


@irdl_op_definition
class ConvertOp(Op):
    """Converts `by` an instruction of LLVM's. Most of xDSL's conversions take no vectors."""

    name = "kernel.convert"
    value = operand_def()
    result = result_def()
    traits = traits_def(Pure())

    def verify_(self) -> None:
        known = ("fpext", "fptrunc", "fptosi", "sitofp", "uitofp", "sext", "zext", "trunc")
        expect(self.setting("by") in (*known, "bitcast"), f"converts by bitcast or one of {known}")


@irdl_op_definition
class SelectOp(Op):
    """`arith.select`, lane by lane. xDSL's own takes a single condition."""

    name = "kernel.select"
    condition = operand_def()
    if_true = operand_def()
    if_false = operand_def()
    result = result_def()
    traits = traits_def(Pure())

    def verify_(self) -> None:
        expect(element_of(self.condition.type) == i1, "needs i1")
        expect(self.if_true.type == self.if_false.type == self.result.type, "keeps one type")


@irdl_op_definition
class MathOp(Op):
    """A call of the math routine `routine`, which takes any other settings as keywords."""

    name = "kernel.math"
    inputs = var_operand_def()
    result = result_def()
    traits = traits_def(Pure())

    def verify_(self) -> None:
        expect(set(self.operand_types) == {self.result.type}, "keeps its operands' type")


@irdl_op_definition
class CheckOp(Op):
    """Where `ok` is false, the run ends after this kernel with `message` about `value`."""

    name = "kernel.check"
    ok = operand_def()
    value = operand_def()

    def verify_(self) -> None:
        expect(element_of(self.ok.type) == i1, "takes a condition")


@irdl_op_definition
class YieldOp(Op):
    """Ends a region, with the values that it gives."""

    name = "kernel.yield"
    values = var_operand_def()
    traits = traits_def(IsTerminator())

    def verify_(self) -> None:
        parent = self.parent_op()
        expect(parent and parent.result_types == self.operand_types, "yields its parent's types")


def yielded(block: Block) -> Sequence[SSAValue]:
    return block.last_op.operands if isinstance(block.last_op, YieldOp) else ()


@irdl_op_definition
class RarelyOp(Op):
    """The body's values where the condition holds, and the usual ones elsewhere.

    The body runs only if some lane needs it.
    """

    name = "kernel.rarely"
    condition = operand_def()
    usual = var_operand_def()
    outputs = var_result_def()
    body = region_def("single_block")
    traits = traits_def(Pure())


@irdl_op_definition
class AllocOp(Op):
    """Memory for a tensor. Unless the caller has it, `plan-memory` gives it an arena `offset`.

    If it is moved or has a late size, it gets a `cell` instead, in which the run makes room here.
    If a prologue fills it for later runs, its offset in their common memory is `kept`.
    """

    name = "kernel.alloc"
    result = result_def(TensorType)


@irdl_op_definition
class LaunchOp(Op):
    """Runs `kernel` on these tensors, of which it writes the last `writes`.

    `given`: symbols that the kernel uses beside the program's own, each with its value.
    `when`: a relation, as a guard has, and a size. The launch is skipped unless that holds.
    """

    name = "kernel.launch"
    buffers = var_operand_def(TensorType)

    @property
    def read(self) -> Sequence[SSAValue]:
        return self.buffers[: len(self.buffers) - self.setting("writes")]

    @property
    def written(self) -> Sequence[SSAValue]:
        return self.buffers[len(self.buffers) - self.setting("writes") :]

    @property
    def given(self) -> dict[str, Dim]:
        return {str(name): size for name, size in self.setting("given", ())}

    @property
    def is_in_place(self) -> bool:
        return not set(self.read).isdisjoint(self.written)

    def give(self, values: dict[str, Dim]) -> None:
        """Adds to `given`. The values may use the symbols that are given already."""
        given = self.given | {name: sizes.rebuild(x, self.given) for name, x in values.items()}
        if given:
            self.set(given=tuple((sizes.symbol(name), size) for name, size in given.items()))

    def verify_(self) -> None:
        expect(self.setting("writes") in range(len(self.buffers) + 1), "needs `writes`")
        expect(isinstance(self.setting("kernel"), str), "needs `kernel`")


def launches_by_kernel(module: ModuleOp) -> dict[str, list[LaunchOp]]:
    found: dict[str, list[LaunchOp]] = {func.setting("name"): [] for func in kernels(module)}
    for op in (op for x in module.ops if not isinstance(x, FuncOp) for op in x.walk()):
        if isinstance(op, LaunchOp):
            found[op.setting("kernel")].append(op)
    return found


Kernel = Dialect(
    "kernel",
    [
        FuncOp,
        LoadOp,
        StoreOp,
        IndexOp,
        ReduceOp,
        CompareOp,
        ConvertOp,
        SelectOp,
        MathOp,
        CheckOp,
        YieldOp,
        RarelyOp,
        AllocOp,
        LaunchOp,
    ],
    [BufferType],
)

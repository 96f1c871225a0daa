"""The `ordered` dialect: what a kernel does that depends on the order of a row."""

from __future__ import annotations

from typing import ClassVar

from xdsl.dialects.builtin import i64
from xdsl.ir import Dialect
from xdsl.irdl import irdl_op_definition, operand_def, opt_operand_def, result_def, var_operand_def

from oarlock.dialects.kernel import Access, BufferType, element_of, expect, type_is_index
from oarlock.dialects.syntax import Op


@irdl_op_definition
class AccumulateOp(Op):
    """The running total along the row axes, `by` the rule of that cumulative primitive."""

    name = "ordered.accumulate"
    values = var_operand_def()
    result = result_def()

    def verify_(self) -> None:
        expect(isinstance(self.setting("by"), str), "needs `by`")
        expect(set(self.operand_types) == {self.result.type}, "keeps its operands' type")


@irdl_op_definition
class SortOp(Op):
    """Stores the positions of the row's `count` least keys in `result`, from `at` on.

    Keys are signed integers, and ties keep their order. `keys` and `positions` are for its own
    use, and have room for twice each row.
    """

    name = "ordered.sort"
    key = operand_def()
    result = operand_def(BufferType)
    keys = operand_def(BufferType)
    positions = operand_def(BufferType)

    def verify_(self) -> None:
        expect(all(type_is_index(self.setting(x)) for x in ("at", "count")), "needs its sizes")


@irdl_op_definition
class SearchOp(Access):
    """How many of the `length` sorted elements from its place on are less than the value.

    With `right`, how many are not greater. NaN is the greatest, and integers count as signed.
    """

    name = "ordered.search"
    value = operand_def()
    buffer = operand_def(BufferType)
    offset = opt_operand_def()
    result = result_def()

    LEADING: ClassVar[int] = 1

    def verify_(self) -> None:
        self.check_element(self.value.type)
        expect(type_is_index(self.setting("length")), "needs a length")
        expect(element_of(self.result.type) == i64, "gives i64")


Ordered = Dialect("ordered", [AccumulateOp, SortOp, SearchOp])

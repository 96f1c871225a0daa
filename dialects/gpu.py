"""The `gpu` dialect: how the threads of a block work together.

A kernel for a GPU is what one thread does. It has the setting `blocks`, and may use the symbols
`block` and `thread`. Every thread of a block must reach the same ops of this dialect.
"""

from __future__ import annotations

from xdsl.ir import Dialect, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, result_def

from oarlock.dialects import sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.kernel import COMBINERS, Access, BufferType, expect, type_is_index
from oarlock.dialects.scalar import dtype_of, lanes_of, type_of
from oarlock.dialects.syntax import Op

THREADS = 256  # in a block
WARP = 32
BLOCK, THREAD = sizes.symbol("block"), sizes.symbol("thread")


@irdl_op_definition
class SharedOp(Op):
    """Memory for `size` elements that the block shares. It starts with unknown contents."""

    name = "gpu.shared"
    result = result_def(BufferType)

    def verify_(self) -> None:
        expect(type(self.setting("size")) is int, "needs a known size")


@irdl_op_definition
class BarrierOp(Op):
    """Waits for the whole block. After it, each thread sees what the others stored before it."""

    name = "gpu.barrier"


@irdl_op_definition
class ShuffleOp(Op):
    """The value that the thread numbered `thread xor distance` has. Both are in one warp."""

    name = "gpu.shuffle"
    value = operand_def()
    result = result_def()

    def verify_(self) -> None:
        expect(self.setting("distance") in range(WARP), "needs a distance inside a warp")
        expect(self.value.type == self.result.type, "keeps its operand's type")


@irdl_op_definition
class ReduceOp(Op):
    """Combines the values of a team, and gives each member the result.

    A team is `members` threads that lie `stride` apart. Both are powers of two.
    """

    name = "gpu.reduce"
    value = operand_def()
    result = result_def()

    def verify_(self) -> None:
        expect(self.setting("combine") in COMBINERS, f"combines by one of {list(COMBINERS)}")
        shape = self.setting("members"), self.setting("stride")
        expect(all(map(type_is_index, shape)), "needs `members` and `stride`")
        expect(self.value.type == self.result.type, "keeps its operand's type")


def _is_halves(value: SSAValue, *lanes: int) -> bool:
    return dtype_of(value.type).is_half and lanes_of(value.type) in lanes


@irdl_op_definition
class LoadMatricesOp(Access):
    """A warp loads two or four matrices of 8 by 8 halves from shared memory.

    Thread `8*j + r` gives the place of row `r` of matrix `j`. Thread `4*g + t` gets the columns
    `2*t` and `2*t + 1` of row `g` of each matrix, or with `transposed`, of its transpose.
    """

    name = "gpu.load_matrices"
    buffer = operand_def(BufferType)
    result = result_def()

    def verify_(self) -> None:
        self.check_element(self.result.type)
        expect(_is_halves(self.result, 4, 8), "gives 4 or 8 halves")


@irdl_op_definition
class MmaOp(Op):
    """A warp adds a product of halves, 16 by 16 times 16 by 8, to its sums in float32.

    The factors are matrices as `gpu.load_matrices` gives them, with the terms as their columns.
    `left` has rows 0 to 7 and 8 to 15 of the first eight terms, and then of the others. `right`
    has the first eight terms and the others. `upper` and `lower` are rows 0 to 7 and 8 to 15.
    """

    name = "gpu.mma"
    left = operand_def()
    right = operand_def()
    upper = operand_def(type_of(DType.FLOAT32, 2))
    lower = operand_def(type_of(DType.FLOAT32, 2))
    new_upper = result_def(type_of(DType.FLOAT32, 2))
    new_lower = result_def(type_of(DType.FLOAT32, 2))

    def verify_(self) -> None:
        expect(_is_halves(self.left, 8) and _is_halves(self.right, 4), "takes 8 and 4 halves")
        expect(dtype_of(self.left.type) is dtype_of(self.right.type), "multiplies one type")


Gpu = Dialect("gpu", [SharedOp, BarrierOp, ShuffleOp, ReduceOp, LoadMatricesOp, MmaOp])

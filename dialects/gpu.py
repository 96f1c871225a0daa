"""The `gpu` dialect: how the threads of a block work together.

A kernel for a GPU is what one thread does. It has the setting `blocks`, and may use the symbols
`block` and `thread`. Every thread of a block must reach the same ops of this dialect.
"""

from __future__ import annotations

from xdsl.ir import Dialect
from xdsl.irdl import irdl_op_definition, operand_def, result_def

from oarlock.dialects import sizes
from oarlock.dialects.kernel import COMBINERS, BufferType, expect, type_is_index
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


Gpu = Dialect("gpu", [SharedOp, BarrierOp, ShuffleOp, ReduceOp])

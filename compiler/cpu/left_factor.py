"""Where a product's register tiles find the elements of the left factor."""

from __future__ import annotations

from contextlib import ExitStack

from xdsl.ir import SSAValue

from oarlock.compiler import nests
from oarlock.compiler.cpu.tiling import Blocks, Tiling, Values
from oarlock.dialects import kernel, sizes
from oarlock.dialects.sizes import Dim

_NEAR = 64  # elements from one term to the next that still share pages and miss few cache sets


class LeftFactor:
    """In place, unless it is transposed or converted: then each block is copied to scratch."""

    def __init__(self, tiling: Tiling, blocks: Blocks, values: Values, group: int) -> None:
        self.tiling, self.blocks, self.values = tiling, blocks, values
        indices = tiling.indices(tiling.left)
        self.m = tiling.m.merged(indices)
        steps = [sizes.stride(at, blocks.k.last) for at in indices]
        is_far = not all(isinstance(step, int) and abs(step) <= _NEAR for step in steps)
        self.is_transposed = is_far and all(sizes.stride(at, self.m.last) == 1 for at in indices)
        is_converted = set(steps) == {1} and not isinstance(tiling.left, kernel.LoadOp)
        self.copy: SSAValue | None = None
        self.pitch = -(-group // tiling.native) * tiling.native
        if self.is_transposed or is_converted:
            self.copy = nests.scratch(self.pitch * blocks.terms, tiling.element)

    def _place(self, row: Dim) -> Dim:
        term = self.blocks.term
        return term * self.pitch + row if self.is_transposed else row * self.blocks.terms + term

    def prepare(self, first: Dim, count: Dim) -> None:
        """For the current block, and these rows."""
        if self.copy is None:
            return
        tiling, row = self.tiling, sizes.symbol("m")
        with self.m.lines(first, count) as line, ExitStack() as loops:
            if self.is_transposed:
                loops.enter_context(self.blocks.loops())
                loops.enter_context(nests.loop("m", 0, line.count, lanes=tiling.native))
            else:
                loops.enter_context(nests.loop("m", 0, line.count))
                loops.enter_context(self.blocks.loops(lanes=tiling.native))
            index = line.at(row) | self.blocks.k.absorbed
            value = tiling.body.evaluate(tiling.left, self.values, index)
            nests.store(value, self.copy, self._place(line.offset + row))

    def element(self, first: Dim, row: Dim) -> SSAValue:
        """For the current term."""
        if self.copy is not None:
            return nests.load(self.copy, self._place(row))
        index = self.m.at(first + row) | self.blocks.k.absorbed
        return self.tiling.body.evaluate(self.tiling.left, self.values, index)

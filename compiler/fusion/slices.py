"""A GPU's way to run a chain: one slice of the queries after another, for all heads at once.

Each stage stays a kernel that the whole GPU shares, and only a slice of the scores exists.
"""

from __future__ import annotations

from collections.abc import Container
from dataclasses import replace

from oarlock.compiler.fusion.chains import Chain
from oarlock.compiler.fusion.cutting import Fit, fit
from oarlock.compiler.fusion.draft import Buffer, Draft
from oarlock.compiler.fusion.stages import TASK, Stages
from oarlock.dialects import sizes
from oarlock.dialects.sizes import Dim
from oarlock.dialects.syntax import Spec

_TILE = 128  # rows; a slice is a multiple of the tallest tile
_START, _LENGTH = "slice_start", "slice_length"


class Slices(Stages):
    """A slice has about `scores` elements of the chain's model, unless a tile's rows have more."""

    def __init__(self, chain: Chain, needed_outside: Container[Buffer], scores: int) -> None:
        *outer, count = self.levels = chain.levels
        heads = sizes.product(outer)
        fitting = scores // _TILE // (heads * chain.model[-1])
        self.block = sizes.minimum(sizes.maximum(fitting, 1) * _TILE, count)
        self.tasks, self.blocks, self.chunks = sizes.ceildiv(count, self.block), 1, 1
        start = sizes.symbol(TASK) * self.block
        self.given = {_START: start, _LENGTH: sizes.minimum(self.block, count - start)}
        self.own = {
            x: Buffer(Spec(x.spec.dtype, (heads * self.block * self._slab(x),)))
            for stage in chain.stages
            for x in stage.draft.written
            if x in chain.local and x not in needed_outside
        }
        self.before, self.after, self.inside = [], [], []
        for stage in chain.stages:
            found = fit(stage.draft, chain.levels, chain.local)
            assert found is not None
            if found.sums_over_rows:
                found = found._replace(draft=self._accumulating(stage, found.draft))
            self.inside.append(replace(stage, draft=self._for_a_block(found)))

    def _for_a_block(self, found: Fit) -> Draft:
        *outer, cut = (axis for axis, _ in found.axes)
        head = sizes.flatten(map(sizes.symbol, outer), self.levels[:-1])
        is_even = sizes.exact_quotient(self.levels[-1], self.block) is not None
        axes = found.draft.axes | {cut: self.block if is_even else sizes.symbol(_LENGTH)}

        def move(buffer: Buffer, at: Dim) -> tuple[Buffer, Dim]:
            if buffer not in self.own:
                return buffer, at
            within = sizes.rebuild(at, dict.fromkeys([*outer, _START], 0))
            return self.own[buffer], head * self.block * self._slab(buffer) + within

        return found.draft.reindex(axes, {cut: sizes.symbol(_START) + sizes.symbol(cut)}).moved(
            move
        )

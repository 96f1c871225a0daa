"""Turns a chain into loops over blocks of rows, and the drafts for one block.

for each task, which is a chunk of blocks at one point of the outer levels:
  for each block of the chunk:
    the stages
"""

from __future__ import annotations

from collections.abc import Container
from dataclasses import replace

from oarlock.compiler.cpu.machine import Machine
from oarlock.compiler.fusion import staging
from oarlock.compiler.fusion.chains import Chain
from oarlock.compiler.fusion.cutting import Fit, fit, slab
from oarlock.compiler.fusion.draft import Buffer, Draft, Store
from oarlock.compiler.fusion.groups import Group
from oarlock.compiler.fusion.nodes import binary, reduced_by
from oarlock.dialects import sizes
from oarlock.dialects.prim.arithmetic import AddOp
from oarlock.dialects.sizes import Dim
from oarlock.dialects.syntax import Spec

TASK, BLOCK = "turn0", "turn1"
_LEAST_ROWS = 48  # over which a product spreads the fetching of its right factor
_TASKS_PER_CORE = 4


class Stages:
    """`before` and `after` run outside the loops. `own` buffers hold one block, for one thread.

    `given` has the symbols that the stages use, in terms of the loops' own.
    """

    def __init__(self, chain: Chain, needed_outside: Container[Buffer], machine: Machine) -> None:
        fits = [fit(stage.draft, chain.levels, chain.local) for stage in chain.stages]
        written = dict.fromkeys(x for stage in chain.stages for x in stage.draft.written)
        private = [x for x in written if x in chain.local and x not in needed_outside]
        self.levels, self.block = _choose_block(chain, private, machine)
        *outer, count = self.levels
        blocks, others = sizes.ceildiv(count, self.block), sizes.product(outer)
        is_deepest = len(self.levels) == len(chain.levels)
        sums = [x is not None and x.sums_over_rows and is_deepest for x in fits]
        wanted = machine.cores * (1 if any(sums) else _TASKS_PER_CORE)  # each has its own sums
        chunks = sizes.minimum(sizes.ceildiv(wanted, others), blocks)
        per_chunk = sizes.ceildiv(blocks, chunks)
        self.chunks = sizes.ceildiv(blocks, per_chunk)
        self.tasks = others * self.chunks
        *position, chunk = sizes.unflatten(sizes.symbol(TASK), (*outer, self.chunks))
        is_even = sizes.exact_quotient(blocks, per_chunk) is not None
        self.blocks = per_chunk if is_even else sizes.minimum(per_chunk, blocks - chunk * per_chunk)
        first = (chunk * per_chunk + (0 if self.blocks == 1 else sizes.symbol(BLOCK))) * self.block
        self.given = {f"at{k}": at for k, at in enumerate([*position, first])} | {"part": chunk}

        self.own = {x: Buffer(Spec(x.spec.dtype, (self.block * self._slab(x),))) for x in private}
        self.before: list[Group] = []
        self.after: list[Group] = []
        self.inside = []
        for stage, found, adds_up in zip(chain.stages, fits, sums, strict=True):
            assert found is not None
            if adds_up:
                found = found._replace(draft=self._accumulating(stage, found.draft))
            self.inside.append(replace(stage, draft=self._for_a_block(found)))

    def _slab(self, buffer: Buffer) -> Dim:
        size = slab(buffer, self.levels)
        assert size is not None
        return size

    def _accumulating(self, stage: Group, draft: Draft) -> Draft:
        """Each chunk adds its blocks' sums up by itself. Their total gets the epilogue."""
        (total,) = draft.reductions
        kept = {axis: extent for axis, extent in draft.axes.items() if axis not in total.over}
        parts = Buffer(Spec(total.dtype, (self.chunks, *kept.values())))

        def place(chunk: Dim) -> tuple[Dim, ...]:
            return (0 if self.chunks == 1 else chunk, *map(sizes.symbol, kept))

        each = staging.loads(parts).element(place(sizes.symbol("parts")))
        summed = {} if self.chunks == 1 else {"parts": self.chunks}
        whole = reduced_by("sum", each, tuple(map(sizes.symbol, summed)), total.dtype)
        ending = draft.rewrite(lambda node: whole if node is total else node)
        self.before.append(replace(stage, draft=staging.zeros(parts)))
        self.after.append(replace(stage, draft=Draft(kept | summed, ending.stores)))
        at = place(sizes.symbol("part"))
        added = binary(AddOp, staging.loads(parts).element(at), total)
        return replace(draft, stores=(Store(parts, parts.place(at), added),))

    def _for_a_block(self, found: Fit) -> Draft:
        *outer, (cut, unit) = found.axes[: len(self.levels)]
        starts = [f"at{k}" for k in range(len(self.levels))]
        values: dict[str, Dim] = {axis: sizes.symbol(f"at{k}") for k, (axis, _) in enumerate(outer)}
        axes = {axis: extent for axis, extent in found.draft.axes.items() if axis not in values}
        extent, length = axes[cut], unit * self.block
        if sizes.exact_quotient(extent, length) is None:
            name = f"span{unit}"
            self.given[name] = sizes.minimum(length, extent - unit * self.given[starts[-1]])
            length = sizes.symbol(name)
        values[cut], axes[cut] = unit * sizes.symbol(starts[-1]) + sizes.symbol(cut), length
        if length == 1 and not any(cut in node.over for node in found.draft.reductions):
            values[cut] -= sizes.symbol(cut)
            del axes[cut]

        def move(buffer: Buffer, at: Dim) -> tuple[Buffer, Dim]:
            if buffer not in self.own:
                return buffer, at
            return self.own[buffer], sizes.rebuild(at, dict.fromkeys(starts, 0))

        return found.draft.reindex(axes, values).moved(move)


def _choose_block(
    chain: Chain, private: list[Buffer], machine: Machine
) -> tuple[tuple[Dim, ...], Dim]:
    """The levels down to the one that is cut into blocks, and the steps in a block."""
    rows = sizes.product(chain.model[:-1])
    size = sizes.total(x.spec.numel * x.spec.dtype.itemsize for x in private)
    fitting = machine.cache_bytes // 2 // sizes.maximum(size // rows, 1)
    if isinstance(rows, int):
        fitting = sizes.minimum(fitting, rows // (_TASKS_PER_CORE * machine.cores))
    for depth in range(1, len(chain.levels) + 1):
        step = rows // sizes.product(chain.levels[:depth])
        if sizes.nonnegative(sizes.maximum(fitting, _LEAST_ROWS) - step):
            break
    levels = chain.levels[:depth]
    block = sizes.minimum(
        sizes.maximum(fitting // step, sizes.ceildiv(_LEAST_ROWS, step)), levels[-1]
    )
    if isinstance(block, int) and isinstance(count := levels[-1], int):
        block = -(-count // max(round(count / block), 1))  # even blocks
    return levels, sizes.maximum(block, 1)

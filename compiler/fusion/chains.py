"""Finds kernels that can run as the stages of one, a few rows at a time.

Between an attention's two products lie tensors with an element for each query and key. If all
that touches them runs on the same few queries in turn, they never exist whole. A drafter may ask
for the same treatment by giving its buffers `levels`.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace

from oarlock.compiler.fusion.cutting import fit
from oarlock.compiler.fusion.draft import Buffer, Draft
from oarlock.compiler.fusion.groups import Group, without_dead
from oarlock.dialects import sizes
from oarlock.dialects.sizes import Shape

_WIDE = (
    4  # scores this many times larger than the queries are cheaper to compute again than to keep
)
_SMALL = 1 << 15  # elements that stay in the cache anyway


@dataclass(eq=False)
class Chain:
    """`levels` are the leading sizes that all `local` buffers have in common.

    `model` is the shape of one of them. A run of its last size is what is called a row.
    """

    model: Shape
    levels: Shape
    local: set[Buffer]
    stages: list[Group] = field(default_factory=list)


@dataclass
class _Family:
    """All kernels around some local buffers. It may take several chains to run them."""

    chain: Chain
    members: set[Group]
    recomputes: bool = False


def find_chains(
    groups: list[Group], outputs: set[Buffer], fixed: Container[Buffer], small: int
) -> list[Group | Chain]:
    """The same work in a valid order. The `fixed` buffers are there before the kernels run.

    A tensor with no more than `small` elements is no reason for a chain.
    """
    users: dict[Buffer, list[Group]] = defaultdict(list)
    for group in groups:
        for buffer in group.draft.buffers:
            users[buffer].append(group)
    writers = Counter(buffer for group in groups for buffer in group.draft.written)
    chain_of: dict[Group, Chain] = {}
    for group in list(groups):
        family = None if group in chain_of else _family_of(group, users, fixed, chain_of)
        if family and not sizes.nonnegative(small - sizes.product(family.chain.model)):
            groups = _arranged(groups, family, chain_of, writers)
    alive = dict.fromkeys(without_dead(groups, outputs))
    for chain in set(chain_of.values()):
        chain.stages = [stage for stage in chain.stages if stage in alive]
    return list(dict.fromkeys(chain_of.get(group, group) for group in alive))


def _family_of(
    seed: Group, users: dict[Buffer, list[Group]], fixed: Container[Buffer], taken: Container[Group]
) -> _Family | None:
    draft = seed.draft
    model = next((x for x in draft.written if x.levels), draft.written[0])
    numel, shape = model.spec.numel, model.spec.shape
    if not model.levels and not _makes_scores(draft, users[model]):
        return None

    def linked(group: Group) -> Iterator[Buffer]:
        for buffer in (x for x in group.draft.buffers if x not in fixed):
            if model.levels:
                yield from [buffer] * (buffer.levels == model.levels)
            elif not group.draft.contraction:
                is_per_row = (
                    buffer in group.draft.written and buffer.spec.numel * shape[-1] == numel
                )
                yield from [buffer] * (buffer.spec.numel == numel or is_per_row)

    local, waiting, reached = {model}, [model], dict[Group, None]()
    while waiting:
        for group in users[waiting.pop()]:
            if group not in reached and group not in taken and group.before is seed.before:
                reached[group] = None
                waiting += (new := [x for x in linked(group) if x not in local])
                local.update(new)
    levels = tuple(size for size in model.levels or shape[:-1] if size != 1)
    if not levels or sizes.nonnegative(_SMALL - numel):
        return None
    members = {x for x in reached if fit(x.draft, levels, local)}
    family = _Family(Chain(shape, levels, local), members)
    if not model.levels:
        family.recomputes = not sizes.nonnegative(_WIDE * _depth(draft) - shape[-1] - 1)
    return family if seed in members else None


def _depth(product: Draft) -> sizes.Dim:
    return sizes.product(product.axes[axis] for axis in product.reductions[0].over)


def _makes_scores(draft: Draft, users: Sequence[Group]) -> bool:
    """Whether it is a product of two sequences, which is larger than they are."""
    if not draft.is_product or draft.piece or (result := draft.written[0]).layout:
        return False
    shape = result.spec.shape
    if len(draft.reductions[0].over) > 1 or len(shape) < 2 or len(draft.axes) > len(shape) + 1:
        return False
    has_heads = len(shape) > 2 or shape[-1] == shape[-2]
    is_normalized = any(x.draft.reductions and not x.draft.contraction for x in users)
    return has_heads and is_normalized and not sizes.nonnegative(_depth(draft) - shape[-1])


def _arranged(
    groups: list[Group], family: _Family, chain_of: dict[Group, Chain], writers: Counter[Buffer]
) -> list[Group]:
    """Brings members together. One that needs a chain's finished results starts the next chain."""
    positions = [k for k, group in enumerate(groups) if group in family.members]
    ordered, local = groups[: positions[0]], family.chain.local
    stages: list[Group] = []
    later: list[Group] = []  # what has to wait for the stages
    earlier: list[Group] = []  # the stages of the chains before
    busy, waiting = _Footprint(), _Footprint()

    def finish() -> None:
        chain = replace(family.chain, local=set(local))
        whole = _recomputing(stages, earlier, chain, writers) if family.recomputes else stages
        chain.stages = whole
        chain_of.update(dict.fromkeys(whole, chain))
        ordered.extend([*whole, *later])

    for group in groups[positions[0] : positions[-1] + 1]:
        if group not in family.members:
            # Another chain stays in one piece.
            mates = chain_of[group].stages if group in chain_of else [group]
            if any(busy.blocks(x.draft) or waiting.blocks(x.draft) for x in mates):
                later.append(group)
                for mate in mates:
                    waiting.add(mate.draft)
            else:
                ordered.append(group)
            continue
        if waiting.blocks(group.draft) or busy.blocks(group.draft, but=local):
            originals = [replace(x) for x in stages]
            finish()
            earlier += originals
            stages, later, busy, waiting = [], [], _Footprint(), _Footprint()
        stages.append(group)
        busy.add(group.draft)
    finish()
    return ordered + groups[positions[-1] + 1 :]


@dataclass
class _Footprint:
    touched: set[Buffer] = field(default_factory=set)
    written: set[Buffer] = field(default_factory=set)

    def add(self, draft: Draft) -> None:
        self.touched.update(draft.buffers)
        self.written.update(draft.written)

    def blocks(self, draft: Draft, but: Container[Buffer] = ()) -> bool:
        shared = self.written.intersection(draft.buffers) | self.touched.intersection(draft.written)
        return any(buffer not in but for buffer in shared)


def _recomputing(
    stages: list[Group], earlier: list[Group], chain: Chain, writers: Counter[Buffer]
) -> list[Group]:
    """The stages, after copies of the earlier ones whose local buffers they read.

    A buffer of which some other kernel writes a piece is read as it is.
    """
    pieces = Counter(x for stage in earlier for x in stage.draft.written if x in chain.local)
    repeatable = {x for x, count in pieces.items() if count == writers[x]}
    wanted = {x for stage in stages for x in stage.draft.read if x in repeatable}
    copies: list[Group] = []
    renamed: dict[Buffer, Buffer] = {}
    for stage in reversed(earlier):
        if stores := tuple(store for store in stage.draft.stores if store.buffer in wanted):
            copies.insert(0, replace(stage, draft=replace(stage.draft, stores=stores)))
            wanted.update(repeatable.intersection(copies[0].draft.read))
            renamed.update({store.buffer: replace(store.buffer) for store in stores})
    chain.local.update(renamed.values())
    for stage in (*copies, *stages):
        stage.draft = stage.draft.moved(lambda buffer, at: (renamed.get(buffer, buffer), at))
    return [*copies, *stages]

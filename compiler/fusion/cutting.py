"""Which axes of a draft walk the leading sizes of a chain's buffers."""

from __future__ import annotations

from collections.abc import Container
from typing import NamedTuple

from oarlock.compiler.fusion.draft import Buffer, Draft, Node, Store
from oarlock.dialects import sizes
from oarlock.dialects.sizes import Dim, Shape


class Fit(NamedTuple):
    """For each level, an axis of `draft` and how many of its points are one step of the level."""

    draft: Draft
    axes: list[tuple[str, int]]

    @property
    def sums_over_rows(self) -> bool:
        return any(self.axes[-1][0] in node.over for node in self.draft.reductions)


def slab(buffer: Buffer, levels: Shape) -> Dim | None:
    """The elements in one step of the last of these levels."""
    return sizes.exact_quotient(buffer.spec.numel, sizes.product(levels))


def fit(draft: Draft, levels: Shape, local: Container[Buffer]) -> Fit | None:
    """None unless each step of the levels touches only its own part of every local buffer.

    Matching strides prove that: the first and the last step are both within the buffer.
    """
    if draft.scattered or any(node.args for node in draft.loads if node.buffer in local):
        return None
    axes: list[tuple[str, int]] = []
    for depth in range(len(levels), 0, -1):
        if not (found := _axis_for(draft, levels[:depth], local, dict(axes))):
            return None
        draft, axis, unit = found
        axes.insert(0, (axis, unit))
    result, names = Fit(draft, axes), [axis for axis, _ in axes]
    if result.sums_over_rows:
        if not draft.is_product or draft.piece or any(x in local for x in draft.written):
            return None
        names.pop()
    is_apart = all(draft.space(store.at).issuperset(names) for store in draft.stores)
    is_reduced = any(node.over.intersection(names) for node in draft.reductions)
    return result if is_apart and not is_reduced else None


def _axis_for(
    draft: Draft, levels: Shape, local: Container[Buffer], taken: Container[str]
) -> tuple[Draft, str, int] | None:
    """One that also covers outer levels is split."""
    accesses: list[Node | Store] = [*draft.loads, *draft.stores]
    places = [(x.buffer, x.at) for x in accesses if x.buffer in local]
    for axis, extent in draft.axes.items():
        for unit in (1, 2) if axis not in taken else ():
            if all(
                (step := sizes.stride(at, axis)) is not None
                and buffer is not None
                and unit * step == slab(buffer, levels)
                and (unit == 1 or buffer.levels)
                for buffer, at in places
            ):
                if sizes.ceildiv(extent, unit) == levels[-1]:
                    return draft, axis, unit
                if unit == 1 and sizes.exact_quotient(extent, levels[-1]) is not None:
                    return draft.split(axis, levels[-1]), axis, unit
    return None

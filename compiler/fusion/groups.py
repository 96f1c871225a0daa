"""Kernels in an order in which they can run, each merged into an earlier one where it can be."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count, takewhile

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Operation

from oarlock.compiler.fusion.draft import Buffer, Draft
from oarlock.compiler.fusion.merging import Refusal, merge
from oarlock.dialects.builder import line_of
from oarlock.dialects.syntax import Setting
from oarlock.runtime.log import FUSION, log

_SIBLINGS_TRIED = 3


@dataclass(eq=False)
class Group:
    draft: Draft
    position: int
    locations: list[LocationAttr]
    before: Operation | None = None  # where its launch goes, once that is settled
    merged_into: Group | None = None
    refusals: list[tuple[str, Group]] = field(default_factory=list)

    @property
    def current(self) -> Group:
        return self.merged_into.current if self.merged_into else self

    @property
    def note(self) -> Setting:
        """Its position, and those of the groups that it stays apart from, with the last reason."""
        reasons = {other.current.position: reason for reason, other in self.refusals}
        reasons.pop(self.position, None)
        return Setting((self.position, tuple(reasons.items())))


@dataclass
class Schedule:
    enough_rows: int
    groups: list[Group] = field(default_factory=list)
    writers: dict[Buffer | None, list[Group]] = field(default_factory=lambda: defaultdict(list))
    readers: dict[Buffer | None, list[Group]] = field(default_factory=lambda: defaultdict(list))
    positions: Iterator[int] = field(default_factory=count)

    def add(self, draft: Draft, location: LocationAttr) -> None:
        if 0 in draft.axes.values():
            return
        group = Group(draft.without_divisions(), next(self.positions), [location])
        self.groups.append(group)
        for buffer in draft.written:
            writers = self.writers[buffer]
            if draft.piece and writers and writers[-1].draft.piece:
                writers.pop()  # pieces never move, so the last stands for all
            writers.append(group)
        for buffer in draft.read:
            self.readers[buffer].append(group)
        while host := self._merge(group):
            group = host

    def close(self, barrier: Operation) -> None:
        """The kernels so far run before this op, and take on no later work."""
        for group in takewhile(lambda group: group.before is None, reversed(self.groups)):
            group.before = barrier

    def _producers(self, group: Group) -> set[Group]:
        loads = group.draft.loads
        return {writer.current for load in loads for writer in self.writers[load.buffer]}

    def _consumers(self, group: Group) -> Iterator[Group]:
        readers = (x.current for store in group.draft.stores for x in self.readers[store.buffer])
        return (reader for reader in readers if reader is not group)

    def _merge(self, group: Group) -> Group | None:
        producers = self._producers(group)
        siblings = {
            reader.current
            for load in group.draft.loads
            if group.draft.space(load.at) == set(group.draft.axes)
            for reader in self.readers[load.buffer][-1 - _SIBLINGS_TRIED :]
        }

        def appeal(host: Group) -> tuple[bool, int]:
            # Two reductions in one pass beat one of them riding on an elementwise sibling.
            alike = bool(host.draft.reductions) == bool(group.draft.reductions)
            return host in producers or alike, host.position

        for host in sorted(producers | siblings, key=appeal, reverse=True):
            if host.position >= group.position or not (host.before is None or host in producers):
                continue
            can_rise = all(other.position <= host.position for other in producers)
            try:
                if host.before is not None:
                    raise Refusal("a branch, a loop, a check or a host call lies between them")
                if not can_rise and any(x.position < group.position for x in self._consumers(host)):
                    raise Refusal("another kernel has to run between them")
                host.draft = merge(host.draft, group.draft, self.enough_rows)
            except Refusal as refusal:
                lines = line_of(group.locations[0]), line_of(host.locations[0])
                log.log(FUSION, "%s stays apart from %s: %s", *lines, refusal)
                group.refusals.append((str(refusal), host))
                continue
            host.position = host.position if can_rise else group.position
            group.merged_into = host
            host.locations += group.locations
            host.refusals += group.refusals
            return host
        return None

    def kernels(self, outputs: set[Buffer]) -> list[Group]:
        whole = (group for group in self.groups if not group.merged_into)
        return without_dead(sorted(whole, key=lambda group: group.position), outputs)


def without_dead(groups: list[Group], outputs: set[Buffer]) -> list[Group]:
    """Drops the stores that nobody needs."""
    needed, kept = set(outputs), []
    for group in reversed(groups):
        if stores := tuple(store for store in group.draft.stores if store.buffer in needed):
            if len(stores) < len(group.draft.stores):
                group.draft = replace(group.draft, stores=stores)
            needed.update(group.draft.read)
            kept.append(group)
    return kept[::-1]

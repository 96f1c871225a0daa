"""Group primitives into kernels."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count, takewhile

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import LocationAttr, ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from oarlock.compiler.fusion import writing
from oarlock.compiler.fusion.draft import Buffer, Draft
from oarlock.compiler.fusion.elementary import Drafter
from oarlock.compiler.fusion.merging import Refusal, merge
from oarlock.compiler.fusion.stored import beneath, choose_stored
from oarlock.dialects import flow, kernel, sizes
from oarlock.dialects.builder import building, erase, insert, line_of
from oarlock.dialects.prim.base import Primitive
from oarlock.dialects.prim.program import UpdateOp, programs
from oarlock.dialects.prim.views import ReshapeOp
from oarlock.dialects.syntax import Spec, TensorType, spec_of
from oarlock.runtime.log import FUSION, log

_SIBLINGS_TRIED = 3


@dataclass(frozen=True)
class Fuse(ModulePass):
    """Turn a program of primitives into kernels, and a program that launches them.

    Each value that has to be stored gets a small kernel, with views and cheap work folded in.
    That kernel then joins one that makes its input, or reads the same input, if the two can walk
    memory together. What is then stored and never loaded needs no buffer. Kernels with the same
    structure are written once. No kernel crosses a branch, a loop's edge or a new size. Needs
    `simplify` and `lower-control` first.
    """

    name = "fuse"

    enough_rows: int = 16  # to keep the target busy; fewer long ones are left to be cut up

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        names: dict[Hashable, str] = {}
        for program in programs(op):
            _fuse(program, names, _Schedule(self.enough_rows))


@dataclass(eq=False)
class _Group:
    draft: Draft
    position: int
    location: LocationAttr
    before: Operation | None = None  # where its launch goes, once that is settled
    merged_into: _Group | None = None

    @property
    def current(self) -> _Group:
        return self.merged_into.current if self.merged_into else self


@dataclass
class _Schedule:
    """Kernels in an order in which they can run."""

    enough_rows: int
    groups: list[_Group] = field(default_factory=list)
    writers: dict[Buffer | None, list[_Group]] = field(default_factory=lambda: defaultdict(list))
    readers: dict[Buffer | None, list[_Group]] = field(default_factory=lambda: defaultdict(list))
    positions: Iterator[int] = field(default_factory=count)

    def add(self, draft: Draft, location: LocationAttr) -> None:
        if 0 in draft.axes.values():
            return
        group = _Group(draft.without_divisions(), next(self.positions), location)
        self.groups.append(group)
        for store in draft.stores:
            self.writers[store.buffer].append(group)
        for load in draft.loads:
            self.readers[load.buffer].append(group)
        while host := self._merge(group):
            group = host

    def close(self, barrier: Operation) -> None:
        """The kernels so far run before this op, and take on no later work."""
        for group in takewhile(lambda group: group.before is None, reversed(self.groups)):
            group.before = barrier

    def _producers(self, group: _Group) -> set[_Group]:
        loads = group.draft.loads
        return {writer.current for load in loads for writer in self.writers[load.buffer]}

    def _consumers(self, group: _Group) -> set[_Group]:
        stores = group.draft.stores
        return {reader.current for s in stores for reader in self.readers[s.buffer]} - {group}

    def _merge(self, group: _Group) -> _Group | None:
        producers = self._producers(group)
        siblings = {
            reader.current
            for load in group.draft.loads
            if group.draft.space(load.at) == set(group.draft.axes)
            for reader in self.readers[load.buffer][-1 - _SIBLINGS_TRIED :]
        }

        def appeal(host: _Group) -> tuple[bool, int]:
            # Two reductions in one pass beat one of them riding on an elementwise sibling.
            alike = bool(host.draft.reductions) == bool(group.draft.reductions)
            return host in producers or alike, host.position

        for host in sorted(producers | siblings, key=appeal, reverse=True):
            if host.position >= group.position or host.before is not None:
                continue
            can_rise = all(other.position <= host.position for other in producers)
            try:
                if not can_rise and any(x.position < group.position for x in self._consumers(host)):
                    raise Refusal("another kernel has to run between them")
                host.draft = merge(host.draft, group.draft, self.enough_rows)
            except Refusal as refusal:
                lines = line_of(group.location), line_of(host.location)
                log.log(FUSION, "%s stays apart from %s: %s", *lines, refusal)
                continue
            host.position = host.position if can_rise else group.position
            group.merged_into = host
            return host
        return None

    def kernels(self, outputs: set[Buffer]) -> list[_Group]:
        """The groups in order, without the stores that nobody needs."""
        needed: set[Buffer | None] = set(outputs)
        kept = []
        for group in sorted(self.groups, key=lambda group: -group.position):
            stores = tuple(store for store in group.draft.stores if store.buffer in needed)
            if stores and not group.merged_into:
                group.draft = writing.finished(replace(group.draft, stores=stores))
                needed.update(load.buffer for load in group.draft.loads)
                kept.append(group)
        return kept[::-1]


def _draft(
    block: Block, stored: set[SSAValue], buffers: dict[SSAValue, Buffer], schedule: _Schedule
) -> None:
    drafter = Drafter(buffers)
    for op in block.ops:
        if isinstance(op, Primitive):
            if op.result in stored:
                buffer = Buffer(spec_of(op.result))
                for draft in drafter.drafts(op.result, buffer):
                    schedule.add(draft, op.location)
                buffers[op.result] = buffer
        elif isinstance(op, flow.WriteOp):
            schedule.add(drafter.copy(op.value, buffers[op.memory], op.start), op.location)
        elif not (op.results or isinstance(op, UpdateOp | func.ReturnOp)):
            schedule.close(op)
            for region in op.regions:
                _draft(region.block, stored, buffers, schedule)


def _fuse(program: func.FuncOp, names: dict[Hashable, str], schedule: _Schedule) -> None:
    block = program.body.block
    ops = list(block.walk())
    replaced = [op for op in ops if isinstance(op, Primitive | flow.WriteOp)]
    memory = [op.result for op in ops if isinstance(op, kernel.AllocOp | flow.VariableOp)]
    if memory and not replaced:
        return
    buffers: dict[SSAValue, Buffer] = {x: Buffer(spec_of(x)) for x in (*block.args, *memory)}
    tensors: dict[Buffer, SSAValue] = {buffer: value for value, buffer in buffers.items()}
    _draft(block, choose_stored(block), buffers, schedule)
    drafter = Drafter(buffers)

    # Each result and each new state needs a buffer that nothing else owns.
    ends = [op for op in block.ops if isinstance(op, UpdateOp | func.ReturnOp)]
    outputs: dict[Buffer, tuple[UpdateOp | func.ReturnOp, int]] = {}
    for end in ends:
        for position in [1] if isinstance(end, UpdateOp) else range(len(end.operands)):
            value = end.operands[position]
            own = buffers.get(beneath(value, ReshapeOp))
            if own is None or own in tensors or own in outputs or _is_late(own, spec_of(value)):
                own = Buffer(spec_of(value))
                schedule.add(
                    drafter.copy(value, own), getattr(value.owner, "location", end.location)
                )
            own.spec = spec_of(value)
            outputs[own] = end, position

    def tensor(buffer: Buffer) -> SSAValue:
        if buffer not in tensors:
            tensors[buffer] = insert(kernel.AllocOp.make([], [TensorType(buffer.spec)])).result
        return tensors[buffer]

    schedule.close(ends[0])
    for group in schedule.kernels({*outputs, *(buffers[x] for x in memory)}):
        draft, given = writing.generalized(group.draft)
        key = writing.structure(draft)
        if key not in names:
            names[key] = f"kernel{len(names)}"
            with building(program, group.location):
                insert(writing.write_kernel(names[key], draft))
        with building(group.before, group.location):
            operands = [tensor(buffer) for buffer in writing.buffers_of(draft)]
            writes = len(draft.stores) + len(draft.room)
            launch = kernel.LaunchOp.make(operands, kernel=names[key], writes=writes)
            insert(launch).give(given)
    with building(ends[0]):
        for buffer, (end, position) in outputs.items():
            end.operands[position] = tensor(buffer)
    for op in reversed(replaced):
        erase(op)


def _is_late(buffer: Buffer, spec: Spec) -> bool:
    """Whether the sizes of a reshape may be known, and checked, only after the buffer is filled."""
    return spec != buffer.spec and bool(sizes.late(*buffer.spec.shape, *spec.shape))

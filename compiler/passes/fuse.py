"""Group primitives into kernels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Region, SSAValue
from xdsl.passes import ModulePass

from oarlock.compiler.cpu.machine import Machine
from oarlock.compiler.fusion import writing
from oarlock.compiler.fusion.chains import Chain, find_chains
from oarlock.compiler.fusion.draft import Buffer
from oarlock.compiler.fusion.elementary import Drafter
from oarlock.compiler.fusion.groups import Group, Schedule
from oarlock.compiler.fusion.layouts import choose_layouts, in_memory_order
from oarlock.compiler.fusion.slices import Slices
from oarlock.compiler.fusion.stages import BLOCK, TASK, Stages
from oarlock.compiler.fusion.stored import beneath, choose_stored
from oarlock.dialects import flow, kernel, sizes
from oarlock.dialects.builder import building, erase, insert, together
from oarlock.dialects.prim.base import Primitive
from oarlock.dialects.prim.program import UpdateOp, programs, steady_arguments
from oarlock.dialects.prim.views import ReshapeOp
from oarlock.dialects.sizes import Dim
from oarlock.dialects.syntax import Spec, TensorType, spec_of


@dataclass(frozen=True)
class Fuse(ModulePass, Machine):
    """Turn a program of primitives into kernels, and a program that launches them.

    Each value that has to be stored gets a layout and a small kernel, with views and cheap work
    folded in. That kernel then joins one that makes its input, or reads the same input, if the two
    can walk memory together. What is then stored and never loaded needs no buffer. With `stages`,
    kernels that pass large tensors along go into a `flow.for` over blocks of rows. Kernels with
    the same structure are written once. No kernel crosses a branch, a loop's edge or a new size.
    Needs `simplify` and `lower-control` first.
    """

    name = "fuse"

    enough_rows: int = 16  # to keep the target busy; fewer long ones are left to be cut up
    stages: bool = True
    scores: int = 0  # without `stages`, an attention with more than these runs in slices of as many

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        names: dict[Hashable, str] = {}
        for program in programs(op):
            _Fusion(program, self, names).run()


class _Fusion:
    def __init__(self, program: func.FuncOp, target: Fuse, names: dict[Hashable, str]) -> None:
        self.program, self.target, self.names = program, target, names
        self.block, self.schedule = program.body.block, Schedule(target.enough_rows)
        ops = self.block.walk()
        self.memory = [op.result for op in ops if isinstance(op, kernel.AllocOp | flow.VariableOp)]
        self.buffers: dict[SSAValue, Buffer] = {
            x: Buffer(spec_of(x)) for x in (*self.block.args, *self.memory)
        }
        for argument in steady_arguments(program):
            self.buffers[argument].is_steady = True
        self.tensors: dict[Buffer, SSAValue] = {buffer: x for x, buffer in self.buffers.items()}
        hosts = (op for op in self.block.ops if isinstance(op, flow.HostOp))
        self.hosted = {x for op in hosts for x in op.written}  # such memory can be a result
        self.stored = choose_stored(self.block)
        self.layouts = choose_layouts(self.block, self.stored)

    def run(self) -> None:
        replaced = [op for op in self.block.walk() if isinstance(op, Primitive | flow.WriteOp)]
        if self.memory and not (replaced or self.hosted):
            return
        ends = [op for op in self.block.ops if isinstance(op, UpdateOp | func.ReturnOp)]
        self._draft(self.block)
        outputs = self._draft_outputs(ends)
        self.schedule.close(ends[0])
        needed = {*outputs, *(self.buffers[x] for x in self.memory)}
        groups = self.schedule.kernels(needed)
        steps = find_chains(groups, needed, self.tensors, self.target.scores)
        users = Counter(needed)
        for step in steps:
            stages = step.stages if isinstance(step, Chain) else [step]
            users.update({x for stage in stages for x in stage.draft.buffers})
        shared = {buffer for buffer, count in users.items() if count > 1}
        for step in steps:
            with building(step.stages[0].before if isinstance(step, Chain) else step.before):
                self._launch_chain(step, shared) if isinstance(step, Chain) else self._launch(step)
        with building(ends[0]):
            for buffer, (end, position) in outputs.items():
                end.operands[position] = self._tensor(buffer)
        for op in reversed(replaced):
            erase(op)

    def _drafter(self) -> Drafter:
        return Drafter(self.buffers, self.layouts, self.target.stages)

    def _draft(self, block: Block) -> None:
        drafter, schedule = self._drafter(), self.schedule
        for op in block.ops:
            if isinstance(op, Primitive):
                if op.result in self.stored:
                    buffer = drafter.buffer_for(op.result)
                    for draft in drafter.drafts(op.result, buffer):
                        schedule.add(draft, op.location)
                    self.buffers[op.result] = buffer
            elif isinstance(op, flow.WriteOp):
                schedule.add(drafter.copy(op.value, self.buffers[op.memory], op.start), op.location)
            elif not (op.results or isinstance(op, UpdateOp | func.ReturnOp)):
                schedule.close(op)
                drafter.copies.clear()  # a region may change the memory that they are of
                for region in op.regions:
                    self._draft(region.block)

    def _draft_outputs(
        self, ends: list[UpdateOp | func.ReturnOp]
    ) -> dict[Buffer, tuple[UpdateOp | func.ReturnOp, int]]:
        """Each result and each new state needs a buffer that nothing else owns."""
        drafter = self._drafter()
        outputs: dict[Buffer, tuple[UpdateOp | func.ReturnOp, int]] = {}
        for end in ends:
            for position in [1] if isinstance(end, UpdateOp) else range(len(end.operands)):
                value = end.operands[position]
                own, spec = self.buffers.get(beneath(value, ReshapeOp)), spec_of(value)
                is_free = value in self.hosted and isinstance(end, func.ReturnOp)
                is_taken = own in outputs or (own in self.tensors and not is_free)
                if own is None or is_taken or _is_late(own, spec):
                    own, location = Buffer(spec), getattr(value.owner, "location", end.location)
                    self.schedule.add(drafter.copy(value, own), location)
                own.spec = spec
                outputs[own] = end, position
        return outputs

    def _tensor(self, buffer: Buffer) -> SSAValue:
        if buffer not in self.tensors:
            order = in_memory_order(len(buffer.spec.shape), buffer.layout)
            spec = Spec(buffer.spec.dtype, tuple(buffer.spec.shape[axis] for axis in order))
            self.tensors[buffer] = insert(kernel.AllocOp.make([], [TensorType(spec)])).result
        return self.tensors[buffer]

    def _launch(self, group: Group, outer: Mapping[str, Dim] | None = None) -> None:
        draft, given = writing.generalized(writing.finished(group.draft))
        if (key := writing.structure(draft)) not in self.names:
            self.names[key] = f"kernel{len(self.names)}"
            with building(self.program, group.locations[0]):
                insert(writing.write_kernel(self.names[key], draft))
        used = sizes.symbols(*draft.indices, *draft.axes.values())
        given = {name: sizes.rebuild(size, outer or {}) for name, size in given.items()}
        given |= {name: size for name, size in sorted((outer or {}).items()) if name in used}
        inside = (node.location for node in draft.nodes if node.location)
        with building(None, together([*group.locations, *inside], group.note)):
            operands, writes = list(map(self._tensor, draft.buffers)), len(draft.written)
            insert(kernel.LaunchOp.make(operands, kernel=self.names[key], writes=writes)).give(
                given
            )

    def _launch_chain(self, chain: Chain, shared: set[Buffer]) -> None:
        if shared.issuperset(x for s in chain.stages for x in s.draft.written if x in chain.local):
            stages = None
        elif self.target.stages:
            stages = Stages(chain, shared, self.target)
        else:
            stages = Slices(chain, shared, self.target.scores)
        if stages is None or (stages.tasks == 1 and stages.blocks == 1):
            for stage in chain.stages:
                self._launch(stage)
            return
        for group in stages.before:
            self._launch(group)
        for buffer in (x for group in stages.inside for x in group.draft.buffers):
            if buffer not in stages.own.values() or not self.target.stages:
                self._tensor(buffer)
        with ExitStack() as loops:
            loops.enter_context(_loop(TASK, stages.tasks, enough=self.target.cores))
            if stages.blocks != 1:
                loops.enter_context(_loop(BLOCK, stages.blocks))
            for group in stages.inside:
                self._launch(group, stages.given)
        for group in stages.after:
            self._launch(group)


@contextmanager
def _loop(var: str, stop: Dim, **settings: int) -> Iterator[None]:
    insert(flow.ForOp.make([], [], [Region(body := Block())], var=var, stop=stop, **settings))
    with building(body):
        yield


def _is_late(buffer: Buffer, spec: Spec) -> bool:
    """Whether the sizes of a reshape may be known, and checked, only after the buffer is filled."""
    return spec != buffer.spec and bool(sizes.late(*buffer.spec.shape, *spec.shape))

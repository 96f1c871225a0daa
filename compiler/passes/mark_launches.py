"""Have a program note the time after each launch."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation
from xdsl.passes import ModulePass

from oarlock.compiler.bodies import Body
from oarlock.compiler.profiling import START, Site
from oarlock.dialects import flow, kernel, sizes
from oarlock.dialects.builder import building, calls_at, insert, line_of
from oarlock.dialects.prim.program import programs
from oarlock.dialects.scalar import dtype_of
from oarlock.dialects.sizes import Dim
from oarlock.dialects.syntax import spec_of

_ARITHMETIC = {
    *(f"arith.{name}f" for name in ("add", "sub", "mul", "div", "maximum", "minimum")),
    *("math.sqrt", "math.fma", "kernel.math", "kernel.reduce"),
}


@dataclass(frozen=True)
class MarkLaunches(ModulePass):
    """Follow each launch with a `flow.mark` that states its work, for `--profile`.

    The work is its floating-point operations, where a math routine counts as one, and the bytes
    of the tensors that it touches. Needs kernels that have no loops yet. Each launch is added to
    `sites`, and its mark has that position as its number.
    """

    name = "mark-launches"

    program: int = 0
    sites: list[Site] = field(default_factory=list)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        bodies = {func.setting("name"): Body(func) for func in kernel.kernels(op)}
        for program in programs(op):
            for step in list(_steps(program.body.block)):
                launches = [x for x in step.walk() if isinstance(x, kernel.LaunchOp | flow.HostOp)]
                names = "+".join(dict.fromkeys(x.setting("kernel", "host") for x in launches))
                calls = dict.fromkeys(call for x in launches for call in calls_at(x.location))
                site = Site(self.program, names, tuple(calls), line_of(launches[0].location))
                work = {"operations": _operations(step, bodies), "bytes": _bytes(step, launches)}
                with building(step.next_op or step.parent):
                    insert(flow.MarkOp.make(number=len(self.sites), **work))
                self.sites.append(site)
            with building(program.body.block.first_op):
                insert(flow.MarkOp.make(number=START, operations=0, bytes=0))


def _steps(block: Block) -> Iterator[Operation]:
    for op in block.ops:
        if isinstance(op, kernel.LaunchOp | flow.ForOp | flow.HostOp):
            yield op
        else:
            yield from (step for region in op.regions for step in _steps(region.block))


def _operations(op: Operation, bodies: dict[str, Body]) -> Dim:
    """Every turn of a loop is taken to be as large as its first."""
    if isinstance(op, flow.ForOp):
        turn = sizes.total(_operations(inner, bodies) for inner in op.body.ops)
        return sizes.rebuild(op.stop * turn, {op.var: 0})
    if not isinstance(op, kernel.LaunchOp):
        return 0
    body = bodies[op.setting("kernel")]
    spaces = (
        body.space[x] | getattr(x, "over", frozenset())
        for x in body.ops
        if x.name in _ARITHMETIC and dtype_of(x.results[0].type).is_float
    )
    count = sizes.total(sizes.product(body.axes[axis] for axis in space) for space in spaces)
    return sizes.rebuild(count, dict.fromkeys(body.axes, 0) | op.given)


def _bytes(step: Operation, launches: list[kernel.LaunchOp | flow.HostOp]) -> Dim:
    tensors = {x for op in launches for x in op.operands if not step.is_ancestor(x.owner)}
    return sizes.total(spec.numel * spec.dtype.itemsize for spec in map(spec_of, tensors))

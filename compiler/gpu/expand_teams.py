"""Write out how a team of threads combines its values."""

from __future__ import annotations

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, SSAValue
from xdsl.passes import ModulePass

from oarlock.compiler import nests
from oarlock.compiler.gpu.schedule import barrier, shared
from oarlock.compiler.nests import index
from oarlock.dialects import gpu, kernel, scalar, sizes
from oarlock.dialects.builder import building, erase, insert
from oarlock.dialects.gpu import THREAD, THREADS, WARP
from oarlock.dialects.scalar import Scalar, lanes_of
from oarlock.dialects.sizes import Dim


class ExpandTeams(ModulePass):
    """Replace `gpu.reduce` by shuffles inside each warp, and shared memory between warps.

    Every member combines the same values in the same order, so all get the same bits on every run.
    """

    name = "expand-teams"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for func in kernel.kernels(op):
            boards: dict[Attribute, SSAValue] = {}  # one piece of shared memory for each type
            for team in [inner for inner in func.walk() if isinstance(inner, gpu.ReduceOp)]:
                type, stride = team.result.type, team.setting("stride")
                span = stride * team.setting("members")
                crosses_warps = team.setting("members") != 1 and not sizes.nonnegative(WARP - span)
                if crosses_warps and type not in boards:
                    with building(func.block.first_op or func.block):
                        boards[type] = shared(THREADS * lanes_of(type), kernel.element_of(type))
                with building(team):
                    value = _within_warps(Scalar(team.value), team.setting("combine"), stride, span)
                    if crosses_warps:
                        value = _between_warps(
                            value, team.setting("combine"), stride, span, boards[type]
                        )
                team.result.replace_all_uses_with(value)
                erase(team)


def _within_warps(x: Scalar, combine: str, stride: Dim, span: Dim) -> SSAValue:
    """A butterfly over the bits of the thread's number that tell a team's members apart."""
    for distance in (1 << bit for bit in range(WARP.bit_length() - 1)):
        room = sizes.minimum(distance + 1 - stride, span - distance)
        if sizes.nonnegative(-room):
            continue
        other = Scalar(insert(gpu.ShuffleOp.make([x.ssa], [x.ssa.type], distance=distance)).result)
        first, second = x, other
        if x.dtype.is_float and combine in ("max", "min"):  # the order picks between two zeros
            is_first = (index(THREAD) & distance).eq(0)
            first, second = scalar.where(is_first, x, other), scalar.where(is_first, other, x)
        both = first.binary(kernel.COMBINERS[combine], second)
        x = both if isinstance(room, int) else scalar.where(index(room) > 0, both, x)
    return x.ssa


def _between_warps(x: SSAValue, combine: str, stride: Dim, span: Dim, board: SSAValue) -> SSAValue:
    """Each thread posts its value, and reads one for each of its team's warps."""
    lanes, step = lanes_of(x.type), sizes.maximum(stride, WARP)
    warps = sizes.maximum(span // step, 1)
    first = THREAD % step + THREAD // (step * warps) * step * warps

    def posted(warp: Dim) -> list[SSAValue]:
        at = (first + warp * step) * lanes
        return [insert(kernel.LoadOp.make([board], [x.type], at=at)).result]

    nests.store(x, board, THREAD * lanes)
    barrier()
    (total,) = nests.fold("warp", warps, (combine,), posted)
    barrier()  # the board is about to be used again
    return total

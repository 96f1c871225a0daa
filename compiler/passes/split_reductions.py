"""Cut long reductions into chunks that threads can share."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from oarlock.compiler.bodies import Body, copy_op
from oarlock.dialects import flow, kernel, sizes
from oarlock.dialects.builder import building, erase, insert
from oarlock.dialects.scalar import dtype_of
from oarlock.dialects.sizes import Dim
from oarlock.dialects.syntax import Spec, TensorType

_CHUNK = 1 << 14  # elements that are worth a task of their own
_TILE, _DEEP = 1 << 13, 1 << 10  # results of a product, and terms of each, that are worth a task
_SLENDER, _FEW = 12, 4  # terms for each row or column of a product that is cut; steps of an axis
CHUNK_AXIS = "chunk"


@dataclass(frozen=True)
class SplitReductions(ModulePass):
    """Make two kernels of one whose reductions would leave threads idle.

    The first reduces each chunk to a partial result, and the second combines those and does what
    follows. Chunks are cut by size and never by the number of threads, so results do not depend
    on it. Column reductions are always split, which is what lets their rows run in parallel.
    """

    name = "split-reductions"

    enough_rows: int = 16  # to keep the target busy
    strip: int | None = None  # neighbouring columns that count as a row; by default all of them
    unknown_rows_are_few: bool = False
    few_results: int = (
        0  # a product with no more than these is cut whatever its shape, even a stage
    )

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        launches = kernel.launches_by_kernel(op)
        for func in kernel.kernels(op):
            body = Body(func)
            own = launches[func.setting("name")]
            is_stage = any(launch.given or flow.turns_of(launch) for launch in own)
            if self.few_results and body.contraction():
                is_stage = any(launch.is_in_place for launch in own)
            may_split = body.reductions and CHUNK_AXIS not in body.axes and not is_stage
            if may_split and (cut := _choose_cut(body, self, own)):
                _split(body, *cut, own)


def _choose_cut(
    body: Body, target: SplitReductions, launches: list[kernel.LaunchOp]
) -> tuple[str, Dim] | None:
    """The axis to cut, and the length of a chunk."""
    reduced = body.serial or body.row
    axis = max(reduced, key=lambda axis: sizes.estimate(reduced[axis]))
    extent = reduced[axis]
    others = sizes.product(size for name, size in reduced.items() if name != axis)
    # Enough chunks to share out, but few enough that the partial results stay small.
    share = extent * others // (2 * target.enough_rows)
    some_rows = sizes.ceildiv(sizes.clamp(share, 16, 128) if isinstance(share, int) else 32, others)
    if body.serial:
        return axis, sizes.maximum(some_rows, 1)
    if factors := body.contraction():
        results = sizes.product(body.parallel.values())
        results = flow.at_most(results, launches[0]) if launches else results
        return _cut_contraction(body, *factors[:2], results, target)
    phases = body.phases()
    if any(phases[op] and body.along_row(op) for op in body.ops):
        return None
    inner = body.innermost()
    rows = sizes.product(size for name, size in body.parallel.items() if name != inner)
    if inner in body.parallel:
        width = body.parallel[inner]
        if target.strip:
            rows, width = (
                rows * sizes.ceildiv(width, target.strip),
                sizes.minimum(width, target.strip),
            )
        length = sizes.maximum(some_rows, _CHUNK // (others * width))
    else:
        length = sizes.ceildiv(_CHUNK, others)
    if not (rows < target.enough_rows if isinstance(rows, int) else target.unknown_rows_are_few):
        return None
    length = sizes.ceildiv(length, 256) * 256 if axis == inner else length
    if sizes.nonnegative(2 * length - extent):
        return None
    return axis, sizes.maximum(length, 1)


def _cut_contraction(
    body: Body, left: Operation, right: Operation, results: Dim, target: SplitReductions
) -> tuple[str, Dim] | None:
    """A few tiles that are each a very long sum, as the gradient of a convolution's weights is."""
    sides = (body.alone(left, right), body.alone(right, left))
    longest = max(body.typical(sizes.product(side.values())) for side in sides)
    depth = sizes.product(body.row.values())
    are_few = isinstance(results, int) and 0 < results <= target.few_results
    if body.typical(depth) < _SLENDER * longest and not are_few:
        return None
    # An outer axis keeps each chunk in one piece, but a small batch has too few steps.
    axes = list(body.row.items())
    axis, extent = next((x for x in axes if body.typical(x[1]) >= _FEW), axes[0])
    others = depth // extent
    chunks = sizes.maximum(target.enough_rows * _TILE // results, 1)
    length = sizes.maximum(sizes.ceildiv(extent, chunks), sizes.ceildiv(_DEEP, others))
    if target.strip and axis == axes[-1][0]:  # so that each chunk is aligned
        length = sizes.ceildiv(length, target.strip) * target.strip
    return None if sizes.nonnegative(length - extent) else (axis, sizes.maximum(length, 1))


def _split(body: Body, axis: str, length: Dim, launches: list[kernel.LaunchOp]) -> None:
    chunk, chunks = sizes.symbol(CHUNK_AXIS), sizes.ceildiv(body.axes[axis], length)
    cut = [op for op in body.reductions if axis in op.over]
    kept = {name: size for name, size in body.axes.items() if name not in cut[0].over}
    shape = (chunks, *kept.values())
    at = sizes.flatten((chunk, *map(sizes.symbol, kept)), shape)
    types = [*body.func.block.arg_types, *(kernel.BufferType(op.result.type) for op in cut)]
    count = len(body.func.block.args)

    def start() -> tuple[Block, dict[SSAValue, SSAValue], dict[Operation, SSAValue]]:
        block = Block(arg_types=types)
        arguments = dict[SSAValue, SSAValue](zip(body.func.block.args, block.args, strict=False))
        return block, arguments, dict(zip(cut, block.args[count:], strict=True))

    later = [op for op in body.effects if body.space[op].isdisjoint(cut[0].over)]
    first, values, partials = start()
    with building(first):
        for op in body.needs([*cut, *(op for op in body.effects if op not in later)]):
            copy_op(op, values, {axis: chunk * length + sizes.symbol(axis)})
        for op in cut:
            insert(kernel.StoreOp.make([values[op.result], partials[op]], at=at))
    ragged = {axis: sizes.minimum(length, body.axes[axis] - chunk * length)}
    serial, row = (body.serial | ragged, body.row) if body.serial else ({}, body.row | ragged)
    parallel = {CHUNK_AXIS: chunks} | body.parallel

    second, values, partials = start()
    with building(second):
        for op in cut:
            part = insert(kernel.LoadOp.make([partials[op]], op.result_types, at=at)).results
            whole = kernel.ReduceOp.make(part, op.result_types, **op.settings | {"over": (chunk,)})
            values[op.result] = insert(whole).result
        for op in body.needs(later, given=lambda op: op in partials):
            copy_op(op, values)

    name = body.func.setting("name")
    halves = [
        kernel.FuncOp.define(f"{name}_chunks", first, parallel=parallel, serial=serial, row=row),
        kernel.FuncOp.define(f"{name}_total", second, parallel=kept, row={CHUNK_AXIS: chunks}),
    ]
    with building(body.func):
        uses = [_keep_used_arguments(insert(half)) for half in halves]
    for launch in launches:
        with building(launch.parent_op() if flow.turns_of(launch) else launch):
            largest = tuple(flow.at_most(size, launch) for size in shape)
            specs = [Spec(dtype_of(op.result.type), largest) for op in cut]
            extra = [insert(kernel.AllocOp.make([], [TensorType(spec)])).result for spec in specs]
        with building(launch):
            tensors = [*launch.operands, *extra]
            for half, (read, written) in zip(halves, uses, strict=True):
                operands = [tensors[position] for position in read + written]
                name = half.setting("name")
                new = kernel.LaunchOp.make(operands, kernel=name, writes=len(written))
                insert(new).give(launch.given)
        erase(launch)
    erase(body.func)


def _keep_used_arguments(func: kernel.FuncOp) -> tuple[list[int], list[int]]:
    """Leaves the buffers that it reads, then those it writes, and returns where they stood."""
    old = list(func.block.args)
    read, written = (
        [k for k, arg in enumerate(old) if any(isinstance(use.operation, kind) for use in arg.uses)]
        for kind in (kernel.LoadOp, kernel.StoreOp)
    )
    for position in read + written:
        new = func.block.insert_arg(old[position].type, len(func.block.args))
        old[position].replace_all_uses_with(new)
    for argument in old:
        func.block.erase_arg(argument)
    return read, written

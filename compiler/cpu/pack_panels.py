"""Pack a product's right factor ahead of it."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from oarlock.compiler import nests
from oarlock.compiler.bodies import Body
from oarlock.compiler.cpu.machine import Machine
from oarlock.compiler.cpu.matmul_schedule import task_height
from oarlock.compiler.cpu.tiling import Tiling
from oarlock.compiler.passes.extract_prologue import steady_tensors
from oarlock.dialects import flow, kernel, sizes
from oarlock.dialects.builder import building, erase, insert, together
from oarlock.dialects.prim.program import programs
from oarlock.dialects.scalar import dtype_of
from oarlock.dialects.sizes import Dim
from oarlock.dialects.syntax import Spec, TensorType, spec_of

_REPACKINGS = 2  # tasks that may each pack the same panel


@dataclass(frozen=True)
class PackPanels(ModulePass, Machine):
    """Give the packing of a right factor a kernel of its own, where that saves repeating it.

    It is repeated from run to run for a weight, from turn to turn in a loop, and from task to task
    in a tall product. The new launch goes before the loops, and `extract-prologue` takes it out
    of the run. The product is left with a load that has `panels`.
    """

    name = "pack-panels"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        steady = {x for program in programs(op) for x in steady_tensors(program)}
        launches = kernel.launches_by_kernel(op)
        for func in kernel.kernels(op):
            if (body := Body(func)).contraction():
                tiling = Tiling(body, self)
                if not tiling.is_packed and len(tiling.n.axes) == 1:
                    self._consider(tiling, launches[func.setting("name")], steady)

    def _consider(
        self, tiling: Tiling, launches: list[kernel.LaunchOp], steady: set[SSAValue]
    ) -> None:
        func, loads = tiling.body.func, _loads(tiling)
        sources = [k for k, x in enumerate(func.block.args) if any(x is y.buffer for y in loads)]
        if not loads or any(op.offset for op in loads):
            return
        is_tall = sizes.nonnegative(tiling.m.extent - _REPACKINGS * task_height(tiling, self) - 1)
        places = {}
        for launch in launches:
            tensors = [launch.operands[k] for k in sources]
            is_copy = _is_a_copy(tiling, launch, tensors)
            if is_copy or flow.turns_of(launch):
                loops = (flow.ForOp, flow.WhileOp) if is_copy else (flow.ForOp,)
                place = _outside(loops, launch, tensors, _symbols(tiling, launch))
                is_shared = (is_tall or place is not launch) and not tiling.reads_in_place
                if is_shared or steady.issuperset(tensors):
                    places[launch] = place
        if not places:
            return
        name = func.setting("name")
        with building(func):
            packing = insert(_packing_kernel(f"{name}_panels", tiling, sources))
            kept = _read_panels(product := insert(func.clone()), Tiling(Body(product), self))
            product.set(name=f"{name}_packed" if len(places) < len(launches) else name)
        for launch, place in places.items():
            shape = tuple(flow.at_most(size, launch) for size in _packed_shape(tiling))
            with building(place, together([launch.location])):
                type = TensorType(Spec(dtype_of(tiling.element), shape))
                panels = insert(kernel.AllocOp.make([], [type])).result
                operands = [*(launch.operands[k] for k in sources), panels]
                packs = kernel.LaunchOp.make(operands, kernel=packing.setting("name"), writes=1)
                insert(packs).give(_given(tiling, launch))
            launch.operands = [panels, *(launch.operands[k] for k in kept)]
            launch.set(kernel=product.setting("name"))
        if len(places) == len(launches):
            erase(func)


def _loads(tiling: Tiling) -> list[kernel.LoadOp]:
    return [op for op in tiling.body.needs([tiling.right]) if isinstance(op, kernel.LoadOp)]


def _matrices(tiling: Tiling) -> dict[str, Dim]:
    """The batch axes along which the factor varies."""
    return {x: size for x, size in tiling.batch.items() if x in tiling.body.space[tiling.right]}


def _packed_shape(tiling: Tiling) -> tuple[Dim, ...]:
    panels = sizes.ceildiv(tiling.n.extent, tiling.width)
    return (*_matrices(tiling).values(), panels, tiling.panel_size)


def _used_symbols(tiling: Tiling) -> frozenset[str]:
    extents = (*_packed_shape(tiling), *tiling.body.row.values())
    return sizes.symbols(*extents, *tiling.indices(tiling.right))


def _given(tiling: Tiling, launch: kernel.LaunchOp) -> dict[str, Dim]:
    return {name: size for name, size in launch.given.items() if name in _used_symbols(tiling)}


def _symbols(tiling: Tiling, launch: kernel.LaunchOp) -> frozenset[str]:
    return _used_symbols(tiling) | sizes.symbols(*_given(tiling, launch).values())


def _is_a_copy(tiling: Tiling, launch: kernel.LaunchOp, tensors: list[SSAValue]) -> bool:
    """Whether the tensors are sure to have as many elements as the factor.

    Overlapping windows have more. And a size that a loop's body checks may be wrong before it.
    """
    count = sizes.product([*_matrices(tiling).values(), tiling.n.extent, tiling.depth])
    return all(sizes.nonnegative(spec_of(x).numel - flow.at_most(count, launch)) for x in tensors)


def _outside(
    kinds: tuple[type[Operation], ...],
    launch: kernel.LaunchOp,
    tensors: list[SSAValue],
    symbols: frozenset[str],
) -> Operation:
    """The outermost loop around the launch in which the factor stays the same, or the launch."""
    place: Operation = launch
    users = [use.operation for x in tensors for use in x.uses]
    changers = [*(x.owner for x in tensors), *(op for op in users if _changes(op, tensors))]
    while isinstance(loop := place.parent_op(), kinds):
        varying = (
            {loop.var} if isinstance(loop, flow.ForOp) else sizes.late(*map(sizes.symbol, symbols))
        )
        if not symbols.isdisjoint(varying) or any(map(loop.is_ancestor, changers)):
            break
        place = loop
    return place


def _changes(op: Operation, tensors: list[SSAValue]) -> bool:
    return not isinstance(op, kernel.LaunchOp) or not set(op.written).isdisjoint(tensors)


def _packing_kernel(name: str, tiling: Tiling, sources: list[int]) -> kernel.FuncOp:
    old = [tiling.body.func.block.args[k] for k in sources]
    block = Block(arg_types=[*(x.type for x in old), kernel.BufferType(tiling.element)])
    matrices, shape = _matrices(tiling), _packed_shape(tiling)
    with (
        building(block),
        nests.nest(matrices, {}, parallel=True),
        nests.loop("panel", 0, shape[-2], parallel=True) as panel,
    ):
        start = sizes.flatten((*map(sizes.symbol, matrices), panel, 0), shape)
        values = dict[SSAValue, SSAValue](zip(old, block.args, strict=False))
        tiling.pack(values, block.args[-1], start, panel * tiling.width)
    return kernel.FuncOp.define(name, block)


def _read_panels(func: kernel.FuncOp, tiling: Tiling) -> list[int]:
    """Puts the panels first among its buffers, and returns where the others that it uses stood."""
    body, old = tiling.body, list(func.block.args)
    panels = func.block.insert_arg(kernel.BufferType(tiling.element), 0)
    term = sizes.flatten(map(sizes.symbol, body.row), body.row.values())
    inside = term * tiling.width + sizes.symbol(tiling.n.last)
    at = sizes.flatten((*map(sizes.symbol, _matrices(tiling)), 0, inside), _packed_shape(tiling))
    with building(tiling.right):
        load = kernel.LoadOp.make([panels], [tiling.element], at=at, panels=tiling.width)
        tiling.right.results[0].replace_all_uses_with(insert(load).result)
    for op in reversed(body.ops):
        if op.results and not op.results[0].uses:
            erase(op)
    kept = [k for k, argument in enumerate(old) if argument.uses]
    for argument in (x for x in old if not x.uses):
        func.block.erase_arg(argument)
    return kept

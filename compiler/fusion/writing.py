"""Writes a finished draft as a `kernel.func`."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from xdsl.ir import Block, SSAValue

from oarlock.compiler import nests
from oarlock.compiler.fusion.draft import Draft, Node, in_order
from oarlock.compiler.fusion.merging import axis_groups
from oarlock.dialects import kernel, ordered, scalar, sizes
from oarlock.dialects.builder import building, insert
from oarlock.dialects.dtypes import DType
from oarlock.dialects.prim.elementwise import CheckOp
from oarlock.dialects.prim.logic import SelectOp
from oarlock.dialects.scalar import Scalar, type_of
from oarlock.dialects.sizes import Dim

_ALIGNED = 8  # elements
_MANY_SIZES = 12  # in a kernel's indices; LLVM's time grows with their square


def finished(draft: Draft) -> Draft:
    """With as few axes as it can have, named in order."""
    draft = draft.coalesced()
    names = {old: f"d{k}" for k, old in enumerate(draft.axes)}
    axes = {names[old]: extent for old, extent in draft.axes.items()}
    return draft.reindex(axes, {old: sizes.symbol(new) for old, new in names.items()})


def generalized(draft: Draft) -> tuple[Draft, dict[str, Dim]]:
    """A window of a buffer with its place and sizes left open, and what the launch gives for them.

    So the parts of a `concat` share their code, however many there are. So do their gradients,
    whose places are long sums if each part has a size of its own.
    """
    if draft.stores[0].offset or draft.reductions or len(draft.stores) > 1:
        return draft, {}
    around = (size for buffer in draft.read for size in buffer.spec.shape)
    is_far = len(sizes.symbols(*draft.indices, *around).difference(draft.axes)) > _MANY_SIZES
    is_far &= not (draft.scattered or any(node.over for node in draft.nodes))
    if not (draft.piece or is_far):
        return draft, {}
    (store,), names = draft.stores, dict[Dim, str]()
    is_fill = store.value.kind == "constant"  # as all borders are

    def opened(size: Dim) -> Dim:
        """A factor stays outside, where schedules can see how the window is aligned."""
        factor = math.gcd(_ALIGNED, *sizes.terms(size).values())
        return factor * sizes.symbol(names.setdefault(size // factor, f"s{len(names)}"))

    def unless_known(size: Dim) -> Dim:
        return size if isinstance(size, int) and (size == 1 or not is_fill) else opened(size)

    def moved(index: Dim) -> Dim:
        steps = {axis: sizes.stride(index, axis) for axis in draft.axes}
        moves = {axis: step for axis, step in steps.items() if step is not None}
        start = sizes.rebuild(index, dict.fromkeys(steps, 0))
        if moves != steps or not all(map(sizes.nonnegative, [start, *moves.values()])):
            return index  # a symbol cannot stand for what may be negative
        parts = (sizes.symbol(axis) * unless_known(step) for axis, step in moves.items())
        return sizes.total(parts) + (start if start == 0 and not is_fill else opened(start))

    if sizes.rebuild(store.at, dict.fromkeys(draft.axes, 0)) == 0 and not (is_fill or is_far):
        return draft, {}
    axes = {axis: unless_known(extent) for axis, extent in draft.axes.items()}
    (store,) = draft.rewrite(lambda node: replace(node, at=moved(node.at)).shared()).stores
    general = replace(draft, axes=axes, stores=(replace(store, at=moved(store.at)),))
    return general, {name: size for size, name in names.items()}


def structure(draft: Draft) -> Hashable:
    """Equal for drafts that differ only in their buffers, and so can share their code."""
    number: dict[object, int] = {x: k for k, x in enumerate([None, *draft.buffers, *draft.nodes])}
    nodes = tuple(
        (n.kind, n.dtype, repr(n.detail), n.at, n.over, *(number[x] for x in (n.buffer, *n.args)))
        for n in draft.nodes
    )
    stores = tuple(
        (s.at, s.combine, *(number[x] for x in (s.buffer, s.value, s.offset))) for s in draft.stores
    )
    dtypes = tuple(buffer.spec.dtype for buffer in draft.buffers)
    return tuple(draft.axes.items()), draft.scattered, draft.sorted, dtypes, nodes, stores


def write_kernel(name: str, draft: Draft) -> kernel.FuncOp:
    buffers = draft.buffers
    block = Block(arg_types=[kernel.BufferType(type_of(b.spec.dtype)) for b in buffers])
    arguments = dict(zip(buffers, block.args, strict=True))
    values: dict[Node, Scalar] = {}

    def write(node: Node) -> Scalar:
        if node.kind == "mended":
            return _mend(values[node.args[0]], node.detail, lambda: write_term(node))
        buffer = arguments[node.buffer] if node.buffer else None
        return _write_node(node, [values[arg] for arg in node.args], buffer)

    def write_term(total: Node) -> Scalar:
        for node in (x for x in in_order(total.args[1:]) if x.symbols & total.over):
            values[node] = write(node)
        return values[total.args[1]]

    inner = frozenset().union(*(node.over for node in draft.nodes if node.kind == "mended"))
    for node in (x for x in draft.nodes if x.symbols.isdisjoint(inner)):
        with building(block, node.location):
            values[node] = write(node)
    # Stores come last, so that state can be updated in place.
    with building(block):
        for store in draft.stores:
            operands = [values[store.value].ssa, arguments[store.buffer]]
            if draft.sorted is not None:
                operands += [arguments[buffer] for buffer in draft.room]
                insert(ordered.SortOp.make(operands, at=store.at, count=draft.sorted))
            elif store.offset is None:
                insert(kernel.StoreOp.make(operands, at=store.at))
            else:
                operands.append(values[store.offset].ssa)
                how = {} if store.combine == "set" else {"combine": store.combine}
                insert(kernel.StoreOp.make(operands, at=store.at, **how))
    serial, row = axis_groups(draft)
    groups = {"parallel": set(draft.axes) - serial - row, "serial": serial, "row": row}
    extents = {
        group: {axis: extent for axis, extent in draft.axes.items() if axis in members}
        for group, members in groups.items()
    }
    return kernel.FuncOp.define(name, block, **extents)


def _mend(x: Scalar, axes: Sequence[tuple[str, Dim]], term: Callable[[], Scalar]) -> Scalar:
    def total(axes: Sequence[tuple[str, Dim]]) -> list[SSAValue]:
        if not axes:
            return [term().ssa]
        return nests.fold(*axes[0], ("sum",), lambda _: total(axes[1:]), blocked=True)

    return scalar.rarely((x - x).ne(0), lambda: list(map(Scalar, total(axes))), [x])[0]


def _write_node(node: Node, args: list[Scalar], buffer: SSAValue | None) -> Scalar:
    types, operands = [type_of(node.dtype)], [arg.ssa for arg in args]
    if node.kind == "constant":
        return scalar.constant(node.detail, node.dtype)
    if node.kind == "index":
        return Scalar(insert(kernel.IndexOp.make([], types, at=node.at)).result)
    if node.kind == "accumulate":
        return Scalar(insert(ordered.AccumulateOp.make(operands, types, by=node.detail)).result)
    if buffer is not None and node.detail is not None:
        search = ordered.SearchOp.make([*operands, buffer], types, at=node.at, **node.detail)
        return Scalar(insert(search).result)
    if buffer is not None:
        load = kernel.LoadOp.make([buffer, *operands], types, at=node.at)
        return Scalar(insert(load).result, node.dtype)
    if node.kind == "reduce":
        over = tuple(map(sizes.symbol, sorted(node.over)))
        reduce = kernel.ReduceOp.make(operands, types, combine=node.detail, over=over)
        return Scalar(insert(reduce).result)
    if node.kind is CheckOp:
        insert(kernel.CheckOp.make([args[1].ssa, args[0].convert(DType.INT64).ssa], **node.detail))
        return args[0]
    # Every result of a half type is rounded, so that it is the same whether or not it is stored.
    if node.kind is not SelectOp:
        args = [arg.convert(arg.dtype.computed_as) for arg in args]
    return node.kind.scalar(*args, **node.detail).convert(node.dtype)

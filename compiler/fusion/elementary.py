"""The simplest kernels for one stored value, with all that is not stored computed in place."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import Any

from xdsl.ir import SSAValue

from oarlock.compiler.fusion import staging
from oarlock.compiler.fusion.convolutions import ConvolutionDrafter
from oarlock.compiler.fusion.draft import Buffer, Draft, Node, Store
from oarlock.compiler.fusion.layouts import ROW_MAJOR, Layout, in_memory_order, place
from oarlock.compiler.fusion.nodes import (
    accumulator,
    binary,
    cast,
    number,
    reduced_by,
    space,
    sum_of_products,
)
from oarlock.compiler.fusion.staging import Operand
from oarlock.compiler.fusion.stored import beneath
from oarlock.compiler.passes.legalize_broadcast import require_legal
from oarlock.dialects import sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.errors import InternalError
from oarlock.dialects.prim.arithmetic import MaxOp, MinOp, MulOp
from oarlock.dialects.prim.base import Primitive
from oarlock.dialects.prim.cumulative import Cumulative
from oarlock.dialects.prim.elementwise import Elementwise
from oarlock.dialects.prim.ordering import ArgsortOp, SearchOp, key_type
from oarlock.dialects.prim.placement import ConcatOp, GatherOp, PadOp, ScatterAddOp
from oarlock.dialects.prim.reductions import MatmulOp, Reduction
from oarlock.dialects.prim.views import FullOp, IotaOp, ReshapeOp, View, replaced
from oarlock.dialects.prim.windows import Convolution
from oarlock.dialects.prim.writes import OverwriteOp, ScatterOp
from oarlock.dialects.sizes import Dim, Shape
from oarlock.dialects.syntax import Spec, spec_of

_SHORT_RUN = 48  # elements


def _offset(index: Node, shape: Shape, axis: int, layout: Layout = ROW_MAJOR) -> Node:
    """How far an index along `axis` reaches, kept inside the axis whatever the data says."""
    last = number(shape[axis] - 1, DType.INT64)
    inside = binary(MaxOp, binary(MinOp, index, last), number(0, DType.INT64))
    step = place(replaced((0,) * len(shape), axis, 1), shape, layout)
    return binary(MulOp, inside, number(step, DType.INT64))


def _reduced(x: Operand, reduced: Sequence[int], combine: str, buffer: Buffer) -> Draft:
    axes, index = space(x.shape, order=in_memory_order(len(x.shape), x.layout))
    over = tuple(index[axis] for axis in reduced)
    at = buffer.place(tuple(0 if k in reduced else i for k, i in enumerate(index)))
    result = reduced_by(combine, x.element(index), over, buffer.spec.dtype)
    return Draft(axes, (Store(buffer, at, result),))


def _far_axes(x: Operand, reduced: Sequence[int]) -> list[int]:
    """The axes to reduce first, if each result comes from many short runs that lie apart.

    A group norm is like that where channels come last. What is left is small.
    """
    order = [k for k in in_memory_order(len(x.shape), x.layout) if x.shape[k] != 1]
    near = list(takewhile(reduced.__contains__, reversed(order)))
    far = [k for k in order if k in reduced and k not in near]
    run, runs = (sizes.product(x.shape[k] for k in axes) for axes in (near, far))
    is_short = near and sizes.nonnegative(_SHORT_RUN - run)
    return far if is_short and sizes.estimate(runs) > _SHORT_RUN else []


class Drafter:
    """Writes drafts that load what is in `buffers` and compute all else."""

    def __init__(
        self, buffers: Mapping[SSAValue, Buffer], layouts: Mapping[SSAValue, Layout], stages: bool
    ) -> None:
        self.buffers, self.layouts, self.stages = buffers, layouts, stages
        self.elements: dict[tuple[SSAValue, Shape], Node] = {}
        self.copies: dict[Any, Operand] = {}

    def _layout(self, value: SSAValue) -> Layout:
        return self.layouts.get(value, ROW_MAJOR)

    def buffer_for(self, value: SSAValue) -> Buffer:
        return Buffer(spec_of(value), self._layout(value))

    def element(self, value: SSAValue, index: Shape) -> Node:
        if (value, index) not in self.elements:
            spec, buffer = spec_of(value), self.buffers.get(beneath(value, ReshapeOp))
            if buffer is None:
                node = self._compute(value, index)
            else:
                at = place(index, spec.shape, self._layout(value))
                node = Node("load", spec.dtype, buffer=buffer, at=at).shared()
            self.elements[value, index] = node
        return self.elements[value, index]

    def _operand(self, value: SSAValue) -> Operand:
        is_stored = beneath(value, ReshapeOp) in self.buffers
        shape = spec_of(value).shape
        return Operand(shape, partial(self.element, value), self._layout(value), is_stored)

    def _compute(self, value: SSAValue, index: Shape) -> Node:
        op, dtype = value.owner, spec_of(value).dtype
        if isinstance(op, Elementwise):
            require_legal(op)
            args = tuple(self.element(operand, index) for operand in op.operands)
            return Node(type(op), dtype, args, op.settings, location=op.location).shared()
        if isinstance(op, View):
            source = type(op).source(index, spec_of(op.operands[0]).shape, **op.settings)
            return self.element(op.operands[0], source)
        if isinstance(op, FullOp):
            return number(op.setting("value"), dtype)
        if isinstance(op, IotaOp):
            return number(index[op.setting("axis")], dtype)
        if isinstance(op, GatherOp):
            (x, picks), axis = op.operands, op.setting("axis")
            shape, buffer = spec_of(x).shape, self.buffers[beneath(x, ReshapeOp)]
            offset = _offset(self.element(picks, index), shape, axis, self._layout(x))
            at = place(replaced(index, axis, 0), shape, self._layout(x))
            return Node("load", dtype, (offset,), buffer=buffer, at=at).shared()
        raise InternalError(f"fusion has no rule for {op}")

    def drafts(self, value: SSAValue, buffer: Buffer) -> Iterator[Draft]:
        """The kernels that fill `buffer` with `value`."""
        op, spec = value.owner, spec_of(value)
        order = in_memory_order(len(spec.shape), buffer.layout)
        axes, index = space(spec.shape, order=order)
        at = buffer.place(index)
        if isinstance(op, Reduction):
            yield from self._reduction(op, buffer)
        elif isinstance(op, MatmulOp):
            yield from self._matmul(op, buffer)
        elif isinstance(op, Convolution):
            drafter = ConvolutionDrafter(op, self.copies, self.stages)
            yield from drafter.drafts(buffer, *map(self._operand, op.operands))
        elif isinstance(op, ConcatOp):
            axis, starts = op.setting("axis"), (0,) * len(spec.shape)
            for part in op.operands:
                yield staging.window(self._operand(part), buffer, starts, piece=True)
                starts = replaced(starts, axis, starts[axis] + spec_of(part).shape[axis])
        elif isinstance(op, PadOp):
            x = self._operand(op.operands[0])
            yield from staging.padded(x, buffer, op.setting("starts"), op.setting("steps"))
        elif isinstance(op, ScatterAddOp):
            yield staging.zeros(buffer)
            yield self._scatter(op, op.operands[0], buffer, "sum")
        elif isinstance(op, OverwriteOp | ScatterOp):
            yield replace(self.copy(op.operands[0], buffer), piece=True)
            if isinstance(op, OverwriteOp):
                yield staging.window(
                    self._operand(op.operands[1]), buffer, piece=True, **op.settings
                )
            else:
                yield self._scatter(op, op.operands[2], buffer, op.setting("combine"))
        elif isinstance(op, Cumulative):
            yield self._accumulation(op, buffer)
        elif isinstance(op, ArgsortOp):
            yield self._sort(op, buffer)
        elif isinstance(op, SearchOp):
            yield Draft(axes, (Store(buffer, at, self._search(op, index)),), piece=True)
        else:
            yield Draft(axes, (Store(buffer, at, self._compute(value, index)),))

    def copy(self, value: SSAValue, buffer: Buffer, start: Dim = 0) -> Draft:
        axes, index = space(spec_of(value).shape)
        at = start + sizes.flatten(index, spec_of(value).shape)
        return Draft(axes, (Store(buffer, at, self.element(value, index)),))

    def _reduction(self, op: Reduction, buffer: Buffer) -> Iterator[Draft]:
        x, reduced, dtype = self._operand(op.operands[0]), op.setting("axes"), buffer.spec.dtype
        if first := _far_axes(x, reduced):
            shape = tuple(1 if k in first else size for k, size in enumerate(x.shape))
            parts = Buffer(Spec(accumulator(dtype), shape), x.layout)
            yield _reduced(x, first, op.combine, parts)
            x = staging.loads(parts)
        yield _reduced(x, reduced, op.combine, buffer)

    def _matmul(self, op: MatmulOp, buffer: Buffer) -> Iterator[Draft]:
        """Equal rows or columns, as the gradient of a sum has, are computed once."""
        (a, b), spec = op.operands, spec_of(op.result)
        axes, (*batch, m, n, k) = space((*spec.shape, spec_of(a).shape[-1]))
        left, right = self.element(a, (*batch, m, k)), self.element(b, (*batch, k, n))
        total = sum_of_products(left, right, (k,), spec.dtype)
        equal = sizes.symbols(m, n) - total.symbols
        kept = [0 if sizes.name_of(i) in equal else i for i in (*batch, m, n)]
        shape = tuple(1 if i == 0 else size for i, size in zip(kept, spec.shape, strict=True))
        once = Buffer(Spec(spec.dtype, shape)) if equal else buffer
        store = Store(once, sizes.flatten(kept, shape), total)
        own = {axis: extent for axis, extent in axes.items() if axis not in equal}
        yield Draft(own, (store,), contraction=0 not in (*kept[-2:], k))
        if equal:
            copy = Store(
                buffer, buffer.place((*batch, m, n)), staging.loads(once).element((*kept,))
            )
            yield Draft(space(spec.shape)[0], (copy,), piece=True)

    def _scatter(self, op: Primitive, x: SSAValue, buffer: Buffer, combine: str) -> Draft:
        picks, axis, shape = op.operands[1], op.setting("axis"), spec_of(op.result).shape
        axes, index = space(spec_of(x).shape)
        at = sizes.flatten(replaced(index, axis, 0), shape)
        offset = _offset(self.element(picks, index), shape, axis)
        store = Store(buffer, at, self.element(x, index), offset, combine)
        return Draft(axes, (store,), piece=True, scattered=sizes.symbols(index[axis]))

    def _accumulation(self, op: Cumulative, buffer: Buffer) -> Draft:
        spec, axis = spec_of(op.result), op.setting("axis")
        axes, index = space(spec.shape, axis)
        wide = DType.FLOAT64 if spec.dtype.is_float else accumulator(spec.dtype)
        parts = tuple(cast(self.element(x, index), wide) for x in op.operands)
        total = Node("accumulate", wide, parts, op.name.removeprefix("prim."))
        store = Store(buffer, sizes.flatten(index, spec.shape), cast(total, spec.dtype))
        return Draft(axes, (store,), piece=True, scattered=sizes.symbols(index[axis]))

    def _sort(self, op: ArgsortOp, buffer: Buffer) -> Draft:
        (x,), count = op.operands, op.setting("count")
        *rows, length = spec_of(x).shape
        axes, index = space(spec_of(x).shape, len(rows))
        order = {"descending": op.setting("descending")}
        key = Node(ArgsortOp, key_type(spec_of(x).dtype), (self.element(x, index),), order).shared()
        room = tuple(Buffer(Spec(d, (*rows, 2, length))) for d in (key.dtype, DType.INT64))
        store = Store(buffer, sizes.flatten(index[:-1], rows) * count, key)
        row = sizes.symbols(index[-1])
        return Draft(axes, (store,), piece=True, scattered=row, sorted=count, room=room)

    def _search(self, op: SearchOp, index: Shape) -> Node:
        rows, values = op.operands
        shape, buffer = spec_of(rows).shape, self.buffers[beneath(rows, ReshapeOp)]
        at, how = sizes.flatten((*index[:-1], 0), shape), {"length": shape[-1], **op.settings}
        return Node("load", DType.INT64, (self.element(values, index),), how, buffer, at).shared()

"""The simplest kernels for one stored value, with all that is not stored computed in place."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from xdsl.ir import SSAValue

from oarlock.compiler.fusion.convolutions import ConvolutionDrafter
from oarlock.compiler.fusion.draft import Buffer, Draft, Node, Store
from oarlock.compiler.fusion.nodes import (
    accumulator,
    binary,
    cast,
    number,
    reduced_by,
    space,
    sum_of_products,
)
from oarlock.compiler.fusion.stored import beneath
from oarlock.compiler.passes.legalize_broadcast import require_legal
from oarlock.dialects import sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.errors import InternalError
from oarlock.dialects.prim.base import Primitive
from oarlock.dialects.prim.cumulative import Cumulative
from oarlock.dialects.prim.elementwise import Elementwise, MaxOp, MinOp, MulOp
from oarlock.dialects.prim.ordering import ArgsortOp, SearchOp, key_type
from oarlock.dialects.prim.placement import ConcatOp, GatherOp, PadOp, ScatterAddOp
from oarlock.dialects.prim.reductions import MatmulOp, Reduction
from oarlock.dialects.prim.views import FullOp, IotaOp, ReshapeOp, SliceOp, View, replaced
from oarlock.dialects.prim.windows import Convolution
from oarlock.dialects.prim.writes import OverwriteOp, ScatterOp
from oarlock.dialects.sizes import Dim, Shape
from oarlock.dialects.syntax import Spec, spec_of


def _offset(index: Node, shape: Shape, axis: int) -> Node:
    """How far an index along `axis` reaches, kept inside the axis whatever the data says."""
    last = number(shape[axis] - 1, DType.INT64)
    inside = binary(MaxOp, binary(MinOp, index, last), number(0, DType.INT64))
    return binary(MulOp, inside, number(sizes.product(shape[axis + 1 :]), DType.INT64))


class Drafter:
    """Writes drafts that load what is in `buffers` and compute all else."""

    def __init__(self, buffers: Mapping[SSAValue, Buffer]) -> None:
        self.buffers = buffers
        self.elements: dict[tuple[SSAValue, Shape], Node] = {}

    def element(self, value: SSAValue, index: Shape) -> Node:
        if (value, index) not in self.elements:
            spec, buffer = spec_of(value), self.buffers.get(beneath(value, ReshapeOp))
            if buffer is None:
                node = self._compute(value, index)
            else:
                at = sizes.flatten(index, spec.shape)
                node = Node("load", spec.dtype, buffer=buffer, at=at).shared()
            self.elements[value, index] = node
        return self.elements[value, index]

    def _is_stored(self, value: SSAValue) -> bool:
        return beneath(value, ReshapeOp) in self.buffers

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
            offset = _offset(self.element(picks, index), shape, axis)
            at = sizes.flatten(replaced(index, axis, 0), shape)
            return Node("load", dtype, (offset,), buffer=buffer, at=at).shared()
        raise InternalError(f"fusion has no rule for {op}")

    def drafts(self, value: SSAValue, buffer: Buffer) -> Iterator[Draft]:
        """The kernels that fill `buffer` with `value`."""
        op, spec = value.owner, spec_of(value)
        axes, index = space(spec.shape)
        at = sizes.flatten(index, spec.shape)
        if isinstance(op, Reduction):
            yield self._reduction(op, buffer)
        elif isinstance(op, MatmulOp):
            yield self._matmul(op, buffer)
        elif isinstance(op, Convolution):
            yield from ConvolutionDrafter(op, self.element, self._is_stored).drafts(buffer)
        elif isinstance(op, ConcatOp):
            axis, starts = op.setting("axis"), (0,) * len(spec.shape)
            for part in op.operands:
                yield self._window(part, buffer, spec.shape, starts, (1,) * len(starts))
                starts = replaced(starts, axis, starts[axis] + spec_of(part).shape[axis])
        elif isinstance(op, PadOp | ScatterAddOp):
            yield Draft(axes, (Store(buffer, at, number(0, spec.dtype)),), piece=True)
            if isinstance(op, PadOp):
                yield self._window(op.operands[0], buffer, **op.settings)
            else:
                yield self._scatter(op, op.operands[0], buffer, "sum")
        elif isinstance(op, OverwriteOp | ScatterOp):
            yield replace(self.copy(op.operands[0], buffer), piece=True)
            if isinstance(op, OverwriteOp):
                yield self._window(op.operands[1], buffer, spec.shape, **op.settings)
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

    def _reduction(self, op: Reduction, buffer: Buffer) -> Draft:
        (x,), reduced, spec = op.operands, op.setting("axes"), spec_of(op.result)
        axes, index = space(spec_of(x).shape)
        over = tuple(index[axis] for axis in reduced)
        at = sizes.flatten((0 if k in reduced else i for k, i in enumerate(index)), spec.shape)
        result = reduced_by(op.combine, self.element(x, index), over, spec.dtype)
        return Draft(axes, (Store(buffer, at, result),))

    def _matmul(self, op: MatmulOp, buffer: Buffer) -> Draft:
        (a, b), spec = op.operands, spec_of(op.result)
        axes, (*batch, m, n, k) = space((*spec.shape, spec_of(a).shape[-1]))
        left, right = self.element(a, (*batch, m, k)), self.element(b, (*batch, k, n))
        at = sizes.flatten((*batch, m, n), spec.shape)
        store = Store(buffer, at, sum_of_products(left, right, (k,), spec.dtype))
        return Draft(axes, (store,), contraction=0 not in (m, n, k))

    def _window(
        self, x: SSAValue, buffer: Buffer, shape: Shape, starts: Shape, steps: Shape
    ) -> Draft:
        axes, index = space(spec_of(x).shape)
        at = sizes.flatten(SliceOp.source(index, shape, starts, steps), shape)
        return Draft(axes, (Store(buffer, at, self.element(x, index)),), piece=True)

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

"""The simplest kernels for one stored value, with all that is not stored computed in place."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from xdsl.ir import SSAValue

from oarlock.compiler.fusion.draft import Buffer, Draft, Node, Store
from oarlock.compiler.fusion.stored import beneath
from oarlock.compiler.passes.legalize_broadcast import require_legal
from oarlock.dialects import kernel, sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.errors import InternalError
from oarlock.dialects.prim.base import Primitive
from oarlock.dialects.prim.elementwise import CastOp, Elementwise, MaxOp, MinOp, MulOp
from oarlock.dialects.prim.placement import ConcatOp, GatherOp, PadOp, ScatterAddOp
from oarlock.dialects.prim.reductions import MatmulOp, Reduction
from oarlock.dialects.prim.views import FullOp, IotaOp, ReshapeOp, SliceOp, View, replaced
from oarlock.dialects.sizes import Dim, Shape
from oarlock.dialects.syntax import spec_of


def _space(shape: Shape) -> tuple[dict[str, Dim], Shape]:
    """An axis for each size other than 1, and the index that they make."""
    axes = {f"i{k}": size for k, size in enumerate(shape) if size != 1}
    return axes, tuple(0 if size == 1 else sizes.symbol(f"i{k}") for k, size in enumerate(shape))


def _number(value: Any, dtype: DType) -> Node:
    if isinstance(value, sizes.Size):
        return _cast(Node("index", DType.INT64, at=value).shared(), dtype)
    if isinstance(value, float) and not dtype.is_float:
        return _cast(_number(value, DType.FLOAT64), dtype)
    return Node("constant", dtype, detail=bool(value) if dtype is DType.BOOL else value).shared()


def _cast(x: Node, dtype: DType) -> Node:
    return x if x.dtype is dtype else Node(CastOp, dtype, (x,), {"dtype": dtype}).shared()


def _binary(op: type[Elementwise], a: Node, b: Node) -> Node:
    return Node(op, a.dtype, (a, b), {}).shared()


def _accumulator(dtype: DType) -> DType:
    return dtype.computed_as if dtype.is_float or dtype.itemsize >= 4 else DType.INT32


def _reduce(combine: str, x: Node, over: Shape, dtype: DType) -> Node:
    result = _cast(x, _accumulator(dtype))
    if axes := sizes.symbols(*over):
        result = Node("reduce", result.dtype, (result,), combine, over=axes).shared()
    if combine in ("max", "min") and result.dtype is not dtype and not dtype.is_float:
        # Of nothing, the answer is the narrow type's limit and not the accumulator's.
        limit = _number(int(kernel.identity(combine, dtype)), result.dtype)
        result = _binary(MaxOp if combine == "max" else MinOp, result, limit)
    return _cast(result, dtype)


def _offset(index: Node, shape: Shape, axis: int) -> Node:
    """How far an index along `axis` reaches, kept inside the axis whatever the data says."""
    last = _number(shape[axis] - 1, DType.INT64)
    inside = _binary(MaxOp, _binary(MinOp, index, last), _number(0, DType.INT64))
    return _binary(MulOp, inside, _number(sizes.product(shape[axis + 1 :]), DType.INT64))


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
            return _number(op.setting("value"), dtype)
        if isinstance(op, IotaOp):
            return _number(index[op.setting("axis")], dtype)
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
        axes, index = _space(spec.shape)
        at = sizes.flatten(index, spec.shape)
        if isinstance(op, Reduction):
            yield self._reduction(op, buffer)
        elif isinstance(op, MatmulOp):
            yield self._matmul(op, buffer)
        elif isinstance(op, ConcatOp):
            axis, starts = op.setting("axis"), (0,) * len(spec.shape)
            for part in op.operands:
                yield self._window(part, buffer, spec.shape, starts, (1,) * len(starts))
                starts = replaced(starts, axis, starts[axis] + spec_of(part).shape[axis])
        elif isinstance(op, PadOp | ScatterAddOp):
            yield Draft(axes, (Store(buffer, at, _number(0, spec.dtype)),), piece=True)
            if isinstance(op, PadOp):
                yield self._window(op.operands[0], buffer, **op.settings)
            else:
                yield self._scatter(op, buffer)
        else:
            yield Draft(axes, (Store(buffer, at, self._compute(value, index)),))

    def copy(self, value: SSAValue, buffer: Buffer) -> Draft:
        axes, index = _space(spec_of(value).shape)
        at = sizes.flatten(index, spec_of(value).shape)
        return Draft(axes, (Store(buffer, at, self.element(value, index)),))

    def _reduction(self, op: Reduction, buffer: Buffer) -> Draft:
        (x,), reduced, spec = op.operands, op.setting("axes"), spec_of(op.result)
        axes, index = _space(spec_of(x).shape)
        over = tuple(index[axis] for axis in reduced)
        at = sizes.flatten((0 if k in reduced else i for k, i in enumerate(index)), spec.shape)
        result = _reduce(op.combine, self.element(x, index), over, spec.dtype)
        return Draft(axes, (Store(buffer, at, result),))

    def _matmul(self, op: MatmulOp, buffer: Buffer) -> Draft:
        (a, b), spec = op.operands, spec_of(op.result)
        axes, (*batch, m, n, k) = _space((*spec.shape, spec_of(a).shape[-1]))
        left, right = self.element(a, (*batch, m, k)), self.element(b, (*batch, k, n))
        wide = _accumulator(spec.dtype)
        product = _binary(MulOp, _cast(left, wide), _cast(right, wide))
        at = sizes.flatten((*batch, m, n), spec.shape)
        store = Store(buffer, at, _reduce("sum", product, (k,), spec.dtype))
        return Draft(axes, (store,), contraction=0 not in (m, n, k))

    def _window(
        self, x: SSAValue, buffer: Buffer, shape: Shape, starts: Shape, steps: Shape
    ) -> Draft:
        axes, index = _space(spec_of(x).shape)
        at = sizes.flatten(SliceOp.source(index, shape, starts, steps), shape)
        return Draft(axes, (Store(buffer, at, self.element(x, index)),), piece=True)

    def _scatter(self, op: Primitive, buffer: Buffer) -> Draft:
        (x, picks), axis, shape = op.operands, op.setting("axis"), spec_of(op.result).shape
        axes, index = _space(spec_of(x).shape)
        at = sizes.flatten(replaced(index, axis, 0), shape)
        offset = _offset(self.element(picks, index), shape, axis)
        store = Store(buffer, at, self.element(x, index), offset)
        return Draft(axes, (store,), piece=True, scattered=sizes.symbols(index[axis]))

"""Run the marked loops on vectors."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

from xdsl.context import Context
from xdsl.dialects import vector
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass

from oarlock.compiler.bodies import copy_op
from oarlock.dialects import kernel, scalar, sizes
from oarlock.dialects.builder import building, erase, insert
from oarlock.dialects.dtypes import DType
from oarlock.dialects.loop import ForOp, IfOp, MaskOp, PrefetchOp, ScratchOp, loops_in
from oarlock.dialects.prim.arithmetic import FloorDivOp
from oarlock.dialects.scalar import Scalar, dtype_of, lanes_of, type_of
from oarlock.dialects.sizes import Dim

_ON_VECTORS = {
    "floordiv": FloorDivOp.scalar,
    "max": Scalar.max,
    "min": Scalar.min,
}


class Vectorize(ModulePass):
    """Rewrite each loop that has `lanes` to take that many turns at once.

    It becomes a loop over whole vectors and a masked one for the rest. Values that do not vary
    with the loop stay scalars. Loops inside it keep their shape and carry vectors, so an outer
    loop vectorizes just as an innermost one does. A vector may be several registers wide, which
    is how loops are unrolled: LLVM splits it.
    """

    name = "vectorize"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for loop in loops_in(op):
            if loop.setting("lanes", 1) > 1:
                with building(loop):
                    _vectorize(loop, loop.setting("lanes"))
                erase(loop)


def _vectorize(loop: ForOp, lanes: int) -> None:
    length = loop.stop - loop.start
    exact = sizes.multiple_of(length, lanes)
    middle = loop.stop if exact else loop.start + length // lanes * lanes
    rest = length % lanes
    rest = rest if isinstance(rest, int) else loop.stop - sizes.symbol(loop.var)
    parts = []
    for start, stop, count in ((loop.start, middle, None), (middle, loop.stop, rest)):
        if start != stop:
            widener = _Widener(loop.var, lanes, count)
            body = widener.block(loop.block, loop.combine, masked=True)
            parts.append(_run(body, loop, start, stop, lanes))
    for position, (result, combine) in enumerate(zip(loop.results, loop.combine, strict=True)):
        dtype = dtype_of(result.type)
        lanewise = reduce(
            lambda a, b: a.binary(kernel.COMBINERS[combine], b),  # noqa: B023
            [Scalar(part[position]) for part in parts]
            or [scalar.constant(kernel.identity(combine, dtype), dtype, lanes)],
        )
        kind = vector.CombiningKindAttr(vector.CombiningKindFlag(combining_kind(combine, dtype)))
        total = vector.ReductionOp.create(
            operands=[lanewise.ssa], result_types=[result.type], properties={"kind": kind}
        )
        result.replace_all_uses_with(insert(total).results[0])


def _run(body: Block, loop: ForOp, start: Dim, stop: Dim, lanes: int) -> Sequence[SSAValue]:
    """A loop of a single turn is left out, so that its work can be shared with its neighbours'."""
    turn = stop - start
    nested = any(isinstance(op, ForOp) for op in body.ops)
    if nested or not (isinstance(turn, int) and 0 < turn <= lanes):
        return insert(ForOp.over(loop.var, start, stop, body, lanes, combine=loop.combine)).results
    values: dict[SSAValue, SSAValue] = {}
    for op in body.ops:
        if not isinstance(op, kernel.YieldOp):
            copy_op(op, values, {loop.var: start})
    results = [values.get(value, value) for value in kernel.yielded(body)]
    body.drop_all_references()
    return results


def combining_kind(combine: str, dtype: DType) -> str:
    """The `vector` dialect's name for a way to combine."""
    if combine in ("max", "min"):
        return combine + ("imumf" if dtype.is_float else "si")
    return kernel.COMBINERS[combine]


class _Widener:
    """Copies a loop's body for `lanes` turns at once, of which only `count` may be real."""

    def __init__(self, var: str, lanes: int, count: Dim | None) -> None:
        self.var, self.lanes = var, lanes
        self.limit = {} if count is None else {"count": count}
        self.values: dict[SSAValue, SSAValue] = {}
        self.private: set[SSAValue] = set()  # scratch with a copy for each lane, interleaved

    def block(self, old: Block, combine: tuple[str, ...], masked: bool) -> Block:
        """With `masked`, what is yielded leaves the lanes that are not real out of the result."""
        new = Block()
        for op in old.ops:
            with building(new, op.location):
                if isinstance(op, kernel.YieldOp) and masked:
                    parts = map(self._contribution, op.operands, combine)
                    insert(kernel.YieldOp.make(list(parts)))
                else:
                    self.values.update(zip(op.results, self._widen(op), strict=True))
        return new

    def _get(self, value: SSAValue) -> SSAValue:
        return self.values.get(value, value)

    def _varies(self, value: SSAValue) -> bool:
        return lanes_of(self._get(value).type) > 1

    def _wide(self, value: SSAValue) -> SSAValue:
        return (
            self._get(value) if self._varies(value) else scalar.splat(self._get(value), self.lanes)
        )

    def _wide_type(self, type: Attribute) -> Attribute:
        return type_of(dtype_of(type), self.lanes)

    def _mask(self) -> Scalar:
        return Scalar(
            insert(MaskOp.make([], [type_of(DType.BOOL, self.lanes)], **self.limit)).result
        )

    def _contribution(self, value: SSAValue, combine: str) -> SSAValue:
        part = Scalar(self._wide(value))
        if self.limit:
            part = scalar.where(self._mask(), part, kernel.identity(combine, part.dtype))
        return part.ssa

    def _widen(self, op: Operation) -> Any:
        if isinstance(op, ForOp):
            settings = {key: value for key, value in op.settings.items() if key != "var"}
            body = self.block(op.block, op.combine, masked=False)
            return insert(ForOp.over(op.var, body=body, **settings)).results
        if isinstance(op, IfOp):
            body = self.block(op.body.block, (), masked=False)
            return insert(IfOp.make([self._get(op.condition)], [], [Region(body)])).results
        if isinstance(op, kernel.RarelyOp):
            body = self.block(op.body.block, (), masked=False)
            operands = list(map(self._wide, op.operands))
            types = [x.type for x in operands[1:]]
            return insert(kernel.RarelyOp.make(operands, types, [Region(body)])).results
        if isinstance(op, ScratchOp):
            self.private.add(op.result)
            settings = op.settings | {"size": op.setting("size") * self.lanes}
            return insert(ScratchOp.make([], op.result_types, **settings)).results
        if isinstance(op, PrefetchOp):
            return insert(
                PrefetchOp.make([op.buffer], **{"lanes": self.lanes} | op.settings)
            ).results
        if isinstance(op, kernel.Access):
            if op.operands[op.LEADING] in self.private or self.var in sizes.symbols(op.at):
                return self._access(op)
            if any(map(self._varies, op.operands)):
                return self._access(op)
        if isinstance(op, kernel.IndexOp):
            if self.var in sizes.symbols(op.setting("at")):
                return [self._index(op.setting("at")).ssa]
        elif isinstance(op, kernel.CheckOp) and any(map(self._varies, op.operands)):
            ok = Scalar(self._wide(op.ok))
            ok = ok | ~self._mask() if self.limit else ok
            return insert(
                kernel.CheckOp.make([ok.ssa, self._wide(op.value)], **op.settings)
            ).results
        elif any(map(self._varies, op.operands)) and not isinstance(op, kernel.YieldOp):
            wide = op.create(
                operands=[self._wide(x) for x in op.operands],
                result_types=[self._wide_type(type) for type in op.result_types],
                properties=dict(op.properties),
                attributes=dict(op.attributes),
            )
            return insert(wide).results
        return insert(
            op.clone(dict(zip(op.operands, map(self._get, op.operands), strict=True)))
        ).results

    def _access(self, op: kernel.Access) -> Any:
        buffer, *offsets = op.operands[op.LEADING :]
        at, stride = op.at, sizes.stride(op.at, self.var)
        extra = [self._get(offset) for offset in offsets]
        if buffer in self.private:
            at, stride = at * self.lanes, 1
        elif stride is None:
            index = self._index(at)
            at, stride = 0, 0
            extra = [sum((Scalar(self._wide(offset)) for offset in offsets), index).ssa]
        operands = [*map(self._wide, op.operands[: op.LEADING]), self._get(buffer), *extra]
        settings = (
            op.settings | {"at": at} | self.limit | ({} if stride == 1 else {"stride": stride})
        )
        types = [self._wide_type(type) for type in op.result_types]
        return insert(type(op).make(operands, types, **settings)).results

    def _index(self, index: Dim) -> Scalar:
        """A formula's value in each lane."""
        stride = sizes.stride(index, self.var)
        if stride is not None:
            type = type_of(DType.INT64, self.lanes)
            return Scalar(insert(kernel.IndexOp.make([], [type], at=index, stride=stride)).result)

        def atom(name: str) -> Scalar:
            if isinstance(name, sizes.Applied) and self.var in sizes.symbols(*name.args):
                return _ON_VECTORS[name.function](*map(self._index, name.args))
            return self._index(sizes.symbol(name))

        terms = [
            reduce(Scalar.__mul__, map(atom, monomial), self._index(factor))
            for monomial, factor in sizes.terms(index).items()
        ]
        return reduce(Scalar.__add__, terms)

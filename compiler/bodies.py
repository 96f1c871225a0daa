"""Questions about a kernel's body, and copies of parts of it."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Mapping

from xdsl.dialects import arith, math
from xdsl.ir import Operation, SSAValue

from oarlock.dialects import kernel, sizes
from oarlock.dialects.builder import insert
from oarlock.dialects.ordered import SearchOp
from oarlock.dialects.prim import PRIMITIVES
from oarlock.dialects.sizes import Dim
from oarlock.dialects.syntax import Op

_COSTS = {
    arith.ConstantOp: 0,
    arith.DivfOp: 6,
    math.SqrtOp: 8,
    arith.DivSIOp: 40,
    arith.DivUIOp: 40,
    SearchOp: 60,
}


def cost(op: Operation) -> int:
    """Roughly, in instructions."""
    if isinstance(op, kernel.MathOp):
        return getattr(PRIMITIVES.get(op.setting("routine")), "cost", 40)
    return _COSTS.get(type(op), 1)


def producers(op: Operation) -> list[Operation]:
    return [x.owner for x in op.operands if isinstance(x.owner, Operation)]


def copy_op(
    op: Operation, values: dict[SSAValue, SSAValue], symbols: Mapping[str, Dim] | None = None
) -> Operation:
    """Inserts a copy with `values` as its operands and `symbols` in its indices."""
    copy = insert(op.clone(values))
    copy.location = op.location
    for inner in (x for x in copy.walk() if isinstance(x, Op)) if symbols else ():
        formulas = {key: x for key, x in inner.settings.items() if isinstance(x, sizes.Size)}
        inner.set(**{key: sizes.rebuild(x, symbols or {}) for key, x in formulas.items()})
    return copy


def symbols_in(func: kernel.FuncOp) -> frozenset[str]:
    """Of a kernel whose axes have become loops."""
    ops = (op for op in func.walk() if isinstance(op, Op))
    return sizes.symbols(*(value for op in ops for value in op.settings.values()))


def most_contiguous(axes: Iterable[str], indices: list[Dim]) -> str:
    """The axis along which most of the indices have a stride of 1; the last one in a tie."""
    return max(reversed(list(axes)), key=lambda a: sum(sizes.stride(x, a) == 1 for x in indices))


class Body:
    """A kernel that has no loops yet, with the axes along which each op varies."""

    def __init__(self, func: kernel.FuncOp) -> None:
        self.func = func
        self.axes = func.axes()
        self.parallel, self.serial, self.row = map(func.axes, func.GROUPS)
        self.ops = list(func.block.ops)
        self.effects = [op for op in self.ops if not op.results]
        self.accesses = [op for op in self.ops if isinstance(op, kernel.Access)]
        self.reductions = [op for op in self.ops if isinstance(op, kernel.ReduceOp)]
        self.space: dict[Operation, frozenset[str]] = {}
        for op in self.ops:
            own = sizes.symbols(op.setting("at", 0) if isinstance(op, Op) else 0) & set(self.axes)
            space = own.union(*(self.space[producer] for producer in producers(op)))
            self.space[op] = space - op.over if isinstance(op, kernel.ReduceOp) else space

    def has(self, kind: type[Operation]) -> bool:
        return any(isinstance(op, kind) for op in self.ops)

    def needs(
        self, roots: Iterable[Operation], given: Callable[[Operation], bool] = lambda op: False
    ) -> list[Operation]:
        """The roots and what they are computed from, in order, down to what is `given`."""
        needed = set(roots)
        for op in reversed(self.ops):
            if op in needed:
                needed.update(producer for producer in producers(op) if not given(producer))
        return [op for op in self.ops if op in needed]

    def compute(
        self,
        roots: Iterable[Operation],
        values: dict[SSAValue, SSAValue],
        index: Mapping[str, Dim] | None = None,
    ) -> None:
        """Copies the roots at `index`, with what they need and `values` does not hold yet."""

        def done(op: Operation) -> bool:
            return bool(op.results) and op.results[0] in values

        for op in self.needs([op for op in roots if not done(op)], done):
            copy_op(op, values, index)

    def evaluate(
        self, op: Operation, outer: dict[SSAValue, SSAValue], index: Mapping[str, Dim]
    ) -> SSAValue:
        """The op's value at `index`. `outer` stays as it is."""
        values = dict(outer)
        self.compute([op], values, index)
        return values[op.results[0]]

    def largest(self, extent: Dim) -> Dim:
        """An extent in the first chunk."""
        return sizes.rebuild(extent, dict.fromkeys(self.axes, 0))

    def typical(self, extent: Dim) -> int:
        """A guess at that. It is at least 1."""
        return max(sizes.estimate(self.largest(extent)), 1)

    def phases(self) -> dict[Operation, int]:
        """For each op, how many row reductions in a row come before it."""
        phases: dict[Operation, int] = {}
        for op in self.ops:
            waits = (phases[x] + self.is_row_reduction(x) for x in producers(op))
            phases[op] = max(waits, default=0)
        return phases

    def is_row_reduction(self, op: Operation) -> bool:
        return isinstance(op, kernel.ReduceOp) and op.over == set(self.row)

    def along_row(self, op: Operation) -> bool:
        """Whether the op does its work at every point of the row."""
        return isinstance(op, kernel.ReduceOp) or not self.space[op].isdisjoint(self.row)

    def innermost(self) -> str:
        """The axis along which most accesses are contiguous."""
        wide = [op for op in self.accesses if self.along_row(op)] or self.accesses
        return most_contiguous(self.axes, [op.at for op in wide])

    def alone(self, op: Operation, other: Operation) -> dict[str, Dim]:
        """The parallel axes along which `op` varies and `other` does not."""
        own = self.space[op] - self.space[other]
        return {axis: extent for axis, extent in self.parallel.items() if axis in own}

    def contraction(self) -> tuple[Operation, Operation, str, str] | None:
        """For a matrix product with an epilogue: its factors, and the last axis of each alone."""
        if len(self.reductions) != 1 or self.serial:
            return None
        (reduce,) = self.reductions
        product = reduce.value.owner
        if reduce.setting("combine") != "sum" or not isinstance(
            product, arith.MulfOp | arith.MuliOp
        ):
            return None
        if any(map(self.along_row, self.effects)):
            return None
        a, b = producers(product)
        rows, columns = list(self.alone(a, b)), list(self.alone(b, a))
        if not (rows and columns and self.along_row(a) and self.along_row(b)):
            return None
        if not sizes.symbols(*self.row.values()).isdisjoint([rows[-1], columns[-1]]):
            return None  # a tile's sums have one length, and the chunks of a split sum do not
        order = list(self.parallel)
        if order.index(rows[-1]) > order.index(columns[-1]):
            return b, a, columns[-1], rows[-1]
        return a, b, rows[-1], columns[-1]


class Passes:
    """The walks along the row that a kernel's work falls into, on any target.

    `roots` lists, for each pass, its reductions and its effects. `last` are the effects that
    happen once for a row. `columns` has the store of each reduction over the serial axes.
    """

    def __init__(self, body: Body) -> None:
        self.body, self.phases = body, body.phases()
        reductions = [op for op in body.reductions if not body.is_row_reduction(op)]
        self.columns: dict[Operation, kernel.StoreOp] = {
            reduction: op
            for op in body.effects
            for reduction in reductions
            if isinstance(op, kernel.StoreOp) and op.value is reduction.result
        }
        effects = [op for op in body.effects if op not in self.columns.values()]
        self.last = [op for op in effects if not body.along_row(op)]
        roots = [op for op in effects if body.along_row(op)] + body.reductions
        self.roots = [
            [op for op in roots if self.phases[op] == phase]
            for phase in sorted({self.phases[op] for op in roots})
        ]

    def ops(self, roots: list[Operation], kept: Container[Operation] = ()) -> list[Operation]:
        """What a pass does at each point of the row, if earlier ones have `kept` some values."""

        def given(op: Operation) -> bool:
            return op in kept or isinstance(op, kernel.ReduceOp) or not self.body.along_row(op)

        return self.body.needs(roots, given)


def inputs(ops: list[Operation]) -> list[Operation]:
    """The other ops whose results these use."""
    own = set(ops)
    return list(dict.fromkeys(x for op in ops for x in producers(op) if x not in own))

"""The schedule for every kernel but a matrix product.

    for parallel axes:
      for serial axes:
        for row axes: first reductions ...     one pass along the row for each phase
        work on their results
        for row axes: second reductions ...

One axis runs on vectors: a row axis, or a parallel one, in which case whole rows run side by side.
"""

from __future__ import annotations

from xdsl.ir import Block, Operation, SSAValue

from oarlock.compiler import nests
from oarlock.compiler.bodies import Body, Passes, copy_op, cost, inputs, producers
from oarlock.compiler.cpu.machine import Machine
from oarlock.compiler.llvm.memory import SHUFFLED_STRIDE
from oarlock.dialects import kernel, scalar, sizes
from oarlock.dialects.builder import building, insert
from oarlock.dialects.loop import ForOp
from oarlock.dialects.sizes import Dim

_WORTH_KEEPING = 12  # instructions; cheaper values are computed again in each pass
_KEPT_STRIP = 1 << 12  # the longest rows that are kept when every lane has its own
_LIGHT = 16  # instructions in a body that memory, and not arithmetic, holds back
_CACHED = 1 << 17  # elements that are likely to be in the second-level cache already
_ROWS_AHEAD = 8


def native_lanes(ops: list[Operation], vector_bytes: int) -> int:
    """How many of the widest elements fill a register."""
    types = {result.type for op in ops for result in op.results}
    return vector_bytes // max((scalar.dtype_of(type).itemsize for type in types), default=4)


def _transposed_axis(body: Body, op: kernel.Access, axis: str) -> str | None:
    """The axis along which `tile` can read what is strided along `axis`."""
    if body.row or not isinstance(op, kernel.LoadOp) or op.offset:
        return None
    return next((x for x in body.parallel if x != axis and sizes.stride(op.at, x) == 1), None)


def _vector_cost(body: Body, axis: str, lanes: int) -> float:
    """About how many instructions the kernel takes with vectors along `axis`."""

    def step(op: Operation) -> float:
        if not isinstance(op, kernel.Access) or axis not in body.space[op]:
            return cost(op)
        stride = sizes.stride(op.at, axis)
        offset = getattr(op, "offset", None)
        if offset is not None and axis in body.space[offset.owner]:
            return 2 * lanes
        if isinstance(stride, int) and abs(stride) <= SHUFFLED_STRIDE:
            return 1 if stride == 1 else 2 * abs(stride)
        return 6 if _transposed_axis(body, op, axis) else 2 * lanes

    extent = body.typical(body.axes[axis])
    share = -(-extent // lanes) / extent
    length = body.typical(sizes.product(body.row.values()))
    inner = sum(step(op) for op in body.ops if body.along_row(op))
    outer = sum(step(op) for op in body.ops if not body.along_row(op))
    if axis in body.row:
        return share * length * inner + outer + 10 * len(body.reductions)
    return share * (length * inner + outer)


def choose_vector_axis(body: Body, lanes: int) -> str | None:
    scatters = any(isinstance(op, kernel.StoreOp) and op.offset for op in body.effects)
    candidates = body.row if body.serial else body.parallel if scatters else body.axes
    bounding = sizes.symbols(*body.axes.values())
    axes = [axis for axis in reversed(candidates) if axis not in bounding]
    return min(axes, key=lambda axis: _vector_cost(body, axis, lanes), default=None)


class RowSchedule:
    def __init__(self, body: Body, machine: Machine) -> None:
        self.body, self.registers = body, machine.registers
        self.native = native_lanes(body.ops, machine.vector_bytes)
        self.axis = choose_vector_axis(body, self.native)
        self.row = self._ordered(body.row)
        self.passes = Passes(body)
        self.phases, self.columns = self.passes.phases, self.passes.columns
        self.worth_keeping = self._worth_keeping()
        self.longest_pass = self._longest_pass()
        self.kept: dict[Operation, SSAValue] = {}  # in a scratch row, for the later passes

    def _ordered(self, axes: dict[str, Dim]) -> dict[str, Dim]:
        """With the vector axis innermost, and outside it the axis that it is transposed with."""
        if self.axis is None or self.axis not in axes:
            return axes
        strided = [op for op in self.body.accesses if sizes.stride(op.at, self.axis) not in (0, 1)]
        partners = [_transposed_axis(self.body, op, self.axis) for op in strided]
        return dict(sorted(axes.items(), key=lambda x: (x[0] == self.axis, x[0] in partners)))

    def _lanes(self, ops: list[Operation], accumulators: int) -> dict[str, int]:
        """Several registers at a time hide the latency of sums and of long formulas."""
        if self.axis is None:
            return {}
        extent = self.body.axes[self.axis]
        light = sum(map(cost, ops)) <= _LIGHT
        registers = 4 if light and 0 < accumulators <= 2 else 2
        if self.axis in self.body.parallel and accumulators:
            # The wider the strip of rows, the longer each run of memory.
            registers = self.registers // 2 if light and accumulators == 1 else 4
        if not isinstance(extent, int) and self.body.typical(extent) <= sizes.TYPICAL_SIZE:
            registers = min(registers, 4 if self.axis in self.body.parallel else 2)
        return {self.axis: nests.fitted(self.native * registers, extent)}

    def lower(self, values: dict[SSAValue, SSAValue]) -> None:
        body = self.body
        inner = [op for op in body.ops if body.along_row(op)] or body.ops
        lanes = self._lanes(inner, len(body.reductions))
        with nests.nest(self._ordered(body.parallel), lanes, parallel=True):
            length = sizes.product(self.row.values())
            for op in self.worth_keeping:
                self.kept[op] = nests.scratch(length, op.results[0].type)
            if self.columns:
                self._clear_columns(values)
            with nests.nest(body.serial, {}):
                filled: set[Operation] = set()
                for roots in self.passes.roots:
                    self._lower_pass(roots, values, filled)
                body.compute(self.passes.last, values)

    def _worth_keeping(self) -> list[Operation]:
        length = sizes.product(self.row.values())
        if sizes.symbols(length) & set(self.body.axes):
            return []
        if self.axis not in self.row and not sizes.nonnegative(_KEPT_STRIP - length):
            return []
        if list(self.row) == [self.axis] and sizes.nonnegative(2 * self.native - length):
            return []  # such a row is one vector, and `hoist` shares it among the passes
        kept: set[Operation] = set()
        earlier: set[Operation] = set()
        for roots in self.passes.roots:
            ops = self.passes.ops(roots, kept)
            wanted = {x for op in ops if op not in earlier for x in producers(op) if x in earlier}
            for op in (op for op in ops if op in wanted):
                if sum(map(cost, self.passes.ops([op], kept))) > _WORTH_KEEPING:
                    kept.add(op)
            earlier.update(op for op in ops if op not in roots)
        return [op for op in self.body.ops if op in kept]

    def _longest_pass(self) -> int:
        filled: set[Operation] = set()
        costs = {}
        for roots in self.passes.roots:
            ops = self.passes.ops(roots, filled)
            costs[self.phases[roots[0]]] = sum(map(cost, ops))
            filled.update(op for op in ops if op in self.worth_keeping)
        return max(costs, key=costs.__getitem__, default=0)

    def _clear_columns(self, values: dict[SSAValue, SSAValue]) -> None:
        with nests.nest(self.row, self._lanes([], 0)):
            for store in self.columns.values():
                dtype = scalar.dtype_of(store.value.type)
                assert isinstance(store.value.owner, kernel.ReduceOp)
                start = kernel.identity(store.value.owner.setting("combine"), dtype)
                nests.store(scalar.constant(start, dtype).ssa, values[store.buffer], store.at)

    def _prefetch(self, ops: list[Operation], phase: int, values: dict[SSAValue, SSAValue]) -> None:
        """Asks for the memory that the hardware would not see coming."""
        body, between = self.body, [*self._ordered(self.body.parallel), *self.body.serial]
        volume = sizes.rebuild(sizes.product(body.axes.values()), dict.fromkeys(body.axes, 0))
        if self.axis is None or not between or sizes.nonnegative(_CACHED - volume):
            return
        for op in body.accesses:
            streams = body.space[op] == set(body.axes) and len(op.operands) == op.LEADING + 1
            if not streams or sizes.stride(op.at, self.axis) != 1:
                continue
            buffer, down = values[op.operands[op.LEADING]], list(self.row)[-1]
            if self.axis not in self.row:  # a strip jumps from row to row
                if op in ops and body.typical(body.axes[self.axis]) > 4 * self.native:
                    ahead = {down: sizes.symbol(down) + _ROWS_AHEAD}
                    nests.prefetch(buffer, sizes.rebuild(op.at, ahead))
            elif len(self.passes.roots) > 1 and phase == self.longest_pass:
                # While this pass computes, memory fetches what the next ones would wait for.
                next_row = {between[-1]: sizes.symbol(between[-1]) + 1}
                later = self.phases[op] > phase
                nests.prefetch(buffer, op.at if later else sizes.rebuild(op.at, next_row))

    def _lower_pass(
        self, roots: list[Operation], outer: dict[SSAValue, SSAValue], filled: set[Operation]
    ) -> None:
        ops = self.passes.ops(roots, filled)
        needed = inputs(ops)
        self.body.compute([op for op in needed if op not in filled], outer)
        at = sizes.flatten(map(sizes.symbol, self.row), self.row.values())
        reductions = [
            op for op in ops if isinstance(op, kernel.ReduceOp) and op not in self.columns
        ]
        block, values = Block(), dict(outer)
        with building(block):
            for op in (op for op in needed if op in filled):
                values[op.results[0]] = nests.load(self.kept[op], at)
            for op in ops:
                if op in self.columns:
                    assert isinstance(op, kernel.ReduceOp)
                    store, combine = self.columns[op], op.setting("combine")
                    nests.store(values[op.value], values[store.buffer], store.at, combine=combine)
                elif op not in reductions:
                    copy_op(op, values)
                if op in self.kept:
                    nests.store(values[op.results[0]], self.kept[op], at)
                    filled.add(op)
            self._prefetch(ops, self.phases[roots[0]], values)
        results = [values[op.value] for op in reductions]
        combine = tuple(op.setting("combine") for op in reductions)
        lanes = self._lanes(ops, len(reductions))
        for axis, extent in reversed(self.row.items()):
            if results:
                block.add_op(kernel.YieldOp.make(results))
            loop = ForOp.over(axis, 0, extent, block, combine=combine, lanes=lanes.get(axis))
            block, results = Block([loop]), list(loop.results)
        loop.detach()
        insert(loop)
        outer.update(zip((op.result for op in reductions), results, strict=True))

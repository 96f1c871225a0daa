"""The gradients of control flow, which are control flow again.

Each repeats its region's work and leaves a `prim.grad` of it, so nothing is kept but the carries.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from xdsl.ir import Block

from oarlock.dialects import sizes
from oarlock.dialects.builder import insert
from oarlock.dialects.dtypes import DType
from oarlock.dialects.prim.base import Value
from oarlock.dialects.prim.control import IfOp, ScanOp, SizeOp, WhileOp, bindings
from oarlock.dialects.prim.elementwise import CopyOp
from oarlock.dialects.prim.gradients import GradOp
from oarlock.dialects.prim.placement import PadOp
from oarlock.dialects.prim.regions import Values, cond, inlined, loop, scan, sizes_from
from oarlock.dialects.prim.views import FullOp, narrow
from oarlock.dialects.sizes import Dim, Shape
from oarlock.dialects.syntax import spec_of

Seeds: TypeAlias = Sequence[Value | None]
Found: TypeAlias = dict[int, Value]


def _pulled_back(
    function: Callable[[list[Value]], Values], arguments: Values, seeds: Seeds, wanted: list[int]
) -> list[Value]:
    """The gradients of the `wanted` arguments, given those of the function's results."""
    own = [CopyOp.of(x) for x in arguments]
    pairs = [(y, g) for y, g in zip(function(own), seeds, strict=True) if g is not None]
    # A seed has the sizes that the op defines, and the target those that they stand for.
    targets, given = [y.ssa for y, _ in pairs], [g.reshape(y.shape).ssa for y, g in pairs]
    grad = GradOp.of(targets, given, [own[k].ssa for k in wanted], [], [])
    return list(map(Value, insert(grad).results))


def _if(op: IfOp, seeds: Seeds, operands: Values, wanted: list[int]) -> Found:
    def branch(block: Block) -> Callable[[], Values]:
        return lambda: _pulled_back(lambda x: inlined(block, x[1:]), operands, seeds, wanted)

    found = cond(operands[0], branch(op.if_true.block), branch(op.if_false.block))
    return dict(zip(wanted, found, strict=True))


def _scan(op: ScanOp, seeds: Seeds, operands: Values, wanted: list[int]) -> Found:
    count, end = op.carries, op.sliced.stop
    carried = [k for k in range(count) if operands[k].dtype.is_inexact]
    shared, sliced = [k for k in wanted if k >= end], [k for k in wanted if k in op.sliced]
    seeded = {k: seed for k, seed in enumerate(seeds) if k >= count and seed is not None}

    def step(carries: list[Value], xs: list[Value]) -> tuple[Values, Values]:
        given = dict(zip([*carried, *seeded], [*carries[: len(carried)], *xs[end:]], strict=True))
        order = carried + shared + sliced
        gradients = _pulled_back(
            lambda x: inlined(op.block, x),
            [*xs[:end], *operands[end:]],
            [given.get(k) for k in range(len(seeds))],
            order,
        )
        found = dict(zip(order, gradients, strict=True))
        sums = zip(shared, carries[len(carried) :], strict=True)
        totals = [total + found[k].cast(total.dtype) for k, total in sums]
        return [*(found[k] for k in carried), *totals], [found[k] for k in sliced]

    starts = [operands[k].like(0) if (seed := seeds[k]) is None else seed for k in carried]
    # Half types are summed as float32, like every other sum.
    starts += [operands[k].like(0).cast(operands[k].dtype.computed_as) for k in shared]
    taken = map(Value, op.results[len(op.results) - count :])
    xs = [*taken, *operands[count:end], *seeded.values()]
    last, stacks = scan(step, starts, xs, op.setting("length"), not op.setting("reverse"))
    found = zip(carried + shared + sliced, last + stacks, strict=True)
    return {k: gradient.cast(operands[k].dtype) for k, gradient in found}


def _while(op: WhileOp, seeds: Seeds, operands: Values, wanted: list[int]) -> Found:
    """Now that the number of turns is known, the loop is a scan."""

    def as_scan(arguments: list[Value]) -> Values:
        first, shared = arguments[1 : 1 + op.carries], arguments[1 + op.carries :]
        if op.defines:
            return _padded_scan(op, arguments[0], first, shared)

        def step(carries: list[Value], xs: list[Value]) -> tuple[Values, Values]:
            return inlined(op.block, [*carries, *shared])[1:], []

        return scan(step, first, [], op.setting("turns"))[0]

    return dict(zip(wanted, _pulled_back(as_scan, operands, seeds, wanted), strict=True))


def _padded_scan(op: WhileOp, flag: Value, first: Values, shared: Values) -> Values:
    """A scan cannot change sizes, so it carries them as data, and the tensors flat and padded."""
    count, types = op.carries, op.block.arg_types[: op.carries]
    shapes = [spec_of(x).shape for x in op.block.args[:count]]

    def sizes_of(values: Values) -> dict[str, Value]:
        found = bindings(types, (x.ssa for x in values), op.defines)
        return {name: _scalar(size) for name, size in found.items()}

    names = list(sizes_of(first))

    def turn(values: Values, extents: Iterable[Value]) -> list[Value]:
        for name, extent in zip(names, extents, strict=True):
            insert(SizeOp.make([extent.ssa], defines=(sizes.symbol(name),)))
        return inlined(op.block, [*map(_cut, values, shapes), *shared])

    def measure(carries: list[Value]) -> tuple[Value, Values]:
        again, *following = turn(carries[:count], sizes_of(carries[:count]).values())
        most = (
            x.maximum(_scalar(y.numel)) for x, y in zip(carries[count:], following, strict=True)
        )
        return again, [*following, *most]

    most = loop(flag, measure, [*first, *(_scalar(x.numel) for x in first)])[count:]
    rooms = [sizes_from(x)[0] for x in most]

    def packed(values: Values) -> list[Value]:
        flat = (x.reshape([x.numel]) for x in values)
        pairs = zip(flat, rooms, strict=True)
        padded = [PadOp.of(x, starts=(0,), steps=(1,), shape=(room,)) for x, room in pairs]
        return [*padded, *sizes_of(values).values()]

    def step(carries: list[Value], xs: list[Value]) -> tuple[Values, Values]:
        return packed(turn(carries[:count], carries[count:])[1:]), []

    last, _ = scan(step, packed(first), [], op.setting("turns"))
    return list(map(_cut, last, (spec_of(result).shape for result in op.results)))


def _scalar(size: Dim) -> Value:
    return FullOp.of(shape=(), value=size, dtype=DType.INT64)


def _cut(x: Value, shape: Shape) -> Value:
    """Its first elements, in that shape."""
    return narrow(x.reshape([x.numel]), 0, 0, sizes.product(shape)).reshape(shape)


# `rule(op, seeds, operands, wanted)`: gradients by position, at least for the `wanted` operands.
RULES: dict[type, Callable[[Any, Seeds, Values, list[int]], Found]] = {
    IfOp: _if,
    ScanOp: _scan,
    WhileOp: _while,
}

"""Builds loop nests for the schedules."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import reduce
from typing import Any

from xdsl.ir import Attribute, Block, Region, SSAValue

from oarlock.dialects import kernel, sizes
from oarlock.dialects.builder import building, insert
from oarlock.dialects.dtypes import DType
from oarlock.dialects.loop import ForOp, IfOp, LetOp, PrefetchOp, ScratchOp
from oarlock.dialects.scalar import Scalar, lanes_of, type_of
from oarlock.dialects.sizes import Dim


@contextmanager
def loop(var: str, start: Dim, stop: Dim, step: int = 1, **settings: Any) -> Iterator[Dim]:
    """Ops that are built inside become the body of a loop without results."""
    body = Block()
    with building(body):
        yield sizes.symbol(var)
    insert(ForOp.over(var, start, stop, body, step, **settings))


def fold(
    var: str,
    stop: Dim,
    combine: tuple[str, ...],
    turn: Callable[[Dim], Sequence[SSAValue]],
    **settings: Any,
) -> list[SSAValue]:
    """A loop from zero that combines what `turn` builds and returns."""
    body = Block()
    with building(body):
        if parts := turn(sizes.symbol(var)):
            insert(kernel.YieldOp.make(parts))
    return list(insert(ForOp.over(var, 0, stop, body, combine=combine, **settings)).results)


def let(name: str, size: Dim) -> Dim:
    """A symbol for `size`, unless that is as plain as one."""
    if isinstance(size, int) or sizes.name_of(size):
        return size
    insert(LetOp.make(**{name: size}))
    return sizes.symbol(name)


def let_value(name: str, value: SSAValue, most: Dim) -> Dim:
    """A symbol for a value from 0 to `most`."""
    insert(LetOp.make([value], **{name: most}))
    return sizes.symbol(name)


@contextmanager
def nest(axes: Mapping[str, Dim], lanes: Mapping[str, int], **settings: Any) -> Iterator[None]:
    with ExitStack() as stack:
        for axis, extent in axes.items():
            stack.enter_context(loop(axis, 0, extent, lanes=lanes.get(axis), **settings))
        yield


def scratch(size: Dim, element: Attribute) -> SSAValue:
    return insert(ScratchOp.make([], [kernel.BufferType(element)], size=size)).result


def cell(start: SSAValue) -> SSAValue:
    """Scratch for one value, which stays in a register."""
    type = kernel.BufferType(kernel.element_of(start.type))
    buffer = insert(ScratchOp.make([], [type], size=lanes_of(start.type), cell=True)).result
    store(start, buffer, 0)
    return buffer


def index(size: Dim) -> Scalar:
    return Scalar(insert(kernel.IndexOp.make([], [type_of(DType.INT64)], at=size)).result)


def inside(*rooms: Dim) -> Scalar | None:
    """Whether all are positive. None if that is certain."""
    tests = [index(room) > 0 for room in rooms if not sizes.nonnegative(room - 1)]
    return reduce(Scalar.__and__, tests) if tests else None


@contextmanager
def only_where(condition: Scalar | None) -> Iterator[None]:
    if condition is None:
        yield
        return
    body = Block()
    with building(body):
        yield
    insert(IfOp.make([condition.ssa], [], [Region(body)]))


def load(buffer: SSAValue, at: Dim, *offset: SSAValue) -> SSAValue:
    assert isinstance(buffer.type, kernel.BufferType)
    return insert(kernel.LoadOp.make([buffer, *offset], [buffer.type.data], at=at)).result


def store(value: SSAValue, buffer: SSAValue, at: Dim, *offset: SSAValue, **settings: Any) -> None:
    insert(kernel.StoreOp.make([value, buffer, *offset], at=at, **settings))


def prefetch(buffer: SSAValue, at: Dim, **settings: Any) -> None:
    insert(PrefetchOp.make([buffer], at=at, **settings))


def within(step: int, extent: Dim, start: Dim) -> Dim:
    """The length of the step from `start`, which is a multiple of it."""
    if sizes.multiple_of(extent, step):
        return step
    return extent if sizes.nonnegative(step - extent) else sizes.minimum(step, extent - start)


def fitted(lanes: int, extent: Dim) -> int:
    """`lanes`, or the least power of two that covers a smaller extent."""
    return min(lanes, 1 << (extent - 1).bit_length()) if isinstance(extent, int) else lanes

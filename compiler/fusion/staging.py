"""Drafts that put a tensor into a buffer: as it is, in another layout, or among zeros."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from oarlock.compiler.fusion.draft import Buffer, Draft, Node, Store, in_order
from oarlock.compiler.fusion.layouts import ROW_MAJOR, Layout, in_memory_order
from oarlock.compiler.fusion.nodes import number, space
from oarlock.dialects import sizes
from oarlock.dialects.prim.views import SliceOp, replaced
from oarlock.dialects.sizes import Shape


class Operand(NamedTuple):
    """`stored` says that its elements are loads from a dense buffer with that `layout`."""

    shape: Shape
    element: Callable[[Shape], Node]
    layout: Layout = ROW_MAJOR
    stored: bool = False

    @property
    def is_steady(self) -> bool:
        nodes = in_order([self.element(space(self.shape)[1])])
        return all(node.buffer.is_steady for node in nodes if node.buffer)


def loads(buffer: Buffer) -> Operand:
    def load(index: Shape) -> Node:
        return Node("load", buffer.spec.dtype, buffer=buffer, at=buffer.place(index)).shared()

    return Operand(buffer.spec.shape, load, buffer.layout, stored=True)


def window(
    x: Operand, buffer: Buffer, starts: Shape = (), steps: Shape = (), piece: bool = False
) -> Draft:
    """Copies `x` into the buffer, or into a part of it."""
    rank = len(x.shape)
    axes, index = space(x.shape, order=in_memory_order(rank, buffer.layout))
    place = SliceOp.source(index, (), starts or (0,) * rank, steps or (1,) * rank)
    return Draft(axes, (Store(buffer, buffer.place(place), x.element(index)),), piece)


def zeros(buffer: Buffer, shape: Shape | None = None, starts: Shape = ()) -> Draft:
    zero = number(0, buffer.spec.dtype)
    part = Operand(buffer.spec.shape if shape is None else shape, lambda index: zero)
    return window(part, buffer, starts, piece=True)


def padded(x: Operand, buffer: Buffer, starts: Shape, steps: Shape = ()) -> Iterator[Draft]:
    """`x` among zeros. If those are only a border, the copy may join the kernel that makes `x`."""
    shape = buffer.spec.shape
    ends = [n - start - length for n, start, length in zip(shape, starts, x.shape, strict=True)]
    is_inside = all(map(sizes.nonnegative, [*starts, *ends]))
    if set(steps) - {1} or not is_inside or 2 * _estimate(x.shape) < _estimate(shape) // 2:
        yield zeros(buffer)
        yield window(x, buffer, starts, steps, piece=True)
        return
    yield window(x, buffer, starts, piece=bool(buffer.levels))
    origin = (0,) * len(shape)
    for axis, length in enumerate(x.shape):
        for start, count in ((0, starts[axis]), (starts[axis] + length, ends[axis])):
            yield zeros(buffer, replaced(shape, axis, count), replaced(origin, axis, start))


def _estimate(shape: Shape) -> int:
    return sizes.estimate(sizes.product(shape))

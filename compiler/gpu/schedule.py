"""What the GPU's schedules are made of.

All threads of a block take the same path, so that they meet at barriers and shuffles. A thread
that falls past the end of the work repeats the last element, and only its stores are left out.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from xdsl.ir import Attribute, Operation, SSAValue

from oarlock.compiler import nests
from oarlock.compiler.bodies import Body, cost
from oarlock.compiler.gpu import vectors
from oarlock.dialects import gpu, kernel, sizes
from oarlock.dialects.builder import insert
from oarlock.dialects.scalar import Scalar, where
from oarlock.dialects.sizes import Dim

Values = dict[SSAValue, SSAValue]

LANE = sizes.symbol("lane")  # the element of a thread's vector
_MOST_BLOCKS = 1 << 15  # many times what a GPU holds at once; they stride over any further tiles
_UNROLLED = 400  # instructions that a loop's body may grow to


class Schedule(ABC):
    """Cuts a kernel into `tiles`, each of which is one block's work."""

    USES_VECTORS: ClassVar = False

    tiles: Dim

    def __init__(self, body: Body, in_place: bool) -> None:
        self.body, self.in_place = body, in_place
        self.axis = vectors.inner_axis(body)
        self.lanes = vectors.lanes(body, self.axis) if self.USES_VECTORS else 1
        self.given: dict[str, Dim] = {}  # what the launch computes, so that no thread has to

    @classmethod
    def wanted_vectors(cls, body: Body) -> tuple[list[str], int]:
        """The axes that it would move vectors along if those were aligned, and their lanes."""
        axis = vectors.inner_axis(body)
        if axis is None or not cls.USES_VECTORS:
            return [], 1
        return [axis], vectors.wanted_lanes(body, axis)

    @abstractmethod
    def lower_tile(self, tile: Dim, values: Values) -> None: ...

    def lower(self, values: Values) -> Dim:
        """Builds the kernel, and returns its number of blocks."""
        with nests.loop("tile", gpu.BLOCK, self.tiles, _MOST_BLOCKS) as tile:
            self.lower_tile(tile, values)
        return sizes.minimum(self.tiles, _MOST_BLOCKS)

    def prepare(self, launch: kernel.LaunchOp) -> None:
        """Gives a launch of the kernel what it needs."""
        launch.give(self.given)

    def space(self, axes: Mapping[str, Dim]) -> Space:
        ordered = dict(sorted(axes.items(), key=lambda item: item[0] == self.axis))
        return Space(ordered, self.lanes if self.axis in axes else 1)

    def turns(self, ops: Sequence[Operation], most: int) -> int:
        """How many vectors a thread should load before it uses them, to hide their latency.

        Unknown sizes get half as many, as each turn then has bounds and an index of its own.
        """
        if sizes.symbols(*self.body.axes.values()) - set(self.body.axes):
            most //= 2
        return max(min(most, _UNROLLED // (self.lanes * sum(map(cost, ops)) + 1)), 1)

    def from_launch(self, name: str, size: Dim) -> Dim:
        """A symbol that the launch gives, unless the size is known."""
        if isinstance(size, int):
            return size
        self.given[name] = size
        return sizes.symbol(name)


@dataclass(frozen=True)
class Visit:
    """A point of a space. It is real, and no repeat of the last, where `room` is positive."""

    index: dict[str, Dim]
    room: Dim


@dataclass(frozen=True)
class Space:
    """Axes as one run of positions. A position is `lanes` elements of the last axis."""

    axes: dict[str, Dim]
    lanes: int = 1

    @property
    def extents(self) -> list[Dim]:
        extents = list(self.axes.values())
        return [*extents[:-1], *(last // self.lanes for last in extents[-1:])]

    @property
    def count(self) -> Dim:
        return sizes.product(self.extents)

    def visit(self, name: str, position: Dim, step: Dim | None) -> Visit:
        """`step` says that threads take so many positions together, and stop once they are done."""
        room: Dim = 1
        if not (isinstance(step, int) and sizes.multiple_of(self.count, step)):
            position = nests.let(f"{name}_wanted", position)
            room, position = self.count - position, sizes.minimum(position, self.count - 1)
        position, index = nests.let(name, position), dict[str, Dim]()
        for axis, extent in reversed(list(zip(self.axes, self.extents, strict=True))[1:]):
            if not sizes.nonnegative(extent):  # a symbol is, so its division needs no signs
                extent = nests.let(f"{name}_extent_{axis}", extent)
            above = nests.let(f"{name}_above_{axis}", position // extent)
            index[axis], position = nests.let(f"{name}_{axis}", position - above * extent), above
        index |= dict.fromkeys(list(self.axes)[:1], position)
        if self.lanes > 1:
            *_, last = self.axes
            index[last] = index[last] * self.lanes + LANE
        return Visit(index, room)


def over_lanes(
    lanes: int, work: Callable[[], Sequence[SSAValue]], combine: tuple[str, ...] = ()
) -> Sequence[SSAValue]:
    """Does the work for each lane, in a loop that `vectorize` makes a single turn of."""
    return (
        work() if lanes == 1 else nests.fold("lane", lanes, combine, lambda _: work(), lanes=lanes)
    )


def or_else(condition: Scalar | None, value: SSAValue, number: float) -> SSAValue:
    return value if condition is None else where(condition, Scalar(value), number).ssa


def shared(size: int, element: Attribute) -> SSAValue:
    return insert(gpu.SharedOp.make([], [kernel.BufferType(element)], size=size)).result


def barrier() -> None:
    insert(gpu.BarrierOp.make())

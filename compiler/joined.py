"""Several axes that a schedule counts through as one, as the pixels of a convolution are."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise

from xdsl.ir import Operation

from oarlock.compiler import nests
from oarlock.compiler.bodies import Body
from oarlock.dialects import sizes
from oarlock.dialects.sizes import Dim


@dataclass(frozen=True)
class Line:
    """`count` positions along the last axis, from `index` on. `offset` positions came before."""

    index: dict[str, Dim]
    count: Dim
    offset: Dim

    def at(self, step: Dim) -> dict[str, Dim]:
        *_, last = self.index
        return self.index | {last: self.index[last] + step}


@dataclass(frozen=True)
class Joined:
    """Positions in row-major order. An axis that is `absorbed` by the next one stays at 0."""

    axes: dict[str, Dim]
    absorbed: dict[str, Dim] = field(default_factory=dict)

    def merged(self, indices: Sequence[Dim]) -> Joined:
        """The same positions, on as few axes as these indices allow."""
        axes, absorbed = dict(self.axes), dict(self.absorbed)
        for outer, inner in pairwise(self.axes):
            steps = [(sizes.stride(at, outer), sizes.stride(at, inner)) for at in indices]
            if all(short is not None and long == short * self.axes[inner] for long, short in steps):
                axes[inner], absorbed[outer] = axes.pop(outer) * axes[inner], 0
        return Joined(axes, absorbed)

    @property
    def position(self) -> Dim:
        return sizes.flatten(map(sizes.symbol, self.axes), self.axes.values())

    @property
    def extent(self) -> Dim:
        return sizes.product(self.axes.values())

    @property
    def last(self) -> str:
        return list(self.axes)[-1]

    def at(self, position: Dim) -> dict[str, Dim]:
        index = sizes.unflatten(position, tuple(self.axes.values()))
        return self.absorbed | dict(zip(self.axes, index, strict=True))

    @contextmanager
    def lines(self, start: Dim, count: Dim, var: str = "line") -> Iterator[Line]:
        """Loops over a range of positions line by line, so that no element needs a division."""
        outer = dict(self.axes)
        length = outer.pop(self.last)
        if not outer:
            yield Line(self.absorbed | {self.last: start}, count, 0)
            return
        first = start // length
        with nests.loop(var, 0, (start + count - 1) // length + 1 - first) as turn:
            line = first + turn
            begin = sizes.maximum(start, line * length)
            end = sizes.minimum(start + count, (line + 1) * length)
            index = Joined(outer, self.absorbed).at(line) | {self.last: begin - line * length}
            yield Line(index, end - begin, begin - start)


def side_of(body: Body, own: Operation, other: Operation, width: int | None) -> Joined:
    """A contraction's rows or columns. An axis that fills tiles of that width needs no others."""
    axes = body.alone(own, other)
    *_, last = axes
    fills_tiles = width is not None and sizes.multiple_of(axes[last], width)
    if fills_tiles or not sizes.symbols(*body.axes.values()).isdisjoint(axes):
        return Joined({last: axes[last]})
    return Joined(axes)

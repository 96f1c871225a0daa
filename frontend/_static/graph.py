"""The graph behind a Program: steps, and the nodes that they read and make."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np

from oarlock._core.calls import Call
from oarlock._core.lines import Line
from oarlock.dialects.dtypes import BY_STORAGE, DType
from oarlock.runtime.artifact import MOST_GUARDED_VALUES

now = count().__next__
OFFSETS = "@LOD"  # ends the name of the feed that says where the sequences of another start


@dataclass(eq=False)
class Node:
    """A tensor that is fed, kept in the scope as "state", a "constant", or a step's "result".

    In a loop it may also be a "carry", which a turn takes.
    """

    kind: str
    name: str
    dtype: DType
    shape: tuple[int, ...]
    values: tuple[int | None, ...] | None = None  # of a small integer tensor, where known
    stop_gradient: bool = True
    step: Step | None = field(default=None, repr=False)
    array: np.ndarray | None = field(default=None, repr=False)  # of a constant
    earlier: Node | None = field(default=None, repr=False)  # what it was written over
    trained: bool = False  # an optimizer wrote it
    outside: Any = field(default=None, repr=False)  # holds this state in place of the scope
    offsets: Node | None = field(default=None, repr=False)  # the feed of a feed's sequences

    @property
    def type_text(self) -> str:
        return f"{self.dtype.label}{list(self.shape)}"

    @property
    def wants_gradient(self) -> bool:
        return self.dtype.is_inexact and not self.stop_gradient

    def versions(self) -> Iterator[Node]:
        """This node, and then those that the same variable stood for before."""
        node: Node | None = self
        while node is not None:
            yield node
            node = node.earlier


def constant_node(name: str, array: np.ndarray) -> Node:
    is_small = array.dtype.kind == "i" and array.size <= MOST_GUARDED_VALUES
    values = tuple(array.ravel().tolist()) if is_small else None
    return Node("constant", name, BY_STORAGE[array.dtype], array.shape, values, array=array)


@dataclass(eq=False)
class Region:
    """A branch, or the body of a loop. While it is recorded, it notes the Variables it rebinds."""

    arguments: Sequence[Node] = ()
    time: float = field(default_factory=now)
    rebound: dict[int, tuple[Any, Node]] = field(default_factory=dict)  # each with its old node


@dataclass(eq=False)
class Step:
    """A call, or without one a gradient, whose operands come in the `groups` of `pd.grad`.

    A branch or a loop has `regions`. Its groups are its flag, a loop's first carries, and what
    each region ends in. So the steps inside, which know their `region`, are behind it like any.
    """

    call: Call | None
    operands: Sequence[Node]
    line: Line
    groups: tuple[int, ...] = ()
    results: Sequence[Node] = ()
    time: float = field(default_factory=now)
    regions: tuple[Region, ...] = ()
    region: Region | None = None

    @property
    def name(self) -> str:
        return self.call.name if self.call else "gradients"

    def stops_gradient_at(self, result: Node) -> bool:
        """Whether a gradient could pass from this result to an operand, but is told not to."""
        is_stopped = result.dtype.is_inexact and result.stop_gradient
        return is_stopped and any(x.wants_gradient for x in self.operands)

    def grouped(self) -> Iterator[list[Node]]:
        operands = iter(self.operands)
        return ([next(operands) for _ in range(length)] for length in self.groups)

    def parts(self) -> tuple[list[Node], list[tuple[Region, list[Node]]]]:
        """Of a branch or a loop: what it takes from outside, and each region with its ends."""
        groups, count = list(self.grouped()), len(self.regions)
        outer = [x for group in groups[:-count] for x in group]
        return outer, list(zip(self.regions, groups[-count:], strict=True))


def steps_behind(nodes: Iterable[Node], given: Iterable[Node] = ()) -> list[Step]:
    """The steps that it takes to compute `nodes` from `given` ones, in the order they were made."""
    found: set[Step] = set()
    stack, stops = list(nodes), set(given)
    while stack:
        node = stack.pop()
        if node.step is not None and node.step not in found and node not in stops:
            found.add(node.step)
            stack.extend(node.step.operands)
    return sorted(found, key=lambda step: step.time)


def by_region(steps: Iterable[Step]) -> dict[Region | None, list[Step]]:
    found: dict[Region | None, list[Step]] = defaultdict(list)
    for step in steps:
        found[step.region].append(step)
    return found


def nested(steps: Iterable[Step]) -> list[Step]:
    """In the order in which they are written: a branch or a loop comes before what is in it."""
    inside = by_region(steps)

    def walk(region: Region | None) -> Iterator[Step]:
        for step in inside[region]:
            yield step
            for inner in step.regions:
                yield from walk(inner)

    return list(walk(None))

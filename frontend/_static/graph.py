"""The graph behind a Program: steps, and the nodes that they read and make."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np

from oarlock._core.calls import Call
from oarlock._core.lines import Line
from oarlock.dialects.dtypes import DType

_times = count()


@dataclass(eq=False)
class Node:
    """A tensor that is fed, kept in the scope as "state", a "constant", or a step's "result"."""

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

    def versions(self) -> Iterator[Node]:
        """This node, and then those that the same variable stood for before."""
        node: Node | None = self
        while node is not None:
            yield node
            node = node.earlier


@dataclass(eq=False)
class Step:
    """A call, or without one a gradient, whose operands come in the `groups` of `pd.grad`."""

    call: Call | None
    operands: Sequence[Node]
    line: Line
    groups: tuple[int, ...] = ()
    results: Sequence[Node] = ()
    time: int = field(default_factory=lambda: next(_times))

    def grouped(self) -> Iterator[list[Node]]:
        operands = iter(self.operands)
        return ([next(operands) for _ in range(length)] for length in self.groups)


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

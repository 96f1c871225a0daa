"""Noted calls as plain data, without their sizes, numbers and elements.

Tensors are numbered from 0, and the sizes and numbers that calls take from -1 downwards.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from oarlock._core.calls import Call
from oarlock.dialects.dtypes import DType
from oarlock.runtime.gpu.devices import Device

Types = tuple[tuple[DType, int], ...]  # dtypes and ranks


class Callee:
    """There is one object for each call, so it is a quick key. A tensor's role is None."""

    call: Call

    def __init__(
        self, text: str, roles: tuple[str | None, ...], results: Types, is_dear: bool
    ) -> None:
        self.text, self.roles, self.results, self.is_dear = text, roles, results, is_dear

    def __repr__(self) -> str:
        return f"{self.text}{self.roles}"


class Body(NamedTuple):
    taken: tuple[int, ...]
    steps: tuple[Step, ...]
    given: tuple[int, ...]


class Control(NamedTuple):
    """A branch has two bodies, and takes a flag. A loop has one, and also takes its carries."""

    bodies: tuple[Body, ...]
    results: Types


Step = tuple[Callee | Control, tuple[int, ...], int]  # with its operands and its first result


class Outline(NamedTuple):
    """`arguments` has each one's number, dtype and rank, and whether it wants a gradient.

    `results` are computed, and gradients may come back to the `ends`. The `weights` are the
    arguments that seldom change.
    """

    arguments: tuple[tuple[int, DType, int, bool], ...]
    steps: tuple[Step, ...]
    results: tuple[int, ...]
    ends: tuple[int, ...]
    weights: tuple[int, ...]
    gpu: Device | None


def walk(steps: Iterable[Step]) -> Iterator[Step]:
    """A branch or a loop comes before what is in it."""
    for step in steps:
        yield step
        for body in step[0].bodies if isinstance(step[0], Control) else ():
            yield from walk(body.steps)


def name_of(step: Step) -> str:
    if isinstance(callee := step[0], Callee):
        return callee.call.name
    return "if" if len(callee.bodies) == 2 else "while"


def _taken(step: Step) -> Iterator[int]:
    """The values that it reads, and those that its bodies do."""
    for callee, operands, _ in walk([step]):
        yield from operands
        for body in callee.bodies if isinstance(callee, Control) else ():
            yield from body.given


def reaches(outline: Outline, is_active: Sequence[bool]) -> list[int]:
    """For each end, a bit for each value that its gradient gets to."""
    bits = {number: 1 << number for number, *_, flows in outline.arguments if flows}
    for step in outline.steps:
        callee, operands, first = step
        taken = operands[:1] if name_of(step) == "revalued" else _taken(step)
        behind = reduce(or_, (bits.get(x, 0) for x in taken), 0)
        made = (x for x in range(first, first + len(callee.results)) if is_active[x])
        bits.update({x: behind | 1 << x for x in made})
    return [bits[x] for x in outline.ends]


def for_gradient(outline: Outline, is_active: Sequence[bool]) -> tuple[set[int], list[int]]:
    """The values that a gradient passes through, and those to save for it."""
    needed, read, saved = set(outline.ends), set[int](), []
    for step in reversed(outline.steps):
        callee, _, first = step
        is_dear = isinstance(callee, Control) or callee.is_dear
        results = [x for x in range(first, first + len(callee.results)) if x in needed]
        saved += [x for x in results if x in read and is_dear]
        if any(is_active[x] or not is_dear for x in results):
            read.update(_taken(step))
            needed.update(_taken(step))
    return {x for x in read if x >= 0 and is_active[x]}, sorted(saved)

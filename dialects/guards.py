"""Decisions about symbolic sizes while a program is traced.

A question that the symbols leave open is answered for the example sizes, and the answer becomes
a guard: the compiled code is reused for as long as its guards hold. Without examples, a question
gets the answer for large, distinct sizes, and a requirement is assumed. Code that is compiled
ahead has to cover both answers, so it is traced once for each `Case`.

No guard can speak of a late symbol, or hold only inside a branch. There a requirement is checked
when the run gets to it, and so is the likelier answer to a question. So a function that may meet a
late size uses a formula instead of asking.
"""

from __future__ import annotations

from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from oarlock.dialects import sizes
from oarlock.dialects.cases import Case, Relation
from oarlock.dialects.errors import RuleError
from oarlock.dialects.sizes import Dim


class SizeError(RuleError):
    """A requirement fails, and these symbols have a part in that."""

    def __init__(self, message: str, *involved: Dim) -> None:
        super().__init__(message)
        self.symbols = sizes.symbols(*involved)


@dataclass
class Guards:
    """What a trace has assumed. A relation that is hard to read maps to its meaning in words.

    `defer` leaves a check of a relation in the code, with the error to raise. `memo` holds what is
    settled in the current region and those around it.
    """

    examples: Mapping[str, int] | None = None
    relations: dict[Relation, str] = field(default_factory=dict)
    case: Case | None = None
    defer: Callable[[Relation, Exception], None] | None = None
    late: Iterator[sizes.Size] = field(default_factory=sizes.late_symbols)
    memo: ChainMap[Any, Any] = field(default_factory=ChainMap)
    failure: type[Exception] = ValueError  # of a requirement that is left to the run

    def example(self, size: Dim) -> Dim:
        return sizes.rebuild(size, self.examples or {})

    def solutions(self) -> dict[str, Dim]:
        """Symbols that the equalities determine, in terms of the other symbols."""
        solved: dict[str, Dim] = {}
        users: dict[str, set[str]] = defaultdict(set)  # the solved symbols that may mention each
        for relation, size in self.relations:
            size = sizes.rebuild(size, solved) if relation == "zero" else 0
            for name in sorted(sizes.symbols(size), key=lambda n: (len(n), n), reverse=True):
                if (slope := sizes.stride(size, name)) in (1, -1):
                    value = sizes.symbol(name) - size * slope
                    changed = {k: sizes.rebuild(solved[k], {name: value}) for k in users[name]}
                    solved |= changed | {name: value}
                    for other in sizes.symbols(value):
                        users[other].update(changed, [name])
                    break
        return solved


_current: ContextVar[Guards] = ContextVar("guards")


@contextmanager
def recording(guards: Guards) -> Iterator[Guards]:
    token = _current.set(guards)
    try:
        yield guards
    finally:
        _current.reset(token)


@contextmanager
def region() -> Iterator[None]:
    """Around the tracing of code that may not run."""
    guards = _current.get()
    guards.memo = guards.memo.new_child()
    try:
        yield
    finally:
        guards.memo = guards.memo.parents


@contextmanager
def failing_with(kind: type[Exception]) -> Iterator[None]:
    """Around requirements whose failure is another error than a `ValueError`."""
    guards = _current.get()
    outer, guards.failure = guards.failure, kind
    try:
        yield
    except SizeError as failure:
        raise kind(str(failure)) from None
    finally:
        guards.failure = outer


def memo() -> ChainMap[Any, Any]:
    return _current.get().memo


def late_symbol() -> sizes.Size:
    return next(_current.get().late)


def _defer(relation: Relation, error: Exception) -> None:
    guards = _current.get()
    if guards.defer and relation not in guards.memo:
        guards.memo[relation] = True
        guards.defer(relation, error)


def _require(relation: str, size: Dim, complaint: str, meaning: str = "") -> None:
    may_not_run = len(memo().maps) > 1 and not specializes()
    if sizes.late(size) or (may_not_run and not isinstance(size, int)):
        _defer((relation, size), _current.get().failure(complaint))
    else:
        _record(relation, size, meaning)


def _record(relation: str, size: Dim, meaning: str = "") -> None:
    if not isinstance(size, int):
        _current.get().relations[relation, size] = meaning


def _example(size: Dim) -> Dim:
    return size if isinstance(size, int) else _current.get().example(size)


def specializes(*involved: Dim) -> bool:
    """Whether to settle by a guard what a formula could leave open, for faster code."""
    guards = _current.get()
    shortcut = guards.case is not None and guards.case.shortcut
    return (guards.examples is not None or shortcut) and not sizes.late(*involved)


def _decide(yes: Relation, no: Relation, by_example: bool) -> bool:
    if isinstance(yes[1], int):
        return by_example
    guards = _current.get()
    if sizes.late(yes[1]):
        answer = yes in guards.memo or (by_example and no not in guards.memo)
        text = "it would do something else for this size, which is known only at run time"
        _defer(yes if answer else no, NotImplementedError(f"{text}; that is not supported"))
        return answer
    if guards.case is not None:
        return guards.case.decide(yes, no, guards.relations, guards.solutions())
    _record(*(yes if by_example else no))
    return by_example


def equal(a: Dim, b: Dim) -> bool:
    return _decide(("zero", a - b), ("nonzero", a - b), _example(a - b) == 0)


def surely_equal(a: Dim, b: Dim) -> bool:
    """`equal`, where a no is always safe. A late size gets that answer, and no check."""
    return not sizes.late(a - b) and equal(a, b)


def at_least(a: Dim, b: Dim) -> bool:
    if sizes.nonnegative(a - b):
        return True
    answer = sizes.estimate(_example(a - b)) >= 0
    return _decide(("nonnegative", a - b), ("nonnegative", b - a - 1), answer)


def require_equal(a: Dim, b: Dim, complaint: str) -> Dim:
    """Returns the simpler of two sizes that must agree."""
    if isinstance(gap := _example(a - b), int) and gap:
        _record("nonzero", a - b)  # in a branch, the failure becomes part of the code
        raise SizeError(complaint, a, b)
    _require("zero", a - b, complaint)
    return b if isinstance(b, int) or (sizes.late(a) and not sizes.late(b)) else a


def require_at_least(a: Dim, b: Dim, complaint: str) -> None:
    if isinstance(gap := _example(a - b), int) and gap < 0:
        _record("nonnegative", b - a - 1)
        raise SizeError(complaint, a, b)
    if not sizes.nonnegative(a - b):
        _require("nonnegative", a - b, complaint)


def broadcast(a: Dim, b: Dim, complaint: str) -> tuple[Dim, Dim]:
    """Decides how two sizes broadcast. Returns them as 1 or as the size they stretch to.

    Without examples the two may stay undecided, which costs a run-time stride.
    """
    if a == b or a == 1 or b == 1:
        return a, b
    if sizes.symbols(a, b) and not specializes(a, b):
        meaning = f"{a} and {b} are equal or one is 1"
        _require("zero", (a - b) * (a - 1) * (b - 1), complaint, meaning)
        return a, b
    # Equality is tried first, so that a first batch of one serves every later batch.
    if _example(a) != _example(b) and 1 in (_example(a), _example(b)):
        if _example(a) == 1:
            return require_equal(a, 1, complaint), b
        return a, require_equal(b, 1, complaint)
    if isinstance(gap := _example(a - b), int) and gap:  # it fails, but would not for a 1
        _record("nonzero", (a - 1) * (b - 1))
    common = require_equal(a, b, complaint)
    return common, common


def require_stretchable(size: Dim, goal: Dim) -> None:
    """For a broadcast that stayed undecided, but may go one way only."""
    complaint = f"cannot broadcast a size of {size} to {goal}"
    _require("zero", (size - goal) * (size - 1), complaint, f"{size} is {goal} or 1")


def knows(size: Dim) -> bool:
    """Whether the size is fixed, or has an example."""
    return isinstance(_example(size), int)


def pinned(size: Dim) -> Dim:
    """The example's value if there is one, for a size that makes much better code when known."""
    return specialized(size) if knows(size) else size


def specialized(size: Dim) -> int:
    """The example's value, for a size that decides how many ops there are."""
    value = _example(size)
    if not isinstance(value, int):
        if _current.get().case is not None or sizes.late(size):
            raise NotImplementedError("a -1 size that decides the number of results")
        raise SizeError("the size must be known when the program is built", size)
    _record("zero", size - value)
    return value

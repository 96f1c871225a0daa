"""Answers questions about sizes when a program is compiled ahead, with no feed to look at."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from oarlock.dialects import sizes
from oarlock.dialects.sizes import Dim

Relation: TypeAlias = tuple[str, Dim]  # the size is "zero", "nonzero" or "nonnegative"

# Longer than what a slice trims, and shorter than a table of positions that it takes a part of.
_LIKELY_SIZE = 16


class Undecided(Exception):
    """The case has to be split. Its arguments are the two answers, the likelier one first."""


class Impossible(Exception):
    """No feed that the program accepts falls under the case."""


@dataclass(frozen=True)
class Case:
    """The feeds whose sizes stand in these relations.

    A `shortcut` is never split. It takes each likelier answer, and sizes that broadcast as equal.
    """

    relations: tuple[Relation, ...] = ()
    shortcut: bool = False

    def given(self, solved: Mapping[str, Dim]) -> list[Relation]:
        """The relations that are left once these symbols are replaced."""
        left = [(name, sizes.rebuild(size, solved)) for name, size in self.relations]
        if any(isinstance(size, int) and not _follows((name, size), []) for name, size in left):
            raise Impossible
        return [(name, size) for name, size in left if not isinstance(size, int)]

    def decide(
        self, yes: Relation, no: Relation, known: dict[Relation, str], solved: Mapping[str, Dim]
    ) -> bool:
        """Which of two opposite relations holds. A shortcut adds its guess to what is `known`."""
        facts = [(name, sizes.rebuild(size, solved)) for name, size in known]
        for name, size in (yes, no):
            if _follows((name, sizes.rebuild(size, solved)), facts):
                return (name, size) == yes
        likely = sizes.rebuild(yes[1], dict.fromkeys(sizes.symbols(yes[1]), _LIKELY_SIZE))
        answer = _follows((yes[0], likely), [])
        if not self.shortcut:
            raise Undecided(*((yes, no) if answer else (no, yes)))
        known[yes if answer else no] = ""
        return answer


def _follows(relation: Relation, facts: Sequence[Relation]) -> bool:
    """False means only that no proof was found, which costs a case that never runs."""

    def such(kind: str) -> list[Dim]:
        return [size for name, size in facts if name == kind]

    def nonnegative(size: Dim) -> bool:
        return any(sizes.nonnegative(size - floor) for floor in [0, *such("nonnegative")])

    name, size = relation
    if name == "zero":
        return size == 0 or any(_divides(fact, size) for fact in such("zero"))
    if name == "nonzero":
        signed = nonnegative(size - 1) or nonnegative(-size - 1)
        return signed or any(_divides(size, fact) for fact in such("nonzero"))
    return nonnegative(size)


def _divides(factor: Dim, size: Dim) -> bool:
    """But for a constant, so that `size` is zero wherever `factor` is."""
    return sizes.exact_quotient(size * math.gcd(*sizes.terms(factor).values()), factor) is not None


def in_words(relation: Relation) -> str:
    name, size = relation
    left = sizes.from_terms({term: n for term, n in sizes.terms(size).items() if n > 0})
    sign = {"zero": "==", "nonzero": "!=", "nonnegative": ">="}[name]
    return f"{left} {sign} {left - size}"

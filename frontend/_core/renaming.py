"""Finds the parameters that saved names stood for.

A model that is built twice gets other numbers in its names, such as `linear_2.w_0` for
`linear_0.w_0`. What stays is the rest of each name, and the order of the numbers.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from oarlock._core.lines import error

Shapes = Mapping[str, list[int]]
# Every counter but that of a weight within its layer, which does not change.
_COUNTER = re.compile(r"(?<=_)(?<!\.[wb]_)\d+")


def match_names(shapes: Shapes, parameters: Sequence[Any]) -> dict[str, Any]:
    """The parameter for each saved name. It raises rather than guess."""
    by_name = {x.name: x for x in parameters}
    trained = {x.name for x in parameters if not x.stop_gradient}
    if shapes.keys() <= by_name.keys() or (trained and trained <= shapes.keys()):
        return {name: by_name[name] for name in shapes if name in by_name}
    own = _families(by_name)
    found: dict[str, Any] = {}
    for stem, names in _families(shapes).items():
        everyone = [by_name[name] for name in own.get(stem, [])]
        choices = everyone, [x for x in everyone if x.name in trained]
        matched = next(filter(None, (_only_match(names, shapes, x) for x in choices)), None)
        if matched is None:
            saved = ", ".join(f"{name} {shapes[name]}" for name in names[:8])
            have = ", ".join(f"{x.name} {list(x.shape)}" for x in everyone[:8]) or "no such names"
            text = f"cannot tell which parameters the state of {saved} is for; there are {have}"
            raise error(ValueError, "set_state_dict", text)
        found.update(zip(names, matched, strict=True))
    return found


def renamed(saved: Shapes, own: Shapes) -> dict[str, str] | None:
    """The saved name for each of `own`, if all of them differ from those in their numbers alone."""
    families = _families(saved)
    found: dict[str, str] = {}
    for stem, names in _families(own).items():
        if [own[name] for name in names] != [saved[name] for name in families.get(stem, [])]:
            return None
        found.update(zip(names, families[stem], strict=True))
    return found


def _families(names: Iterable[str]) -> dict[str, list[str]]:
    """Names that differ only in their numbers, in the order of those."""
    families: dict[str, list[str]] = {}
    for name in sorted(names, key=lambda name: list(map(int, re.findall(r"\d+", name)))):
        families.setdefault(_COUNTER.sub("", name), []).append(name)
    return families


def _only_match(names: list[str], shapes: Shapes, parameters: list[Any]) -> list[Any] | None:
    """Parameters that never had a gradient have no state, so some may have to be skipped."""
    if len(names) == len(parameters):
        return parameters

    def greedy(direction: int) -> list[int | None]:
        left = iter(range(len(parameters))[::direction])
        return [
            next((k for k in left if list(parameters[k].shape) == shapes[name]), None)
            for name in names[::direction]
        ][::direction]

    earliest = greedy(1)
    if None in earliest or earliest != greedy(-1):
        return None
    return [parameters[k] for k in earliest if k is not None]

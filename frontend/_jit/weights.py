"""Keeps what a program's prologue has made of the weights, for as long as none of them changes."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any
from weakref import WeakKeyDictionary, ref

from oarlock._eager.storage import Storage
from oarlock.runtime.executable import Kept

_MOST_PROGRAMS = 4  # for one model, as each has its own copy of the weights

# By the first weight, so that it all goes with the model. The latest program comes last.
_held: WeakKeyDictionary[Storage, dict[Hashable, tuple[list[Any], Kept]]] = WeakKeyDictionary()


def kept_for(program: Hashable, weights: Sequence[tuple[Storage, int]]) -> Kept:
    """Each weight comes with the time of the last write that the program's argument shows."""
    stamps = [(ref(storage), time) for storage, time in weights]
    programs = _held.setdefault(weights[0][0], {})
    found = programs.pop(program, None)
    programs[program] = found = found if found and found[0] == stamps else (stamps, {})
    for old in list(programs)[:-_MOST_PROGRAMS]:
        programs.pop(old, None)
    return found[1]

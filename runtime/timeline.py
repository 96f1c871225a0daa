"""Where profiled code notes the time after each kernel."""

from __future__ import annotations

import time
from functools import cache

import numpy as np

from oarlock.runtime.buffers import address

MOST_MARKS = 1 << 20  # of one run; later ones are only counted
WORDS = 4  # of a mark: its number, the operations and bytes of the work before it, and nanoseconds


@cache
def _words() -> np.ndarray:
    """The number of marks, and then the marks. `compiler/cpu/marks.ll` writes it too."""
    return np.zeros(1 + WORDS * MOST_MARKS, np.int64)


def start() -> int:
    return address(_words())


def mark(number: int, operations: int, size: int) -> None:
    words = _words()
    if (at := 1 + WORDS * words[0]) < len(words):
        words[at : at + WORDS] = number, operations, size, time.monotonic_ns()
    words[0] += 1


def take() -> tuple[list[list[int]], int]:
    """The marks since the last call, and how many more found no room."""
    words = _words()
    count, words[0] = int(words[0]), 0
    kept = min(count, MOST_MARKS)
    return words[1 : 1 + WORDS * kept].reshape(kept, WORDS).tolist(), count - kept

"""The state of the random generator."""

from __future__ import annotations

import secrets
import threading

import numpy as np

from oarlock._core.lines import error

# The seed, and how many random calls there have been. Programs update it in place.
STATE = np.array([secrets.randbits(63), 0], np.int64)
_lock = threading.Lock()


def seed(seed: int) -> None:
    """Makes the random numbers that follow the same on every run."""
    if not isinstance(seed, int | np.integer):
        raise error(TypeError, "seed", f"expected an integer, but got {type(seed).__name__}")
    STATE[:] = int(seed) % 2**63, 0


def next_key() -> np.ndarray:
    with _lock:
        key = STATE.copy()
        STATE[1] += 1
    return key

"""The state of the random generator."""

from __future__ import annotations

import secrets
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock._core.lines import error
from oarlock._core.places import as_gpu
from oarlock._core.state import catch_up

# The seed, and how many random calls there have been. Programs update it in place.
STATE = np.array([secrets.randbits(63), 0], np.int64)
_lock = threading.Lock()


def seed(seed: int) -> Generator:
    """Makes the random numbers that follow the same on every run."""
    if not isinstance(seed, int | np.integer):
        raise error(TypeError, "seed", f"expected an integer, but got {type(seed).__name__}")
    catch_up("it sets the seed")
    STATE[:] = int(seed) % 2**63, 0
    return Generator()


def next_key() -> np.ndarray:
    with _lock:
        key = STATE.copy()
        STATE[1] += 1
    return key


def get_rng_state(device: Any = None) -> list[np.ndarray]:
    """What `set_rng_state` needs to go on from here. All devices share one generator."""
    catch_up("it reads the random state")
    return [STATE.copy()]


def set_rng_state(state_list: Sequence[Any], device: Any = None) -> None:
    """Makes the random numbers that follow those that followed `get_rng_state`."""
    states = [np.asarray(state) for state in state_list]
    if [(x.dtype, x.shape) for x in states] != [(STATE.dtype, STATE.shape)]:
        raise error(ValueError, "set_rng_state", "expected a list that get_rng_state returned")
    catch_up("it sets the random state")
    with _lock:
        STATE[:] = states[0]


get_cuda_rng_state, set_cuda_rng_state = get_rng_state, set_rng_state


class Generator:
    """Stands for the one generator that all devices share."""

    def __init__(self, device: Any = None) -> None:
        as_gpu(device, "Generator")

    def manual_seed(self, value: int, /) -> Generator:
        seed(value)
        return self

    def seed(self) -> int:
        """Starts from a new seed, and returns it."""
        return self.manual_seed(secrets.randbits(63)).initial_seed()

    def initial_seed(self) -> int:
        return int(STATE[0])

    def get_state(self) -> np.ndarray:
        return get_rng_state()[0]

    def set_state(self, state: Any) -> None:
        set_rng_state([state])

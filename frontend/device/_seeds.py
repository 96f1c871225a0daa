"""The random generator, as the namespaces of devices have it. All devices share it."""

from typing import Any

from oarlock._core.randomness import Generator

__all__ = ["get_rng_state", "manual_seed", "manual_seed_all", "set_rng_state"]


def get_rng_state(device: Any = None) -> Any:
    return Generator().get_state()


def set_rng_state(new_state: Any, device: Any = None) -> None:
    Generator().set_state(new_state)


def manual_seed(seed: int) -> None:
    Generator().manual_seed(seed)


manual_seed_all = manual_seed

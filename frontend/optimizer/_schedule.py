"""`LRScheduler`, the base of all learning-rate schedules."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from oarlock._core.lines import error


class LRScheduler:
    """A subclass defines `get_lr`, the rate at `last_epoch`. Calling it gives the current rate."""

    def __init__(
        self, learning_rate: float = 0.1, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self._require_number("the learning rate", learning_rate)
        self._require(learning_rate >= 0, f"the learning rate is negative: {learning_rate}")
        self.base_lr = self.last_lr = float(learning_rate)
        self.last_epoch, self.verbose = last_epoch, verbose
        self._start()

    def _start(self) -> None:
        self.step()

    def _require(self, holds: Any, text: str, kind: type[Exception] = ValueError) -> None:
        if not holds:
            raise error(kind, type(self).__name__, text)

    def _require_number(self, name: str, value: Any) -> None:
        text = f"{name} must be a number, but is {type(value).__name__}"
        self._require(isinstance(value, int | float | np.integer | np.floating), text, TypeError)

    def _count(self, name: str, value: Any) -> int:
        text = f"{name} must be an integer, but is {type(value).__name__}"
        self._require(isinstance(value, int | np.integer), text, TypeError)
        self._require(value > 0, f"{name} must be positive, but is {value}")
        return int(value)

    def _choice(self, name: str, value: str, *choices: str) -> str:
        self._require(value in choices, f"{name} must be one of {choices}, but is {value!r}")
        return value

    def __call__(self) -> float:
        return self.last_lr

    def get_lr(self) -> float:
        raise NotImplementedError(f"{type(self).__name__} must define get_lr")

    def step(self, epoch: int | None = None) -> None:
        """Goes on to the next epoch, or to the given one."""
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._set(self.get_lr())

    def _set(self, rate: float) -> None:
        self.last_lr = rate
        if self.verbose:
            print(f"Epoch {self.last_epoch}: {type(self).__name__} set learning rate to {rate}.")

    def state_keys(self) -> None:
        """Lists in `keys` the attributes that `state_dict` holds."""
        self.keys = ["last_epoch", "last_lr"]

    def state_dict(self) -> dict[str, Any]:
        self.state_keys()
        return {key: getattr(self, key) for key in self.keys if hasattr(self, key)}

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        self.state_keys()
        if missing := [key for key in self.keys if key not in state_dict]:
            raise error(RuntimeError, "set_state_dict", f"the schedule's {missing} are missing")
        for key in self.keys:
            setattr(self, key, state_dict[key])

    def set_dict(self, state_dict: Mapping[str, Any]) -> None:
        self.set_state_dict(state_dict)

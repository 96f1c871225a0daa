"""The schedule that follows a metric."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.optimizer._schedule import LRScheduler


class ReduceOnPlateau(LRScheduler):
    """Multiplies the rate by `factor` after more than `patience` epochs without improvement."""

    def __init__(
        self,
        learning_rate: float,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float = 0,
        epsilon: float = 1e-8,
        verbose: bool = False,
    ) -> None:
        self._require(factor < 1, f"factor must be below 1, but is {factor}")
        self.mode = self._choice("mode", mode.lower(), "min", "max")
        self.threshold_mode = self._choice("threshold_mode", threshold_mode.lower(), "rel", "abs")
        self.factor, self.patience, self.threshold = factor, patience, threshold
        self.cooldown, self.min_lr, self.epsilon = cooldown, min_lr, epsilon
        super().__init__(learning_rate, 0, verbose)

    def _start(self) -> None:
        self.best: float | None = None
        self.cooldown_counter = self.num_bad_epochs = 0

    def state_keys(self) -> None:
        self.keys = ["cooldown_counter", "best", "num_bad_epochs", "last_epoch", "last_lr"]

    def get_lr(self) -> float:
        return self.last_lr

    def step(self, metrics: Any, epoch: int | None = None) -> None:  # type: ignore[override]
        values = np.asarray(metrics, np.float64)
        self._require(values.size == 1, f"the metric must be one number, but is {metrics!r:.60}")
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        if self.cooldown_counter > 0:
            self.cooldown_counter -= 1
            return
        self.num_bad_epochs += 1
        if self._improves(values.item()):
            self.best, self.num_bad_epochs = values.item(), 0
        if self.num_bad_epochs > self.patience:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            lower = max(self.last_lr * self.factor, self.min_lr)
            if self.last_lr - lower > self.epsilon:
                self._set(lower)

    def _improves(self, value: float) -> bool:
        if self.best is None:
            return True
        margin = self.threshold * (self.best if self.threshold_mode == "rel" else 1)
        return value < self.best - margin if self.mode == "min" else value > self.best + margin

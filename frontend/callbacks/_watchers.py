"""Callbacks that act when a figure of the evaluation stops improving."""

from __future__ import annotations

import math
import os
import warnings
from typing import Any

import numpy as np

from oarlock._core.lines import error
from oarlock.callbacks._base import Callback
from oarlock.optimizer.lr import LRScheduler


class _Watcher(Callback):
    """With `mode="auto"`, higher is better if the name has "acc" in it, as in Paddle."""

    def __init__(self, monitor: str, mode: str, patience: int, verbose: int, delta: float) -> None:
        super().__init__()
        if mode not in ("auto", "min", "max"):
            warnings.warn(f"mode {mode!r} is not 'min' or 'max', so it is 'auto'", stacklevel=3)
            mode = "auto"
        self.monitor, self.mode, self.patience, self.verbose = monitor, mode, patience, verbose
        self.min_delta = abs(delta)
        self._sign = 1 if mode == "max" or (mode == "auto" and "acc" in monitor) else -1
        self._start()

    def _start(self) -> None:
        self.best_value, self.wait_epoch, self._epoch = -self._sign * math.inf, 0, 0

    def on_train_begin(self, logs: Any = None) -> None:
        self._start()

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._epoch = epoch

    def on_eval_end(self, logs: Any = None) -> None:
        if self.monitor not in (logs or {}):
            text = f"{type(self).__name__} watches {self.monitor!r}, but got {list(logs or {})}"
            warnings.warn(text, stacklevel=2)
            return
        value = float(np.ravel(logs[self.monitor])[0])
        improved = self._sign * (value - self.best_value) > self.min_delta
        self.wait_epoch = 0 if improved else self.wait_epoch + 1
        self.best_value = value if improved else self.best_value
        self._react(improved)

    def _react(self, improved: bool) -> None:
        raise NotImplementedError


class EarlyStopping(_Watcher):
    """Stops after `patience` evaluations without improvement, so with 0 after the first.

    The best model goes to `best_model` in the `save_dir` of `fit`.
    """

    def __init__(
        self,
        monitor: str = "loss",
        mode: str = "auto",
        patience: int = 0,
        verbose: int = 1,
        min_delta: float = 0,
        baseline: float | None = None,
        save_best_model: bool = True,
    ) -> None:
        self.baseline, self.save_best_model = baseline, save_best_model
        self.save_dir: Any = None
        self.stopped_epoch = 0
        super().__init__(monitor, mode, patience, verbose, min_delta)

    def _start(self) -> None:
        super()._start()
        self._saved: str | None = None
        if self.baseline is not None:
            self.best_value = self.baseline

    def _react(self, improved: bool) -> None:
        if improved and self.save_best_model and self.save_dir:
            self._saved = os.path.abspath(os.path.join(self.save_dir, "best_model"))
            self.model.save(self._saved)
        if self.wait_epoch >= self.patience:
            self.model.stop_training, self.stopped_epoch = True, self._epoch + 1
            if self.verbose:
                print(f"Epoch {self.stopped_epoch}: Early stopping.")
            if self.verbose and self._saved:
                print(f"Best checkpoint has been saved at {self._saved}")


class ReduceLROnPlateau(_Watcher):
    """Multiplies the rate by `factor` after `patience` evaluations without improvement."""

    def __init__(
        self,
        monitor: str = "loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: int = 1,
        mode: str = "auto",
        min_delta: float = 1e-4,
        cooldown: int = 0,
        min_lr: float = 0,
    ) -> None:
        if not factor < 1:
            raise error(ValueError, "ReduceLROnPlateau", f"factor must be below 1, but is {factor}")
        self.factor, self.cooldown, self.min_lr = factor, cooldown, min_lr
        super().__init__(monitor, mode, patience, verbose, min_delta)

    def _start(self) -> None:
        super()._start()
        self.cooldown_counter = 0

    @property
    def best(self) -> float:
        return self.best_value

    @property
    def wait(self) -> int:
        return self.wait_epoch

    def in_cooldown(self) -> bool:
        return self.cooldown_counter > 0

    def _react(self, improved: bool) -> None:
        optimizer = self.model._optimizer
        if isinstance(optimizer._learning_rate, LRScheduler):
            warnings.warn("ReduceLROnPlateau leaves a schedule's rate alone", stacklevel=3)
            return
        self.cooldown_counter = max(self.cooldown_counter - 1, 0)
        if self.in_cooldown():
            self.wait_epoch = 0
        elif not improved and self.wait_epoch >= self.patience and optimizer.get_lr() > self.min_lr:
            optimizer.set_lr(rate := max(optimizer.get_lr() * self.factor, self.min_lr))
            self.cooldown_counter, self.wait_epoch = self.cooldown, 0
            if self.verbose:
                print(
                    f"Epoch {self._epoch + 1}: ReduceLROnPlateau reducing learning rate to {rate}."
                )

"""Prints how training is going."""

from __future__ import annotations

import sys
import time
from typing import Any

import numpy as np

from oarlock.callbacks._base import Callback

_BAR_WIDTH = 30


def _figures(value: Any) -> str:
    numbers = np.ravel(np.asarray(value, np.float64))
    return " ".join(f"{x:.4e}" if abs(x) <= 1e-3 else f"{x:.4f}" for x in numbers)


def _duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.0f}s"
    return f"{seconds * 1e3:.0f}ms" if seconds >= 1e-3 else f"{seconds * 1e6:.0f}us"


class _Progress:
    """One pass over the data. `steps` is None if its length is not known."""

    def __init__(self, steps: int | None, names: list[str], bar: bool) -> None:
        self._steps, self._names, self._bar = steps, names, bar
        self._start, self._width = time.perf_counter(), 0
        self.done = self.shown = self.samples = 0

    def _line(self, logs: dict[str, Any]) -> str:
        pace = (time.perf_counter() - self._start) / self.done
        head, tail = f"step {self.done}", [f"{_duration(pace)}/step"]
        if self._steps:
            head = f"step {self.done:{len(str(self._steps))}}/{self._steps}"
        if self._steps and self._bar:
            filled = "=" * (_BAR_WIDTH * self.done // self._steps)
            head += f" [{(filled + '>').ljust(_BAR_WIDTH, '.')[:_BAR_WIDTH]}]"
            if self.done < self._steps:
                tail.insert(0, f"ETA: {_duration(pace * (self._steps - self.done))}")
        values = [f"{name}: {_figures(logs[name])}" for name in self._names if name in logs]
        return " - ".join([head, *values, *tail])

    def show(self, logs: dict[str, Any]) -> None:
        """A bar overwrites itself."""
        line, self.shown = self._line(logs), self.done
        sys.stdout.write(f"\r{line:{self._width}}" if self._bar else f"{line}\n")
        sys.stdout.flush()
        self._width = len(line)

    def finish(self, logs: dict[str, Any]) -> None:
        if self.shown < self.done:
            self.show(logs)
        if self._bar and self.done:
            print()


class ProgBarLogger(Callback):
    """Reports every `log_freq` batches: with `verbose` 1 as a bar, and with 2 as a line."""

    def __init__(self, log_freq: int = 1, verbose: int = 2) -> None:
        self.log_freq, self.verbose = log_freq, verbose

    def _begin(self, title: str, settings: dict[str, Any]) -> _Progress:
        if self.verbose:
            print(title)
        return _Progress(settings.get("steps"), settings.get("metrics", []), self.verbose == 1)

    def _advance(self, progress: _Progress, logs: Any) -> None:
        progress.done += 1
        progress.samples += logs.get("batch_size", 0)
        if self.verbose and progress.done % self.log_freq == 0:
            progress.show(logs)

    def _finish(self, progress: _Progress, logs: Any, label: str = "") -> None:
        if self.verbose:
            progress.finish(logs)
        if self.verbose and label:
            print(f"{label} samples: {progress.samples}")

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._training = self._begin(f"Epoch {epoch + 1}/{self.params['epochs']}", self.params)

    def on_train_batch_end(self, step: int, logs: Any = None) -> None:
        self._advance(self._training, logs)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._finish(self._training, logs)

    def on_eval_begin(self, logs: Any = None) -> None:
        self._evaluating = self._begin("Eval begin...", logs)

    def on_eval_batch_end(self, step: int, logs: Any = None) -> None:
        self._advance(self._evaluating, logs)

    def on_eval_end(self, logs: Any = None) -> None:
        self._finish(self._evaluating, logs, "Eval")

    def on_predict_begin(self, logs: Any = None) -> None:
        self._predicting = self._begin("Predict begin...", logs)

    def on_predict_batch_end(self, step: int, logs: Any = None) -> None:
        self._advance(self._predicting, logs)

    def on_predict_end(self, logs: Any = None) -> None:
        self._finish(self._predicting, logs, "Predict")

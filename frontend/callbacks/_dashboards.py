"""Callbacks that send the loss and the metrics to a dashboard's own library."""

from __future__ import annotations

import importlib
import warnings
from numbers import Number
from typing import Any

from oarlock._core.lines import error
from oarlock.callbacks._base import Callback

_AXES = {"train": "train/step", "eval": "epoch"}  # against which wandb plots each mode's figures


class _Dashboard(Callback):
    """Reports each training batch by its number, and each evaluation by its epoch."""

    def __init__(self) -> None:
        super().__init__()
        self.epoch = self.train_step = 0
        self._is_fitting = False

    def _library(self, name: str) -> Any:
        try:
            return importlib.import_module(name)
        except ImportError as cause:
            text = f"it needs the package {name}: pip install {name}"
            raise error(ImportError, type(self).__name__, text) from cause

    def _figures(self, mode: str, logs: Any) -> dict[str, Any]:
        found = {name: logs[name] for name in self.params["metrics"] if name in (logs or {})}
        first = {name: x[0] if isinstance(x, list | tuple) else x for name, x in found.items()}
        return {f"{mode}/{name}": x for name, x in first.items() if isinstance(x, Number)}

    def _report(self, mode: str, figures: dict[str, Any], step: int) -> None:
        raise NotImplementedError

    def _close(self) -> None:
        raise NotImplementedError

    def on_train_begin(self, logs: Any = None) -> None:
        self.train_step, self._is_fitting = 0, True

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.epoch = epoch

    def on_train_batch_end(self, step: int, logs: Any = None) -> None:
        self.train_step += 1
        self._report("train", self._figures("train", logs), self.train_step)

    def on_train_end(self, logs: Any = None) -> None:
        self._is_fitting = False
        self._close()

    def on_eval_end(self, logs: Any = None) -> None:
        self._report("eval", self._figures("eval", logs), self.epoch)
        if not self._is_fitting:
            self._close()


class VisualDL(_Dashboard):
    """Writes a log for VisualDL into `log_dir`."""

    def __init__(self, log_dir: str) -> None:
        super().__init__()
        self.log_dir = log_dir
        self.writer: Any = None

    def _report(self, mode: str, figures: dict[str, Any], step: int) -> None:
        if self.writer is None:
            self.writer = self._library("visualdl").LogWriter(self.log_dir)
        for tag, value in figures.items():
            self.writer.add_scalar(tag=tag, step=step, value=value)

    def _close(self) -> None:
        if self.writer is not None:
            self.writer.close()
        self.writer = None


class WandbCallback(_Dashboard):
    """Logs to Weights & Biases. The arguments are those of `wandb.init`."""

    def __init__(
        self,
        project: str | None = None,
        entity: str | None = None,
        name: str | None = None,
        dir: str | None = None,
        mode: str | None = None,
        job_type: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__()
        self.wandb = self._library("wandb")
        self.wandb_args = {"project": project, "entity": entity, "name": name, "dir": dir}
        self.wandb_args |= {"mode": mode, "job_type": job_type, **kwargs}
        if self.wandb.run is not None:
            warnings.warn("WandbCallback logs to the run that is in progress", stacklevel=2)
        self._run = self.wandb.run
        self._run = self.run  # it starts now, so that a script can add to its config

    @property
    def run(self) -> Any:
        if self._run is None:
            self._run = self.wandb.init(**self.wandb_args)
        return self._run

    def on_train_begin(self, logs: Any = None) -> None:
        super().on_train_begin(logs)
        for mode, axis in _AXES.items():
            self.run.define_metric(axis)
            self.run.define_metric(f"{mode}/*", step_metric=axis)

    def _report(self, mode: str, figures: dict[str, Any], step: int) -> None:
        self.run.log({_AXES[mode]: step, **figures})

    def _close(self) -> None:
        self.run.finish()
        self._run = None

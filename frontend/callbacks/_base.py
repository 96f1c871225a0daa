"""`Callback`, and the two that `Model.fit` always has."""

from __future__ import annotations

import os
from typing import Any

from oarlock._core.lines import error
from oarlock.optimizer import lr


class Callback:
    """A subclass overrides the events that it wants. `logs` has the latest loss and metrics."""

    model: Any = None

    def __init__(self) -> None:
        self.params: dict[str, Any] = {}

    def set_params(self, params: dict[str, Any]) -> None:
        self.params = params

    def set_model(self, model: Any) -> None:
        self.model = model

    def on_train_begin(self, logs: Any = None) -> None: ...

    def on_train_end(self, logs: Any = None) -> None: ...

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None: ...

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None: ...

    def on_train_batch_begin(self, step: int, logs: Any = None) -> None: ...

    def on_train_batch_end(self, step: int, logs: Any = None) -> None: ...

    def on_eval_begin(self, logs: Any = None) -> None: ...

    def on_eval_end(self, logs: Any = None) -> None: ...

    def on_eval_batch_begin(self, step: int, logs: Any = None) -> None: ...

    def on_eval_batch_end(self, step: int, logs: Any = None) -> None: ...

    def on_predict_begin(self, logs: Any = None) -> None: ...

    def on_predict_end(self, logs: Any = None) -> None: ...

    def on_predict_batch_begin(self, step: int, logs: Any = None) -> None: ...

    def on_predict_batch_end(self, step: int, logs: Any = None) -> None: ...


class ModelCheckpoint(Callback):
    """Saves `save_dir/EPOCH` for every `save_freq` epochs from 0, and `save_dir/final`."""

    def __init__(self, save_freq: int = 1, save_dir: Any = None) -> None:
        self.save_freq, self.save_dir = save_freq, save_dir

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if epoch % self.save_freq == 0:
            self._save(str(epoch))

    def on_train_end(self, logs: Any = None) -> None:
        self._save("final")

    def _save(self, name: str) -> None:
        if self.save_dir:
            self.model.save(path := os.path.join(self.save_dir, name))
            print(f"save checkpoint at {os.path.abspath(path)}")


class LRScheduler(Callback):
    """Steps the optimizer's schedule after each batch, or after each epoch."""

    def __init__(self, by_step: bool = True, by_epoch: bool = False) -> None:
        if by_step and by_epoch:
            raise error(ValueError, "LRScheduler", "by_epoch needs by_step=False")
        self.by_step, self.by_epoch = by_step, by_epoch

    def on_train_batch_end(self, step: int, logs: Any = None) -> None:
        if self.by_step:
            self._step()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.by_epoch:
            self._step()

    def _step(self) -> None:
        schedule = getattr(self.model._optimizer, "_learning_rate", None)
        # That one needs a metric, so a callback of the user's has to step it.
        if isinstance(schedule, lr.LRScheduler) and not isinstance(schedule, lr.ReduceOnPlateau):
            schedule.step()

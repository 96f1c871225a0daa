"""`Model`: a network with its optimizer, loss and metrics, and the loops that run them."""

from __future__ import annotations

import inspect
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np

from oarlock._core.lines import error
from oarlock._core.state import process
from oarlock._core.trees import as_list
from oarlock._formats.checkpoints import load_file, save_files
from oarlock._formats.locating import as_prefix
from oarlock._formats.program_state import without_ending
from oarlock._static.input_spec import InputSpec
from oarlock.callbacks import EarlyStopping, LRScheduler, ModelCheckpoint, ProgBarLogger
from oarlock.hapi._batches import batches_of, fields_of, length_of, rows_of
from oarlock.hapi._precision import Precision
from oarlock.hapi._steps import DygraphSteps, Mode, Parts, Results, StaticSteps
from oarlock.hapi._summary import summary
from oarlock.metric import Metric

Logs = dict[str, Any]


def _specs(given: Any, names: Iterable[str] = ()) -> list[InputSpec]:
    """A dictionary is keyed by the names of `forward`'s arguments."""
    specs = (
        [given[x] for x in names if x in given] if isinstance(given, Mapping) else as_list(given)
    )
    if strangers := [x for x in specs if not isinstance(x, InputSpec)]:
        raise error(TypeError, "Model", f"expected InputSpecs, but got {strangers[0]!r:.60}")
    return specs


class Model:
    """`inputs` and `labels` are `InputSpec`s, which static mode needs.

    Without them, a batch has a field for each argument of `forward`, and then the labels.
    """

    def __init__(self, network: Any, inputs: Any = None, labels: Any = None) -> None:
        own = inspect.signature(network.forward).parameters.values()
        self._arguments = [x.name for x in own if x.kind <= x.POSITIONAL_OR_KEYWORD]
        self._inputs, self._labels = _specs(inputs, self._arguments), _specs(labels)
        self.network, self.stop_training = network, False
        Model.prepare(self)

    def prepare(
        self,
        optimizer: Any = None,
        loss: Callable[..., Any] | None = None,
        metrics: Any = None,
        amp_configs: Any = None,
    ) -> None:
        """`loss` and each metric's `compute` take the outputs, and then the labels."""
        if loss is not None and not callable(loss):
            raise error(TypeError, "prepare", f"the loss cannot be {type(loss).__name__}")
        if strangers := [x for x in as_list(metrics) if not isinstance(x, Metric)]:
            raise error(TypeError, "prepare", f"expected Metrics, but got {strangers[0]!r:.60}")
        self._precision = Precision(amp_configs, self.network, optimizer)
        self._optimizer, self._loss, self._metrics = optimizer, loss, as_list(metrics)
        parts = Parts(self.network, optimizer, loss, self._metrics)
        self._steps: DygraphSteps | StaticSteps = (
            DygraphSteps(parts, self._precision)
            if process.dynamic
            else StaticSteps(parts, self._inputs, self._labels)
        )

    def parameters(self, *args: Any, **keywords: Any) -> list[Any]:
        return self.network.parameters(*args, **keywords)

    def summary(self, input_size: Any = None, dtype: Any = None) -> dict[str, int]:
        return summary(self.network, input_size or self._known_inputs("summary"), dtype)

    def _known_inputs(self, callee: str) -> list[InputSpec]:
        if not (specs := self._inputs or self._steps.specs()):
            raise error(RuntimeError, callee, "give the Model its inputs, or run a batch first")
        return specs

    def _run(self, mode: Mode, inputs: Any, labels: Any, update: bool = True) -> Results:
        """The losses or outputs, and what each metric's `update` returned."""
        if mode == "train" and (self._optimizer is None or self._loss is None):
            raise error(RuntimeError, "Model", "to train, prepare it with an optimizer and a loss")
        first, *rest = self._steps.run(mode, as_list(inputs), as_list(labels), update)
        return [first, [x.update(*arrays) for x, arrays in zip(self._metrics, rest, strict=False)]]

    def train_batch(self, inputs: Any, labels: Any = None, update: bool = True) -> Any:
        """Returns the losses, paired with the metrics if there are any."""
        losses, metrics = self._run("train", inputs, labels, update)
        return (losses, metrics) if metrics else losses

    def eval_batch(self, inputs: Any, labels: Any = None) -> Any:
        """Returns the losses, the metrics, or a pair of both."""
        losses, metrics = self._run("eval", inputs, labels)
        return (losses, metrics) if losses and metrics else losses or metrics

    def predict_batch(self, inputs: Any) -> list[np.ndarray]:
        return self._run("predict", inputs, None)[0]

    def _names(self) -> list[str]:
        names = [name for metric in self._metrics for name in as_list(metric.name())]
        return names if self._loss is None else ["loss", *names]

    def _notifier(
        self, callbacks: list[Any], log_freq: int, verbose: int, **params: Any
    ) -> Callable[..., None]:
        if verbose and not any(isinstance(x, ProgBarLogger) for x in callbacks):
            callbacks = [ProgBarLogger(log_freq, verbose), *callbacks]
        params = dict.fromkeys(["batch_size", "epochs", "steps"]) | params
        for callback in callbacks:
            callback.set_model(self)
            callback.set_params({"verbose": verbose, "metrics": self._names()} | params)

        def notify(event: str, *arguments: Any) -> None:
            for callback in callbacks:
                getattr(callback, f"on_{event}")(*arguments)

        return notify

    def _split(self, fields: list[Any], mode: Mode) -> tuple[list[Any], list[Any]]:
        count = len(self._inputs or self._arguments)
        if not count:  # `forward` takes any number
            count = len(fields) - (len(self._labels) or mode != "predict")
        return fields[:count], fields[count:]

    def _pass(
        self, mode: Mode, batches: Any, notify: Any, limit: int | None = None, group: int = 1
    ) -> tuple[Logs, list[Any]]:
        """The last logs, and any predictions. Gradients add up over `group` batches."""
        logs: Logs = {}
        predictions, steps = [], length_of(batches, limit)
        for metric in self._metrics if mode != "predict" else ():
            metric.reset()
        for step, batch in enumerate(islice(batches, limit)):
            inputs, labels = self._split(fields_of(batch), mode)
            notify(f"{mode}_batch_begin", step, logs)
            logs = {"step": step, "batch_size": rows_of(inputs[0])}
            if mode == "predict":
                predictions.append(self.predict_batch(inputs))
            else:
                update = (step + 1) % group == 0 or step + 1 == steps
                logs = self._figures(mode, inputs, labels, update) | logs
            notify(f"{mode}_batch_end", step, logs)
        return logs, predictions

    def _figures(self, mode: Mode, inputs: Any, labels: Any, update: bool) -> Logs:
        """Subclasses override the batch methods, so the loops go through those."""
        if mode == "train":
            results = self.train_batch(inputs, labels, update)
        else:
            results = self.eval_batch(inputs, labels)
        values = [x for metric in self._metrics for x in as_list(metric.accumulate())]
        if self._loss is not None:
            losses = results[0] if self._metrics else results
            values.insert(0, [np.mean(loss).item() for loss in losses])
        return dict(zip(self._names(), values, strict=True))

    def _evaluate(self, batches: Any, notify: Any, limit: int | None = None) -> Logs:
        notify("eval_begin", {"steps": length_of(batches, limit), "metrics": self._names()})
        logs, _ = self._pass("eval", batches, notify, limit)
        notify("eval_end", logs)
        return logs

    def fit(
        self,
        train_data: Any = None,
        eval_data: Any = None,
        batch_size: Any = 1,
        epochs: int = 1,
        eval_freq: int = 1,
        log_freq: int = 10,
        save_dir: Any = None,
        save_freq: int = 1,
        verbose: int = 2,
        drop_last: bool = False,
        shuffle: bool = True,
        num_workers: int = 0,
        callbacks: Any = None,
        accumulate_grad_batches: int = 1,
        num_iters: int | None = None,
    ) -> None:
        """The data are `Dataset`s, or iterables of batches. `batch_size` may be one for each.

        `num_iters`, a number of batches, takes the place of `epochs`.
        """
        if train_data is None:
            raise error(ValueError, "fit", "it needs train_data")
        sizes, callbacks = as_list(batch_size), as_list(callbacks)
        training = batches_of(train_data, sizes[0], num_workers, shuffle, drop_last)
        held_out = batches_of(eval_data, sizes[-1], num_workers)
        if (steps := length_of(training, num_iters)) and num_iters:
            epochs = -(-num_iters // steps)
        for default in (ModelCheckpoint(save_freq, save_dir), LRScheduler()):
            if not any(isinstance(x, type(default)) for x in callbacks):
                callbacks.append(default)
        for callback in (x for x in callbacks if isinstance(x, EarlyStopping)):
            callback.save_dir = save_dir
            if held_out is None:
                warnings.warn("EarlyStopping does nothing without eval_data", stacklevel=2)
        notify = self._notifier(callbacks, log_freq, verbose, epochs=epochs, steps=steps)
        logs: Logs = {}
        self.stop_training = False
        notify("train_begin", None)
        for epoch in range(epochs):
            notify("epoch_begin", epoch, None)
            logs, _ = self._pass("train", training, notify, num_iters, accumulate_grad_batches)
            notify("epoch_end", epoch, logs)
            if num_iters is not None:
                num_iters -= logs.get("step", -1) + 1
            if held_out is not None and epoch % eval_freq == 0:
                logs = self._evaluate(held_out, notify)
            if self.stop_training or num_iters == 0:
                break
        notify("train_end", logs)

    def evaluate(
        self,
        eval_data: Any,
        batch_size: int = 1,
        log_freq: int = 10,
        verbose: int = 2,
        num_workers: int = 0,
        callbacks: Any = None,
        num_iters: int | None = None,
    ) -> Logs:
        """The metrics over all batches and, as in Paddle, the loss of the last one."""
        batches = batches_of(eval_data, batch_size, num_workers)
        notify = self._notifier(as_list(callbacks), log_freq, verbose)
        logs = self._evaluate(batches, notify, num_iters)
        return {name: logs[name] for name in self._names() if name in logs}

    def predict(
        self,
        test_data: Any,
        batch_size: int = 1,
        num_workers: int = 0,
        stack_outputs: bool = False,
        verbose: int = 1,
        callbacks: Any = None,
    ) -> list[Any]:
        """For each output, its batches, or with `stack_outputs` one array of them."""
        batches = batches_of(test_data, batch_size, num_workers)
        notify = self._notifier(as_list(callbacks), 1, verbose, metrics=[])
        notify("predict_begin", {"steps": length_of(batches)})
        logs, predictions = self._pass("predict", batches, notify)
        notify("predict_end", logs)
        outputs = list(zip(*predictions, strict=True))
        return list(map(np.vstack, outputs)) if stack_outputs else outputs

    def save(self, path: Any, training: bool = True) -> None:
        """Writes `PATH.pdparams` and `PATH.pdopt` or, if not for `training`, a model to serve."""
        prefix = as_prefix(path, "save")
        if not training:
            return self._steps.export(prefix, self._known_inputs("save"))
        files = {f"{prefix}.pdparams": self.network.state_dict()}
        state = {} if self._optimizer is None else self._optimizer.state_dict()
        if state or os.path.exists(f"{prefix}.pdopt"):  # an old one would not match
            files[f"{prefix}.pdopt"] = state
        if self._precision.scaler.is_enable():
            files[f"{prefix}.pdscaler"] = self._precision.scaler.state_dict()
        return save_files(files, "save")

    def load(self, path: Any, skip_mismatch: bool = False, reset_optimizer: bool = False) -> None:
        """With `skip_mismatch`, what is missing or has another shape stays, with a warning."""
        prefix = without_ending(path, "load")
        saved, fitting = load_file(f"{prefix}.pdparams", "load"), {}
        for key, tensor in self.network.state_dict().items():
            got = list(np.shape(saved[key])) if key in saved else "nothing"
            text = f"{key!r} has shape {list(tensor.shape)}, but {prefix}.pdparams has {got} for it"
            if got == tensor.shape:
                fitting[key] = saved[key]
            elif skip_mismatch:
                warnings.warn(text, stacklevel=2)
            else:
                raise error(ValueError, "load", text)
        resumes = self._optimizer is not None and not reset_optimizer
        if resumes and os.path.exists(state := f"{prefix}.pdopt"):
            self._optimizer.set_state_dict(load_file(state, "load"))
        if resumes and os.path.exists(state := f"{prefix}.pdscaler"):
            self._precision.scaler.load_state_dict(load_file(state, "load"))
        self.network.set_state_dict(fitting)

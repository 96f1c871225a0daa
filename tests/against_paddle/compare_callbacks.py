"""Every callback. Mocks stand in for the dashboards' libraries."""

import io
import os
import re
import sys
import tempfile
from contextlib import redirect_stdout
from unittest import mock

import numpy as np

from against_paddle.cases import case, paddle, seeded


def fit(rng, callback, rate=0.1, epochs=2, **options):
    layer = seeded(paddle.nn.Linear(2, 3), rng)
    model = paddle.Model(layer)
    trainer = paddle.optimizer.SGD(rate, layer.parameters())
    model.prepare(trainer, paddle.nn.CrossEntropyLoss(), paddle.metric.Accuracy())
    columns = rng.normal(size=(4, 2)).astype("float32"), rng.integers(0, 3, (4, 1))
    data = paddle.io.TensorDataset([paddle.to_tensor(x) for x in columns])
    model.fit(data, data, 2, epochs, verbose=0, shuffle=False, callbacks=[callback], **options)
    return model


@case("VisualDL")
def visualdl(rng):
    sys.modules["visualdl"] = library = mock.Mock()
    fit(rng, paddle.callbacks.VisualDL("logs"))
    del sys.modules["visualdl"]
    writer = library.LogWriter.return_value
    scalars = [x.kwargs for x in writer.add_scalar.call_args_list]
    scalars = [(x["tag"], x["step"], np.float32(x["value"])) for x in scalars]
    return library.LogWriter.call_args.args, scalars, writer.close.call_count


@case("WandbCallback")
def wandb(rng):
    sys.modules["wandb"] = library = mock.Mock(run=None)
    fit(rng, paddle.callbacks.WandbCallback("digits", mode="offline", tags=["a"]))
    del sys.modules["wandb"]
    run = library.init.return_value
    logged = [{k: np.float32(v) for k, v in x.args[0].items()} for x in run.log.call_args_list]
    axes = [(x.args, x.kwargs) for x in run.define_metric.call_args_list]
    return library.init.call_args.kwargs, logged, axes, run.finish.call_count


@case("Callback")
def every_event_in_order(rng):
    events, callback = [], paddle.callbacks.Callback()
    for name in (x for x in dir(callback) if x.startswith("on_")):
        setattr(callback, name, lambda *args, name=name: events.append(name))
    fit(rng, callback).predict([(np.ones(2, "float32"),)], verbose=0, callbacks=[callback])
    return events, {key: callback.params[key] for key in ("metrics", "verbose")}


@case("ProgBarLogger")
def lines(rng):
    with redirect_stdout(io.StringIO()) as printed:
        fit(rng, paddle.callbacks.ProgBarLogger(log_freq=1, verbose=2))
    text = re.sub(r"\d+[mu]?s/step", "", printed.getvalue())
    return [line for line in text.splitlines() if line.startswith(("Epoch", "Eval", "step"))]


@case("ModelCheckpoint")
def files(rng):
    with tempfile.TemporaryDirectory() as folder:
        fit(rng, paddle.callbacks.ModelCheckpoint(2, folder), epochs=3)
        return sorted(os.listdir(folder))


def stepping(**options):
    @case("LRScheduler")
    def run(rng):
        schedule = paddle.optimizer.lr.StepDecay(0.5, 1, 0.5)
        model = fit(rng, paddle.callbacks.LRScheduler(**options), schedule)
        return schedule.last_epoch, model.parameters()


stepping()
stepping(by_step=False, by_epoch=True)


def watching(name, *attributes, **options):
    @case(name)
    def run(rng):
        callback, model = getattr(paddle.callbacks, name)(verbose=0, **options), mock.Mock()
        model._optimizer = paddle.optimizer.SGD(0.5, paddle.nn.Linear(1, 1).parameters())
        model.stop_training, seen = False, []
        callback.set_model(model)
        callback.on_train_begin()
        for value in rng.uniform(1, 2, 24):
            callback.on_eval_end({"loss": [value], "acc": value})
            own = [float(getattr(callback, x)) for x in attributes]
            seen.append([model.stop_training, np.float32(model._optimizer.get_lr()), own])
        return seen


watching("EarlyStopping", "best_value", "wait_epoch", patience=3)
watching("EarlyStopping", "best_value", monitor="acc", patience=5, min_delta=0.2, baseline=1.5)
watching("EarlyStopping", "best_value", mode="max", patience=2)
watching("ReduceLROnPlateau", "best", "wait", patience=2)
watching("ReduceLROnPlateau", "cooldown_counter", monitor="acc", factor=0.5, patience=1, cooldown=3)
watching("ReduceLROnPlateau", "best", mode="max", patience=1, min_delta=0.1, min_lr=0.01)

"""What the dashboards' callbacks ask of their libraries, for which mocks stand in."""

import sys
from unittest import mock

import numpy as np

from against_paddle.cases import case, paddle, seeded


def fit(rng, callback):
    layer = seeded(paddle.nn.Linear(2, 3), rng)
    model = paddle.Model(layer)
    trainer = paddle.optimizer.SGD(0.1, layer.parameters())
    model.prepare(trainer, paddle.nn.CrossEntropyLoss(), paddle.metric.Accuracy())
    columns = rng.normal(size=(4, 2)).astype("float32"), rng.integers(0, 3, (4, 1))
    data = paddle.io.TensorDataset([paddle.to_tensor(x) for x in columns])
    model.fit(data, data, 2, epochs=2, verbose=0, shuffle=False, callbacks=[callback])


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

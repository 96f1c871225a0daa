"""The callbacks for VisualDL and wandb, with mocks in the place of those libraries."""

import sys
from unittest import mock

import pytest

from oarlock import callbacks


def one_epoch(callback):
    callback.set_params({"metrics": ["loss", "acc"]})
    callback.on_train_begin()
    callback.on_epoch_begin(3)
    for step, loss in enumerate([2.0, 1.0]):
        callback.on_train_batch_end(step, {"loss": [loss], "step": step})
    callback.on_eval_end({"acc": 0.5})
    callback.on_train_end()


def test_visualdl_gets_each_figure(monkeypatch):
    monkeypatch.setitem(sys.modules, "visualdl", library := mock.Mock())
    one_epoch(callbacks.VisualDL("logs"))
    *written, last = library.LogWriter.return_value.method_calls
    scalars = [tuple(x.kwargs.values()) for x in written]
    assert scalars == [("train/loss", 1, 2), ("train/loss", 2, 1), ("eval/acc", 3, 0.5)]
    assert last == mock.call.close()


def test_wandb_gets_each_figure(monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", library := mock.Mock(run=None))
    one_epoch(callbacks.WandbCallback("digits"))
    assert library.init.return_value.method_calls[-3:] == [
        mock.call.log({"train/step": 2, "train/loss": 1}),
        mock.call.log({"epoch": 3, "eval/acc": 0.5}),
        mock.call.finish(),
    ]


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", None)
    with pytest.raises(ImportError, match="pip install wandb"):
        callbacks.WandbCallback()

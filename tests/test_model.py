"""`Model`, its callbacks, the metrics and `summary`."""

import re

import numpy as np
import pytest
from helpers import assert_close

import oarlock as paddle
from oarlock import callbacks, metric, nn
from oarlock.static import InputSpec

X = np.array([[1, 0], [0, 1], [1, 1], [2, 0], [0, 2]], np.float32)
Y = np.array([[1], [0], [0], [1], [0]], np.float32)
DATA = paddle.io.TensorDataset([X, Y])
QUIET = {"batch_size": 2, "shuffle": False, "verbose": 0}


@pytest.fixture(params=["dygraph", "static"])
def mode(request):
    if request.param == "static":
        request.getfixturevalue("program")


def prepared(rate=0.1, kind=paddle.optimizer.SGD):
    net = nn.Linear(2, 1, nn.initializer.Constant(0.25))
    model = paddle.Model(net, InputSpec([None, 2], name="x"), InputSpec([None, 1], name="y"))
    model.prepare(kind(rate, parameters=net.parameters()), nn.MSELoss(), metric.Precision())
    return model


def descended(rates, groups):
    """The outputs after a step for each group of batches."""
    inputs, weights = np.hstack([X, np.ones_like(Y)]), np.array([[0.25], [0.25], [0]], np.float32)
    for rate, group in zip(rates, groups, strict=True):
        errors = [(inputs[k : k + 2], inputs[k : k + 2] @ weights - Y[k : k + 2]) for k in group]
        weights = weights - rate * sum(2 * x.T @ error / len(x) for x, error in errors)
    return inputs @ weights


def outputs(model):
    return model.predict(DATA, batch_size=2, stack_outputs=True, verbose=0)[0]


def test_fit_evaluate_and_predict(mode, device):
    model = prepared(paddle.optimizer.lr.ExponentialDecay(0.2, 0.5))
    model.fit(DATA, num_iters=4, **QUIET)
    expected = descended([0.2, 0.1, 0.05, 0.025], [[0], [2], [4], [0]])
    assert_close(outputs(model), expected)
    assert model.evaluate(DATA, batch_size=5, verbose=0) == {
        "loss": [pytest.approx(np.mean((expected - Y) ** 2), rel=1e-5)],
        "precision": Y[expected >= 0.5].mean(),
    }


def test_gradients_accumulate():
    model = prepared()
    model.fit(DATA, accumulate_grad_batches=2, **QUIET)
    assert_close(outputs(model), descended([0.1, 0.1], [[0, 2], [4]]))


def test_a_saved_model_resumes(mode, tmp_path):
    first, second = (prepared(kind=paddle.optimizer.Momentum) for _ in range(2))
    first.fit(DATA, epochs=3, save_dir=tmp_path, save_freq=2, **QUIET)
    assert {x.stem for x in tmp_path.iterdir()} == {"0", "2", "final"}
    second.load(tmp_path / "final")
    for model in (first, second):
        model.train_batch([X], [Y])
    assert outputs(first).tolist() == outputs(second).tolist()


def test_a_checkpoint_that_does_not_fit_is_named(tmp_path):
    prepared().save(tmp_path / "m")
    other = paddle.Model(nn.Linear(3, 1, bias_attr=nn.initializer.Constant(7)))
    message = r"'weight' has shape \[3, 1\], but .* has \[2, 1\]"
    with pytest.raises(ValueError, match=message):
        other.load(tmp_path / "m")
    assert other.network.bias.item() == 7
    with pytest.warns(UserWarning, match=message):
        other.load(tmp_path / "m", skip_mismatch=True)
    assert other.network.bias.item() == 0


class Rates(callbacks.Callback):
    def on_train_begin(self, logs=None):
        self.seen = []

    def on_epoch_end(self, epoch, logs=None):
        self.seen.append(self.model._optimizer.get_lr())


def test_callbacks_stop_and_slow_down_on_a_plateau(tmp_path):
    slow = callbacks.ReduceLROnPlateau(factor=0.5, patience=1, min_delta=99, cooldown=2)
    watchers = [rates := Rates(), slow, callbacks.EarlyStopping(patience=4, min_delta=99)]
    prepared(0.125).fit(DATA, DATA, epochs=9, save_dir=tmp_path, callbacks=watchers, **QUIET)
    assert rates.seen == [0.125, 0.125, 0.0625, 0.0625, 0.03125]
    best, first = (paddle.load(tmp_path / f"{name}.pdparams") for name in ("best_model", 0))
    assert best["weight"].tolist() == first["weight"].tolist()


def test_a_schedule_may_step_by_epoch():
    watchers = [rates := Rates(), callbacks.LRScheduler(by_step=False, by_epoch=True)]
    model = prepared(paddle.optimizer.lr.ExponentialDecay(0.125, 0.5))
    model.fit(DATA, epochs=2, callbacks=watchers, **QUIET)
    assert rates.seen == [0.125, 0.0625]


def test_progress_is_lines_or_a_bar(capsys):
    figures = r" - loss: \d\.\d{4} - precision: \d\.\d{4}(e\+00)? - (ETA: \w+ - )?\w+/step *"
    prepared().fit(DATA, DATA, batch_size=(2, 5), log_freq=2, shuffle=False)
    lines = ["Epoch 1/1", "step 2/3", "step 3/3", "Eval begin...", "step 1/1", "Eval samples: 5"]
    assert re.sub(figures, "", capsys.readouterr().out).splitlines() == lines
    prepared().fit(DATA, batch_size=3, log_freq=1, verbose=1, shuffle=False)
    bars = f"\rstep 1/2 [{'=' * 15}>{'.' * 14}]\rstep 2/2 [{'=' * 30}]\n"
    assert re.sub(figures, "", capsys.readouterr().out) == f"Epoch 1/1\n{bars}"


def test_accuracy_adds_up_over_batches():
    gauge, scores = metric.Accuracy((1, 2)), paddle.to_tensor([[0.1, 0.7, 0.2], [0.5, 0.2, 0.3]])
    assert gauge.update(gauge.compute(scores, paddle.to_tensor([[1], [2]]))) == [0.5, 1]
    assert gauge.update(gauge.compute(scores, paddle.to_tensor([[0], [1]]))) == [0, 0]
    assert (gauge.name(), gauge.accumulate()) == (["acc_top1", "acc_top2"], [0.25, 0.5])
    correct = paddle.zeros([], "int32")
    assert metric.accuracy(scores, paddle.to_tensor([[1], [2]]), correct=correct).item() == 0.5
    assert correct.item() == 1


def test_metrics_of_two_classes():
    chances, labels = np.array([0.9, 0.8, 0.7, 0.4, 0.4, 0.1]), np.array([1, 0, 1, 1, 0, 1])
    precision, recall, auc = metric.Precision(), metric.Recall(), metric.Auc()
    for part in (slice(2), slice(2, None)):
        precision.update(chances[part, None], labels[part])
        recall.update(paddle.to_tensor(chances[part]), labels[part, None])
        auc.update(np.stack([1 - chances, chances], 1)[part], labels[part])
    assert [x.accumulate() for x in (precision, recall, auc)] == [2 / 3, 2 / 4, 3.5 / 8]
    steps = metric.Auc("PR")
    steps.update(np.stack([1 - chances, chances], 1), labels)
    assert steps.accumulate() == pytest.approx(np.mean([1, 2 / 3, 3 / 5, 4 / 6]))
    with pytest.raises(ValueError, match=r"probability 2.0 is not in \[0, 1\]"):
        auc.update(np.array([[-1, 2.0]]), [1])


def test_summary_lists_layers_and_counts_each_parameter_once(mode, capsys):
    shared = nn.Linear(1, 1)
    net = nn.Sequential(nn.Linear(2, 1), shared, shared)
    shared.bias.trainable = False
    shared.eval()
    assert paddle.summary(net, (None, 2)) == {"total_params": 5, "trainable_params": 4}
    assert re.search(r"Linear-1 +\[\[1, 2\]\] +\[1, 1\] +3\n", capsys.readouterr().out)
    assert net.training and not shared.training and not shared._forward_post_hooks


def test_fit_shuffles_by_the_epoch_alone():
    seen = []

    class Noting(paddle.io.Dataset):
        def __len__(self):
            return len(DATA)

        def __getitem__(self, index):
            seen.append(index)
            return DATA[index]

    prepared().fit(Noting(), epochs=2, batch_size=2, verbose=0)
    assert seen == [
        k for epoch in (0, 1) for k in np.random.RandomState(epoch).permutation(len(DATA))
    ]

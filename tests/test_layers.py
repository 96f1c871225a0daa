"""Layers, parameters, initializers and SGD, in both modes."""

import copy

import numpy as np
import pytest
from helpers import assert_close

import oarlock as paddle
from oarlock import nn
from oarlock.nn import initializer

pytestmark = pytest.mark.usefixtures("device")

X = np.linspace(-1, 2, 12, dtype=np.float32).reshape(4, 3) ** 2
WEIGHT = np.linspace(-1, 1, 6, dtype=np.float32).reshape(3, 2)


def known_linear(**bias_settings):
    bias = paddle.ParamAttr(initializer=initializer.Constant(0.5), **bias_settings)
    return nn.Linear(3, 2, initializer.Assign(WEIGHT), bias)


@pytest.fixture(params=["dygraph", "static"])
def evaluate(request):
    """Gives the value of a function of arrays, which may make layers, in one mode."""
    if request.param == "dygraph":
        return lambda function, *arrays: function(*map(paddle.to_tensor, arrays)).numpy()
    main = request.getfixturevalue("program")

    def run(function, *arrays):
        feed = {f"x{k}": x for k, x in enumerate(arrays)}
        inputs = [paddle.static.data(name, [-1, *x.shape[1:]], x.dtype) for name, x in feed.items()]
        result, executor = function(*inputs), paddle.static.Executor()
        executor.run(paddle.static.default_startup_program())
        return executor.run(main, feed, [result])[0]

    return run


class Tied(nn.Layer):
    def __init__(self):
        super().__init__()
        self.gain = self.create_parameter([1])
        self.first = self.second = nn.Linear(3, 3)
        self.head = nn.Sequential(nn.ReLU(), nn.Linear(3, 2, bias_attr=False))

    def forward(self, x):
        return self.head(self.second(self.first(x))) * self.gain


def test_shared_parameters_count_once_but_are_saved_under_each_name():
    model = Tied()
    names = [name for name, _ in model.named_parameters()]
    assert names == ["gain", "first.weight", "first.bias", "head.1.weight"]
    assert set(model.state_dict()) == {*names, "second.weight", "second.bias"}
    assert [name for name, _ in model.named_sublayers()] == ["first", "head", "head.0", "head.1"]
    assert len(model.parameters(include_sublayers=False)) == 1


def test_train_and_eval_reach_every_sublayer():
    model = Tied()
    assert not any(layer.training for layer in model.eval().sublayers(include_self=True))
    assert all(layer.training for layer in model.train().sublayers(include_self=True))


def test_state_moves_between_models():
    source, target, x = Tied(), Tied(), paddle.to_tensor(X)
    assert target.set_state_dict(source.state_dict()) == ([], [])
    assert target(x).tolist() == source(x).tolist() == copy.deepcopy(source)(x).tolist()


def test_a_state_that_does_not_fit_changes_nothing():
    layer = known_linear()
    with pytest.raises(ValueError, match=r"'bias' has shape \[2\], but got \[3\]"):
        layer.set_state_dict({"weight": WEIGHT * 2, "bias": np.ones(3)})
    assert_close(layer.weight.numpy(), WEIGHT)
    assert layer.set_state_dict({"weight": WEIGHT, "other": 1}) == (["bias"], ["other"])


def test_sequential_takes_names_and_indices():
    linear, relu = known_linear(), nn.ReLU()
    model = nn.Sequential(("linear", linear), ("relu", relu))
    assert (len(model), model["linear"], model[-1], model[1:][0]) == (2, linear, relu, relu)
    with pytest.raises(TypeError, match="expected a Layer"):
        nn.Sequential(paddle.tanh)


def test_settings_and_containers_take_paddles_other_keywords():
    layer = nn.Hardshrink(lambd=0.1)
    layer.lambd *= 2
    assert (layer.threshold, nn.Softmax(0, "label").name) == (0.2, "label")
    with pytest.raises(ValueError, match="both 'axis' and its alias 'dim'"):
        nn.GLU(axis=0, dim=0)
    layers = nn.LayerList(modules=[layer]).append(sublayer=known_linear())
    assert (len(layers.parameters()), layers.parameters(recurse=False)) == (2, [])
    one, place = paddle.to_tensor([[[1.0]]]), paddle.to_tensor([[[1]]])
    assert nn.MaxUnPool1D(2, output_size=[2])(one, place, [3]).tolist() == [[[0, 1, 0]]]


def test_repr():
    model = nn.Sequential(nn.Linear(3, 2), nn.LeakyReLU(0.1), nn.PairwiseDistance(keepdim=True))
    assert repr(model).splitlines() == [
        "Sequential(",
        "  (0): Linear(in_features=3, out_features=2, dtype=float32)",
        "  (1): LeakyReLU(negative_slope=0.1)",
        "  (2): PairwiseDistance(p=2.0, keepdim=True)",
        ")",
    ]


def test_linear(evaluate):
    assert_close(evaluate(lambda x: known_linear()(x), X), X @ WEIGHT + np.float32(0.5))


def test_layer_norm(evaluate):
    def function(x):
        return nn.LayerNorm(3, eps=0.1, bias_attr=initializer.Constant(2))(x)

    expected = (X - X.mean(1, keepdims=True)) / np.sqrt(X.var(1, keepdims=True) + 0.1) + 2
    assert_close(evaluate(function, X), expected)


def test_layer_norm_leaves_out_parameters_on_request():
    assert [x.shape for x in nn.LayerNorm([2, 3], bias=False).parameters()] == [[6]]
    assert nn.LayerNorm(3, elementwise_affine=False).parameters() == []


@pytest.mark.parametrize("p", [0, 1, 2, 2.5, np.inf, -np.inf])
def test_pairwise_distance(evaluate, p):
    result = evaluate(lambda x, y: nn.PairwiseDistance(p, eps=0.5, keepdim=True)(x1=x, x2=y), X, -X)
    assert_close(result, np.linalg.norm(2 * X + 0.5, p, 1, keepdims=True))


def test_pairwise_distance_has_aliases_for_its_settings():
    layer = nn.PairwiseDistance()
    layer.norm, layer.eps = 1, 0.25
    assert (layer.p, layer.epsilon) == (1, 0.25)
    with pytest.raises(ValueError, match="both 'epsilon' and its alias 'eps'"):
        nn.PairwiseDistance(epsilon=1, eps=1)


def test_an_activation_passes_its_settings_on(evaluate):
    result = evaluate(lambda x: nn.Hardtanh(0.5, max=2.0)(x), X)
    assert_close(result, X.clip(0.5, 2))
    with pytest.raises(TypeError, match="slope"):
        nn.ReLU(slope=1)


@pytest.mark.parametrize(
    ("made", "shape", "mean", "deviation"),
    [
        (None, [100, 300], 0, np.sqrt(2 / 400)),
        (initializer.XavierNormal(gain=2), [100, 300], 0, 2 * np.sqrt(2 / 400)),
        (initializer.XavierUniform(), [50, 60, 3, 3], 0, np.sqrt(2 / 990)),
        (initializer.XavierUniform(1, 7), [100, 300], 0, 0.5),
        (initializer.Normal(1, 3), [100, 300], 1, 3),
        (initializer.Uniform(2, 5), [100, 300], 3.5, 3 / np.sqrt(12)),
    ],
)
def test_random_initializers(evaluate, made, shape, mean, deviation):
    paddle.seed(0)
    values = evaluate(lambda: paddle.create_parameter(shape, "float64", default_initializer=made))
    margin = 4 * deviation / np.sqrt(values.size)  # four standard errors
    assert (values.mean(), values.std()) == pytest.approx((mean, deviation), abs=margin)


def test_a_bias_starts_at_zero(evaluate):
    assert evaluate(lambda: paddle.create_parameter([2], "float32", is_bias=True)).tolist() == [
        0,
        0,
    ]


def test_assign_copies_any_array(evaluate):
    array = WEIGHT.astype(">f8").T
    made = initializer.Assign(array)
    array[:] = 0
    assert_close(evaluate(lambda: paddle.create_parameter([2, 3], "float32", attr=made)), WEIGHT.T)


@pytest.mark.parametrize(
    ("kind", "pattern", "shape", "attr"),
    [
        (ValueError, "negative size", [-1], None),
        (TypeError, "must list integers", [1.5], None),
        (TypeError, "attr cannot be int", [1], 3),
        (ValueError, r"shape \[2, 3\], but got \[3, 2\]", [2, 3], initializer.Assign(WEIGHT)),
    ],
)
def test_bad_parameters(evaluate, kind, pattern, shape, attr):
    with pytest.raises(kind, match=pattern):
        evaluate(lambda: paddle.create_parameter(shape, "float32", attr=attr))


def test_a_name_shares_a_parameter_in_a_program(program):
    first, second = (paddle.create_parameter([2], "float32", attr="shared") for _ in range(2))
    assert first is second
    with pytest.raises(ValueError, match="is taken"):
        paddle.create_parameter([3], "float32", attr="shared")


RATES = (0.1, 0.1, 0.02)
TRAININGS = [(0, {}), (0.1, {"learning_rate": 0.5}), (0, {"trainable": False})]


def trained_in_numpy(decay, learning_rate=1, trainable=True):
    weight, bias = WEIGHT, np.full(2, 0.5, np.float32)
    for rate in RATES:
        pull = (X @ weight + bias) / 4  # of the mean of eight squares
        weight = weight - rate * (X.T @ pull + decay * weight)
        bias = bias - rate * learning_rate * trainable * (pull.sum(0) + decay * bias)
    return weight, bias


@pytest.mark.parametrize(("decay", "bias_settings"), TRAININGS)
def test_sgd_in_dygraph(decay, bias_settings):
    layer = known_linear(**bias_settings)
    optimizer = paddle.optimizer.SGD(1, layer.parameters(), decay)
    for rate in RATES:
        optimizer.set_lr(rate)
        layer(paddle.to_tensor(X)).square().mean().backward()
        optimizer.step()
        optimizer.clear_grad()
    for x, expected in zip(
        layer.parameters(), trained_in_numpy(decay, **bias_settings), strict=True
    ):
        assert_close(x.numpy(), expected)
        assert x.is_leaf


@pytest.mark.parametrize(("decay", "bias_settings"), TRAININGS)
def test_sgd_in_a_program(program, decay, bias_settings):
    layer = known_linear(**bias_settings)
    loss = layer(paddle.static.data("x", [-1, 3])).square().mean()
    optimizer = paddle.optimizer.SGD(1, weight_decay=decay)
    optimizer.minimize(loss)
    executor, testing = paddle.static.Executor(), program.clone(for_test=True)
    executor.run(paddle.static.default_startup_program())
    for rate in RATES:
        optimizer.set_lr(rate)
        executor.run(program, {"x": X})
        executor.run(testing, {"x": X}, [loss])
    trained = executor.run(testing, {"x": X}, layer.parameters())
    for x, expected in zip(trained, trained_in_numpy(decay, **bias_settings), strict=True):
        assert_close(x, expected)

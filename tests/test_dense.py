"""Products, convolutions and attention, at sizes that reach their tiles, layouts and stages."""

import dataclasses
import os
import re
from unittest import mock

import numpy as np
import pytest
from helpers import TARGETS, Built, assert_close, assert_matches_interpreter, run_eager, targeting

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock import static
from oarlock.compiler.cpu import target
from oarlock.runtime.artifact import evaluate

SEEDS = range(*map(int, os.environ.get("DENSE_SEEDS", "0,4").split(",")))


def machine(rng):
    """Any width, with a cache and cores that make other blocks and tasks."""
    host = TARGETS[rng.choice(list(TARGETS))]
    changes = {"cache_bytes": 1 << int(rng.integers(16, 21)), "cores": int(rng.choice([1, 2, 64]))}
    other = dataclasses.replace(host, machine=dataclasses.replace(host.machine, **changes))
    return mock.patch.object(target, "host", lambda: other)


def normal(rng, *shape, dtype="float64"):
    return rng.standard_normal(shape).astype(dtype)


def with_gradients(function):
    def both(*xs):
        y = function(*xs)
        return [y, *static.gradients((y * y).sum(), [x for x in xs if x.dtype != paddle.bool])]

    return both


def as_weight(array):
    start = paddle.nn.initializer.Assign(array)
    weight = paddle.create_parameter(array.shape, array.dtype.name, default_initializer=start)
    static.Executor().run(static.default_startup_program())
    return weight


def stages_of(built, name):
    return next(text for file, text in built.stages().items() if file.endswith(f"{name}.mlir"))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_products(seed):
    rng = np.random.default_rng(seed)
    m, n = (int(rng.choice([2, 7, 48, 61, 96, 130, 1100])) for _ in range(2))
    k, batch = int(rng.choice([3, 64, 300, 401, 5000 if m * n < 5000 else 17])), [2] * (seed % 2)
    dtype = rng.choice(["float32", "float64", "float16"])
    flip_a, flip_b, flip_y, is_weight, symbolic = rng.random(5) < 0.4
    a = normal(rng, *batch, *((k, m) if flip_a else (m, k)), dtype=dtype)
    b = normal(rng, *batch, *((n, k) if flip_b else (k, n)), dtype=dtype)

    def product(a, fed):
        y = paddle.matmul(a, as_weight(b) if is_weight else fed, bool(flip_a), bool(flip_b))
        return (y.mT * 2).abs() if flip_y else y

    with machine(rng):
        assert_matches_interpreter(product, [a, b], symbolic)


def random_layer(rng, channels):
    """A function of an image, its weights, and its channels."""
    kind, wider = rng.integers(8), int(rng.choice([3, 10, 32, 48]))
    taps, stride = int(rng.choice([1, 2, 3, 3, 3, 5])), int(rng.choice([1, 1, 2]))
    pad = int(rng.integers(taps // 2, taps))
    if kind < 3:
        groups = 2 if kind == 2 and channels % 2 == wider % 2 == 0 else 1
        shape = (wider, channels // groups, taps, taps)
        return lambda x, w: F.conv2d(x, w, None, stride, pad, 1, groups), shape, wider
    if kind == 3:
        shape = (channels, 1, taps, taps)
        return lambda x, w: F.conv2d(x, w, None, stride, pad, 1, channels), shape, channels
    if kind == 4:
        shape = (channels, wider, taps, taps)
        return lambda x, w: F.conv2d_transpose(x, w, None, stride, (taps - 1) // 2), shape, wider
    if kind == 5:
        shape = (channels, channels, 3, 3)
        return (
            lambda x, w: paddle.concat([x + F.conv2d(x, w, None, 1, 1), x], 1),
            shape,
            2 * channels,
        )
    others = [
        lambda x: F.max_pool2d(x, 3, 2, 1),
        lambda x: F.avg_pool2d(x, 3, 1, 1),
        lambda x: F.interpolate(x, scale_factor=2),
        lambda x: x - x.mean([0, 2, 3], keepdim=True),
        lambda x: x * x.mean([2, 3], keepdim=True),
        lambda x: F.softmax(x.flatten(1)).reshape(paddle.shape(x)) + x,
        lambda x: F.pad(x.transpose([0, 1, 3, 2])[:, :, ::-1], [1, 0, 2, 1]),
    ]
    other = others[rng.integers(len(others))]
    return lambda x, w: other(x) * w, (channels, 1, 1), channels


@pytest.mark.parametrize("seed", SEEDS)
def test_random_networks(seed):
    rng = np.random.default_rng(seed)
    channels, layers = int(rng.choice([3, 32, 40])), []
    arrays = [normal(rng, int(rng.choice([1, 3])), channels, *rng.integers(5, 24, 2))]
    for _ in range(3):
        layer, shape, channels = random_layer(rng, channels)
        layers.append(layer)
        arrays.append(normal(rng, *shape) / np.sqrt(np.prod(shape[1:])))

    def network(x, *weights):
        for layer, w in zip(layers, weights, strict=True):
            x = F.leaky_relu(layer(x, w))
        return x

    x, *weights = arrays
    with machine(rng):
        if seed % 2:
            assert_matches_interpreter(with_gradients(network), arrays, seed % 8 == 7, 1e-10)
        else:

            def serving(x):
                return network(x, *map(as_weight, weights))

            assert_matches_interpreter(serving, [x], seed % 4 == 2, 1e-10)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_attention(seed):
    rng = np.random.default_rng(seed)
    batch, heads, width = (int(rng.choice(x)) for x in ([1, 2], [1, 2, 4], [4, 24]))
    asking, asked = (int(rng.integers(130, 260)) for _ in range(2))
    shared = 1 if seed % 3 == 2 else heads
    masks = [rng.random((batch, 1, 1, asked)) < 0.8, normal(rng, asking, asked)]
    arrays = [normal(rng, batch, asking, heads, width)]
    arrays += [normal(rng, batch, asked, shared, width) for _ in range(2)]
    arrays += [mask for mask in masks if rng.random() < 0.3][:1]
    is_causal = len(arrays) == 3 and bool(rng.integers(2))

    def attention(*xs):
        return F.scaled_dot_product_attention(*xs, is_causal=is_causal)

    with machine(rng):
        assert_matches_interpreter(with_gradients(attention), arrays, seed % 2 == 1, 1e-10)


@pytest.mark.parametrize(("channels", "side"), [(16, 33), (130, 3)])
def test_a_training_step_with_norms_where_channels_come_last(channels, side, rng):
    """Many pixels for each weight, and then many weights for each pixel."""
    x, w = normal(rng, 2, channels, side, side), normal(rng, channels, channels, 3, 3) / 12

    def network(x, w):
        y = F.conv2d(x, w, padding=1)
        return F.group_norm(y, 2) * F.relu(y - y.mean([0, 2, 3], keepdim=True))

    assert_matches_interpreter(with_gradients(network), [x, w], False, 1e-10)


@pytest.mark.parametrize("symbolic", [False, True])
def test_the_gradient_of_a_summed_product_takes_no_product(symbolic, rng):
    def gradients(a, b):
        return static.gradients((a @ b).sum(), [a, b])

    arrays = [normal(rng, 2, 9, 5), normal(rng, 2, 5, 9)]
    assert_matches_interpreter(gradients, arrays, symbolic)
    kernels = re.findall(r"parallel=(.*) row=", stages_of(Built(gradients, arrays), "fuse"))
    assert kernels and all(axes.count("[d") <= 2 for axes in kernels)


def by_hand(q, k, v):
    q, k, v = (x.transpose([0, 2, 1, 3]) for x in (q, k, v))
    return F.dropout(F.softmax(q @ k.mT * 0.3), 0.1) @ v


@pytest.mark.parametrize("function", [F.scaled_dot_product_attention, by_hand])
@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.thorough(symbolic=False)
def test_attention_is_a_kernel_each_way_in_linear_memory(function, symbolic):
    length = 1 << 14
    built = Built(with_gradients(function), [np.zeros((1, length, 2, 8), "float32")] * 3, symbolic)
    with targeting("512-bit"):
        binding = built.binding()
        assert stages_of(built, "fuse").count('var="turn0"') == 2
    scratch = max(evaluate(x, binding.symbols) for x in binding.signature.scratch_bytes)
    assert binding.arena_bytes + scratch < 4 * length * length // 16


def test_the_gradient_of_attention_drops_what_the_forward_pass_dropped():
    rng = np.random.default_rng(0)
    q, k, v, g = (normal(rng, 1, 200, 2, 4) for _ in range(4))

    def both(q, k, v):
        y = F.scaled_dot_product_attention(q, k, v, dropout_p=0.5)
        gradients = paddle.grad if paddle.in_dynamic_mode() else static.gradients
        return y, gradients((y * paddle.to_tensor(g)).sum(), v)[0]

    for y, by_v in (Built(both, [q, k, v]).run(), run_eager(both, [q, k, v])):
        assert_close((y * g).sum(), (by_v * v).sum())  # as y is linear in v


def test_scores_of_which_another_kernel_writes_a_piece_are_not_computed_again(rng):
    def attention(q, k):
        return F.softmax((scores := q @ k.mT) + scores.flip(0)) @ k

    arrays = [normal(rng, 2, 150, 4) for _ in range(2)]
    assert_matches_interpreter(with_gradients(attention), arrays, False, 1e-10)


def test_state_that_one_stage_reads_is_not_overwritten_by_another(program, rng):
    start = normal(rng, 2, 400, 4)
    x, memory = static.data("x", start.shape, "float64"), as_weight(start)
    new, feed = F.softmax(x @ memory.mT) @ x, {"x": normal(rng, *start.shape)}
    (expected,) = static.Executor().run(program, feed, [new])
    paddle.assign(new, memory)
    static.Executor().run(program, feed)
    assert_close(np.array(static.global_scope().find_var(memory.name)), expected)


def test_winograd_keeps_zeros_infinities_and_nans_in_their_windows():
    rng = np.random.default_rng(0)
    x, w = normal(rng, 1, 32, 13, 12, dtype="float32"), normal(rng, 32, 32, 3, 3, dtype="float32")
    x[..., 4:9, 3:8], x[0, 1, 0, 0], x[0, 2, 11, 5], x[0, 3, 1, 9] = 0, np.inf, -np.inf, np.nan
    built = Built(lambda x: F.conv2d(x, as_weight(w), padding=1), [x])
    assert "kernel.rarely" in stages_of(built, "fuse")
    with np.errstate(invalid="ignore"):
        assert_close(y := built.run()[0], built.interpret()[0])
    assert not y[..., 5:8, 4:7].any()


def test_a_network_changes_its_layout_only_at_its_ends():
    shapes = [(1, 16, 9, 9), (16, 16, 3, 3), (16, 1, 3, 3), (16, 16, 1, 1), (16,)]

    def network(x):
        dense, depthwise, pointwise, factor = (as_weight(np.ones(shape)) for shape in shapes[1:])
        y = F.relu(F.batch_norm(F.conv2d(x, dense), factor, factor, factor, factor))
        return F.conv2d(F.hardswish(F.conv2d(y, depthwise, groups=16)), pointwise, factor)

    assert Built(network, [np.ones(shapes[0])]).kernels() == 4  # a transpose, and one for each


def test_packed_weights_follow_every_kind_of_change(program):
    x, layer = static.data("x", [20, 8]), paddle.nn.Linear(8, 200, bias_attr=False)
    y, feed, run = layer(x), {"x": np.eye(20, 8, dtype="float32")}, static.Executor().run
    serving = program.clone(for_test=True)
    paddle.optimizer.SGD(1.0).minimize(y.sum())
    run(static.default_startup_program())
    assert "flow.prologue" in "".join(paddle.ir_stages(serving, feed, [y]).values())
    stored = static.global_scope().find_var(layer.weight.name)
    ones = np.ones((8, 200), "float32")
    changes = [lambda: None, lambda: run(program, feed), lambda: stored.set(ones)]
    for change in [*changes, lambda: serving.set_state_dict({layer.weight.name: 3 * ones})]:
        change()
        assert_close(run(serving, feed, [y])[0][:8], np.array(stored))


def test_an_eager_weight_is_packed_again_after_every_kind_of_write():
    x, layer = paddle.eye(20, 8), paddle.nn.Linear(8, 200, bias_attr=False)
    weight, optimizer = layer.weight, paddle.optimizer.SGD(1.0, layer.parameters())
    changes = [
        lambda: (layer(x).sum().backward(), optimizer.step()),
        lambda: weight.set_value(np.ones((8, 200), "float32")),
        lambda: weight.detach()[2, 3:9].add_(paddle.ones([6])),
        lambda: layer.set_state_dict({"weight": paddle.full([8, 200], 3.0)}),
        lambda: paddle.nn.initializer.Normal()(weight),
    ]
    for change in changes:
        layer(x)
        change()
        assert_close(layer(x).numpy()[:8], weight.numpy())
    assert weight._storage.kept()

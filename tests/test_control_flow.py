"""Branches, loops and scans, and sizes that come from data."""

from __future__ import annotations

import re

import numpy as np
import pytest
from helpers import Built, assert_close, assert_matches_interpreter, compiles, listed, run_eager

import oarlock as paddle
from oarlock import runtime, static
from oarlock._core.operations import operation
from oarlock._ops.kinds import Tensor, prim
from oarlock.static.nn import case, cond, switch_case, while_loop
from oarlock.tensor import array_length, array_read, array_write, create_array


def counter():
    return paddle.zeros([], "int64")


@operation(returns=tuple)
def _recurrence(xs: Tensor, w: Tensor, reverse: bool) -> tuple:
    def step(carries, slices):
        h = prim.tanh(prim.matmul(carries[0], w) + slices[0])
        return [h], [h * h]

    w = w.reshape([xs.shape[2]] * 2)
    last, stacks = prim.scan(
        step, [prim.full(xs.shape[1:], 0, xs.dtype)], [xs], xs.shape[0], reverse
    )
    return *last, *stacks


def either(x, w):
    return cond(x.sum() > 0, lambda: paddle.tanh(x) * w, lambda: x * x + w * w * x)


def resized(x, w):
    return cond(x.sum() > 0, lambda: paddle.concat([x * w, x]), lambda: x[1:] * w[:1]) ** 2


def until_large(x, w):
    return while_loop(
        lambda y: y.sum() < 40, lambda y: y * 1.5 + 2 + paddle.sin(w * y), [x * x + w + 2]
    )[0]


def swapped(x, w):
    _, a, b = while_loop(
        lambda i, a, b: i < 3, lambda i, a, b: (i + 1, b, a * b), [counter(), x, w]
    )
    return a + b


def growing(x, w):
    def body(y):
        return paddle.concat([y * w.mean(), paddle.sin(y.sum(keepdim=True))])

    return while_loop(lambda y: paddle.shape(y)[0] < 6, body, [x])[0]


def nested(x, w):
    def inner(y):
        return while_loop(lambda j, z: j < 2, lambda j, z: (j + 1, z * w), [counter(), y])[1]

    def body(i, y):
        return i + 1, cond(i % 2 == 0, lambda: inner(y), lambda: paddle.cos(y) + x)

    return while_loop(lambda i, y: i < 3, body, [counter(), x])[1]


def windows(x, w):
    def body(i, total):
        return i + 1, total + (x[: i + 1] * w[-i - 1 :]).sum() ** 2

    return while_loop(lambda i, _: i < paddle.shape(x)[0], body, [counter(), w.sum()])[1]


def writing(x, w):
    total, other = x * 1, w * 1

    def add():
        other.add_(x)

    def body(i):
        paddle.assign(total.clone() * other.clone(), total)
        cond(i == 1, add)
        return [paddle.increment(i)]

    while_loop(lambda i: i < 3, body, [counter()])
    return total + other


def stopping(x, w):
    def branch():
        frozen = x * w
        frozen.stop_gradient = True
        return cond(w.sum() < 99, lambda: frozen * x * w, lambda: x)

    return cond(x.sum() < 99, branch, lambda: x)


def collecting(x, w):
    """What the array holds grows from turn to turn."""
    array = create_array("float64", [x])

    def body(i, y):
        array_write(y * array_read(array, i).sum(), i + 1, array)
        return i + 1, paddle.concat([y, w[:1]])

    while_loop(lambda i, _: i < 3, body, [counter(), w])
    array_write(w * x, 0, array)
    return paddle.concat(array) / paddle.to_tensor(array_length(array), "float64")


def with_two_gradients(function, differentiate):
    def run(*inputs):
        y = function(*inputs)
        first = differentiate((y * y).sum(), inputs)
        return [y, *first, *differentiate(sum((g * g).sum() for g in first), inputs)]

    return run


def eagerly(function, arrays):
    tensors = [paddle.to_tensor(x, stop_gradient=False) for x in arrays]
    run = with_two_gradients(function, lambda y, xs: paddle.grad(y, list(xs), create_graph=True))
    return [x.numpy() for x in run(*tensors)]


@pytest.mark.parametrize(
    "function", [either, resized, until_large, swapped, growing, nested, windows, writing, stopping]
)
def test_values_and_two_gradients_are_dygraphs(function):
    w = np.array([0.5, -0.25, 0.75])
    xs = [np.array([0.3, 0.9, -0.2]), np.array([-0.7, 0.1, -7.0])]
    built = Built(with_two_gradients(function, static.gradients), [xs[0], w], symbolic=True)
    for actual, expected in zip(built.run(), built.interpret(), strict=True):
        assert_close(actual, expected, 1e-10)
    for x in xs:
        for actual, expected in zip(built.run(x, w), eagerly(function, [x, w]), strict=True):
            assert_close(actual, expected, 1e-10)


@pytest.mark.parametrize("function", [resized, growing, nested])
def test_on_a_gpu(function, gpu):
    def with_gradient(x, w):
        y = function(x, w)
        return [y, *static.gradients(y.sum(), [x, w])]

    built = Built(with_gradient, [np.array([0.3, 0.9, -0.2]), np.ones(3) / 2], symbolic=True)
    for _ in range(3):  # launched, recorded as graphs, and replayed
        for actual, expected in zip(built.run(), built.interpret(), strict=True):
            assert_close(actual, expected)


def test_an_array_and_its_gradient_are_dygraphs(device):
    def run(x, w):
        y = collecting(x, w)
        differentiate = paddle.grad if paddle.in_dynamic_mode() else static.gradients
        return [y, *differentiate((y * y).sum(), [x, w])]

    arrays = [np.array([0.3, 0.9, -0.2]), np.array([0.5, -0.25, 0.75])]
    for actual, expected in zip(Built(run, arrays).run(), run_eager(run, arrays), strict=True):
        assert_close(actual, expected)


def test_an_array_checks_its_indices():
    def function(x, i, j):
        array = array_write(-x, i, create_array("float64", [x]))
        return array_read(array, j), paddle.stack(array, 1)

    x = np.arange(6.0).reshape(2, 3)
    built = Built(function, [x, np.array(1), np.array(1)])
    assert [y.tolist() for y in built.run()] == [(-x).tolist(), np.stack([x, -x], 1).tolist()]
    for i, j, text in [(1, 2, "2 is out of range .* length 2"), (2, 1, "nothing was written")]:
        with pytest.raises(IndexError, match=rf"test_control_flow.py:\d+: array_read: .*{text}"):
            built.run(x, np.array(i), np.array(j))


def test_a_size_outlives_the_branches_after_it():
    def function(x):
        def body(i, total):
            last = x[: i + 1].sum()
            kept = cond(last > 9, lambda: -total, lambda: total)
            return i + 1, cond(last > 0, lambda: kept + x[: i + 1].prod(), lambda: kept)

        return while_loop(lambda i, _: i < 3, body, [counter(), x.sum()])[1]

    assert Built(function, [np.array([1.0, 2, 3])]).run() == [6 + 1 + 2 + 6]


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.thorough(reverse=False)
def test_a_scan_is_its_unrolled_loop(reverse, rng):
    def unrolled(xs, w):
        h, ys = paddle.zeros_like(xs[0]), {}
        for t in range(4)[:: -1 if reverse else 1]:
            h = paddle.tanh(h @ w + xs[t])
            ys[t] = h * h
        return h + paddle.stack([ys[t] * t for t in range(4)])

    def scanned(xs, w):
        h, ys = _recurrence(xs, w, reverse)
        return h + ys * paddle.arange(4, dtype="float64").reshape([4, 1, 1])

    arrays = [rng.normal(size=(4, 2, 3)), rng.normal(size=(3, 3))]
    for actual, expected in zip(eagerly(scanned, arrays), eagerly(unrolled, arrays), strict=True):
        assert_close(actual, expected, 1e-10)


@pytest.mark.parametrize("length", [0, 3])
def test_a_scan_of_any_length(length, device, rng):
    arrays = [rng.normal(size=shape).astype("float32") for shape in ((length, 5, 20), (20, 20))]
    assert_matches_interpreter(lambda xs, w: _recurrence(xs, w / 4, False), arrays, symbolic=True)


def test_one_compile_serves_every_path_and_size():
    built = Built(lambda x, w: until_large(either(x, w), w), [np.ones(2)] * 2, symbolic=True)
    with compiles() as count:
        for x in (np.ones(2), -np.ones(5), np.full(3, 99.0)):
            assert built.run(x, x)[0].sum() >= 40
        assert count() == 1


def test_a_loop_reads_an_outer_tensor(program):
    k = paddle.ones([3])
    body = lambda i, total: (i + 1, total + (k * 2).sum())  # noqa: E731
    _, total = while_loop(lambda i, _: i < 3, body, [0, 0.0])
    assert static.Executor().run(fetch_list=[total]) == [18]


def test_a_size_from_data(device):
    built = Built(lambda n: paddle.ones([n.max(), 2]).sum(1), [np.zeros(100, "int64")])
    for size in (0, 3, 70):
        assert built.run(np.full(100, size))[0].tolist() == [2] * size
    with pytest.raises(ValueError, match=r"test_control_flow.py:\d+: .*shape \[-4, 2\]"):
        built.run(np.full(100, -4))
    with pytest.raises(MemoryError):
        built.run(np.full(100, 2**61))


def test_late_sizes_must_fit_each_other(device):
    built = Built(
        lambda n, x: paddle.ones([n.max()]) + x, [np.zeros(100, "int64"), np.ones(3, "f")]
    )
    for size in (1, 3):
        assert built.run(np.full(100, size), np.ones(3, "f"))[0].tolist() == [2, 2, 2]
    with pytest.raises(ValueError, match=r"add: cannot broadcast \[2\] with \[3\]"):
        built.run(np.full(100, 2), np.ones(3, "f"))


def test_a_check_in_a_branch_runs_only_there(device):
    def function(x, index, flag):
        return cond(flag, lambda: paddle.gather(x, index).sum() + x.reshape([2, 2])[1, 1], x.sum)

    built = Built(function, [np.ones(4), np.array([7] * 80), np.array(True)], symbolic=True)
    good, bad = np.zeros(80, "int64"), np.full(80, 7)
    assert built.run(np.ones(4), bad, np.array(False)) == [4]
    assert built.run(np.ones(3), good, np.array(False)) == [3]
    assert built.run(np.ones(4), good, np.array(True)) == [81]
    with pytest.raises(IndexError, match=r"gather: .*7"):
        built.run(np.ones(4), bad, np.array(True))
    with pytest.raises(ValueError, match=r"reshape: .*\[5\]"):
        built.run(np.ones(5), good, np.array(True))


def test_state_and_random_numbers_in_regions(program):
    w = static.create_parameter(
        [2], "float32", default_initializer=paddle.nn.initializer.Constant(1)
    )
    loss = paddle.exp(w).sum()
    train = static.data("train", [], "bool")
    cond(train, lambda: paddle.optimizer.SGD(0.5).minimize(loss * 2) and None)
    body = lambda i, y: (i + 1, paddle.concat([y, paddle.rand([1])]))  # noqa: E731
    _, draws = while_loop(lambda i, _: i < 4, body, [counter(), paddle.zeros([0])])
    executor = static.Executor()
    executor.run(static.default_startup_program())
    runs = [executor.run(feed={"train": x}, fetch_list=[w, draws]) for x in (False, True, False)]
    np.testing.assert_allclose([x[0] for x, _ in runs], [1, 1 - np.e, 1 - np.e], rtol=1e-6)
    assert len(set(np.concatenate([x for _, x in runs]))) == 12


def test_a_failure_in_a_loop_leaves_the_state_alone(program):
    w = static.create_parameter(
        [2], "float32", default_initializer=paddle.nn.initializer.Constant(1)
    )
    paddle.assign(w + 1, w)
    x = static.data("x", [2], "float32")
    body = lambda i, y: (i + 1, y + paddle.gather(x, i))  # noqa: E731
    _, total = while_loop(lambda i, _: i < 3, body, [counter(), paddle.zeros([])])
    static.Executor().run(static.default_startup_program())
    with pytest.raises(IndexError):
        static.Executor().run(feed={"x": [1, 2]}, fetch_list=[total])
    assert np.array(static.global_scope().find_var(w.name).get_tensor()).tolist() == [1, 1]


def choices(k):
    return [
        switch_case(k, {3: lambda: k * 3, 1: lambda: k + 10, 0: lambda: -k}),
        switch_case(k, [lambda: k + 20, lambda: k + 30], default=lambda: k * 0),
        case([(k > 2, lambda: k + 1), (k > 0, lambda: k + 2)]),
    ]


def test_cases_in_both_modes():
    built = Built(choices, [np.array(0)])
    for k, expected in {0: [0, 20, 2], 1: [11, 31, 3], 2: [6, 0, 4], 7: [21, 0, 8]}.items():
        assert built.run(np.array(k)) == expected == list(map(int, choices(paddle.to_tensor(k))))


def test_structures_and_numbers(program):
    x = static.data("x", [2], "float32")
    found = cond(
        x[0] > 0, lambda: {"a": (x, 1, None), "b": 2}, lambda: {"b": x[1], "a": [-x, 3, None]}
    )
    assert found["a"][2] is None
    fetched = static.Executor().run(feed={"x": [0, 5]}, fetch_list=[*found["a"][:2], found["b"]])
    assert [x.tolist() for x in listed(fetched)] == [[0, -5], 3, 5]


def leaking(x):
    made = []
    cond(x > 0, lambda: made.append(x * 2))
    return made[0] + 1


@pytest.mark.parametrize(
    ("function", "kind", "text"),
    [
        (lambda x: cond(x, lambda: x, lambda: x), TypeError, "must be a bool Tensor"),
        (lambda x: cond(x > 0, lambda: x), ValueError, "a Variable and None"),
        (lambda x: cond(x > 0, lambda: x, lambda: [x, x]), ValueError, "a sequence of 2"),
        (lambda x: cond(x > 0, lambda: x, x.sum), ValueError, "float32[1] and float32[]"),
        (lambda x: while_loop(lambda y: y > 0, lambda y: y > 1, [x]), TypeError, "and bool[1]"),
        (lambda x: while_loop(lambda y: y > 0, lambda y: (y, y), [x]), ValueError, "of 1 and"),
        (lambda x: switch_case(counter(), [(1, x.sum), (1, x.sum)]), ValueError, "given twice"),
        (leaking, ValueError, "belongs to a branch or a loop"),
    ],
)
def test_bad_calls(function, kind, text, program):
    with pytest.raises(kind, match=rf"test_control_flow.py:\d+: .*{re.escape(text)}"):
        function(static.data("x", [1], "float32"))


@pytest.mark.parametrize("target", ["host", "sm_80"])
def test_an_artifact_checks_sizes_only_in_the_branch_that_runs(target, tmp_path):
    def function(x, w):
        return cond(x.sum() > 0, lambda: growing(x.reshape([3]), w), lambda: w * x.sum())

    built, file = Built(function, [np.ones(3)] * 2, symbolic=True), tmp_path / "model.oar"
    feeds = [built.program.var(name) for name in built.feed]
    paddle.compile_artifact(file, feeds, built.fetches, program=built.program, targets=[target])
    model = runtime.load(file)
    for x in (np.ones(3), -np.ones(5)):
        assert_close(model(x0=x, x1=np.ones(2))[0], built.run(x, np.ones(2))[0])
    with pytest.raises(ValueError, match=r"reshape: .*\[5\]"):
        model(x0=np.ones(5), x1=np.ones(2))


def test_a_clone_for_testing_reaches_into_regions(program):
    x = static.data("x", [50], "float32")
    body = lambda i, y: (i + 1, paddle.nn.functional.dropout(y))  # noqa: E731
    y = cond(x[0] > 0, lambda: while_loop(lambda i, _: i < 2, body, [0, x])[1], lambda: x)
    feed, run = {"x": np.ones(50, "float32")}, static.Executor().run
    assert set(run(program, feed, [y])[0]) == {0, 4}
    assert set(run(program.clone(for_test=True), feed, [y])[0]) == {1}

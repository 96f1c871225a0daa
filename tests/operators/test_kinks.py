"""Gradients where finite differences have nothing to say: ties, zeros and bounds."""

import numpy as np
import pytest
from helpers import Built, assert_close, run_eager

import oarlock as paddle
from oarlock.nn import functional as F
from operators.spec import INF, NAN, others, reals

pytestmark = pytest.mark.usefixtures("device")


def gradient_of(function):
    def gradient(x):
        if paddle.in_dynamic_mode():
            return paddle.grad(function(x), x, create_graph=True)[0]
        return paddle.static.gradients(function(x), x)[0]

    return gradient


def distance(p):
    return lambda x: F.pairwise_distance(x, paddle.zeros_like(x), p, 0.0)


ORDERS = (0, 0.5, 1, 2, 3, -1, INF, -INF)
CASES = [
    (paddle.min, [1, 5, 1, 1, 1], [0.25, 0, 0.25, 0.25, 0.25]),
    (lambda x: paddle.max(x, 1), [[2, 2], [1, 3]], [[0.5, 0.5], [0, 1]]),
    (paddle.min, [INF, INF], [0.5, 0.5]),
    (paddle.min, [1, NAN], [NAN, NAN]),
    (paddle.prod, [2, 0, 3], [0, 6, 0]),
    (distance(INF), [2, -2, 1], [1, -1, 0]),
    (distance(-INF), [2, -1, 1], [0, -1, 1]),
    (distance(0.5), [4, 0], [1, 0]),
    *((distance(p), [0, 0], [0, 0]) for p in ORDERS),
    *((lambda x, p=p: F.normalize(x, p, 0, 0.5), [0, 0], [2, 2]) for p in ORDERS),
    (lambda x: paddle.maximum(x, paddle.ones_like(x)), [0, 1, 2], [0, 0.5, 1]),
    (lambda x: paddle.fmax(x, paddle.ones_like(x)), [0, 1, NAN], [0, 1, 0]),
    (lambda x: paddle.clip(x, 0, 1), [-1, 0, 1, 2], [0, 1, 1, 0]),
    (paddle.abs, [0], [0]),
    (paddle.i0, [0], [0]),
    (lambda x: x**0, [0], [0]),
    (F.relu, [0], [0]),
    (F.relu6, [0, 6], [0, 0]),
    (F.leaky_relu, [0], [1]),
    (F.softplus, [0, -1000, 1000], [0.5, 0, 1]),
    (F.silu, [-1000, 1000], [0, 1]),
    (F.elu, [-1000, 1000], [0, 1]),
    (lambda x: paddle.logaddexp(x, x.detach()), [3], [0.5]),
    (F.softmax, [-INF, 0], [0, 0]),
]


@pytest.mark.parametrize(("function", "x", "expected"), CASES)
@pytest.mark.thorough(device="gpu")
def test_gradient(function, x, expected):
    arrays, gradient = [np.array(x, float)], gradient_of(function)
    for result in (*run_eager(gradient, arrays), *Built(gradient, arrays, symbolic=True).run()):
        assert_close(result, np.array(expected, float))


@pytest.mark.parametrize(
    "function",
    [
        F.normalize,
        lambda x: F.normalize(x, 3),
        distance(2),
        lambda x: F.layer_norm(x, 5),
        F.softmax,
        F.log_softmax,
        F.gelu,
        F.sigmoid,
        F.log_sigmoid,
        paddle.cosh,
        lambda x: paddle.logaddexp(x, x * x),
    ],
)
def test_a_stated_gradient_has_the_right_derivative(function):
    def weighted(inner):
        return lambda x: inner(x) * paddle.to_tensor(others(*inner(x).shape))

    x, step = reals(2, 5), 1e-5
    first = gradient_of(weighted(function))
    direction = others(2, 5)
    (after,), (before,) = (run_eager(first, [x + sign * step * direction]) for sign in (1, -1))
    (second,) = run_eager(gradient_of(weighted(first)), [x])
    np.testing.assert_allclose(second, (after - before) / (2 * step), rtol=1e-6, atol=1e-7)

"""Arguments that Paddle takes more loosely than it documents. The answers are Paddle's."""

import math

import numpy as np
import pytest
from helpers import Built, assert_close, run_eager

import oarlock as paddle
from oarlock.nn import functional as F
from operators.spec import f32, i64

X = np.arange(6, dtype=np.float32).reshape(2, 3)
WIDE = X.astype(np.float64)

CASES = {
    "eye of floats": (paddle.eye, [f32([2.7]), f32(3)], np.eye(2, 3, dtype=np.float32)),
    "a float count": (lambda n: paddle.linspace(0, 1, n), [f32([3])], f32([0, 0.5, 1])),
    "a float size": (lambda x: x.reshape([6.0]), [X], X.ravel()),
    "arange of floats": (paddle.arange, [f32([1]), f32([3])], f32([1, 2])),
    "bounds of one element": (
        lambda x, k: paddle.slice(x, [0, 1], [k, 1], [2, 3]),
        [X, i64([1])],
        X[1:, 1:],
    ),
    "integers between floats": (paddle.clip, [i64([0, 3]), f32([1.5])], f32([1.5, 3])),
    "a wider 0-d operand": (paddle.maximum, [X, np.array(0.1)], np.maximum(WIDE, 0.1)),
    "a float sign": (lambda x: paddle.copysign(x, -0.5), [i64([2, -3])], i64([-2, -3])),
    "whole ends": (lambda x: paddle.linspace(x, 4.7, 4, "int64"), [f32(0.5)], i64([0, 1, 2, 4])),
    "a whole base": (lambda x: paddle.logspace(1, 3, 2, x, "int64"), [f32(2.5)], i64([2, 8])),
    "one sample of a line": (
        lambda x: F.interpolate(x, [1.0], mode="linear"),
        [X[None]],
        f32([[[1], [4]]]),
    ),
    "hstack of a tensor": (paddle.hstack, [X], X.ravel()),
    "vstack of a tensor": (paddle.vstack, [X[0]], X[0, :, None]),
    "dstack of a tensor": (paddle.dstack, [X], X.T[None]),
    "column_stack of a tensor": (paddle.column_stack, [X], X.T),
    "a loss of integers": (lambda x: F.l1_loss(x, -x, "sum"), [i64([2, -3])], i64(10)),
}


@pytest.mark.parametrize("name", CASES)
def test_in_both_modes(name):
    function, arrays, expected = CASES[name]
    for result in [*run_eager(function, arrays), *Built(function, arrays).run()]:
        assert result.dtype == expected.dtype
        assert_close(result, expected)


def test_a_running_total_without_an_axis_flattens_in_place():
    x = paddle.to_tensor(X, stop_gradient=False)
    y = x.clone()
    assert y.cumsum_() is y
    y.sum().backward()
    assert_close(y.numpy(), X.cumsum())
    assert_close(x.grad.numpy(), 6 - X)


def test_no_tensor_equals_none():
    x = paddle.to_tensor(X)
    assert (x.__eq__(None), x.__ne__(None)) == (False, True)


def test_a_constant_pool_has_a_zero_gradient():
    x = paddle.to_tensor(X[None], stop_gradient=False)
    F.lp_pool1d(x, -math.inf, 2).sum().backward()
    assert not x.grad.numpy().any()


def test_a_number_that_depends_on_data_widens_nothing():
    def function(x):
        top = float(x.max())
        return paddle.where(x > 1, x, top), x // top

    results = paddle.jit.to_static(function, full_graph=True)(paddle.to_tensor(X))
    assert [result.dtype for result in results] == [paddle.float32] * 2

"""`FLAGS_check_nan_inf` names the first call, and its line."""

import inspect

import numpy as np
import pytest
from helpers import Built, assert_close

import oarlock as paddle
import oarlock.nn.functional as F


@pytest.fixture(autouse=True)
def checking():
    paddle.set_flags({"FLAGS_check_nan_inf": True})
    yield
    paddle.set_flags({"FLAGS_check_nan_inf": False, "FLAGS_check_nan_inf_level": 0})


def loss_of(x):
    shifted = x - 1
    root = shifted.sqrt()
    return paddle.where(root > 1, root, shifted * 2).sum()


def complaint(call, counts):
    line = inspect.getsourcelines(loss_of)[1] + 2
    text = rf"^\(PreconditionNotMet\) .*test_nan_checks\.py:{line}: {call}: there are {counts}"
    return pytest.raises(RuntimeError, match=text)


def in_a_program(x):
    def function(x):
        return paddle.static.gradients(loss_of(x), x)

    return Built(function, [x], symbolic=True).run()[0]


def taped(function):
    def run(x):
        x = paddle.to_tensor(x, stop_gradient=False)
        function(x).backward()
        return x.grad.numpy()

    return run


@pytest.mark.parametrize(
    "gradient", [in_a_program, taped(loss_of), taped(paddle.jit.to_static(loss_of))]
)
def test_in_a_call_and_in_a_gradient(gradient):
    assert_close(gradient(np.array([5.0, 1.25])), np.array([0.25, 2]))
    with complaint("sqrt", r"1 NaN and 0 Inf .* \[2\]"):
        gradient(np.array([5.0, 0]))
    with complaint("sqrt_grad", "1 NaN"):
        gradient(np.array([5.0, 1]))
    paddle.set_flags({"FLAGS_check_nan_inf": False})
    assert np.isnan(gradient(np.array([5.0, 1]))[1])


def test_in_a_loop_although_no_result_has_it(device):
    def function(x):
        return paddle.static.nn.while_loop(lambda x: x > -9, lambda x: loss_of(x) - 1, [x])

    with complaint("sqrt", "1 NaN"):
        Built(function, [np.array(26.0)]).run()


def test_between_like_calls_on_one_line():
    with pytest.raises(RuntimeError, match="reciprocal: there are 0 NaN and 1 Inf"):
        Built(lambda x: x.reciprocal().reciprocal(), [np.array([0.0, 1])]).run()


def test_like_functions_have_lines_of_their_own():
    functions = [
        lambda x: x.sqrt(),
        lambda x: x.sqrt(),
    ]
    for function in functions:
        with pytest.raises(RuntimeError, match=f":{function.__code__.co_firstlineno}: sqrt: "):
            paddle.jit.to_static(function)(paddle.to_tensor([-1.0]))


def test_in_what_is_updated_in_place():
    x = paddle.to_tensor([0.0], stop_gradient=False)
    (x * 3e38).backward()
    with pytest.raises(RuntimeError, match=r"test_nan_checks\.py:\d+: sgd: there are 0 NaN and 1"):
        paddle.optimizer.SGD(2.0, [x]).step()
    x.set_value(paddle.zeros([1]))
    with pytest.raises(RuntimeError, match="1 Inf"):
        (x * 3e38).backward()


def test_what_a_call_keeps_to_itself_may_be_infinite():
    (y,) = Built(lambda x: F.max_pool1d(x, 2, 2, 1), [-np.ones((1, 1, 2))]).run()
    assert y.tolist() == [[[-1, -1]]]


def test_a_higher_level_warns():
    paddle.set_flags({"FLAGS_check_nan_inf_level": 1})
    with pytest.warns(UserWarning, match="1 NaN"):
        paddle.to_tensor([-1.0, 1.0]).sqrt()
    with pytest.warns(UserWarning, match="to_static: there are 1 NaN"):
        paddle.jit.to_static(lambda x: x.sqrt() + 1)(paddle.to_tensor([-1.0, 1.0]))

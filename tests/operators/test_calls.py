"""How arguments are taken: aliases, `out=`, promotion, axes as tensors, and other spellings."""

import numpy as np
import pytest
from helpers import Built, assert_close, compiles, run_eager

import oarlock as paddle
from oarlock._core.state import process
from oarlock.nn import functional as F
from operators.spec import f32, i64, others, reals

pytestmark = pytest.mark.usefixtures("device")

X, Y = reals(2, 3, 4), others(2, 3, 4)


def both_modes(function, *arrays):
    return [*run_eager(function, arrays), *Built(function, arrays).run()]


SPELLINGS = [
    (lambda x, y: paddle.add(input=x, other=y), X + Y),
    (lambda x, y: paddle.sum(input=x, dim=1), X.sum(1)),
    (lambda x, y: F.normalize(input=x, dim=0, eps=10.0), X / 10),
    (lambda x, y: F.pairwise_distance(x1=x, x2=y, p=1, eps=1.0), abs(X - Y + 1).sum(-1)),
    (lambda x, y: paddle.concat(tensors=[x, y], dim=1), np.concatenate([X, Y], 1)),
    (lambda x, y: paddle.transpose(input=x, dim0=0, dim1=2), X.T),
    (lambda x, y: paddle.transpose(x, perm=[2, 1, 0]), X.T),
    (lambda x, y: x.permute(2, 1, 0), X.T),
    (lambda x, y: x.T, X.T),
    (lambda x, y: x.mT, X.mT),
    (lambda x, y: x.reshape(6, 4), X.reshape(6, 4)),
    (lambda x, y: x.min(1), X.min(1)),
    (lambda x, y: x.softmax(), np.exp(X) / np.exp(X).sum(0)),
    (lambda x, y: paddle.softmax(x, dim=2), np.exp(X) / np.exp(X).sum(2, keepdims=True)),
    (lambda x, y: F.swish(x), X / (1 + np.exp(-X))),
    (lambda x, y: Y - x, Y - X),
    (lambda x, y: x * np.float32(2), X * 2),
    (lambda x, y: x[np.array([1, 0])], X[::-1]),
    (lambda x, y: x[:, : paddle.shape(x)[0]], X[:, :2]),
    (lambda x, y: paddle.zeros(2, 3, dtype="int64"), np.zeros((2, 3), np.int64)),
    (lambda x, y: paddle.ones(size=[2]), f32([1, 1])),
    (lambda x, y: paddle.ones_like(input=x, dtype=np.int64), np.ones(X.shape, np.int64)),
    (lambda x, y: paddle.assign(Y), Y),
    (lambda x, y: paddle.assign(1.5), np.array([1.5])),
    (lambda x, y: paddle.to_tensor([x, y]), np.stack([X, Y])),
]


@pytest.mark.parametrize(("function", "expected"), SPELLINGS)
def test_other_spellings(function, expected):
    for result in both_modes(function, X, Y):
        assert_close(result, expected)


@pytest.mark.parametrize("run", [run_eager, Built])
@pytest.mark.parametrize(
    ("kind", "pattern", "function"),
    [
        (ValueError, "both 'x' and its alias 'input'", lambda x: paddle.sum(x, input=x)),
        (ValueError, "both 'axis' and its alias 'dim'", lambda x: F.normalize(x, axis=0, dim=0)),
        (ValueError, "alias 'eps'", lambda x: F.pairwise_distance(x, x, epsilon=1, eps=1)),
        (ValueError, "alias 'size'", lambda x: paddle.zeros(shape=[1], size=[1])),
        (TypeError, "unexpected keyword argument 'dim'", lambda x: paddle.min(x, dim=0)),
        (TypeError, "'x' is missing", lambda x: paddle.exp()),
        (TypeError, "multiple values", lambda x: paddle.exp(x, x=x)),
        (TypeError, "at most 2 positional", lambda x: paddle.exp(x, None, None)),
        (TypeError, "'name' must be str", lambda x: F.relu(x, True)),
        (TypeError, "'keepdim' must be bool", lambda x: paddle.min(x, 0, "yes")),
        (ValueError, "one integer", lambda x: paddle.zeros([2, paddle.shape(x)])),
        (ValueError, "complex128 is not supported", lambda x: (x * 1j).max()),
    ],
)
def test_bad_arguments(run, kind, pattern, function):
    with pytest.raises(kind, match=rf"test_calls\.py:\d+: .*{pattern}"):
        run(function, [X])


@pytest.mark.parametrize("run", [run_eager, Built])
def test_an_error_names_the_operator_and_the_shapes(run):
    with pytest.raises(ValueError, match=r"multiply: .*x: float64\[2, 3\]; y: float64\[4\]"):
        run(lambda x, y: x * y, [reals(2, 3), reals(4)])


@pytest.mark.parametrize("dtype", ["uint8", "int32", "int64"])
def test_integer_powers_wrap(dtype):
    most, span = np.iinfo(dtype).max, 256 ** np.dtype(dtype).itemsize
    bases = i64([0, 1, -1, 2, 3, -3, 6, 7, most - 2]).astype(dtype)
    exponents = i64([[0], [5], [63], [64], [65], [100], [1001], [most // 3], [most]]).astype(dtype)
    wrapped = [[pow(int(x), int(y), span) for x in bases] for (y,) in exponents]
    expected = np.array(wrapped, np.uint64).astype(dtype)
    for result in both_modes(paddle.pow, bases, exponents):
        assert_close(result, expected)
    for result in both_modes(lambda x: x**100, bases):
        assert_close(result, expected[5])


def test_ldexp_follows_the_default_dtype(monkeypatch):
    x, y = i64([2**24 + 1, 3]), i64([1, 200])
    assert run_eager(paddle.ldexp, [x, y])[0].dtype == np.float32
    monkeypatch.setattr(process, "default_dtype", paddle.float64)
    for result in both_modes(paddle.ldexp, x, y):
        assert_close(result, np.ldexp(x, y))


def test_out_becomes_the_result():
    def function(x):
        out = paddle.empty([1])
        assert F.normalize(x, 1, 0, out=out) is out
        return out

    for result in both_modes(function, X):
        assert_close(result, X / abs(X).sum(0))


def test_out_of_the_same_type_carries_the_gradient():
    x, out = paddle.to_tensor(X, stop_gradient=False), paddle.zeros(X.shape, "float64")
    paddle.multiply(x, x, out=out)
    out.sum().backward()
    assert_close(x.grad.numpy(), 2 * X)


def test_what_is_created_is_a_leaf():
    x = paddle.to_tensor(X, stop_gradient=False)
    assert paddle.zeros_like(x).stop_gradient
    made = paddle.ones_like(x, requires_grad=True)
    (made * x).sum().backward()
    assert_close(made.grad.numpy(), X)


@pytest.mark.parametrize(
    ("x", "y", "expected"),
    [
        (("float16", [2]), ("float32", [2]), "float32"),
        (("float16", [2]), ("bfloat16", [2]), "float32"),
        (("float32", [2]), ("float64", [2]), "float64"),
        (("float32", [2]), ("float64", []), "float32"),
        (("int32", [2]), ("float64", []), "float64"),
        (("int32", [2]), ("int64", []), "int32"),
        (("uint8", []), ("int8", []), "int16"),
        (("float16", [2]), 1.5, "float16"),
        (("int64", [2]), 1.5, "float32"),
        (("int8", [2]), 1, "int8"),
        (("bool", [2]), 1, "int64"),
        (("bool", [2]), True, "bool"),
    ],
)
def test_promotion(x, y, expected):
    x, y = (paddle.ones(side[1], side[0]) if isinstance(side, tuple) else side for side in (x, y))
    assert (x * y).dtype is (y * x).dtype is getattr(paddle, expected)


@pytest.mark.parametrize("keepdim", [False, True])
@pytest.mark.parametrize(
    "axes",
    [
        lambda: paddle.assign(i64([2, 0])),
        lambda: paddle.assign(np.array([-1, 0], np.int32)),
        lambda: [paddle.full([1], 2, "int64"), 0],
    ],
)
def test_constant_tensor_axes(axes, keepdim):
    for result in both_modes(lambda x: paddle.min(x, axes(), keepdim), X):
        assert_close(result, X.min((0, 2), keepdims=keepdim))


def test_a_fed_axis_may_change_between_runs():
    def function(x, axis):
        least = paddle.min(x, [axis])
        return least, *paddle.static.gradients(least, x)

    built = Built(function, [X, i64([0])])
    assert built.fetches[0].shape == [-1, -1]
    for axis in (0, 2, -2, 0):
        least, gradient = built.run(X, i64([axis]))
        assert_close(least, X.min(axis))
        assert_close(gradient, (X.min(axis, keepdims=True) == X).astype(float))
    with pytest.raises(ValueError, match="min: axis 3 is not in the range"):
        built.run(X, i64([3]))


def test_no_size_is_checked_against_a_guessed_axis():
    empty = reals(0, 3)
    assert Built(paddle.min, [empty, i64([1])]).run()[0].shape == (0,)
    built = Built(lambda x, y, axis: paddle.concat([x, y], axis), [X, X[:, :1], i64([1])])
    assert_close(built.run()[0], np.concatenate([X, X[:, :1]], 1))


def test_new_numbers_and_sizes_compile_nothing():
    def work(rows, factor):
        x = paddle.full([rows, 9], factor)
        return (x * factor)[rows - 2].reshape(paddle.to_tensor([3, 3])).numpy()

    work(5, 0.3)
    with compiles() as count:
        assert_close(work(7, 3.0), np.full((3, 3), 9, np.float32))
        assert count() == 0


def test_calls_in_the_style_of_pytorch():
    x, index = paddle.to_tensor([[1.0, 2], [3, 4]]), paddle.to_tensor([1])
    assert x.index_select(1, index).tolist() == x.index_select(index, 1).tolist() == [[2], [4]]
    assert x.median(1).tolist() == [1.5, 3.5]
    assert x.median(dim=1)[0].tolist() == [1, 3]
    assert paddle.addmm_(input=x.clone(), x=x, y=x).tolist() == [[8, 12], [18, 26]]


def test_samplers_in_place():
    paddle.seed(0)
    x = paddle.zeros([4000])
    assert set(x.random_(2, 5).tolist()) == {2, 3, 4}
    assert abs((x.geometric_(0.25).numpy() > 1).mean() - 0.75) < 0.03
    assert abs((abs(x.cauchy_(3, 2).numpy() - 3) < 2).mean() - 0.5) < 0.03

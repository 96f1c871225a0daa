"""Eager tensors and the tape."""

import copy
import pickle
import weakref

import numpy as np
import pytest
from helpers import assert_close, compiles

import oarlock as paddle
import oarlock.nn.functional as F

pytestmark = pytest.mark.usefixtures("device")


def leaf(values):
    return paddle.to_tensor(values, "float64", stop_gradient=False)


def test_tensors_own_their_data():
    array = np.ones(3, "float32")
    x = paddle.to_tensor(array)
    array[0] = x.numpy()[1] = np.asarray(x)[2] = 9
    assert x.tolist() == [1, 1, 1]
    assert x.data_ptr() == x.detach().data_ptr() != x.clone().data_ptr()


@pytest.mark.parametrize(
    ("data", "dtype"),
    [(1.5, "float32"), (1, "int64"), (True, "bool"), ([1, 2.5], "float32")]
    + [
        (np.float64(2), "float64"),
        (np.ones(2, ">i2"), "int16"),
        (np.ones(2, "uint16"), "bfloat16"),
    ],
)
def test_to_tensor_dtypes(data, dtype):
    assert paddle.to_tensor(data).dtype == getattr(paddle, dtype)


@pytest.mark.parametrize("data", [None, "text", [[1], [1, 2]], np.ones(2, "uint32")])
def test_to_tensor_refuses_other_data(data):
    with pytest.raises((TypeError, ValueError), match="test_dygraph.py:.*to_tensor"):
        paddle.to_tensor(data)


def test_new_sizes_and_numbers_reuse_the_code():
    def work(n):
        x = paddle.to_tensor(np.ones((n, 9), "float32"))
        return float((paddle.tanh(x * (0.1 * n))[n - 1] + n).reshape([3, 3]).sum())

    work(3)
    with compiles() as count:
        for n in range(4, 60):
            assert work(n) == pytest.approx(9 * (np.tanh(0.1 * n) + n))
        assert count() == 0


def test_backward_accumulates_in_leaves():
    x = leaf([1, 2])
    hidden = x * x
    (hidden + hidden * x).sum().backward()
    assert (x.grad.tolist(), hidden.grad) == ([5, 16], None)
    (x * 10).backward(paddle.to_tensor([1, 0], "float64"))
    assert x.grad.tolist() == [15, 16]
    x.clear_grad()
    assert x.grad.tolist() == [0, 0]


def test_the_graph_is_freed_unless_retained():
    x = leaf(3)
    y = x * x
    y.backward(retain_graph=True)
    y.backward()
    assert float(x.grad) == 12
    with pytest.raises(RuntimeError, match="retain_graph=True"):
        y.backward()


def test_grad_of_intermediates_unused_inputs_and_stops():
    x, unused = leaf(2), leaf(1)
    hidden = x * x
    y = hidden * x
    assert list(map(float, paddle.grad(y, [x, hidden], retain_graph=True))) == [12, 2]
    assert float(paddle.grad(y, x, retain_graph=True, no_grad_vars=hidden)[0]) == 4
    assert paddle.grad(y, [x, unused], retain_graph=True, allow_unused=True)[1] is None
    with pytest.raises(ValueError, match="do not depend on input 1"):
        paddle.grad(y, [x, unused])
    assert x.grad is None


@pytest.mark.parametrize(
    "function",
    [
        paddle.tanh,
        paddle.i0,
        F.gelu,
        lambda x: F.softmax(x) * 8,
        lambda x: F.normalize(x, 3),
        lambda x: F.layer_norm(x, 4),
        lambda x: (x @ x.T).exp().min(1),
        lambda x: paddle.split(x, 2, 1)[1] ** 3,
    ],
)
@pytest.mark.thorough(device="gpu")
def test_third_gradients_match_finite_differences(function, rng):
    def orders(array):
        x = leaf(array)
        y, found = function(x), []
        for _ in range(3):
            loss = paddle.sin(y).sum()
            (y,) = paddle.grad(loss, x, create_graph=True)
            found.append((float(loss.detach()), y.numpy()))
        return found

    array, direction = rng.normal(size=(2, 3, 4)) / 2
    moved = (orders(array + step * direction) for step in (0, 1e-6, -1e-6))
    for (_, gradient), (ahead, _), (behind, _) in zip(*moved, strict=True):
        assert np.vdot(gradient, direction) == pytest.approx((ahead - behind) / 2e-6, rel=1e-5)


def test_grad_modes():
    x = leaf(1)

    @paddle.no_grad()
    def untaped():
        return x * 2

    with paddle.no_grad():
        assert (x * 2).stop_gradient
        with paddle.set_grad_enabled(True):
            assert not (x * 2).stop_gradient
        assert not paddle.is_grad_enabled()
    assert untaped().stop_gradient and not (x * 2).stop_gradient
    paddle.set_grad_enabled(False)
    assert (x * 2).stop_gradient
    paddle.set_grad_enabled(True)
    assert (x.detach() * 2).stop_gradient and not (x * 2).stop_gradient


def test_the_tape_keeps_the_values_that_it_saw():
    x = leaf([3])
    y = x * x
    x.set_value(np.array([100.0]))
    y.backward()
    assert x.grad.tolist() == [6]


def test_a_long_tape_needs_no_recursion():
    x = y = leaf(1)
    for _ in range(5000):
        y = y + x
    y.backward()
    assert float(x.grad) == 5001


def test_copies_and_pickles():
    x = leaf([1, 2]) * 2
    for twin in (copy.deepcopy(x), pickle.loads(pickle.dumps(x))):
        assert_close(twin.numpy(), x.numpy())
        assert twin.is_leaf and twin.data_ptr() != x.data_ptr()


def test_the_tape_lets_go_of_large_arrays_that_no_gradient_reads():
    x = leaf(np.full(20_000, 0.5))
    hidden = x * 2
    array = weakref.ref(hidden._storage.array)
    y = paddle.tanh(hidden + 1)
    del hidden
    assert array() is None
    (first,) = paddle.grad(y, x, create_graph=True)
    (second,) = paddle.grad(first, x)
    assert float(second[0]) == pytest.approx(-8 * np.tanh(2) / np.cosh(2) ** 2)


def test_a_gradient_that_is_set_is_checked_and_copied():
    x, given = leaf([1, 2]), paddle.to_tensor([5, 5], "float64")
    x.grad = given
    (x * 2).backward()
    held = x.grad
    assert (held.tolist(), given.tolist()) == ([7, 7], [5, 5])
    x.clear_grad()
    assert held.tolist() == [0, 0]
    with pytest.raises(ValueError, match=r"expected float64\[2\], but got float64\[1\]"):
        x.grad = given[:1]


def test_no_grad_decorates_a_generator():
    @paddle.no_grad()
    def doubles(x):
        yield from (x * 2 for _ in range(2))

    assert [(y.stop_gradient, paddle.is_grad_enabled()) for y in doubles(leaf(1))] == [
        (True, True)
    ] * 2


def test_replacing_a_parameters_value():
    layer = paddle.nn.Linear(1, 1)
    layer.weight.data = paddle.to_tensor([[3.0]])
    assert float(layer(paddle.ones([1]))) == 3
    with pytest.raises(TypeError, match="'weight' is a parameter"):
        layer.weight = layer.weight * 2
    assert copy.deepcopy(layer).weight.name != layer.weight.name


def test_a_16_bit_image_converts_by_value():
    assert paddle.to_tensor(np.uint16([1, 300]), "float32").tolist() == [1, 300]


def test_a_shape_equals_a_tuple_and_a_list():
    shape = paddle.Tensor(2, 3).shape
    assert shape == (2, 3) and shape == [2, 3] and shape != (3, 2)


@pytest.mark.parametrize("label", ["float16", "float32", "float64"])
def test_finfo_agrees_with_numpy(label):
    ours, theirs = paddle.finfo(label), np.finfo(label)
    for name in ("min", "max", "eps", "tiny", "bits", "resolution"):
        assert np.array(getattr(ours, name), label) == getattr(theirs, name)


def test_methods_that_pass_a_dtype_on():
    x = paddle.to_tensor([1.5, -2]).double()
    assert (x.long().tolist(), x.long().type_as(x).dtype) == ([1, -2], paddle.float64)
    assert_close(x.new_ones(2, 1).numpy(), np.ones((2, 1)))
    assert_close(x.new_zeros([2], dtype="int32").numpy(), np.zeros(2, np.int32))
    assert paddle.tensor.cat([x, x.clamp(0).repeat(2)]).tolist() == [1.5, -2, 1.5, 0, 1.5, 0]


@pytest.mark.parametrize("name", ["concat", "stack", "hstack", "vstack", "dstack", "column_stack"])
def test_a_long_list_is_joined_in_groups_that_share_their_code(name, rng):
    def join(count):
        arrays = rng.normal(size=(count, 2, 3)).astype("float32")
        parts = [paddle.to_tensor(x, stop_gradient=False) for x in arrays]
        options = {"axis": -1} if name in ("concat", "stack") else {}
        y = getattr(paddle, name)(parts, **options)
        (y * y).sum().backward()
        assert np.array_equal(y.numpy(), getattr(np, name)(list(arrays), **options))
        assert_close(np.stack([x.grad.numpy() for x in parts]), 2 * arrays)

    join(32 + 3)
    join(32 * 3)
    with compiles() as count:
        join(32 * 2 + 3)
    assert count() == 0


def test_a_long_list_reports_a_misfit_and_fills_out():
    parts = [paddle.ones([2])] * 40
    out = paddle.zeros([80])
    assert paddle.concat(parts, out=out) is out and out.sum() == 80
    for misfits in ([paddle.ones([3])], [paddle.ones([3])] * 8):
        with pytest.raises(ValueError, match=r"test_dygraph.py.*stack: .*float32\[3\]\)"):
            paddle.stack(parts[:32] + misfits)


def test_large_tensors_are_joined_without_a_second_copy():
    part = paddle.ones([2**17], "int8")
    paddle.concat([part] * 32), paddle.concat([part] * 2)
    with compiles() as count:
        assert paddle.concat([part] * 64).shape == [2**23]
    assert count() == 1

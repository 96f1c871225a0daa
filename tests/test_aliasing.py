"""Views and in-place calls, in dygraph and in Programs."""

import numpy as np
import pytest
from helpers import Built, assert_close, run_eager

import oarlock as paddle

X = np.arange(1.0, 7).reshape(2, 3)


def leaf(values):
    return paddle.to_tensor(values, "float64", stop_gradient=False)


VIEWS = {
    "reshape": (lambda x: x.reshape([3, 2]), lambda x: x.reshape(3, 2)),
    "row": (lambda x: x[1], lambda x: x[1]),
    "strided": (lambda x: x[:, ::-2], lambda x: x[:, ::-2]),
    "chain": (lambda x: x.T[1:].unsqueeze(0)[..., 0], lambda x: x.T[1:, 0][None]),
    "diagonal": (lambda x: x.diagonal(1), lambda x: x.reshape(6)[1::4]),
    "unbind": (lambda x: x.unbind(1)[2], lambda x: x[:, 2]),
    "unfold": (lambda x: x.unfold(1, 1, 2)[..., 0], lambda x: x[:, ::2]),
    "as_strided": (lambda x: x[1].as_strided([2], [3], 8), lambda x: x[:, 1]),
    "detach": (lambda x: x.detach(), lambda x: x),
    "split copies": (lambda x: x.split(2)[0], lambda x: x[:1].copy()),
    "expand copies": (lambda x: x.expand([2, 3]), lambda x: x.copy()),
    "picking copies": (lambda x: x[[1]], lambda x: x[[1]]),
    "flattened transpose copies": (lambda x: x.T.flatten(), lambda x: x.T.flatten()),
}


@pytest.mark.parametrize("name", VIEWS)
def test_writes_go_both_ways(name, device):
    ours, theirs = VIEWS[name]

    def work(x):
        x = x.detach() * 1
        view = ours(x)
        view.scale_(10)
        between = x.clone()
        x.scale_(1, 1)
        return between, view

    x = X.copy()
    view = theirs(x)
    view *= 10
    between = x.copy()
    x += 1
    for results in (run_eager(work, [X]), Built(work, [X]).run()):
        assert_close(results[0], between)
        assert_close(results[1], view)


def test_gradients_pass_through_writes_to_views(device):
    def work(x):
        h = x * 1
        column, row = h[:, 1], h[0]
        row.multiply_(x[1])
        h[1, 1:] = 7
        return paddle.grad([column.sum() + h.sum()], [x])

    expected = np.array([[4.0, 10, 6], [2, 4, 3]])
    assert_close(run_eager(work, [X])[0], expected)
    assert_close(Built(work, [X]).run()[0], expected)


def test_an_index_of_an_index_writes_through(device):
    x = paddle.zeros([2, 3])
    address = x.data_ptr()
    x[0][1] = 5
    x[1, 1:] += 2
    assert (x.tolist(), x.data_ptr(), x[1].data_ptr()) == (
        [[0, 5, 0], [0, 2, 2]],
        address,
        address + 12,
    )


def test_fills_and_copies():
    def work(x):
        a, b, c = (x.detach() * 1 for _ in range(3))
        a[0].zero_()
        b.fill_diagonal_(9)
        c.T.copy_(x[:, 0])
        return a, b, c, (x.detach() * 1).reshape_([6]).clip_(2, 5)

    expected = [[[0, 0, 0], [4, 5, 6]], [[9, 2, 3], [4, 9, 6]], [[1] * 3, [4] * 3]]
    for results in (run_eager(work, [X]), Built(work, [X]).run()):
        assert [x.tolist() for x in results] == [*expected, [2, 2, 3, 4, 5, 5]]


def test_an_overwritten_saved_tensor_is_an_error():
    x = leaf([1, 2])
    h = x * 1
    needs, does_not = h * h, h + 1
    h[:1].scale_(2)
    does_not.backward(retain_graph=True)
    with pytest.raises(RuntimeError, match="multiply needs an argument.*inplace"):
        needs.backward()


def test_a_trained_leaf_is_written_only_under_no_grad():
    x = leaf([1, 2])
    with pytest.raises(ValueError, match="test_aliasing.py:.*leaf"):
        x[0] = 3
    with paddle.no_grad():
        x[0] = 3
    assert (x.tolist(), x.is_leaf, x.inplace_version) == ([3, 2], True, 1)


def test_a_result_of_another_shape_is_refused():
    with pytest.raises(ValueError, match=r"\[2, 2\] cannot be written to a tensor of shape \[2\]"):
        paddle.ones([2]).add_(paddle.ones([2, 2]))


def test_silu_in_place_keeps_its_gradient():
    x = paddle.to_tensor([0.0, 20.0], stop_gradient=False)
    for _ in range(2):  # the second call takes no shortcut past the write
        y = x - paddle.to_tensor([0.0, 60.0])
        assert paddle.nn.Silu(inplace=True)(y) is y
        y.sum().backward()
    assert y.tolist() + x.grad.tolist() == pytest.approx([0, 0, 1, 0])


def test_a_view_with_another_dtype_shares_the_bytes():
    def flip_a_sign(x):
        x = x + 0
        x[1].view("uint8")[7::16] |= 0x80
        return [x, x.view("int64")]

    expected = X * [[1, 1, 1], [-1, 1, -1]]
    compiled = paddle.jit.to_static(flip_a_sign)
    runs = run_eager(flip_a_sign, [X]), run_eager(compiled, [X]), Built(flip_a_sign, [X]).run()
    for values, bits in runs:
        assert_close(values, expected)
        assert_close(bits, expected.view("int64"))

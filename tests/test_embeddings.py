"""`Embedding`, its sparse gradients, and the optimizers that spare the rows that were not read."""

import numpy as np
import pytest
from helpers import assert_close

import oarlock as paddle
from oarlock import nn
from oarlock._eager.rows import in_parts
from oarlock.nn.initializer import Assign

TABLE = np.linspace(-1, 2, 10, dtype=np.float32).reshape(5, 2)
BATCHES = np.array([[1, 0, 1], [3, 1, 4], [3, 3, 0]])


def table(**settings):
    return nn.Embedding(5, 2, weight_attr=Assign(TABLE), **settings)


def loss_of(layer, ids):
    """Row 4 is read, but its gradient is zero."""
    return (layer(ids) * (ids != 4).cast("float32").unsqueeze(1)).square().sum()


def adam_in_numpy(lazy):
    """As in Paddle, a sparse step corrects the bias for the step after it."""
    weight, mean, square = TABLE.astype(np.float64), np.zeros((5, 2)), np.zeros((5, 2))
    for time, ids in enumerate(BATCHES, 2):
        gradient = 2 * weight * np.bincount(ids[ids != 4], minlength=5)[:, None]
        rows = np.unique(ids) if lazy else np.arange(5)
        mean[rows] += 0.1 * (gradient - mean)[rows]
        square[rows] += 0.001 * (gradient**2 - square)[rows]
        step = mean / (1 - 0.9**time) / (np.sqrt(square / (1 - 0.999**time)) + 1e-8)
        weight[rows] -= 0.1 * step[rows]
    return weight.astype(np.float32)


@pytest.mark.parametrize(
    ("lazy", "peeks", "device"),
    [(True, False, "cpu"), (True, False, "gpu"), (True, True, "cpu"), (False, False, "cpu")],
    indirect=["device"],
)
def test_sparse_adam(lazy, peeks, device):
    layer = table(sparse=True)
    adam = paddle.optimizer.Adam(0.1, parameters=layer.parameters(), lazy_mode=lazy)
    for ids in BATCHES:
        loss_of(layer, paddle.to_tensor(ids)).backward()
        assert not peeks or layer.weight.grad.shape == [5, 2]
        adam.step()
        adam.clear_grad()
    assert_close(layer.weight.numpy(), adam_in_numpy(lazy), 1e-4)


def test_lazy_adam_in_a_program(program):
    layer, executor = table(sparse=True), paddle.static.Executor()
    loss = loss_of(layer, paddle.static.data("ids", [-1], "int64"))
    paddle.optimizer.Adam(0.1, lazy_mode=True).minimize(loss)
    executor.run(paddle.static.default_startup_program())
    for ids in BATCHES:
        executor.run(program, {"ids": ids})
    weight = np.array(paddle.static.global_scope().find_var(layer.weight.name).get_tensor())
    assert_close(weight, adam_in_numpy(True), 1e-4)


def test_sparse_gradients_accumulate_and_clip_as_dense_ones_do():
    def trained(sparse):
        layer, clip = table(sparse=sparse, padding_idx=-2), nn.ClipGradByGlobalNorm(1.0)
        first, second, third = map(paddle.to_tensor, BATCHES)
        (loss_of(layer, first) + loss_of(layer, second)).backward()
        loss_of(layer, third).backward()
        paddle.optimizer.SGD(0.5, layer.parameters(), grad_clip=clip).step()
        return layer.weight.numpy()

    assert_close(trained(True), trained(False))
    assert trained(True)[3].tolist() == [0, 0]


def test_a_lazy_step_never_makes_a_whole_table_of_the_gradient():
    layer = table(sparse=True)
    loss_of(layer, paddle.to_tensor(BATCHES[0])).backward()
    paddle.optimizer.Adam(0.1, parameters=layer.parameters(), lazy_mode=True).step()
    assert in_parts(layer.weight.grad)


def test_max_norm_shrinks_the_rows_that_are_read():
    layer, expected = table(max_norm=1.0), TABLE.copy()
    expected[[0, 4]] /= np.linalg.norm(TABLE[[0, 4]], axis=1, keepdims=True)
    assert_close(layer(paddle.to_tensor([0, 1, 4])).numpy(), expected[[0, 1, 4]])
    assert_close(layer.weight.numpy(), expected)


def test_a_gradient_can_be_scaled_by_frequency():
    layer = table(scale_grad_by_freq=True)
    layer(paddle.to_tensor([1, 0, 1])).backward()
    assert layer.weight.grad.numpy()[:, 0].tolist() == [1, 1, 0, 0, 0]

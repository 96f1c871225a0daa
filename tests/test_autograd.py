"""Hooks, `PyLayer`, and what the tape keeps."""

import gc

import numpy as np
import pytest

import oarlock as paddle
from oarlock.autograd import PyLayer


def leaf(values):
    return paddle.to_tensor(values, "float64", stop_gradient=False)


def custom(forward, backward):
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Custom", (PyLayer,), methods).apply


def test_a_hook_gets_the_whole_gradient_and_may_replace_it():
    x, seen = leaf([1, 2]), []
    hidden = x * 1
    hidden.retain_grads()
    hidden.register_hook(lambda g: seen.append(g.tolist()))
    doubling = x.register_hook(lambda g: g * 2)
    y = hidden * hidden
    y.backward(retain_graph=True)
    assert (seen, hidden.grad.tolist(), x.grad.tolist()) == ([[2, 4]], [2, 4], [4, 8])
    assert doubling.remove() and not doubling.remove()
    y.backward()
    assert x.grad.tolist() == [6, 12]
    with pytest.raises(RuntimeError, match="stop_gradient=True"):
        x.detach().register_hook(print)


class Exp(PyLayer):
    @staticmethod
    def forward(ctx, x, factor=1):
        y = (x * factor).exp()
        ctx.save_for_backward(y)
        ctx.factor = factor
        return y

    @staticmethod
    def backward(ctx, dy):
        return dy * ctx.saved_tensor()[0] * ctx.factor


def test_a_py_layer_has_higher_orders(device):
    x = leaf(0)
    y = Exp.apply(x, factor=2)
    for order in (1, 2, 3):
        (y,) = paddle.grad(y, x, create_graph=True)
        assert float(y) == 2**order


@pytest.mark.parametrize("materializes", [True, False])
def test_a_py_layer_with_several_inputs_and_results(materializes):
    def forward(ctx, pair, scale, fixed):
        ctx.set_materialize_grads(materializes)
        ctx.mark_non_differentiable(flat := pair[0] * 1)
        return pair[0] + pair[1], pair[1] * 1, flat, "text"

    def backward(ctx, first, second, flat):
        assert second.tolist() == [0] if materializes else second is None
        return [first, first * 5], None

    x, y = leaf([1]), leaf([2])
    total, _, flat, text = custom(forward, backward)([x, y], 3, paddle.ones([1]))
    total.backward()
    assert (float(x.grad), float(y.grad), flat.stop_gradient, text) == (1, 5, True, "text")


@pytest.mark.parametrize(
    ("backward", "complaint"),
    [
        (lambda ctx, g: (g, None, None), "2 gradients"),
        (lambda ctx, g: (g, g), "None at position 1"),
        (lambda ctx, g: g.sum(), r"shape \[1\] at position 0"),
    ],
)
def test_a_py_layers_gradients_are_checked(backward, complaint):
    y = custom(lambda ctx, a, b: a * b, backward)(leaf([1]), leaf([1]).detach())
    with pytest.raises(ValueError, match=f"Custom: backward must return {complaint}"):
        y.backward()


def test_a_py_layer_notices_a_write_to_what_it_saved():
    y = Exp.apply(leaf([1]))
    y.scale_(2)
    with pytest.raises(RuntimeError, match="Exp needs a saved tensor"):
        y.backward()


def test_saved_tensors_hooks():
    x, packed = leaf([3]), []
    hooks = (lambda t: packed.append(t.numpy()) or len(packed) - 1), lambda k: leaf(packed[k])
    with paddle.autograd.saved_tensors_hooks(*hooks):
        y = x * x
    packed[0][:] = 10
    y.backward()
    assert float(x.grad) == 13


def test_jacobians_and_hessians():
    x, unused, batch = leaf([1, 2]), leaf([3]), leaf([[1, 2], [3, 4]])
    by_x, by_unused = paddle.autograd.jacobian(x * x[0], (x, unused))
    assert (by_x.shape, by_x[:].tolist()) == ([2, 2], [[2, 0], [2, 1]])
    assert (by_unused + 1).tolist() == [[1], [1]]
    assert paddle.grad(by_x[1, 1], x)[0].tolist() == [1, 0]
    second = paddle.autograd.hessian((batch * batch * batch).sum(1), batch, batch_axis=0)
    assert second[1].tolist() == [[18, 0], [0, 24]]
    with pytest.raises(ValueError, match=r"one number for each case, but has the shape \[2\]"):
        paddle.autograd.hessian(x * x, x)


def test_to_passes_the_gradient_back(gpu):
    x = paddle.to_tensor([1.0], place="cpu", stop_gradient=False)
    y = x.to("gpu", "float64")
    assert (y.place, y.dtype, x.to("cpu") is x) == (gpu, paddle.float64, True)
    (y.to(x) * 3).backward()
    assert (float(x.grad), x.grad.place) == (3, x.place)


def test_an_optimizers_step_leaves_the_tape_the_old_weights():
    layer, x = paddle.nn.Linear(1, 1), paddle.ones([1]).requires_grad_()
    layer.weight.set_value([[2.0]])
    y, optimizer = layer(x), paddle.optimizer.SGD(1.0, layer.parameters())
    y.backward(retain_graph=True)
    optimizer.step()
    y.backward()
    address = layer.weight.data_ptr()
    optimizer.step()
    assert (float(x.grad), layer.weight.data_ptr()) == (4, address)


def test_training_keeps_no_objects_and_makes_no_cycles():
    layer, x = paddle.nn.Linear(2, 1), paddle.ones([3, 2])
    optimizer = paddle.optimizer.SGD(1e-4, layer.parameters())

    def train(steps):
        for step in range(steps):
            Exp.apply(layer(x[: 2 + step % 2]) * (1 / (step + 1))).mean().backward()
            optimizer.step()
            optimizer.clear_grad()
        return len(gc.get_objects())

    train(4)
    gc.collect()
    gc.disable()
    try:
        assert -train(4) + train(500) < 50
    finally:
        gc.enable()


def test_a_dump_of_the_graph_is_refused():
    x = paddle.to_tensor(1.0, stop_gradient=False)
    x.backward(dump_backward_graph_path=None)
    assert x.grad.item() == 1
    for walk in (x.backward, lambda **path: paddle.grad(x, x, **path)):
        with pytest.raises(NotImplementedError, match="dump_backward_graph_path"):
            walk(dump_backward_graph_path="graph")


@pytest.mark.parametrize("size", [abs, lambda x: x.copysign(1.0), lambda x: abs(x * (0.6 + 0.8j))])
def test_the_root_of_a_size_has_no_slope_at_zero(size):
    x = paddle.to_tensor([0.0, -4.0, 1.0, np.nan], stop_gradient=False)
    size(x).sqrt().sum().backward()
    np.testing.assert_allclose(x.grad.numpy(), [0, -0.25, 0.5, np.nan], rtol=1e-6)

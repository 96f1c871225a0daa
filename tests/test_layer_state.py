"""What a Layer holds and does besides `forward`: buffers, hooks, containers and conversions."""

import numpy as np
import pytest
from helpers import assert_close
from scipy.stats import truncnorm

import oarlock as paddle
from oarlock import nn
from oarlock.nn import initializer

X = np.linspace(-1, 2, 6, dtype=np.float32).reshape(2, 3)


class Counting(nn.Layer):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(3, 2)
        self.register_buffer("count", paddle.to_tensor([1]))
        self.register_buffer("mean", paddle.to_tensor([0.5]))
        self.register_buffer("scratch", paddle.to_tensor([2.0]), persistable=False)


def test_parameters_have_paddles_names():
    with paddle.utils.unique_name.guard():
        layers = nn.Linear(1, 1), nn.Embedding(2, 2), nn.Linear(1, 1, "shared"), nn.LayerNorm(2)
    assert [x.name for layer in layers for x in layer.parameters()] == [
        "linear_0.w_0", "linear_0.b_0", "embedding_0.w_0", "shared", "linear_1.b_0",
        "layer_norm_0.w_0", "layer_norm_0.b_0",
    ]  # fmt: skip


def test_only_persistable_buffers_are_state():
    layer = Counting()
    layer.loose = paddle.to_tensor(1.0)
    assert [name for name, _ in layer.named_buffers()] == ["count", "mean", "scratch", "loose"]
    assert list(layer.state_dict()) == ["count", "mean", "linear.weight", "linear.bias"]
    layer.count = paddle.to_tensor([7])
    assert layer.state_dict()["count"].item() == 7


def test_a_parameter_cannot_become_a_tensor():
    with pytest.raises(TypeError, match="'weight' is a parameter.*use set_value"):
        nn.Linear(1, 1).weight = paddle.to_tensor([[1.0]])


def test_state_can_be_keyed_by_generated_names():
    layer = nn.Linear(3, 2)
    missing, _ = layer.set_state_dict({layer.weight.name: X.T}, use_structured_name=False)
    assert missing == [layer.bias.name]
    assert_close(layer.weight.numpy(), X.T)
    with pytest.raises(RuntimeError, match=r"\['bias'\] are missing"):
        layer.load_state_dict({"weight": X.T})


def test_a_conversion_keeps_the_objects_and_the_integers():
    layer = Counting()
    weight, before = layer.linear.weight, layer.linear.weight.numpy()
    assert layer.to(dtype="float64").linear.weight is weight
    assert_close(weight.numpy(), before.astype(np.float64))
    assert [x.dtype for x in layer.buffers()] == [paddle.int64, paddle.float64, paddle.float64]
    assert all(x.place.is_gpu_place() for x in layer.to("gpu").state_dict().values())


def test_apply_visits_children_first():
    seen = []
    nn.Sequential(nn.ReLU(), nn.Sequential(nn.Tanh())).apply(lambda x: seen.append(type(x)))
    assert seen == [nn.ReLU, nn.Tanh, nn.Sequential, nn.Sequential]


def test_hooks_replace_inputs_and_outputs_until_they_are_removed():
    layer = nn.Identity()
    before = layer.register_forward_pre_hook(lambda _, inputs: inputs[0] + "a")
    layer.register_forward_pre_hook(lambda _, inputs: inputs[0] + "b", prepend=True)
    after = layer.register_forward_post_hook(lambda _, inputs, output: output + inputs[0])
    assert layer("x") == "xbaxba"
    before.remove(), after.remove()
    assert layer("x") == "xb"


def test_a_hook_can_ask_to_run_after_an_error():
    layer, seen = nn.Layer(), []
    layer.register_forward_post_hook(lambda *_: seen.append("plain"))
    layer.register_forward_post_hook(lambda *_: seen.append("always"), always_call=True)
    with pytest.raises(NotImplementedError, match="must define forward"):
        layer()
    assert seen == ["always"]


def test_a_list_of_layers_is_renumbered():
    a, b, c = (nn.Linear(1, 1, bias_attr=False) for _ in range(3))
    layers = nn.LayerList([a, b])
    layers.insert(1, c)
    del layers[0]
    assert (list(layers), list(layers.state_dict())) == ([c, b], ["0.weight", "1.weight"])
    with pytest.raises(IndexError, match="index 2 is out of range for 2 items"):
        layers[2]


def test_containers_register_what_they_hold():
    model = nn.Layer()
    model.heads = nn.LayerDict({"left": nn.Linear(1, 1, bias_attr=False)})
    model.gains = nn.ParameterList([nn.Parameter(paddle.to_tensor([2.0]))])
    model.named = nn.ParameterDict({"shift": model.create_parameter([1])})
    assert list(model.state_dict()) == ["heads.left.weight", "gains.0", "named.shift"]
    assert not any(x.stop_gradient for x in model.parameters())


def test_a_loss_layer_holds_its_settings():
    layer = nn.SmoothL1Loss("sum", delta=0.5)
    layer.reduction = "none"
    assert layer(paddle.to_tensor([3.0]), label=paddle.to_tensor([1.0])).tolist() == [0.875]


def made(made, *shape):
    paddle.seed(0)
    return paddle.create_parameter(shape, "float64", default_initializer=made).numpy()


@pytest.mark.parametrize(
    ("initializer", "mean", "deviation"),
    [
        (initializer.KaimingNormal(), 0, np.sqrt(2 / 100)),
        (initializer.KaimingUniform(None, 1.0, "leaky_relu", "fan_out"), 0, np.sqrt(1 / 300)),
        (
            initializer.TruncatedNormal(1, 2, 0, 7),
            *(f(-0.5, 3, 1, 2) for f in (truncnorm.mean, truncnorm.std)),
        ),
    ],
)
def test_random_initializers(initializer, mean, deviation):
    values = made(initializer, 100, 300)
    margin = 4 * deviation / np.sqrt(values.size)  # four standard errors
    assert (values.mean(), values.std()) == pytest.approx((mean, deviation), abs=margin)


def test_an_initializer_with_a_seed_always_draws_the_same():
    seeded = [initializer.MSRAInitializer(False, seed=seed) for seed in (3, 3, 4)]
    a, b, c = (paddle.create_parameter([4], "float64", default_initializer=x) for x in seeded)
    assert a.tolist() == b.tolist() != c.tolist()


def test_initializers_with_a_structure():
    wide = made(initializer.Orthogonal(2), 3, 2, 4).reshape(3, 8)
    np.testing.assert_allclose(wide @ wide.T, 4 * np.eye(3), atol=1e-12)
    assert np.argwhere(made(initializer.Dirac(2), 2, 2, 3)).tolist() == [[0, 0, 1], [1, 0, 1]]
    assert nn.init.eye_(paddle.to_tensor(X)).tolist() == np.eye(2, 3).tolist()


def test_a_global_initializer_yields_to_an_attr():
    initializer.set_global_initializer(initializer.Constant(3))
    try:
        layers = nn.Linear(1, 1), nn.Linear(1, 1, initializer.Constant(4))
    finally:
        initializer.set_global_initializer(None)
    assert [(x.weight.item(), x.bias.item()) for x in layers] == [(3, 0), (4, 0)]


def test_parameters_go_through_a_vector():
    source, target = nn.Linear(3, 2), nn.Linear(3, 2)
    vector = nn.utils.parameters_to_vector(source.parameters())
    nn.utils.vector_to_parameters(vector, target.parameters())
    assert target.weight.tolist() == source.weight.tolist()
    with pytest.raises(ValueError, match=r"needs 6 elements.*float32\[8\]"):
        nn.utils.vector_to_parameters(vector, [target.weight])


def test_weight_norm_trains_a_length_and_a_direction():
    layer = nn.utils.weight_norm(nn.Linear(2, 3, initializer.Assign(X)), dim=1)
    assert_close(layer.weight_g.numpy(), np.linalg.norm(X, axis=0))
    layer.weight_g.set_value(np.ones(3, np.float32))
    layer(paddle.to_tensor([[1.0, 0]])).backward()
    unit = X / np.linalg.norm(X, axis=0)
    assert_close(layer.weight_g.grad.numpy(), unit[0])
    assert_close(nn.utils.remove_weight_norm(layer).state_dict()["weight"].numpy(), unit)


def test_spectral_norm_finds_the_greatest_singular_value():
    layer = nn.utils.spectral_norm(nn.Linear(2, 3, initializer.Assign(X)), n_power_iterations=20)
    layer(paddle.to_tensor([[1.0, 0]]))
    assert_close(layer.weight.numpy(), X / np.linalg.norm(X, 2))


def test_spectral_norm_has_the_gradient_of_the_exact_quotient():
    w, seed = np.array([[3.0, 1, 0], [1, -1, 0.5]]), np.array([[1.0, 2, 3], [-1, 0, 2]])
    left, (sigma, _), right = np.linalg.svd(w, full_matrices=False)
    x = paddle.to_tensor(w, "float32", stop_gradient=False)
    nn.SpectralNorm([2, 3], power_iters=10)(x).backward(paddle.to_tensor(seed, "float32"))
    slope = (seed - (seed * w).sum() / sigma * np.outer(left[:, 0], right[0])) / sigma
    np.testing.assert_allclose(x.grad.numpy(), slope, atol=1e-4)


def test_weight_norm_in_a_program_starts_from_the_weight():
    paddle.enable_static()
    main, startup = paddle.static.Program(), paddle.static.Program()
    with paddle.static.program_guard(main, startup):
        layer = nn.utils.weight_norm(nn.Linear(2, 3, initializer.Assign(X)))
        y = nn.LeakyReLU(1.0, True)(layer(paddle.eye(2)))
        y.persistable = True
    executor = paddle.static.Executor()
    executor.run(startup)
    assert_close(executor.run(main, fetch_list=[y])[0], X)


def test_settings_and_members_go_by_paddles_names():
    pool, softmax = nn.AvgPool2D(2), nn.Softmax(1)
    pool.ksize, softmax._axis = 3, 0
    layers = nn.LayerList().append(sublayer=pool).extend(sublayers=[softmax])
    assert (layers[0].kernel_size, layers[1].axis) == (3, 0)
    pool.register_buffer("spare", pool.create_tensor("spare", dtype="int32"), persistable=False)
    assert (list(layers.state_dict()), list(layers.to_static_state_dict())) == ([], ["0.spare"])


def test_the_name_of_a_sync_batch_norm_does_not_freeze_its_statistics():
    layer = paddle.nn.SyncBatchNorm(1, 0.5, 1e-5, None, None, "NCHW", "sync")
    layer(paddle.ones([2, 1, 1, 1]))
    assert layer._mean.tolist() == [0.5]

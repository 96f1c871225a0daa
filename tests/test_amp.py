"""Mixed precision. Most dtypes are read off a Program, which compiles nothing."""

import threading

import numpy as np
import pytest

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock import amp, nn

HALF, SINGLE = paddle.float16, paddle.float32


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "hsshs"),
        ({"level": "O2"}, "hhshs"),
        ({"level": "O2", "use_promote": False}, "hhhhh"),
        ({"level": "OD"}, "hssss"),
        ({"level": "O0"}, "shshs"),
        ({"enable": False}, "shshs"),
        ({"custom_black_list": ["matmul_v2"], "custom_white_list": {"reduce_sum"}}, "shshs"),
        ({"custom_white_list": ["elementwise_add", "tanh"]}, "hshhh"),
    ],
)
def test_the_lists_and_the_level_decide(options, expected, gpu, program):
    single, half = (paddle.static.data(x, [2, 2], x) for x in ("float32", "float16"))
    with amp.auto_cast(**options):
        found = single @ single, half.sum(), half + single, F.relu(half), paddle.tanh(x=single)
        assert (single.cast("float64") @ single.cast("float64")).dtype is paddle.float64
        assert single.reshape([4]).dtype is SINGLE
    assert [x.dtype for x in found] == [{"h": HALF, "s": SINGLE}[x] for x in expected]
    assert (single @ single).dtype is SINGLE


def test_a_norm_keeps_its_weights(gpu, program):
    x, norm = paddle.static.data("x", [2, 2], "bfloat16"), nn.BatchNorm1D(2)
    with amp.auto_cast(dtype="bfloat16"):
        assert norm(x).dtype is paddle.bfloat16
    assert "cast" not in str(program)


def test_the_state_is_the_threads_own_and_nests(gpu):
    seen = []
    with amp.auto_cast(dtype=paddle.bfloat16):
        with amp.auto_cast(False):
            assert not amp.is_autocast_enabled()
        other = threading.Thread(target=lambda: seen.append(amp.is_autocast_enabled()))
        other.start()
        other.join()
        assert (paddle.is_autocast_enabled(), amp.get_autocast_dtype()) == (True, "bfloat16")
    assert seen == [amp.is_autocast_enabled()] == [False]


def test_nothing_changes_on_the_cpu():
    layer, x = nn.Linear(2, 2), paddle.ones([2, 2])
    with pytest.warns(UserWarning, match="no effect"):
        scaler = amp.GradScaler()
    with amp.auto_cast(level="O2"):
        y = amp.decorate(layer, level="O2")(x)
    assert y.dtype is SINGLE and scaler.scale(y) is y and not amp.is_float16_supported()


@pytest.mark.parametrize(
    "options",
    [
        {"level": "O3"},
        {"dtype": "float32"},
        {"custom_white_list": ["a"], "custom_black_list": ["a"]},
    ],
)
def test_bad_settings(options):
    with pytest.raises(ValueError, match="test_amp.py"), amp.auto_cast(**options):
        pass


def ones_layer():
    return nn.Linear(1, 1, nn.initializer.Constant(1.0), bias_attr=False)


@pytest.mark.parametrize("wrap", [lambda f: f, paddle.jit.to_static], ids=["dygraph", "to_static"])
def test_an_overflow_skips_the_step_and_lowers_the_scale(wrap, gpu):
    layer, x = ones_layer(), paddle.to_tensor([[2.0]])
    optimizer = paddle.optimizer.SGD(0.125, layer.parameters())
    scaler, forward, seen = amp.GradScaler(True, 2.0**15, incr_every_n_steps=2), wrap(layer), []
    for _ in range(3):
        with amp.auto_cast():
            y = forward(x)
        scaler.scale(y).backward()
        scaler.step(optimizer)
        scaler.update()
        layer.weight.clear_gradient(False)
        seen.append((layer.weight.item(), scaler.state_dict()["scale"].item()))
    assert (y.dtype, layer.weight.dtype) == (HALF, SINGLE)
    assert seen == [(1, 2**14), (0.75, 2**14), (0.5, 2**15)]


def test_a_model_at_o2_keeps_steps_too_small_for_float16(gpu, tmp_path):
    def prepared():
        model = paddle.Model(ones_layer())
        optimizer = paddle.optimizer.SGD(2.0**-13, model.parameters())
        model.prepare(optimizer, lambda y: y, amp_configs={"level": "O2", "init_loss_scaling": 8})
        return model

    model, again = prepared(), prepared()
    for _ in range(8):
        model.train_batch(np.ones((1, 1), np.float32))
    model.save(str(tmp_path / "m"))
    again.load(str(tmp_path / "m"))
    assert (again.network.weight.dtype, again.network.weight.item()) == (HALF, 1 - 2.0**-10)
    assert again._precision.scaler.state_dict()["incr_count"] == 8


def test_decorate_spares_norms_and_what_is_excluded(gpu):
    layers = nn.Sequential(ones_layer(), nn.LayerNorm(1), ones_layer())
    amp.decorate(layers, level="O2", save_dtype="float32", excluded_layers=layers[2])
    assert [x.weight.dtype for x in layers] == [HALF, SINGLE, SINGLE]
    assert {x.dtype for x in layers.state_dict().values()} == {SINGLE}

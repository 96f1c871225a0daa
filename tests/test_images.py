"""Convolution's schedules, and what the table of operators cannot say about the image functions."""

import numpy as np
import pytest
from helpers import EVERYWHERE, Built, assert_close, assert_matches_interpreter, compiles, targeting
from operators.images import conv2d

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock import nn, static


def tensor(values, dtype="float32"):
    return paddle.to_tensor(np.array(values, dtype), stop_gradient=False)


# The shapes of the input and the weight, and the settings.
GEOMETRIES = {
    "several tiles and stretches": ((2, 31, 5, 9), (150, 31, 3, 3), {"padding": 1}),
    "uneven phases": (
        (2, 4, 9, 8),
        (6, 2, 3, 2),
        {"stride": [2, 3], "padding": [1, 2, 0, 1], "groups": 2},
    ),
    "depthwise and dilated": (
        (2, 3, 9, 19),
        (3, 1, 3, 2),
        {"stride": 2, "dilation": 2, "groups": 3},
    ),
    "a batch in chunks": ((5, 1, 22, 22), (3, 1, 2, 2), {}),
}


def convolved(settings):
    def function(x, w):
        y = F.conv2d(x, w, **settings)
        return [y, *static.gradients((y * y).sum(), [x, w])]

    return function


# Each geometry runs on the GPU, and at one of the CPU's widths.
@pytest.mark.parametrize(
    ("name", "target"),
    [*zip(GEOMETRIES, EVERYWHERE, strict=False), *((x, "gpu") for x in GEOMETRIES)],
)
def test_a_convolution_and_its_gradients(name, target, rng):
    *shapes, settings = GEOMETRIES[name]
    arrays = [rng.standard_normal(shape, np.float32) for shape in shapes]
    with targeting(target):
        assert_matches_interpreter(convolved(settings), arrays)


def test_the_bias_and_the_activation_join_the_product(rng):
    arrays = [rng.normal(size=shape) for shape in ((2, 4, 6, 7), (6, 2, 3, 3), (6,))]
    built = Built(lambda *x: F.relu(F.conv2d(*x, groups=2)), arrays)
    assert built.kernels() == 1
    assert_close(built.run()[0], np.maximum(conv2d(*arrays, groups=2), 0))


def test_other_sizes_and_channels_share_the_code(rng):
    with compiles() as count:
        for size in (6, 9, 0):
            x, w = (
                rng.normal(size=(size, size + 2, 8, size + 8)),
                rng.normal(size=(size + 3, size + 2, 2, 2)),
            )
            y = F.conv2d(paddle.to_tensor(x), paddle.to_tensor(w))
            assert_close(y.numpy(), conv2d(x, w))
    assert count() <= 1


def test_a_transposed_convolution_spreads_no_nan():
    y = F.conv1d_transpose(tensor([[[np.nan, 1, 2]]]), tensor([[[1, 2, 3]]]), stride=2)
    np.testing.assert_array_equal(y.numpy(), [[[np.nan] * 3 + [2, 5, 4, 6]]])


def test_the_first_of_tied_maxima_wins():
    x = tensor([[[3, 3, -np.inf, -np.inf, -np.inf]]])
    y, mask = F.max_pool1d(x, 3, 2, 1, return_mask=True)
    assert (y.tolist(), mask.tolist()) == ([[[3, 3, -np.inf]]], [[[0, 1, 3]]])
    y.backward()
    assert x.grad.tolist() == [[[1, 1, 0, 1, 0]]]


def test_settings_give_paddles_results():
    """The numbers are those of Paddle 3.3.1."""
    line = np.arange(1, 6, dtype="float32").reshape(1, 1, 5)
    calls = [
        (lambda x: F.avg_pool1d(x, 3, 3, 1, exclusive=False, ceil_mode=True), [1, 4, 0]),
        (lambda x: F.avg_pool1d(x, 2, 2, "SAME"), [1.5, 3.5, 5]),
        (lambda x: F.max_pool1d(x, 6, 2), [5]),
        (lambda x: F.pad(x, [-2, 1], value=9), [3, 4, 5, 9]),
        (lambda x: F.pad(x, [6, 0], "circular"), [5, 1, 2, 3, 4, 5, 1, 2, 3, 4, 5]),
        (lambda x: nn.ReplicationPad1D([1, 2])(x), [1, 1, 2, 3, 4, 5, 5, 5]),
        (lambda x: F.interpolate(x[None], scale_factor=[1, 1.5]), [1, 1, 2, 3, 3, 4, 5]),
        (lambda x: F.interpolate(x, [3], mode="linear", align_corners=True), [1, 3, 5]),
        (lambda x: F.interpolate(x, [2], mode="linear", align_mode=1), [1, 3.5]),
        (lambda x: F.interpolate(x[None], [1, 2], mode="bicubic"), [1.66796875, 4.33203125]),
    ]
    results = Built(lambda x: [call(x) for call, _ in calls], [line]).run()
    for result, (_, expected) in zip(results, calls, strict=True):
        assert_close(result.ravel(), np.float32(expected))


def test_interpolate_has_a_second_gradient():
    x = tensor([[[[3]]]])
    (first,) = paddle.grad((F.interpolate(x, scale_factor=2) ** 2).sum(), x, create_graph=True)
    assert (first.item(), paddle.grad(first, x)[0].item()) == (24, 8)


def test_batch_norm_learns_its_statistics_only_in_training():
    norm, x = nn.BatchNorm1D(2, momentum=0.5), tensor([[1, 2], [3, 8]])
    assert_close(norm(x).numpy(), np.float32([[-1, -1], [1, 1]]), 1e-4)
    assert_close(norm.eval()(x)[0].numpy(), np.float32([0, -0.5 / 5**0.5]), 1e-4)
    state = norm.state_dict()
    assert (state["_mean"].tolist(), state["_variance"].tolist()) == ([1, 2.5], [1, 5])
    assert norm._mean.stop_gradient and norm._variance.name.endswith(".w_2")


def test_dropout_draws_anew_and_its_gradient_agrees():
    x, layer = tensor(np.ones((8, 50, 1, 2))), nn.Dropout2D(0.2)
    y = layer(x)
    y.backward()
    first = y.numpy()
    assert set(first.ravel()) == {0, 1.25} and 0.7 < first.mean() / 1.25 < 0.9
    np.testing.assert_array_equal(first[..., 0], first[..., 1])
    np.testing.assert_array_equal(x.grad.numpy(), first)
    assert (layer(x).numpy() != first).any() and layer.eval()(x) is x


@pytest.mark.usefixtures("program")
@pytest.mark.parametrize("late", [False, True], ids=["before minimize", "after minimize"])
def test_a_clone_for_testing_and_a_saved_model_do_not_train(late, tmp_path):
    x = static.data("x", [-1, 2])
    hidden = static.nn.batch_norm(x, momentum=0.5, epsilon=0.0, moving_mean_name="mean")
    y = F.dropout(hidden, 0.25, mode="downscale_in_infer")
    loss, main, executor = y.mean(), static.default_main_program(), static.Executor()
    test = main.clone(for_test=True)
    paddle.optimizer.SGD(0.0).minimize(loss)
    test = main.clone(for_test=True) if late else test
    executor.run(static.default_startup_program())
    executor.run(main, {"x": np.float32([[1, 0], [3, 0.5]])}, [])
    static.save_inference_model(tmp_path / "model", x, y, executor)
    saved, _, fetches = static.load_inference_model(tmp_path / "model", executor)
    feed, expected = {"x": np.float32([[5, 0.125]])}, np.float32([[3, 0]])
    for program, fetch in ((test, y), (test.clone(), y.name), (saved, fetches)):
        assert_close(executor.run(program, feed, fetch)[0], expected)
    assert np.array(static.global_scope().find_var("mean").get_tensor()).tolist() == [1, 0.125]


def test_a_scale_factor_can_be_fed(rng):
    image = rng.standard_normal((1, 1, 3, 4), np.float32)

    def resized(x, factors):
        return [F.interpolate(x, None, f, "bilinear") for f in (factors, [1.25, 1.75])]

    built = Built(resized, [image, np.float32([1.25, 1.75])])
    assert_close(*built.run())
    with pytest.raises(ValueError, match="scale_factor must be positive"):
        built.run(image, np.float32([1, -1]))


@pytest.mark.usefixtures("program")
def test_static_layers_have_paddles_parameters():
    with paddle.utils.unique_name.guard():
        x = static.nn.conv2d(static.data("x", [-1, 4, 6, 6]), 6, 3, groups=2, act="relu")
        x = static.nn.conv2d_transpose(x, 2, output_size=9, stride=2, bias_attr=False)
        x = static.nn.prelu(
            static.nn.layer_norm(static.nn.layer_norm(x, shift=False), False), "channel"
        )
        assert static.nn.fc([x, x], 5, 2).shape == [-1, 2, 5]
    assert {x.name: x.shape for x in static.default_main_program().all_parameters()} == {
        "conv2d_0.w_0": [6, 2, 3, 3], "conv2d_0.b_0": [6], "conv2d_transpose_0.w_0": [6, 2, 3, 3],
        "layer_norm_0.w_0": [162], "layer_norm_1.b_0": [162], "prelu_0.w_0": [1, 2, 1, 1],
        "fc_0.w_0": [81, 5], "fc_0.w_1": [81, 5], "fc_0.b_0": [5],
    }  # fmt: skip


@pytest.mark.usefixtures("program")
def test_a_model_is_saved_as_paddles_ops(tmp_path, rng):
    x, executor, prefix = static.data("x", [-1, 2, 4, 4]), static.Executor(), tmp_path / "model"
    x.stop_gradient = False
    layers = {
        "pad3d": nn.Pad2D(1, "reflect"),
        "conv2d": nn.Conv2D(2, 2, 1),
        "pool2d": nn.MaxPool2D(2),
        "group_norm": nn.GroupNorm(1, 2),
        "conv2d_transpose": nn.Conv2DTranspose(2, 2, 2, 2),
        "nearest_interp": nn.Upsample(scale_factor=2),
    }
    line = nn.Conv1D(2, 2, 2)(x[:, :, 0])
    fetches = [nn.Sequential(*layers.values())(x), *static.gradients((line * line).sum(), x)]
    executor.run(static.default_startup_program())
    static.save_inference_model(prefix, x, fetches, executor)
    text = prefix.with_suffix(".json").read_text()
    assert all(f'"1.{op}"' in text for op in layers)
    saved, _, results = static.load_inference_model(prefix, executor)
    feed = {"x": rng.standard_normal((3, 2, 4, 4), np.float32)}
    expected = executor.run(feed=feed, fetch_list=fetches)
    for got, wanted in zip(executor.run(saved, feed, results), expected, strict=True):
        assert_close(got, wanted)


@pytest.mark.usefixtures("program")
def test_a_clone_for_testing_reaches_into_branches_and_loops():
    x, norm = static.data("x", [2, 1]), nn.BatchNorm1D(1, epsilon=0.0)

    def turn(count, y):
        return count + 1, static.nn.cond(count > 0, lambda: F.dropout(norm(y) * 2), lambda: norm(y))

    _, y = static.nn.while_loop(lambda count, _: count < 3, turn, [paddle.zeros([], "int64"), x])
    test, executor = static.default_main_program().clone(for_test=True), static.Executor()
    executor.run(static.default_startup_program())
    for _ in range(2):
        assert executor.run(test, {"x": np.float32([[1], [3]])}, [y])[0].tolist() == [[4], [12]]

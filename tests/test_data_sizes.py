"""What is done with a tensor whose size depends on the data, and may be 0 or 1."""

import numpy as np
import pytest
from helpers import Built, assert_close, compiles, run_eager

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock import runtime, static


def kept_rows(x):
    return x[x[:, 0] > 0]


def with_rows(count, rng):
    x = rng.uniform(1, 2, (5, 3))
    x[count:, 0] *= -1
    return x


def asking(x):
    """Each of these asks about a size, where it can."""
    y, zeros = kept_rows(x), paddle.zeros([3], "float64")
    return [
        y.roll(2, 0),
        y.reshape([0, 3]),
        y.median(0),
        (y * 9).cast("int64").median(),
        y.quantile(0.3, 0),
        y.equal_all(x[:1]),
        F.batch_norm(y, zeros, zeros + 1, training=True),
        (y > 1.5).cast("int32").unique(axis=1),
    ]


def bounded(x):
    k = (x[:, 0] > 0).sum() * 2 - 1  # -1, 1 or 7
    return [
        x[k:],
        x[: -k - 1],
        x[::k],
        F.pad(x, [k, 0, 0, 0]),
        paddle.arange(0, k / 2, 0.75, "float32"),
    ]


@pytest.mark.parametrize("function", [asking, bounded])
def test_a_program_takes_any_number_of_rows_as_dygraph_does(function, rng):
    built = Built(function, [with_rows(0, rng)])
    for count in (0, 1, 4):
        x = with_rows(count, rng)
        for actual, expected in zip(built.run(x), run_eager(function, [x]), strict=True):
            assert_close(actual, expected)


def test_an_axis_that_depends_on_data_is_not_squeezed():
    built = Built(lambda x: x.nonzero().squeeze(), [np.array([0, 1])])
    assert built.run()[0].tolist() == [1]


def test_distinct_elements_have_no_gradient():
    x = paddle.to_tensor([2.0, 2, 1], stop_gradient=False)
    assert x.unique().stop_gradient and x.unique_consecutive().stop_gradient


def test_no_row_is_an_error_only_where_one_is_needed(device, rng):
    built = Built(lambda x: kept_rows(x)[0], [with_rows(1, rng)])
    assert_close(built.run()[0], built.feed["x0"][0])
    with pytest.raises(IndexError, match=r"sizes.py:\d+: getitem: index 0 .* axis of size 0"):
        built.run(with_rows(0, rng))


def test_two_gradients_of_a_selection_compile_once(device, rng):
    def gradients(x):
        (first,) = paddle.grad((kept_rows(x) ** 3).sum(), x, create_graph=True)
        return first, paddle.grad(first.sum(), x)[0]

    run_eager(gradients, [with_rows(2, rng)])
    with compiles() as count:
        for rows in (0, 1, 4):
            x = with_rows(rows, rng)
            for actual, slope in zip(run_eager(gradients, [x]), (3 * x * x, 6 * x), strict=True):
                assert_close(actual, np.where(x[:, :1] > 0, slope, 0))
        assert count() == 0


@pytest.mark.parametrize("target", ["host", "sm_80"])
def test_in_an_artifact(target, tmp_path, rng):
    def function(x):
        y = kept_rows(x)
        return [y, static.gradients((y * y).sum(), x)[0], x.cast("int32").unique()]

    built, file = Built(function, [np.ones((1, 1))], symbolic=True), tmp_path / "model.oar"
    feeds = [built.program.var("x0")]
    paddle.compile_artifact(file, feeds, built.fetches, program=built.program, targets=[target])
    model = runtime.load(file)
    assert file.read_bytes()[8] == 2  # the format's version
    for x in (with_rows(0, rng), with_rows(3, rng), np.ones((0, 2))):
        kept = x[:, :1] > 0
        expected = [x[kept[:, 0]], np.where(kept, 2 * x, 0), np.unique(x.astype("int32"))]
        for actual, wanted in zip(model(x0=x), expected, strict=True):
            assert_close(actual, wanted)

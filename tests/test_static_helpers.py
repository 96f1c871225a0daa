"""Python inside a Program, users' gradients, and the smaller parts of `paddle.static`."""

import numpy as np
import pytest

import oarlock as paddle
from oarlock import static
from oarlock.nn.initializer import Constant
from oarlock.static.nn.control_flow import Assert

X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture
def x(program):
    x = static.data("x", [-1, 3])
    x.stop_gradient = False
    return x


def run(*fetches, feed=X):
    return [y.tolist() for y in static.Executor().run(None, {"x": feed}, fetches)]


def start():
    static.Executor().run(static.default_startup_program())


def test_py_func_has_sizes_and_a_gradient_of_its_own(x, program, tmp_path):
    out = program.current_block().create_var("out", [-1], "float32")
    static.py_func(lambda a: a[a > 2], x, out, lambda a, g: (a > 2) * g.sum(), out)
    (slope,) = static.gradients(out, x)
    assert run("out", slope) == [[3, 4, 5], [[0, 0, 0], [3, 3, 3]]]
    assert run("out", slope, feed=X[:1]) == [[], [[0, 0, 0]]]
    with pytest.raises(NotImplementedError, match="depend on py_func"):
        static.save_inference_model(str(tmp_path / "m"), x, out, static.Executor())
    with pytest.raises(NotImplementedError, match="depend on py_func"):
        paddle.compile_artifact(str(tmp_path / "m.oar"), [x], [out])


def test_py_func_checks_what_comes_back(x, program):
    static.py_func(lambda a: a.astype(float), x, program.create_var(shape=[-1, 3]))
    with pytest.raises(
        ValueError, match=r"helpers.py.*must return float32\[-1, 3\], but gave float64"
    ):
        run()


def test_print_and_assert_run_in_order_whatever_is_fetched(x, program, capsys):
    y = static.Print(x, 1, "first", 2, print_tensor_name=False)
    static.nn.while_loop(
        lambda k: k < 2, lambda k: static.Print(k, message="turn") + 1, [paddle.zeros([], "int64")]
    )
    Assert(x.sum() > 0, [x], 1)
    (slope,) = static.gradients(y * 3, x)
    assert run(slope) == [[[3] * 3] * 2]
    data = [line[10:] for line in capsys.readouterr().out.splitlines() if "data" in line]
    data.remove("[3.000000 3.000000]")
    assert data == ["[0.000000 1.000000]", "[0]", "[1]"]
    with pytest.raises(ValueError, match=r"(?s)helpers.py.*is false.*data: \[-0.000000\]"):
        run(slope, feed=-X)
    assert "first" not in capsys.readouterr().out and not program.state_dict()


def test_print_and_assert_in_dygraph(capsys):
    x = paddle.to_tensor([1.5], stop_gradient=False)
    static.Print(x).backward()
    assert capsys.readouterr().out.count("data: [1.") == 2
    with pytest.raises(ValueError, match="is false"):
        Assert(paddle.to_tensor(False))


def test_static_pylayer_reads_its_outside(x):
    y = static.nn.static_pylayer(lambda a: a * a, [x], lambda g: g * g + x)
    assert run(y, *static.gradients(y * 2, x)) == [(X * X).tolist(), (X + 4).tolist()]
    with pytest.raises(ValueError, match="must return 1 gradients"):
        static.nn.static_pylayer(lambda a: a, [x], lambda g: (g, g))


def test_weight_norm_and_its_moving_average(x, program):
    attr = static.WeightNormParamAttr(1, "w", Constant(2.0), do_model_average=True)
    y, average = static.nn.fc(x[:, :1], 1, weight_attr=attr), static.ExponentialMovingAverage(0.5)
    paddle.optimizer.SGD(0.25, [program.var("w_g")]).minimize(y.sum())
    average.update()
    start()
    assert [run(y)[0][1] for _ in range(2)] == [[6], [3.75]]  # which leaves 1.25, and then 0.5

    def length():
        return np.array(static.global_scope().find_var("w_g")).item()

    with average.apply(static.Executor()):
        assert length() == (1.25 / 4 + 0.5 / 2) / 0.75
    assert length() == 0.5


def test_a_model_goes_through_bytes(x, tmp_path):
    y, executor = static.nn.fc(x, 1, weight_attr=Constant(1.0)), static.Executor()
    start()
    static.save_to_file(tmp_path / "m", static.serialize_program([x], [y]))
    weights = static.serialize_persistables([x], [y], executor)
    with static.scope_guard(static.Scope()):
        loaded = static.deserialize_program(static.load_from_file(tmp_path / "m"))
        static.deserialize_persistables(loaded, weights, executor)
        assert executor.run(loaded, {"x": X}, loaded.list_vars()[-1])[0].tolist() == [[3], [12]]
    spare = static.nn.fc(y, 1)
    pruned = static.normalize_program(static.default_main_program(), [x], [y])
    assert len(pruned.all_parameters()) == 2 and not pruned.has_var(spare.name)


def test_auc_adds_up_its_batches(x):
    whole, latest, _ = static.auc(x / 8, paddle.to_tensor([[0], [1]]), num_thresholds=7)
    start()
    assert [run(whole, latest), run(whole, latest, feed=X[::-1])] == [[1, 1], [0.5, 0]]


def test_nce_where_every_class_scores_the_same(x):
    loss = static.nn.nce(x, paddle.to_tensor([[0], [4]]), 5, None, Constant(0.1), num_neg_samples=3)
    start()
    real, fake = 1 / (1 + np.exp(-X.sum(1, keepdims=True) / 10)), 3 / 5
    expected = -np.log(real * fake**3 / (real + fake) ** 4) / 4
    np.testing.assert_allclose(run(loss)[0], expected, 1e-5)


def test_sequences_keep_their_offsets_through_other_functions(program):
    x = static.data("x", [-1, 1], lod_level=1) * 2
    last = static.nn.sequence_last_step(x)
    fetches = (
        static.nn.sequence_pool(x, "average", pad_value=-1),
        static.nn.sequence_expand(last, x),
    )
    feed = paddle.base.create_lod_tensor(X.reshape(6, 1)[:3], [[2, 0, 1]], paddle.CPUPlace())
    assert run(*fetches, feed=feed) == [[[1], [-1], [4]], [[2], [2], [4]]]
    with pytest.raises(ValueError, match="needs one level of sequences"):
        run(*fetches, feed=np.array(feed))
    feed.set_lod([[0, 1, 1, 2]])
    with pytest.raises(ValueError, match="ends at row 2 of 3"):
        run(*fetches, feed=feed)
    with pytest.raises(ValueError, match="does not come from a feed with lod_level"):
        static.nn.sequence_softmax(last)

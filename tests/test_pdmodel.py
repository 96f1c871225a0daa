"""Models in the format of Paddle 1 and 2."""

import numpy as np
import pytest
from helpers import assert_close, compiles
from pdmodels import Block, Held

import oarlock as paddle
from oarlock import static
from oarlock._formats.legacy.table import LEGACY
from oarlock._formats.reading.op_readers import ROWS

WINDOW = {"strides": [1, 1], "paddings": [0, 0]}


@pytest.fixture
def prefix(tmp_path):
    return tmp_path / "model"


def predictor(prefix):
    config = paddle.inference.Config(f"{prefix}.pdmodel", f"{prefix}.pdiparams")
    run = paddle.inference.create_predictor(config).run
    return lambda *arrays: [y.numpy() for y in run(list(map(paddle.to_tensor, arrays)))]


def save_classifier(prefix, rng):
    """As PaddleOCR's are written. Gives the same function in NumPy."""
    w, bias, gain, last = (rng.random(s, "float32") for s in ((2, 3, 1, 1), 2, 2, (2, 4)))
    b = Block()
    x = b.feed("x", [-1, 3, -1, -1])
    y = b.op("conv2d", "float32", (), "Output", Input=x, Filter=b.weight(w), **WINDOW)
    y = b.op("elementwise_add", X=y, Y=b.weight(bias), axis=1)
    moments = {"Mean": b.weight(bias), "Variance": b.weight(gain), "Scale": b.weight(gain)}
    y = b.op("batch_norm", "float32", (), "Y", X=y, **moments, is_test=True, epsilon=0.0)
    y = b.op("pool2d", X=y, ksize=[1, 1], pooling_type="avg", adaptive=True, **WINDOW)
    y = b.op("reshape2", more=["XShape"], X=y, ShapeTensor=[b.size(x, 0), b.full(2)], shape=[-1, 2])
    b.save(prefix, b.op("mul", into=b.var(name="scores"), X=y, Y=b.weight(last)))
    return lambda x: (x.mean((2, 3)) @ w[:, :, 0, 0].T * np.sqrt(gain)) @ last


def test_the_table_names_real_readers():
    assert {row.reader for row in LEGACY.values() if isinstance(row.reader, str)} <= ROWS.keys()


def test_one_compile_serves_every_size(prefix, rng):
    expected, model = save_classifier(prefix, rng), predictor(prefix)
    with compiles() as count:
        for shape in ((2, 3, 4, 5), (1, 3, 7, 2)):
            x = rng.random(shape, "float32")
            assert_close(model(x)[0], expected(x))
    assert count() == 1


def test_a_batch_norm_may_keep_to_the_batchs_statistics(prefix):
    b, x = Block(), np.array([[1, 0], [3, 8]], "float32")
    moments = {name: b.weight(np.ones(2, "float32")) for name in ("Mean", "Variance")}
    at = {"is_test": True, "trainable_statistics": True, "epsilon": 0.0}
    b.save(prefix, b.op("batch_norm", "float32", (), "Y", X=b.feed("x", [-1, 2]), **moments, **at))
    for y in (predictor(prefix)(x)[0], paddle.jit.load(prefix)(x).numpy()):
        assert_close(y, np.array([[-1, -1], [1, 1]], "float32"))


def test_it_loads_as_a_program_and_as_a_layer_that_learns(prefix, rng, program):
    expected, x = save_classifier(prefix, rng), rng.random((2, 3, 4, 5), "float32")
    loaded, names, fetches = static.load_inference_model(prefix, executor := static.Executor())
    assert names == ["x"]
    assert_close(executor.run(loaded, {"x": x}, fetches)[0], expected(x))
    paddle.disable_static()
    layer, losses = paddle.jit.load(prefix), []
    assert [w.stop_gradient for w in layer.parameters()] == [False, False, True, True, False, False]
    optimizer = paddle.optimizer.SGD(0.01, layer.parameters())
    for _ in range(2):
        losses.append(layer(paddle.to_tensor(x)).sum())
        losses[-1].backward()
        optimizer.step()
    assert float(losses[1]) < float(losses[0]) == pytest.approx(expected(x).sum(), 1e-5)


def test_arithmetic_on_sizes_is_not_left_to_the_run(prefix, program):
    b = Block()
    x = b.feed("x", [-1, 1, -1, -1])
    twice = b.op("scale", "int32", [1], X=b.size(x, 2), scale=2.0)
    half = b.op("scale", X=b.op("cast", X=b.size(x, 3), out_dtype=5), scale=0.5)
    half = b.op("cast", "int32", X=b.op("ceil", X=half), out_dtype=2)
    size = b.op("concat", "int32", X=[twice, half])
    b.save(prefix, b.op("nearest_interp_v2", X=x, OutSize=size, align_corners=False))
    loaded, _, fetches = static.load_inference_model(prefix, executor := static.Executor())
    feed = {"x": np.arange(6, dtype="float32").reshape(1, 1, 2, 3)}
    assert_close(executor.run(loaded, feed, fetches)[0], feed["x"].repeat(2, 2)[..., :2])
    assert not any("prim.size" in ir for ir in paddle.ir_stages(loaded, feed, fetches).values())


def nearest(x, rows, columns):
    return x[:, :, rows][:, :, :, columns]


def rounded(x, scale):
    return np.round(x.clip(-scale, scale) / scale * 7) * scale / 7


# Each with the keywords of the op on `x`, which is [2, 2, 3, 4], and what it gives.
FORMS = [
    ("elementwise_sub", lambda b: {"Y": b.weight(np.float32([[1], [2]])), "axis": 0},
     lambda x: x - np.float32([1, 2]).reshape(2, 1, 1, 1)),
    ("matmul", lambda b: {"Y": "x", "transpose_Y": True, "alpha": 0.5},
     lambda x: x @ x.swapaxes(2, 3) / 2),
    ("mul", lambda b: {"Y": b.weight(np.ones((3, 4, 1), "float32")), "x_num_col_dims": 2,
                       "y_num_col_dims": 2}, lambda x: x.sum((2, 3))[..., None]),
    ("flatten2", lambda b: {"axis": 2, "more": ["XShape"]}, lambda x: x.reshape(4, 12)),
    ("expand", lambda b: {"expand_times": [1, 2, 1, 1]}, lambda x: np.tile(x, [1, 2, 1, 1])),
    ("reduce_max", lambda b: {"dim": Held(b.full(1))}, lambda x: x.max(1)),
    ("reduce_sum", lambda b: {"dim": [0], "reduce_all": True, "into": b.var(shape=[1])},
     lambda x: x.sum()[None]),
    ("hard_swish", lambda b: {"threshold": 1.0, "scale": 2.0, "offset": 0.5},
     lambda x: x * (x + 0.5).clip(0, 1) / 2),
    ("dropout", lambda b: {"dropout_prob": 0.25, "is_test": True}, lambda x: x * 0.75),
    ("pad2d", lambda b: {"paddings": [1, 0, 0, 2], "mode": "edge"},
     lambda x: np.pad(x, [(0, 0), (0, 0), (1, 0), (0, 2)], "edge")),
    ("nearest_interp", lambda b: {"out_h": 4, "out_w": 2},
     lambda x: nearest(x, [0, 1, 1, 2], [0, 3])),
    ("nearest_interp", lambda b: {"scale": 1.6, "align_corners": False},
     lambda x: nearest(x, [0, 0, 1, 2], [0, 0, 1, 2, 2, 3])),
    ("nearest_interp_v2", lambda b: {"scale": [1.6, 1.6], "align_corners": False},
     lambda x: nearest(x, [0, 0, 1, 1], [0, 0, 1, 1, 2, 3])),
    ("strided_slice", lambda b: {"Input": "x", "axes": [3], "starts": [9], "ends": [-1],
                                 "strides": [-1]}, lambda x: x[..., ::-1]),
    ("slice", lambda b: {"Input": "x", "axes": [2], "StartsTensorList": [b.full(-1)], "ends": [0],
                         "decrease_axis": [2]}, lambda x: x[:, :, -1]),
    ("fake_quantize_dequantize_moving_average_abs_max",
     lambda b: {"InScale": b.weight(np.float32([1.5])), "bit_length": 4, "is_test": True},
     lambda x: rounded(x, 1.5)),
]  # fmt: skip


def test_the_older_forms_of_ops(prefix, rng):
    b, x = Block(), rng.standard_normal((2, 2, 3, 4), "float32")
    b.feed("x", x.shape)
    b.save(prefix, *(b.op(kind, X="x", **given(b)) for kind, given, _ in FORMS))
    for y, (*_, expected) in zip(predictor(prefix)(x), FORMS, strict=True):
        assert_close(y, expected(x))


def test_inputs_come_by_column_and_an_open_size_can_be_squeezed(prefix):
    b = Block()
    second, first = b.feed("second", [1], col=1), b.feed("first", [2, -1])
    b.save(prefix, b.op("squeeze2", "float32", [2], X=first, axes=[1]), second)
    model, one = predictor(prefix), np.ones(1, "float32")
    assert [y.shape for y in model(np.ones((2, 1), "float32"), one)] == [(2,), (1,)]
    with pytest.raises(ValueError, match="must have size 1"):
        model(np.ones((2, 3), "float32"), one)


def test_a_loop_with_a_branch_a_list_and_names_that_are_not_defined_yet(prefix):
    b = Block()
    x, i, rows = b.feed("x", [-1, 2]), b.full(0, "int64"), b.var(shape=None)
    count = b.op("cast", "int64", X=b.size(x, 0), out_dtype=3)
    kept, last = b.full(1.77113e27, "float64"), b.full(0, "float32", ())
    again = b.op("less_than", "bool", X=i, Y=count)
    body = b.inner("while", Condition=again)
    at = {"axes": [0], "ends": [-1], "decrease_axis": [0]}
    row = body.op("slice", Input=x, StartsTensorList=[i], **at)
    flag = body.op("greater_than", "bool", X=body.op("mean", X=row), Y=body.full(0, "float32"))
    yes = body.inner("conditional_block", Cond=flag)
    doubled = yes.op("scale", into=body.var(), X=row, scale=2.0)
    yes.op("write_to_array", into=rows, X=doubled, I=yes.op("lod_array_length", "int64", X=rows))
    no = body.inner("conditional_block", Cond=body.op("logical_not", "bool", X=flag))
    sides = [no.op("assign", into=body.var(), X=kept), doubled]
    mask = body.op("cast", "int32", X=flag, out_dtype=2)
    body.op("assign", into=kept, X=body.op("select_input", X=sides, Mask=mask))
    body.op("assign", into=last, X=row)
    body.op("not_needed_by_any_output", X=row)
    body.op("less_than", into=again, X=body.op("increment", into=i, X=i), Y=count)
    b.save(prefix, kept, last, b.op("tensor_array_to_tensor", X=rows, use_stack=True))
    results = predictor(prefix)(np.float32([[1, 2], [-3, 0], [4, 5], [0, -1]]))
    assert [y.tolist() for y in results] == [[8, 10], [0, -1], [[2, 4], [8, 10]]]


def test_unknown_operators_are_named_together(prefix):
    b = Block()
    y = b.op("stranger", X=b.feed("x", [1]))
    b.inner("while", Condition=b.full(1, "bool")).op("inner_stranger", into=y, X=y)
    b.save(prefix, y)
    with pytest.raises(NotImplementedError, match="not supported: inner_stranger, stranger$"):
        paddle.jit.load(prefix)


@pytest.mark.parametrize(
    ("suffix", "damage", "message"),
    [
        (".pdmodel", lambda data: data[: len(data) // 2], "cut short"),
        (".pdmodel", lambda data: b"", "empty"),
        (".pdmodel", lambda data: b"<html>Not found</html>", "not a Paddle program"),
        (".pdmodel", lambda data: data.replace(b"fetch", b"relu6"), "no outputs"),
        (".pdmodel", lambda data: data.replace(b"ksize", b"other"), "pool2d: 'ksize' is missing"),
        (".pdmodel", lambda data: data.replace(b"w_0", b"w_9", 1), "conv2d: it reads 'w_0'"),
        (".pdiparams", lambda data: data[:-3], "cut short: 'w_5' needs at least 3 more"),
        (".pdiparams", lambda data: data[data.index(bytes(16), 20) :], "does not match"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(prefix, rng, suffix, damage, message):
    save_classifier(prefix, rng)
    path = prefix.with_suffix(suffix)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=f"test_pdmodel.py.*model{suffix}: .*{message}"):
        paddle.jit.load(prefix)


@pytest.mark.parametrize(
    ("kind", "given", "message"),
    [
        ("assign_value", {"shape": [2**31 - 1] * 2, "fp32_values": [1.0]}, "1 values cannot fill"),
        ("elementwise_add", {"Y": "one", "axis": 2**31 - 1}, "does not fit among 2 axes"),
        ("while", {"sub_block": 0}, "block 0 is missing, or is used twice"),
    ],
)
def test_what_a_file_declares_is_checked_first(prefix, kind, given, message):
    b = Block()
    b.feed("one", [1], col=1)
    b.save(prefix, b.op(kind, X=b.feed("x", [1, 1]), **given))
    with pytest.raises(ValueError, match=message):
        paddle.jit.load(prefix)

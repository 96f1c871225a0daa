import inspect
import json
import math
import re
import struct
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_close, compiles, listed, python

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock import static
from oarlock._core.operations import TABLE
from oarlock._formats.counterparts import COUNTERPARTS
from oarlock._formats.files import params
from oarlock._formats.writing import primitive_writers, writer  # noqa: F401 (enters every row)
from oarlock._formats.writing.calls import CALL_ROWS
from oarlock._lazy import load_all
from oarlock.dialects.prim import PRIMITIVES

pytestmark = pytest.mark.usefixtures("program")


@pytest.fixture
def prefix(tmp_path):
    return tmp_path / "model"


def save(prefix, feeds, fetches):
    static.Executor().run(static.default_startup_program())
    static.save_inference_model(prefix, feeds, fetches, static.Executor())


def load(prefix):
    """The model as a function of its feeds, with a scope of its own."""
    scope, executor = static.Scope(), static.Executor()
    with static.scope_guard(scope):
        loaded, names, fetches = static.load_inference_model(prefix, executor)
    return lambda *x: executor.run(loaded, dict(zip(names, x, strict=True)), fetches, scope=scope)


def op_names(prefix):
    program = json.loads(prefix.with_suffix(".json").read_text())["program"]
    return [op["#"] for op in program["regions"][0]["blocks"][0]["ops"]]


def save_linear(prefix, width=3):
    x = static.data("x", [-1, 4])
    save(prefix, x, paddle.nn.Linear(4, width)(x))


def gradient(y, x):
    return static.gradients((y * y).sum(), x)[0]


def controlled(x):
    linear = paddle.nn.Linear(4, 4)

    def body(i, y):
        more = static.nn.cond(i == 1, lambda: linear(y), lambda: x[: i + 1] * 2)
        return i + 1, paddle.concat([y, more])

    return [*static.nn.while_loop(lambda i, _: i < 3, body, [0, x]), linear(x)]


def recurrent(x, layer):
    words = (x[:, :, 0] > 0).cast("int64")
    outputs, last = layer(x + paddle.nn.Embedding(2, 4, padding_idx=0)(words), None, words.sum(1))
    return [outputs, *listed(last)]


def written(x, k):
    y = x * 2
    y[:, k, 1:] = x[:, 0, :3]
    y[..., 0] = 7
    return y.masked_fill(x[:, :1] > 1, -1)


FUNCTIONS = {
    "Paddle's rnn op": lambda x: recurrent(x, paddle.nn.LSTM(4, 2, direction="bidirect")),
    "a scan": lambda x: recurrent(x, paddle.nn.RNN(paddle.nn.SimpleRNNCell(4, 2), True)),
    "control flow": controlled,
    "a size from data": lambda x: paddle.tile(x[:, 0], [(x > 1).sum() + 1, 1]),
    "linear": lambda x: F.gelu(paddle.nn.Linear(4, 5)(x)),
    "norms": lambda x: [F.normalize(x, 3), F.pairwise_distance(x, x * x), F.layer_norm(x, [4])],
    "norms as primitives": lambda x: [F.layer_norm(x, [3, 4]), paddle.logsumexp(x), x.var(1)],
    "float64 settings": lambda x: F.elu(x.cast("float64"), 0.3) + 1.1,
    "tensor axes": lambda x: paddle.min(x, [2, paddle.full([1], 1, "int64")]),
    "diagonals": lambda x: [paddle.diagflat(paddle.i0(x), -1), paddle.diag(x[:, 0], 1)],
    "slices": lambda x: [x[1:], x[::-2, 1], x[-3:, None], x[paddle.shape(x)[0] - 3 :: 2, -1]],
    "positions": lambda x: [x[:, (k := paddle.shape(x)[1] - 4), [2, -1]], written(x, k)],
    "attention": lambda x: paddle.nn.MultiHeadAttention(4, 2)(
        y := x.sum(0, keepdim=True), attn_mask=y[:, None, :, :3] > -1
    ),
    "indices": lambda x: x[:, [2, -1, 0], [0, 1, 3]],
    "shapes": lambda x: [x.reshape([paddle.shape(x)[0], 12]), paddle.arange(paddle.shape(x)[0])],
    "parts": lambda x: [*x.split([1, -1], 2), *x.unbind(1), paddle.concat([x, x[:1]])],
    "broadcast": lambda x: paddle.where(x > 0, x, x.sum(0, keepdim=True)),
    "narrow types": lambda x: [(x * 9).cast("int8").max(1) // 3, F.softmax(x.cast("float16"))],
    "constants": lambda x: [
        x + paddle.assign(np.array([1.5, math.nan, -math.inf, math.inf], "float32")),
        x.cast("int64") + paddle.assign(np.array([2**60 + 1])),
    ],
    "repeated fetches": lambda x: [x, x, (y := x + 1), y],
    "gradients": lambda x: [gradient(F.normalize(x)[1:, ::2], x), gradient(x[:, [0, 0]], x)],
    "selections": lambda x: [x[x > 1], (x > 1).nonzero(), x.masked_select(x[:1, :1].sum() < x)],
    "distinct": lambda x: [
        *(x > 0).cast("int32").unique(1, 1, 1, 1),
        x.round().unique_consecutive(),
    ],
    "counts": lambda x: x.repeat_interleave((x > 0).sum([1, 2]).bincount(minlength=13)[4:8], 2),
    "a running product's gradient": lambda x: gradient(x.cumprod(0), x),
    "spectra": lambda x: paddle.fft.irfft2(paddle.fft.rfft(x, 6)[:, [2, 0]].conj() * 2j, (2, 5)),
    "linear algebra": lambda x: [
        *paddle.linalg.lu_unpack(*(y := x @ x.mT).lu()),
        paddle.linalg.svdvals(y.inverse().cholesky(upper=True)),
    ],
    "frames": lambda x: paddle.signal.overlap_add(paddle.signal.frame(x * 1j, 3, 1), 2),
    "seeded noise": lambda x: x + paddle.uniform([4], seed=3),
}


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_a_loaded_model_gives_the_programs_results_for_any_size(function, prefix, rng):
    x = static.data("x", [-1, 3, 4])
    x.stop_gradient = False
    fetches = listed(function(x))
    save(prefix, x, fetches)
    model = load(prefix)
    for size in (5, 2, 1, 0):
        array = rng.standard_normal((size, 3, 4), np.float32)
        expected = static.Executor().run(feed={"x": array}, fetch_list=fetches)
        for got, wanted in zip(model(array), expected, strict=True):
            assert_close(got, wanted)


def test_every_primitive_can_be_written():
    never_met = {"conv", "conv_transpose", "conv_weights", "complex_recur"}
    assert {*primitive_writers.ROWS, *never_met} == set(PRIMITIVES)


def test_the_tables_name_real_functions_and_arguments():
    rows = {name: list(inspect.signature(row).parameters)[2:] for name, row in CALL_ROWS.items()}
    for row in COUNTERPARTS:
        rows[row.function] = [*row.operands, *(name for name, _ in row.attributes.values())]
    for function, names in rows.items():
        assert set(names) <= TABLE[function].__self__.kinds.keys(), function


def test_a_fresh_process_has_every_function_that_the_readers_name():
    load_all()
    folder = Path(params.__file__).parents[1]
    readers = [x for x in folder.rglob("*.py") if x.parent.name != "writing"]
    named = {word for x in readers for word in re.findall(r'"(\w+)"', x.read_text())} & TABLE.keys()
    code = "import oarlock._api, oarlock._formats.reading.programs\n"
    code += "print(*oarlock._core.operations.TABLE)"
    assert "embedding" in named and not named - set(python(code))


def test_one_compile_serves_every_batch_size(prefix):
    x = static.data("x", [-1, 4])
    save(prefix, x, paddle.nn.Linear(4, 7)(x).var(1))
    model = load(prefix)
    with compiles() as count:
        for size in (3, 8, 50):
            assert model(np.ones((size, 4), "float32"))[0].shape == (size,)
    assert count() == 1


def test_a_fed_axis_stays_an_input(prefix, rng):
    x, axis = static.data("x", [-1, 3]), static.data("axis", [1], "int64")
    save(prefix, [x, axis], paddle.min(x, axis))
    array = rng.standard_normal((4, 3), np.float32)
    for k in (0, 1, -1):
        assert_close(load(prefix)(array, np.array([k]))[0], array.min(k))
    with pytest.raises(NotImplementedError, match="logsumexp: .* an axis or a step that is fed"):
        save(prefix, [x, axis], paddle.logsumexp(x, axis))


def test_checks_survive_saving(prefix):
    x, index = static.data("x", [4]), static.data("index", [-1], "int64")
    save(prefix, [x, index], x[index])
    with pytest.raises(IndexError, match="out of range for an axis of size 4"):
        load(prefix)(np.ones(4, "float32"), np.array([0, -5]))


def test_sizes_that_an_expansion_relies_on_are_checked(prefix):
    x, y = static.data("x", [-1, -1]), static.data("y", [-1, -1])
    save(prefix, [x, y], paddle.add_n([x * 1j, y * 1j]))
    with pytest.raises(ValueError, match="the sizes do not fit the saved call of add_n"):
        load(prefix)(np.ones((2, 3), "float32"), np.ones((3, 2), "float32"))


def test_random_numbers_differ_from_run_to_run(prefix):
    save(prefix, [], paddle.rand([8]))
    model = load(prefix)
    (first,), (second,) = model(), model()
    assert ((first >= 0) & (first < 1)).all() and (first != second).all()


def test_training_is_left_out(prefix):
    x, label = static.data("x", [-1, 4]), static.data("label", [-1, 3])
    layer = paddle.nn.Linear(4, 3)
    paddle.optimizer.SGD(0.5).minimize(((layer(x) - label) ** 2).mean())
    save(prefix, x, layer(x))
    assert sorted(op_names(prefix)) == ["1.add", "1.data", "1.fetch", "1.matmul", "p", "p"]
    weight = np.array(static.global_scope().find_var(layer.weight.name))
    assert_close(load(prefix)(np.eye(4, dtype="float32"))[0], weight)


def test_attention_is_saved_as_paddle_writes_it_and_like_ops_only_once(prefix):
    x, layer = static.data("x", [-1, -1, 4]), paddle.nn.MultiHeadAttention(4, 2)
    save(prefix, x, [layer(x), layer(x)])
    names = op_names(prefix)
    assert [names.count(f"1.{name}") for name in ("matmul", "softmax", "fetch")] == [6, 1, 2]


def test_an_inner_variable_can_be_a_feed(prefix):
    hidden = paddle.exp(static.data("x", [2]))
    save(prefix, hidden, hidden + 1)
    assert load(prefix)(np.zeros(2, "float32"))[0].tolist() == [1, 1]


def test_a_loaded_model_can_be_saved_again(prefix, tmp_path):
    x = static.data("x", [-1, 4])
    save(prefix, x, paddle.nn.Linear(4, 3)(x)[:, [2, 0]].std(1))
    loaded, names, fetches = static.load_inference_model(prefix, executor := static.Executor())
    feeds = [loaded.var(name) for name in names]
    static.save_inference_model(tmp_path / "again", feeds, fetches, executor, program=loaded)
    array = np.eye(4, dtype="float32")
    assert_close(load(tmp_path / "again")(array)[0], load(prefix)(array)[0])


def test_parameters_are_records_in_the_order_of_their_names(prefix):
    def parameter(name, value):
        initializer = paddle.nn.initializer.Constant(value)
        return static.create_parameter([1, 130], "float32", name, default_initializer=initializer)

    save(prefix, [], parameter("w_2", 2) + parameter("w_10", 10))
    head = struct.pack("<IQIi", 0, 0, 0, 7) + bytes([8, 5, 16, 1, 16, 0x82, 1])
    records = [head + np.full(130, value, "<f4").tobytes() for value in (10, 2)]
    assert prefix.with_suffix(".pdiparams").read_bytes() == b"".join(records)


def test_names_stay_text(prefix):
    name = '输入 "{0}"\n%x'
    x = static.data(name, [1])
    save(prefix, x, -x)
    assert static.load_inference_model(prefix, static.Executor())[1] == [name]


def attribute(value):
    if isinstance(value, list):
        return {"#": "0.a_array", "D": list(map(attribute, value))}
    kind = {bool: "bool", int: "i64", float: "f64", str: "str"}[type(value)]
    return {"#": f"0.a_{kind}", "D": value}


def declared(sizes, element):
    """Without sizes, of an array."""
    kind = "1.t_dense_tensor_array" if sizes is None else "0.t_dtensor"
    return {"#": kind, "D": [{"#": f"0.t_{element}"}, sizes, "NCHW", [], 0]}


def op(kind, id, operands, sizes, element="f32", **attributes):
    named = [{"N": name, "AT": attribute(value)} for name, value in attributes.items()]
    inputs, result = [{"%": x} for x in operands], {"%": id, "TT": declared(sizes, element)}
    return {"#": f"1.{kind}", "A": named, "I": inputs, "O": [result]}


def write_ops(prefix, ops, version=4):
    regions = [{"blocks": [{"ops": ops}]}]
    document = {"base_code": {"magic": "pir", "version": version}, "program": {"regions": regions}}
    prefix.with_suffix(".json").write_text(json.dumps(document))


def test_a_loop_as_paddle_spells_it(prefix):
    """It writes a counter and an array from outside, and carries what is not defined yet."""
    body = [
        op("add_", 10, [1, 1], [2]),
        op("array_write_", 11, [2, 1, 3], None),
        op("increment_", 12, [3], [], "i64", value=1.0),
        op("less_than", 13, [3, 4], [], "bool"),
        {"#": "2.yield", "A": [], "I": [{"%": 13}, {"%": 10}], "O": []},
    ]
    block = {"args": [{"#": -1, "TT": declared([2], "f32")}], "ops": body}
    ops = [
        op("data", 1, [], [2], name="x"),
        op("create_array", 2, [], None),
        op("full", 3, [], [], "i64", shape=[], value=0.0),
        op("full", 4, [], [], "i64", shape=[], value=3.0),
        op("less_than", 5, [3, 4], [], "bool"),
        op("full", 6, [], [2], shape=[], value=0.0),
        op("while", 7, [5, 6], [2]) | {"regions": [{"blocks": [block]}]},
        op("array_to_tensor", 8, [2], [-1], axis=0, use_stack=False),
        *(op("fetch", 20 + k, [id], [-1], name="y", col=k) for k, id in enumerate([7, 8])),
    ]
    write_ops(prefix, ops)
    last, joined = load(prefix)(np.array([1, 3], "float32"))
    assert (last.tolist(), joined.tolist()) == ([8, 24], [2, 6, 4, 12, 8, 24])


def test_ops_as_paddle_spells_them(prefix):
    ops = [
        op("data", 1, [], [-1, 2], name="x"),
        op("full", 2, [], [1], shape=[1], value=0.25),
        op("scale", 3, [1, 2], [-1, 2], bias=1.0, bias_after_scale=False),
        op("dropout", 4, [3, 0, 2], [-1, 2], is_test=True, mode="downgrade_in_infer"),
        op("full_int_array", 5, [], [1], "i64", value=[-1]),
        op("full_int_array", 6, [], [1], "i64", value=[2**31 - 1]),
        op("slice", 7, [4, 5, 6], [2], axes=[0], decrease_axis=[0]),
        op("fetch", 8, [7], [2], name="y", col=0),
    ]
    write_ops(prefix, ops)
    assert load(prefix)(np.array([[0, 0], [3, 15]], "float32"))[0].tolist() == [0.75, 3]


def test_ops_as_the_betas_of_paddle_3_spell_them(prefix):
    ops = [
        op("data", 1, [], [-1, 2], name="x"),
        op("mean", 2, [1], [-1], axis=[1], keepdim=False),
        op("full_int_array", 3, [], [1], "i64", value=[-1]),
        op("strided_slice", 4, [2, 3, 3, 3], [-1], axes=[0]),
        op("fetch", 5, [4], [-1], name="y", col=0),
    ]
    write_ops(prefix, ops, version=1)
    assert load(prefix)(np.array([[0, 2], [3, 5]], "float32"))[0].tolist() == [4, 1]


def test_a_default_config_serves_a_convolution_and_an_upsampling(prefix):
    paddle.disable_static()
    net = paddle.nn.Sequential(paddle.nn.Conv2D(1, 1, 1), paddle.nn.Upsample(scale_factor=2))
    paddle.jit.save(net, prefix, [static.InputSpec([-1, 1, -1, -1])])
    config = paddle.inference.Config(f"{prefix}.json", f"{prefix}.pdiparams")
    (y,) = paddle.inference.create_predictor(config).run([paddle.to_tensor([[[[1.0] * 2] * 2]])])
    assert_close(y.numpy(), np.full((1, 1, 4, 4), net[0].weight.item(), "float32"))


def test_an_rnns_dropout_state_is_declared_but_not_stored(prefix, rng):
    x, array = static.data("x", [1, 2, 3]), rng.standard_normal((1, 2, 3), np.float32)
    y, _ = paddle.nn.SimpleRNN(3, 2)(x)
    save(prefix, x, y)
    document = json.loads(prefix.with_suffix(".json").read_text())
    ops = document["program"]["regions"][0]["blocks"][0]["ops"]
    state = next(op for op in ops if op["#"] == "p").copy()
    state |= {"A": [0, 1, 1, "rnn_0.dropout_state__non_persistable"], "O": state["O"] | {"%": 999}}
    next(op for op in ops if op["#"] == "1.rnn")["I"][-1] = {"%": 999}
    ops.insert(0, state)
    prefix.with_suffix(".json").write_text(json.dumps(document))
    assert_close(load(prefix)(array)[0], static.Executor().run(None, {"x": array}, [y])[0])


def test_a_missing_folder_is_made(tmp_path):
    save_linear(tmp_path / "new" / "net.v1")
    assert sorted(x.name for x in (tmp_path / "new").iterdir()) == [
        "net.v1.json",
        "net.v1.pdiparams",
    ]


def test_a_failed_save_leaves_the_old_files(prefix, monkeypatch):
    def full_disk(arrays):
        yield b"part"
        raise OSError(28, "No space left on device")

    save_linear(prefix)
    before = {path: path.read_bytes() for path in prefix.parent.iterdir()}
    monkeypatch.setattr(params, "chunks", full_disk)
    with pytest.raises(OSError, match="No space left"):
        save_linear(prefix, 5)
    assert {path: path.read_bytes() for path in prefix.parent.iterdir()} == before


def test_bad_saves_are_refused(prefix):
    x, y = static.data("x", [2]), static.data("y", [2])
    for feeds, fetches, kind, message in [
        (x, x + y, ValueError, r"need \['y'\], which feed_vars lacks"),
        ([x, y], -x, ValueError, r"no fetch depends on \['y'\]"),
        ([x, x], -x, ValueError, "more than once"),
        (x, [], ValueError, "fetch_vars is empty"),
        ("x", -x, TypeError, "expected a Variable"),
        (x, paddle.nn.Linear(2, 2)(x), RuntimeError, "run the startup program"),
    ]:
        with pytest.raises(kind, match=f"test_saved_models.py.*{message}"):
            static.save_inference_model(prefix, feeds, fetches, static.Executor())
    counter = static.create_parameter([2], "float32")
    paddle.assign(counter + x, counter)
    with pytest.raises(NotImplementedError, match="depend on a write"):
        save(prefix, x, counter * 2)
    assert not list(prefix.parent.iterdir())


def test_an_error_names_the_function_that_was_called():
    x = static.data("x", [-1, 4])
    y = paddle.nn.Linear(4, 3)(x)
    with pytest.raises(TypeError, match="serialize_program: expected a Variable"):
        static.serialize_program(x, [None])
    with pytest.raises(RuntimeError, match="serialize_persistables: .* has no value yet"):
        static.serialize_persistables(x, y, static.Executor())


def test_unknown_operators_are_named_together(prefix):
    save_linear(prefix)
    path = prefix.with_suffix(".json")
    text = path.read_text().replace("1.matmul", "1.first_stranger").replace("1.add", "1.other")
    path.write_text(text)
    with pytest.raises(NotImplementedError, match="not supported: first_stranger, other$"):
        load(prefix)


@pytest.mark.parametrize(
    ("suffix", "damage", "message"),
    [
        (".json", lambda data: data[:-9], "cut short"),
        (".json", lambda data: b'{"a": 1}', "not a Paddle program"),
        (".json", lambda data: data.replace(b"transpose_x", b"t"), "matmul: 'transpose_x' is"),
        (".json", lambda data: data.replace(b"[4,3]", b"[5,3]"), "cannot contract"),
        (".pdiparams", None, "No such file"),
        (".pdiparams", lambda data: data[:-1], "cut short: .* needs at least 1 more"),
        (".pdiparams", lambda data: data + data, "bytes are left"),
        (".pdiparams", lambda data: b"\x80\x04" + data, "not a .pdiparams file"),
        (".pdiparams", lambda data: data.replace(b"\x08\x05", b"\x08\x06"), "but is float64"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(prefix, suffix, damage, message):
    save_linear(prefix)
    path = prefix.with_suffix(suffix)
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    with pytest.raises(ValueError, match=f"test_saved_models.py.*model{suffix}: .*{message}"):
        load(prefix)


def test_a_declared_size_is_checked_before_allocating(prefix):
    save(prefix, [], static.create_parameter([7], "float32"))
    path = prefix.with_suffix(".json")
    path.write_text(path.read_text().replace("[7]", f"[{2**49}]"))
    description = bytes([8, 5, 16, *[0x80] * 7, 1])
    record = struct.pack("<IQIi", 0, 0, 0, len(description)) + description
    prefix.with_suffix(".pdiparams").write_bytes(record)
    with pytest.raises(ValueError, match=f"needs at least {2**51} more bytes"):
        load(prefix)


def test_the_manuals_example_runs(tmp_path, monkeypatch):
    page = (Path(__file__).parent.parent / "docs" / "saved-models.md").read_text()
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names := {})
    assert_close(names["result"].sum(1), np.ones(2, "float32"))

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import assert_close, compiles

import oarlock as paddle
from oarlock import inference, static

WEIGHT = np.arange(6, dtype="float32").reshape(2, 3)


@pytest.fixture
def config(tmp_path):
    """A saved model that gives `x @ WEIGHT + y`, and `x` again."""
    paddle.enable_static()
    with (
        static.program_guard(static.Program(), static.Program()),
        static.scope_guard(static.Scope()),
    ):
        x, y = static.data("x", [-1, 2]), static.data("y", [3])
        initializer = paddle.nn.initializer.Assign(WEIGHT)
        weight = static.create_parameter([2, 3], "float32", "w", default_initializer=initializer)
        static.Executor().run(static.default_startup_program())
        static.save_inference_model(tmp_path / "m", [x, y], [x @ weight + y, x], static.Executor())
    paddle.disable_static()
    return inference.Config(str(tmp_path / "m.json"), str(tmp_path / "m.pdiparams"))


def predict(predictor, x):
    predictor.get_input_handle("x").copy_from_cpu(x)
    predictor.get_input_handle("y").copy_from_cpu(np.ones(3, "float32"))
    predictor.run()
    return predictor.get_output_handle("fetch_name_0").copy_to_cpu()


@pytest.mark.parametrize("dynamic", [True, False])
def test_a_predictor_leaves_the_mode_the_programs_and_the_scope_alone(config, dynamic):
    paddle.disable_static() if dynamic else paddle.enable_static()
    with static.program_guard(main := static.Program(), startup := static.Program()):
        result = predict(inference.create_predictor(config), np.eye(2, dtype="float32"))
    assert_close(result, WEIGHT + 1)
    assert paddle.in_dynamic_mode() == dynamic
    assert main.list_vars() == startup.list_vars() == []
    assert static.global_scope().find_var("w") is None


def test_handles_describe_their_data(config):
    predictor = inference.create_predictor(config)
    assert predictor.get_input_names() == ["x", "y"]
    assert predictor.get_output_names() == ["fetch_name_0", "fetch_name_1"]
    source, result = predictor.get_input_handle("x"), predictor.get_output_handle("fetch_name_0")
    source.reshape([5, 2])
    assert source.shape() == [5, 2]
    predict(predictor, np.ones((5, 2), "float32"))
    assert (result.shape(), result.type()) == ([5, 3], inference.DataType.FLOAT32)


def test_data_is_copied_in_and_out(config):
    predictor, x = inference.create_predictor(config), np.eye(2, dtype="float32")
    first = predict(predictor, x)
    x[:] = 9
    predictor.get_output_handle("fetch_name_1").copy_to_cpu()[:] = 7
    predictor.run()
    assert predictor.get_output_handle("fetch_name_1").copy_to_cpu().tolist() == [[1, 0], [0, 1]]
    predict(predictor, x)
    assert_close(first, WEIGHT + 1)


def test_arrays_may_have_any_layout(config):
    predictor, x = inference.create_predictor(config), np.arange(8, dtype="float32").reshape(4, 2)
    unaligned = np.frombuffer(b"\0" + x.tobytes(), "float32", offset=1).reshape(4, 2)
    for array in (np.asfortranarray(x), x.astype(">f4"), x.repeat(2, 0)[::2], unaligned):
        assert_close(predict(predictor, array), x @ WEIGHT + 1)


def test_run_takes_and_gives_tensors(config):
    total, x = inference.create_predictor(config).run([paddle.eye(2), paddle.zeros([3])])
    assert_close(total.numpy(), WEIGHT)
    assert_close((x + 1).numpy(), np.eye(2, dtype="float32") + 1)


def test_tensors_with_the_inputs_names_come_in_any_order_and_fill_the_output_handles(config):
    predictor, x, y = inference.create_predictor(config), paddle.eye(2), paddle.zeros([3])
    x.name, y.name = "x", "y"
    assert_close(predictor.run([y, x])[0].numpy(), WEIGHT)
    assert_close(predictor.get_output_handle("fetch_name_0").copy_to_cpu(), WEIGHT)


def test_a_size_that_was_saved_as_fixed_may_differ(tmp_path):
    net = paddle.nn.Sequential(paddle.nn.Embedding(5, 2), paddle.nn.Flatten(0))
    paddle.jit.save(net, tmp_path / "m", [static.InputSpec([1, 2], "int64", "ids")])
    predictor, layer = (
        inference.create_predictor(inference.Config(tmp_path)),
        paddle.jit.load(tmp_path),
    )

    def check(length, dtype):
        ids = paddle.to_tensor(np.arange(length, dtype=dtype)[None])
        wanted = net[0].weight.numpy()[:length].ravel()
        assert_close(predictor.run([ids])[0].numpy(), wanted)
        return wanted

    assert_close(layer(np.arange(3)[None]).numpy(), check(3, "int64"))
    with compiles() as count:
        check(5, "int32")
    assert count() == 0
    check(2, "int64")


def test_a_loaded_layer_names_the_size_that_its_operators_refuse(config):
    with pytest.raises(ValueError, match=r"'x' must be float32\[-1, 2\], but is float32\[2, 3\]"):
        paddle.jit.load(config.prog_file())(WEIGHT, paddle.ones([3]))


def test_clones_run_side_by_side_on_the_same_code(config):
    predictor = inference.create_predictor(config)
    predict(predictor, np.ones((4, 2), "float32"))

    def serve(size):
        clone, x = predictor.clone(), np.full((size, 2), size, "float32")
        return all(np.array_equal(predict(clone, x), x @ WEIGHT + 1) for _ in range(30))

    with compiles() as count, ThreadPoolExecutor(3) as pool:
        assert all(pool.map(serve, (2, 5, 9)))
    assert count() == 0
    assert predictor.get_output_handle("fetch_name_0").shape() == [4, 3]


def test_misuse_is_named_at_the_users_line(config):
    predictor = inference.create_predictor(config)
    source, result = predictor.get_input_handle("x"), predictor.get_output_handle("fetch_name_0")
    for action, kind, message in [
        (predictor.run, ValueError, "the feed 'x' is missing"),
        (result.copy_to_cpu, RuntimeError, "has no data yet"),
        (lambda: predictor.get_input_handle("z"), ValueError, r"the names are \['x', 'y'\]"),
        (lambda: source.copy_from_cpu([1.0]), TypeError, "expected a NumPy array"),
        (lambda: predict(predictor, np.ones((1, 2))), ValueError, "'x' must be float32.*float64"),
        (lambda: predict(predictor, WEIGHT), ValueError, r"\[-1, 2\], but is float32\[2, 3\]"),
        (lambda: predictor.run([paddle.eye(2)]), ValueError, "a Tensor for each of"),
        (lambda: config.enable_use_gpu(100, 99), ValueError, "there is no GPU 99"),
        (lambda: inference.create_predictor(inference.Config()), ValueError, "names no program"),
    ]:
        with pytest.raises(kind, match=f"test_inference.py.*{message}"):
            action()


def test_hints_change_no_result_and_print_nothing(config, capfd):
    config.enable_mkldnn()
    config.enable_memory_optim()
    config.switch_ir_optim(False)
    config.set_cpu_math_library_num_threads(4)
    config.disable_gpu()
    config.disable_glog_info()
    assert config.mkldnn_enabled() and not config.ir_optim() and not config.use_gpu()
    assert_close(
        predict(inference.create_predictor(config), np.eye(2, dtype="float32")), WEIGHT + 1
    )
    assert capfd.readouterr() == ("", "")


def test_ways_to_name_a_model(config, tmp_path):
    for other in (inference.Config(tmp_path, "m"), inference.Config(config)):
        assert (other.prog_file(), other.params_file()) == (
            config.prog_file(),
            config.params_file(),
        )
    predictor = inference.create_predictor(inference.Config(config.prog_file(), ""))
    assert_close(predict(predictor, np.eye(2, dtype="float32")), WEIGHT + 1)


def test_a_model_without_parameters_needs_one_file(config, program, tmp_path):
    x = static.data("x", [2])
    static.save_inference_model(
        tmp_path / "m", x, x * paddle.to_tensor([2.0, 3.0]), static.Executor()
    )
    assert [path.name for path in tmp_path.iterdir()] == ["m.json"]
    paddle.disable_static()
    for params in ("", config.params_file()):
        predictor = inference.create_predictor(inference.Config(config.prog_file(), params))
        assert predictor.run([paddle.ones([2])])[0].tolist() == [2, 3]

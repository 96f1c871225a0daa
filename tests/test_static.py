"""Programs, feeds, fetches, state and gradients in static mode."""

import inspect

import numpy as np
import pytest
from helpers import Built, assert_close, compiles

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock import static
from oarlock.nn.initializer import Assign, Constant

pytestmark = pytest.mark.usefixtures("device")

pytestmark = pytest.mark.usefixtures("program")


def run(fetch_list, **feed):
    return static.Executor(paddle.CPUPlace()).run(feed=feed, fetch_list=fetch_list)


def start():
    static.Executor().run(static.default_startup_program())


def trainable(name, shape, dtype="float64"):
    x = static.data(name, shape, dtype)
    x.stop_gradient = False
    return x


def next_line():
    return f"test_static.py:{inspect.currentframe().f_back.f_lineno + 1}"


@pytest.mark.parametrize(
    ("feed", "complaint"),
    [
        ({"z": 1}, r"'x' is missing: expected float32\[-1, 3\], but got only \['z'\]"),
        ({"x": np.ones((2, 3))}, r"'x' must be float32\[-1, 3\], but is float64\[2, 3\]"),
        ({"x": np.ones((2, 3), "int32")}, r"but is int32\[2, 3\]"),
        ({"x": np.ones(3, "float32")}, r"'x' must be float32\[-1, 3\], but is float32\[3\]"),
        ({"x": np.ones((2, 4), "float32")}, r"but is float32\[2, 4\]"),
        ({"x": [["a"] * 3]}, r"'x' must be float32"),
        ({"x": [[1, 2, 3], [1]]}, r"'x' is no array"),
    ],
)
def test_a_bad_feed_is_named(feed, complaint):
    y = static.data("x", [None, 3], "float32") + 1
    run([y], x=np.ones((2, 3), "float32"))
    with pytest.raises(ValueError, match=complaint):
        run([y], **feed)


def test_sizes_that_must_agree():
    x, y = static.data("x", [-1, 3]), static.data("y", [-1, 3])
    line = next_line()
    total = x + y
    run([total], x=np.ones((4, 3), "float32"), y=np.ones((4, 3), "float32"))
    complaint = (
        rf"{line}: add: .*\[4, 3\].*\[5, 3\].*4 at axis 0 of feed 'x' and 5 at axis 0 of feed 'y'"
    )
    with pytest.raises(ValueError, match=complaint):
        run([total], x=np.ones((4, 3), "float32"), y=np.ones((5, 3), "float32"))


def test_a_size_of_one_broadcasts_at_run_time(rng):
    x, y = trainable("x", [-1, 3]), trainable("y", [-1, 3])
    fetches = [x * y, *static.gradients(x * y, [x, y])]
    for rows in [(1, 1), (4, 4), (4, 1), (1, 5), (0, 1), (0, 0)]:
        a, b = (rng.normal(size=(n, 3)) for n in rows)
        product, _, dy = run(fetches, x=a, y=b)
        assert_close(product, a * b)
        stretched = np.broadcast_to(a, product.shape)
        assert_close(dy, stretched.sum(0, keepdims=True) if len(b) == 1 else stretched)


def unaligned(array):
    copy = np.zeros(array.nbytes + 1, "uint8")[1:].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


@pytest.mark.parametrize(
    "disguise",
    [
        np.asfortranarray,
        lambda x: np.repeat(x, 2, 1)[:, ::2],
        lambda x: x[::-1].copy()[::-1],
        lambda x: x.astype(">f4"),
        lambda x: np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape),
        unaligned,
        np.ndarray.tolist,
        np.ma.masked_array,
    ],
)
def test_arrays_as_users_have_them(disguise, rng):
    array = rng.normal(size=(5, 7)).astype("float32")
    assert_close(run([static.data("x", [-1, 7]) * 2], x=disguise(array))[0], array * 2)


@pytest.mark.parametrize("size", [3, 100_000])
def test_a_returned_array_is_the_users(size):
    x = static.data("x", [-1])
    weight = static.create_parameter([size], "float32", default_initializer=Constant(1))
    y = x + weight
    paddle.assign(weight * 2, weight)
    start()
    fed = np.zeros(size, "float32")
    first = run([x, y, y, weight], x=fed)
    view = run([y], x=fed)[0][1:]
    for _ in range(3):
        run([x, y, y, weight], x=fed + 5)
    assert [array[0] for array in (*first, view)] == [0, 1, 1, 2, 2]
    assert not any(
        np.shares_memory(first[k], other) for k in range(4) for other in [fed, *first[:k]]
    )
    assert all(array.flags.writeable for array in first)


def test_a_shape_error_names_the_operator_the_shapes_and_the_line():
    x, y = static.data("x", [8, 3]), static.data("y", [4, 5])
    with pytest.raises(ValueError) as raised:
        line = next_line()
        paddle.matmul(x, y)
    assert f"{line}: matmul: cannot contract [8, 3] with [4, 5]" in str(raised.value)


def test_a_message_shows_sizes_and_not_formulas():
    y = static.data("x", [-1])[1:].reshape([2, 2])
    with pytest.raises(ValueError, match=r"cannot give \[6\] the shape \[2, 2\]"):
        run([y], x=np.ones(7, "float32"))


def test_a_failed_check_names_the_line_and_changes_no_state():
    counter = static.create_parameter([1], "float32", default_initializer=Constant(0))
    paddle.assign(counter + 1, counter)
    index = static.data("index", [-1], "int64")
    line = next_line()
    picked = paddle.gather(paddle.arange(5), index)
    start()
    with pytest.raises(IndexError, match=f"{line}: gather: index 9 is out of range .* size 5"):
        run([picked], index=np.array([0] * 70 + [9]))
    assert run([counter, picked], index=np.array([4]))[0] == 1


def test_one_compile_serves_every_batch_size(rng):
    x = trainable("x", [-1, 24], "float32")
    y = F.normalize(x - static.data("other", [-1, 24]))
    fetches = [y, *static.gradients(y.sum(), x)]
    with compiles() as count:
        for batch in [1, 0, 2, 7, 64, 5000]:
            array = rng.normal(size=(batch, 24)).astype("float32")
            result = run(fetches, x=array, other=np.zeros_like(array))[0]
            assert_close(result, array / np.linalg.norm(array, axis=1, keepdims=True))
        assert count() == 1


def test_shape_arithmetic_stays_symbolic():
    x = static.data("x", [-1, -1, 4])
    sizes = paddle.shape(x)
    y = x.reshape([sizes[0] * sizes[1], 2, 2]) + paddle.full([sizes[0] * sizes[1], 1, 1], 1.0)
    assert y.shape == [-1, 2, 2]
    with compiles() as count:
        for a, b in [(2, 3), (5, 7)]:
            assert_close(
                run([y], x=np.ones((a, b, 4), "float32"))[0], np.full((a * b, 2, 2), 2, "float32")
            )
        assert count() == 1


def test_a_fed_axis_is_guarded(rng):
    y = paddle.min(static.data("x", [3, 4], "float64"), static.data("axis", [1], "int64"))
    assert y.shape == [-1]
    array = rng.normal(size=(3, 4))
    with compiles() as count:
        for axis in (0, 1, 0, 1):
            assert_close(run([y], x=array, axis=np.array([axis]))[0], array.min(axis))
        assert count() == 2
    with pytest.raises(ValueError, match="axis 2 is not in the range"):
        run([y], x=array, axis=np.array([2]))


def test_small_integers_wrap_while_tracing():
    x = paddle.full([1], 3, "int64")
    for _ in range(80):
        x = x * x
    assert run([x])[0] == pow(3, 2**80, 2**64)


def test_gradients_go_by_the_flags_at_the_time():
    x = trainable("x", [])
    square = x * x
    same = square.cast("float64")
    y = same * square
    (whole,) = static.gradients(y, x)
    same.stop_gradient = True
    (part,) = static.gradients(y, x)
    (without,) = static.gradients(y, x, no_grad_set=[square])
    assert without is None
    assert run([whole, part], x=np.array(2.0)) == [32, 16]


def test_gradients_of_any_order():
    x = trainable("x", [-1])
    orders = [paddle.sin(x) * x]
    for _ in range(4):
        orders += static.gradients(orders[-1], x)
    at = np.linspace(-2, 2, 9)
    assert_close(run([orders[4]], x=at)[0], at * np.sin(at) - 4 * np.cos(at))


def test_target_gradients_and_inputs_that_get_none():
    x, unused, frozen = (
        trainable("x", [2]),
        trainable("unused", [2]),
        static.data("f", [2], "float64"),
    )
    seed = static.data("seed", [2], "float64")
    dx, *others = static.gradients(x * frozen, [x, unused, frozen], seed)
    assert others == [None, None]
    assert run([dx], x=[1, 1], f=[2, 3], seed=[10, 100])[0].tolist() == [20, 300]


def test_append_backward_and_fetching_by_name():
    x = trainable("x", [2])
    w = static.create_parameter([2], "float64", "w", default_initializer=Assign(np.array([3.0, 4])))
    ((parameter, gradient),) = static.append_backward((x * w).sum())
    start()
    assert parameter is w
    results = run([gradient, "w@GRAD", "x@GRAD"], x=[1, 2])
    assert [r.tolist() for r in results] == [[1, 2], [1, 2], [3, 4]]


def test_parameters_need_the_startup_program():
    w = static.create_parameter([2], "float32", "w")
    with pytest.raises(RuntimeError, match="'w' has no value yet; run the startup program"):
        run([w + 1])


def test_updates_all_read_the_old_state():
    values = np.arange(1600.0).reshape(40, 40)
    a, b = (
        static.create_parameter([40, 40], "float64", default_initializer=Assign(values * k))
        for k in (1, 2)
    )
    old_a, old_b = a.clone(), b.clone()
    paddle.assign(old_b + old_a.T, a)
    paddle.assign(old_a, b)
    start()
    run([])
    scope = static.global_scope()
    assert_close(np.array(scope.find_var(a.name).get_tensor()), values * 2 + values.T)
    assert_close(np.array(scope.find_var(b.name).get_tensor()), values)


def test_a_clone_for_testing_trains_nothing(program):
    w = static.create_parameter([], "float32", default_initializer=Constant(4))
    loss = w * w
    paddle.optimizer.SGD(0.25).minimize(loss)
    start()
    test, executor = program.clone(for_test=True), static.Executor()
    losses = [executor.run(p, fetch_list=[loss])[0] for p in (test, test, program, test)]
    assert losses == [16, 16, 16, 4]


def test_variables_keep_to_their_program_and_mode():
    x = static.data("x", [2])
    with pytest.raises(TypeError, match="has no value until its Program runs"):
        bool(x.sum() > 0)
    with static.program_guard(static.Program()), pytest.raises(ValueError, match="another Program"):
        x + 1
    paddle.disable_static()
    with pytest.raises(ValueError, match="static Variable in dygraph mode"):
        x + 1


def test_a_long_chain_needs_no_recursion():
    def chain(x):
        for _ in range(1500):
            x = x + 1
        return x

    assert Built(chain, [np.zeros(3, "int64")]).run()[0].tolist() == [1500] * 3


def ones_parameter():
    return static.create_parameter([2], "float64", default_initializer=Constant(1))


def test_a_written_parameter_keeps_its_gradient():
    w, x = ones_parameter(), static.data("x", [2], "float64")
    first, second = (w * x).sum(), (w * 3).sum()
    paddle.optimizer.SGD(0.1).minimize(first)
    paddle.optimizer.SGD(0.1).minimize(second)
    before, after = static.gradients(first, w) + static.gradients((w * w).sum(), w)
    start()
    assert_close(
        np.array(run([w, before, after], x=[1, 2])), np.array([[0.6, 0.5], [1, 2], [1.2, 1]])
    )


def test_a_written_feed_keeps_its_name_and_gradient():
    x = trainable("x", [2])
    y = x * x
    paddle.assign(y + 1, x)
    assert [r.tolist() for r in run([x, *static.gradients(y, x)], **{x.name: [2, 3]})] == [
        [5, 10],
        [4, 6],
    ]


def test_no_grad_stops_a_gradient():
    x = trainable("x", [])
    with paddle.no_grad():
        factor = x * 1
    assert run(static.gradients(x * factor, x), x=3) == [3]


def test_a_layer_trains_in_a_second_program():
    w = ones_parameter()
    start()
    with static.program_guard(static.Program()):
        paddle.optimizer.SGD(0.5).minimize(w.sum())
        static.Executor().run(static.default_startup_program())
        assert run([w])[0].tolist() == [0.5, 0.5]


def test_a_late_clone_refuses_to_show_trained_values(program):
    w = ones_parameter()
    paddle.optimizer.SGD(0.5).minimize(w.sum())
    late = w * 1
    start()
    with pytest.raises(NotImplementedError, match="recorded after minimize"):
        static.Executor().run(program.clone(for_test=True), fetch_list=[late])


def test_a_program_prints_its_calls(program):
    y = paddle.exp(static.data("x", [-1]))
    assert str(program) == f"x: feed float32[-1]\n{y.name} = exp(x=x)"


def test_state_that_is_fed_keeps_its_value_while_it_is_updated():
    values = np.arange(5000, dtype="float32")
    weight = paddle.create_parameter([5000], "float32", "w", default_initializer=Assign(values))
    x = static.data("x", [5000])
    paddle.optimizer.SGD(1.0).minimize((weight * x[::-1]).sum())
    static.Executor().run(static.default_startup_program())
    entry = static.global_scope().find_var("w").get_tensor()
    run([], x=entry)
    assert_close(np.array(entry), values - values[::-1])


def test_a_compiled_program_counts_in_a_global_variable():
    paddle.enable_static()
    main, startup, executor = static.Program(), static.Program(), static.Executor()
    with static.program_guard(main, startup):
        count = paddle.increment(static.create_global_var([1], 2, "int64", persistable=True))
    executor.run(startup)
    compiled = static.CompiledProgram(main, static.BuildStrategy())
    assert [executor.run(compiled, fetch_list=[count])[0].item() for _ in range(2)] == [3, 4]
    assert not main.all_parameters()


def test_a_tensor_has_at_most_64_axes(program):
    with pytest.raises(ValueError, match=r"test_static\.py:\d+: data: 'x' has 65 axes"):
        paddle.static.data("x", [1] * 65)
    with pytest.raises(ValueError, match=r"test_static\.py:\d+: unsqueeze: .* at most 64 axes"):
        paddle.static.data("x", [1] * 64).unsqueeze(0)

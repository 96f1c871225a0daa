"""Each GPU schedule at the sizes where it changes its plan, against the interpreter."""

import re

import numpy as np
import ptxas
import pytest
from helpers import Built, assert_close, assert_matches_interpreter, wavy

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock._core.operations import TABLE
from oarlock.compiler.gpu import schedule
from oarlock.compiler.gpu.codegen import ptx
from oarlock.compiler.pipeline import compile_module
from oarlock.dialects.errors import InternalError
from oarlock.runtime.gpu.arrays import DeviceArray, uploaded

pytestmark = pytest.mark.usefixtures("gpu")
sizes_known_or_not = pytest.mark.parametrize("symbolic", [False, True], ids=["fixed", "symbolic"])


def floats(rng, *shapes, dtype="float32"):
    return [rng.normal(size=shape).astype(dtype) for shape in shapes]


def with_gradients(function):
    def both(*inputs):
        y = function(*inputs)
        return [y, *paddle.static.gradients(y, inputs, wavy(inputs[0]).detach())]

    return both


def code_of(built):
    return list(built.stages().values())[-1]


def check_sizes(function, groups, symbolic, rng, dtype="float64"):
    for shapes in groups:
        assert_matches_interpreter(function, floats(rng, *shapes, dtype=dtype), symbolic)


@sizes_known_or_not
def test_reductions_along_any_axes(symbolic, rng):
    def function(x):
        choices = [(0,), (1,), (2,), (0, 1), (0, 2), (1, 2), None]
        return [reduce(x, axes) for axes in choices for reduce in (paddle.sum, paddle.min)]

    for shape in [(37, 45, 31), (3, 20_000, 3), (5, 36, 200)]:
        assert_matches_interpreter(function, [rng.random(shape, "float32")], symbolic)


@sizes_known_or_not
@pytest.mark.parametrize("axis", [0, 1])
def test_rows_that_are_used_again(axis, symbolic, rng):
    lengths = [2, 7, 64, 130, 1000, 2049, 9000]
    groups = [[(length, 10)[:: 1 - 2 * axis]] for length in lengths]
    check_sizes(with_gradients(lambda x: F.softmax(x, axis)), groups, symbolic, rng)


@sizes_known_or_not
def test_rows_and_columns_in_one_kernel(symbolic, rng):
    def function(x, gain):
        return F.normalize(x) * gain

    groups = [[(rows, n), (n,)] for rows, n in [(70, 3), (333, 96), (50, 770), (18, 9000)]]
    check_sizes(with_gradients(function), groups, symbolic, rng)


@sizes_known_or_not
@pytest.mark.parametrize("dtype", ["float32", "float64", "int64"])
def test_matmul_at_awkward_sizes(dtype, symbolic, rng):
    def function(a, b):
        return [a @ b, paddle.matmul(b, a, True, True) + 1]

    for m, k, n in [(1, 9, 1), (7, 1100, 3), (150, 17, 131), (128, 32, 64)]:
        arrays = [(3 * x).round().astype(dtype) for x in floats(rng, (2, m, k), (2, k, n))]
        assert_matches_interpreter(function, arrays, symbolic)


def test_an_infinity_stays_out_of_a_products_padding():
    a, b = np.ones((70, 19), "float32"), np.ones((19, 70), "float32")
    a[-1, -1], b[-1, -1] = np.inf, np.inf
    assert_matches_interpreter(paddle.matmul, [a, b])


@sizes_known_or_not
@pytest.mark.parametrize("dtype", ["bool", "float16", "float32", "int64"])
def test_transposes_across_tile_edges(dtype, symbolic, rng):
    x = rng.integers(0, 3, (2, 67, 96)).astype(dtype)
    built = Built(lambda x: x.transpose([0, 2, 1]), [x], symbolic)
    assert_close(built.run()[0], x.swapaxes(1, 2))
    assert "ld.shared" in code_of(built)


@sizes_known_or_not
@pytest.mark.parametrize("shape", [(5, 70), (40,)])
def test_a_scatter_adds_in_the_order_of_the_cpu(shape, symbolic, rng):
    def function(table, index, seed):
        return paddle.static.gradients(table[index], table, seed)

    arrays = [*floats(rng, shape), rng.integers(0, shape[0], 900), *floats(rng, (900, *shape[1:]))]
    built = Built(function, arrays, symbolic)
    (on_gpu,) = built.run()
    paddle.set_device("cpu")
    np.testing.assert_array_equal(on_gpu, built.run()[0])


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_one_compile_has_wide_accesses_and_holds_for_any_size(dtype, rng):
    built = Built(lambda x, y: x * y[:, 4:], floats(rng, (3, 8), (3, 12), dtype=dtype), True)
    assert re.search(r"ld\.global\.nc\.(v4\.b32|v2\.b64)", code_of(built))
    assert re.search(r"st\.global\.(v4\.b32|v2\.b64)", code_of(built))
    for width in (2, 5, 6, 8, 12, 1025):
        x, y = floats(rng, (3, width), (3, width + 4), dtype=dtype)
        assert_close(built.run(x, y)[0], x * y[:, 4:])


def test_a_slice_of_unknown_width_needs_no_signed_division(rng):
    (x,) = floats(rng, (3, 9))
    built = Built(lambda x: x[:, 1:] * 2, [x], True)
    assert "div.u" in code_of(built) and "div.s" not in code_of(built)
    assert_close(built.run()[0], x[:, 1:] * 2)


def test_only_the_first_half_of_a_split_reduction_has_a_wide_twin(rng):
    code = code_of(Built(lambda x: x.sum(0), floats(rng, (3, 8)), True))
    assert sorted(re.findall(r"entry kernel0_(\w+)", code)) == ["chunks", "chunks_aligned", "total"]


@sizes_known_or_not
def test_blocks_stride_over_further_tiles(symbolic, rng, monkeypatch):
    def function(x, w):
        return [x * 2, x.T + 1, F.softmax(x), x @ w, x.min(0)]

    monkeypatch.setattr(schedule, "_MOST_BLOCKS", 2)
    check_sizes(function, [[(141, 75), (75, 70)]], symbolic, rng)


@sizes_known_or_not
def test_long_float32_sums_stay_accurate(symbolic):
    x = np.full((2**20, 2), 0.1, "float32")
    columns, total = Built(lambda x: [x.sum(0), x.sum()], [x], symbolic).run()
    np.testing.assert_allclose(columns, x.sum(0, "float64"), rtol=2e-6)
    np.testing.assert_allclose(total, x.sum(dtype="float64"), rtol=2e-6)


def test_a_recomputed_value_equals_its_stored_twin(rng):
    def function(a, b):
        y = a * b + a
        return paddle.static.gradients(y.min(), y)

    assert Built(function, floats(rng, *[(70_000,)] * 2)).run()[0].sum() == 1


def test_a_team_agrees_on_the_sign_of_zero(rng):
    x = rng.choice(np.float32([0.0, -0.0]), (9, 700))
    (y,) = Built(lambda x: (x + 1) / x.max(1, keepdim=True), [x]).run()
    assert np.isinf(y).all() and (y == y[:, :1]).all()


def test_state_that_its_own_row_reads_is_updated_in_place(program, rng):
    (x,) = floats(rng, (6, 3000), dtype="float64")
    initial = paddle.nn.initializer.Constant(2.0)
    state = paddle.create_parameter([6, 1], "float64", default_initializer=initial)
    paddle.assign((paddle.static.data("x", x.shape, "float64") * state).max(1, True), state)
    executor = paddle.static.Executor()
    executor.run(paddle.static.default_startup_program())
    executor.run(feed={"x": x})
    stored = paddle.static.global_scope().find_var(state.name).get_tensor()
    assert_close(np.array(stored), 2 * x.max(1, keepdims=True))


@sizes_known_or_not
def test_indices_pass_two_to_the_32(symbolic, gpu):
    """Only a few bytes of the buffer are ever touched, so the emulator needs no memory for it."""
    device, step = gpu._gpu, 2**30 + 1
    x = DeviceArray(device, (0,), np.dtype("int8"))
    x.shape, x.nbytes = (4 * step + 1,), 4 * step + 1
    with device as driver:
        x.address = driver.allocate(x.nbytes)
        if x.address is None:
            pytest.skip("it needs 4 GiB of address space")
        for k in range(5):
            driver.copy(x.address + k * step, uploaded(np.int8([k + 1]), device).address, 1)
        try:
            hollow = np.broadcast_to(np.int8(0), x.shape)
            built = Built(lambda x: [x[::step], x[::step].max()], [hollow], symbolic)
            picked, greatest = built.run(x)
        finally:
            driver.free(x.address)
    assert (picked.tolist(), greatest) == ([1, 2, 3, 4, 5], 5)


def test_hundreds_of_results_fit_in_the_kernels_parameters():
    x = np.arange(640, dtype="float32").reshape(320, 2)
    assert [part.tolist() for part in paddle.unbind(paddle.to_tensor(x))] == x.tolist()


def test_an_intrinsic_that_would_end_the_process_is_refused():
    text = "define float @f(float %x) { %y = call float @llvm.exp.f32(float %x) ret float %y }"
    with pytest.raises(InternalError, match="exp"):
        ptx(text, ptxas.SM_80)


def test_compiling_needs_no_gpu_and_calls_no_library(rng):
    paddle.set_device("cpu")
    plan, arguments = Built(with_gradients(paddle.i0), floats(rng, (9, 70))).plan()
    code = compile_module(plan.record(arguments), TABLE, ptxas.SM_90).code.decode()
    assert ".target sm_90" in code and ".extern" not in code and "call" not in code

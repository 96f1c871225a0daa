"""Fusion, memory and the CPU schedules, as behaviour: kernel counts, arena sizes and numbers."""

from unittest import mock

import numpy as np
import pytest
from helpers import TARGETS, Built, assert_close, assert_matches_interpreter, targeting

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock._core.operations import TABLE
from oarlock.compiler.cpu.target import Target
from oarlock.compiler.fusion import groups
from oarlock.compiler.passes import plan_memory
from oarlock.compiler.pipeline import compile_module
from oarlock.dialects import sizes
from oarlock.dialects.prim.placement import LONGEST_SUM
from oarlock.runtime.executable import Binding, Executable

sizes_known_or_not = pytest.mark.parametrize("symbolic", [False, True], ids=["fixed", "symbolic"])


def floats(rng, *shapes):
    return [rng.normal(size=shape).astype("float32") for shape in shapes]


def with_gradients(function):
    def both(*inputs):
        y = function(*inputs)
        return [y, *paddle.static.gradients(y.sum(), inputs)]

    return both


@sizes_known_or_not
@pytest.mark.parametrize("p", [2, 1, 3, np.inf])
@pytest.mark.parametrize(
    ("shape", "axis"), [((64, 100), 1), ((8, 50, 32), 1), ((300, 40), 0), ((99_000,), 0)]
)
def test_normalize_with_its_gradient(shape, axis, p, symbolic, rng):
    def function(x, seed):
        y = F.normalize(x, p, axis)
        return [y, *paddle.static.gradients(y, x, seed)]

    built = Built(function, floats(rng, shape, shape), symbolic)
    assert built.kernels() <= 3
    assert built.binding().arena_bytes < np.prod(shape)  # a quarter of one full-size temporary


def residual_block(x, residual, gain, shift):
    return F.gelu(F.layer_norm(x + residual, x.shape[-1], gain, shift))


@pytest.mark.parametrize(
    ("function", "shapes", "kernels"),
    [
        (F.softmax, [(40, 50)], 1),
        (with_gradients(lambda x: F.softmax(x) ** 2), [(40, 50)], 1),
        (with_gradients(paddle.i0), [(100,)], 1),
        (with_gradients(lambda x: x.min(1)), [(9, 20, 30)], 1),
        (with_gradients(residual_block), [(400, 96), (400, 96), (96,), (96,)], 2),
        (lambda x, w, b: F.relu(F.linear(x, w, b)), [(4, 10, 30), (30, 20), (20,)], 1),
        (lambda x, c: paddle.tanh(x.T * c + x), [(70, 70), (70, 1)], 1),
        (lambda x: F.softmax(x.reshape([6, 5, 20])).reshape([30, 20]).exp(), [(30, 20)], 1),
    ],
)
def test_what_fuses(function, shapes, kernels, rng):
    arrays = floats(rng, *shapes)
    built = Built(function, arrays)
    assert built.kernels() == kernels
    assert built.binding().arena_bytes < arrays[0].size
    assert_matches_interpreter(function, arrays)


def test_repeated_layers_share_code_and_memory(rng):
    def layers(x, w):
        for _ in range(12):
            x = paddle.tanh(x @ w)
        return x

    built = Built(layers, floats(rng, (32, 32), (32, 32)))
    code = next(text for name, text in built.stages().items() if "fuse" in name)
    assert (built.kernels(), code.count("kernel.func")) == (12, 1)
    assert built.binding().arena_bytes == 2 * 32 * 32 * 4


@sizes_known_or_not
@pytest.mark.parametrize("target", TARGETS)
def test_reductions_along_any_axes(target, symbolic, rng):
    def function(x):
        choices = [(0,), (1,), (2,), (0, 1), (0, 2), (1, 2), None]
        return [reduce(x, axes) for axes in choices for reduce in (paddle.sum, paddle.min)]

    with targeting(target):
        for shape in [(37, 45, 131), (3, 20_000, 3)]:
            assert_matches_interpreter(function, [rng.random(shape, "float32")], symbolic)


@sizes_known_or_not
@pytest.mark.parametrize("target", TARGETS)
def test_matmul_at_awkward_sizes(target, symbolic, rng):
    def function(a, b):
        return [a @ b, paddle.matmul(b, a, True, True) + 1]

    with targeting(target):
        for m, k, n in [(1, 9, 1), (7, 300, 3), (150, 17, 131)]:
            assert_matches_interpreter(function, floats(rng, (2, m, k), (2, k, n)), symbolic)


@sizes_known_or_not
@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64"])
def test_transposes_across_tile_edges(dtype, symbolic, rng):
    x = rng.integers(0, 200, (2, 131, 270)).astype(dtype)
    assert_close(Built(lambda x: x.transpose([0, 2, 1]), [x], symbolic).run()[0], x.swapaxes(1, 2))


@sizes_known_or_not
@pytest.mark.parametrize("shape", [(2**23,), (2**22, 2), (16, 2**19)])
def test_long_float32_sums_stay_accurate(shape, symbolic):
    axis, x = int(np.argmax(shape)), np.full(shape, 0.1, "float32")
    (total,) = Built(lambda x: x.sum(axis), [x], symbolic).run()
    np.testing.assert_allclose(total, x.sum(axis, "float64"), rtol=2e-6)


def test_a_recomputed_value_equals_its_stored_twin(rng):
    """The gradient of `min` compares elements with the result, so they must match to the bit."""
    for dtype in ("float32", "float16"):
        arrays = [x.astype(dtype) for x in floats(rng, *[(70_000,)] * 2)]

        def function(a, b):
            y = a * b + a
            return paddle.static.gradients(y.min(), y)

        assert Built(function, arrays).run()[0].sum() == 1


def test_the_general_variant_broadcasts_at_run_time(rng):
    """Without example sizes, one piece of code must serve either operand being stretched."""
    built = Built(with_gradients(lambda a, b: a * b), floats(rng, (2, 40), (2, 40)), symbolic=True)
    plan, _ = built.plan()

    executable = Executable(compile_module(plan.record([None, None]), TABLE, TARGETS["256-bit"]))
    for shapes in [((5, 40), (5, 40)), ((1, 40), (5, 1)), ((0, 1), (1, 33))]:
        arrays = floats(rng, *shapes)
        results = Binding(executable, executable.signature.bind(arrays)).run(arrays)
        for actual, expected in zip(results, built.run(*arrays), strict=True):
            assert_close(actual, expected)
    assert executable.signature.bind(floats(rng, (2, 40), (3, 40))) is None


def test_code_is_generated_for_neon(rng):

    plan, arguments = Built(with_gradients(F.gelu), floats(rng, (9, 70)), symbolic=True).plan()
    stages = {}
    neon = Target.of("aarch64-unknown-linux-gnu", "generic", "+neon")
    artifact = compile_module(plan.record(arguments), TABLE, neon, stages.__setitem__)
    assert "fmla" in list(stages.values())[-1]
    assert artifact.code[18] == artifact.pool_code[18] == 183  # ELF's number for the machine


def test_the_parts_of_a_concat_share_their_code(rng):
    arrays = floats(rng, *[(3, 1 + k % 7) for k in range(60)])
    built = Built(lambda *parts: paddle.concat(parts, 1), arrays, symbolic=True)
    code = next(text for name, text in built.stages().items() if "fuse" in name)
    assert code.count("kernel.func") <= 3
    assert_close(built.run()[0], np.concatenate(arrays, 1))


def test_the_code_of_a_concat_grows_in_step_with_its_parts(rng):
    def additions(count):
        arrays = floats(rng, *[(2 + k, 4) for k in range(count)])
        built = Built(lambda *parts: paddle.concat(parts), arrays, symbolic=True)
        assert_close(built.run()[0], np.concatenate(arrays))
        code = "".join(text for name, text in built.stages().items() if name.endswith(".ll"))
        return code.count("add i64")

    assert additions(64) < additions(128) < 2.2 * additions(64)


def test_the_gradients_of_many_parts_share_their_code(rng):
    def function(*parts):
        return paddle.static.gradients(paddle.concat(parts).sin().sum(), parts)

    arrays = floats(rng, *[(2 + k, 4) for k in range(60)])
    built = Built(function, arrays, symbolic=True)
    code = next(text for name, text in built.stages().items() if "fuse" in name)
    assert code.count("kernel.func") <= 20
    for actual, x in zip(built.run(), arrays, strict=True):
        assert_close(actual, np.cos(x))


def rejoined(axis):
    """Cuts the whole in the reverse order, and weighs each piece."""

    def function(*parts):
        lengths = [paddle.shape(x)[axis] for x in reversed(parts)]
        pieces = paddle.concat(parts, axis).split(lengths, axis)
        whole = paddle.concat([piece * k for k, piece in enumerate(pieces)], axis)
        return [whole, *paddle.static.gradients((whole * whole).sum(), parts)]

    return function


@pytest.mark.parametrize(("target", "axis"), [("512-bit", 0), ("baseline", 1), ("gpu", 1)])
def test_parts_that_are_joined_and_cut_in_groups(target, axis, rng):
    lengths = [k % 5 for k in range(LONGEST_SUM + 3)]
    arrays = [np.moveaxis(x, 0, axis) for x in floats(rng, *[(n, 3) for n in lengths])]
    with targeting(target):
        whole, *gradients = Built(rejoined(axis), arrays, symbolic=True).run()
    weights = np.repeat(np.arange(len(lengths), dtype="float32"), lengths[::-1])
    joined, weights = np.concatenate(arrays, axis), np.expand_dims(weights, 1 - axis)
    assert_close(whole, joined * weights)
    assert_close(np.concatenate(gradients, axis), 2 * joined * weights**2)


def test_the_formulas_and_the_refusals_of_many_parts_grow_in_step(rng):
    def function(*parts):
        whole = paddle.concat(parts)
        return paddle.static.gradients((whole * whole).sum(), parts)

    def costs(count):
        built = Built(function, floats(rng, *[(2, 4)] * count), symbolic=True)
        with mock.patch.object(groups, "merge", wraps=groups.merge) as merge:
            fused = next(text for name, text in built.stages().items() if "fuse" in name)
        return np.array([len(fused), merge.call_count])

    assert all(costs(6 * LONGEST_SUM) < 3.7 * costs(2 * LONGEST_SUM))


@pytest.mark.parametrize("target", ["baseline", "gpu"])
def test_many_temporaries_with_sizes_of_their_own_are_live_at_once(target, rng):
    def function(*parts):
        doubled = [paddle.concat([x, x]) for x in parts]
        total = paddle.add_n([x.sum() for x in doubled])
        return [x * total for x in doubled]

    with targeting(target):
        arrays = floats(rng, *[(k % 7,) for k in range(LONGEST_SUM + 4)])
        assert_matches_interpreter(function, arrays, symbolic=True)


def test_a_slot_may_serve_hundreds_of_unrelated_sizes():
    slot = plan_memory._Slot()
    for k in range(400):
        slot.take(None, sizes.symbol(f"n{k}"), 1)
    examples = {f"n{k}": k * 7 % 400 for k in range(400)}
    assert sizes.rebuild(sizes.greatest(list(slot.needs)), examples) == 399


@pytest.mark.parametrize("is_late", [False, True])
@pytest.mark.parametrize("step", ["interleave", "thirds"])
def test_a_size_does_not_double_with_each_step(step, is_late):
    def function(x, library=paddle):
        y = x[x >= 0] if is_late else x
        split, join = (paddle.tensor_split, paddle.concat)
        if library is np:
            split, join = np.array_split, np.concatenate
        for _ in range(16):
            y = join([y[::2], y[1::2]] if step == "interleave" else split(y, 3)[::-1])
        return y

    def with_gradient(x):
        return [y := function(x), *paddle.static.gradients((y * y).sum(), x)]

    built = Built(with_gradient, [np.arange(23.0)], symbolic=True)
    for x in (np.arange(23.0), np.arange(8.0)):
        np.testing.assert_equal(built.run(x), [function(x, np), 2 * x])


def test_a_tail_of_known_length_after_a_loop_of_unknown_length(rng):
    def function(x):
        return paddle.concat([x.reshape([-1]), x[0, :3]]).exp()

    paddle.enable_static()
    with paddle.static.program_guard(paddle.static.Program()):
        y = function(paddle.static.data("x", [-1, 64]))
        (x,) = floats(rng, (5, 64))
        (result,) = paddle.static.Executor().run(feed={"x": x}, fetch_list=[y])
    assert_close(result, np.exp(np.concatenate([x.ravel(), x[0, :3]])))


def test_a_store_beside_a_split_reduction_keeps_its_axes(rng):
    def function(x, gain):
        scale = gain.exp()
        return [scale, (x * scale).sum()]

    assert_matches_interpreter(function, [rng.random((40_000, 3)), rng.random(3)])


@pytest.mark.parametrize("between", [lambda x: x.T, paddle.neg])
def test_long_chains_of_reshapes_compile(between, rng):
    def function(x):
        for step in range(300 if between is paddle.neg else 40):
            x = between(x.reshape([[6, 35], [10, 21], [14, 15]][step % 3]))
        return x

    assert_matches_interpreter(function, floats(rng, (210,)))


def test_long_columns_are_not_kept_for_every_lane(rng):
    built = Built(lambda x: F.softmax(x, 0), floats(rng, (50_000, 3)), symbolic=True)
    assert built.binding()._workspace_bytes < 50_000 * 3 * 4

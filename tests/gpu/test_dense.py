"""Products, convolutions and attention on a GPU, against the interpreter."""

import re

import numpy as np
import pytest
from helpers import Built, assert_close, assert_matches_interpreter
from test_dense import SEEDS, by_hand, normal, random_layer, with_gradients

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock.compiler import pipeline
from oarlock.compiler.gpu import matmul_schedule
from oarlock.dialects.dtypes import DType, encode

pytestmark = pytest.mark.usefixtures("gpu")
FEWER_SEEDS = SEEDS[: len(SEEDS) // 2]  # gradients take long to emulate


def whole(rng, dtype, *shape):
    """Small integers, whose sums of products are exact in any order."""
    return encode(rng.integers(-3, 4, shape), DType[dtype.upper()])


def code_of(built):
    return list(built.stages().values())[-1]


def kernels_of(built):
    return re.findall(r"\.entry (\w+)", code_of(built))


def assert_exact(built):
    for actual, expected in zip(built.run(), built.interpret(), strict=True):
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(("number", "tile"), list(enumerate(matmul_schedule._TILES)))
def test_every_tile_on_the_tensor_cores_and_off_them(number, tile, rng, monkeypatch):
    """The tiles take turns with the half types and the four transpositions."""
    monkeypatch.setattr(matmul_schedule, "_TILES", [tile])
    m, k, n, flip_a, flip_b = 136, 40, 152, bool(number & 1), bool(number & 2)
    shapes = (m, k)[:: -1 if flip_a else 1], (k, n)[:: -1 if flip_b else 1], (n,)
    for dtype in ["float16", "bfloat16"][number % 3 % 2], *["float32"] * (tile != (128, 128)):
        arrays = [whole(rng, dtype, *shape) for shape in shapes]
        built = Built(lambda a, b, c: F.relu(paddle.matmul(a, b, flip_a, flip_b) + c), arrays)
        assert_exact(built)
        assert built.kernels() == 1 and ("mma.sync" in code_of(built)) == (dtype != "float32")


@pytest.mark.parametrize("seed", SEEDS)
def test_random_products(seed):
    rng = np.random.default_rng(seed)
    m, n = (int(rng.choice([2, 7, 24, 61, 96, 130, 256])) for _ in range(2))
    k, batch = int(rng.choice([3, 32, 72, 301, 2500 if m * n < 3000 else 17])), [2] * (seed % 2)
    dtype = rng.choice(["float16", "bfloat16", "float16", "float32", "float64"])
    flip_a, flip_b, flip_y, symbolic = map(bool, rng.random(4) < 0.4)
    a = whole(rng, dtype, *batch, *((k, m) if flip_a else (m, k)))
    b = whole(rng, dtype, *batch[: rng.integers(2)], *((n, k) if flip_b else (k, n)))

    def product(a, b):
        y = paddle.matmul(a, b, flip_a, flip_b)
        return (y.mT * 2).abs() if flip_y else y

    assert_exact(Built(product, [a, b], symbolic))


def test_one_compile_of_a_half_product_holds_for_any_size(rng):
    built = Built(
        paddle.matmul, [normal(rng, *x, dtype="float16") for x in [(5, 8), (8, 24)]], True
    )
    assert kernels_of(built) == ["kernel0_aligned", "kernel0"]
    assert "ld.global.nc.v4.b32" in code_of(built)
    for m, k, n in [(5, 8, 24), (131, 104, 136), (3, 33, 16), (70, 64, 9), (4, 0, 8), (0, 8, 8)]:
        a, b = normal(rng, m, k, dtype="float16"), normal(rng, k, n, dtype="float16")
        assert_close(built.run(a, b)[0], (a.astype("float64") @ b).astype("float16"))


def test_halves_are_summed_in_float32_and_keep_infinities_in_place():
    a, b = np.ones((20, 4101), "float16"), np.ones((4101, 20), "float16")
    a[-1, -1], b[-1, -1], a[3, 0] = np.inf, np.inf, np.nan
    (y,) = assert_matches_interpreter(paddle.matmul, [a, b])
    assert y[0, 0] == 4100  # the nearest to 4101; a sum in float16 would stop at 2048


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_a_long_sum_with_few_tiles_is_split(dtype, rng):
    arrays = [whole(rng, dtype, 4, 2056), whole(rng, dtype, 2056, 264)]
    built = Built(lambda a, b: a @ b + 1, arrays)
    assert kernels_of(built) == ["kernel0_chunks", "kernel0_total"]
    assert_exact(built)


@pytest.mark.parametrize("seed", FEWER_SEEDS)
def test_random_layers_and_their_gradients(seed):
    rng = np.random.default_rng(seed)
    channels = int(rng.choice([3, 16, 20]))
    layer, shape, _ = random_layer(rng, channels)
    arrays = [normal(rng, int(rng.choice([1, 3])), channels, *rng.integers(5, 12, 2))]
    arrays.append(normal(rng, *shape))
    assert_matches_interpreter(with_gradients(layer), arrays, seed % 8 == 7, 1e-10)


def convolution(**how):
    def both(x, w, seed):
        y = F.conv2d(x, w, **how)
        return [y, *paddle.static.gradients(y, [x, w], seed)]

    return both


@pytest.mark.parametrize(("stride", "size"), [(1, 9), (2, 5)])
def test_a_half_convolution_and_both_gradients_use_tensor_cores(stride, size, rng):
    shapes = (2, 16, 9, 9), (24, 16, 3, 3), (2, 24, size, size)
    arrays = [whole(rng, "float16", *shape) for shape in shapes]
    built = Built(convolution(stride=stride, padding=1), arrays)
    assert_exact(built)
    products = [x for x in code_of(built).split(".entry") if "mma.sync" in x]
    assert len(products) >= 3 and "fma." not in code_of(built)
    assert built.binding().arena_bytes < 9 * arrays[0].nbytes  # which im2col alone would take


def test_a_depthwise_window_belongs_to_one_thread(rng):
    arrays = [whole(rng, "float32", 2, 8, 11, 12), whole(rng, "float32", 8, 1, 3, 3)]
    built = Built(lambda x, w: F.relu(F.conv2d(x, w, padding=1, groups=8)), arrays)
    assert_exact(built)
    assert "shfl" not in code_of(built) and ".shared" not in code_of(built)


@pytest.mark.parametrize("seed", FEWER_SEEDS)
def test_random_attention_in_slices(seed, monkeypatch):
    monkeypatch.setattr(pipeline, "GPU_SCORES", 1 << 10)
    rng = np.random.default_rng(seed)
    batch, heads, width = (int(rng.choice(x)) for x in ([1, 2], [2, 2, 4], [4, 8]))
    asking, asked = int(rng.choice([256, 270, 301])), int(rng.integers(65, 80))
    arrays = [normal(rng, batch, asking, heads, width)]
    arrays += [normal(rng, batch, asked, 1 if seed % 3 == 2 else heads, width) for _ in range(2)]
    masks = [rng.random((batch, 1, 1, asked)) < 0.8, normal(rng, asking, asked)]
    arrays += [mask for mask in masks if rng.random() < 0.3][:1]
    is_causal = len(arrays) == 3 and bool(rng.integers(2))

    def attention(*xs):
        return F.scaled_dot_product_attention(*xs, is_causal=is_causal)

    built = Built(with_gradients(attention), arrays, seed % 4 == 1)
    assert "turn0" in built.binding().signature.late_symbols
    expected = built.interpret()
    for _ in range(1 + (seed == 0)):  # the second run replays graphs
        for pair in zip(built.run(), expected, strict=True):
            assert_close(*pair, 1e-10)


def test_slices_of_half_attention_split_their_long_sums(rng, monkeypatch):
    monkeypatch.setattr(pipeline, "GPU_SCORES", 1 << 10)
    arrays = [normal(rng, 1, length, 1, 8, dtype="float16") for length in (140, 1100, 1100)]
    built = Built(F.scaled_dot_product_attention, arrays)
    assert any("chunks" in name for name in kernels_of(built)) and "mma.sync" in code_of(built)
    assert_close(built.run()[0], built.interpret()[0])


@pytest.mark.parametrize(
    ("function", "symbolic"), [(F.scaled_dot_product_attention, True), (by_hand, False)]
)
def test_attention_needs_memory_linear_in_the_length(function, symbolic):
    def arena(length):
        arrays = [np.zeros((1, length, 4, 8), "float32")] * 3
        return Built(with_gradients(function), arrays, symbolic).binding().arena_bytes

    assert arena(1 << 16) <= 2 * arena(1 << 15) < 4 * 4 * 2**30 // 8

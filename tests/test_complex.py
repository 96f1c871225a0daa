"""Complex dtypes: their arithmetic against NumPy's, their gradients, and every way to run them."""

import numpy as np
import pytest
from helpers import Built, assert_close, compiles

import oarlock as paddle
from oarlock import runtime

RNG = np.random.default_rng(0)
Z, W = (RNG.uniform(-2, 2, (2, 3, 2)) @ [1, 1j] for _ in range(2))

# Each is a function of the namespace, NumPy's or ours, and of two tensors.
COMPOSED = "log10 tan sinh cosh asin acos atan asinh acosh atanh"
ANALYTIC = f"exp expm1 log log1p sqrt sin cos tanh {COMPOSED}"
FUNCTIONS = {name: lambda m, z, w, name=name: getattr(m, name)(z) for name in ANALYTIC.split()}
STRUCTURE = {
    "arithmetic": lambda m, z, w: (z * w - 2j) / (w + z) + z**2,
    "pow": lambda m, z, w: z**w,
    "abs": lambda m, z, w: abs(z) * w,
    "matmul": lambda m, z, w: z @ w.T + z @ m.real(w).T,
    "mean": lambda m, z, w: z.mean(0) + w.sum(),
    "prod": lambda m, z, w: z.prod(1),
    "running": lambda m, z, w: m.cumprod(z, 1) + m.cumsum(w, 0),
    "choices": lambda m, z, w: m.where(z == w, 1j, m.concatenate([z, w.conj()])[::-2, ::-1]),
}
FUNCTIONS |= STRUCTURE


def applying(functions):
    return lambda *tensors: [function(paddle, *tensors) for function in functions.values()]


def test_values_agree_with_numpy():
    """What is composed of the others is only interpreted."""
    composed = {name: FUNCTIONS[name] for name in COMPOSED.split()}
    compiled = {name: x for name, x in FUNCTIONS.items() if name not in composed}
    results = Built(applying(compiled), [Z, W]).run()
    results += Built(applying(composed), [Z, W]).interpret()
    for function, result in zip((compiled | composed).values(), results, strict=True):
        assert_close(result, function(np, Z, W))


def test_single_precision_on_a_gpu(gpu):
    chosen = {name: STRUCTURE[name] for name in ("arithmetic", "matmul", "running")}
    results = Built(applying(chosen), np.complex64([Z, W])).run()
    for function, result in zip(chosen.values(), results, strict=True):
        assert_close(result, np.complex64(function(np, Z, W)))


def test_zeros_pick_the_side_of_a_cut_and_sizes_do_not_overflow():
    cuts = [complex(x, y) for x in (-2, 2) for y in (0.0, -0.0)]
    z = np.complex64([*cuts, 3e37 + 4e37j, 3e-30 - 4e-30j])
    names = "abs", "sqrt", "log", "reciprocal"
    results = Built(lambda z: [getattr(z, name)() for name in names], [z]).run()
    for name, result in zip(names, results, strict=True):
        np.testing.assert_allclose(result, getattr(np, name)(np.complex128(z)), rtol=1e-6)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_gradients_are_conjugate(name):
    """Each order predicts how the one below moves, as `Re(conj(gradient) * move)`. No compile."""

    def orders(z, w):
        y, results = [z.sum() * w.sum() + FUNCTIONS[name](paddle, z, w)], []
        for _ in range(2):
            loss = sum((part * (1 + 2j)).real().square().sum() for part in y)
            y = paddle.static.gradients(loss, [z, w])
            results += [loss, *y]
        return results

    run, moves, step = Built(orders, [Z, W]).interpreter(), (W * 1j, Z - 1), 1e-6
    here, ahead, behind = (run([Z + s * moves[0], W + s * moves[1]]) for s in (0, step, -step))
    for k in (0, 3):
        predicted = sum(map(np.vdot, here[k + 1 : k + 3], moves)).real
        assert predicted == pytest.approx((ahead[k] - behind[k]) / (2 * step), rel=1e-6)


def test_dygraph_tapes_views_and_takes_numbers_at_run_time():
    z = paddle.to_tensor(Z, stop_gradient=False)
    (z[1] * 2j).real().sum().backward()
    assert_close(z.grad.numpy(), np.array([[0], [-2j]]).repeat(3, 1))
    with compiles() as count:
        assert_close((z[1] * (1 - 3j)).numpy(), Z[1] * (1 - 3j))
    assert count() == 0


def test_to_static_carries_complex_numbers_through_a_loop():
    @paddle.jit.to_static
    def escape(z):
        while z.abs() < 10:
            z = z * (1 + 1j)
        return z

    z = paddle.to_tensor(1 + 2j, stop_gradient=False)
    (y := escape(z)).backward()
    assert (complex(y), z.grad.item()) == ((1 + 2j) * (1 + 1j) ** 5, (1 - 1j) ** 5)


def written_through_views(z, x):
    z, x = z * 1, x * 1
    seen = z.as_real()
    z.imag()[:, 1:] = x[1:3]
    z[0] *= 1j
    x[1:].reshape([2, 2]).as_complex()[1] = z[1, 1]
    return z, seen * 1, x


@pytest.mark.parametrize("mode", ["dygraph", "static", "to_static"])
def test_parts_share_their_tensors_memory(mode):
    z, x = Z.copy(), np.arange(5.0)
    if mode == "static":
        results = Built(written_through_views, [z, x]).interpret()
    else:
        wrap = paddle.jit.to_static if mode == "to_static" else lambda function: function
        results = [y.numpy() for y in wrap(written_through_views)(*map(paddle.to_tensor, (z, x)))]
    z.imag[:, 1:] = x[1:3]
    z[0] *= 1j
    x[1:].view(complex)[1] = z[1, 1]
    for result, expected in zip(results, [z, z.view(float).reshape(2, 3, 2), x], strict=True):
        assert_close(result, expected)


def test_a_part_is_lent_in_its_own_dtype():
    assert_close(np.from_dlpack(paddle.to_tensor(Z).imag()), Z.imag)
    assert_close(np.asarray(paddle.from_numpy(Z.astype(">c16")).imag(), copy=False) + 0, Z.imag)


def test_transforms_and_views_on_a_gpu(gpu):
    x = paddle.to_tensor(Z.real, stop_gradient=False)
    pairs = paddle.fft.rfft(x, norm="ortho").as_real()
    assert_close(pairs.numpy() @ [1, 1j], np.fft.rfft(Z.real, norm="ortho"))
    pairs.backward()
    slopes = np.fft.rfft(np.eye(3), norm="ortho").sum(1)
    assert_close(x.grad.numpy(), np.tile(slopes.real + slopes.imag, (2, 1)))


def test_an_artifact_and_a_checkpoint_hold_complex_numbers(program, tmp_path):
    z = paddle.static.data("z", [-1, 3], "complex128")
    paddle.compile_artifact(tmp_path / "net.oar", [z], [paddle.fft.ifft(z * paddle.assign(W[0]))])
    assert_close(runtime.load(tmp_path / "net.oar")(z=Z)[0], np.fft.ifft(Z * W[0]))
    paddle.disable_static()
    paddle.save({"z": paddle.to_tensor(Z)}, str(tmp_path / "state"))
    assert_close(paddle.load(str(tmp_path / "state"))["z"].numpy(), Z)


def test_dtypes(program):
    def of(dtype, shape=(2,)):
        return paddle.zeros(shape, dtype)

    single, double = paddle.complex64, paddle.complex128
    assert (of("int8") * 1j).dtype is (of("int64") + of(single)).dtype is single
    assert (of("float64") * 1j).dtype is (of("float64") / of(single)).dtype is double
    assert (of(single) * of(double, ())).dtype is paddle.to_tensor([1, 2j]).dtype is single
    assert of(single).abs().dtype is of(single).angle().dtype is paddle.float32
    assert paddle.is_complex(of(single)) and not of(single).is_floating_point()


def test_only_a_cast_drops_the_imaginary_part():
    z = paddle.to_tensor(Z.astype(">c16")[:, ::2])
    assert_close(z.astype("float64").numpy(), Z.real[:, ::2])
    for function in (paddle.erf, paddle.var, paddle.sort, paddle.floor, paddle.nn.functional.relu):
        with pytest.raises(ValueError, match=r"test_complex\.py:\d+: .*complex"):
            function(z)


def test_the_parts_of_a_normal_number_share_its_variance():
    paddle.seed(0)
    (draws,) = Built(lambda: paddle.normal(1 + 1j, 2.0, [4000]), []).interpret()[:1]
    assert draws.mean() == pytest.approx(1 + 1j, abs=0.1)
    np.testing.assert_allclose(np.cov(draws.real, draws.imag), 2 * np.eye(2), atol=0.2)


@pytest.mark.parametrize("name", ["exp", "tanh", "sqrt", "log", "sin", "cos"])
def test_finite_limits_at_infinity(name):
    parts = [0, 1, -1, 800, -800, np.inf, -np.inf, np.nan]
    z = np.array([complex(re, im) for re in parts for im in parts])
    with np.errstate(all="ignore"):
        wanted = getattr(np, name)(z)
    got, is_finite = getattr(paddle, name)(paddle.to_tensor(z)).numpy(), np.isfinite(wanted)
    np.testing.assert_array_equal(np.isfinite(got), is_finite)
    np.testing.assert_allclose(got[is_finite], wanted[is_finite], rtol=1e-14)

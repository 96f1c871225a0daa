"""Measures each routine's error in units in the last place, against the bounds that docs state."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest
from helpers import EVERYWHERE, Built, targeting
from routines import ELEMENTARY, SPECIAL, error
from scipy import special

import oarlock as paddle
from oarlock.dialects.dtypes import DType, decode, encode

ROUTINES = ELEMENTARY | {name: SPECIAL[name] for name in ("i0", "i1")}
NAMED = [name for name in ROUTINES if name != "pow"]  # as NumPy or SciPy has them
SLOW_IN_MPMATH = {"exp", "expm1", "tanh", "sinh", "cosh", "erf", "i0", "i1"}  # for huge arguments
EDGES = [0.0, -0.0, np.inf, -np.inf, np.nan, 1.0, -1.0]

widths = pytest.mark.parametrize("dtype", ["float32", "float64"])
targets = pytest.mark.parametrize("target", ["512-bit", "baseline", "gpu"])


def numpy_form(name):
    return getattr(np, name, None) if name not in ("i0", "i1", "erf") else getattr(special, name)


def run(function, target, *arrays):
    with targeting(target):
        return Built(function, arrays, symbolic=True).run()[0]


def any_floats(rng, dtype, count):
    """Every exponent is as likely as any other, subnormals included."""
    values = np.frombuffer(rng.bytes(count * np.dtype(dtype).itemsize), dtype)
    return values[np.isfinite(values)]


def worst_ulp(actual, exact):
    return max(error(*pair) for pair in zip(actual, exact, strict=True))


@widths
@targets
@pytest.mark.parametrize("name", NAMED)
def test_error_bound(name, target, dtype, rng):
    routine, (low, _) = ROUTINES[name], ROUTINES[name].domain
    near_overflow = rng.uniform(*((86, 93) if dtype == "float32" else (705, 715)), 60)
    near_zeros = np.pi / 2 * rng.integers(1, 2**21, 100)
    moderate = [rng.uniform(max(low, -reach), reach, 500) for reach in (routine.reach, 2)]
    spans = [*moderate, 10 ** rng.uniform(1, 12, 100), near_overflow, near_zeros]
    x = routine.inside(np.concatenate([*spans, any_floats(rng, dtype, 400)]).astype(dtype))
    x = x[abs(x) < 1e4] if name in SLOW_IN_MPMATH else x
    worst, argument = routine.worst(x, run(routine.ours, target, x))
    assert worst <= routine.bound, argument


@widths
@pytest.mark.parametrize("target", ["512-bit", "gpu"])
@pytest.mark.parametrize("name", NAMED)
def test_zeros_infinities_and_nan(name, target, dtype):
    huge = np.finfo(dtype).max
    x = np.array([*EDGES, huge, -huge], dtype)
    with np.errstate(all="ignore"):
        wanted = numpy_form(name)(x.astype("float64")).astype(dtype)
    if name in ("i0", "i1"):  # SciPy gives NaN at the infinities, and loses the sign of zero
        wanted[2:4] = wanted[-2:]
        wanted[1] = 1 if name == "i0" else -0.0
    got = run(getattr(paddle, name), target, x)
    np.testing.assert_allclose(got, wanted, rtol=4 * np.finfo(dtype).eps)
    assert (np.signbit(got) == np.signbit(wanted))[~np.isnan(wanted)].all()


@widths
@targets
@pytest.mark.parametrize("base", [2, 10])
def test_the_logarithm_of_a_power_of_its_base_is_whole(base, target, dtype):
    """People take its floor or its ceiling."""
    most = int(np.log(np.finfo(dtype).max) / np.log(base)) - 2
    exponents = range(-most, most + 2)
    powers = np.array([float(Fraction(base) ** k) for k in exponents], dtype)
    assert run(getattr(paddle, f"log{base}"), target, powers).tolist() == list(exponents)


@widths
def test_atan2_error_bound(dtype, rng):
    sides = (np.r_[any_floats(rng, dtype, 600)[:500], rng.normal(size=1500)] for _ in "yx")
    y, x = (side.astype(dtype) for side in sides)
    with mpmath.workprec(120):
        wanted = [mpmath.atan2(float(a), float(b)) for a, b in zip(y, x, strict=True)]
        assert worst_ulp(run(paddle.atan2, "512-bit", y, x), wanted) <= 2
    y, x = all_pairs([*EDGES, np.finfo(dtype).max, np.finfo(dtype).smallest_subnormal], dtype)
    got = run(paddle.atan2, "512-bit", y, x)
    np.testing.assert_allclose(got, wanted := np.arctan2(y, x), rtol=np.finfo(dtype).eps)
    assert (np.signbit(got) == np.signbit(wanted))[~np.isnan(wanted)].all()


def test_sine_of_the_float_nearest_a_multiple_of_half_pi():
    x = np.array([6381956970095103 * 2.0**797])
    with mpmath.workprec(1200):
        assert worst_ulp(run(paddle.cos, "512-bit", x), [mpmath.cos(mpmath.mpf(x[0]))]) <= 1


@widths
@targets
def test_pow_error_bound(target, dtype, rng):
    x = np.concatenate([abs(any_floats(rng, dtype, 500)), rng.uniform(0.5, 2, 1000).astype(dtype)])
    reach = np.log(np.finfo(dtype).max) * 1.1
    y = (rng.uniform(-reach, reach, x.size) / np.log(x.astype("float64"))).astype(dtype)
    with mpmath.workprec(120):
        wanted = [mpmath.mpf(float(a)) ** float(b) for a, b in zip(x, y, strict=True)]
        assert worst_ulp(run(paddle.pow, target, x, y), wanted) <= 2


def all_pairs(values, dtype):
    return [side.ravel() for side in np.meshgrid(*[np.array(values, dtype)] * 2)]


@widths
def test_pow_special_cases(dtype):
    x, y = all_pairs([*EDGES, 2, -2, 3, -3, 0.5, -0.5, 1e30, -1e30], dtype)
    with np.errstate(all="ignore"):
        wanted = np.power(x, y)
    got = run(paddle.pow, "512-bit", x, y)
    np.testing.assert_allclose(got, wanted, rtol=2 * np.finfo(dtype).eps)
    assert (np.signbit(got) == np.signbit(wanted))[~np.isnan(wanted)].all()


@widths
@targets
def test_remainder_is_exact(target, dtype, rng):
    wild = [any_floats(rng, dtype, 2100)[:2000] for _ in range(2)]
    tame = rng.normal(0, 100, (2, 2000)).astype(dtype)
    x, y = map(np.concatenate, zip(wild, tame, all_pairs([*EDGES, 0.1, 6, 3], dtype), strict=True))
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(run(paddle.remainder, target, x, y), np.remainder(x, y))


@widths
@pytest.mark.parametrize("name", ["floor", "ceil", "round", "trunc"])
def test_rounding_is_exact(name, dtype, rng):
    x = np.concatenate([any_floats(rng, dtype, 2000), np.arange(-4, 4, 0.25), EDGES]).astype(dtype)
    got, wanted = run(getattr(paddle, name), "baseline", x), getattr(np, name)(x)
    np.testing.assert_array_equal(got, wanted)
    assert (np.signbit(got) == np.signbit(wanted))[~np.isnan(wanted)].all()


@pytest.mark.parametrize("half", [DType.FLOAT16, DType.BFLOAT16])
@pytest.mark.parametrize("target", EVERYWHERE)
def test_half_conversions_are_exact(half, target, rng):
    every = np.arange(2**16, dtype="uint16").view(half.storage)
    with np.errstate(invalid="ignore"):
        wide = decode(every).astype("float32")
    np.testing.assert_array_equal(run(lambda x: x.cast("float32"), target, every), wide)
    finite = np.sort(wide[np.isfinite(wide)]).astype("float64")
    ties = ((finite[1:] + finite[:-1]) / 2).astype("float32")
    x = np.concatenate([wide, ties, any_floats(rng, "float32", 5000), np.float32([65520, 65519])])
    got = run(lambda x: x.cast(half), target, x)
    np.testing.assert_array_equal(decode(got), decode(encode(x, half)))

"""Holds the special functions to the bounds that docs state."""

import numpy as np
import pytest
from helpers import Built, targeting
from routines import NEAR_A_ZERO, SPECIAL, polygamma
from scipy import special

import oarlock as paddle

widths = pytest.mark.parametrize("dtype", ["float32", "float64"])


def assert_bounded(routine, x, target):
    x = routine.inside(x)
    with targeting(target):
        error, argument = routine.worst(x, Built(routine.ours, [x]).run()[0])
    assert error <= routine.bound, argument


def arguments(routine, rng, count):
    moderate = [rng.uniform(0, reach, count) for reach in (3, routine.reach)]
    near_one = 1 - 10 ** rng.uniform(-7, 0, count // 2)
    x = np.concatenate([*moderate, near_one, 10 ** rng.uniform(-20, 20, count // 2)])
    return x * rng.choice([-1, 1], x.size)


@widths
@pytest.mark.thorough(target="gpu")
@pytest.mark.parametrize("target", ["512-bit", "baseline", "gpu"])
@pytest.mark.parametrize("name", SPECIAL)
def test_error_bound(name, target, dtype, rng):
    assert_bounded(SPECIAL[name], arguments(SPECIAL[name], rng, 30).astype(dtype), target)


@pytest.mark.thorough()
@pytest.mark.parametrize("order", range(3, 100, 3))
def test_error_bound_of_every_order(order, rng):
    routine = polygamma(order)
    assert_bounded(routine, arguments(routine, rng, 20), ["512-bit", "baseline"][order // 2 % 2])


@pytest.mark.parametrize("target", ["512-bit", "baseline", "gpu"])
@pytest.mark.parametrize("name", ["lgamma", "digamma", "polygamma2"])
def test_error_bound_where_the_reflection_cancels(name, target, rng):
    routine, x = SPECIAL[name], -(10 ** rng.uniform(-0.5, 1, 500_000))
    here, mirrored = routine.ours(paddle.to_tensor(np.stack([x, 1 - x]))).numpy()
    near = x[abs(here) < 2 * NEAR_A_ZERO * abs(mirrored)][:60]
    assert near.size > 20
    assert_bounded(routine, near, target)


@pytest.mark.parametrize("order", [2, 7, 100])
def test_polygamma_overflows_and_underflows_when_its_result_does(order, rng):
    small = np.exp((special.gammaln(order + 1) - rng.uniform(705, 712, 15)) / (order + 1))
    large = np.exp((special.gammaln(order) + rng.uniform(700, 747, 30)) / order)
    assert_bounded(polygamma(order), np.r_[small, -small, large], "512-bit")


@widths
def test_zeros_poles_infinities_and_nan(dtype):
    x, inf, nan = np.array([0, -3, np.inf, np.nan], dtype), np.inf, np.nan
    limits = {
        "lgamma": [inf, inf, inf, nan],
        "digamma": [-inf, nan, inf, nan],
        "polygamma1": [inf, inf, 0.0, nan],
        "polygamma2": [-inf, -inf, -0.0, nan],
        "erfinv": [0.0, nan, nan, nan],
    }
    results = Built(lambda x: [SPECIAL[name].ours(x) for name in limits], [x]).run()
    np.testing.assert_equal(dict(zip(limits, (x.tolist() for x in results), strict=True)), limits)
    scaled = Built(lambda x: [x.i0e(), x.i1e()], [np.delete(x, 1)]).run()
    np.testing.assert_equal(scaled, [[1, 0, nan], [0, 0, nan]])


def test_odd_functions_keep_the_sign_of_zero_also_when_they_are_folded():
    built = Built(lambda x: [x.i1(), x.i1e(), x.erfinv()], [np.array([0.0, -0.0])])
    assert np.signbit([*built.run(), *built.interpret()]).tolist() == [[False, True]] * 6


def test_incomplete_gamma_in_both_tails(rng):
    a = 10 ** rng.uniform(-4, 3, 200)
    x = np.r_[10 ** rng.uniform(-4, 2.5, 100), a[100:] * rng.uniform(0.5, 1.5, 100)]
    results = Built(lambda a, x: [paddle.gammainc(a, x), paddle.gammaincc(a, x)], [a, x]).run()
    expected = [special.gammainc(a, x), special.gammaincc(a, x)]
    np.testing.assert_allclose(results, expected, rtol=1e-11, atol=1e-300)
    with pytest.raises(ValueError, match="cannot be negative"):
        paddle.gammainc(paddle.to_tensor([-1.0]), paddle.ones([1]))

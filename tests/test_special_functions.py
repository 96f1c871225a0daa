"""Holds the special functions to the bounds that docs state."""

import mpmath
import numpy as np
import pytest
from helpers import Built, targeting
from scipy import special
from test_math_routines import worst_ulp

import oarlock as paddle


def scaled_bessel(order):
    return lambda x: mpmath.besseli(order, x) * mpmath.exp(-abs(x))


def positive(rng):
    return np.r_[rng.uniform(0, 3, 40), rng.uniform(0, 12, 30), 10 ** rng.uniform(-8, 20, 20)]


def signed(rng):
    return positive(rng) * rng.choice([-1, 1], 90)


def inside_one(rng):
    return np.r_[rng.uniform(-1, 1, 30), 1 - 10 ** rng.uniform(-7, 0, 20), 1e-20]


# name: (ours, the exact function, the bound in ULP, arguments)
FUNCTIONS = {
    "lgamma": (paddle.lgamma, mpmath.loggamma, 4, positive),
    "digamma": (paddle.digamma, mpmath.digamma, 4, positive),
    "trigamma": (lambda x: paddle.polygamma(x, 1), lambda x: mpmath.psi(1, x), 4, positive),
    "erfinv": (paddle.erfinv, mpmath.erfinv, 4, inside_one),
    "i0e": (paddle.i0e, scaled_bessel(0), 4, signed),
    "i1e": (paddle.i1e, scaled_bessel(1), 4, signed),
}


@pytest.mark.parametrize("target", ["512-bit", "baseline"])
def test_error_bounds(target, rng):
    cases = [
        (name, ours, exact, bound, draw(rng).astype(dtype))
        for name, (ours, exact, bound, draw) in FUNCTIONS.items()
        for dtype in ("float32", "float64")
    ]

    def apply(*tensors):
        return [case[1](x) for case, x in zip(cases, tensors, strict=True)]

    with targeting(target):
        results = Built(apply, [case[-1] for case in cases]).run()
    with mpmath.workprec(80):
        for (name, _, exact, bound, x), got in zip(cases, results, strict=True):
            assert worst_ulp(got, [exact(mpmath.mpf(float(value))) for value in x]) <= bound, name


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_zeros_infinities_and_nan(dtype):
    x, inf, nan = np.array([0, np.inf, np.nan], dtype), np.inf, np.nan
    limits = {
        "lgamma": [inf, inf, nan],
        "digamma": [-inf, inf, nan],
        "trigamma": [inf, 0, nan],
        "erfinv": [0, nan, nan],
        "i0e": [1, 0, nan],
        "i1e": [0, 0, nan],
    }
    results = Built(lambda x: [FUNCTIONS[name][0](x) for name in limits], [x]).run()
    np.testing.assert_equal(dict(zip(limits, results, strict=True)), limits)


def test_odd_functions_keep_the_sign_of_zero_also_when_they_are_folded():
    built = Built(lambda x: [x.i1(), x.i1e(), x.erfinv()], [np.array([0.0, -0.0])])
    assert np.signbit([*built.run(), *built.interpret()]).tolist() == [[False, True]] * 6


def test_reflection_and_high_orders(rng):
    x = rng.uniform(-30, 30, 64)
    results = Built(lambda x: [x.lgamma(), *(x.polygamma(n) for n in (0, 1, 7))], [x]).run()
    expected = [special.gammaln(x), *(special.polygamma(n, x) for n in (0, 1, 7))]
    np.testing.assert_allclose(results, expected, rtol=1e-12, atol=1e-14)


def test_incomplete_gamma_in_both_tails(rng):
    a = 10 ** rng.uniform(-4, 3, 200)
    x = np.r_[10 ** rng.uniform(-4, 2.5, 100), a[100:] * rng.uniform(0.5, 1.5, 100)]
    results = Built(lambda a, x: [paddle.gammainc(a, x), paddle.gammaincc(a, x)], [a, x]).run()
    expected = [special.gammainc(a, x), special.gammaincc(a, x)]
    np.testing.assert_allclose(results, expected, rtol=1e-11, atol=1e-300)
    with pytest.raises(ValueError, match="cannot be negative"):
        paddle.gammainc(paddle.to_tensor([-1.0]), paddle.ones([1]))

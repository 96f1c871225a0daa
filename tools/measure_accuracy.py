"""Prints each math routine's greatest error, in units in the last place.

float64 is measured against mpmath, at every exponent and on a sample of moderate numbers.
float32 is measured on every input, against the float64 routine, whose own error is 2^-29 of a
unit there.
"""

import argparse

import mpmath
import numpy as np

import oarlock as paddle

ANY, POSITIVE = (-np.inf, np.inf), (0, np.inf)
CHUNK = 1 << 22
EXPONENT = 7.28125  # the tests vary both of pow's arguments


def bessel(order, is_scaled):
    return lambda x: mpmath.besseli(order, x) * (mpmath.exp(-abs(x)) if is_scaled else 1)


# name: ours, the exact one, where it is measured, and where it does most of its work
ROUTINES = {
    "exp": (paddle.exp, mpmath.exp, ANY, 720),
    "expm1": (paddle.expm1, mpmath.expm1, ANY, 40),
    "log": (paddle.log, mpmath.log, POSITIVE, 4),
    "log1p": (paddle.log1p, mpmath.log1p, (-1, np.inf), 4),
    "tanh": (paddle.tanh, mpmath.tanh, ANY, 10),
    "sin": (paddle.sin, mpmath.sin, ANY, 100),
    "cos": (paddle.cos, mpmath.cos, ANY, 100),
    "tan": (paddle.tan, mpmath.tan, ANY, 100),
    "log2": (paddle.log2, lambda x: mpmath.log(x, 2), POSITIVE, 4),
    "log10": (paddle.log10, mpmath.log10, POSITIVE, 4),
    "sinh": (paddle.sinh, mpmath.sinh, ANY, 720),
    "cosh": (paddle.cosh, mpmath.cosh, ANY, 720),
    "asin": (paddle.asin, mpmath.asin, (-1, 1), 1),
    "acos": (paddle.acos, mpmath.acos, (-1, 1), 1),
    "atan": (paddle.atan, mpmath.atan, ANY, 10),
    "asinh": (paddle.asinh, mpmath.asinh, ANY, 10),
    "acosh": (paddle.acosh, mpmath.acosh, (1, np.inf), 10),
    "atanh": (paddle.atanh, mpmath.atanh, (-1, 1), 1),
    "erf": (paddle.erf, mpmath.erf, ANY, 6),
    "pow": (lambda x: x**EXPONENT, lambda x: x**EXPONENT, POSITIVE, 100),
    "erfinv": (paddle.erfinv, mpmath.erfinv, (-1, 1), 1),
    "i0": (paddle.i0, bessel(0, False), ANY, 30),
    "i1": (paddle.i1, bessel(1, False), ANY, 30),
    "i0e": (paddle.i0e, bessel(0, True), ANY, 30),
    "i1e": (paddle.i1e, bessel(1, True), ANY, 30),
    "lgamma": (paddle.lgamma, mpmath.loggamma, POSITIVE, 20),
    "digamma": (paddle.digamma, mpmath.digamma, POSITIVE, 20),
    "trigamma": (lambda x: paddle.polygamma(x, 1), lambda x: mpmath.psi(1, x), POSITIVE, 20),
}


def on_every_float32(function, domain, step):
    """The error, and an argument that has it."""

    @paddle.jit.to_static
    def errors(x):
        got, exact = function(x), function(x.cast("float64"))
        power = (exact.abs().clip(2.0**-126, 2.0**127).view("int64") >> 52 << 52).view("float64")
        error = (got.cast("float64") - exact).abs() / (power * 2.0**-23)
        rounded = exact.cast("float32")
        is_alike = (got == rounded) & rounded.isinf() | got.isnan() & exact.isnan()
        is_outside = (x < domain[0]) | (x > domain[1])
        return paddle.where(is_alike | is_outside, 0.0, paddle.where(error.isnan(), np.inf, error))

    worst, offsets = (0.0, 0.0), np.arange(0, CHUNK * step, step, dtype=np.uint32)
    for start in range(0, 1 << 32, CHUNK * step):
        x = (offsets + np.uint32(start)).view(np.float32)
        if domain[0] < 0 or not np.signbit(x[0]):
            found = np.from_dlpack(errors(paddle.from_numpy(x)))
            worst = max(worst, (found[at := found.argmax()], x[at]))
    return worst


def on_some_float64(function, exact, domain, reach, count):
    rng = np.random.default_rng(0)
    exponents = np.arange(-1074, 1024)
    ladder = [sign * np.ldexp(rng.uniform(1, 2, exponents.size), exponents) for sign in (1, -1)]
    x = np.concatenate([*ladder, *(rng.uniform(-r, r, count // 2) for r in (reach, 2))])
    x = x[(x > domain[0]) & (x < domain[1])]
    worst = (0.0, 0.0)
    with mpmath.workprec(100):
        for argument, got in zip(x, function(paddle.to_tensor(x)).numpy(), strict=True):
            wanted = exact(mpmath.mpf(argument))
            if np.isinf(nearest := float(wanted)):
                error = 0.0 if got == nearest else np.inf
            else:
                unit = np.spacing(np.nextafter(abs(nearest), 0))
                error = float(abs(got - wanted) / unit) if np.isfinite(got) else np.inf
            worst = max(worst, (error, argument))
    return worst


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=ROUTINES, help=", ".join(ROUTINES))
    parser.add_argument("--step", type=int, default=1, help="take every so manyth float32")
    parser.add_argument("--samples", type=int, default=30_000, help="of moderate float64")
    options = parser.parse_args()
    print("| Routine | float32 | at | float64 | at |\n|---|--:|--:|--:|--:|")
    for name in options.names:
        function, exact, domain, reach = ROUTINES[name]
        single = on_every_float32(function, domain, options.step)
        double = on_some_float64(function, exact, domain, reach, options.samples)
        cells = (f"{error:.2f} | {argument:.9g}" for error, argument in (single, double))
        print(f"| `{name}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()

"""Derives every constant of the math routines, and prints `compiler/math/coefficients.py`.

    python tools/fit_coefficients.py > compiler/math/coefficients.py

Each polynomial is the weighted least-squares fit at Chebyshev points, which is close to minimax,
of the least degree that meets its bound. Coefficients are rounded one at a time, lowest first,
and the rest are fitted again to make up for it.
"""

import mpmath as mp
import numpy as np

mp.mp.dps = 100
POINTS = 96
TYPES = {"f32": (np.float32, 24), "f64": (np.float64, 53)}


def of_square(function):
    return lambda z: function(mp.sqrt(z))


def bessel_far(order):
    return lambda t: mp.besseli(order, 1 / t) * mp.exp(-1 / t) / mp.sqrt(t)


def bessel_near(order):
    """The fit for `(x**order / scaled)**2`, less its value at zero and over `x`."""

    def whole(x):
        return (x**order * mp.exp(x) / mp.besseli(order, x)) ** 2

    return lambda x: (whole(x) - 4**order) / x, (0, 4), 1.5, lambda x: x / whole(x) / 2


def stirling_rest(x):
    return mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2


def erfinv_ratio(w):
    """`erfinv(x) / x`, where `w` is `-log(1 - x**2)`."""
    x = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(x) / x


def digamma_zero():
    return mp.findroot(mp.digamma, 1.46)


def gamma_fits():
    """float32 is computed with these too."""
    zero = digamma_zero()
    return {
        "lgamma": (lambda x: mp.loggamma(x) / (x - 1) / (x - 2), (0.75, 2.5), 1.5, lambda x: 2),
        "stirling": (of_square(lambda t: stirling_rest(1 / t) / t), (0, 1 / 64), 0, mp.sqrt),
        "digamma": (lambda x: mp.digamma(x) / (x - zero), (1, 2), 1.5, lambda x: 1),
        "digamma_far": (
            lambda t: (mp.digamma(1 / t) + mp.log(t) + t / 2) / t**2,
            (0, 0.5),
            0.25,
            lambda t: 2 * t * t,
        ),
    }


def fits(short):
    """name: (function, interval, centre, the result's relative error per unit of the fit's)."""
    half_ln2, s_squared, quarter_pi_squared = 0.3467, 0.02944, 0.6170
    erf_end, erfinv_end = (4, 4) if short == "f32" else (6, 6.01)
    table = {
        "exp": (
            lambda r: (mp.expm1(r) - r) / r**2,
            (-half_ln2, half_ln2),
            0,
            lambda r: r * r / abs(mp.expm1(r)),
        ),
        "tanh": (of_square(lambda x: (mp.tanh(x) - x) / x**3), (0, 0.625**2), 0, lambda z: z),
        "log": (
            of_square(lambda s: 2 * (mp.atanh(s) - s) / s**3),
            (0, s_squared),
            0,
            lambda z: z / 2,
        ),
        "sin": (
            of_square(lambda x: (mp.sin(x) - x) / x**3),
            (0, quarter_pi_squared),
            0,
            lambda z: z,
        ),
        "cos": (
            of_square(lambda x: (mp.cos(x) - 1 + x * x / 2) / x**4),
            (0, quarter_pi_squared),
            0,
            lambda z: z * z,
        ),
        "tan": (
            of_square(lambda x: (mp.tan(x) - x) / x**3),
            (0, quarter_pi_squared),
            0,
            lambda z: 2 * z,
        ),
        "erf": (of_square(lambda x: mp.erf(x) / x - 1), (0, 1), 0, lambda z: 1),
        "log_erfc": (
            lambda x: mp.log(mp.erfc(x)),
            (1, erf_end),
            1,
            lambda x: mp.erfc(x) + mp.mpf(2) ** (4 - TYPES[short][1]),
        ),
        "i0": (
            of_square(lambda x: (mp.besseli(0, x) - 1) / x**2),
            (0, 16),
            0,
            of_square(lambda x: x * x / mp.besseli(0, x)),
        ),
        "i1": (
            of_square(lambda x: (mp.besseli(1, x) / x - 0.5) / x**2),
            (0, 16),
            0,
            of_square(lambda x: x**3 / mp.besseli(1, x)),
        ),
        "i0e": bessel_near(0),
        "i1e": bessel_near(1),
        "i0_far": (bessel_far(0), (0, 0.25), 0.125, lambda t: 2.5),
        "i1_far": (bessel_far(1), (0, 0.25), 0.125, lambda t: 2.5),
        "erfinv": (erfinv_ratio, (0, 6.25), 2.5, lambda w: 1),
        "erfinv_far": (lambda s: erfinv_ratio(s * s), (2.5, erfinv_end), 3.5, lambda s: 1 / s),
    }
    if short == "f64":  # pow multiplies this logarithm's error by up to 745
        series = of_square(lambda s: 2 * (mp.atanh(s) - s - s**3 / 3) / s**5)
        table["long_log"] = (series, (0, s_squared), 0, lambda z: 512 * z * z)
        table |= gamma_fits()
    return table


def least_squares(points, values, weights, powers):
    columns = [[w * x**k for x, w in zip(points, weights, strict=True)] for k in powers]
    targets = [w * y for y, w in zip(values, weights, strict=True)]
    normal = mp.matrix([[mp.fdot(a, b) for b in columns] for a in columns])
    solution = mp.lu_solve(normal, mp.matrix([mp.fdot(a, targets) for a in columns]))
    rows = zip(*columns, strict=True)
    return solution, max(
        abs(mp.fdot(row, solution) - y) for row, y in zip(rows, targets, strict=True)
    )


def fit(function, interval, centre, weight, short):
    rounding, precision = TYPES[short]
    low, high = map(mp.mpf, interval)
    nodes = [
        (low + high + (high - low) * mp.cospi(mp.mpf(2 * k + 1) / (2 * POINTS))) / 2
        for k in range(POINTS)
    ]
    points, values, weights = (
        [x - centre for x in nodes],
        list(map(function, nodes)),
        list(map(weight, nodes)),
    )
    count = 1
    while least_squares(points, values, weights, range(count))[1] > mp.mpf(2) ** -(precision + 1):
        count += 1
    coefficients = []
    for power in range(count):
        solution, _ = least_squares(points, values, weights, range(power, count))
        coefficients.append(float(rounding(float(solution[0]))))
        values = [y - coefficients[-1] * x**power for x, y in zip(points, values, strict=True)]
    return centre, coefficients


def in_parts(value, *widths):
    """Floats of so many significant bits that add up to `value`."""
    parts = []
    for width in widths:
        with mp.workprec(width):
            parts.append(+value)
        value -= parts[-1]
    return [float(part) for part in parts]


def print_rows(items, indent, per_row):
    for start in range(0, len(items), per_row):
        print(" " * indent + " ".join(f"{item!r}," for item in items[start : start + per_row]))


def main():
    print(
        '"""Written by `tools/fit_coefficients.py`, which says what each polynomial stands for."""'
    )
    print("\n# fmt: off\n# A centre, and the coefficients from the constant term up.")
    print("POLYNOMIALS: dict[tuple[str, str], tuple[float, list[float]]] = {")
    for short in TYPES:
        for name, problem in fits(short).items():
            centre, coefficients = fit(*problem, short)
            print(f'    ("{name}", "{short}"): ({centre}, [')
            print_rows(coefficients, 8, 3)
            print("    ]),")
    print("}\nLN2 = {")
    print(f'    "f32": {in_parts(+mp.ln2, 15, 24)},\n    "f64": {in_parts(+mp.ln2, 41, 53)},\n}}')
    print(f"HALF_PI = {in_parts(mp.pi / 2, 53, 53)}\nHALF_PI_PARTS = [")
    print_rows(in_parts(mp.pi / 2, 33, 33, 33, 53), 4, 3)
    print("]\nTWO_OVER_PI = [  # in words of 30 bits")
    with mp.workprec(1400):
        print_rows([int(mp.ldexp(2 / mp.pi, 30 * k)) % 2**30 for k in range(1, 41)], 4, 7)
    print(f"]\nDIGAMMA_ZERO = {in_parts(digamma_zero(), 53, 53)}")
    print(f"LOG_ROOT_TWO_PI = {in_parts(mp.log(2 * mp.pi) / 2, 53, 53)}")
    print("BERNOULLI_RATIOS = [  # B(2k) / (2k)!, from k = 1")
    print_rows([float(mp.bernoulli(k) / mp.factorial(k)) for k in range(2, 22, 2)], 4, 3)
    print("]")


if __name__ == "__main__":
    main()

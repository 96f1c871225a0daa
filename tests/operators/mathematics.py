"""Special functions, and those on the parts of floats and on divisors."""

import numpy as np
from scipy import integrate, special

import oarlock as paddle
from operators.indexed import brief
from operators.orders import edge
from operators.spec import INF, NAN, Call, Entry, f32, i64, ints, others, positives, reals, uniform

X = reals(5)
EDGES = f32([0.0, -0.0, 1, -1.5, 1e-45, 2.4e-38, -3e-38, 3.4028235e38, INF, -INF, NAN])
SHAPES, ENDS = np.array([0.3, 2.5, 1.2, 40, 9]), np.array([0.4, 1.5, 6, 43, 0.7])


def smooth(function, reference, sample, *edges, bad=()):
    return Entry(function, reference, [sample], edges, bad, brief=True)


def frexp(x):
    mantissa, exponent = np.frexp(x)
    return mantissa, exponent * 1.0


ENTRIES = [
    brief(paddle.lgamma, special.gammaln, Call(X)),
    brief(paddle.digamma, special.digamma, Call(positives(4))),
    smooth(
        paddle.polygamma,
        lambda x, n: special.polygamma(n, x),
        Call(positives(4), 2),
        bad=[(ValueError, "n must be from 0", Call(X, -1))],
    ),
    brief(paddle.multigammaln, special.multigammaln, Call(positives(4) + 1, 3)),
    brief(paddle.erfinv, special.erfinv, Call(uniform(-0.9, 0.9, 4))),
    brief(paddle.i0e, special.i0e, Call(X * 3)),
    brief(paddle.i1e, special.i1e, Call(np.array([-5, 0.1, 2]))),
    brief(paddle.sinc, np.sinc, Call(X)),
    brief(paddle.stanh, lambda x, a, b: b * np.tanh(a * x), Call(X, 0.5, 2.0)),
    brief(paddle.gammainc, special.gammainc, Call(SHAPES, ENDS)),
    edge(paddle.gammaincc, special.gammaincc, Call(f32([0.01, 3, 500, 2]), f32([0.5, 30, 480, 0]))),
    edge(paddle.signbit, np.signbit, Call(f32([-0.0, 0, -2, INF, -NAN])), Call(ints(4))),
    smooth(paddle.copysign, np.copysign, Call(X, others(5)), Call(ints(3), -2, gives="int64")),
    smooth(paddle.frexp, frexp, Call(X), Call(EDGES)),
    smooth(
        paddle.ldexp,
        lambda x, y: x * 2.0**y,
        Call(X, others(5)),
        Call(f32([1e-40, 1e38, 0]), i64([200, -250, 999])),
    ),
    edge(
        paddle.nextafter,
        lambda x, y: np.nextafter(f32(x), f32(y)),
        Call(EDGES, EDGES[:, None]),
    ),
    smooth(
        paddle.hypot,
        np.hypot,
        Call(X, others(2, 1)),
        Call(f32([3e30, 0, NAN]), f32([4e30, 0, INF])),
    ),
    edge(
        paddle.gcd,
        np.gcd,
        Call(i64([0, -12, 7540113804746346429]), i64([[0], [18], [4660046610375530309]])),
        bad=[(TypeError, "integer type", Call(X, X))],
    ),
    edge(paddle.lcm, np.lcm, Call(i64([0, -4, 6]), i64([0, 6, 0]))),
    smooth(
        paddle.trapezoid,
        lambda y, x, axis: integrate.trapezoid(y, x, axis=axis),
        Call(reals(3, 2), others(3), axis=0),
        bad=[(ValueError, "not both", Call(X, X, 2.0))],
    ),
    brief(paddle.cumulative_trapezoid, integrate.cumulative_trapezoid, Call(X, dx=0.5)),
]

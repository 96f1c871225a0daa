"""Functions of one tensor, and activations."""

import numpy as np
from scipy import special

import oarlock as paddle
from oarlock.nn import functional as F
from operators.spec import (
    INF,
    NAN,
    SPECIALS,
    Call,
    Entry,
    f32,
    i64,
    ints,
    positives,
    reals,
    typed,
    uniform,
)


def unary(function, reference, x=None, edges=(), bad=()):
    """Special values are tried in float32, after `x` in float64."""
    sample = Call(reals(3, 7) if x is None else x)
    return Entry(function, reference, [sample], [Call(SPECIALS), *edges], bad)


def finite_only(function, reference, *settings, bad=()):
    """An activation, whose formula has no value at one infinity or the other."""
    samples = [Call(reals(3, 7) * 4), *(Call(reals(5), *setting) for setting in settings)]
    refusal = (TypeError, "expected a float type, but got int64", Call(ints(2)))
    return Entry(
        function, reference, samples, [Call(f32([0, 3, -3, 80, -80, NAN]))], [refusal, *bad]
    )


def bessel(function, odd):
    """SciPy has NaN at the infinities, where the limit is infinite."""
    return lambda x: np.where(np.isinf(x), x if odd else INF, function(x.astype(float)))


def softplus(x, beta=1, threshold=20):
    return np.where(beta * x > threshold, x, np.logaddexp(0, beta * x) / beta)


def elu(x, alpha=1.0):
    return np.where(x > 0, x, alpha * np.expm1(x))


def gelu(x, approximate=False):
    if approximate:
        return x * special.expit(2 * np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))
    return x * special.ndtr(x)


def softmax_like(function, reference):
    def along(x, axis=-1, dtype=None):
        return reference(x, axis) if x.size and x.ndim else reference(x[..., None], -1)[..., 0]

    samples = [Call(reals(3, 19)), Call(reals(2, 3, 4), 1)]
    edges = [Call(f32([-INF, 0, 1000])), Call(f32(3)), Call(reals(2, 0)), Call(reals(0, 2))]
    edges += [Call(ints(4), -1, "float64", gives="float64")]
    bad = [(ValueError, "axis 2 is not", Call(reals(2, 3), 2)), (TypeError, "float", Call(ints(2)))]
    return Entry(function, along, samples, edges, bad)


def glu(x, axis=-1):
    values, gates = np.split(x, 2, axis)
    return values * special.expit(gates)


WHOLE = [Call(ints(5, dtype="int32"))]
POSITIVE = positives(3, 7)

ENTRIES = [
    unary(paddle.abs, np.abs, edges=WHOLE),
    unary(paddle.neg, np.negative, edges=WHOLE),
    unary(paddle.positive, np.positive),
    unary(paddle.sign, np.sign, edges=[*WHOLE, Call(ints(5, dtype="uint8"))]),
    unary(paddle.floor, np.floor, edges=[Call(i64([2**60 + 1]), expect=[2**60 + 1])]),
    unary(paddle.ceil, np.ceil),
    unary(paddle.trunc, np.trunc),
    unary(paddle.frac, lambda x: x - np.trunc(x)),
    unary(
        paddle.round,
        lambda x, decimals=0: x if x.dtype.kind == "i" else np.round(x, decimals),
        edges=[
            Call(reals(5), 2),
            Call(f32([14, 25, -36]), -1),
            Call(i64([14, 25, 123456789]), -1),
            Call(f32([3e38]), 2),
        ],
    ),
    unary(paddle.square, np.square, edges=WHOLE),
    unary(paddle.reciprocal, lambda x: 1 / x, POSITIVE, WHOLE),
    unary(paddle.sqrt, np.sqrt, POSITIVE, [Call(i64([4, 2]))]),
    unary(paddle.rsqrt, lambda x: 1 / np.sqrt(x), POSITIVE),
    unary(paddle.exp, np.exp, edges=WHOLE),
    unary(paddle.expm1, np.expm1, edges=[Call(f32([1e-10]))]),
    unary(paddle.log, np.log, POSITIVE),
    unary(paddle.log1p, np.log1p, POSITIVE, [Call(f32([1e-10]))]),
    unary(paddle.log2, np.log2, POSITIVE),
    unary(paddle.log10, np.log10, POSITIVE),
    unary(paddle.sin, np.sin),
    unary(paddle.cos, np.cos),
    unary(paddle.tan, np.tan, uniform(-1.3, 1.3, 3, 7)),
    unary(paddle.sinh, np.sinh, edges=[Call(f32([1e-10])), Call(f32([-89]))]),
    unary(paddle.cosh, np.cosh, edges=[Call(f32([-89]))]),
    unary(paddle.tanh, np.tanh),
    unary(paddle.erf, special.erf),
    unary(
        paddle.i0,
        bessel(special.i0, odd=False),
        reals(3, 7) * 5,
        [
            *WHOLE,
            Call(np.array([True, False])),
            Call(f32([90, 100])),
            Call(reals(0, 2)),
            Call(reals()),
        ],
    ),
    unary(paddle.i1, bessel(special.i1, odd=True), reals(3, 7) * 5),
    unary(
        paddle.logit,
        lambda x, eps=None: special.logit(np.clip(x, eps, 1 - eps) if eps else x),
        uniform(0.05, 0.95, 3, 7),
        [Call(SPECIALS, 0.1)],
    ),
    unary(paddle.isnan, np.isnan, edges=WHOLE),
    unary(paddle.isinf, np.isinf, edges=WHOLE),
    unary(paddle.isposinf, np.isposinf),
    unary(paddle.isneginf, np.isneginf),
    unary(paddle.isfinite, np.isfinite, edges=WHOLE),
    Entry(
        paddle.nan_to_num,
        np.nan_to_num,
        [Call(reals(5))],
        [Call(SPECIALS, nan=1, posinf=2, neginf=3), Call(np.array([INF, -INF, NAN]))]
        + [Call(typed([INF, -INF], "float16"), expect=[65504.0, -65504.0]), *WHOLE],
    ),
    Entry(
        paddle.cast,
        lambda x, dtype: x.astype(float if dtype == "bfloat16" else dtype),
        [Call(reals(5), "float64", gives="float64")],
        [Call(reals(9), to, gives=to) for to in ("bool", "int8", "int64", "float16", "bfloat16")]
        + [Call(i64([257, -1]), "uint8"), Call(SPECIALS, "bool")],
        [(TypeError, "'uint64' is not supported", Call(reals(2), "uint64"))],
    ),
    unary(F.relu, lambda x: np.maximum(x, 0)),
    unary(F.relu6, lambda x: np.clip(x, 0, 6), reals(3, 7) * 4),
    unary(
        F.hardtanh, lambda x, min=-1, max=1: np.clip(x, min, max), edges=[Call(reals(5), 0, 0.5)]
    ),
    unary(F.sigmoid, special.expit, edges=WHOLE),
    unary(F.log_sigmoid, special.log_expit),
    unary(F.softplus, softplus, edges=[Call(reals(5), 2, 1)]),
    finite_only(F.leaky_relu, lambda x, slope=0.01: np.where(x < 0, slope * x, x), [0.2]),
    finite_only(F.elu, elu, [0.5]),
    finite_only(
        F.selu,
        lambda x, scale=1.0507009873554805, alpha=1.6732632423543772: scale * elu(x, alpha),
        [1.5, 2.0],
        bad=[(ValueError, "scale > 1", Call(reals(2), 0.5))],
    ),
    finite_only(
        F.celu,
        lambda x, alpha=1: alpha * elu(x / alpha),
        [0.5],
        bad=[(ValueError, "cannot be 0", Call(reals(2), 0))],
    ),
    finite_only(F.silu, lambda x: x * special.expit(x)),
    finite_only(F.hardsigmoid, lambda x, a=0.1666667, b=0.5: np.clip(a * x + b, 0, 1), [0.2, 0.4]),
    finite_only(F.hardswish, lambda x: x * np.clip(x / 6 + 0.5, 0, 1)),
    finite_only(F.softsign, lambda x: x / (1 + abs(x))),
    finite_only(F.mish, lambda x: x * np.tanh(softplus(x))),
    finite_only(F.gelu, gelu, [True], bad=[(ValueError, "approximate", Call(reals(2), "fast"))]),
    finite_only(F.hardshrink, lambda x, t=0.5: x * (abs(x) > t), [1]),
    finite_only(
        F.softshrink,
        lambda x, t=0.5: x - np.clip(x, -t, t),
        [1],
        bad=[(ValueError, "negative", Call(reals(2), -1))],
    ),
    finite_only(F.tanhshrink, lambda x: x - np.tanh(x)),
    finite_only(F.thresholded_relu, lambda x, t=1, value=0: np.where(x <= t, value, x), [0.5, -1]),
    Entry(
        F.glu,
        glu,
        [Call(reals(3, 4)), Call(reals(2, 3), 0)],
        bad=[(ValueError, "cannot cut", Call(reals(3)))],
    ),
    softmax_like(F.softmax, special.softmax),
    softmax_like(F.log_softmax, special.log_softmax),
]

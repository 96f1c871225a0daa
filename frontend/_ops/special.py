"""The gamma function's family, and the other special functions."""

from __future__ import annotations

import math

from oarlock._core.operations import operation
from oarlock._ops.arithmetic import checked
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.promotion import analytic, promoted, real, require_float, result_type
from oarlock._ops.reshaping import broadcast_tensors
from oarlock.dialects.dtypes import DType

__all__ = [
    "lgamma", "gammaln", "digamma", "polygamma", "multigammaln", "gammainc", "gammaincc", "erfinv",
    "i0e", "i1e", "sinc", "stanh",
]  # fmt: skip

_HIGHEST_ORDER = 100  # of polygamma; the constants of its gradients have to fit in float64
_STIRLING_FROM = 10
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156)
_FIRST_NODE, _LAST_NODE = -3.6, 4.0  # beyond them the integrand is below 1e-17


def _series(x: Tensor, coefficients: list[float] | tuple[float, ...]) -> Tensor:
    """A polynomial, from its constant term up."""
    result = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = result * x + coefficient
    return result


@operation()
@real
def lgamma(x: Tensor) -> Tensor:
    """The logarithm of the gamma function's size."""
    return prim.lgamma(x)


gammaln = lgamma


@operation()
@real
def digamma(x: Tensor) -> Tensor:
    """The derivative of `lgamma`."""
    return prim.polygamma(x, order=0)


@operation()
@real
def polygamma(x: Tensor, n: int) -> Tensor:
    """The `n`-th derivative of `digamma`."""
    if not 0 <= n <= _HIGHEST_ORDER:
        raise ValueError(f"n must be from 0 to {_HIGHEST_ORDER}, but is {n}")
    return prim.polygamma(x, order=int(n))


@operation()
@real
def multigammaln(x: Tensor, p: int) -> Tensor:
    """The logarithm of the multivariate gamma function in `p` dimensions."""
    if p < 1:
        raise ValueError(f"p must be positive, but is {p}")
    terms = prim.lgamma(x.reshape([*x.shape, 1]) - prim.iota([p], 0).cast(x.dtype) * 0.5)
    return terms.sum([x.ndim]).reshape(x.shape) + p * (p - 1) / 4 * math.log(math.pi)


@operation()
@real
def erfinv(x: Tensor) -> Tensor:
    """The inverse of the error function."""
    return prim.erfinv(x)


@operation()
@real
def i0e(x: Tensor) -> Tensor:
    """`i0(x) * exp(-|x|)`, without overflow."""
    return prim.i0e(x)


@operation()
@real
def i1e(x: Tensor) -> Tensor:
    """`i1(x) * exp(-|x|)`, without overflow."""
    return prim.i1e(x)


@operation()
@real
def sinc(x: Tensor) -> Tensor:
    """`sin(pi * x) / (pi * x)`, which is 1 at zero, and 0 at other whole numbers and infinity."""
    near, endless = abs(x) < 0.5, abs(x).eq(math.inf)
    small, large = prim.where(near, x, 0), prim.where(near | endless, 1, x)
    count = 12 if x.dtype is DType.FLOAT64 else 8
    terms = [(-(math.pi**2)) ** k / math.factorial(2 * k + 1) for k in range(count)]
    whole = prim.round(large)
    rest = prim.where(prim.round(whole * 0.5).eq(whole * 0.5), large - whole, whole - large)
    far = prim.where(endless, 0, prim.sin(rest * math.pi) / math.pi / large)
    return prim.where(near, _series(small * small, terms), far)


@operation()
@analytic
def stanh(x: Tensor, scale_a: float = 0.67, scale_b: float = 1.7159) -> Tensor:
    """`scale_b * tanh(scale_a * x)`."""
    return scale_b * prim.tanh(scale_a * x)


def _above_tangent(t: Tensor) -> Tensor:
    """`exp(t) - 1 - t`, accurate near zero."""
    near = abs(t) < 0.25
    small = prim.where(near, t, 0)
    series = _series(small, [1 / math.factorial(k) for k in range(2, 14)])
    return prim.where(near, series * small * small, prim.expm1(t) - t)


def _gamma_weight(a: Tensor, x: Tensor) -> Tensor:
    """`x**a * exp(-x) / gamma(a)`. For a large `a`, Stirling's formula cancels the large terms."""
    is_large = a >= _STIRLING_FROM
    small, large = prim.where(is_large, 1, a), prim.where(is_large, a, _STIRLING_FROM)
    direct = small * prim.exp(small * prim.log(x) - x - prim.lgamma(small + 1))
    is_close = x > large * 0.5
    gap = prim.where(is_close, x - large, 0) / large
    distance = prim.where(is_close, prim.log1p(gap), prim.log(x / large))
    exponent = large * _above_tangent(distance) + _series(1 / (large * large), _STIRLING) / large
    return prim.where(is_large, prim.sqrt(large / (2 * math.pi)) * prim.exp(-exponent), direct)


def _gamma_tail(a: Tensor, x: Tensor, is_upper: Tensor, nodes: int) -> Tensor:
    """The share of the gamma integral that lies beyond `x`, on the side away from its peak.

    At `x * exp(t)` the integrand is `exp((a - x) * t - x * (exp(t) - 1 - t))` times that at `x`.
    A double exponential rule (Takahasi and Mori, 1974) sums it, with one cost for all arguments.
    """
    step = (_LAST_NODE - _FIRST_NODE) / (nodes - 1)
    s = prim.iota([nodes], 0).cast(a.dtype) * step + _FIRST_NODE
    places = prim.exp(s - prim.exp(-s))
    width = prim.stop_gradient(1 / (abs(x - a) + prim.sqrt(x)))
    gap, start, upper, unit = (y.reshape([*a.shape, 1]) for y in (a - x, x, is_upper, width))
    v = places * unit
    t = prim.where(upper, prim.log1p(v), -v)
    heights = prim.exp(gap * t - start * _above_tangent(t) - prim.where(upper, t, 0))
    total = (heights * (places * (1 + prim.exp(-s)))).sum([a.ndim]).reshape(a.shape)
    return total * width * step * _gamma_weight(a, x)


def _gamma_shares_near_zero(a: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    """Below and above an `x` under 1, by the power series."""
    series = x.like(0)
    for k in range(19, 0, -1):
        series = (series + (-1) ** k / math.factorial(k) / (a + k)) * x
    # The second term is what rounding `a + 1` loses, times the slope at 1.
    log_factorial = prim.lgamma(a + 1) - (a - (a + 1 - 1)).minimum(1) * 0.5772156649015329
    leading = x**a * prim.exp(-log_factorial)
    lower = leading * (1 + a * series)
    mostly = (lower > 0.5) & (x > 0)
    upper = -prim.expm1(a * prim.log(prim.where(mostly, x, 1)) - log_factorial)
    return lower, prim.where(mostly, upper - leading * a * series, 1 - lower)


def _gamma_share(x: Tensor, y: Tensor, above: bool) -> Tensor:
    dtype = require_float(prim.full((), 0, result_type(x, y))).dtype
    a, end = broadcast_tensors(promoted(x, y, DType.FLOAT64))
    is_negative, message = (a < 0) | (end < 0), "the elements cannot be negative"
    zero = checked(is_negative.cast(DType.INT32), ~is_negative, ValueError, message).cast(a.dtype)
    is_finite, is_near, is_upper = (a < math.inf) & (end < math.inf), end < 1, end > a
    finite_a, finite_end = (prim.where(is_finite, side, 1) for side in (a, end))
    near = _gamma_shares_near_zero(finite_a, prim.where(is_near, finite_end, 0.5))[above]
    nodes = 72 if dtype is DType.FLOAT64 else 40
    tail = _gamma_tail(finite_a, prim.where(is_near, 1, finite_end), is_upper, nodes)
    far = prim.where(is_upper.eq(above), tail, 1 - tail)
    share = prim.where(is_finite, prim.where(is_near, near, far), is_upper.ne(above).cast(a.dtype))
    is_defined = is_upper | (end < a) | (is_finite & (a > 0))
    return (prim.where(is_defined, share, math.nan) + zero).cast(dtype)


@operation()
def gammainc(x: Tensor, y: Tensor) -> Tensor:
    """The regularized lower incomplete gamma function: the share of gamma(x) from 0 to `y`."""
    return _gamma_share(x, y, above=False)


@operation()
def gammaincc(x: Tensor, y: Tensor) -> Tensor:
    """`1 - gammainc(x, y)`, accurate where that is small."""
    return _gamma_share(x, y, above=True)

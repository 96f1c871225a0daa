"""Random draws whose distribution, or shape, comes from a tensor."""

from __future__ import annotations

import math
from typing import Any

from oarlock._core.aliases import aliased
from oarlock._core.dtypes import as_dtype
from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._core.tensor_base import TensorBase
from oarlock._ops import random
from oarlock._ops.arithmetic import checked
from oarlock._ops.creation import full_like
from oarlock._ops.kinds import DTypeLike, Sizes, Tensor, prim
from oarlock._ops.promotion import promoted, require_float
from oarlock._ops.reshaping import broadcast_tensors, sizes_of
from oarlock._ops.shapes import integer, new_shape
from oarlock.dialects import guards
from oarlock.dialects.dtypes import DType

__all__ = [
    "rand_like", "randn_like", "randint_like", "log_normal", "randperm", "bernoulli",
    "multinomial", "poisson", "standard_gamma", "binomial",
]  # fmt: skip

_TRIES = 16  # of a rejection method; they all fail for fewer than one element in a billion
_SMALL_RATE, _MOST_EVENTS = 10, 10  # in a try's share of that rate, more have a chance under 1e-10


def rand_like(input: Any, name: str | None = None, *, dtype: Any = None, **options: Any) -> Any:
    """`rand` in the shape of a tensor."""
    return random.rand(sizes_of(input), dtype or input.dtype, name, **options)


@aliased()
def randn_like(x: Any, dtype: Any = None, name: str | None = None, **options: Any) -> Any:
    """`randn` in the shape of a tensor."""
    return random.randn(sizes_of(x), dtype or x.dtype, name, **options)


@aliased()
def randint_like(
    x: Any, low: int = 0, high: int | None = None, dtype: Any = None, name: str | None = None
) -> Any:
    """`randint` in the shape of a tensor, and by default in its dtype."""
    draws = random.randint(low, high, sizes_of(x), None, name)
    return draws.cast(as_dtype(dtype or x.dtype, "randint_like"))


def log_normal(mean: Any = 1.0, std: Any = 2.0, shape: Any = None, name: str | None = None) -> Any:
    """The exponential of `normal`."""
    return random.normal(mean, std, shape, name).exp()


def _unit(key: Tensor, shape: Any) -> Tensor:
    return random.unit_uniform(key, shape, DType.FLOAT64)


def _tries(key: Tensor, x: Tensor) -> list[Tensor]:
    """Four tensors, uniform in (0, 1), with a last axis of tries for each element of `x`."""
    words = random.philox(key, (*x.shape, _TRIES))
    return [(word.cast(DType.FLOAT64) + 0.5) * 2.0**-32 for word in words]


def _parameter(x: Tensor) -> Tensor:
    return prim.stop_gradient(require_float(x)).cast(DType.FLOAT64)


@operation(creates=True)
def _randperm(key: Tensor, n: Sizes, dtype: DTypeLike) -> Tensor:
    (count,) = shape = new_shape([integer(n, "n")])
    return prim.argsort(_unit(key, shape), count=count, descending=False).cast(dtype)


def randperm(n: int, dtype: Any = "int64", name: str | None = None, **options: Any) -> Any:
    """The integers below `n`, in a random order."""
    return _randperm(random.draw_key(), n, dtype or DType.INT64, name, **options)


@operation()
def _bernoulli(key: Tensor, x: Tensor) -> Tensor:
    p = _parameter(x)
    hits = (_unit(key, x.shape) < p).cast(DType.INT32)
    message = "each probability must be between 0 and 1"
    return checked(hits, (p >= 0) & (p <= 1), IndexError, message).cast(x.dtype)


@aliased()
def bernoulli(x: Any, p: Any = None, name: str | None = None, *, out: Any = None) -> Any:
    """Ones with the probabilities `x`, or `p` in the shape of `x`, and zeros."""
    chances = x if p is None else p.expand_as(x) if isinstance(p, TensorBase) else full_like(x, p)
    return _bernoulli(random.draw_key(), chances, name, out=out).detach()


@operation()
def _multinomial(key: Tensor, x: Tensor, num_samples: Sizes, replacement: bool) -> Tensor:
    if x.ndim not in (1, 2):
        raise ValueError("takes a vector or a matrix of weights")
    weights, count, last = _parameter(x), integer(num_samples, "num_samples"), x.ndim - 1
    guards.require_at_least(count, 1, "num_samples must be positive")
    needed = 1 if replacement else count
    few = f"a row needs at least {needed} positive weights"
    guards.require_at_least(x.shape[last], needed, few)
    if replacement or count == 1:
        bounds = prim.cumsum(weights, axis=last)
        total = prim.narrow(bounds, last, x.shape[last] - 1, 1)
        drawn = prim.search(bounds, _unit(key, (*x.shape[:-1], count)) * total, right=True)
    else:  # the first to arrive, in a race of exponential times
        speeds = weights / -prim.log1p(-_unit(key, x.shape))
        drawn = prim.argsort(prim.where(weights > 0, speeds, 0), count=count, descending=True)
    valid = ((weights >= 0) & (weights < math.inf)).reduce("min", [last])
    positive = (weights > 0).cast(DType.INT64).sum([last])
    drawn = checked(drawn, valid, ValueError, "the weights must be finite, and not negative")
    few = "a row needs at least {limit} positive weights"
    return checked(drawn, positive >= needed, ValueError, few, needed)


@aliased()
def multinomial(
    x: Any,
    num_samples: int = 1,
    replacement: bool = False,
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """Indices into each row, drawn in proportion to its weights."""
    return _multinomial(random.draw_key(), x, num_samples, replacement, name, out=out)


@operation(returns=tuple)
def _top_p_sampling(
    key: Tensor, x: Tensor, ps: Tensor, threshold: Tensor | None, truncated: bool
) -> tuple[Tensor, Tensor]:
    if x.ndim != 2:
        raise ValueError("takes a matrix of probabilities")
    rows, width = x.shape
    guards.require_at_least(width, 1, "a row has no probabilities")

    def column(values: Tensor) -> Tensor:
        guards.require_equal(values.numel, rows, "ps and threshold need an element for each row")
        return _parameter(values).reshape([rows, 1])

    order = prim.argsort(_parameter(x), count=width, descending=True)
    chances, share = prim.gather(_parameter(x), order, axis=1), column(ps)
    bounds = prim.cumsum(chances, axis=1)
    kept = (bounds - chances < share) & (chances > 0)
    mass = prim.where(kept, chances, 0).sum([1])
    kept = kept if threshold is None else kept & (chances >= column(threshold))
    point = _unit(key, (rows, 1)) * (mass.minimum(share) if truncated else mass)
    last = (kept.cast(DType.INT64).sum([1]) - 1).maximum(0)
    ids = prim.gather(order, prim.search(bounds, point, right=True).minimum(last), axis=1)
    return prim.gather(prim.stop_gradient(x), ids, axis=1), ids


def top_p_sampling(
    x: Any,
    ps: Any,
    threshold: Any = None,
    topp_seed: Any = None,
    seed: int = -1,
    k: int = 0,
    mode: str = "truncated",
    return_top: bool = False,
    name: str | None = None,
) -> Any:
    """Draws from the likeliest of each row that add up to `ps`: the probability, and the index.

    "truncated" counts only as much of the last of those as is needed. A draw that is less likely
    than `threshold` gives way to the last that is not. `return_top` adds the results of `topk`.
    """
    if topp_seed is not None:
        raise error(NotImplementedError, "top_p_sampling", "topp_seed is not supported; use seed")
    if mode not in ("truncated", "non-truncated"):
        raise error(ValueError, "top_p_sampling", f"there is no mode {mode!r}")
    key = random.draw_key(max(seed + 1, 0))
    drawn = _top_p_sampling(key, x, ps, threshold, mode == "truncated", name)
    return (*drawn, *x.topk(k)) if return_top else drawn


def _first_accepted(candidates: Tensor, accepted: Tensor) -> Tensor:
    """Of the tries along the last axis."""
    last = candidates.ndim - 1
    turn = prim.iota(candidates.shape, last)
    first = prim.where(accepted, turn, _TRIES).reduce("min", [last])
    return prim.where(turn.eq(first), candidates, 0).sum([last]).reshape(candidates.shape[:-1])


def _log_factorial(k: Tensor) -> Tensor:
    """By Stirling's series, from far enough up that it is within 3e-7."""
    z = k + 5
    series = (z - 0.5) * prim.log(z) - z + (1 / 12 - 1 / (360 * z * z)) / z
    return series + math.log(2 * math.pi) / 2 - prim.log((k + 1) * (k + 2) * (k + 3) * (k + 4))


def _few_events(u: Tensor, rate: Tensor) -> Tensor:
    """Each try takes a share of the rate, and inverts its short distribution."""
    share = rate * (1 / _TRIES)
    events, chance = u.like(0), prim.exp(-share)
    for k in range(1, _MOST_EVENTS + 1):
        u, chance = u - chance, chance * share * (1 / k)
        events = prim.where((u >= 0) & (share > 0), k, events)
    return events.sum([u.ndim - 1]).reshape(u.shape[:-1])


def _many_events(u: Tensor, v: Tensor, rate: Tensor) -> Tensor:
    """By transformed rejection (Hörmann, 1993)."""
    b = 0.931 + 2.53 * prim.sqrt(rate)
    a, margin = -0.059 + 0.02483 * b, 0.5 - abs(u - 0.5)
    k = prim.floor((2 * a / margin + b) * (u - 0.5) + rate + 0.43)
    height = prim.log(v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b))
    return _first_accepted(k, (k >= 0) & (height <= k * prim.log(rate) - rate - _log_factorial(k)))


@operation()
def _poisson(key: Tensor, x: Tensor) -> Tensor:
    rate = _parameter(x)
    (u, v, w, _), column = _tries(key, x), rate.reshape([*x.shape, 1])
    few, many = _few_events(w, column), _many_events(u, v, column)
    return prim.where(rate >= _SMALL_RATE, many, few).cast(x.dtype)


@aliased()
def poisson(x: Any, name: str | None = None) -> Any:
    """Counts of events that come at the rates `x`."""
    return _poisson(random.draw_key(), x, name)


def _few_successes(u: Tensor, count: Tensor, p: Tensor) -> Tensor:
    """Each try takes a share of the trials, and inverts its short distribution."""
    turn = prim.iota(u.shape, u.ndim - 1).cast(u.dtype)
    share, odds = prim.floor((count + turn) * (1 / _TRIES)), p / (1 - p)
    events, chance = u.like(0), prim.exp(share * prim.log1p(-p))
    for k in range(1, _MOST_EVENTS + 1):
        u, chance = u - chance, chance * (share - (k - 1)) * (odds * (1 / k))
        events = prim.where((u >= 0) & (chance > 0), k, events)
    return events.sum([u.ndim - 1]).reshape(u.shape[:-1])


def _many_successes(u: Tensor, v: Tensor, count: Tensor, p: Tensor) -> Tensor:
    """By transformed rejection (Hörmann, 1993), for a `p` of at most a half."""

    def log_chance(k: Tensor) -> Tensor:
        return k * prim.log(p / (1 - p)) - _log_factorial(k) - _log_factorial(count - k)

    spread = prim.sqrt(count * p * (1 - p))
    b = 1.15 + 2.53 * spread
    a, margin = -0.0873 + 0.0248 * b + 0.01 * p, 0.5 - abs(u - 0.5)
    k = prim.floor((2 * a / margin + b) * (u - 0.5) + count * p + 0.5)
    height = prim.log(v * (2.83 + 5.1 / b) * spread / (a / (margin * margin) + b))
    is_under = height <= log_chance(k) - log_chance(prim.floor((count + 1) * p))
    return _first_accepted(k, (k >= 0) & (k <= count) & is_under)


@operation()
def _binomial(key: Tensor, count: Tensor, prob: Tensor) -> Tensor:
    count, prob = broadcast_tensors(promoted(count, prob, DType.FLOAT64))
    n, p = prim.floor(count).maximum(0), prob.minimum(1 - prob).maximum(0)
    (u, v, w, _), columns = _tries(key, n), [x.reshape([*n.shape, 1]) for x in (n, p)]
    few, many = _few_successes(w, *columns), _many_successes(u, v, *columns)
    rarer = prim.where(n * p >= _SMALL_RATE, many, few)
    return prim.where(prob > 0.5, n - rarer, rarer).cast(DType.INT64)


def binomial(count: Any, prob: Any, name: str | None = None) -> Any:
    """How many of `count` trials succeed, each with the probability `prob`, as int64."""
    return _binomial(random.draw_key(), count, prob, name)


@operation()
def _standard_gamma(key: Tensor, x: Tensor) -> Tensor:
    """By the method of Marsaglia and Tsang. A shape under 1 is drawn for one more, and shrunk."""
    alpha = _parameter(x)
    d = (prim.where(alpha < 1, alpha + 1, alpha) - 1 / 3).reshape([*x.shape, 1])
    radius, angle, u, shrink = _tries(key, x)
    z = prim.sqrt(-2 * prim.log(radius)) * prim.cos(2 * math.pi * angle)
    root = 1 + z / prim.sqrt(9 * d)
    v = root * root * root
    draw = _first_accepted(d * v, prim.log(u) < z * z / 2 + d - d * v + d * prim.log(v))
    factor = prim.narrow(shrink, x.ndim, 0, 1).reshape(x.shape) ** (1 / alpha)
    return prim.where(alpha < 1, draw * factor, draw).cast(x.dtype)


def standard_gamma(x: Any, name: str | None = None) -> Any:
    """Gamma numbers with the shape parameters `x`, and scale 1."""
    return _standard_gamma(random.draw_key(), x, name)

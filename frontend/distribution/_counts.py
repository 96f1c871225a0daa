"""Distributions of counts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock._core.limits import finfo
from oarlock._ops.creation import arange
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.sampling import binomial, poisson
from oarlock._ops.special import lgamma
from oarlock.distribution._base import Distribution
from oarlock.distribution._exponential_family import ExponentialFamily
from oarlock.distribution._formulas import formula, require_instance, times_log, times_log_rest

# Below this rate a Poisson entropy is a sum of so many terms. Above, it is a series in 1 / rate.
_HIGH_RATE, _TERMS = 64, 160
_ENTROPY_SERIES = (1 / 12, 1 / 24, 19 / 360, 9 / 80, 863 / 2520, 1375 / 1008, 33953 / 5040)


def _log_chance(hits: Tensor, misses: Tensor, p: Tensor) -> Tensor:
    return times_log(hits, p) + times_log_rest(misses, p)


def _coin_divergence(p: Tensor, q: Tensor) -> Tensor:
    return _log_chance(p, 1 - p, p) - _log_chance(p, 1 - p, q)


def _over_counts(terms: Tensor) -> Tensor:
    """Their sum along the first axis."""
    return terms.sum([0]).reshape(terms.shape[1:])


class Bernoulli(ExponentialFamily):
    """1 with the probability `probs`, and else 0. As in Paddle, `probs` is kept off 0 and 1."""

    _parameters = ("probs",)
    probs: Any

    def __init__(self, probs: Any, name: str | None = None) -> None:
        self._take(probs)
        margin = finfo(self.dtype).eps
        self.probs, self.name = self.probs.clip(margin, 1 - margin), name or "Bernoulli"

    @property
    @formula
    def logits(self) -> Tensor:
        return prim.log(self.probs) - prim.log1p(-self.probs)

    @property
    def mean(self) -> Any:
        return self.probs

    @property
    def variance(self) -> Any:
        return self.probs * (1 - self.probs)

    def sample(self, shape: Sequence[int] = ()) -> Any:
        return (self._unit(shape) < self.probs).cast(self.dtype)

    def rsample(self, shape: Sequence[int] = (), temperature: float = 1.0) -> Any:
        """Noisy logits. Their sigmoid nears a sample as the temperature falls."""
        return self._relaxed(self._unit(shape), temperature)

    @formula
    def _relaxed(self, unit: Tensor, temperature: Tensor) -> Tensor:
        return (self.logits + prim.log(unit) - prim.log1p(-unit)) / temperature

    @formula
    def cdf(self, value: Tensor) -> Tensor:
        return prim.where(value < 0, 0, prim.where(value < 1, 1 - self.probs, 1))

    @formula
    def log_prob(self, value: Tensor) -> Tensor:
        return _log_chance(value, 1 - value, self.probs)

    @formula
    def entropy(self) -> Tensor:
        return -self.log_prob(self.probs)

    @formula
    def kl_divergence(self, other: Bernoulli) -> Tensor:
        return _coin_divergence(self.probs, other.probs)


class Geometric(Distribution):
    """The failures before the first success, if each try succeeds with the probability `probs`."""

    _parameters, _promotes = ("probs",), True
    probs: Any

    def __init__(self, probs: Any) -> None:
        self._take(probs)

    @property
    def mean(self) -> Any:
        return (1 - self.probs) / self.probs

    @property
    def variance(self) -> Any:
        return self.mean / self.probs

    @property
    def stddev(self) -> Any:
        return self.variance.sqrt()

    def rsample(self, shape: Sequence[int] = ()) -> Any:
        return self._failures(self._unit(shape))

    @formula
    def _failures(self, unit: Tensor) -> Tensor:
        return prim.floor(prim.log(unit) / prim.log1p(-self.probs))

    @formula
    def log_pmf(self, k: Tensor) -> Tensor:
        return prim.log(self.probs) + times_log_rest(k, self.probs)

    def pmf(self, k: Any) -> Any:
        return self.log_pmf(k).exp()

    def log_prob(self, value: Any) -> Any:
        return self.log_pmf(value)

    @formula
    def cdf(self, k: Tensor) -> Tensor:
        return -prim.expm1(times_log_rest(k + 1, self.probs))

    @formula
    def entropy(self) -> Tensor:
        return -_log_chance(self.probs, 1 - self.probs, self.probs) / self.probs

    @formula
    def kl_divergence(self, other: Geometric) -> Tensor:
        """That of one try, as Paddle defines it. Divide by `probs` for that of the count."""
        return _coin_divergence(self.probs, other.probs)


class Poisson(Distribution):
    """The number of events, if `rate` of them are expected."""

    _parameters, _cancels = ("rate",), True
    rate: Any

    def __init__(self, rate: Any) -> None:
        self._take([rate] if isinstance(rate, int | float) else rate)  # Paddle's shape

    @property
    def mean(self) -> Any:
        return self.rate

    variance = mean

    def sample(self, shape: Sequence[int] = ()) -> Any:
        return poisson(self.rate.detach().expand(self._sizes(shape)))

    @formula
    def log_prob(self, value: Tensor) -> Tensor:
        return times_log(value, self.rate) - self.rate - lgamma(value + 1)

    @formula
    def entropy(self) -> Tensor:
        rate, is_low = self.rate, self.rate < _HIGH_RATE
        low, high = prim.where(is_low & rate.ne(0), rate, 1), prim.where(is_low, 1, rate)
        k = prim.iota([_TERMS] + [1] * rate.ndim, 0).cast(rate.dtype)
        logs = k * prim.log(low) - low - lgamma(k + 1)
        summed = prim.where(rate.eq(0), 0, -_over_counts(prim.exp(logs) * logs))
        shortfall = high.like(0)
        for coefficient in reversed(_ENTROPY_SERIES):
            shortfall = (shortfall + coefficient) / high
        return prim.where(is_low, summed, prim.log(high * (2 * math.pi * math.e)) / 2 - shortfall)

    @formula
    def kl_divergence(self, other: Poisson) -> Tensor:
        a, b = self.rate, other.rate
        return times_log(a, a) - times_log(a, b) + b - a


class Binomial(Distribution):
    """The successes in `total_count` tries, each of which has the probability `probs`."""

    _parameters, _cancels = ("total_count", "probs"), True
    total_count: Any
    probs: Any

    def __init__(self, total_count: Any, probs: Any) -> None:
        self._take(total_count, probs)

    @property
    def mean(self) -> Any:
        return self.total_count * self.probs

    @property
    def variance(self) -> Any:
        return self.mean * (1 - self.probs)

    def sample(self, shape: Sequence[int] = ()) -> Any:
        count, probs = (
            x.detach().expand(self._sizes(shape)) for x in (self.total_count, self.probs)
        )
        return binomial(count, probs).cast(self.dtype)

    @formula
    def log_prob(self, value: Tensor) -> Tensor:
        return _log_ways(self.total_count, value) + _log_chance(
            value, self.total_count - value, self.probs
        )

    def _counts(self, rank: int) -> Any:
        """All that can occur, along an axis before `rank` others."""
        most = self.total_count.detach().max().cast("int64")
        return arange(most + 1).reshape([-1] + [1] * rank)

    def _mean_log_ways(self, k: Tensor, tries: Tensor) -> Tensor:
        """The mean of the logarithm of `tries` choose the count."""
        possible = k <= self.total_count
        k = prim.where(possible, k, 0)
        chance = prim.where(possible, prim.exp(self.log_prob(k)), 0)
        return _over_counts(chance * prim.where(chance > 0, _log_ways(tries, k), 0))

    def _mean_log_prob(self, k: Tensor, of: Binomial) -> Tensor:
        hits = self.total_count * self.probs
        rest = _log_chance(hits, of.total_count - hits, of.probs)
        return self._mean_log_ways(k, of.total_count) + rest

    @formula
    def _entropy(self, k: Tensor) -> Tensor:
        return -self._mean_log_prob(k, self)

    @formula
    def _divergence(self, other: Binomial, k: Tensor) -> Tensor:
        return self._mean_log_prob(k, self) - self._mean_log_prob(k, other)

    def entropy(self) -> Any:
        return self._entropy(self._counts(self.probs.ndim))

    def kl_divergence(self, other: Binomial) -> Any:
        require_instance(other, Binomial, "other", "Binomial.kl_divergence")
        return self._divergence(other, self._counts(max(self.probs.ndim, other.probs.ndim)))


def _log_ways(n: Tensor, k: Tensor) -> Tensor:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)

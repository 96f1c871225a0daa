"""Distributions of numbers between 0 and 1, and of vectors that add up to 1."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock._core.limits import finfo
from oarlock._ops.activations import sigmoid, softmax
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.sampling import standard_gamma
from oarlock._ops.special import digamma, lgamma
from oarlock.distribution._base import Distribution, open_unit
from oarlock.distribution._exponential_family import ExponentialFamily
from oarlock.distribution._formulas import formula, times_log, times_log_rest, total


def log_of_gamma_draws(concentration: Any, sizes: Sequence[Any]) -> Any:
    """For a small concentration the draws themselves would be 0, and their ratios NaN."""
    a = concentration.detach().cast(concentration.dtype.computed_as)
    return standard_gamma((a + 1).expand(sizes)).log() + open_unit(sizes, a.dtype).log() / a


def _inside(x: Any, dtype: Any) -> Any:
    """Off the ends, where the density may be infinite."""
    return x.cast(dtype).clip(finfo(dtype).tiny, 1 - finfo(dtype).eps / 2)


class Beta(ExponentialFamily):
    """Its density is in proportion to `x ** (alpha - 1) * (1 - x) ** (beta - 1)`."""

    _parameters, _promotes, _cancels = ("alpha", "beta"), True, True
    alpha: Any
    beta: Any

    def __init__(self, alpha: Any, beta: Any) -> None:
        self._take(alpha, beta)

    @property
    def _natural_parameters(self) -> Sequence[Any]:
        return self.alpha, self.beta

    def _log_normalizer(self, *natural: Any) -> Any:
        a, b = natural
        return lgamma(a) + lgamma(b) - lgamma(a + b)

    @property
    @formula
    def mean(self) -> Tensor:
        return self.alpha / (self.alpha + self.beta)

    @property
    @formula
    def variance(self) -> Tensor:
        both = self.alpha + self.beta
        return self.alpha * self.beta / (both * both * (both + 1))

    def sample(self, shape: Sequence[int] = ()) -> Any:
        a, b = (log_of_gamma_draws(x, self._sizes(shape)) for x in (self.alpha, self.beta))
        return _inside(sigmoid(a - b), self.dtype)

    def _log_area(self) -> Any:
        return self._log_normalizer(self.alpha, self.beta)

    def _mean_logs(self, a: Tensor, b: Tensor) -> Tensor:
        """The mean of `a * log(x) + b * log(1 - x)`."""
        both = digamma(self.alpha + self.beta)
        return a * (digamma(self.alpha) - both) + b * (digamma(self.beta) - both)

    @formula
    def log_prob(self, value: Tensor) -> Tensor:
        height = times_log(self.alpha - 1, value) + times_log_rest(self.beta - 1, value)
        return height - self._log_area()

    @formula
    def entropy(self) -> Tensor:
        return self._log_area() - self._mean_logs(self.alpha - 1, self.beta - 1)

    @formula
    def kl_divergence(self, other: Beta) -> Tensor:
        gap = self._mean_logs(self.alpha - other.alpha, self.beta - other.beta)
        return gap + other._log_area() - self._log_area()


class Dirichlet(ExponentialFamily):
    """`Beta` for any number of shares, which lie along the last axis."""

    _parameters, _promotes, _cancels = ("concentration",), True, True
    concentration: Any

    def __init__(self, concentration: Any) -> None:
        self._take(concentration, event_rank=1)

    @property
    def _natural_parameters(self) -> Sequence[Any]:
        return (self.concentration,)

    def _log_normalizer(self, *natural: Any) -> Any:
        return lgamma(natural[0]).sum(-1) - lgamma(natural[0].sum(-1))

    def _whole(self) -> Tensor:
        return self.concentration.sum([self.concentration.ndim - 1])

    @property
    @formula
    def mean(self) -> Tensor:
        return self.concentration / self._whole()

    @property
    @formula
    def variance(self) -> Tensor:
        return self.mean * (1 - self.mean) / (self._whole() + 1)

    def sample(self, shape: Sequence[int] = ()) -> Any:
        shares = softmax(log_of_gamma_draws(self.concentration, self._sizes(shape)))
        return _inside(shares, self.dtype)

    def _log_volume(self) -> Tensor:
        return total(lgamma(self.concentration)) - lgamma(total(self.concentration))

    def _mean_logs(self, weights: Tensor) -> Tensor:
        return total(weights * (digamma(self.concentration) - digamma(self._whole())))

    @formula
    def log_prob(self, value: Tensor) -> Tensor:
        return total(times_log(self.concentration - 1, value)) - self._log_volume()

    @formula
    def entropy(self) -> Tensor:
        return self._log_volume() - self._mean_logs(self.concentration - 1)

    @formula
    def kl_divergence(self, other: Dirichlet) -> Tensor:
        gap = self._mean_logs(self.concentration - other.concentration)
        return gap + other._log_volume() - self._log_volume()


class ContinuousBernoulli(Distribution):
    """Its density is in proportion to `probs ** x * (1 - probs) ** (1 - x)`.

    `lims` is a hint. The formulas turn to their series near 0.5 wherever that is more exact.
    """

    _parameters, _cancels = ("probs",), True
    probs: Any

    def __init__(self, probs: Any, lims: tuple[float, float] = (0.499, 0.501)) -> None:
        self._take([probs] if isinstance(probs, int | float) else probs)  # Paddle's shape
        margin = finfo(self.dtype).eps
        self.probs = self.probs.clip(margin, 1 - margin)
        _, self.lims = self._floats(self.probs, lims)

    def _slope(self) -> Tensor:
        """Of the density's logarithm."""
        return prim.log(self.probs) - prim.log1p(-self.probs)

    def _slopes(self, reach: float) -> tuple[Tensor, Tensor, Tensor]:
        """Where the slope is within `reach` of 0, the slope, and the slope with 1 there."""
        t = self._slope()
        return abs(t) < reach, t, prim.where(abs(t) < reach, 1, t)

    def _log_area(self) -> Tensor:
        """Under `exp(slope * x)`."""
        flat, t, safe = self._slopes(1e-3)
        return prim.where(flat, t / 2 + t * t / 24, prim.log(prim.expm1(safe) / safe))

    @property
    @formula
    def mean(self) -> Tensor:
        flat, t, safe = self._slopes(1e-2)
        return prim.where(flat, 0.5 + t / 12 - t * t * t / 720, -1 / prim.expm1(-safe) - 1 / safe)

    @property
    @formula
    def variance(self) -> Tensor:
        flat, t, safe = self._slopes(3e-2)
        exact = 1 / (safe * safe) + 1 / (prim.expm1(safe) * prim.expm1(-safe))
        return prim.where(flat, 1 / 12 - t * t * (1 / 240 - t * t / 6048), exact)

    def rsample(self, shape: Sequence[int] = ()) -> Any:
        return self.icdf(self._unit(shape))

    @formula
    def log_prob(self, value: Tensor) -> Tensor:
        return self._slope() * value - self._log_area()

    @formula
    def entropy(self) -> Tensor:
        return -self.log_prob(self.mean)

    @formula
    def cdf(self, value: Tensor) -> Tensor:
        (flat, t, safe), x = self._slopes(1e-6), value.maximum(0).minimum(1)
        return prim.where(flat, x + t * x * (x - 1) / 2, prim.expm1(safe * x) / prim.expm1(safe))

    @formula
    def icdf(self, value: Tensor) -> Tensor:
        flat, t, safe = self._slopes(1e-6)
        exact = prim.log1p(value * prim.expm1(safe)) / safe
        return prim.where(flat, value + t * value * (1 - value) / 2, exact)

    @formula
    def kl_divergence(self, other: ContinuousBernoulli) -> Tensor:
        return self.log_prob(self.mean) - other.log_prob(self.mean)

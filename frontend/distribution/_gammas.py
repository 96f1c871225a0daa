"""The gamma distribution, its special cases, and Student's t, which is drawn from it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock._core.limits import finfo
from oarlock._ops.creation import full_like
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.random import randn
from oarlock._ops.sampling import standard_gamma
from oarlock._ops.special import digamma, lgamma
from oarlock.distribution._base import Distribution
from oarlock.distribution._exponential_family import ExponentialFamily
from oarlock.distribution._formulas import formula, times_log


class Exponential(ExponentialFamily):
    """The wait for an event that comes at `rate`."""

    _parameters, _promotes = ("rate",), True
    rate: Any

    def __init__(self, rate: Any) -> None:
        self._take(rate)

    @property
    def _natural_parameters(self) -> Sequence[Any]:
        return (-self.rate,)

    def _log_normalizer(self, *natural: Any) -> Any:
        return -(-natural[0]).log()

    @property
    def mean(self) -> Any:
        return self.rate.reciprocal()

    @property
    def variance(self) -> Any:
        return self.rate**-2

    def rsample(self, shape: Sequence[int] = ()) -> Any:
        return self.icdf(self._unit(shape))

    @formula
    def log_prob(self, value: Tensor) -> Tensor:
        return prim.log(self.rate) - self.rate * value

    @formula
    def entropy(self) -> Tensor:
        return 1 - prim.log(self.rate)

    @formula
    def cdf(self, value: Tensor) -> Tensor:
        return -prim.expm1(-self.rate * value)

    @formula
    def icdf(self, value: Tensor) -> Tensor:
        return -prim.log1p(-value) / self.rate

    @formula
    def kl_divergence(self, other: Exponential) -> Tensor:
        ratio = other.rate / self.rate
        return ratio - 1 - prim.log(ratio)


class Gamma(ExponentialFamily):
    """The wait for `concentration` events that come at `rate`."""

    _parameters = ("concentration", "rate")
    _promotes = _cancels = _keeps_tensors = True
    concentration: Any
    rate: Any

    def __init__(self, concentration: Any, rate: Any) -> None:
        self._take(concentration, rate)

    @property
    def _natural_parameters(self) -> Sequence[Any]:
        return self.concentration - 1, -self.rate

    def _log_normalizer(self, *natural: Any) -> Any:
        power, slope = natural
        return lgamma(power + 1) - (power + 1) * (-slope).log()

    @property
    def mean(self) -> Any:
        return self.concentration / self.rate

    @property
    def variance(self) -> Any:
        return self.mean / self.rate

    def rsample(self, shape: Sequence[int] = ()) -> Any:
        """As in Paddle, the gradient reaches the rate alone."""
        drawn = standard_gamma(self.concentration.detach().expand(self._sizes(shape)))
        return (drawn / self.rate).clip(finfo(self.dtype).tiny)

    @formula
    def log_prob(self, value: Tensor) -> Tensor:
        a, rate = self.concentration, self.rate
        return a * prim.log(rate) - lgamma(a) + times_log(a - 1, value) - rate * value

    @formula
    def entropy(self) -> Tensor:
        a = self.concentration
        return a - prim.log(self.rate) + lgamma(a) + (1 - a) * digamma(a)

    @formula
    def kl_divergence(self, other: Gamma) -> Tensor:
        a, b, ratio = self.concentration, other.concentration, other.rate / self.rate
        return (a - b) * digamma(a) + lgamma(b) - lgamma(a) - b * prim.log(ratio) + a * (ratio - 1)


class Chi2(Gamma):
    """The sum of the squares of `df` standard normal numbers."""

    def __init__(self, df: Any) -> None:
        (self.df,) = self._floats(df)
        self._require_positive(df=self.df)
        super().__init__(self.df * 0.5, full_like(self.df, 0.5))


class StudentT(Distribution):
    """Student's t with `df` degrees of freedom, shifted by `loc` and stretched by `scale`."""

    _parameters, _cancels = ("df", "loc", "scale"), True
    df: Any
    loc: Any
    scale: Any

    def __init__(self, df: Any, loc: Any, scale: Any, name: str | None = None) -> None:
        self._take(df, loc, scale)
        self._require_positive(df=self.df, scale=self.scale)
        self.name = name or "StudentT"

    @property
    @formula
    def mean(self) -> Tensor:
        return prim.where(self.df > 1, self.loc, math.nan)

    @property
    @formula
    def variance(self) -> Tensor:
        finite = self.scale * self.scale * self.df / prim.where(self.df > 2, self.df - 2, 1)
        return prim.where(self.df > 1, prim.where(self.df > 2, finite, math.inf), math.nan)

    def sample(self, shape: Sequence[int] = ()) -> Any:
        """As in Paddle, the gradient passes."""
        sizes = self._sizes(shape)
        gamma = standard_gamma((self.df.detach() * 0.5).cast("float64").expand(sizes))
        return self._placed(randn(sizes, self.dtype), gamma)

    @formula
    def _placed(self, normal: Tensor, gamma: Tensor) -> Tensor:
        return self.loc + self.scale * normal * prim.sqrt(self.df / (2 * gamma))

    def _log_width(self) -> Tensor:
        half = self.df * 0.5
        return (
            prim.log(self.scale * prim.sqrt(self.df * math.pi)) + lgamma(half) - lgamma(half + 0.5)
        )

    @formula
    def log_prob(self, value: Tensor) -> Tensor:
        z = (value - self.loc) / self.scale
        return (self.df + 1) * -0.5 * prim.log1p(z * z / self.df) - self._log_width()

    @formula
    def entropy(self) -> Tensor:
        half = self.df * 0.5
        return self._log_width() + (half + 0.5) * (digamma(half + 0.5) - digamma(half))

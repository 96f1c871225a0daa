"""Distributions that shift and stretch one standard shape."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock._core.tensor_base import TensorBase
from oarlock._ops import random
from oarlock._ops.angles import atan
from oarlock._ops.creation import to_tensor
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.unary import tan
from oarlock.distribution._base import Distribution
from oarlock.distribution._formulas import formula, require_instance

LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


class _Located(Distribution):
    _parameters = ("loc", "scale")
    loc: Any
    scale: Any

    def __init__(self, loc: Any, scale: Any) -> None:
        self._take(loc, scale)

    @property
    def mean(self) -> Any:
        return self.loc

    @property
    def stddev(self) -> Any:
        return self.variance.sqrt()


class Normal(_Located):
    """The Gaussian with the mean `loc` and the standard deviation `scale`."""

    _keeps_tensors = True

    def __new__(cls, loc: Any = None, *args: Any, **keywords: Any) -> Normal:
        is_complex = loc.dtype.is_complex if isinstance(loc, TensorBase) else np.iscomplexobj(loc)
        return object.__new__(_ComplexNormal if is_complex and cls is Normal else cls)

    def __init__(self, loc: Any, scale: Any, name: str | None = None) -> None:
        self._take(loc, scale)
        self.name = name or "Normal"

    @property
    def variance(self) -> Any:
        return self.scale.square()

    def sample(self, shape: Sequence[int] = (), seed: int = 0) -> Any:
        """As in Paddle, the gradient passes. A seed other than 0 always gives the same draws."""
        return self._placed(random.gaussian(self._sizes(shape), self.dtype, 0.0, 1.0, seed))

    def rsample(self, shape: Sequence[int] = ()) -> Any:
        return Normal.sample(self, shape)

    @formula
    def _placed(self, noise: Tensor) -> Tensor:
        return self.loc + self.scale * noise

    @formula
    def log_prob(self, value: Tensor) -> Tensor:
        z = (value - self.loc) / self.scale
        return z * z * -0.5 - (prim.log(self.scale) + LOG_ROOT_TWO_PI)

    @formula
    def entropy(self) -> Tensor:
        return prim.log(self.scale) + (0.5 + LOG_ROOT_TWO_PI)

    def kl_divergence(self, other: Normal) -> Any:
        require_instance(other, Normal, "other", "Normal.kl_divergence")
        if isinstance(self, _ComplexNormal) != isinstance(other, _ComplexNormal):
            raise self._error(ValueError, "both must be real, or both complex")
        return self._divergence(other)

    @formula
    def _divergence(self, other: Normal) -> Tensor:
        ratio, z = self.scale / other.scale, (self.loc - other.loc) / other.scale
        return (ratio * ratio - 1 + z * z) * 0.5 - prim.log(abs(ratio))


class _ComplexNormal(Normal):
    """Two real Gaussians that share the variance. As in Paddle, its densities are complex."""

    def __init__(self, loc: Any, scale: Any, name: str | None = None) -> None:
        loc = loc if isinstance(loc, TensorBase) else to_tensor(loc)
        real, self.scale = self._floats(loc.real(), scale)
        self._parts = [Normal(x, self.scale * math.sqrt(0.5)) for x in (real, loc.imag())]
        self.loc, self.dtype, self.name = loc, loc.dtype, name or "Normal"
        Distribution.__init__(self, self._parts[0].batch_shape)

    def sample(self, shape: Sequence[int] = (), seed: int = 0) -> Any:
        sizes = self._parts[0]._sizes(shape)
        return self.loc + self.scale * random.gaussian(sizes, self.dtype, 0.0, 1.0, seed)

    def rsample(self, shape: Sequence[int] = ()) -> Any:
        return self.sample(shape)

    def log_prob(self, value: Any) -> Any:
        (real, imag), value = self._parts, value.cast(self.dtype)
        return (real.log_prob(value.real()) + imag.log_prob(value.imag())).cast(self.dtype)

    def entropy(self) -> Any:
        return 2 * self._parts[0].entropy()

    def _divergence(self, other: _ComplexNormal) -> Any:
        real, imag = map(Normal.kl_divergence, self._parts, other._parts)
        return (real + imag).cast(self.dtype)


class Uniform(Distribution):
    """Even between `low` and `high`. As in Paddle, the density is 0 at both ends."""

    _parameters, _keeps_tensors = ("low", "high"), True
    low: Any
    high: Any

    def __init__(self, low: Any, high: Any, name: str | None = None) -> None:
        self._take(low, high)
        self.name = name or "Uniform"

    @property
    def mean(self) -> Any:
        return (self.low + self.high) / 2

    @property
    def variance(self) -> Any:
        return (self.high - self.low).square() / 12

    def sample(self, shape: Sequence[int] = (), seed: int = 0) -> Any:
        """As in Paddle, the gradient passes. A seed other than 0 always gives the same draws."""
        return self._placed(random.uniform(self._sizes(shape), self.dtype, 0.0, 1.0, seed))

    def rsample(self, shape: Sequence[int] = ()) -> Any:
        return Uniform.sample(self, shape)

    @formula
    def _placed(self, unit: Tensor) -> Tensor:
        return self.low + (self.high - self.low) * unit

    @formula
    def log_prob(self, value: Tensor) -> Tensor:
        inside = (self.low < value) & (value < self.high)
        return prim.log(inside.cast(value.dtype)) - self.entropy()

    @formula
    def prob(self, value: Tensor) -> Tensor:
        inside = (self.low < value) & (value < self.high)
        return inside.cast(value.dtype) / (self.high - self.low)

    @formula
    def entropy(self) -> Tensor:
        return prim.log(self.high - self.low)

    @formula
    def kl_divergence(self, other: Uniform) -> Tensor:
        beyond = (self.low < other.low) | (self.high > other.high)
        return prim.where(beyond, math.inf, other.entropy() - self.entropy())


class Laplace(_Located):
    """Falls off exponentially to both sides of `loc`."""

    @property
    def variance(self) -> Any:
        return 2 * self.scale.square()

    def rsample(self, shape: Sequence[int] = ()) -> Any:
        return self.icdf(self._unit(shape))

    @formula
    def log_prob(self, value: Tensor) -> Tensor:
        return -prim.log(2 * self.scale) - abs(value - self.loc) / self.scale

    @formula
    def entropy(self) -> Tensor:
        return 1 + prim.log(2 * self.scale)

    @formula
    def cdf(self, value: Tensor) -> Tensor:
        z = (value - self.loc) / self.scale
        tail = prim.exp(prim.where(z < 0, z, -z)) * 0.5
        return prim.where(z < 0, tail, 1 - tail)

    @formula
    def icdf(self, value: Tensor) -> Tensor:
        depth = prim.log(2 * prim.where(value < 0.5, value, 1 - value))
        return self.loc + self.scale * prim.where(value < 0.5, depth, -depth)

    @formula
    def kl_divergence(self, other: Laplace) -> Tensor:
        ratio, gap = self.scale / other.scale, abs(self.loc - other.loc)
        return ratio * prim.exp(-gap / self.scale) + gap / other.scale - prim.log(ratio) - 1


class Cauchy(_Located):
    """Its tails are so heavy that it has no mean and no variance."""

    def __init__(self, loc: Any, scale: Any, name: str | None = None) -> None:
        self._take(loc, scale)
        self.name = name or "Cauchy"

    @property
    def mean(self) -> Any:
        raise self._error(ValueError, "it has no mean")

    @property
    def variance(self) -> Any:
        raise self._error(ValueError, "it has no variance and no standard deviation")

    def sample(self, shape: Sequence[int] = (), name: str | None = None) -> Any:
        return super().sample(shape)

    def rsample(self, shape: Sequence[int] = (), name: str | None = None) -> Any:
        return self._placed(self._unit(shape))

    @formula
    def _placed(self, unit: Tensor) -> Tensor:
        return self.loc + self.scale * tan((unit - 0.5) * math.pi)

    @formula
    def log_prob(self, value: Tensor) -> Tensor:
        z = (value - self.loc) / self.scale
        return -prim.log1p(z * z) - prim.log(self.scale * math.pi)

    @formula
    def cdf(self, value: Tensor) -> Tensor:
        return atan((value - self.loc) / self.scale) / math.pi + 0.5

    @formula
    def entropy(self) -> Tensor:
        return prim.log(self.scale * (4 * math.pi))

    @formula
    def kl_divergence(self, other: Cauchy) -> Tensor:
        wider, gap = self.scale - other.scale, self.loc - other.loc
        return prim.log1p((wider * wider + gap * gap) / (4 * self.scale * other.scale))


class Gumbel(_Located):
    """The limit of the greatest of many draws. Its mode is `loc`."""

    @property
    def mean(self) -> Any:
        return self.loc + self.scale * np.euler_gamma

    @property
    def variance(self) -> Any:
        return self.scale.square() * (math.pi**2 / 6)

    def rsample(self, shape: Sequence[int] = ()) -> Any:
        return self._placed(self._unit(shape))

    @formula
    def _placed(self, unit: Tensor) -> Tensor:
        return self.loc - self.scale * prim.log(-prim.log(unit))

    @formula
    def log_prob(self, value: Tensor) -> Tensor:
        z = (self.loc - value) / self.scale
        return z - prim.exp(z) - prim.log(self.scale)

    @formula
    def cdf(self, value: Tensor) -> Tensor:
        return prim.exp(-prim.exp((self.loc - value) / self.scale))

    @formula
    def entropy(self) -> Tensor:
        return prim.log(self.scale) + (1 + np.euler_gamma)

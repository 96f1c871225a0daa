"""Distributions that are made of another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.distribution._base import Distribution, sum_rightmost
from oarlock.distribution._combined import ChainTransform, added_rank, require_transforms
from oarlock.distribution._formulas import require_instance
from oarlock.distribution._located import Normal
from oarlock.distribution._maps import ExpTransform
from oarlock.distribution._transform import Transform


class Independent(Distribution):
    """`base`, with the last axes of its batch counted to the event."""

    def __init__(self, base: Distribution, reinterpreted_batch_rank: int) -> None:
        require_instance(base, Distribution, "base", "Independent")
        batch, rank = base.batch_shape, reinterpreted_batch_rank
        if not 0 < rank <= len(batch):
            text = f"reinterpreted_batch_rank must be from 1 to {len(batch)}, but is {rank}"
            raise self._error(ValueError, text)
        self._base, self._reinterpreted_batch_rank = base, rank
        super().__init__(batch[:-rank], batch[-rank:] + base.event_shape)

    @property
    def mean(self) -> Any:
        return self._base.mean

    @property
    def variance(self) -> Any:
        return self._base.variance

    def sample(self, shape: Sequence[int] = ()) -> Any:
        return self._base.sample(shape)

    def rsample(self, shape: Sequence[int] = ()) -> Any:
        return self._base.rsample(shape)

    def log_prob(self, value: Any) -> Any:
        return sum_rightmost(self._base.log_prob(value), self._reinterpreted_batch_rank)

    def entropy(self) -> Any:
        return sum_rightmost(self._base.entropy(), self._reinterpreted_batch_rank)


class TransformedDistribution(Distribution):
    """The draws of `base`, after each of `transforms` in turn."""

    def __init__(self, base: Distribution, transforms: Sequence[Transform]) -> None:
        require_instance(base, Distribution, "base", type(self).__name__)
        require_transforms(transforms, type(self).__name__)
        self._base, self._transforms = base, transforms
        self._chain = chain = ChainTransform(transforms)
        shape, needed = base.batch_shape + base.event_shape, chain._domain.event_rank
        if len(shape) < needed:
            text = f"the transforms need {needed} axes, but a draw has the shape {list(shape)}"
            raise self._error(ValueError, text)
        shape = chain.forward_shape(shape)
        cut = len(shape) - max(needed, len(base.event_shape)) - added_rank(chain)
        super().__init__(shape[:cut], shape[cut:])

    def sample(self, shape: Sequence[int] = ()) -> Any:
        return self._chain.forward(self._base.sample(shape))

    def rsample(self, shape: Sequence[int] = ()) -> Any:
        return self._chain.forward(self._base.rsample(shape))

    def log_prob(self, value: Any) -> Any:
        stretch, rank = 0.0, len(self.event_shape)
        for step in reversed(self._transforms):
            value, rank = step.inverse(value), rank - added_rank(step)
            stretch = stretch + step._stretch_of_events(value, rank)
        base = self._base
        return sum_rightmost(base.log_prob(value), rank - len(base.event_shape)) - stretch


class LogNormal(TransformedDistribution):
    """The exponential of `Normal(loc, scale)`."""

    def __init__(self, loc: Any, scale: Any) -> None:
        super().__init__(base := Normal(loc, scale), [ExpTransform()])
        self.loc, self.scale = base.loc, base.scale

    @property
    def mean(self) -> Any:
        return (self.loc + self.scale.square() / 2).exp()

    @property
    def variance(self) -> Any:
        return self.scale.square().expm1() * self.mean.square()

    def entropy(self) -> Any:
        return self._base.entropy() + self.loc

    def kl_divergence(self, other: LogNormal) -> Any:
        require_instance(other, LogNormal, "other", "LogNormal.kl_divergence")
        return self._base.kl_divergence(other._base)

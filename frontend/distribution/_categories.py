"""Distributions over the classes that lie along the last axis of a tensor."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock._ops.activations import log_softmax, softmax
from oarlock._ops.creation import arange, zeros
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.sampling import multinomial
from oarlock._ops.special import lgamma
from oarlock.distribution._base import Distribution, sizes_of
from oarlock.distribution._counts import Binomial
from oarlock.distribution._formulas import formula, times_log, total


def _classes(weights: Any, shape: Sequence[Any]) -> Any:
    """Draws of the shape `[*shape, *batch]`."""
    *batch, classes = sizes_of(weights)
    drawn = multinomial(weights.detach().reshape([-1, classes]), math.prod(shape), replacement=True)
    return drawn.t().reshape([*shape, *batch])


def _mean_of(logs: Tensor, values: Tensor) -> Tensor:
    """A class with a logit of minus infinity counts for nothing."""
    return prim.exp(logs) * prim.where(logs.eq(-math.inf), 0, values)


class Categorical(Distribution):
    """As in Paddle, `probs` and `log_prob` take `logits` for weights, and divide by their sum.

    The other methods take their softmax.
    """

    _parameters = ("logits",)
    logits: Any

    def __init__(self, logits: Any, name: str | None = None) -> None:
        self._take(logits, event_rank=1)
        self._event_shape, self.name = (), name or "Categorical"

    def sample(self, shape: Sequence[int] = ()) -> Any:
        return _classes(softmax(self.logits.detach()), self._sample_shape(shape))

    @formula
    def _shares(self) -> Tensor:
        return self.logits / self.logits.sum([self.logits.ndim - 1])

    def probs(self, value: Any) -> Any:
        """The last axis of `value` lists classes: a vector lists the same for the whole batch."""
        shares = self._shares()
        if shares.ndim == 1:
            return shares.index_select(value.reshape([-1])).reshape(sizes_of(value))
        if value.ndim == 1:
            return shares.index_select(value, -1)
        return shares.take_along_axis(value, -1)

    prob = probs

    def log_prob(self, value: Any) -> Any:
        return self.probs(value).log()

    @formula
    def entropy(self) -> Tensor:
        logs = log_softmax(self.logits)
        return -total(_mean_of(logs, logs))

    @formula
    def kl_divergence(self, other: Categorical) -> Tensor:
        """As in Paddle, it keeps the last axis."""
        logs = log_softmax(self.logits)
        terms = _mean_of(logs, logs - log_softmax(other.logits))
        return terms.sum([terms.ndim - 1])


class Multinomial(Distribution):
    """How often each class comes up in `total_count` draws. `probs` is divided by its sum."""

    _parameters, _cancels = ("probs",), True
    probs: Any

    def __init__(self, total_count: int, probs: Any) -> None:
        if not isinstance(total_count, int) or total_count < 1:
            text = f"total_count must be a positive integer, but is {total_count!r}"
            raise self._error(ValueError, text)
        self._take(probs, event_rank=1)
        self.total_count, self.probs = total_count, self.probs / self.probs.sum(-1, keepdim=True)

    @property
    def mean(self) -> Any:
        return self.probs * self.total_count

    @property
    def variance(self) -> Any:
        return self.mean * (1 - self.probs)

    def sample(self, shape: Sequence[int] = ()) -> Any:
        drawn = _classes(self.probs, [self.total_count, *self._sample_shape(shape)]).moveaxis(0, -1)
        counts = zeros(self._sizes(shape), "int64")
        return counts.put_along_axis(drawn, 1, -1, "add").cast(self.dtype)

    @formula
    def log_prob(self, value: Tensor) -> Tensor:
        return lgamma(total(value) + 1) + total(times_log(value, self.probs) - lgamma(value + 1))

    def entropy(self) -> Any:
        n, probs = self.total_count, self.probs.cast("float64")
        k = arange(n + 1, dtype="float64").reshape([-1] + [1] * probs.ndim)
        repeats = (Binomial(n, probs).prob(k) * lgamma(k + 1)).sum([0, -1])
        each = -(probs * probs.masked_fill(probs == 0, 1).log()).sum(-1)
        return (each * n - math.lgamma(n + 1) + repeats).cast(self.dtype)

"""The transforms that are one formula each."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from oarlock._ops.activations import log_sigmoid, sigmoid, softmax
from oarlock._ops.creation import arange, zeros
from oarlock._ops.joining import concat
from oarlock.distribution import constraint, variable
from oarlock.distribution._base import sizes_of
from oarlock.distribution._transform import Shape, Transform, Type

_VECTORS = variable.Independent(variable.real, 1)
_SHARES = variable.Variable(False, 1, constraint.simplex)


class AbsTransform(Transform):
    """`|x|`. Its inverse, and that one's log-determinant, come as pairs for both signs."""

    _type, _codomain = Type.SURJECTION, variable.positive

    def _forward(self, x: Any) -> Any:
        return x.abs()

    def _inverse(self, y: Any) -> Any:
        return -y, y

    def _inverse_log_det_jacobian(self, y: Any) -> Any:
        return zeros([], y.dtype), zeros([], y.dtype)


class _Broadcasting(Transform):
    """It has tensors of its own, which may stretch the shape."""

    _type = Type.BIJECTION
    _own: tuple[Any, ...]

    def _forward_shape(self, shape: Shape) -> Shape:
        shapes, found = [shape, *(x.shape for x in self._own)], []
        for column in zip_longest(*map(reversed, shapes), fillvalue=1):
            if len(fixed := set(column) - {1, -1}) > 1:
                raise self._error(ValueError, f"cannot broadcast {shapes}")
            found.append(max(fixed, default=min(column)))
        return tuple(reversed(found))

    _inverse_shape = _forward_shape


class AffineTransform(_Broadcasting):
    """`loc + scale * x`."""

    def __init__(self, loc: Any, scale: Any) -> None:
        self.loc, self.scale = self._own = self._tensor(loc, "loc"), self._tensor(scale, "scale")

    def _forward(self, x: Any) -> Any:
        return self.loc + self.scale * x

    def _inverse(self, y: Any) -> Any:
        return (y - self.loc) / self.scale

    def _forward_log_det_jacobian(self, x: Any) -> Any:
        return self.scale.abs().log()


class PowerTransform(_Broadcasting):
    """`x ** power`."""

    _codomain = variable.positive

    def __init__(self, power: Any) -> None:
        (self.power,) = self._own = (self._tensor(power, "power"),)

    def _forward(self, x: Any) -> Any:
        return x**self.power

    def _inverse(self, y: Any) -> Any:
        return y ** (1 / self.power)

    def _forward_log_det_jacobian(self, x: Any) -> Any:
        return (self.power * x ** (self.power - 1)).abs().log()


class ExpTransform(Transform):
    """`exp(x)`."""

    _type, _codomain = Type.BIJECTION, variable.positive

    def _forward(self, x: Any) -> Any:
        return x.exp()

    def _inverse(self, y: Any) -> Any:
        return y.log()

    def _forward_log_det_jacobian(self, x: Any) -> Any:
        return x


class SigmoidTransform(Transform):
    """`1 / (1 + exp(-x))`."""

    _codomain = variable.Variable(False, 0, constraint.Range(0.0, 1.0))

    def _forward(self, x: Any) -> Any:
        return sigmoid(x)

    def _inverse(self, y: Any) -> Any:
        return y.logit()

    def _forward_log_det_jacobian(self, x: Any) -> Any:
        return log_sigmoid(x) + log_sigmoid(-x)


class TanhTransform(Transform):
    """`tanh(x)`."""

    _type, _codomain = Type.BIJECTION, variable.Variable(False, 0, constraint.Range(-1.0, 1.0))

    def _forward(self, x: Any) -> Any:
        return x.tanh()

    def _inverse(self, y: Any) -> Any:
        return y.atanh()

    def _forward_log_det_jacobian(self, x: Any) -> Any:
        return 2 * (math.log(2) - x + log_sigmoid(2 * x))


class _OfVectors(Transform):
    _domain, _codomain = _VECTORS, _SHARES
    _added = 0  # to the length of the last axis

    def _resized(self, shape: Shape, change: int) -> Shape:
        if not shape:
            raise self._error(ValueError, "it needs a shape with at least one axis")
        return (*shape[:-1], shape[-1] + change if shape[-1] >= 0 else -1)

    def _forward_shape(self, shape: Shape) -> Shape:
        return self._resized(shape, self._added)

    def _inverse_shape(self, shape: Shape) -> Shape:
        return self._resized(shape, -self._added)


class SoftmaxTransform(_OfVectors):
    """The softmax along the last axis. `inverse` gives one of the vectors that lead to `y`."""

    _type = Type.OTHER

    def _forward(self, x: Any) -> Any:
        return softmax(x)

    def _inverse(self, y: Any) -> Any:
        return y.log()


class StickBreakingTransform(_OfVectors):
    """Each number breaks a share off what is left of 1. Zeros give equal shares."""

    _type, _added = Type.BIJECTION, 1

    def _evenness(self, x: Any) -> Any:
        return arange(sizes_of(x)[-1], 0, -1).cast(x.dtype).log()

    def _log_shares(self, x: Any) -> Any:
        logits, nothing = x - self._evenness(x), zeros([*sizes_of(x)[:-1], 1], x.dtype)
        left = concat([nothing, log_sigmoid(-logits).cumsum(-1)], -1)
        return concat([log_sigmoid(logits), nothing], -1) + left

    def _forward(self, x: Any) -> Any:
        return self._log_shares(x).exp()

    def _inverse(self, y: Any) -> Any:
        left = 1 - y[..., :-1].cumsum(-1)
        return y[..., :-1].log() - left.log() + self._evenness(left)

    def _forward_log_det_jacobian(self, x: Any) -> Any:
        """The determinant comes to the product of all the shares."""
        return self._log_shares(x).sum(-1)


class ReshapeTransform(Transform):
    """Gives the last axes another shape."""

    _type = Type.BIJECTION

    def __init__(self, in_event_shape: Sequence[int], out_event_shape: Sequence[int]) -> None:
        old, new = self._as_shape(in_event_shape), self._as_shape(out_event_shape)
        if math.prod(old) != math.prod(new):
            raise self._error(ValueError, f"{old} and {new} differ in their number of elements")
        self.in_event_shape, self.out_event_shape = old, new
        self._domain = variable.Independent(variable.real, len(old))
        self._codomain = variable.Independent(variable.real, len(new))

    def _batch_rank(self, shape: Sequence[int], event: Shape) -> int:
        rank = len(shape) - len(event)
        if rank < 0 or any(a not in (b, -1) for a, b in zip(shape[rank:], event, strict=True)):
            raise self._error(ValueError, f"the shape {list(shape)} must end in {list(event)}")
        return rank

    def _batch(self, x: Any, event: Shape) -> list[Any]:
        return sizes_of(x)[: self._batch_rank(x.shape, event)]

    def _forward(self, x: Any) -> Any:
        return x.reshape([*self._batch(x, self.in_event_shape), *self.out_event_shape])

    def _inverse(self, y: Any) -> Any:
        return y.reshape([*self._batch(y, self.out_event_shape), *self.in_event_shape])

    def _forward_log_det_jacobian(self, x: Any) -> Any:
        return zeros(self._batch(x, self.in_event_shape), x.dtype)

    def _forward_shape(self, shape: Shape) -> Shape:
        return shape[: self._batch_rank(shape, self.in_event_shape)] + self.out_event_shape

    def _inverse_shape(self, shape: Shape) -> Shape:
        return shape[: self._batch_rank(shape, self.out_event_shape)] + self.in_event_shape

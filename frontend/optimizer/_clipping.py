"""Limits on gradients: the `grad_clip` of an optimizer, and the functions of `nn.utils`."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import reduce
from typing import Any

from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._core.state import process
from oarlock._core.tensor_base import TensorBase
from oarlock._eager.autograd import no_grad
from oarlock._ops.arithmetic import clip
from oarlock._ops.creation import to_tensor
from oarlock._ops.joining import stack
from oarlock._ops.kinds import Scalar, Tensor, prim
from oarlock._ops.norms import vector_norm
from oarlock._ops.promotion import as_tensor
from oarlock.dialects.dtypes import DType

Pairs = list[tuple[Any, Any]]


def sum_of_squares(x: Tensor) -> Tensor:
    flat = x.reshape([x.numel]).cast(x.dtype.computed_as)
    return (flat * flat).sum([0]).reshape(())


@operation()
def _add_squares(total: Tensor, gradient: Tensor) -> Tensor:
    return total + sum_of_squares(gradient).cast(total.dtype)


@operation()
def _norm_factor(squares: Tensor, limit: Scalar) -> Tensor:
    """What brings the root of `squares` down to `limit`."""
    norm, limit = prim.sqrt(squares), as_tensor(limit, squares.dtype)
    return prim.where(norm <= limit, 1, limit / norm)


@operation()
def _scaled_by(gradient: Tensor, factor: Tensor) -> Tensor:
    wide = gradient.dtype.computed_as
    return (gradient.cast(wide) * factor.cast(wide)).cast(gradient.dtype)


@operation(returns=tuple, writes=("gradient",))
def _rescale(gradient: Tensor, factor: Tensor) -> tuple[Tensor]:
    return (_scaled_by(gradient, factor),)


@operation()
def _limit_norm(gradient: Tensor, limit: Scalar) -> Tensor:
    return _scaled_by(gradient, _norm_factor(sum_of_squares(gradient), limit))


def clip_by_norm(x: Any, max_norm: float, name: str | None = None) -> Any:
    """`x`, scaled down to a norm of `max_norm` if it is above that."""
    return _limit_norm(x, _limit(max_norm, "clip_by_norm"), name)


def _joint_squares(gradients: Iterable[Any]) -> Any:
    """One by one, so that the code does not depend on how many there are."""
    return reduce(_add_squares, gradients, to_tensor(0.0, DType.FLOAT64))


def _wants_clip(parameter: Any) -> bool:
    return getattr(parameter, "need_clip", True)


def _limit(value: float, callee: str) -> float:
    if not value >= 0:
        raise error(ValueError, callee, f"the limit must be 0 or more, but is {value}")
    return float(value)


class ClipGradBase:
    """Called with pairs of a parameter and its gradient. `need_clip=False` exempts a parameter."""

    def __call__(self, params_grads: Iterable[tuple[Any, Any]]) -> Pairs:
        with no_grad():
            return self._dygraph_clip([pair for pair in params_grads if pair[1] is not None])

    # Scripts override this under Paddle's name. Here it serves both modes.
    def _dygraph_clip(self, pairs: Pairs) -> Pairs:
        return [(x, self._clipped(g) if _wants_clip(x) else g) for x, g in pairs]

    def _clipped(self, gradient: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


class ClipGradByValue(ClipGradBase):
    """Keeps each element between `min`, by default `-max`, and `max`."""

    def __init__(self, max: float, min: float | None = None) -> None:
        self.max, self.min = float(max), float(-max if min is None else min)
        if not self.min <= self.max:
            raise error(ValueError, "ClipGradByValue", f"min {self.min} is above max {self.max}")

    def _clipped(self, gradient: Any) -> Any:
        return clip(gradient, self.min, self.max)


class ClipGradByNorm(ClipGradBase):
    """Scales each gradient down to a norm of `clip_norm`."""

    def __init__(self, clip_norm: float) -> None:
        self.clip_norm = _limit(clip_norm, "ClipGradByNorm")

    def _clipped(self, gradient: Any) -> Any:
        return _limit_norm(gradient, self.clip_norm)


class ClipGradByGlobalNorm(ClipGradBase):
    """Scales all gradients alike, down to a joint norm of `clip_norm`.

    In dygraph mode the gradients themselves change, as in Paddle.
    """

    def __init__(
        self, clip_norm: float, group_name: str = "default_group", auto_skip_clip: bool = False
    ) -> None:
        self.clip_norm, self.group_name = _limit(clip_norm, "ClipGradByGlobalNorm"), group_name

    def _dygraph_clip(self, pairs: Pairs) -> Pairs:
        gradients = [g for x, g in pairs if _wants_clip(x)]
        factor = _norm_factor(_joint_squares(gradients), self.clip_norm)
        if not process.dynamic:
            return [(x, _scaled_by(g, factor) if _wants_clip(x) else g) for x, g in pairs]
        for gradient in gradients:
            _rescale(gradient, factor)
        return pairs


def _gradients(parameters: Any, callee: str) -> list[Any]:
    if not process.dynamic:
        raise error(RuntimeError, callee, "it is for dygraph mode; use an optimizer's grad_clip")
    listed = [parameters] if isinstance(parameters, TensorBase) else parameters
    return [x.grad for x in listed if x.grad is not None]


def clip_grad_norm_(
    parameters: Any, max_norm: float, norm_type: float = 2.0, error_if_nonfinite: bool = False
) -> Any:
    """Scales the gradients in place, down to a joint norm. Returns the norm that they had."""
    gradients, order = _gradients(parameters, "clip_grad_norm_"), float(norm_type)
    if not gradients:
        return to_tensor(0.0)
    with no_grad():
        if order == 2:
            norm = _joint_squares(gradients).sqrt()
        else:
            norms = [vector_norm(g, order).cast(DType.FLOAT64) for g in gradients]
            norm = vector_norm(stack(norms), order)
        if error_if_nonfinite and not math.isfinite(norm):
            raise error(RuntimeError, "clip_grad_norm_", f"the gradients' norm is {float(norm)}")
        factor = clip(float(max_norm) / (norm + 1e-6), max=1.0)
        for gradient in gradients:
            _rescale(gradient, factor)
    return norm.cast(max((g.dtype for g in gradients), key=lambda dtype: dtype.itemsize))


def clip_grad_value_(parameters: Any, clip_value: float) -> None:
    """Keeps each element of the gradients within `clip_value` of zero, in place."""
    limit = _limit(clip_value, "clip_grad_value_")
    with no_grad():
        for gradient in _gradients(parameters, "clip_grad_value_"):
            clip(gradient, -limit, limit, out=gradient)

"""Limits on gradients: the `grad_clip` of an optimizer, and the functions of `nn.utils`."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._core.state import process
from oarlock._core.tensor_base import TensorBase
from oarlock._eager.autograd import no_grad
from oarlock._ops.arithmetic import clip, multiply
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
def _limit_norm(gradient: Tensor, limit: Scalar, squares: Tensor | None = None) -> Tensor:
    """Scaled by what brings a norm down to `limit`: the root of `squares`, or else its own."""
    wide = gradient.dtype.computed_as
    norm = prim.sqrt(sum_of_squares(gradient) if squares is None else squares).cast(wide)
    limit = as_tensor(limit, wide)
    factor = prim.where(norm <= limit, 1, limit / norm)
    return (gradient.cast(wide) * factor).cast(gradient.dtype)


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
        squares = to_tensor(0.0, DType.FLOAT64)
        for gradient in (g for x, g in pairs if _wants_clip(x)):
            squares = _add_squares(squares, gradient)

        def clipped(gradient: Any) -> Any:
            out = gradient if process.dynamic else None
            return _limit_norm(gradient, self.clip_norm, squares, out=out)

        return [(x, clipped(g) if _wants_clip(x) else g) for x, g in pairs]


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
        norms = [vector_norm(g, order) for g in gradients]
        widest = max((x.dtype for x in norms), key=lambda dtype: dtype.itemsize)
        norm = vector_norm(
            stack([x if x.dtype is widest else x.cast(widest) for x in norms]), order
        )
        if error_if_nonfinite and not math.isfinite(norm):
            raise error(RuntimeError, "clip_grad_norm_", f"the gradients' norm is {float(norm)}")
        factor = clip(float(max_norm) / (norm + 1e-6), max=1.0)
        for gradient in gradients:
            multiply(gradient, factor.cast(gradient.dtype), out=gradient)
    return norm


def clip_grad_value_(parameters: Any, clip_value: float) -> None:
    """Keeps each element of the gradients within `clip_value` of zero, in place."""
    limit = _limit(clip_value, "clip_grad_value_")
    with no_grad():
        for gradient in _gradients(parameters, "clip_grad_value_"):
            clip(gradient, -limit, limit, out=gradient)

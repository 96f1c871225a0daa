"""Activation functions."""

from __future__ import annotations

import math
from typing import Any

from oarlock._core.operations import operation
from oarlock._core.tensor_base import TensorBase
from oarlock._ops.joining import split
from oarlock._ops.kinds import DTypeLike, Tensor, prim
from oarlock._ops.promotion import analytic, float_only, inexact_only, require_float
from oarlock._ops.shapes import axis_of, conformed, reduced_axes
from oarlock._ops.sliding import is_channels_last, per_channel
from oarlock.dialects import guards


def _between(x: Tensor, low: float, high: float) -> Tensor:
    """Clamps, with no gradient at the bounds themselves. NaN stays."""
    return prim.where(x <= low, low, prim.where(x >= high, high, x))


@operation()
def relu(x: Tensor) -> Tensor:
    """`max(x, 0)`."""
    y = prim.where(x <= 0, 0, x)
    return prim.with_gradient(y, x, lambda g, y: prim.where(y <= 0, 0, g))


@operation()
def relu6(x: Tensor) -> Tensor:
    """`min(max(x, 0), 6)`."""
    return _between(x, 0, 6)


@operation()
def hardtanh(x: Tensor, min: float = -1.0, max: float = 1.0) -> Tensor:
    """Limits each element to the range."""
    return _between(x, min, max)


@operation()
@float_only
def leaky_relu(x: Tensor, negative_slope: float = 0.01) -> Tensor:
    """`x`, or `negative_slope * x` below zero."""
    return prim.where(x < 0, x * negative_slope, x)


@operation()
@float_only
def elu(x: Tensor, alpha: float = 1.0) -> Tensor:
    """`x`, or `alpha * (exp(x) - 1)` up to zero."""
    return prim.where(x > 0, x, alpha * prim.expm1(prim.where(x > 0, 0, x)))


@operation()
@float_only
def selu(x: Tensor, scale: float = 1.0507009873554805, alpha: float = 1.6732632423543772) -> Tensor:
    """`scale * elu(x, alpha)`."""
    if scale <= 1 or alpha < 0:
        raise ValueError(f"needs scale > 1 and alpha >= 0, but got {scale} and {alpha}")
    return scale * elu(x, alpha)


@operation()
@float_only
def celu(x: Tensor, alpha: float = 1.0) -> Tensor:
    """`x`, or `alpha * (exp(x / alpha) - 1)` up to zero."""
    if alpha == 0:
        raise ValueError("alpha cannot be 0")
    return prim.where(x > 0, x, alpha * prim.expm1(prim.where(x > 0, 0, x) / alpha))


@operation()
@analytic
def sigmoid(x: Tensor) -> Tensor:
    """`1 / (1 + exp(-x))`."""
    return prim.with_gradient(1 / (1 + prim.exp(-x)), x, lambda g, y: g * y.conj() * (1 - y.conj()))


@operation()
@inexact_only
def log_sigmoid(x: Tensor) -> Tensor:
    """`log(sigmoid(x))`, without overflow."""
    if x.dtype.is_complex:
        low = prim.where(x.real() < 0, x, 0)
        y = low - prim.log1p(prim.exp(2 * low - x))
    else:
        y = x.minimum(0) - prim.log1p(prim.exp(-abs(x)))
    return prim.with_gradient(y, x, lambda g, y: g * sigmoid(-x).conj())


def _read_inplace(given: dict[str, Any]) -> None:
    """The gradient needs the old elements, so the call gets a copy."""
    if given["inplace"] and isinstance(given["x"], TensorBase):
        given.update(out=given["x"], x=given["x"].clone(), inplace=False)


@operation(prepare=_read_inplace)
@inexact_only
def silu(x: Tensor, inplace: bool = False) -> Tensor:
    """`x * sigmoid(x)`."""
    return x * sigmoid(x)


def swish(x: Any, name: str | None = None) -> Any:
    """The same as `silu`."""
    return silu(x, name=name)


@operation()
@float_only
def hardsigmoid(x: Tensor, slope: float = 0.1666667, offset: float = 0.5) -> Tensor:
    """`slope * x + offset`, limited to [0, 1]."""
    return _between(x * slope + offset, 0, 1)


@operation()
@inexact_only
def hardswish(x: Tensor) -> Tensor:
    """`x * relu6(x + 3) / 6`."""
    if x.dtype.is_complex:
        return prim.where(x.real() <= -3, 0, prim.where(x.real() < 3, x * (x + 3) / 6, x))
    return x * (_between(x + 3, 0, 6) * (1 / 6))


@operation()
@inexact_only
def softplus(x: Tensor, beta: float = 1, threshold: float = 20) -> Tensor:
    """`log(1 + exp(beta * x)) / beta`, or `x` where `beta * x` is past the threshold."""
    linear = x.real() * beta > threshold
    if x.dtype.is_complex:
        return prim.where(linear, x, prim.log1p(prim.exp(prim.where(linear, 0, x * beta))) / beta)
    return prim.where(linear, x, (0 - log_sigmoid(x * -beta)) / beta)


@operation()
@inexact_only
def softsign(x: Tensor) -> Tensor:
    """`x / (1 + |x|)`."""
    return x / (1 + abs(x)).cast(x.dtype)


@operation()
@float_only
def mish(x: Tensor) -> Tensor:
    """`x * tanh(softplus(x))`."""
    return x * prim.tanh(softplus(x))


@operation()
@float_only
def gelu(x: Tensor, approximate: Any = False) -> Tensor:
    """`x` times the normal distribution function, or with `approximate` its form in tanh."""
    if approximate not in (True, False, "tanh", "none"):
        raise ValueError(f"approximate must be a bool, 'tanh' or 'none', but is {approximate!r}")
    if approximate in (True, "tanh"):
        return 0.5 * x * (1 + prim.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    below = 0.5 + 0.5 * prim.erf(x * math.sqrt(0.5))

    def vjp(g: Tensor, y: Tensor) -> Tensor:
        return g * (below + x * prim.exp(-0.5 * x * x) * (1 / math.sqrt(2 * math.pi)))

    return prim.with_gradient(x * below, x, vjp)


@operation(aliases={"lambd": "threshold"})
@float_only
def hardshrink(x: Tensor, threshold: float = 0.5) -> Tensor:
    """`x`, or 0 within the threshold of zero."""
    return prim.where(abs(x) <= threshold, 0, x)


@operation(aliases={"lambd": "threshold"})
@float_only
def softshrink(x: Tensor, threshold: float = 0.5) -> Tensor:
    """Moves each element towards zero by the threshold, but not past it."""
    if threshold < 0:
        raise ValueError(f"the threshold cannot be negative, but is {threshold}")
    return prim.where(abs(x) <= threshold, 0, x - prim.sign(x) * threshold)


@operation()
@float_only
def tanhshrink(x: Tensor) -> Tensor:
    """`x - tanh(x)`."""
    return x - prim.tanh(x)


@operation()
@float_only
def thresholded_relu(x: Tensor, threshold: float = 1.0, value: float = 0.0) -> Tensor:
    """`x` above the threshold, and `value` elsewhere."""
    return prim.where(x <= threshold, value, x)


@operation()
@float_only
def glu(x: Tensor, axis: int = -1) -> Tensor:
    """The first half along the axis, times the sigmoid of the second."""
    values, gates = split(x, 2, axis)
    return values * sigmoid(gates)


@operation()
@float_only
def swiglu(x: Tensor, y: Tensor | None = None) -> Tensor:
    """`silu(x) * y`. Without `y`, they are the two halves of `x` along its last axis."""
    gates, values = split(x, 2, -1) if y is None else (x, y)
    return silu(gates) * conformed(values, gates.shape, "the shapes differ")


@operation()
@float_only
def prelu(x: Tensor, weight: Tensor, data_format: str = "NCHW") -> Tensor:
    """`leaky_relu` with slopes that are learned: one for all, or one for each channel."""
    last = is_channels_last(data_format)
    if weight.ndim > 1:
        raise ValueError("the weight must be a vector")
    if guards.surely_equal(weight.numel, 1):
        slopes = weight.reshape(()).cast(x.dtype)
    elif x.ndim < 2:
        raise ValueError("the input has no channels, so the weight must have one element")
    else:
        slopes = per_channel(weight, x, x.ndim - 1 if last else 1, "weight")
    return prim.where(x > 0, x, x * slopes)


@operation()
def maxout(x: Tensor, groups: int, axis: int = 1) -> Tensor:
    """The maximum of each `groups` neighbouring channels. The first of them gets the gradient."""
    if require_float(x).ndim != 4 or axis not in (1, -1, 3) or groups < 1:
        raise ValueError("takes four axes, with the channels along 1 or 3, and positive groups")
    k, channels = axis % 4, x.shape[axis]
    shape = prim.replaced(x.shape, k, channels // groups)
    guards.require_equal(shape[k] * groups, channels, f"{groups} must divide {channels} channels")
    sets = x.reshape([*shape[: k + 1], groups, *shape[k + 1 :]])
    index = prim.iota(sets.shape, k + 1)

    def vjp(g: Tensor, y: Tensor) -> Tensor:
        first = prim.where(sets.eq(y), index, groups).reduce("min", [k + 1])
        return prim.where(index.eq(first), g, 0)

    return prim.with_gradient(sets.reduce("max", [k + 1]), sets, vjp).reshape(shape)


def _shifted(x: Tensor, axis: int, dtype: Any) -> tuple[Tensor, Tensor, list[int]]:
    """The operand in the type that it is computed in; that, less its peak; and the axis."""
    x = require_float(x.cast(dtype or x.dtype))
    x, axes = x.cast(x.dtype.computed_as), reduced_axes(axis_of(axis, x.ndim), x.ndim)
    return x, x - x.reduce("max", axes), axes


@operation()
def softmax(x: Tensor, axis: int = -1, dtype: DTypeLike | None = None) -> Tensor:
    """`exp(x)` over its sum along the axis."""
    wide, shifted, axes = _shifted(x, axis, dtype)
    weights = prim.exp(shifted)
    y = weights * (1 / weights.sum(axes))
    y = prim.with_gradient(y, wide, lambda g, y: (g - (g * y).sum(axes)) * y)
    return y.cast(dtype or x.dtype)


@operation()
def log_softmax(x: Tensor, axis: int = -1, dtype: DTypeLike | None = None) -> Tensor:
    """`log(softmax(x))`, without underflow."""
    wide, shifted, axes = _shifted(x, axis, dtype)
    y = shifted - prim.log(prim.exp(shifted).sum(axes))
    y = prim.with_gradient(y, wide, lambda g, y: g - prim.exp(y) * g.sum(axes))
    return y.cast(dtype or x.dtype)


def softmax_by_rank(input: Any, dim: Any = None, dtype: Any = None, *, out: Any = None) -> Any:
    """`paddle.softmax`, whose default axis is PyTorch's: 0 for ranks 0, 1 and 3, and else 1."""
    if dim is None:
        dim = 0 if getattr(input, "ndim", 0) in (0, 1, 3) else 1
    return softmax(input, dim, dtype, out=out)

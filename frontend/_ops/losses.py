"""Losses for regression, and those with a margin."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._ops.activations import log_sigmoid, relu
from oarlock._ops.arithmetic import checked, minimum, multiply, power_by, subtract
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.labels import alike, along, class_indices, reduced
from oarlock._ops.norms import pairwise_distance
from oarlock._ops.promotion import Body, float_only, floating, real, result_type, widened
from oarlock._ops.shapes import broadcastable, conformed, dropped, stretched
from oarlock.dialects.dtypes import DType


def _of_pair(body: Body) -> Body:
    """The loss has the wider of the float types of the input and the label."""

    @functools.wraps(body)
    def function(input: Tensor, label: Tensor, *args: Any, **keywords: Any) -> Tensor:
        dtype = result_type(input, label) if label.dtype.is_float else input.dtype
        return body(input.cast(dtype), label, *args, **keywords)

    return function


def _error(input: Tensor, label: Tensor) -> Tensor:
    return subtract(input, label if label.dtype.is_float else label.cast(input.dtype))


@operation(aliases={"target": "label"})
@_of_pair
@real
def mse_loss(input: Tensor, label: Tensor, reduction: str = "mean") -> Tensor:
    """`(input - label) ** 2`."""
    difference = _error(input, label)
    return reduced(difference * difference, reduction)


def square_error_cost(input: Any, label: Any) -> Any:
    """`mse_loss` of each element."""
    return mse_loss(input, label, "none")


@operation(aliases={"target": "label"})
@_of_pair
@widened
def l1_loss(input: Tensor, label: Tensor, reduction: str = "mean") -> Tensor:
    """`abs(input - label)`."""
    distance = abs(_error(input, label))
    return reduced(floating(distance) if reduction == "mean" else distance, reduction)


@operation(aliases={"target": "label"})
@_of_pair
@float_only
def smooth_l1_loss(
    input: Tensor, label: Tensor, reduction: str = "mean", delta: float = 1.0, is_huber: bool = True
) -> Tensor:
    """Huber's loss: quadratic within `delta`, then linear. Otherwise that, divided by `delta`."""
    difference = input - alike(label, input)
    near, linear = abs(difference) <= delta, abs(difference) - 0.5 * delta
    square = 0.5 * difference * difference
    if is_huber:
        return reduced(prim.where(near, square, linear * delta), reduction)
    return reduced(prim.where(near, square / delta, linear) if delta else linear, reduction)


@operation()
@_of_pair
@float_only
def poisson_nll_loss(
    input: Tensor,
    label: Tensor,
    log_input: bool = True,
    full: bool = False,
    epsilon: float = 1e-8,
    reduction: str = "mean",
) -> Tensor:
    """Of counts with that rate, or log-rate. `full` adds Stirling's form of `log(label!)`."""
    if epsilon <= 0:
        raise ValueError(f"epsilon must be positive, but is {epsilon}")
    label = alike(label, input)
    rate, log = (prim.exp(input), input) if log_input else (input, prim.log(input + epsilon))
    losses = rate - label * log
    if full:
        count = prim.where(label > 1, label, 1)
        stirling = count * prim.log(count) - count + 0.5 * prim.log(2 * math.pi * count)
        losses = losses + prim.where(label > 1, stirling, 0)
    return reduced(losses, reduction)


@operation()
@float_only
def gaussian_nll_loss(
    input: Tensor,
    label: Tensor,
    variance: Tensor,
    full: bool = False,
    epsilon: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:
    """Of a normal distribution with mean `input`. The variance may lack the last axis."""
    if variance.ndim == input.ndim - 1:
        variance = variance.reshape([*variance.shape, 1])
    variance = stretched(variance, input.shape).cast(input.dtype)
    zero = prim.full((), 0, DType.INT32)
    zero = checked(zero, ~(variance < 0), ValueError, "the variance cannot be negative")
    # The zero is read so that its check runs. As in Paddle, the variance gets no gradient.
    variance = prim.stop_gradient(variance.maximum(epsilon) + zero.cast(input.dtype))
    difference, variance = broadcastable(_error(input, label).cast(input.dtype), variance)
    losses = 0.5 * (prim.log(variance) + difference * difference / variance)
    return reduced(losses + 0.5 * math.log(2 * math.pi) if full else losses, reduction)


@operation()
@float_only
def margin_ranking_loss(
    input: Tensor, other: Tensor, label: Tensor, margin: float = 0.0, reduction: str = "mean"
) -> Tensor:
    """`relu(margin - label * (input - other))`."""
    lead = subtract(input, other)
    return reduced(relu(margin - multiply(lead, label.cast(lead.dtype))), reduction)


@operation()
@float_only
def hinge_embedding_loss(
    input: Tensor, label: Tensor, margin: float = 1.0, reduction: str = "mean"
) -> Tensor:
    """`input` where the label is 1, and `relu(margin - input)` where it is -1."""
    input, label = broadcastable(input, label.cast(input.dtype))
    return reduced(_by_sign(label, input, relu(margin - input)), reduction)


def _by_sign(label: Tensor, if_similar: Tensor, if_not: Tensor) -> Tensor:
    return prim.where(label.eq(1), if_similar, prim.where(label.eq(-1), if_not, 0))


@operation()
@float_only
def cosine_embedding_loss(
    input1: Tensor, input2: Tensor, label: Tensor, margin: float = 0, reduction: str = "mean"
) -> Tensor:
    """`1 - cosine` of two rows where the label is 1, and `relu(cosine - margin)` where it is -1."""
    if input1.ndim not in (1, 2) or label.ndim != 1:
        raise ValueError("takes two vectors or matrices, and a vector of labels")
    (a, b), last = broadcastable(input1, input2.cast(input1.dtype)), [input1.ndim - 1]
    squares = ((a * a).sum(last) + 1e-11) * ((b * b).sum(last) + 1e-11)
    cosine = dropped((a * b).sum(last) / prim.sqrt(squares), last, False)
    cosine, label = broadcastable(cosine, label.cast(cosine.dtype))
    return reduced(_by_sign(label, 1 - cosine, relu(cosine - margin)), reduction)


@operation()
@float_only
def soft_margin_loss(input: Tensor, label: Tensor, reduction: str = "mean") -> Tensor:
    """`log(1 + exp(-label * input))`."""
    return reduced(0 - log_sigmoid(input * alike(label, input)), reduction)


@operation()
@float_only
def _triplet_hinge(near: Tensor, far: Tensor, margin: float, reduction: str) -> Tensor:
    if margin < 0:
        raise ValueError(f"the margin cannot be negative, but is {margin}")
    return reduced(relu(subtract(near, far) + margin), reduction)


def triplet_margin_with_distance_loss(
    input: Any,
    positive: Any,
    negative: Any,
    distance_function: Callable[[Any, Any], Any] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
    name: str | None = None,
) -> Any:
    """By how much the positive fails to be nearer than the negative by the margin."""
    distance = distance_function or pairwise_distance
    near, far = distance(input, positive), distance(input, negative)
    far = minimum(far, distance(positive, negative)) if swap else far
    return _triplet_hinge(near, far, margin, reduction, name)


def triplet_margin_loss(
    input: Any,
    positive: Any,
    negative: Any,
    margin: float = 1.0,
    p: float = 2,
    epsilon: float = 1e-6,
    swap: bool = False,
    reduction: str = "mean",
    name: str | None = None,
) -> Any:
    """`triplet_margin_with_distance_loss`, with `pairwise_distance`."""
    if len({getattr(x, "ndim", None) for x in (input, positive, negative)}) > 1:
        raise error(ValueError, "triplet_margin_loss", "the inputs must be tensors of one rank")

    def distance(x: Any, y: Any) -> Any:
        return pairwise_distance(x, y, p, epsilon)

    return triplet_margin_with_distance_loss(
        input, positive, negative, distance, margin, swap, reduction, name
    )


@operation()
@float_only
def multi_margin_loss(
    input: Tensor,
    label: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Over the classes, the mean of how far each wrong one comes within the right one's margin."""
    if input.ndim != 2:
        raise ValueError("the input must be a matrix")
    rows, count = input.shape
    label = conformed(label.reshape([label.numel]), [rows], "needs one label for each row")
    chosen = prim.iota(input.shape, 1).eq(class_indices(label, count).reshape([rows, 1]))
    shortfall = relu(margin - prim.where(chosen, input, 0).sum([1]) + input)
    losses = prim.where(chosen, 0, power_by(shortfall, p)).sum([1]) / count
    if weight is not None:
        losses = losses * prim.where(chosen, along(weight, input, 1), 0).sum([1])
    return reduced(losses.reshape([rows]), reduction)


@operation()
@float_only
def multi_label_margin_loss(input: Tensor, label: Tensor, reduction: str = "mean") -> Tensor:
    """The hinge of every right class with every wrong one. A row's labels end at its first -1."""
    if input.ndim != 2:
        raise ValueError("the input must be a matrix")
    rows, count = input.shape
    label = conformed(label, input.shape, "the label must have the input's shape")
    label, position = class_indices(label, count, -1), prim.iota(input.shape, 1)
    listed = position < prim.where(label < 0, position, count).reduce("min", [1])
    pairs, by_label = (rows, count, count), (rows, count, 1)
    scores = input.reshape([rows, 1, count])
    chosen = prim.iota(pairs, 2).eq(label.reshape(by_label)) & listed.reshape(by_label)
    wrong = chosen.cast(input.dtype).sum([1]).eq(0)
    shortfall = relu(1 - prim.where(chosen, scores, 0).sum([2]) + scores)
    losses = prim.where(wrong & listed.reshape(by_label), shortfall, 0).sum([1, 2]) / count
    return reduced(losses.reshape([rows]), reduction)

"""Losses that compare distributions. Where Paddle gives a label no gradient, neither do we."""

from __future__ import annotations

from typing import Any

from oarlock._core.operations import operation
from oarlock._ops.activations import log_sigmoid, log_softmax, sigmoid, softmax
from oarlock._ops.arithmetic import checked, multiply, power_by
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.labels import alike, along, class_indices, reduced, total
from oarlock._ops.promotion import float_only
from oarlock._ops.shapes import axis_of, conformed, dropped, stretched
from oarlock.dialects import guards
from oarlock.dialects.dtypes import DType


def _class_axis(x: Tensor, axis: int) -> int:
    if not x.ndim:
        raise ValueError("the input needs an axis of classes")
    return axis_of(axis, x.ndim)


def _chosen(
    x: Tensor, label: Tensor, axis: int, ignored: int, kind: type[Exception]
) -> tuple[Tensor, Tensor]:
    """Where `x` is at its row's label, and which rows are not ignored.

    A comparison fuses with the softmax and with its gradient, which a gather would not.
    """
    rows = prim.replaced(x.shape, axis, 1)
    shape = rows if label.ndim == x.ndim else (*rows[:axis], *rows[axis + 1 :])
    complaint = f"needs one label for each row along axis {axis}; or is soft_label missing?"
    label = class_indices(
        conformed(label, shape, complaint).reshape(rows), x.shape[axis], ignored, kind
    )
    counts = label.ne(ignored)
    return prim.iota(x.shape, axis).eq(label) & counts, counts


def _mean_by(losses: Tensor, weights: Tensor) -> Tensor:
    return total(losses) / prim.where(total(weights).eq(0), 1, total(weights))


@operation(aliases={"target": "label"})
@float_only
def cross_entropy(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    soft_label: bool = False,
    axis: int = -1,
    use_softmax: bool = True,
    label_smoothing: float = 0.0,
) -> Tensor:
    """Of logits, or without `use_softmax` of probabilities, against classes or distributions."""
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"label_smoothing must be between 0 and 1, but is {label_smoothing}")
    k = _class_axis(input, axis)
    if label_smoothing and label.dtype.is_float and label.ndim == input.ndim:
        soft_label = True
    if soft_label and not (label_smoothing and label.ndim < input.ndim):
        target, counts = alike(label, input), None
    else:
        chosen, counts = _chosen(input, label, k, ignore_index, IndexError)
        target = chosen.cast(input.dtype)
    if label_smoothing:
        target = target * (1 - label_smoothing) + label_smoothing / target.like(input.shape[k])
        target = target if counts is None else prim.where(counts, target, 0)
    absent = target.eq(0)  # such a class may have no probability at all
    logs = log_softmax(input, k) if use_softmax else prim.log(prim.where(absent, 1, input))
    losses = 0 - (prim.stop_gradient(target) * prim.where(absent, 0, logs)).sum([k])
    weights = None if weight is None else (target * along(weight, input, k)).sum([k])
    losses = losses if weights is None else losses * weights
    if reduction == "mean" and weights is not None:
        return _mean_by(losses, weights)
    # Paddle's mean leaves out the ignored rows only if the index is not negative.
    if reduction == "mean" and counts is not None and ignore_index >= 0:
        return _mean_by(losses, counts.cast(input.dtype))
    return reduced(dropped(losses, [k], label.ndim == input.ndim or label_smoothing > 0), reduction)


def softmax_with_cross_entropy(
    logits: Any,
    label: Any,
    soft_label: bool = False,
    ignore_index: int = -100,
    numeric_stable_mode: bool = True,
    return_softmax: bool = False,
    axis: int = -1,
) -> Any:
    """`cross_entropy` of each row, with the axis kept."""
    losses = cross_entropy(logits, label, None, ignore_index, "none", soft_label, axis)
    losses = losses if losses.ndim == logits.ndim else losses.unsqueeze(axis)
    return (losses, softmax(logits, axis)) if return_softmax else losses


@operation(aliases={"target": "label"})
@float_only
def nll_loss(
    input: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Tensor:
    """Minus the log-probability of each label. The classes are along axis 1."""
    if input.ndim < 2:
        raise ValueError("the input needs an axis for the batch, and one of classes")
    chosen, counts = _chosen(input, label, 1, ignore_index, ValueError)
    weights = counts.cast(input.dtype)
    if weight is not None:
        weights = prim.where(chosen, prim.stop_gradient(along(weight, input, 1)), 0).sum([1])
    losses = 0 - prim.where(chosen, input, 0).sum([1]) * weights
    if reduction == "mean":
        return _mean_by(losses, weights)
    return reduced(dropped(losses, [1], False), reduction)


def _weighted(losses: Tensor, weight: Tensor | None) -> Tensor:
    return losses if weight is None else multiply(losses, weight.cast(losses.dtype))


@operation(aliases={"target": "label"})
@float_only
def binary_cross_entropy(
    input: Tensor, label: Tensor, weight: Tensor | None = None, reduction: str = "mean"
) -> Tensor:
    """Of probabilities. A logarithm counts as at least -100, so the loss is finite."""
    label = prim.stop_gradient(alike(label, input))
    zero, message = prim.full((), 0, DType.INT32), "the input must be between 0 and 1"
    zero = checked(zero, (input >= 0) & (input <= 1), ValueError, message)
    yes, no = (x.maximum(-100) for x in (prim.log(input), prim.log1p(-input)))

    def vjp(g: Tensor, y: Tensor) -> Tensor:
        return g * (input - label) / (input * (1 - input)).maximum(1e-12)

    # The zero is read so that its check runs.
    losses = prim.with_gradient(zero.cast(input.dtype) - label * yes - (1 - label) * no, input, vjp)
    return reduced(_weighted(losses, weight), reduction)


def binary_entropies(logit: Tensor, yes: Tensor, no: Tensor) -> Tensor:
    """`-yes * log(p) - no * log(1 - p)`, from one logarithm."""
    shared = prim.log1p(prim.exp(-abs(logit)))
    losses = (yes + no) * shared + prim.where(logit < 0, -yes, no) * logit
    return prim.with_gradient(losses, logit, lambda g, y: g * ((yes + no) * sigmoid(logit) - yes))


@operation(aliases={"input": "logit", "target": "label"})
@float_only
def binary_cross_entropy_with_logits(
    logit: Tensor,
    label: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """`binary_cross_entropy` of `sigmoid(logit)`. `pos_weight` scales the positive term.

    A label of -100 is ignored.
    """
    label = alike(label, logit)
    yes = label
    if pos_weight is not None:
        yes = label * stretched(pos_weight, label.shape).cast(label.dtype)
    losses = prim.where(label.eq(-100), 0, binary_entropies(logit, yes, 1 - label))
    return reduced(_weighted(losses, weight), reduction)


@operation()
@float_only
def sigmoid_focal_loss(
    logit: Tensor,
    label: Tensor,
    normalizer: Tensor | None = None,
    alpha: float = 0.25,
    gamma: float = 2.0,
    reduction: str = "sum",
) -> Tensor:
    """The binary cross entropy, scaled down where it is right already (Lin and others, 2017)."""
    label = alike(label, logit)
    missed = sigmoid(-logit) * label + sigmoid(logit) * (1 - label)
    balance = alpha * label + (1 - alpha) * (1 - label)
    losses = binary_entropies(logit, label, 1 - label) * balance * power_by(missed, gamma)
    if normalizer is not None:
        single = conformed(normalizer, (1,) * normalizer.ndim, "the normalizer must be one number")
        losses = losses / single.reshape(()).cast(logit.dtype)
    return reduced(losses, reduction)


@operation()
@float_only
def multi_label_soft_margin_loss(
    input: Tensor, label: Tensor, weight: Tensor | None = None, reduction: str = "mean"
) -> Tensor:
    """The binary cross entropy of logits, averaged over the last axis."""
    label = alike(label, input)
    losses = _weighted(0 - label * log_sigmoid(input) - (1 - label) * log_sigmoid(-input), weight)
    k = _class_axis(losses, -1)
    return reduced(dropped(losses.sum([k]) / losses.shape[k], [k], False), reduction)


@operation()
@float_only
def log_loss(input: Tensor, label: Tensor, epsilon: float = 1e-4) -> Tensor:
    """The binary cross entropy of each probability, with `epsilon` inside the logarithms."""
    label = prim.stop_gradient(alike(label, input))
    return 0 - label * prim.log(input + epsilon) - (1 - label) * prim.log(1 - input + epsilon)


@operation(aliases={"target": "label"})
@float_only
def kl_div(
    input: Tensor, label: Tensor, reduction: str = "mean", log_target: bool = False
) -> Tensor:
    """`label * (log(label) - input)`. "batchmean" divides the sum by the size of axis 0."""
    if DType.FLOAT64 in (input.dtype, label.dtype):
        input = input.cast(DType.FLOAT64)
    label = prim.stop_gradient(stretched(label, input.shape).cast(input.dtype))
    if log_target:
        losses = prim.exp(label) * (label - input)
    else:
        losses = prim.where(label <= 0, 0, label * (prim.log(label) - input))
    if reduction == "batchmean":
        return total(losses) / (input.shape[0] if input.ndim else 1)
    return reduced(losses, reduction)


@operation()
@float_only
def npair_loss(anchor: Tensor, positive: Tensor, labels: Tensor, l2_reg: float = 0.002) -> Tensor:
    """How badly each anchor picks the positives of its class, plus a penalty on their norms."""
    if anchor.ndim != 2:
        raise ValueError("the anchors must be a matrix")
    positive, count = alike(positive, anchor, "positive"), anchor.shape[0]
    guards.require_equal(labels.numel, count, "needs a label for each anchor")
    same = labels.reshape([count, 1]).eq(labels.reshape([1, count])).cast(anchor.dtype)
    similarities = prim.matmul(anchor, prim.swap_last(positive))
    losses = cross_entropy(similarities, same / same.sum([1]), soft_label=True)
    return losses + total(anchor * anchor + positive * positive) / count * (l2_reg / 4)


@operation()
@float_only
def dice_loss(input: Tensor, label: Tensor, epsilon: float = 1e-5) -> Tensor:
    """One minus the overlap of probabilities and labels, averaged over the batch."""
    if input.ndim < 2:
        raise ValueError("the input needs an axis for the batch, and one of classes")
    rows = conformed(label, (*input.shape[:-1], 1), "needs one label for each row")
    chosen = prim.iota(input.shape, input.ndim - 1).eq(class_indices(rows, input.shape[-1]))
    target, axes = chosen.cast(input.dtype), range(1, input.ndim)
    overlap = 2 * (input * target).sum(axes) / ((input + target).sum(axes) + epsilon)
    return reduced(1 - overlap, "mean")

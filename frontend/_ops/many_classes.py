"""Classifiers for very many classes, as in language models and face recognition."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._ops.activations import log_softmax, softmax
from oarlock._ops.angles import acos
from oarlock._ops.entropies import cross_entropy
from oarlock._ops.gathering import select
from oarlock._ops.kinds import Tensor, Tensors, prim
from oarlock._ops.labels import class_indices, reduced
from oarlock._ops.products import linear
from oarlock._ops.promotion import float_only
from oarlock._ops.random import draw_key, unit_uniform
from oarlock._ops.scattering import put
from oarlock._ops.selecting import _nonzero
from oarlock._ops.shapes import conformed
from oarlock.dialects import guards
from oarlock.dialects.dtypes import DType


def _at(scores: Tensor, label: Tensor) -> Tensor:
    """Each row's score for its label."""
    rows = scores.shape[0]
    chosen = prim.iota(scores.shape, 1).eq(label.reshape([rows, 1]))
    return prim.where(chosen, scores, 0).sum([1]).reshape([rows])


@operation(returns=tuple)
def _adaptive_log_softmax(
    input: Tensor, label: Tensor, head: Tensor, bias: Tensor | None, tails: Tensors, cutoffs: Any
) -> tuple[Tensor, Tensor]:
    if input.ndim not in (1, 2):
        raise ValueError("the input must be a vector, or have a row for each label")
    shape, rows = input.shape[:-1], math.prod(input.shape[:-1])
    label = conformed(label, shape, "needs one label for each row").reshape([rows])
    label = class_indices(label, cutoffs[-1], kind=ValueError)
    x, in_head = input.reshape([rows, input.shape[-1]]), label
    found = prim.full([rows], 0, x.dtype)
    for k, (low, high) in enumerate(pairwise(cutoffs)):
        belongs = (label >= low) & (label < high)
        in_head, members = prim.where(belongs, cutoffs[0] + k, in_head), _nonzero(belongs)
        members = members.reshape(members.shape[:1])
        scores = linear(linear(select(x, members, 0), tails[2 * k]), tails[2 * k + 1])
        guards.require_equal(
            scores.shape[1], high - low, f"tail {k} must have {high - low} classes"
        )
        found = put(found, members, _at(log_softmax(scores), select(label, members, 0) - low), 0)
    scores, count = linear(x, head, bias), cutoffs[0] + len(cutoffs) - 1
    guards.require_equal(scores.shape[1], count, f"the head must have {count} outputs")
    found += _at(log_softmax(scores), in_head)
    return found.reshape(shape), reduced(0 - found, "mean")


def adaptive_log_softmax_with_loss(
    input: Any,
    label: Any,
    head_weight: Any,
    tail_weights: Sequence[Sequence[Any]],
    cutoffs: Sequence[int],
    head_bias: Any = None,
    name: str | None = None,
) -> Any:
    """Each label's log-probability, and minus their mean (Grave and others, 2017).

    The head scores the classes below the first cutoff, and then each cluster up to the next.
    A cluster has two weights, which only the rows with a label in it go through.
    """
    if len(tail_weights) != len(cutoffs) - 1 or any(len(pair) != 2 for pair in tail_weights):
        text = "needs two tail weights for each cutoff but the first"
        raise error(ValueError, "adaptive_log_softmax_with_loss", text)
    tails = [weight for pair in tail_weights for weight in pair]
    return _adaptive_log_softmax(input, label, head_weight, head_bias, tails, cutoffs, name)


def _require_one_process(group: Any, callee: str) -> None:
    if group is not None and group is not False:
        raise error(NotImplementedError, callee, "classes cannot be shared among a group")


@operation()
@float_only
def _margin_logits(logits: Tensor, label: Tensor, margins: Any, scale: float) -> Tensor:
    if logits.ndim != 2 or label.ndim not in (1, 2):
        raise ValueError("takes a matrix of cosines, and a label for each row")
    rows, classes = logits.shape
    label = conformed(label.reshape([label.numel, 1]), [rows, 1], "needs a label for each row")
    label, (factor, angle, gap) = class_indices(label, classes), margins
    own = _at(logits, label).reshape([rows, 1])
    own = own if (factor, angle) == (1, 0) else prim.cos(acos(own) * factor + angle)
    return prim.where(prim.iota(logits.shape, 1).eq(label), own - gap, logits) * scale


def margin_cross_entropy(
    logits: Any,
    label: Any,
    margin1: float = 1.0,
    margin2: float = 0.5,
    margin3: float = 0.0,
    scale: float = 64.0,
    group: Any = None,
    return_softmax: bool = False,
    reduction: str | None = "mean",
) -> Any:
    """Of scaled cosines, with `cos(margin1 * angle + margin2) - margin3` for the label's."""
    _require_one_process(group, "margin_cross_entropy")
    scores = _margin_logits(logits, label, (margin1, margin2, margin3), scale)
    loss = cross_entropy(scores, label.reshape([-1, 1]), reduction=reduction or "none")
    return (loss, softmax(scores)) if return_softmax else loss


@operation(returns=tuple)
def _class_center_sample(
    label: Tensor, key: Tensor, num_classes: int, num_samples: int
) -> tuple[Tensor, Tensor]:
    if label.ndim != 1 or label.dtype.kind not in "iu":
        raise ValueError("the labels must be a vector of integers")
    if not 0 < num_samples <= num_classes:
        raise ValueError(f"cannot sample {num_samples} of {num_classes} classes")
    places = class_indices(label, num_classes, kind=ValueError)
    present = put(prim.full([num_classes], 0, DType.INT64), places, 1, 0)
    ranks = prim.where(present > 0, -1, unit_uniform(key, [num_classes], DType.FLOAT64))
    count = prim.size_from(present.sum([0]).maximum(num_samples).reshape(()))
    sampled = prim.narrow(prim.argsort(ranks, count=num_classes, descending=False), 0, 0, count)
    remapped = select(prim.cumsum(present, axis=0) - 1, places, 0)
    return remapped.cast(label.dtype), sampled.cast(label.dtype)


def class_center_sample(label: Any, num_classes: int, num_samples: int, group: Any = None) -> Any:
    """Each label's place among some classes, and those: the labels' own, and then random ones."""
    _require_one_process(group, "class_center_sample")
    return _class_center_sample(label, draw_key(), num_classes, num_samples)

"""How often a classifier is right. Nothing is sorted: it is enough to count who is ahead."""

from __future__ import annotations

from typing import Any

from oarlock._core.operations import operation
from oarlock._eager.autograd import no_grad
from oarlock._ops.creation import assign
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.promotion import as_tensor, require_float
from oarlock._ops.reductions import argmax
from oarlock._ops.shapes import conformed, lesser
from oarlock.dialects import guards
from oarlock.dialects.dtypes import DType


def _place_of_label(scores: Tensor, label: Tensor) -> Tensor:
    """From 0, or -1 if it is no class. NaN comes first, and so does the lower of equal classes."""
    if not require_float(scores).ndim:
        raise ValueError("the scores need an axis of classes")
    axis, rows = scores.ndim - 1, scores.shape[:-1]
    shape = (*rows, 1) if label.ndim == scores.ndim else rows
    label = conformed(label, shape, "there must be one label for each row of scores")
    label = label.reshape((*rows, 1)).cast(DType.INT64)
    scores, classes = scores.cast(scores.dtype.computed_as), prim.iota(scores.shape, axis)
    own = prim.where(classes.eq(label), scores, 0).sum([axis])
    is_nan, own_is_nan = scores.ne(scores), own.ne(own)
    is_level = scores.eq(own) | (is_nan & own_is_nan)
    is_ahead = prim.where(is_level, classes < label, (scores > own) | is_nan)
    is_class = (label >= 0) & (label < as_tensor(scores.shape[axis], DType.INT64))
    return prim.where(is_class, is_ahead.cast(DType.INT64).sum([axis]), -1)


@no_grad()
@operation()
def top_hits(scores: Tensor, label: Tensor, k: int) -> Tensor:
    """For each of the `k` best classes, 1 if it is the label. That may be one-hot."""
    if label.ndim == scores.ndim > 0 and not guards.equal(label.shape[-1], 1):
        label = argmax(label, -1)
    place = _place_of_label(scores, label)
    shape = (*scores.shape[:-1], lesser(k, scores.shape[-1]))
    return prim.iota(shape, scores.ndim - 1).eq(place).cast(DType.FLOAT32)


@no_grad()
@operation(returns=tuple)
def _accuracy(input: Tensor, label: Tensor, k: int) -> tuple[Tensor, ...]:
    place = _place_of_label(input, label)
    complaint = f"k must be from 1 to the number of classes, but is {k}"
    guards.require_at_least(k, 1, complaint)
    guards.require_at_least(input.shape[-1], k, complaint)
    hits = ((place >= 0) & (place < k)).reshape([place.numel])
    correct = hits.cast(DType.INT32).sum([0]).reshape(())
    total = as_tensor(place.numel, DType.INT32)
    share = correct.cast(DType.FLOAT32) / total.maximum(1).cast(DType.FLOAT32)
    return share, correct, total


def accuracy(
    input: Any,
    label: Any,
    k: int = 1,
    correct: Any = None,
    total: Any = None,
    name: str | None = None,
) -> Any:
    """The share of rows with the label among the `k` best. `correct` and `total` get the counts."""
    share, *counts = _accuracy(input, label, k, name)
    for count, output in zip(counts, (correct, total), strict=True):
        if output is not None:
            assign(count, output)
    return share

"""Metrics that a Program adds up from run to run."""

from __future__ import annotations

from typing import Any

from oarlock._core.lines import error
from oarlock._core.names import unique_name
from oarlock._core.operations import operation
from oarlock._eager.autograd import no_grad
from oarlock._layers.parameters import create_global_var
from oarlock._ops.arithmetic import checked
from oarlock._ops.creation import assign
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.labels import total
from oarlock._ops.promotion import require_float
from oarlock._ops.scattering import put
from oarlock._ops.shapes import conformed
from oarlock.dialects.dtypes import DType


def _first(x: Tensor) -> Tensor:
    return prim.narrow(x.reshape([x.numel]), 0, 0, 1)


def _added(state: Tensor, counts: Tensor, batches: int) -> tuple[Tensor, Tensor]:
    """The next state, and the histogram of the latest `batches`, or of all if that is 0.

    As in Paddle, a window is a ring of histograms, then their sum, then the number of batches.
    """
    if not batches:
        return (state := state + counts.reshape(state.shape)), state.reshape(counts.shape)
    (bins,) = counts.shape
    ring = prim.narrow(state, 0, 0, batches * bins).reshape([batches, bins])
    seen = prim.narrow(state, 0, (batches + 1) * bins, 1)
    ring = prim.where(
        prim.iota(ring.shape, 0).eq(seen % batches), counts.broadcast(ring.shape), ring
    )
    summed = ring.sum([0]).reshape([bins])
    return prim.concat(ring.reshape([ring.numel]), summed, seen + 1, axis=0), summed


@operation(returns=tuple, writes=("positives", "negatives"))
def _auc(
    positives: Tensor,
    negatives: Tensor,
    scores: Tensor,
    label: Tensor,
    tag: Tensor | None,
    thresholds: int,
    batches: int,
) -> tuple[Tensor, Tensor, Tensor]:
    if require_float(scores).ndim != 2:
        raise ValueError("the predictions must have a row for each sample")
    rows, width = scores.shape
    scores = prim.narrow(scores, 1, width - 1, 1).reshape([rows]).cast(scores.dtype.computed_as)
    places = (scores * thresholds).cast(DType.INT64)
    valid = (scores >= 0) & (scores <= 1)
    places = checked(prim.where(valid, places, 0), valid, ValueError, "a score is not in [0, 1]")
    label = conformed(label.reshape([label.numel]), [rows], "needs a label for each row")
    empty, states, histograms = prim.full([thresholds + 1], 0, DType.INT64), [], []
    for old, counts in ((positives, label > 0), (negatives, label.eq(0))):
        histogram = put(empty, places, counts.cast(DType.INT64), 0, "sum")
        if tag is not None and not batches:  # a tag of 0 marks a batch that is only filler
            histogram *= _first(tag).ne(0).cast(DType.INT64)
        new, histogram = _added(old, histogram, batches)
        states.append(new)
        histograms.append(histogram.cast(DType.FLOAT64))
    above, below = histograms
    pairs = total(above) * total(below)
    won = total(above * (prim.cumsum(below, axis=0) - below / 2))
    return states[0], states[1], won / prim.where(pairs.eq(0), 1, pairs)


def _counter(key: str, shape: list[int], dtype: str) -> Any:
    return create_global_var(shape, 0, dtype, name=unique_name(key))


def auc(
    input: Any,
    label: Any,
    curve: str = "ROC",
    num_thresholds: int = 4095,
    topk: int = 1,
    slide_steps: int = 1,
    ins_tag_weight: Any = None,
) -> tuple[Any, Any, list[Any]]:
    """The area under the ROC curve of all batches, that of the last `slide_steps`, and the counts.

    The last column of `input` is the probability of label 1.
    """
    if (curve, topk) != ("ROC", 1):
        raise error(NotImplementedError, "auc", "only curve='ROC' with topk=1 is supported")
    if num_thresholds < 1 or slide_steps < 0:
        raise error(ValueError, "auc", "needs a threshold, and slide_steps cannot be negative")
    areas, states, bins = [], [], num_thresholds + 1
    for batches in (slide_steps, 0):
        shape = [(batches + 1) * bins + 1] if batches else [1, bins]
        states += (own := [_counter("auc", shape, "int64") for _ in range(2)])
        with no_grad():
            areas += _auc(*own, input, label, ins_tag_weight, num_thresholds, batches)
    return areas[1], areas[0], states


def ctr_metric_bundle(input: Any, label: Any, ins_tag_weight: Any = None) -> tuple[Any, ...]:
    """Running sums of squared and absolute errors, scores, their sigmoids, labels and samples."""
    if input.shape != label.shape:
        text = f"the shapes {input.shape} and {label.shape} differ"
        raise error(AssertionError, "ctr_metric_bundle", text)
    with no_grad():
        scores, label = input.cast("float32"), label.cast("float32")
        misses = scores - label
        terms = misses.square(), misses.abs(), scores, scores.sigmoid(), label
        parts = [x.sum() for x in terms] + [label.numel().cast("float32")]
        if ins_tag_weight is not None:
            parts[-1] = parts[-1] * ins_tag_weight.cast("float32").flatten()[0]
            parts[3] = parts[3] * ins_tag_weight.cast("float32").flatten()[0]
        sums = [_counter("ctr_metric_bundle", [1], "float32") for _ in parts]
        for state, part in zip(sums, parts, strict=True):
            assign(state + part, state)
    return tuple(sums)

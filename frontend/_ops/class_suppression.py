"""A detector's last step: suppression within each class of each image.

A native loop takes the classes and the images one after another, each with just its own candidates.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from oarlock._core.operations import operation
from oarlock._eager.autograd import no_grad
from oarlock._ops.boxes import columns, image_ends, untracked
from oarlock._ops.gathering import as_indices, select
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.selecting import where_true
from oarlock._ops.shapes import conformed
from oarlock._ops.sorting import argsort, ordered
from oarlock._ops.suppression import at_most, edges_of, overlap, padded, survivors
from oarlock.dialects import sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Dim


def _best(scores: Tensor, threshold: float, limit: int, wanted: Tensor) -> Tensor:
    """Where the `limit` greatest scores above the threshold are, in order."""
    above = (scores > threshold).cast(DType.INT32).sum([0]).cast(DType.INT64)
    count = prim.where(wanted, above if limit < 0 else above.minimum(limit), 0)

    def in_order() -> list[Tensor]:
        keys = prim.where(scores > threshold, scores, -math.inf)
        return [prim.argsort(keys, count=prim.size_from(count), descending=True)]

    return prim.cond(count > 0, in_order, lambda: [prim.full([0], 0, DType.INT64)])[0]


class _Classes(NamedTuple):
    """The candidates of every class in every image. None has more than `most`.

    `pick(image, label)` gives the scores of one, its first row in `boxes` and the step to the next.
    """

    boxes: Tensor
    images: Dim
    classes: Dim
    most: Dim
    pick: Callable[[Dim, Dim], tuple[Tensor, Dim, Dim]]


def _sharing_boxes(bboxes: Tensor, scores: Tensor) -> _Classes:
    complaint = "takes boxes of shape [image, box, 4], and scores of shape [image, class, box]"
    if scores.ndim != 3:
        raise ValueError(complaint)
    (images, classes, count), wide = scores.shape, untracked(scores)
    boxes = conformed(untracked(bboxes, scores), [images, count, 4], complaint)

    def pick(image: Dim, label: Dim) -> tuple[Tensor, Dim, Dim]:
        row = prim.narrow(prim.narrow(wide, 0, image, 1), 1, label, 1)
        return row.reshape([count]), image * count, 1

    return _Classes(boxes.reshape([images * count, 4]), images, classes, count, pick)


def _with_own_boxes(bboxes: Tensor, scores: Tensor, rois_num: Tensor | None) -> _Classes:
    """For the second stage of an R-CNN, which has moved each box for each class."""
    (count, classes), wide = scores.shape, untracked(scores)
    complaint = "takes boxes of shape [box, class, 4] with scores of shape [box, class]"
    boxes = conformed(untracked(bboxes, scores), [count, classes, 4], complaint)
    counts = prim.full([1], count, DType.INT64) if rois_num is None else as_indices(rois_num)
    starts = image_ends(counts, count, "rois_num") - counts

    def pick(image: Dim, label: Dim) -> tuple[Tensor, Dim, Dim]:
        start, length = (prim.size_from(prim.narrow(x, 0, image, 1)) for x in (starts, counts))
        column = prim.narrow(prim.narrow(wide, 0, start, length), 1, label, 1)
        return column.reshape([length]), start * classes + label, classes

    most = prim.size_from(counts.reduce("max", [0]).maximum(0))
    return _Classes(boxes.reshape([count * classes, 4]), counts.shape[0], classes, most, pick)


def _class_by_class(
    given: _Classes,
    thin: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]],
    width: Dim,
    score_threshold: float,
    nms_top_k: int,
    background_label: int,
) -> list[Tensor]:
    """`thin(rows, scores)` takes a class's best candidates, and gives up to `width` of them.

    They are listed in a row for each image, where a score of -inf marks an empty place.
    """

    def turn(_: list[Tensor], group: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        image, label = group[0] // given.classes, group[0] % given.classes
        scores, first, step = given.pick(prim.size_from(image), prim.size_from(label))
        order = _best(scores, score_threshold, nms_top_k, label.ne(background_label))
        rows, scores = thin(order * step + first, select(scores, order, 0))
        return [], [padded(rows, width), padded(scores, width, -math.inf)]

    count = given.images * given.classes
    _, stacks = prim.scan(turn, [], [prim.iota([count], 0)], count)
    return [x.reshape([given.images, given.classes * width]) for x in stacks]


def _detections(
    given: _Classes, rows: Tensor, scores: Tensor, places: Tensor, width: Dim, dtype: DType
) -> tuple[Tensor, Tensor, Tensor]:
    """What is at `places` in each image's row: [label, score, *box], their rows, their counts."""
    rows, scores = (prim.gather(x, places, axis=1) for x in (rows, scores))
    present = scores > -math.inf
    found = where_true(present)
    rows, scores, places = (select(x.reshape([x.numel]), found, 0) for x in (rows, scores, places))
    labels, column = (places // sizes.maximum(width, 1)).cast(scores.dtype), [found.numel, 1]
    parts = labels.reshape(column), scores.reshape(column), select(given.boxes, rows, 0)
    counts = present.cast(DType.INT32).sum([1]).reshape([given.images])
    return prim.concat(*parts, axis=1).cast(dtype), rows.reshape(column).cast(DType.INT32), counts


@no_grad()
@operation(returns=tuple)
def multiclass_nms(
    bboxes: Tensor,
    scores: Tensor,
    rois_num: Tensor | None,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    normalized: bool = True,
    nms_eta: float = 1.0,
    background_label: int = 0,
) -> tuple[Tensor, Tensor, Tensor]:
    """Suppresses within each class, and keeps each image's `keep_top_k` best, class by class."""
    shares = scores.ndim != 2
    given = _sharing_boxes(bboxes, scores) if shares else _with_own_boxes(bboxes, scores, rois_num)
    width, measure = at_most(given.most, nms_top_k), partial(overlap, extra=int(not normalized))
    # Ties go to the earlier box, so a class in the order of its boxes cannot stop early.
    limit = keep_top_k if shares else -1

    def thin(rows: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
        kept = survivors(given.boxes, rows, nms_threshold, measure, limit, nms_eta)
        kept = kept if shares else select(kept, argsort(select(rows, kept, 0)), 0)
        return select(rows, kept, 0), select(scores, kept, 0)

    width = at_most(width, limit)
    rows, kept = _class_by_class(given, thin, width, score_threshold, nms_top_k, background_label)
    places = prim.iota(kept.shape, 1)
    if keep_top_k >= 0:
        places = ordered(ordered(kept, 1, True, at_most(kept.shape[1], keep_top_k))[1], 1)[0]
    return _detections(given, rows, kept, places, width, scores.dtype)


@no_grad()
@operation(returns=tuple)
def _matrix_nms(
    bboxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    post_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    use_gaussian: bool,
    gaussian_sigma: float,
    background_label: int,
    normalized: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    given = _sharing_boxes(bboxes, scores)

    def thin(rows: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
        (count,), edges = rows.shape, columns(edges_of(given.boxes, rows).transpose([1, 0]))
        pairs = overlap([x.reshape([count, 1]) for x in edges], edges, int(not normalized))
        counts = (prim.iota(pairs.shape, 1) < prim.iota(pairs.shape, 0)) & pairs.eq(pairs)
        own = prim.where(counts, pairs, 0).reduce("max", [1]).reshape([1, count])
        if use_gaussian:
            decay = prim.exp((own * own - pairs * pairs) * gaussian_sigma)
        else:
            decay = (1 - pairs) / (1 - own)
        decay = prim.where(counts & (decay < 1), decay, 1).reduce("min", [1]).reshape([count])
        return rows, prim.where(decay * scores > post_threshold, decay * scores, -math.inf)

    width = at_most(given.most, nms_top_k)
    rows, kept = _class_by_class(given, thin, width, score_threshold, nms_top_k, background_label)
    places = ordered(kept, 1, True, at_most(kept.shape[1], keep_top_k))[1]
    return _detections(given, rows, kept, places, width, scores.dtype)


def matrix_nms(
    bboxes: Any,
    scores: Any,
    score_threshold: float,
    post_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    use_gaussian: bool = False,
    gaussian_sigma: float = 2.0,
    background_label: int = 0,
    normalized: bool = True,
    return_index: bool = False,
    return_rois_num: bool = True,
    name: str | None = None,
) -> tuple[Any, Any, Any]:
    """Lowers each score by its overlaps with better boxes (Wang and others, 2020).

    Gives rows of [label, score, *box], best first; each image's count; and the boxes' indices.
    """
    limits = score_threshold, post_threshold, nms_top_k, keep_top_k
    decay = use_gaussian, gaussian_sigma
    found, index, counts = _matrix_nms(
        bboxes, scores, *limits, *decay, background_label, normalized, name
    )
    return found, counts if return_rois_num else None, index if return_index else None

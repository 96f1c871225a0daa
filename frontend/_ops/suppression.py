"""Non-maximum suppression: of boxes that overlap, only the best stays.

A native loop takes the classes and the images one after another, each with just its own
candidates. So the work follows the data, and nothing is as large as all pairs of boxes.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._eager.autograd import no_grad
from oarlock._ops.boxes import area, as_boxes, columns, image_ends, untracked
from oarlock._ops.creation import to_tensor
from oarlock._ops.gathering import as_indices, select
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.scattering import put
from oarlock._ops.selecting import where_true
from oarlock._ops.shapes import conformed
from oarlock._ops.sorting import argsort, ordered
from oarlock.dialects import sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Dim

Box = Sequence[Tensor]
_KEPT = -math.inf  # in the place of an overlap


def overlap(a: Box, b: Box, extra: int) -> Tensor:
    """Intersection over union. Two boxes without area that touch give NaN, which suppresses."""
    width, height = (a[k + 2].minimum(b[k + 2]) - a[k].maximum(b[k]) for k in (0, 1))
    shared = (width + extra) * (height + extra)
    ratio = shared / (area(a, extra) + area(b, extra) - shared)
    return prim.where((width < 0) | (height < 0), 0, ratio)


def at_most(size: Dim, limit: int) -> Dim:
    """A negative limit is none."""
    return size if limit < 0 else sizes.minimum(size, limit)


def _edges(boxes: Tensor, order: Tensor) -> Tensor:
    """Those boxes as [4, box], so that loops over them run on vectors."""
    places = order * 4 + prim.iota([4, 1], 0)
    return select(boxes.reshape([boxes.numel]), places, 0)


def survivors(
    boxes: Tensor,
    order: Tensor,
    threshold: float,
    measure: Callable[[Box, Box], Tensor],
    limit: int = -1,
    eta: float = 1.0,
) -> Tensor:
    """Where in `order` the first `limit` boxes are that overlap no earlier survivor too much.

    While the threshold is above a half, each survivor multiplies it by `eta`.
    """
    (count,), edges = order.shape, _edges(boxes, order)
    place = prim.iota([count], 0)

    def goes_on(chosen: Tensor, taken: Tensor) -> Tensor:
        return (chosen < count) & (taken < at_most(count, limit))

    def turn(carries: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        worst, chosen, taken, bound = carries
        pair = select(edges, chosen, 1), edges
        found = measure(*(columns(x.transpose([1, 0])) for x in pair))
        worst = prim.where(place > chosen, worst.maximum(found), worst)
        worst = prim.where(place.eq(chosen), _KEPT, worst)
        if eta < 1:
            bound = prim.where(bound > 0.5, bound * eta, bound)
        chosen = prim.where((place > chosen) & (worst <= bound), place, count).reduce("min", [0])
        return goes_on(chosen, taken + 1), [worst, chosen, taken + 1, bound]

    zero = prim.full([1], 0, DType.INT64)
    start = [prim.full([count], 0, boxes.dtype), zero, zero, prim.full([1], threshold, boxes.dtype)]
    worst, *_ = prim.loop(goes_on(zero, zero), turn, start)
    return where_true(worst.eq(_KEPT))


def padded(x: Tensor, length: Dim, fill: Any = 0) -> Tensor:
    """With more rows, so that the turns of a scan can stack it."""
    shape, zeros = (length, *x.shape[1:]), (0,) * x.ndim
    return prim.overwrite(prim.full(shape, fill, x.dtype), x, starts=zeros, steps=(1,) * x.ndim)


def _plain_overlap(a: Box, b: Box) -> Tensor:
    """As `nms` has it, in which boxes without area suppress nothing."""
    ratio = overlap(a, b, 0)
    return prim.where(ratio.ne(ratio), 0, ratio)


@operation()
def _nms(boxes: Tensor, iou_threshold: float) -> Tensor:
    boxes = as_boxes(untracked(boxes), 2, "boxes")
    return survivors(boxes, prim.iota(boxes.shape[:1], 0), iou_threshold, _plain_overlap)


@operation()
def _scored_nms(
    boxes: Tensor,
    iou_threshold: float,
    scores: Tensor,
    category_idxs: Tensor | None = None,
    categories: Tensor | None = None,
    top_k: int | None = None,
) -> Tensor:
    boxes = as_boxes(untracked(boxes), 2, "boxes")
    scores = conformed(scores, boxes.shape[:1], "needs a score for each box")
    order = argsort(prim.stop_gradient(scores), descending=True)
    if category_idxs is None or categories is None:
        return select(order, survivors(boxes, order, iou_threshold, _plain_overlap), 0)
    labels = conformed(category_idxs, order.shape, "needs a category for each box")
    labels = select(as_indices(labels), order, 0)

    def turn(carries: list[Tensor], category: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        members = select(order, where_true(labels.eq(category[0])), 0)
        own = select(members, survivors(boxes, members, iou_threshold, _plain_overlap), 0)
        return [put(carries[0], own, 1, 0)], []

    (kept,), _ = prim.scan(turn, [order.like(0)], [categories], categories.shape[0])
    found = where_true(select(kept, order, 0).ne(0))
    count = at_most(found.shape[0], -1 if top_k is None else top_k)
    return select(order, prim.narrow(found, 0, 0, count), 0)


def nms(
    boxes: Any,
    iou_threshold: float = 0.3,
    scores: Any = None,
    category_idxs: Any = None,
    categories: Sequence[int] | None = None,
    top_k: int | None = None,
) -> Any:
    """The indices of the boxes that stay, best first. Without scores, earlier boxes are better.

    Boxes of different categories leave each other alone. As in Paddle, `top_k` counts only there.
    """
    if scores is None:
        return _nms(boxes, iou_threshold)
    if category_idxs is None:
        return _scored_nms(boxes, iou_threshold, scores)
    if categories is None:
        raise error(ValueError, "nms", "category_idxs needs categories, the list of all of them")
    listed = to_tensor(sorted(set(map(int, categories))), "int64")
    return _scored_nms(boxes, iou_threshold, scores, category_idxs, listed, top_k)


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
        (count,), edges = rows.shape, columns(_edges(given.boxes, rows).transpose([1, 0]))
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

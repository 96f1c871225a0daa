"""Non-maximum suppression: of boxes that overlap, only the best stays.

A native loop takes the survivors one after another. So the work follows the data, and nothing is as
large as all pairs of boxes.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._ops.boxes import area, as_boxes, columns, untracked
from oarlock._ops.creation import to_tensor
from oarlock._ops.gathering import as_indices, select
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.scattering import put
from oarlock._ops.selecting import where_true
from oarlock._ops.shapes import conformed
from oarlock._ops.sorting import argsort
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


def edges_of(boxes: Tensor, order: Tensor) -> Tensor:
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
    (count,), edges = order.shape, edges_of(boxes, order)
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

"""The regions that the first stage of an R-CNN proposes, and their levels in a feature pyramid."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

from oarlock._core.operations import operation
from oarlock._eager.autograd import no_grad
from oarlock._ops.boxes import (
    area,
    as_boxes,
    clipped,
    columns,
    decoded,
    image_ends,
    image_of_each,
    untracked,
)
from oarlock._ops.gathering import select
from oarlock._ops.joining import concat, stack
from oarlock._ops.kinds import Tensor, Tensors, prim
from oarlock._ops.scattering import put
from oarlock._ops.selecting import where_true
from oarlock._ops.shapes import conformed
from oarlock._ops.sorting import argsort, ordered
from oarlock._ops.suppression import at_most, overlap, padded, survivors
from oarlock._ops.unary import log2
from oarlock.dialects import guards, sizes
from oarlock.dialects.dtypes import DType

_MOST_GROWTH = math.log(1000 / 16)


def _large_enough(box: list[Tensor], extents: list[Tensor], least: float, extra: int) -> Tensor:
    """In whole pixels, its centre must also lie in the image."""
    fits = []
    for k, extent in enumerate(extents):
        side = box[k + 2] - box[k] + extra
        fits.append((side >= least) & (box[k] + side / 2 <= extent) if extra else side >= least)
    return fits[0] & fits[1]


@no_grad()
@operation(returns=tuple)
def _generate_proposals(
    scores: Tensor,
    bbox_deltas: Tensor,
    img_size: Tensor,
    anchors: Tensor,
    variances: Tensor,
    pre_nms_top_n: int,
    post_nms_top_n: int,
    nms_thresh: float,
    min_size: float,
    eta: float,
    pixel_offset: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    if scores.ndim != 4:
        raise ValueError("the scores must be of shape [image, anchor, row, column]")
    (images, kinds, *grid), extra = scores.shape, int(bool(pixel_offset))
    total, complaint = kinds * sizes.product(grid), "needs four deltas for each score"
    deltas = conformed(untracked(bbox_deltas, scores), [images, 4 * kinds, *grid], complaint)
    deltas = deltas.transpose([0, 2, 3, 1]).reshape([images, total, 4])
    ranks = untracked(scores).transpose([0, 2, 3, 1]).reshape([images, total])
    extents = conformed(untracked(img_size, scores), [images, 2], "img_size must be [image, 2]")
    for x in (anchors, variances):
        guards.require_equal(x.numel, 4 * total, "needs an anchor and a variance for each score")
    priors, spreads = (untracked(x, scores).reshape([total, 4]) for x in (anchors, variances))
    count = at_most(total, pre_nms_top_n or -1)
    limit = post_nms_top_n or -1 if nms_thresh > 0 else -1
    width = sizes.maximum(at_most(count, limit), 1)

    def turn(_: list[Tensor], image: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        best, order = ordered(image[0], 0, True, count)
        moves = select(image[1], order, 0) * select(spreads, order, 0)
        box = decoded(columns(select(priors, order, 0)), columns(moves), extra, _MOST_GROWTH)
        sides = columns(image[2])[::-1]
        box = clipped(box, *(side - extra for side in sides))
        boxes, kept = stack(box, 1), where_true(_large_enough(box, sides, max(min_size, 1), extra))
        if nms_thresh > 0:
            measure = partial(overlap, extra=extra)
            kept = select(kept, survivors(boxes, kept, nms_thresh, measure, limit, eta), 0)
        found = [padded(select(x, kept, 0), width) for x in (boxes, best)]
        return [], [*found, prim.full([1], sizes.maximum(kept.numel, 1), DType.INT64)]

    _, (boxes, best, counts) = prim.scan(turn, [], [ranks, deltas, extents], images)
    found = where_true(prim.iota(best.shape, 1) < counts)
    boxes, best = (
        select(x.reshape([images * width, each]), found, 0).cast(scores.dtype)
        for x, each in ((boxes, 4), (best, 1))
    )
    return boxes, best, counts.reshape([images]).cast(DType.INT32)


def generate_proposals(
    scores: Any,
    bbox_deltas: Any,
    img_size: Any,
    anchors: Any,
    variances: Any,
    pre_nms_top_n: int = 6000,
    post_nms_top_n: int = 1000,
    nms_thresh: float = 0.5,
    min_size: float = 0.1,
    eta: float = 1.0,
    pixel_offset: bool = False,
    return_rois_num: bool = False,
    name: str | None = None,
) -> tuple[Any, Any, Any]:
    """Moves the best anchors, clips them to the image, and drops small and overlapping ones.

    Gives the boxes, their scores and each image's count. An image with none gets a box of zeros.
    """
    tensors = scores, bbox_deltas, img_size, anchors, variances
    settings = pre_nms_top_n, post_nms_top_n, nms_thresh, min_size, eta, pixel_offset
    boxes, best, counts = _generate_proposals(*tensors, *settings, name)
    return boxes, best, counts if return_rois_num else None


@no_grad()
@operation(returns=tuple)
def _distribute_fpn_proposals(
    fpn_rois: Tensor,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool,
    rois_num: Tensor | None,
) -> tuple[Tensor, ...]:
    """Each level's boxes, then each level's counts, then the way back."""
    if not 0 < min_level <= max_level or refer_scale <= 0:
        raise ValueError("needs positive levels, in order, and a positive refer_scale")
    boxes = as_boxes(untracked(fpn_rois), 2, "fpn_rois")
    total = boxes.shape[0]
    counts = prim.full([1], total, DType.INT64) if rois_num is None else rois_num
    ends = image_ends(counts, total, "rois_num")
    side = prim.sqrt(area(columns(boxes), int(bool(pixel_offset))))
    level = prim.floor(log2(side / refer_scale + 1e-6) + refer_level)
    level = prim.where(level > min_level, level.minimum(max_level), min_level).cast(DType.INT32)
    groups, tallies = [], []
    for k in range(min_level, max_level + 1):
        members = where_true(level.eq(k))
        groups.append(select(boxes, members, 0).cast(fpn_rois.dtype))
        before = (
            prim.search(members, x, right=False) for x in (ends, ends - counts.cast(ends.dtype))
        )
        tallies.append((next(before) - next(before)).cast(DType.INT32))
    back = put(level, argsort(level), prim.iota([total], 0), 0)
    return *groups, *tallies, back.reshape([total, 1])


def distribute_fpn_proposals(
    fpn_rois: Any,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool = False,
    rois_num: Any = None,
    name: str | None = None,
) -> tuple[list[Any], Any, list[Any] | None]:
    """Sorts boxes into levels by their size (Lin and others, 2017).

    Gives each level's boxes; where each box is once those are joined; and with `rois_num`, each
    level's count for each image.
    """
    levels = min_level, max_level, refer_level, refer_scale
    *lists, back = _distribute_fpn_proposals(fpn_rois, *levels, pixel_offset, rois_num, name)
    half = len(lists) // 2
    return lists[:half], back, None if rois_num is None else lists[half:]


@no_grad()
@operation(returns=tuple)
def collect_fpn_proposals(
    rois: Tensors, scores: Tensors, rois_num: Tensors, post_nms_topn: int
) -> tuple[Tensor, Tensor]:
    """The best boxes of all levels and images, image by image, and each image's count."""
    if not len(rois) == len(scores) == len(rois_num) > 0:
        raise ValueError("needs boxes, scores and counts for each level")
    boxes = concat([as_boxes(prim.stop_gradient(x), 2, "each level") for x in rois])
    ranks = concat([untracked(x).reshape([x.numel]) for x in scores])
    ranks = conformed(ranks, boxes.shape[:1], "needs a score for each box")
    levels = zip(rois_num, rois, strict=True)
    images = concat([image_of_each(counts, x.shape[0], "rois_num") for counts, x in levels])
    best = ordered(ranks, 0, True, at_most(ranks.numel, post_nms_topn))[1]
    images, order = ordered(select(images, best, 0), 0)
    each = prim.iota(rois_num[0].shape, 0)
    counts = prim.search(images, each, right=True) - prim.search(images, each, right=False)
    return select(boxes, select(best, order, 0), 0), counts.cast(DType.INT32)

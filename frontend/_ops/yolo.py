"""The loss of YOLOv3 (Redmon and Farhadi, 2018). A box is a centre and two sides, from 0 to 1."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock._core.operations import operation
from oarlock._ops.activations import sigmoid
from oarlock._ops.arithmetic import checked
from oarlock._ops.boxes import as_boxes, columns, constant_vector, listed_numbers, untracked
from oarlock._ops.entropies import binary_entropies
from oarlock._ops.gathering import as_indices, select
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.promotion import require_float
from oarlock._ops.reductions import argmax
from oarlock._ops.shapes import conformed
from oarlock._ops.suppression import overlap
from oarlock.dialects import sizes
from oarlock.dialects.dtypes import DType

_LEAST_SIDE = 1e-6  # a smaller box is padding
_LEAST_SCORE = 1e-5  # under it, a box's cell counts as empty


def _corners(x: Any, y: Any, width: Tensor, height: Tensor) -> list[Tensor]:
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]


def _entropies(logit: Tensor, target: Tensor) -> Tensor:
    return binary_entropies(logit, target, 1 - target)


def _is_spared(
    head: Tensor, truth: Sequence[Tensor], anchors: Sequence[Tensor], stretch: float, least: float
) -> Tensor:
    """Whether each prediction, of [image, anchor, row, column], overlaps a true box that much."""
    raw, cells = columns(prim.narrow(head, 4, 0, 4)), head.shape[:4]
    starts = [prim.iota(cells, axis).cast(head.dtype) - (stretch - 1) / 2 for axis in (3, 2)]
    centre = [(starts[k] + sigmoid(raw[k]) * stretch) / cells[2] for k in (0, 1)]
    sides = [prim.exp(raw[k + 2]) * anchors[k].reshape([cells[1], 1, 1]) for k in (0, 1)]
    predicted = [x.reshape([1, *cells]) for x in (*centre, *sides)]
    true = [x.transpose([1, 0]).reshape([x.shape[1], x.shape[0], 1, 1, 1]) for x in truth]
    close = overlap(_corners(*predicted), _corners(*true), 0) > least
    return (close & (true[2].minimum(true[3]) >= _LEAST_SIDE)).reduce("max", [0]).reshape(cells)


@operation(tail=())
def _yolo_loss(
    x: Tensor,
    gt_box: Tensor,
    gt_label: Tensor,
    gt_score: Tensor | None,
    anchors: Any,
    anchor_mask: Any,
    class_num: int,
    ignore_thresh: float,
    downsample_ratio: int,
    use_label_smooth: bool,
    scale_x_y: float,
) -> Tensor:
    pixels, own = listed_numbers(anchors, "anchors"), listed_numbers(anchor_mask, "anchor_mask")
    if x.ndim != 4 or len(pixels) % 2 or class_num < 1:
        raise ValueError("takes four axes, a width and a height for each anchor, and some classes")
    if not own or not set(own) <= set(range(len(pixels) // 2)):
        raise ValueError(f"anchor_mask must pick some of the {len(pixels) // 2} anchors")
    (batch, _, rows, wide), count, each = x.shape, len(own), 5 + class_num
    dtype, cells = require_float(x).dtype.computed_as, sizes.product([count, rows, wide])
    head = conformed(
        x.cast(dtype), [batch, count * each, rows, wide], f"needs {count * each} channels"
    )
    head = head.reshape([batch, count, each, rows, wide]).transpose([0, 1, 3, 4, 2])
    boxes = as_boxes(untracked(gt_box, x), 3, "gt_box")
    listed, complaint = [batch, boxes.shape[1]], "needs the same images and boxes in each tensor"
    truth = columns(conformed(boxes, [*listed, 4], complaint))
    labels = conformed(as_indices(gt_label), listed, complaint)
    scores = (
        truth[0].like(1)
        if gt_score is None
        else conformed(untracked(gt_score, x), listed, complaint)
    )

    # Each true box belongs to the anchor of the most similar shape, which may be another head's.
    # As in Paddle, the number of rows is the measure along both axes.
    shapes = [constant_vector(pixels[k::2], dtype) / (rows * downsample_ratio) for k in (0, 1)]
    centred = _corners(0, 0, *(side.reshape([*listed, 1]) for side in truth[2:]))
    best = argmax(overlap(centred, _corners(0, 0, *shapes), 0), 2)
    slots = [own.index(k) if k in own else -1 for k in range(len(pixels) // 2)]
    slot = select(constant_vector(slots, DType.INT64), best, 0)
    is_ours = (slot >= 0) & (truth[2].minimum(truth[3]) >= _LEAST_SIDE)
    is_inside = (truth[0].minimum(truth[1]) >= 0) & (truth[0].maximum(truth[1]) <= 1)
    message = "the centre of a box must be from 0 to 1, as a part of the image"
    slot = checked(slot, is_inside | ~is_ours, ValueError, message)
    column, row = (
        prim.floor(centre * size).minimum(size - 1)
        for centre, size in zip(truth[:2], (wide, rows), strict=True)
    )
    cell = (slot * rows + row.cast(DType.INT64)) * wide + column.cast(DType.INT64)

    places = prim.where(is_ours, cell, 0).minimum(cells - 1).maximum(0).reshape([*listed, 1])
    fields = head.reshape([batch, cells, each])
    picked = prim.gather(fields, places.broadcast([*listed, each]), axis=1)
    raw = columns(prim.narrow(picked, 2, 0, 4))
    misses = []
    for k, start in enumerate((column, row)):
        offset = prim.where(is_ours, truth[k] * rows - start, 0)
        growth = prim.where(is_ours, prim.log(truth[k + 2] / select(shapes[k], best, 0)), 0)
        misses.append(_entropies(raw[k], offset) + abs(raw[k + 2] - growth))
    doubt = min(1 / class_num, 1 / 40) if use_label_smooth else 0
    logits = prim.narrow(picked, 2, 5, class_num)
    is_label = prim.iota(logits.shape, 2).eq(labels.reshape([*listed, 1]))
    naming = _entropies(logits, prim.where(is_label, logits.like(1 - doubt), doubt)).sum([2])
    of_boxes = (misses[0] + misses[1]) * (2 - truth[2] * truth[3]) + naming.reshape(listed)
    of_boxes = prim.where(is_ours, of_boxes * scores, 0).sum([1])

    # A cell holds the score of its last box, or -1 if it is spared. The extra one takes the rest.
    own_shapes = [select(side, constant_vector(own, DType.INT64), 0) for side in shapes]
    spared = _is_spared(prim.stop_gradient(head), truth, own_shapes, scale_x_y, ignore_thresh)
    states = -spared.cast(dtype).reshape([batch, cells])
    states = prim.pad(states, shape=(batch, cells + 1), starts=(0, 0), steps=(1, 1))
    targets = prim.where(is_ours, places.reshape(listed), cells)
    states = prim.narrow(prim.scatter(states, targets, scores, axis=1, combine="set"), 1, 0, cells)
    is_full = states > _LEAST_SCORE
    yes, no = prim.where(is_full, states, 0), (~is_full & (states > -0.5)).cast(dtype)
    of_cells = binary_entropies(prim.narrow(fields, 2, 4, 1).reshape([batch, cells]), yes, no)
    return (of_boxes + of_cells.sum([1])).reshape([batch]).cast(x.dtype)


def yolo_loss(
    x: Any,
    gt_box: Any,
    gt_label: Any,
    anchors: Sequence[int],
    anchor_mask: Sequence[int],
    class_num: int,
    ignore_thresh: float,
    downsample_ratio: int,
    gt_score: Any = None,
    use_label_smooth: bool = True,
    name: str | None = None,
    scale_x_y: float = 1.0,
) -> Any:
    """Each image's loss on one head, which predicts for the anchors in `anchor_mask`.

    A cell without a box is not penalized if it overlaps one by more than `ignore_thresh`.
    """
    settings = class_num, ignore_thresh, downsample_ratio, use_label_smooth, scale_x_y
    return _yolo_loss(x, gt_box, gt_label, gt_score, anchors, anchor_mask, *settings, name=name)

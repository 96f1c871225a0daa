"""Makes, decodes and clips boxes. A box is `[left, top, right, bottom]`, along the last axis.

Boxes in whole pixels include both ends, so their sides are longer by an `extra` of 1.
As in Paddle, no gradient passes through these functions.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock._core.operations import operation
from oarlock._core.trees import as_list
from oarlock._eager.autograd import no_grad
from oarlock._ops.activations import sigmoid
from oarlock._ops.arithmetic import checked
from oarlock._ops.gathering import as_indices
from oarlock._ops.joining import stack
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.promotion import require_float
from oarlock._ops.shapes import conformed
from oarlock.dialects import guards, sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Dim


def untracked(x: Tensor, like: Tensor | None = None) -> Tensor:
    """Floats without their gradient, in the type that they, or others, are computed in."""
    return prim.stop_gradient(x).cast(require_float(x if like is None else like).dtype.computed_as)


def as_boxes(x: Tensor, rank: int, name: str) -> Tensor:
    complaint = f"{name} must have {rank} axes, and the last must have size 4"
    if x.ndim != rank:
        raise ValueError(complaint)
    return conformed(x, [*x.shape[:-1], 4], complaint)


def columns(x: Tensor) -> list[Tensor]:
    """The slices along a last axis of a fixed size."""
    last, count = x.ndim - 1, guards.specialized(x.shape[-1])
    return [prim.narrow(x, last, k, 1).reshape(x.shape[:-1]) for k in range(count)]


def area(box: Sequence[Tensor], extra: int) -> Tensor:
    """Zero for a box that is inside out."""
    width, height = box[2] - box[0], box[3] - box[1]
    return prim.where((width < 0) | (height < 0), 0, (width + extra) * (height + extra))


def rounded_outwards(x: Tensor) -> Tensor:
    """To the nearest integer, and halves away from zero."""
    nearest = prim.round(x)
    return prim.where(abs(x - nearest).eq(0.5), x + 0.5 * prim.sign(x), nearest)


def image_ends(counts: Tensor, total: Dim, name: str) -> Tensor:
    """Where each image's boxes end, given how many of the `total` each image has."""
    if counts.ndim != 1:
        raise ValueError(f"{name} must be a vector")
    counts = as_indices(counts)
    counts = checked(counts, counts >= 0, ValueError, f"{name} has the negative count {{value}}")
    found, message = counts.sum([0]), f"{name} adds up to {{value}}, but there are {{limit}} boxes"
    gap = checked(found, found.eq(total), ValueError, message, total) - total
    return prim.cumsum(counts, axis=0) + gap


def image_of_each(counts: Tensor, total: Dim, name: str) -> Tensor:
    return prim.search(image_ends(counts, total, name), prim.iota([total], 0), right=True)


def listed_numbers(value: Any, name: str) -> list[float]:
    items = as_list(value)
    if not all(isinstance(item, int | float) for item in items):
        raise TypeError(f"{name} must be a list of numbers")
    return list(map(float, items))


def constant_vector(values: Sequence[float], dtype: DType) -> Tensor:
    place, vector = prim.iota([len(values)], 0), prim.full([len(values)], 0, dtype)
    for k, value in enumerate(values):
        vector = prim.where(place.eq(k), value, vector)
    return vector


def _prior_sides(
    least: list[float], most: list[float], ratios: list[float], flip: bool, squares_first: bool
) -> list[tuple[float, float]]:
    """The width and height of each box of one cell."""
    if not least or len(most) not in (0, len(least)) or min(*least, *most, *ratios, 1) <= 0:
        raise ValueError(
            "needs positive sizes and ratios, and a max_size for each min_size or none"
        )
    distinct = [1.0]
    for ratio in ratios:
        if all(abs(ratio - other) >= 1e-6 for other in distinct):
            distinct += [ratio, 1 / ratio] if flip else [ratio]
    sides = []
    for k, size in enumerate(least):
        own = [(size * math.sqrt(ratio), size / math.sqrt(ratio)) for ratio in distinct]
        if most:
            side = math.sqrt(size * most[k])
            own.insert(1 if squares_first else len(own), (side, side))
        sides += own
    return sides


@no_grad()
@operation(returns=tuple)
def prior_box(
    input: Tensor,
    image: Tensor,
    min_sizes: Any,
    max_sizes: Any = None,
    aspect_ratios: Any = (1.0,),
    variance: Any = (0.1, 0.1, 0.2, 0.2),
    flip: bool = False,
    clip: bool = False,
    steps: Any = (0.0, 0.0),
    offset: float = 0.5,
    min_max_aspect_ratios_order: bool = False,
) -> tuple[Tensor, Tensor]:
    """SSD's boxes around each cell of `input`, as parts of the image, and their variances.

    Both results are [row, column, box, 4]. Only the shapes of the two tensors matter.
    """
    spreads, strides = listed_numbers(variance, "variance"), listed_numbers(steps, "steps")
    if input.ndim != 4 or image.ndim != 4 or len(spreads) != 4 or len(strides) != 2:
        raise ValueError("takes two tensors of four axes, four variances and two steps")
    lists = {"min_sizes": min_sizes, "max_sizes": max_sizes, "aspect_ratios": aspect_ratios}
    least, most, ratios = (listed_numbers(value, name) for name, value in lists.items())
    sides = _prior_sides(least, most, ratios, flip, min_max_aspect_ratios_order)
    dtype, shape = require_float(input).dtype.computed_as, [*input.shape[2:], len(sides)]
    lows, highs = [], []
    for k, axis in enumerate((3, 2)):
        extent = prim.full((), image.shape[axis], dtype)
        step = strides[k] if all(strides) else extent / input.shape[axis]
        centre = (prim.iota(shape, axis - 2).cast(dtype) + offset) * step
        half = constant_vector([side[k] / 2 for side in sides], dtype)
        lows.append((centre - half) / extent)
        highs.append((centre + half) / extent)
    boxes = stack([x.maximum(0).minimum(1) if clip else x for x in lows + highs], -1)
    return boxes.cast(input.dtype), constant_vector(spreads, input.dtype).broadcast(boxes.shape)


def decoded(
    prior: Sequence[Tensor], moves: Sequence[Tensor], extra: int, most_growth: float = math.inf
) -> list[Tensor]:
    """The boxes after `moves`: of the centre in sides, and of the sides as logarithms."""
    lows, highs = [], []
    for k in (0, 1):
        side = prior[k + 2] - prior[k] + extra
        centre = moves[k] * side + (prior[k] + side / 2)
        half = prim.exp(moves[k + 2].minimum(most_growth)) * side / 2
        lows.append(centre - half)
        highs.append(centre + half - extra)
    return lows + highs


def _encoded(prior: Sequence[Tensor], target: Sequence[Tensor], extra: int) -> list[Tensor]:
    shifts, growths = [], []
    for k in (0, 1):
        side = prior[k + 2] - prior[k] + extra
        shifts.append(((target[k] + target[k + 2]) / 2 - (prior[k] + side / 2)) / side)
        growths.append(prim.log(abs((target[k + 2] - target[k] + extra) / side)))
    return shifts + growths


@no_grad()
@operation()
def _box_coder(
    prior_box: Tensor,
    prior_box_var: Tensor | None,
    target_box: Tensor,
    code_type: str,
    box_normalized: bool,
    axis: int,
    variance: Any,
) -> Tensor:
    encodes, extra = code_type == "encode_center_size", int(not box_normalized)
    if not (encodes or code_type == "decode_center_size") or axis not in (0, 1):
        raise ValueError("takes 'encode_center_size' or 'decode_center_size', and axis 0 or 1")
    target = as_boxes(untracked(target_box), 2 if encodes else 3, "target_box")
    prior = as_boxes(untracked(prior_box, target), 2, "prior_box")
    if not encodes:
        complaint = f"target_box needs a row for each prior box along axis {1 - axis}"
        prior = conformed(prior, [target.shape[1 - axis], 4], complaint)
    spread = [1, prior.shape[0], 4] if encodes or not axis else [prior.shape[0], 1, 4]
    scales: Sequence[Any]
    if prior_box_var is not None:
        complaint = "prior_box_var must have the shape of prior_box"
        given = conformed(untracked(prior_box_var, target), prior.shape, complaint)
        scales = columns(given.reshape(spread))
    elif len(scales := listed_numbers(variance, "prior_box_var") or [1] * 4) != 4:
        raise ValueError("prior_box_var must be a Tensor or four numbers")
    priors = columns(prior.reshape(spread))
    if encodes:
        moves = _encoded(priors, columns(target.reshape([target.shape[0], 1, 4])), extra)
        parts = [x / scale for x, scale in zip(moves, scales, strict=True)]
    else:
        moves = [x * scale for x, scale in zip(columns(target), scales, strict=True)]
        parts = decoded(priors, moves, extra)
    return stack(parts, -1).cast(target_box.dtype)


def box_coder(
    prior_box: Any,
    prior_box_var: Any,
    target_box: Any,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    axis: int = 0,
    name: str | None = None,
) -> Any:
    """Gives each target as moves of each prior box, or turns such moves back into boxes.

    When decoding, the priors are shared along `axis` of the targets.
    """
    listed = isinstance(prior_box_var, list | tuple)
    each, common = (None, prior_box_var) if listed else (prior_box_var, ())
    return _box_coder(prior_box, each, target_box, code_type, box_normalized, axis, common, name)


def clipped(box: Sequence[Tensor], right: Tensor, bottom: Tensor) -> list[Tensor]:
    return [x.minimum(end).maximum(0) for x, end in zip(box, [right, bottom] * 2, strict=True)]


@no_grad()
@operation()
def box_clip(input: Tensor, im_info: Tensor) -> Tensor:
    """Keeps boxes inside their images, each of which has a height, a width and a scale.

    With several images, the first axis of the boxes runs over them.
    """
    boxes = as_boxes(untracked(input), max(input.ndim, 2), "input")
    info = conformed(im_info, [*im_info.shape[:1], 3], "im_info must be of shape [image, 3]")
    complaint = "needs one row of im_info, or one for each row of the input"
    guards.require_equal((info.shape[0] - 1) * (info.shape[0] - boxes.shape[0]), 0, complaint)
    rows = untracked(info, boxes).reshape([info.shape[0], *[1] * (boxes.ndim - 2), 3])
    height, width, scale = columns(rows.broadcast([boxes.shape[0], *rows.shape[1:]]))
    ends = (rounded_outwards(side / scale) - 1 for side in (width, height))
    return stack(clipped(columns(boxes), *ends), -1).cast(input.dtype)


@no_grad()
@operation(returns=tuple, tail=())
def _yolo_box(
    x: Tensor,
    img_size: Tensor,
    anchors: Any,
    class_num: int,
    conf_thresh: float,
    downsample_ratio: int,
    clip_bbox: bool,
    scale_x_y: float,
    iou_aware: bool,
    iou_aware_factor: float,
) -> tuple[Tensor, Tensor]:
    sides = listed_numbers(anchors, "anchors")
    if x.ndim != 4 or not sides or len(sides) % 2 or class_num < 1:
        raise ValueError("takes four axes, a width and a height for each anchor, and some classes")
    (batch, _, *grid), count, each = x.shape, len(sides) // 2, 5 + class_num
    leading, cells = count if iou_aware else 0, [batch, count, *grid]
    channels = leading + count * each
    head = conformed(untracked(x), [batch, channels, *grid], f"needs {channels} channels")
    extents = conformed(untracked(img_size, x), [batch, 2], "img_size must be of shape [batch, 2]")
    extents = extents.reshape([batch, 1, 1, 1, 2])
    fields = prim.narrow(head, 1, leading, count * each).reshape([batch, count, each, *grid])
    fields = fields.transpose([0, 1, 3, 4, 2])
    *raw, objectness = columns(prim.narrow(fields, 4, 0, 5))
    confidence = sigmoid(objectness)
    if iou_aware:
        overlap = sigmoid(prim.narrow(head, 1, 0, count))
        confidence = confidence ** (1 - iou_aware_factor) * overlap**iou_aware_factor
    lows, highs = [], []
    for k, extent in enumerate(reversed(columns(extents))):
        place = prim.iota(cells, 3 - k).cast(head.dtype) + sigmoid(raw[k]) * scale_x_y
        centre = (place - 0.5 * (scale_x_y - 1)) * extent / grid[1 - k]
        anchor = constant_vector(sides[k::2], head.dtype).reshape([count, 1, 1])
        half = prim.exp(raw[k + 2]) * anchor * extent / (downsample_ratio * grid[1 - k]) / 2
        lows.append((centre - half).maximum(0) if clip_bbox else centre - half)
        highs.append((centre + half).minimum(extent - 1) if clip_bbox else centre + half)
    confidence, total = confidence.reshape([*cells, 1]), sizes.product(cells[1:])
    found = stack(lows + highs, -1), confidence * sigmoid(prim.narrow(fields, 4, 5, class_num))
    boxes, scores = (
        prim.where(confidence < conf_thresh, 0, y).reshape([batch, total, y.shape[-1]])
        for y in found
    )
    return boxes.cast(x.dtype), scores.cast(x.dtype)


def yolo_box(
    x: Any,
    img_size: Any,
    anchors: Sequence[int],
    class_num: int,
    conf_thresh: float,
    downsample_ratio: int,
    clip_bbox: bool = True,
    name: str | None = None,
    scale_x_y: float = 1.0,
    iou_aware: bool = False,
    iou_aware_factor: float = 0.5,
) -> Any:
    """The boxes and class scores in a YOLOv3 head. Both are zeros below `conf_thresh`."""
    settings = conf_thresh, downsample_ratio, clip_bbox, scale_x_y, iou_aware, iou_aware_factor
    return _yolo_box(x, img_size, anchors, class_num, *settings, name=name)

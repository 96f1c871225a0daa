"""Writes the functions of detectors as Paddle's own ops."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from oarlock._formats.counterparts import DETECTORS, FLOATS
from oarlock._formats.files.pir import Attribute, Type
from oarlock._formats.writing.calls import alike, known, need, writes
from oarlock._formats.writing.emitter import Emitted, Emitter, wide
from oarlock._formats.writing.image_layout import ImageLayout
from oarlock._ops.boxes import listed_numbers
from oarlock.dialects.dtypes import DType

# Paddle's kernels read these operands as int32.
_COUNTS = {("yolo_box", "img_size"), ("multiclass_nms3", "rois_num")}


def _enter(op: str, function: str, operands: str, kinds: Mapping[str, str]) -> None:
    def write(out: Emitter, types: Sequence[Type], **given: Any) -> list[Emitted]:
        counts = [name for name in operands.split() if (op, name) in _COUNTS]
        alike(out, FLOATS, *(given[name] for name in operands.split() if name not in counts))
        given |= {name: given[name] and out.cast(given[name], DType.INT32) for name in counts}
        need(all(type(x) is int for x in given.get("anchors", ()) if op == "yolo_box"))
        attributes = {name: Attribute(kind, given[name]) for name, kind in kinds.items()}
        return out.emit_several(op, [given[name] for name in operands.split()], types, **attributes)

    names = ["out", "types", *operands.split(), *kinds]
    parameters = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in names]
    vars(write)["__signature__"] = inspect.Signature(parameters)
    writes(function)(write)


for _op in ("yolo_box", "multiclass_nms3", "matrix_nms", "generate_proposals"):
    _enter(_op, *DETECTORS[_op])


def _floats(values: Any) -> Attribute:
    return Attribute("f32", tuple(listed_numbers(values, "")))


@writes("nms")
def _nms(out: Emitter, y: Type, boxes: Emitted, iou_threshold: float) -> Emitted:
    return out.emit("nms", alike(out, FLOATS, boxes), y, threshold=Attribute("f32", iou_threshold))


@writes("scored_nms")
def _scored_nms(
    out: Emitter, y: Type, boxes: Emitted, iou_threshold: float, scores: Emitted,
    category_idxs: Emitted | None, categories: Emitted | None, top_k: int | None,
) -> Emitted:  # fmt: skip
    """Paddle's op takes the boxes of one category, in order."""

    def picked(x: Emitted, places: Emitted) -> Emitted:
        type = Type(x.dtype, (-1, *x.shape[1:]))
        return out.emit("gather", [x, places, out.number(0, DType.INT32, (1,))], type)

    def sorting(x: Emitted, descending: bool) -> list[Emitted]:
        return out.with_indices("argsort", x, axis=0, descending=descending, stable=True)

    order = sorting(out.cast(scores, wide(scores.dtype)), True)[1]
    boxes = picked(boxes, order)
    if category_idxs is None or categories is None:
        return picked(order, _nms(out, y, boxes, iou_threshold))
    need(categories.shape[0] > 0)
    labels, parts = picked(out.cast(category_idxs, DType.INT64), order), []
    for k in range(categories.shape[0]):
        own = out.emit("equal", [labels, out.element(categories, k)], Type(DType.BOOL, (-1,)))
        members = out.reshape(out.emit("nonzero", [own], Type(DType.INT64, (-1, 1))), [-1])
        parts.append(picked(members, _nms(out, y, picked(boxes, members), iou_threshold)))
    kept = picked(order, sorting(out.concat(parts, 0), False)[0])
    return kept if top_k is None or top_k < 0 else out.slice(kept, 0, 0, top_k, 1, -1)


def _pooled(
    out: Emitter, op: str, types: Sequence[Type], tensors: Sequence[Emitted], size: Any,
    scale: float, **attributes: Any,
) -> Emitted:  # fmt: skip
    x, boxes, counts = tensors
    height, width = (known(size) * 2)[:2]
    operands = [*alike(out, FLOATS, x, boxes), out.cast(counts, DType.INT32)]
    grid = {
        "pooled_height": height,
        "pooled_width": width,
        "spatial_scale": Attribute("f32", scale),
    }
    return out.emit_several(op, operands, types, **grid, **attributes)[0]


@writes("roi_align")
def _roi_align(
    out: Emitter, y: Type, x: Emitted, boxes: Emitted, boxes_num: Emitted, output_size: Any,
    spatial_scale: float, sampling_ratio: int, aligned: Any,
) -> Emitted:  # fmt: skip
    settings = {"sampling_ratio": sampling_ratio, "aligned": bool(aligned)}
    tensors = x, boxes, boxes_num
    return _pooled(out, "roi_align", [y], tensors, output_size, spatial_scale, **settings)


@writes("roi_pool")
def _roi_pool(
    out: Emitter, y: Type, x: Emitted, boxes: Emitted, boxes_num: Emitted, output_size: Any,
    spatial_scale: float,
) -> Emitted:  # fmt: skip
    types = [y, Type(DType.INT64, y.shape)]
    return _pooled(out, "roi_pool", types, (x, boxes, boxes_num), output_size, spatial_scale)


@writes("psroi_pool")
def _psroi_pool(
    out: Emitter, y: Type, x: Emitted, boxes: Emitted, boxes_num: Emitted, output_size: Any,
    spatial_scale: float,
) -> Emitted:  # fmt: skip
    need(y.shape[1] > 0)
    tensors, depth = (x, boxes, boxes_num), {"output_channels": y.shape[1]}
    return _pooled(out, "psroi_pool", [y], tensors, output_size, spatial_scale, **depth)


@writes("prior_box")
def _prior_box(
    out: Emitter, types: Sequence[Type], input: Emitted, image: Emitted, min_sizes: Any,
    max_sizes: Any, aspect_ratios: Any, variance: Any, flip: Any, clip: Any, steps: Any,
    offset: float, min_max_aspect_ratios_order: Any,
) -> list[Emitted]:  # fmt: skip
    return out.emit_several(
        "prior_box", alike(out, FLOATS, input, image), types, min_sizes=_floats(min_sizes),
        max_sizes=_floats(max_sizes), aspect_ratios=_floats(aspect_ratios),
        variances=_floats(variance), flip=bool(flip), clip=bool(clip),
        step_w=Attribute("f32", steps[0]), step_h=Attribute("f32", steps[1]),
        offset=Attribute("f32", offset),
        min_max_aspect_ratios_order=bool(min_max_aspect_ratios_order),
    )  # fmt: skip


@writes("box_coder")
def _box_coder(
    out: Emitter, y: Type, prior_box: Emitted, prior_box_var: Emitted | None, target_box: Emitted,
    code_type: str, box_normalized: Any, axis: int, variance: Any,
) -> Emitted:  # fmt: skip
    alike(out, FLOATS, prior_box, prior_box_var or prior_box, target_box)
    return out.emit(
        "box_coder", [prior_box, prior_box_var, target_box], y, code_type=code_type, axis=axis,
        box_normalized=bool(box_normalized), variance=_floats(variance),
    )  # fmt: skip


@writes("distribute_fpn_proposals")
def _distribute(
    out: Emitter, types: Sequence[Type], fpn_rois: Emitted, min_level: int, max_level: int,
    refer_level: int, refer_scale: int, pixel_offset: Any, rois_num: Emitted | None,
) -> list[Emitted]:  # fmt: skip
    counts = out.cast(rois_num or out.element(out.shape(fpn_rois), 0), DType.INT32)
    half = len(types) // 2
    lists = [list(types[:half]), list(types[half:-1])]
    *packed, back = out.ids(
        "distribute_fpn_proposals", [*alike(out, FLOATS, fpn_rois), counts], [*lists, types[-1]],
        min_level=min_level, max_level=max_level, refer_level=refer_level, refer_scale=refer_scale,
        pixel_offset=bool(pixel_offset),
    )  # fmt: skip
    parts = (out.emit_several("0.split", [id], own) for id, own in zip(packed, lists, strict=True))
    return [*(x for part in parts for x in part), Emitted(back, *types[-1])]


@writes("deform_conv2d")
def _deform_conv2d(
    out: Emitter, y: Type, x: Emitted, offset: Emitted, weight: Emitted, bias: Emitted | None,
    stride: Any, padding: Any, dilation: Any, deformable_groups: int, groups: int,
    mask: Emitted | None,
) -> Emitted:  # fmt: skip
    alike(out, FLOATS, x, offset, weight, mask or x)
    layout = ImageLayout(out, x, "NCHW")
    result = out.emit(
        "deformable_conv", [x, offset, weight, mask], y, strides=layout.each(stride),
        paddings=layout.each(padding), dilations=layout.each(dilation),
        deformable_groups=deformable_groups, groups=groups, im2col_step=1,
    )  # fmt: skip
    return layout.biased(result, bias)

"""Reads Paddle's ops for boxes: making, suppressing and pooling them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import oarlock._ops.class_suppression
import oarlock._ops.proposals
import oarlock._ops.region_pooling  # noqa: F401 (all enter their functions in the table)
from oarlock._formats.pir import Type
from oarlock._formats.program_builder import ProgramBuilder as Builder
from oarlock._static.graph import Node

Attributes = Mapping[str, Any]
Row = Callable[..., Any]

# Ops that are one function each: its name, its operands, and the kinds of the attributes, which
# are named as its arguments are. The writer uses them too.
ALIKE: dict[str, tuple[str, str, dict[str, str]]] = {
    "box_clip": ("box_clip", "input im_info", {}),
    "box_coder": ("box_coder", "prior_box prior_box_var target_box", {
        "code_type": "str", "box_normalized": "bool", "axis": "i32", "variance": "f32",
    }),
    "yolo_box": ("yolo_box", "x img_size", {
        "anchors": "i32", "class_num": "i32", "conf_thresh": "f32", "downsample_ratio": "i32",
        "clip_bbox": "bool", "scale_x_y": "f32", "iou_aware": "bool", "iou_aware_factor": "f32",
    }),
    "multiclass_nms3": ("multiclass_nms", "bboxes scores rois_num", {
        "score_threshold": "f32", "nms_top_k": "i32", "keep_top_k": "i32", "nms_threshold": "f32",
        "normalized": "bool", "nms_eta": "f32", "background_label": "i32",
    }),
    "matrix_nms": ("matrix_nms", "bboxes scores", {
        "score_threshold": "f32", "nms_top_k": "i32", "keep_top_k": "i32", "post_threshold": "f32",
        "use_gaussian": "bool", "gaussian_sigma": "f32", "background_label": "i32",
        "normalized": "bool",
    }),
    "generate_proposals": ("generate_proposals", "scores bbox_deltas img_size anchors variances", {
        "pre_nms_top_n": "i32", "post_nms_top_n": "i32", "nms_thresh": "f32", "min_size": "f32",
        "eta": "f32", "pixel_offset": "bool",
    }),
    "collect_fpn_proposals": (
        "collect_fpn_proposals", "rois scores rois_num", {"post_nms_topn": "i32"}
    ),
}  # fmt: skip


def _named(at: Attributes, names: str) -> dict[str, Any]:
    return {name: at[name] for name in names.split()}


def _alike(function: str, operands: str, kinds: Mapping[str, str]) -> Row:
    def read(b: Builder, at: Attributes, y: Type, *given: Any) -> tuple[Node, ...]:
        tensors = dict(zip(operands.split(), given, strict=True))
        return tuple(b.call_list(function, **tensors, **{name: at[name] for name in kinds}))

    return read


def _pooling(function: str, attributes: str = "") -> Row:
    def read(b: Builder, at: Attributes, y: Type, x: Node, boxes: Node, counts: Any) -> Node:
        if counts is None:  # Paddle would look for a LoD, which the boxes of one image do not need
            sizes = b.call("shape", input=boxes)
            counts = b.call("slice", input=sizes, axes=[0], starts=[0], ends=[1])
        size = at["pooled_height"], at["pooled_width"]
        settings = _named(at, f"spatial_scale {attributes}")
        return b.call(function, x=x, boxes=boxes, boxes_num=counts, output_size=size, **settings)

    return read


def _prior_box(b: Builder, at: Attributes, y: Type, x: Node, image: Node) -> tuple[Node, ...]:
    settings = _named(at, "min_sizes max_sizes aspect_ratios min_max_aspect_ratios_order")
    settings |= {"variance": at["variances"], "steps": (at["step_w"], at["step_h"])}
    settings |= _named(at, "flip clip offset")
    return tuple(b.call_list("prior_box", input=x, image=image, **settings))


def _distribute(b: Builder, at: Attributes, y: Any, boxes: Node, counts: Any) -> tuple[Any, ...]:
    settings = _named(at, "min_level max_level refer_level refer_scale pixel_offset")
    *lists, back = b.call_list(
        "distribute_fpn_proposals", fpn_rois=boxes, rois_num=counts, **settings
    )
    return lists[: len(lists) // 2], lists[len(lists) // 2 :], back


def _deformable_conv(b: Builder, at: Attributes, y: Type, *given: Any) -> Node:
    tensors = dict(zip(("x", "offset", "weight", "mask"), given, strict=True))
    sliding = {name: at[f"{name}s"] for name in ("stride", "padding", "dilation")}
    return b.call("deform_conv2d", **tensors, **sliding, **_named(at, "deformable_groups groups"))


DETECTION_ROWS: dict[str, Row] = {op: _alike(*row) for op, row in ALIKE.items()} | {
    "nms": lambda b, at, y, x: b.call("nms", boxes=x, iou_threshold=at["threshold"]),
    "roi_align": _pooling("roi_align", "sampling_ratio aligned"),
    "roi_pool": _pooling("roi_pool"),
    "psroi_pool": _pooling("psroi_pool"),
    "prior_box": _prior_box,
    "distribute_fpn_proposals": _distribute,
    "deformable_conv": _deformable_conv,
}

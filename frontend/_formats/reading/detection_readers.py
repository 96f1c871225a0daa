"""Reads Paddle's ops for boxes: making, suppressing and pooling them."""

from __future__ import annotations

from typing import Any

from oarlock._formats.counterparts import DETECTORS
from oarlock._formats.files.pir import Type
from oarlock._formats.reading.program_builder import ProgramBuilder as Builder
from oarlock._formats.reading.rows import Attributes, Row, direct, named
from oarlock._static.graph import Node


def _pooling(function: str, attributes: str = "") -> Row:
    def read(b: Builder, at: Attributes, y: Type, x: Node, boxes: Node, counts: Any) -> Node:
        if counts is None:  # Paddle would look for a LoD, which the boxes of one image do not need
            sizes = b.call("shape", input=boxes)
            counts = b.call("slice", input=sizes, axes=[0], starts=[0], ends=[1])
        size = at["pooled_height"], at["pooled_width"]
        settings = named(at, f"spatial_scale {attributes}")
        return b.call(function, x=x, boxes=boxes, boxes_num=counts, output_size=size, **settings)

    return read


def _prior_box(b: Builder, at: Attributes, y: Type, x: Node, image: Node) -> tuple[Node, ...]:
    settings = named(at, "min_sizes max_sizes aspect_ratios min_max_aspect_ratios_order")
    settings |= {"variance": at["variances"], "steps": (at["step_w"], at["step_h"])}
    settings |= named(at, "flip clip offset")
    return tuple(b.call_list("prior_box", input=x, image=image, **settings))


def _distribute(b: Builder, at: Attributes, y: Any, boxes: Node, counts: Any) -> tuple[Any, ...]:
    settings = named(at, "min_level max_level refer_level refer_scale pixel_offset")
    *lists, back = b.call_list(
        "distribute_fpn_proposals", fpn_rois=boxes, rois_num=counts, **settings
    )
    return lists[: len(lists) // 2], lists[len(lists) // 2 :], back


def _deformable_conv(b: Builder, at: Attributes, y: Type, *given: Any) -> Node:
    tensors = dict(zip(("x", "offset", "weight", "mask"), given, strict=True))
    sliding = {name: at[f"{name}s"] for name in ("stride", "padding", "dilation")}
    return b.call("deform_conv2d", **tensors, **sliding, **named(at, "deformable_groups groups"))


DETECTION_ROWS: dict[str, Row] = {
    **{
        op: direct(function, operands, " ".join(kinds))
        for op, (function, operands, kinds) in DETECTORS.items()
    },
    "nms": lambda b, at, y, x: b.call("nms", boxes=x, iou_threshold=at["threshold"]),
    "roi_align": _pooling("roi_align", "sampling_ratio aligned"),
    "roi_pool": _pooling("roi_pool"),
    "psroi_pool": _pooling("psroi_pool"),
    "prior_box": _prior_box,
    "distribute_fpn_proposals": _distribute,
    "deformable_conv": _deformable_conv,
}

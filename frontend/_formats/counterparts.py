"""Functions that are one Paddle op, argument for argument. The writer and the reader share them."""

from __future__ import annotations

from collections.abc import Mapping, Set
from typing import NamedTuple

from oarlock.dialects.dtypes import DType

# Paddle's CPU kernels cover these types for most ops, and the others only here and there.
FLOATS = frozenset({DType.FLOAT32, DType.FLOAT64})
INTEGERS = frozenset({DType.INT32, DType.INT64})
NUMBERS = FLOATS | INTEGERS
COMPLEX = frozenset({DType.COMPLEX64, DType.COMPLEX128})
BOOLS = frozenset({DType.BOOL})


class Counterpart(NamedTuple):
    """`operands` are arguments of one type, among `dtypes`.

    `attributes` gives each of the op's attributes its argument and its kind. The kind "integers"
    is not an attribute in the file, but one more operand. "i32s" and "i64s" are lists.
    """

    function: str
    op: str
    operands: tuple[str, ...] = ("x",)
    dtypes: Set[DType] = FLOATS
    attributes: Mapping[str, tuple[str, str]] = {}


def _same(names: str, operands: str = "x", dtypes: Set[DType] = FLOATS) -> list[Counterpart]:
    return [Counterpart(name, name, tuple(operands.split()), dtypes) for name in names.split()]


def _with(name: str, operands: str = "x", dtypes: Set[DType] = FLOATS, **kinds: str) -> Counterpart:
    attributes = {argument: (argument, kind) for argument, kind in kinds.items()}
    return Counterpart(name, name, tuple(operands.split()), dtypes, attributes)


COUNTERPARTS = [
    *_same("sqrt rsqrt exp expm1 log log1p log2 log10 sin cos tan tanh erf i0 i1"),
    *_same("asin acos atan sinh cosh asinh acosh atanh"),
    *_same("lgamma digamma erfinv i0e i1e"),
    *_same("copysign nextafter gammaincc", "x y"),
    _with("polygamma", n="i32"),
    _with("stanh", scale_a="f32", scale_b="f32"),
    *_same("floor ceil square reciprocal sign isnan isinf isfinite"),
    *_same("relu relu6 sigmoid silu softsign hardswish"),
    *_same("abs", "x", NUMBERS),
    *_same("trunc", "input"),
    *_same("add subtract multiply maximum minimum remainder", "x y", NUMBERS),
    *_same("equal not_equal less_than less_equal greater_than greater_equal", "x y", NUMBERS),
    *_same("divide bmm dot atan2 fmax fmin heaviside kron", "x y"),
    *_same("floor_divide", "x y", INTEGERS),
    *_same("equal_all", "x y", NUMBERS | BOOLS),
    *_same("logical_and logical_or logical_xor", "x y", BOOLS),
    *_same("bitwise_and bitwise_or bitwise_xor", "x y", INTEGERS | BOOLS),
    *_same("logical_not", "x", BOOLS),
    *_same("bitwise_not", "x", INTEGERS | BOOLS),
    *_same("real imag conj as_real", "x", COMPLEX),
    *_same("angle", "x", FLOATS | COMPLEX),
    *_same("as_complex"),
    *_same("complex", "real imag"),
    _with("frame", "x", NUMBERS | COMPLEX, frame_length="i32", hop_length="i32", axis="i32"),
    *_same("mv", "x vec"),
    *_same("numel", "x", NUMBERS),
    _with("leaky_relu", negative_slope="f64"),
    _with("elu", alpha="f32"),
    _with("celu", alpha="f32"),
    _with("selu", scale="f32", alpha="f32"),
    _with("hardsigmoid", slope="f32", offset="f32"),
    _with("hardshrink", threshold="f32"),
    _with("softshrink", threshold="f32"),
    _with("softplus", beta="f64", threshold="f64"),
    _with("gelu", approximate="bool"),
    _with("softmax", axis="i32"),
    _with("log_softmax", axis="i32"),
    _with("round", decimals="i32"),
    _with("matmul", "x y", transpose_x="bool", transpose_y="bool"),
    _with("tril", "x", NUMBERS, diagonal="i32"),
    _with("triu", "x", NUMBERS, diagonal="i32"),
    _with("diag", "x", FLOATS, offset="i32", padding_value="f32"),
    _with("flatten", "x", NUMBERS | BOOLS, start_axis="i32", stop_axis="i32"),
    _with("reshape", "x", NUMBERS | BOOLS, shape="integers"),
    _with("squeeze", "x", NUMBERS | BOOLS, axis="integers"),
    _with("unsqueeze", "x", NUMBERS | BOOLS, axis="integers"),
    _with("expand", "x", NUMBERS | BOOLS, shape="integers"),
    _with("tile", "x", NUMBERS | BOOLS, repeat_times="integers"),
    _with("mean", axis="integers", keepdim="bool"),
    _with("max", "x", NUMBERS, axis="integers", keepdim="bool"),
    _with("min", "x", NUMBERS, axis="integers", keepdim="bool"),
    *(_with(name, "x", NUMBERS, axis="i64s", keepdim="bool") for name in ("amax", "amin")),
    *(_with(name, "x", BOOLS, axis="i64s", keepdim="bool") for name in ("all", "any")),
    *(_with(name, offset="i32", axis1="i32", axis2="i32") for name in ("diagonal", "trace")),
    _with("diag_embed", "input", offset="i32", dim1="i32", dim2="i32"),
    _with("addmm", "input x y", beta="f32", alpha="f32"),
    _with("cross", "x y", axis="i32"),
    _with("dist", "x y", p="f32"),
    _with("maxout", groups="i32", axis="i32"),
    _with("pixel_shuffle", upscale_factor="i32", data_format="str"),
    _with("pixel_unshuffle", downscale_factor="i32", data_format="str"),
    _with("channel_shuffle", groups="i32", data_format="str"),
    _with("grid_sample", "x grid", mode="str", padding_mode="str", align_corners="bool"),
    Counterpart("log_sigmoid", "logsigmoid"),
    Counterpart("tanhshrink", "tanh_shrink"),
    Counterpart("pow", "elementwise_pow", ("x", "y")),
    Counterpart("clone", "assign", ("x",), NUMBERS | BOOLS),
    Counterpart("shape", "shape64", ("input",), NUMBERS | BOOLS),
    Counterpart(
        "hardtanh", "hardtanh", attributes={"t_min": ("min", "f32"), "t_max": ("max", "f32")}
    ),
]

# For each of these ops: its function, its operands, and the kinds of the attributes, which are
# named as the arguments are. They may have several results, and operands of several types.
DETECTORS: dict[str, tuple[str, str, dict[str, str]]] = {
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

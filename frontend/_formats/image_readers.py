"""Reads Paddle's ops for convolutions, pooling, padding, resizing and the norms of channels."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import oarlock._ops.unpooling  # noqa: F401 (enters its function in the table)
from oarlock._formats.pir import Type
from oarlock._formats.program_builder import ProgramBuilder as Builder
from oarlock._formats.program_builder import integers
from oarlock._ops.sliding import FORMATS
from oarlock._static.graph import Node

Attributes = Mapping[str, Any]


def _layout(at: Attributes, x: Node) -> dict[str, Any]:
    """Paddle spells a format as that of images whatever the rank, or leaves it open."""
    rank, last = len(x.shape) - 2, at.get("data_format") in ("NHWC", "NDHWC")
    return {"data_format": FORMATS[rank][last], "rank": rank}


def _padding(at: Attributes) -> Any:
    algorithm = at.get("padding_algorithm", "EXPLICIT")
    return at["paddings"] if algorithm == "EXPLICIT" else algorithm


def _sliding(at: Attributes, x: Node, weight: Node) -> dict[str, Any]:
    steps = {"stride": at["strides"], "padding": _padding(at), "dilation": at["dilations"]}
    return {"x": x, "weight": weight, "bias": None, "groups": at["groups"]} | steps | _layout(at, x)


def _convolution(b: Builder, at: Attributes, y: Type, x: Node, weight: Node) -> Node:
    return b.call("convolution", **_sliding(at, x, weight))


def _conv_transpose(
    b: Builder, at: Attributes, y: Type, x: Node, weight: Node, size: Any = None
) -> Node:
    size = at["output_size"] if size is None else integers(size)
    ends = {"output_size": size or None, "output_padding": 0 if size else at["output_padding"] or 0}
    return b.call("conv_transpose", **_sliding(at, x, weight), **ends)


def _window(at: Attributes, x: Node, taps: Any) -> dict[str, Any]:
    window = {"kernel_size": taps, "stride": at["strides"], "padding": _padding(at)}
    return {"x": x, "ceil_mode": at.get("ceil_mode", False)} | window | _layout(at, x)


def _max_pool(b: Builder, at: Attributes, x: Node, taps: Any, mask: bool) -> tuple[Node, ...]:
    if not (at["global_pooling"] or at["adaptive"]):
        return tuple(b.call_list("max_pool", **_window(at, x, taps), return_mask=mask))
    data_format, rank = _layout(at, x).values()
    if data_format[1] != "C":
        raise NotImplementedError("an adaptive maximum with the channels last is not supported")
    size = 1 if at["global_pooling"] else taps
    return tuple(b.call_list("adaptive_max_pool", x=x, output_size=size, rank=rank))


def _pool(b: Builder, at: Attributes, y: Type, x: Node, window: Any = None) -> Node:
    taps, kind = at["kernel_size"] if window is None else integers(window), at["pooling_type"]
    if kind == "max":
        return _max_pool(b, at, x, taps, mask=False)[0]
    if kind == "lp":
        return b.call("lp_pool", **_window(at, x, taps), norm_type=at["norm_type"])
    if at["global_pooling"] or at["adaptive"]:
        size = 1 if at["global_pooling"] else taps
        return b.call("adaptive_avg_pool", x=x, output_size=size, **_layout(at, x))
    counting = {"exclusive": at["exclusive"], "divisor_override": None}
    return b.call("avg_pool", **_window(at, x, taps), **counting)


def _with_index(b: Builder, at: Attributes, y: Type, x: Node) -> tuple[Node, ...]:
    return _max_pool(b, at, x, at["kernel_size"], mask=True)


def _fractional(b: Builder, at: Attributes, y: Type, x: Node) -> tuple[Node, ...]:
    if not at["random_u"]:
        raise NotImplementedError("a random_u that is drawn anew is not supported")
    settings = {name: at[name] for name in ("output_size", "kernel_size", "random_u")}
    return tuple(b.call_list("fractional_max_pool", x=x, **settings, rank=len(x.shape) - 2))


def _unpool(b: Builder, at: Attributes, y: Type, x: Node, indices: Node, size: Any = None) -> Node:
    window = {"kernel_size": at["ksize"], "stride": at["strides"]}
    window["padding"] = at["paddings" if size is None else "padding"]
    size = at["output_size"] if size is None else integers(size)
    # Paddle works a size out even from a -1, and what it gets then is not positive.
    size = None if isinstance(size, tuple) and any(type(n) is int and n < 1 for n in size) else size
    return b.call("max_unpool", x=x, indices=indices, **window, output_size=size, **_layout(at, x))


def _pad(b: Builder, at: Attributes, y: Type, x: Node, value: Node) -> Node:
    return b.call("pad", x=x, pad=at["paddings"], value=b.number(value) or None)


def _pad3d(b: Builder, at: Attributes, y: Type, x: Node, amounts: Any) -> Node:
    settings = {"mode": at["mode"], "value": at["pad_value"] or None}
    return b.call("pad", x=x, pad=integers(amounts), **settings, data_format=at["data_format"])


def _interpolate(
    b: Builder, at: Attributes, y: Type, x: Node, size: Any, sizes: Any, scale: Any, **more: bool
) -> Node:
    data_format, rank = _layout(at, x).values()
    target: dict[str, Any] = {"size": [at[f"out_{axis}"] for axis in "dhw"[-rank:]]}
    if sizes or size:
        target = {"size": integers(sizes or size)}
    elif scale or at["scale"]:
        target = {"scale_factor": b.number(scale) if scale else at["scale"]}
        target["recompute_scale_factor"] = at.get("recompute", False)
    if (mode := at["interp_method"]) == "nearest" and at["align_corners"]:
        return b.call("saved_nearest_corners", x=x, **target, data_format=data_format)
    settings = {"align_corners": at["align_corners"], "align_mode": at["align_mode"], **more}
    return b.call("interpolate", x=x, **target, mode=mode, **settings, data_format=data_format)


def _affine_channel(b: Builder, at: Attributes, y: Type, x: Node, *factors: Node) -> Node:
    is_last = at.get("data_layout") == "NHWC"
    shape = [-1, *[1] * (0 if is_last else len(x.shape) - 2)]
    scale, bias = (b.call("reshape", x=factor, shape=shape) for factor in factors)
    return b.call("add", x=b.call("multiply", x=x, y=scale), y=bias)


def _lrn(b: Builder, at: Attributes, y: Type, x: Node) -> Node:
    """The op sums over its window, where the function averages."""
    settings = {"size": at["n"], "alpha": at["alpha"] * at["n"], "beta": at["beta"], "k": at["k"]}
    return b.call("local_response_norm", x=x, **settings, data_format=_layout(at, x)["data_format"])


def _norm_settings(at: Attributes, weight: Any, bias: Any) -> dict[str, Any]:
    data_format = "NHWC" if at.get("data_format") in ("NHWC", "NDHWC") else "NCHW"
    return {"weight": weight, "bias": bias, "epsilon": at["epsilon"], "data_format": data_format}


def _batch_norm(
    b: Builder, at: Attributes, y: Type, x: Node, mean: Node, variance: Node, *affine: Any
) -> Node:
    if not (at["use_global_stats"] or at["is_test"]):
        raise NotImplementedError("batch norm in training mode is not supported")
    given = {"x": x, "mean": mean, "variance": variance, **_norm_settings(at, *affine)}
    if at["use_global_stats"] or not at["trainable_statistics"]:
        return b.call("batch_norm", **given)
    return b.call_list("batch_norm_training", **given, momentum=1.0, even_for_test=True)[-1]


def _prelu(b: Builder, at: Attributes, y: Type, x: Node, slopes: Node) -> Node:
    if at["mode"] == "element":
        below, above = b.call("multiply", x=x, y=slopes), b.call("greater_than", x=x, y=0)
        return b.call("where", condition=above, x=x, y=below)
    weight = b.call("reshape", x=slopes, shape=[-1])
    return b.call("prelu", x=x, weight=weight, data_format=at["data_format"])


def _rrelu(b: Builder, at: Attributes, y: Type, x: Node) -> Node:
    if not at["is_test"]:
        raise NotImplementedError("rrelu in training mode is not supported")
    return b.call("leaky_relu", x=x, negative_slope=(at["lower"] + at["upper"]) / 2)


def _alike(function: str, attributes: str, operands: str = "x") -> Callable[..., Node]:
    """For an op whose attributes have the names of the function's arguments."""

    def read(b: Builder, at: Attributes, y: Type, *given: Node) -> Node:
        tensors = dict(zip(operands.split(), given, strict=True))
        return b.call(function, **tensors, **{name: at[name] for name in attributes.split()})

    return read


_PATCHES = "kernel_sizes strides paddings dilations"

IMAGE_ROWS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["conv2d", "conv3d", "depthwise_conv2d"], _convolution),
    **{f"{x}_transpose": _conv_transpose for x in ("conv2d", "conv3d", "depthwise_conv2d")},
    **dict.fromkeys(["pool2d", "pool3d", "lp_pool2d"], _pool),
    **dict.fromkeys(["max_pool2d_with_index", "max_pool3d_with_index"], _with_index),
    **dict.fromkeys(["fractional_max_pool2d", "fractional_max_pool3d"], _fractional),
    **dict.fromkeys(["unpool", "unpool3d"], _unpool),
    "pad": _pad,
    "pad3d": _pad3d,
    **{
        f"{x}_interp": _interpolate
        for x in ("nearest", "linear", "bilinear", "trilinear", "bicubic")
    },
    "interp_antialias": partial(_interpolate, antialias=True),
    **dict.fromkeys(["batch_norm", "batch_norm_", "sync_batch_norm_"], _batch_norm),
    "affine_channel": _affine_channel,
    "lrn": _lrn,
    "instance_norm": lambda b, at, y, x, *affine: b.call(
        "instance_norm", x=x, **_norm_settings(at, *affine)
    ),
    "group_norm": lambda b, at, y, x, *affine: b.call(
        "group_norm", x=x, num_groups=at["groups"], **_norm_settings(at, *affine)
    ),
    "prelu": _prelu,
    "rrelu": _rrelu,
    "unfold": _alike("unfold_patches", _PATCHES),
    "fold": _alike("fold", f"output_sizes {_PATCHES}"),
    "temporal_shift": _alike("temporal_shift", "seg_num shift_ratio data_format"),
    "affine_grid": lambda b, at, y, theta, shape: b.call(
        "affine_grid", theta=theta, out_shape=integers(shape), align_corners=at["align_corners"]
    ),
}

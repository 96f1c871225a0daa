"""How each op of a `.pdmodel` is read: as which of PIR's ops, and with what operands.

To add an op, give the name of its row in `op_readers.ROWS`, its slots in the order of that row's
operands and results, and the defaults of the attributes that older files leave out.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from oarlock._formats.files.pir import EARLY
from oarlock._formats.legacy import ops as own


class Legacy(NamedTuple):
    """`reader` is a key of `ROWS`, or a function like those there.

    Among `operands` and `results`, `X` is a slot with one variable or none, and `X*` is a list.
    The operand `@axis` is an attribute. `A|B*|@c` is the first of these that the op has.
    In `renamed`, `keepdim=keep_dim` gives the reader's name for an attribute, and then the file's.
    """

    reader: str | Callable[..., Any]
    operands: str
    results: str
    renamed: str
    defaults: Mapping[str, Any]


def op(
    reader: Any, operands: str = "X", results: str = "Out", renamed: str = "", /, **defaults: Any
) -> Legacy:
    return Legacy(reader, operands, results, renamed, defaults)


def _alike(names: str, *slots: str, **defaults: Any) -> dict[str, Legacy]:
    """For ops that have kept their names."""
    return {name: op(name, *slots, **defaults) for name in names.split()}


def _reduction(name: str) -> Legacy:
    operands = "X AxisTensor|AxisTensorList*|@dim"
    return op(own.reduction(name), operands, dim=(0,), keep_dim=False, reduce_all=False)


def _sliding(name: str, operands: str) -> Legacy:
    ones = (1,) * (3 if "3d" in name else 2)
    ends = {"output_size": (), "output_padding": ()}
    return op(own.biased(name), f"Bias {operands}", "Output", dilations=ones, groups=1, **ends)


def _resizing(mode: str, version: int) -> Legacy:
    operands, sizes = "X OutSize SizeTensor* Scale", {"out_d": 0, "out_h": 0, "out_w": 0}
    settings = {"interp_method": mode, "align_corners": True, "align_mode": 1, "scale": ()}
    return op(own.resizing(version), operands, **sizes, **settings)


def _multiclass(reader: Any, results: str) -> Legacy:
    settings = {"nms_threshold": 0.3, "normalized": True, "nms_eta": 1.0, "background_label": 0}
    return op(reader, "BBoxes Scores RoisNum", results, **settings)


_SHAPE = "ShapeTensor|ShapeTensorList*|@shape"
_BOUNDS = "StartsTensor|StartsTensorList*|@starts EndsTensor|EndsTensorList*|@ends"
_WINDOW = {"global_pooling": False, "adaptive": False, "exclusive": True}
_BROADCASTING = {
    "elementwise_add": "add",
    "elementwise_sub": "subtract",
    "elementwise_mul": "multiply",
    "elementwise_div": "divide",
    "elementwise_max": "maximum",
    "elementwise_min": "minimum",
    "elementwise_mod": "remainder",
    "elementwise_floordiv": "floor_divide",
    "elementwise_pow": "elementwise_pow",
    **{x: x for x in ("equal", "less_than", "less_equal", "greater_than", "greater_equal")},
    "not_equal": "not_equal",
}

_BOXES = {
    "prior_box": op(
        "prior_box", "Input Image", "Boxes Variances", max_sizes=(), aspect_ratios=(), flip=True,
        clip=True, step_w=0.0, step_h=0.0, offset=0.5, min_max_aspect_ratios_order=False,
    ),
    "box_coder": op(
        "box_coder", "PriorBox PriorBoxVar TargetBox", "OutputBox", box_normalized=True, axis=0,
        code_type="encode_center_size", variance=(),
    ),
    "box_clip": op("box_clip", "Input ImInfo", "Output"),
    "yolo_box": op(
        "yolo_box", "X ImgSize", "Boxes Scores", conf_thresh=0.01, downsample_ratio=32,
        clip_bbox=True, scale_x_y=1.0, iou_aware=False, iou_aware_factor=0.5,
    ),
    "nms": op("nms", "Boxes", "KeepBoxesIdxs", "threshold=iou_threshold", iou_threshold=1.0),
    "multiclass_nms": _multiclass(own.detections_or_mark, "Out"),
    "multiclass_nms2": _multiclass("multiclass_nms3", "Out Index"),
    "multiclass_nms3": _multiclass("multiclass_nms3", "Out Index NmsRoisNum"),
    "matrix_nms": op(
        "matrix_nms", "BBoxes Scores", "Out Index RoisNum", post_threshold=0.0, use_gaussian=False,
        gaussian_sigma=2.0, background_label=0, normalized=True,
    ),
    **_alike(
        "roi_align roi_pool psroi_pool", "X ROIs RoisNum", pooled_height=1, pooled_width=1,
        spatial_scale=1.0, sampling_ratio=-1, aligned=False,
    ),
    "generate_proposals_v2": op(
        "generate_proposals", "Scores BboxDeltas ImShape Anchors Variances",
        "RpnRois RpnRoiProbs RpnRoisNum", "pre_nms_top_n=pre_nms_topN post_nms_top_n=post_nms_topN",
        pixel_offset=True,
    ),
    "distribute_fpn_proposals": op(
        "distribute_fpn_proposals", "FpnRois RoisNum",
        "MultiFpnRois* MultiLevelRoIsNum* RestoreIndex", pixel_offset=True,
    ),
    "collect_fpn_proposals": op(
        "collect_fpn_proposals", "MultiLevelRois* MultiLevelScores* MultiLevelRoIsNum*",
        "FpnRois RoisNum", "post_nms_topn=post_nms_topN",
    ),
    **dict.fromkeys(
        ["deformable_conv", "deformable_conv_v1"],
        op("deformable_conv", "Input Offset Filter Mask", "Output", deformable_groups=1, groups=1),
    ),
}  # fmt: skip

LEGACY: dict[str, Legacy] = {
    **_BOXES,
    # Constants and new tensors
    "fill_constant": op(own.fill, f"{_SHAPE} ValueTensor", shape=(), value=0),
    "fill_constant_batch_size_like": op(
        own.fill_like_batch, "Input", value=0, input_dim_idx=0, output_dim_idx=0
    ),
    "fill_any_like": op("full_like", "X @value", value=0),
    "fill_zeros_like": op("full_like", "X @value", value=0),
    "assign_value": op(own.listed, ""),
    "empty": op("empty", _SHAPE),
    "range": op("arange", "Start End Step"),
    "linspace": op("linspace", "Start Stop Num"),
    "eye": op(own.eye, "@num_rows @num_columns", num_columns=-1),
    "uniform_random": op("uniform", f"{_SHAPE} @min @max", min=-1.0, max=1.0, seed=0),
    "gaussian_random": op("gaussian", _SHAPE, mean=0.0, std=1.0, seed=0),
    "randint": op("randint", _SHAPE),
    "randperm": op("randperm", ""),
    "bernoulli": op("bernoulli"),
    "multinomial": op("multinomial", "X @num_samples", num_samples=1, replacement=False),
    # Element by element
    **{old: op(own.aligned(new), "X Y", axis=-1) for old, new in _BROADCASTING.items()},
    **_alike("abs sqrt rsqrt square reciprocal exp expm1 log log1p log2 log10 erf sign"),
    **_alike("sin cos tan tanh floor ceil trunc logical_not bitwise_not cast"),
    **_alike("asin acos atan sinh cosh asinh acosh atanh"),
    **_alike("relu sigmoid logsigmoid silu softsign tanh_shrink stanh logit is_empty"),
    **{f"elementwise_{x}": op(x, "X Y") for x in ("fmax", "fmin", "heaviside")},
    "atan2": op("atan2", "X1 X2"),
    **{
        name: op(own.closeness(name), "Input Other Rtol|@rtol Atol|@atol", equal_nan=False)
        for name in ("isclose", "allclose")
    },
    **_alike("logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor", "X Y"),
    **{f"{name}_v2": op(name) for name in ("isnan", "isinf", "isfinite")},
    "round": op("round", decimals=0),
    "scale": op(own.scale, "X ScaleTensor|@scale", scale=1.0, bias=0.0, bias_after_scale=True),
    "increment": op("increment", "X", "Out", "value=step", step=1.0),
    "pow": op(own.power, "X FactorTensor|@factor", factor=1.0),
    "clip": op("clip", "X Min|@min Max|@max"),
    "lerp": op("lerp", "X Y Weight"),
    "sum": op("add_n", "X*"),
    "where": op("where", "Condition X Y"),
    "equal_all": op("equal_all", "X Y"),
    "share_data": op("share_data_"),
    # Activations
    "relu6": op(own.relu6, threshold=6.0),
    "brelu": op("hardtanh", t_min=0.0, t_max=24.0),
    "leaky_relu": op("leaky_relu", "X", "Out", "negative_slope=alpha", alpha=0.02),
    "hard_shrink": op("hardshrink", threshold=0.5),
    "softshrink": op("softshrink", "X", "Out", "threshold=lambda"),
    "thresholded_relu": op("thresholded_relu", threshold=1.0),
    "prelu": op("prelu", "X Alpha", mode="all", data_format="NCHW"),
    **_alike("elu celu", alpha=1.0),
    "selu": op("selu", scale=1.0507009873554805, alpha=1.6732632423543772),
    "gelu": op("gelu", approximate=False),
    "hard_sigmoid": op("hardsigmoid", slope=0.2, offset=0.5),
    "hard_swish": op(own.hard_swish, threshold=6.0, scale=6.0, offset=3.0),
    "swish": op(own.swish, beta=1.0),
    "mish": op("mish", "X", "Out", "lambda=threshold", threshold=20.0),
    "softplus": op("softplus", beta=1.0, threshold=20.0),
    **_alike("softmax log_softmax", axis=-1),
    "maxout": op("maxout", axis=1),
    "dropout": op(
        "dropout",
        "X Seed @dropout_prob",
        "Out",
        "mode=dropout_implementation",
        dropout_prob=0.5,
        dropout_implementation="downgrade_in_infer",
        is_test=False,
    ),
    # Products
    "matmul_v2": op(
        "matmul", "X Y", "Out", "transpose_x=trans_x transpose_y=trans_y", trans_x=0, trans_y=0
    ),
    "matmul": op(own.matmul, "X Y", transpose_X=False, transpose_Y=False, alpha=1.0),
    "mul": op(own.mul, "X Y", x_num_col_dims=1, y_num_col_dims=1),
    **_alike("bmm dot kron", "X Y"),
    **_alike("addmm baddbmm", "Input X Y", "Out", "alpha=Alpha beta=Beta"),
    "cross": op("cross", "X Y", "Out", "axis=dim"),
    "mv": op("mv", "X Vec"),
    "einsum": op("einsum", "Operands*"),
    "bilinear_tensor_product": op("bilinear", "X Y Weight Bias"),
    "inverse": op("inverse", "Input", "Output"),
    # Reductions and order
    **{f"reduce_{x}": _reduction(x) for x in ("sum", "mean", "max", "min", "prod")},
    **{f"reduce_{x}": _reduction(x) for x in ("all", "any", "amax", "amin")},
    "mean": op("mean", "X @axis", axis=(), keepdim=False),
    "logsumexp": op("logsumexp", keepdim=False, reduce_all=False),
    "p_norm": op("p_norm", porder=2.0, axis=-1, keepdim=False, asvector=False),
    "frobenius_norm": op("frobenius_norm", "X @dim", keep_dim=False, reduce_all=False),
    "dist": op("dist", "X Y"),
    **{f"arg_{x}": op(f"arg{x}", "X @axis", keepdims=False, flatten=False) for x in ("max", "min")},
    "argsort": op("argsort", "X", "Out Indices", axis=-1, descending=False),
    **dict.fromkeys(
        ["top_k", "top_k_v2"], op("topk", "X K|@k", "Out Indices", k=1, axis=-1, largest=True)
    ),
    **_alike("kthvalue mode", "X", "Out Indices"),
    "cumsum": op("cumsum", "X @axis", axis=-1),
    **_alike("cumprod logcumsumexp"),
    **_alike("cummax cummin", "x", "out indices"),
    "norm": op("norm", epsilon=1e-10),
    "spectral_norm": op("spectral_norm", "Weight U V"),
    "searchsorted": op("searchsorted", "SortedSequence Values"),
    # Shapes and parts
    "shape": op("shape", "Input"),
    "size": op("numel", "Input"),
    **dict.fromkeys(["reshape", "reshape2"], op("reshape", "X ShapeTensor*|Shape|@shape")),
    **dict.fromkeys(["transpose", "transpose2"], op("transpose", "X", "Out", "perm=axis")),
    **dict.fromkeys(["squeeze", "squeeze2"], op("squeeze", "X @axes", axes=())),
    **dict.fromkeys(
        ["unsqueeze", "unsqueeze2"], op("unsqueeze", "X AxesTensor|AxesTensorList*|@axes")
    ),
    **dict.fromkeys(["flatten", "flatten2"], op(own.flatten, axis=1)),
    "flatten_contiguous_range": op("flatten", start_axis=1, stop_axis=1),
    "expand": op("tile", "X ExpandTimes|expand_times_tensor*|@expand_times"),
    "expand_v2": op("expand", "X Shape|expand_shapes_tensor*|@shape"),
    "expand_as_v2": op("expand_as", "X Y|target_tensor"),
    "tile": op("tile", "X RepeatTimes|repeat_times_tensor*|@repeat_times"),
    "broadcast_tensors": op("broadcast_tensors", "X*", "Out*"),
    "meshgrid": op("meshgrid", "X*", "Out*"),
    **dict.fromkeys(["flip", "reverse"], op("flip")),
    "roll": op("roll", "X ShiftsTensor|@shifts", axis=()),
    "concat": op("concat", "X* AxisTensor|@axis", axis=0),
    "stack": op("stack", "X*", "Y", axis=0),
    "split": op(own.split, "X SectionsTensorList*|@sections AxisTensor|@axis", "Out*", axis=0),
    "unstack": op("unstack", "X", "Y*", axis=0),
    "unbind": op("unbind", "X", "Out*", axis=0),
    "slice": op(own.slice, f"Input {_BOUNDS}", decrease_axis=()),
    "strided_slice": op(
        "strided_slice",
        f"Input {_BOUNDS} StridesTensor|StridesTensorList*|@strides",
        **{EARLY: True},
    ),
    "set_value": op(
        own.set_value,
        f"Input ValueTensor {_BOUNDS} StepsTensorList*|@steps",
        decrease_axes=(),
        none_axes=(),
    ),
    "tril_triu": op(own.triangle, diagonal=0, lower=False),
    "diag_v2": op("diag", offset=0, padding_value=0.0),
    **_alike("diagonal diag_embed trace", "Input"),
    "crop_tensor": op("crop", "X Shape|ShapeTensor*|@shape Offsets|OffsetsTensor*|@offsets"),
    # Indices
    "gather": op("gather", "X Index Axis|@axis", axis=0),
    **_alike("gather_nd index_sample", "X Index"),
    "index_select": op("index_select", "X Index", "Out", "axis=dim", dim=0),
    "take_along_axis": op("take_along_axis", "Input Index", "Result", "axis=Axis"),
    "put_along_axis": op(
        "put_along_axis",
        "Input Index Value",
        "Result",
        "axis=Axis reduce=Reduce include_self=Include_self",
        Include_self=True,
    ),
    "scatter": op("scatter", "X Ids Updates", overwrite=True),
    "scatter_nd_add": op("scatter_nd_add", "X Index Updates"),
    "index_add": op("index_add", "X Index AddValue"),
    "index_put": op("index_put", "x indices* value", "out"),
    "multiplex": op("multiplex", "X* Ids"),
    "where_index": op("nonzero", "Condition"),
    "masked_select": op("masked_select", "X Mask", "Y"),
    "bincount": op("bincount", "X Weights @minlength", minlength=0),
    "repeat_interleave": op(
        "repeat_interleave", "X RepeatsTensor", "Out", "repeats=Repeats axis=dim", Repeats=0, dim=0
    ),
    "unique": op(own.unique, "X", "Out Indices Index Counts", axis=(), is_sorted=False),
    "unique_consecutive": op("unique_consecutive", "X", "Out Index Counts", axis=()),
    # Images
    **{x: _sliding(x, "Input Filter") for x in ("conv2d", "conv3d", "depthwise_conv2d")},
    **{
        f"{x}_transpose": _sliding(f"{x}_transpose", "Input Filter @output_size")
        for x in ("conv2d", "conv3d", "depthwise_conv2d")
    },
    **_alike("pool2d pool3d", "X @ksize", **_WINDOW),
    **_alike(
        "max_pool2d_with_index max_pool3d_with_index",
        "X",
        "Out Mask",
        "kernel_size=ksize",
        **_WINDOW,
    ),
    **{
        f"{mode}_interp{suffix}": _resizing(mode, version)
        for mode in ("nearest", "linear", "bilinear", "trilinear", "bicubic")
        for version, suffix in ((1, ""), (2, "_v2"))
    },
    "pad": op("pad", "X @pad_value", pad_value=0.0),
    "pad2d": op(own.pad2d, "X Paddings|@paddings", mode="constant", pad_value=0.0),
    "pad3d": op("pad3d", "X Paddings|@paddings", "Out", "pad_value=value", value=0.0),
    **dict.fromkeys(
        ["batch_norm", "sync_batch_norm"],
        op(
            "batch_norm",
            "X Mean Variance Scale Bias",
            "Y",
            epsilon=1e-5,
            is_test=False,
            use_global_stats=False,
            trainable_statistics=False,
        ),
    ),
    **_alike("instance_norm group_norm", "X Scale Bias", "Y", epsilon=1e-5),
    "affine_channel": op("affine_channel", "X Scale Bias"),
    "lrn": op("lrn"),
    "layer_norm": op("layer_norm", "X Scale Bias", "Y", epsilon=1e-5, begin_norm_axis=1),
    **_alike("pixel_shuffle pixel_unshuffle channel_shuffle temporal_shift", data_format="NCHW"),
    "shuffle_channel": op("channel_shuffle", "X", "Out", "groups=group", data_format="NCHW"),
    **_alike("unfold fold", "X", "Y"),
    "affine_grid": op(
        "affine_grid", "Theta OutputShape|@output_shape", "Output", align_corners=True
    ),
    "grid_sampler": op(
        "grid_sample", "X Grid", "Output", mode="bilinear", padding_mode="zeros", align_corners=True
    ),
    # Sequences
    "lookup_table": op(own.without_last("embedding"), "Ids W", padding_idx=-1),
    "lookup_table_v2": op("embedding", "Ids W", padding_idx=-1),
    "one_hot": op(own.without_last("one_hot"), "X depth_tensor|@depth"),
    "one_hot_v2": op("one_hot", "X depth_tensor|@depth"),
    "sequence_mask": op("sequence_mask", "X MaxLenTensor|@maxlen", "Y", maxlen=-1),
    "label_smooth": op("label_smooth", "X PriorDist"),
    "softmax_with_cross_entropy": op(
        "cross_entropy_with_softmax", "Logits Label", "Softmax Loss", axis=-1, use_softmax=True
    ),
    "gather_tree": op("gather_tree", "Ids Parents"),
    "rnn": op(
        "rnn",
        "Input PreState* WeightList* SequenceLength DropoutState",
        "Out Reserve State*",
        dropout_prob=0.0,
        is_test=False,
    ),
    # Quantized models
    **_alike("quantize_linear dequantize_linear", "X Scale", "Y", round_type=0),
    **_alike("fake_quantize_dequantize_moving_average_abs_max", "X InScale", round_type=1),
    **_alike("fake_quantize_dequantize_abs_max moving_average_abs_max_scale", round_type=1),
    **_alike("fake_channel_wise_quantize_dequantize_abs_max", round_type=1, quant_axis=0),
    # Lists that a loop adds to
    "read_from_array": op("array_read", "X I"),
    "lod_array_length": op("array_length"),
    "tensor_array_to_tensor": op("array_to_tensor", "X", "Out OutIndex", axis=0, use_stack=False),
}

"""Reads those ops of a `.pdmodel` whose meaning differs from that of any op of PIR."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from oarlock._formats.files.pir import Type
from oarlock._formats.reading.op_readers import ROWS
from oarlock._formats.reading.program_builder import ProgramBuilder as Builder
from oarlock._formats.reading.program_builder import integers
from oarlock._formats.reading.rows import Attributes, Row
from oarlock._ops.arrays import TensorArray
from oarlock._static.graph import Node

# Before Paddle 2.6, a list of values was in the attribute that is named for its dtype.
_LISTS = ("values", "fp32_values", "fp64_values", "fp16_values", "int32_values", "int64_values")


def _values(at: Attributes) -> Sequence[Any]:
    return next((at[name] for name in (*_LISTS, "bool_values") if at.get(name)), ())


def _filling(at: Attributes) -> Any:
    """The text has all the digits, which a float32 attribute has not."""
    if not (text := at.get("str_value")):
        return at["value"]
    return int(text) if text.lstrip("-").isdigit() else float(text)


def fill(b: Builder, at: Attributes, y: Type, shape: Any, value: Node | None) -> Node:
    return b.full(integers(shape), b.number(value) if value else _filling(at), y.dtype)


def fill_like_batch(b: Builder, at: Attributes, y: Type, x: Node) -> Node:
    return ROWS["full_batch_size_like"](b, {**at, "value": _filling(at)}, y, x)


def listed(b: Builder, at: Attributes, y: Type) -> Node:
    return ROWS["assign_value"](b, {"values": _values(at)}, Type(y.dtype, at["shape"]))


def eye(b: Builder, at: Attributes, y: Type, rows: Any, columns: Any) -> Node:
    return ROWS["eye"](b, at, y, rows, rows if columns == -1 else columns)


def _from_axis(b: Builder, x: Node, axis: int, rank: int) -> Node:
    """`x`, ready to broadcast with its first axis at `axis`."""
    missing = rank - axis - len(x.shape)
    if missing < 0 and axis <= rank and set(x.shape[missing:]) == {1}:
        return b.call("squeeze", x=x, axis=list(range(missing, 0)))
    if missing < 0:
        raise ValueError(f"{list(x.shape)} does not fit among {rank} axes from axis {axis} on")
    return b.call("unsqueeze", x=x, axis=[-1] * missing) if missing and x.shape else x


def aligned(name: str) -> Row:
    """`axis` says where the operand with fewer axes starts among those of the other."""

    def read(b: Builder, at: Attributes, type: Type, x: Node, y: Node) -> Node:
        if (axis := at["axis"]) >= 0 and len(x.shape) > len(y.shape):
            y = _from_axis(b, y, axis, len(x.shape))
        elif axis >= 0 and len(x.shape) < len(y.shape):
            x = _from_axis(b, x, axis, len(y.shape))
        return ROWS[name](b, at, type, x, y)

    return read


def biased(name: str) -> Row:
    """For a convolution, which a pass of Paddle's may have given its bias."""

    def read(b: Builder, at: Attributes, type: Type, bias: Node | None, *operands: Any) -> Node:
        if at.get("fuse_activation") or at.get("fuse_residual_connection") or at.get("fuse_relu"):
            raise NotImplementedError("a convolution that was fused for oneDNN is not supported")
        y = ROWS[name](b, at, type, *operands)
        if bias is None:
            return y
        axis = -1 if at.get("data_format") in ("NHWC", "NDHWC") else 1
        return aligned("add")(b, {"axis": axis}, type, y, bias)

    return read


def scale(b: Builder, at: Attributes, y: Type, x: Node, factor: Any) -> Node:
    """A model's outputs each pass through a `scale` that changes nothing."""
    is_idle = b.number(factor) == 1 and not at["bias"]
    return x if is_idle else ROWS["scale"](b, at, y, x, factor)


def power(b: Builder, at: Attributes, y: Type, x: Node, exponent: Any) -> Node:
    if isinstance(exponent := b.number(exponent), Node):
        return b.call("pow", x=x, y=b.call("cast", x=exponent, dtype=x.dtype))
    return ROWS["pow"](b, {"y": exponent}, y, x)


def relu6(b: Builder, at: Attributes, y: Type, x: Node) -> Node:
    if at["threshold"] == 6:
        return b.call("relu6", x=x)
    return b.call("clip", x=x, min=0, max=at["threshold"])


def hard_swish(b: Builder, at: Attributes, y: Type, x: Node) -> Node:
    if (at["threshold"], at["scale"], at["offset"]) == (6, 6, 3):
        return b.call("hardswish", x=x)
    gate = relu6(b, at, y, b.call("add", x=x, y=at["offset"]))
    return b.call("divide", x=b.call("multiply", x=x, y=gate), y=at["scale"])


def swish(b: Builder, at: Attributes, y: Type, x: Node) -> Node:
    if at["beta"] == 1:
        return b.call("silu", x=x)
    return b.call("multiply", x=x, y=b.call("sigmoid", x=b.call("multiply", x=x, y=at["beta"])))


def matmul(b: Builder, at: Attributes, type: Type, x: Node, y: Node) -> Node:
    turned = {"transpose_x": at["transpose_X"], "transpose_y": at["transpose_Y"]}
    product = b.call("matmul", x=x, y=y, **turned)
    return product if at["alpha"] == 1 else b.call("multiply", x=product, y=at["alpha"])


def mul(b: Builder, at: Attributes, type: Type, x: Node, y: Node) -> Node:
    """Contracts the last axes of `x` with the first of `y`."""
    rows = b.call("flatten", x=x, start_axis=at["x_num_col_dims"], stop_axis=-1)
    columns, shape = y.shape[at["y_num_col_dims"] :], [0] * at["x_num_col_dims"]
    product = b.call("matmul", x=rows, y=flatten(b, {"axis": at["y_num_col_dims"]}, type, y))
    return product if len(columns) == 1 else b.call("reshape", x=product, shape=[*shape, *columns])


def flatten(b: Builder, at: Attributes, y: Type, x: Node) -> Node:
    """To a matrix, whose columns are the axes from `axis` on."""
    if (axis := at["axis"]) in (0, len(x.shape)):
        return b.call("reshape", x=x, shape=[-1, 1] if axis else [1, -1])
    x = b.call("flatten", x=x, start_axis=axis, stop_axis=-1)
    return b.call("flatten", x=x, start_axis=0, stop_axis=axis - 1)


def closeness(name: str) -> Row:
    """The tolerances are text, so that they keep their digits."""

    def read(b: Builder, at: Attributes, type: Type, x: Node, y: Node, *bounds: Any) -> Node:
        return ROWS[name](
            b, at, type, x, y, *(float(n) if isinstance(n, str) else n for n in bounds)
        )

    return read


def reduction(name: str) -> Row:
    def read(b: Builder, at: Attributes, y: Type, x: Node, axes: Any) -> Node:
        typed = {"dtype": y.dtype} if name == "sum" else {}
        axis = None if at["reduce_all"] or axes == () else integers(axes)
        return b.call(name, x=x, axis=axis, keepdim=at["keep_dim"], **typed)

    return read


def split(b: Builder, at: Attributes, ys: list[Type], x: Node, sections: Any, axis: Any) -> Any:
    return ROWS["split"](b, at, ys, x, *([sections] if sections else []), axis)


def slice(b: Builder, at: Attributes, y: Type, x: Any, starts: Any, ends: Any) -> Any:
    if not isinstance(x, TensorArray):
        return ROWS["slice"](b, at, y, x, starts, ends)
    if isinstance(y, Type):
        return ROWS["array_read"](b, at, y, x, *b.elements(starts))
    return ROWS["slice_array"](b, at, y, x, starts, ends)


def set_value(b: Builder, at: Attributes, y: Type, x: Node, value: Any, *bounds: Any) -> Node:
    if value is None:
        return ROWS["set_value"](b, {**at, "values": _values(at)}, y, x, *bounds)
    return ROWS["set_value_with_tensor"](b, at, y, x, value, *bounds)


def triangle(b: Builder, at: Attributes, y: Type, x: Node) -> Node:
    return ROWS["tril" if at["lower"] else "triu"](b, at, y, x)


def unique(b: Builder, at: Attributes, y: Type, x: Node) -> Any:
    if not at["is_sorted"]:
        raise NotImplementedError("the order of first appearance is not supported")
    return ROWS["unique"](b, at, y, x)


def resizing(version: int) -> Row:
    """The first version has one factor, and spaces the elements by the sizes that it leads to."""

    def read(b: Builder, at: Attributes, y: Type, x: Node, *targets: Any) -> Node:
        factors = at["scale"] if isinstance(at["scale"], tuple) else [at["scale"]]
        factors = [factor for factor in factors if factor > 0 and math.isfinite(factor)]
        scale = factors[0] if len(factors) == 1 else factors
        at = {**at, "scale": scale, "recompute": version == 1}
        return ROWS["nearest_interp"](b, at, y, x, *targets)

    return read


def pad2d(b: Builder, at: Attributes, y: Type, x: Node, amounts: Any) -> Node:
    """The amounts are for the top, the bottom, the left and the right."""
    if isinstance(amounts := integers(amounts), Node):
        amounts = b.call("roll", x=amounts, shifts=2)
    else:
        amounts = [*amounts[2:], *amounts[:2]]
    mode = {"edge": "replicate"}.get(at["mode"], at["mode"])
    settings = {"value": at["pad_value"] or None, "data_format": at.get("data_format", "NCHW")}
    return b.call("pad", x=x, pad=amounts, mode=mode, **settings)


def without_last(name: str) -> Row:
    """For an op whose indices have a last axis of size 1."""

    def read(b: Builder, at: Attributes, y: Type, indices: Node, other: Any) -> Node:
        return ROWS[name](b, at, y, b.call("saved_decrease", x=indices, axes=[-1]), other)

    return read


def detections_or_mark(b: Builder, at: Attributes, y: Type, *operands: Any) -> Node:
    """The first `multiclass_nms` has no counts, and gives `[[-1]]` if it finds nothing."""
    return b.call("saved_mark_empty", x=ROWS["multiclass_nms3"](b, at, y, *operands)[0])

"""Reads each of Paddle's ops as calls. `rows.py` says what a row is."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

import oarlock._formats.reading.callees  # noqa: F401
from oarlock._formats.counterparts import COUNTERPARTS, INTEGERS, Counterpart
from oarlock._formats.files.pir import Type
from oarlock._formats.reading import quotients
from oarlock._formats.reading.array_readers import ARRAY_ROWS
from oarlock._formats.reading.detection_readers import DETECTION_ROWS
from oarlock._formats.reading.fourier_readers import FOURIER_ROWS
from oarlock._formats.reading.image_readers import IMAGE_ROWS
from oarlock._formats.reading.index_readers import INDEX_ROWS
from oarlock._formats.reading.layer_readers import LAYER_ROWS
from oarlock._formats.reading.matrix_readers import MATRIX_ROWS
from oarlock._formats.reading.part_readers import PART_ROWS
from oarlock._formats.reading.program_builder import ProgramBuilder as Builder
from oarlock._formats.reading.program_builder import integers
from oarlock._formats.reading.quantized_readers import QUANTIZED_ROWS
from oarlock._formats.reading.rows import Attributes, Row
from oarlock._static.graph import Node
from oarlock.dialects.dtypes import DType, encode


def _counterpart(row: Counterpart) -> Row:
    """Older files have some lists of integers as attributes."""

    def read(b: Builder, at: Attributes, y: Type, *operands: Node) -> Node:
        lists = [name for name, kind in row.attributes.values() if kind == "integers"]
        given = [*operands, *(at[name] for name in lists[len(operands) - len(row.operands) :])]
        arguments: dict[str, Any] = dict(zip([*row.operands, *lists], given, strict=True))
        for attribute, (name, kind) in row.attributes.items():
            arguments[name] = integers(arguments[name]) if kind == "integers" else at[attribute]
        return b.call(row.function, **arguments)

    return read


def _plain(function: str, operands: str = "x", **attributes: str) -> Row:
    """`attributes` gives the attribute that each of the other arguments comes from."""
    table = {attribute: (name, "") for name, attribute in attributes.items()}
    return _counterpart(Counterpart(function, function, tuple(operands.split()), attributes=table))


def _supported(condition: object, what: str) -> None:
    if not condition:
        raise NotImplementedError(f"{what} is not supported")


def _array(b: Builder, values: Any, type: Type) -> Node:
    if len(values) != math.prod(type.shape):
        raise ValueError(f"{len(values)} values cannot fill {type}")
    if type.dtype is DType.INT64:
        values = [min(int(value), type.dtype.limits[1]) for value in values]
    if type.dtype.is_complex:
        array = np.array([complex(*x) if isinstance(x, tuple) else x for x in values])
    else:
        array = np.array(values, np.float64 if type.dtype.is_float else np.int64)
    return b.constant(encode(array, type.dtype).reshape(type.shape))


def _full_batch_size_like(b: Builder, at: Attributes, y: Type, x: Node) -> Node:
    shape, sizes = list(at["shape"]), b.call("shape", input=x)
    shape[at["output_dim_idx"]] = b.call("getitem", x=sizes, index=[at["input_dim_idx"]], steps=())
    return b.full(shape, at["value"], y.dtype)


def _full(b: Builder, at: Attributes, y: Type) -> Node:
    """What a loop has yet to define starts as a 0-d tensor that is declared with its later type."""
    shape = at["shape"] or [max(size, 0) for size in y.shape]
    return b.full(shape, at["value"], y.dtype)


def _arange(b: Builder, at: Attributes, y: Type, *bounds: Node) -> Node:
    start, end, step = map(b.number, bounds)
    if any(isinstance(bound, Node) for bound in (start, end, step)):
        return b.call("arange", start=start, end=end, step=step, dtype=y.dtype)
    count = max(math.ceil((end - start) / step), 0)
    return b.call("progression", start=start, step=step, count=[count], dtype=y.dtype)


def _count(b: Builder, node: Node) -> Any:
    """Paddle writes some counts in the dtype of the result."""
    number = b.number(node)
    return number if isinstance(number, Node) else int(number)


def _cast(b: Builder, at: Attributes, y: Type, x: Node) -> Node:
    whole = quotients.exact(b, x) if y.dtype in INTEGERS else None
    return b.call("cast", x=whole or x, dtype=y.dtype)


def _divide(b: Builder, at: Attributes, y: Type, first: Node, second: Node) -> Node:
    rounding = None if y.dtype.is_inexact else "trunc"
    return b.call("divide", x=first, y=second, rounding_mode=rounding)


def _power(b: Builder, at: Attributes, y: Type, x: Node, exponent: Node) -> Node:
    """A constant exponent lets small powers become products."""
    constant = b.number(exponent) if len(exponent.shape) <= len(x.shape) else exponent
    return b.call("pow", x=x, y=constant if x.dtype is exponent.dtype else exponent)


def _scale(b: Builder, at: Attributes, y: Type, x: Node, factor: Node) -> Node:
    after = at["bias_after_scale"]
    return b.call("scale", x=x, scale=b.number(factor), bias=at["bias"], bias_after_scale=after)


def _sum(b: Builder, at: Attributes, y: Type, x: Node, axis: Node) -> Node:
    return b.call("sum", x=x, axis=integers(axis), dtype=y.dtype, keepdim=at["keepdim"])


def _prod(b: Builder, at: Attributes, y: Type, x: Node, axis: Node) -> Node:
    axes = None if at["reduce_all"] else integers(axis)
    return b.call("prod", x=x, axis=axes, keepdim=at["keepdim"])


def _logsumexp(b: Builder, at: Attributes, y: Type, x: Node) -> Node:
    axes = None if at["reduce_all"] else at["axis"]
    return b.call("logsumexp", x=x, axis=axes, keepdim=at["keepdim"])


def _position(function: str) -> Row:
    def read(b: Builder, at: Attributes, y: Type, x: Node, axis: Node) -> Node:
        along = None if at["flatten"] else integers(axis)
        return b.call(function, x=x, axis=along, keepdim=at["keepdims"], dtype=y.dtype)

    return read


def _p_norm(b: Builder, at: Attributes, y: Type, x: Node) -> Node:
    axis = None if at["asvector"] else at["axis"]
    return b.call("vector_norm", x=x, p=at["porder"], axis=axis, keepdim=at["keepdim"])


def _frobenius_norm(b: Builder, at: Attributes, y: Type, x: Node, axis: Node) -> Node:
    axes = None if at["reduce_all"] else integers(axis)
    return b.call("vector_norm", x=x, p=2, axis=axes, keepdim=at["keep_dim"])


def _layer_norm(b: Builder, at: Attributes, y: Type, x: Node, weight: Any, bias: Any) -> Node:
    first = at["begin_norm_axis"]
    tail: Any = x.shape[first:]
    if -1 in tail:
        tail = b.call("getitem", x=b.call("shape", input=x), index=[(first, None)], steps=[None])
    factors = {"weight": weight, "bias": bias}
    return b.call("layer_norm", x=x, normalized_shape=tail, **factors, epsilon=at["epsilon"])


def _dropout(b: Builder, at: Attributes, y: Type, x: Node, seed: Any, rate: Any) -> Node:
    _supported(at["is_test"], "dropout in training mode")
    if at["mode"] == "upscale_in_train":
        return x
    if isinstance(rate := b.number(rate), Node):
        return b.call(
            "multiply", x=x, y=b.call("subtract", x=1, y=b.call("reshape", x=rate, shape=()))
        )
    return b.call("multiply", x=x, y=1 - rate)


def _mish(b: Builder, at: Attributes, y: Type, x: Node) -> Node:
    smooth = b.call("softplus", x=x, threshold=at["lambda"])
    return b.call("multiply", x=x, y=b.call("tanh", x=smooth))


def _closeness(function: str) -> Row:
    def read(b: Builder, at: Attributes, type: Type, x: Node, y: Node, *bounds: Node) -> Node:
        rtol, atol = map(b.number, bounds)
        return b.call(function, x=x, y=y, rtol=rtol, atol=atol, equal_nan=at["equal_nan"])

    return read


def _shift(left: bool) -> Row:
    def read(b: Builder, at: Attributes, type: Type, x: Node, y: Node) -> Node:
        _supported(at["is_arithmetic"], "a logical shift")
        return b.call("saved_shift", x=x, y=y, left=left)

    return read


def _stanh(b: Builder, at: Attributes, y: Type, x: Node) -> Node:
    inner = b.call("tanh", x=b.call("multiply", x=x, y=at["scale_a"]))
    return b.call("multiply", x=inner, y=at["scale_b"])


def _baddbmm(b: Builder, at: Attributes, type: Type, input: Node, x: Node, y: Node) -> Node:
    scaled = b.call("multiply", x=input, y=at["beta"])
    return b.call("add", x=scaled, y=b.call("bmm", x=x, y=y), alpha=at["alpha"])


def _norm(b: Builder, at: Attributes, y: Type, x: Node) -> Node:
    squares = b.call("sum", x=b.call("square", x=x), axis=at["axis"], keepdim=True)
    return b.call("divide", x=x, y=b.call("sqrt", x=b.call("add", x=squares, y=at["epsilon"])))


def _key(b: Builder, at: Attributes) -> Node:
    """A seed other than 0 gives the same draws on each run."""
    return b.constant(np.array([at["seed"], 0], np.int64)) if at["seed"] else b.random_key()


def _uniform(b: Builder, at: Attributes, y: Type, shape: Any, low: Node, high: Node) -> Node:
    key = _key(b, at)
    return b.call("uniform", key=key, shape=integers(shape), dtype=y.dtype, min=low, max=high)


def _gaussian(b: Builder, at: Attributes, y: Type, shape: Any) -> Node:
    key = _key(b, at)
    moments = {"mean": at["mean"], "std": at["std"]}
    return b.call("normal", key=key, shape=integers(shape), dtype=y.dtype, **moments)


def _randint(b: Builder, at: Attributes, y: Type, shape: Any) -> Node:
    bounds = {"low": at["low"], "high": at["high"]}
    return b.call("randint", key=b.random_key(), **bounds, shape=integers(shape), dtype=y.dtype)


ROWS: dict[str, Row] = {row.op: _counterpart(row) for row in COUNTERPARTS} | {
    **DETECTION_ROWS,
    **ARRAY_ROWS,
    **FOURIER_ROWS,
    **IMAGE_ROWS,
    **INDEX_ROWS,
    **LAYER_ROWS,
    **MATRIX_ROWS,
    **PART_ROWS,
    **QUANTIZED_ROWS,
    "0.combine": lambda b, at, y, *parts: list(parts),
    "0.slice": lambda b, at, y, parts: parts[at["index"]],
    "0.split": lambda b, at, y, parts: list(parts),
    # Constants and new tensors
    "full": _full,
    "full_int_array": lambda b, at, y: _array(b, at["value"], y),
    "assign_value": lambda b, at, y: _array(b, at["values"], y),
    "assign_value_": lambda b, at, y, overwritten: _array(b, at["values"], y),
    "full_with_tensor": lambda b, at, y, x, shape: b.full(integers(shape), b.number(x), y.dtype),
    "full_like": lambda b, at, y, x, n: b.call("full_like", x=x, fill_value=n, dtype=y.dtype),
    "full_batch_size_like": _full_batch_size_like,
    "empty": lambda b, at, y, shape: b.full(integers(shape), 0, y.dtype),
    "arange": _arange,
    "linspace": lambda b, at, y, start, stop, count: b.call(
        "linspace", start=start, stop=stop, num=integers(count), dtype=y.dtype
    ),
    "eye": lambda b, at, y, rows, columns: b.call(
        "eye", num_rows=_count(b, rows), num_columns=_count(b, columns), dtype=y.dtype
    ),
    "uniform": _uniform,
    "gaussian": _gaussian,
    "randint": _randint,
    # Element by element
    "cast": _cast,
    **dict.fromkeys(["share_data", "share_data_"], _plain("detach")),
    **dict.fromkeys(["memcpy", "memcpy_d2h", "memcpy_h2d", "print"], _plain("clone")),
    "divide": _divide,
    "pow": lambda b, at, y, x: b.call(
        "pow", x=x, y=at["y"] if y.dtype.is_inexact else int(at["y"])
    ),
    "elementwise_pow": _power,
    "scale": _scale,
    "increment": lambda b, at, y, x: b.call("add", x=x, y=b.full([], at["value"], y.dtype)),
    "assign_out_": lambda b, at, y, x, overwritten: b.call("clone", x=x),
    "clip": _plain("clip", "x min max"),
    "lerp": _plain("lerp", "x y weight"),
    "add_n": _plain("add_n", "inputs"),
    "where": _plain("where", "condition x y"),
    "masked_fill": _plain("masked_fill", "x mask value"),
    "isclose": _closeness("isclose"),
    "allclose": _closeness("allclose"),
    "bitwise_left_shift": _shift(left=True),
    "bitwise_right_shift": _shift(left=False),
    "swish": _plain("silu"),
    "mish": _mish,
    "stanh": _stanh,
    "swiglu": _plain("swiglu", "x y"),
    "logit": lambda b, at, y, x: b.call("logit", x=x, eps=at["eps"] or None),
    "thresholded_relu": lambda b, at, y, x: b.call(
        "thresholded_relu", x=x, threshold=at["threshold"], value=at.get("value", 0.0)
    ),
    "dropout": _dropout,
    "baddbmm": _baddbmm,
    # Reductions and norms
    "norm": _norm,
    "sum": _sum,
    "prod": _prod,
    "argmax": _position("argmax"),
    "argmin": _position("argmin"),
    "logsumexp": _logsumexp,
    "p_norm": _p_norm,
    "frobenius_norm": _frobenius_norm,
    "layer_norm": _layer_norm,
}

# The operand that an op overwrites with its result. Any op has such a form, which ends in `_`.
OVERWRITTEN = {f"{name}_": 0 for name in ROWS if f"{name}_" not in ROWS}
ROWS |= {name: ROWS[name[:-1]] for name in OVERWRITTEN}
OVERWRITTEN |= {"assign_value_": 0, "assign_out_": 1, "where_": 1}

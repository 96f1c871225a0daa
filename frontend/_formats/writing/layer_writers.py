"""Writes embeddings, labels, dropout, PReLU, attention and recurrent layers as Paddle's own ops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock._formats.counterparts import FLOATS, INTEGERS
from oarlock._formats.files.pir import Attribute, Type
from oarlock._formats.writing.calls import alike, need, write_as, writes
from oarlock._formats.writing.emitter import Emitted, Emitter
from oarlock._ops.sliding import is_channels_last
from oarlock.dialects.dtypes import DType


@writes("embedding")
def _embedding(
    out: Emitter, y: Type, x: Emitted, weight: Emitted, padding_idx: int | None, sparse: bool,
    scale_grad_by_freq: bool,
) -> Emitted:  # fmt: skip
    need(weight.dtype in FLOATS and weight.shape[0] > 0)
    padding = Attribute("i64", -1 if padding_idx is None else padding_idx % weight.shape[0])
    operands = [out.cast(x, DType.INT64), weight]
    return out.emit("embedding", operands, y, padding_idx=padding, sparse=False)


@writes("gather_tree")
def _gather_tree(out: Emitter, y: Type, ids: Emitted, parents: Emitted) -> Emitted:
    need(ids.dtype is parents.dtype is DType.INT64)
    return out.emit("gather_tree", [ids, parents], y)


@writes("one_hot")
def _one_hot(out: Emitter, y: Type, x: Emitted, num_classes: Any) -> Emitted:
    need(x.dtype in INTEGERS and y.dtype is DType.FLOAT32 and y.shape[-1] > 0)
    return out.emit("one_hot", [x, out.number(y.shape[-1], DType.INT32, (1,))], y)


@writes("bilinear")
def _bilinear(out: Emitter, y: Type, x1: Emitted, x2: Emitted, weight: Any, bias: Any) -> Emitted:
    alike(out, FLOATS, x1, x2, weight, bias or weight)
    return out.emit("bilinear", [x1, x2, weight, bias and out.reshape(bias, [1, -1])], y)


@writes("dropout_downscale")
def _dropout_downscale(out: Emitter, y: Type, x: Emitted, p: Any) -> Emitted:
    need(x.dtype is DType.FLOAT32 and not isinstance(p, Emitted))
    operands, types = [x, None, out.number(p, x.dtype, (1,))], [y, Type(DType.UINT8, y.shape)]
    settings = {"is_test": True, "mode": "downgrade_in_infer", "seed": 0, "fix_seed": False}
    return out.emit_several("dropout", operands, types, **settings)[0]


@writes("prelu")
def _prelu(out: Emitter, y: Type, x: Emitted, weight: Emitted, data_format: str) -> Emitted:
    need(len(weight.shape) == 1 and weight.shape != (-1,))
    settings = {"data_format": "NHWC" if is_channels_last(data_format) else "NCHW"}
    settings["mode"] = "all" if weight.shape == (1,) else "channel"
    return out.emit("prelu", alike(out, FLOATS, x, weight), y, **settings)


def _swap_heads(out: Emitter, x: Emitted) -> Emitted:
    need(len(x.shape) == 4 and x.dtype in FLOATS)
    return write_as(out, "transpose", x=x, perm=(0, 2, 1, 3))


@writes("attention_weights")
def _attention_weights(
    out: Emitter, y: Type, query: Emitted, key: Emitted, mask: Emitted | None, hidden: float,
    scale: float | None,
) -> Emitted:  # fmt: skip
    need(query.shape[2:] == key.shape[2:] and min(key.shape[-2:]) > 0)
    query, key = (_swap_heads(out, x) for x in (query, key))
    scores = write_as(out, "matmul", x=query, y=key, transpose_y=True)
    scores = write_as(
        out, "multiply", x=scores, y=key.shape[-1] ** -0.5 if scale is None else scale
    )
    if mask is not None and not mask.dtype.is_float:
        amounts = out.array(np.array([hidden, 0], y.dtype.storage))
        index = out.cast(out.cast(mask, DType.BOOL), DType.INT64)
        mask = write_as(
            out, "gather_nd", x=amounts, index=write_as(out, "unsqueeze", x=index, axis=-1)
        )
    if mask is not None:
        scores = write_as(out, "add", x=scores, y=out.cast(mask, y.dtype))
    return write_as(out, "softmax", x=scores)


@writes("attend")
def _attend(out: Emitter, y: Type, weights: Emitted, value: Emitted) -> Emitted:
    need(weights.shape[-3] == value.shape[-2] > 0)
    return _swap_heads(out, write_as(out, "matmul", x=weights, y=_swap_heads(out, value)))


@writes("attention")
def _attention(
    out: Emitter, y: Type, query: Emitted, key: Emitted, value: Emitted, mask: Emitted | None,
    hidden: float, scale: float | None,
) -> Emitted:  # fmt: skip
    given = {"query": query, "key": key, "mask": mask, "hidden": hidden, "scale": scale}
    return _attend(out, y, write_as(out, "attention_weights", **given), value)


def _swapped(out: Emitter, x: Emitted) -> Emitted:
    type = Type(x.dtype, (x.shape[1], x.shape[0], x.shape[2]))
    return out.emit("transpose", [x], type, perm=(1, 0, 2))


@writes("rnn")
def _rnn(
    out: Emitter, types: Sequence[Type], x: Emitted, states: Sequence[Emitted],
    weights: Sequence[Emitted], lengths: Emitted | None, mode: str, backwards: Any,
    time_major: bool, blank: bool,
) -> list[Emitted]:  # fmt: skip
    """Paddle's op has no projection, always has a forward run, and blanks the padding."""
    count, dtype = len(backwards), types[0].dtype.computed_as
    need(len(weights) == 4 * count and not backwards[0] and (blank or lengths is None))
    (_, features), (_, hidden) = weights[0].shape, weights[1].shape
    x = out.cast(x if time_major else _swapped(out, x), dtype)
    shape = [count, out.element(out.shape(x), 1), hidden]
    zeros = [out.expand(out.number(0, dtype), shape)] * (len(types) - 1)
    first = [out.cast(state, dtype) for state in states] or zeros
    # The matrices of both directions come before the biases.
    ordered = [
        out.cast(w, dtype) for _, w in sorted(enumerate(weights), key=lambda k: k[0] % 4 > 1)
    ]
    lengths = lengths and out.cast(lengths, DType.INT32)
    noise = out.number(0, DType.UINT8, (1,))  # the state of a dropout, which there is not
    outputs, lasts = Type(dtype, (*x.shape[:2], count * hidden)), [x.type for x in first]
    ids = out.ids(
        "rnn", [x, first, ordered, lengths, noise], [outputs, noise.type, lasts, noise.type],
        dropout_prob=Attribute("f32", 0.0), is_bidirec=count == 2, input_size=features,
        hidden_size=hidden, num_layers=1, mode=mode, seed=0, is_test=True,
    )  # fmt: skip
    y = Emitted(ids[0], *outputs)
    last = out.emit_several("0.split", [ids[2]], lasts)
    results = [y if time_major else _swapped(out, y), *last]
    return [out.cast(result, types[0].dtype) for result in results]

"""Writes embeddings and recurrent layers as Paddle's own ops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock._formats.call_writers import _need, _row
from oarlock._formats.counterparts import FLOATS
from oarlock._formats.emitter import Emitted, Emitter
from oarlock._formats.pir import Attribute, Type
from oarlock.dialects.dtypes import DType


@_row("embedding")
def _embedding(
    out: Emitter, y: Type, x: Emitted, weight: Emitted, padding_idx: int | None, sparse: bool,
    scale_grad_by_freq: bool,
) -> Emitted:  # fmt: skip
    _need(weight.dtype in FLOATS and weight.shape[0] > 0)
    padding = Attribute("i64", -1 if padding_idx is None else padding_idx % weight.shape[0])
    operands = [out.cast(x, DType.INT64), weight]
    return out.emit("embedding", operands, y, padding_idx=padding, sparse=False)


@_row("gather_tree")
def _gather_tree(out: Emitter, y: Type, ids: Emitted, parents: Emitted) -> Emitted:
    _need(ids.dtype is parents.dtype is DType.INT64)
    return out.emit("gather_tree", [ids, parents], y)


def _swapped(out: Emitter, x: Emitted) -> Emitted:
    type = Type(x.dtype, (x.shape[1], x.shape[0], x.shape[2]))
    return out.emit("transpose", [x], type, perm=(1, 0, 2))


@_row("rnn")
def _rnn(
    out: Emitter, types: Sequence[Type], x: Emitted, states: Sequence[Emitted],
    weights: Sequence[Emitted], lengths: Emitted | None, mode: str, backwards: Any,
    time_major: bool, blank: bool,
) -> list[Emitted]:  # fmt: skip
    """Paddle's op has no projection, always has a forward run, and blanks the padding."""
    count, dtype = len(backwards), types[0].dtype.computed_as
    _need(len(weights) == 4 * count and not backwards[0] and (blank or lengths is None))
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
    parts = zip(out.ids("0.split", [ids[2]], lasts), lasts, strict=True)
    results = [y if time_major else _swapped(out, y), *(Emitted(id, *type) for id, type in parts)]
    return [out.cast(result, types[0].dtype) for result in results]

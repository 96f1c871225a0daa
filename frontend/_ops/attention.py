"""Scaled dot-product attention, over tensors of shape [..., position, head, feature]."""

from __future__ import annotations

from typing import Any

from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._core.state import process
from oarlock._ops.activations import softmax
from oarlock._ops.dropout import _dropout, check_rate, dropout
from oarlock._ops.kinds import Scalar, Tensor, prim
from oarlock._ops.products import matmul
from oarlock._ops.promotion import float_only
from oarlock._ops.random import draw_key
from oarlock._ops.shapes import broadcastable
from oarlock.dialects import guards
from oarlock.dialects.sizes import Dim


def swap_heads(x: Tensor) -> Tensor:
    if x.ndim < 3:
        raise ValueError("needs axes for the position, the head and the feature")
    return x.transpose([*range(x.ndim - 3), x.ndim - 2, x.ndim - 3, x.ndim - 1])


def for_heads(x: Tensor, heads: Dim) -> Tensor:
    """Keys or values with their heads first, each repeated for its group of query heads."""
    *batch, own, length, width = (x := swap_heads(x)).shape
    if guards.equal(own, heads):
        return x
    guards.require_at_least(own, 1, "the keys have no heads")
    complaint = "the query's heads must be a multiple of those of the key and the value"
    guards.require_equal(heads // own * own, heads, complaint)
    grouped = x.reshape([*batch, own, 1, length, width])
    return grouped.broadcast([*batch, own, heads // own, length, width]).reshape(
        [*batch, heads, length, width]
    )


@operation()
@float_only
def attention_weights(
    query: Tensor,
    key: Tensor,
    mask: Tensor | None = None,
    hidden: float = float("-inf"),
    is_causal: bool = False,
    scale: float | None = None,
) -> Tensor:
    """Of shape [..., head, query, key]. A mask of floats is added; any other adds `hidden` at 0."""
    query = swap_heads(query)
    scores = matmul(query, for_heads(key, query.shape[-3]), transpose_y=True)
    if scale is None:
        scores = scores * (1 / prim.sqrt(prim.full((), query.shape[-1], scores.dtype)))
    else:
        scores = scores * scale
    if mask is not None:
        scores, mask = broadcastable(scores, mask)
        if mask.dtype.is_float:
            scores = scores + mask.cast(scores.dtype)
        else:
            scores = prim.where(mask.ne(0), scores, scores + hidden)
    if is_causal:
        asking, asked = (prim.iota(scores.shape, scores.ndim - k) for k in (2, 1))
        scores = prim.where(asked > asking, float("-inf"), scores)
    return softmax(scores)


@operation()
def attend(weights: Tensor, value: Tensor) -> Tensor:
    """The weighted sums of the values, laid out as the queries were."""
    return swap_heads(matmul(weights, for_heads(value, weights.shape[-3])))


@operation()
def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    draw: Tensor | None = None,
    p: Scalar = 0.0,
    hidden: float = float("-inf"),
    is_causal: bool = False,
    scale: float | None = None,
) -> Tensor:
    weights = attention_weights(query, key, mask, hidden, is_causal, scale)
    return attend(weights if draw is None else _dropout(weights, draw, p, None, True), value)


def attention(query: Any, key: Any, value: Any, mask: Any, p: Any, name: Any, **how: Any) -> Any:
    """Fusion keeps the weights from ever existing whole, so in dygraph mode this is one call."""
    if process.dynamic:
        check_rate("dropout", p)
        return _attention(query, key, value, mask, draw_key() if p else None, p, **how, name=name)
    weights = attention_weights(query, key, mask, **how)
    return attend(dropout(weights, p) if p else weights, value, name)


def scaled_dot_product_attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    training: bool = True,
    backend: str | None = None,
    scale: float | None = None,
    enable_gqa: bool = True,
    name: str | None = None,
) -> Any:
    """`softmax(scale * query @ key.T + mask) @ value` for each head. `backend` is only a hint."""
    rate = dropout_p if training else 0.0
    y = attention(query, key, value, attn_mask, rate, name, is_causal=is_causal, scale=scale)
    if not enable_gqa and len({query.shape[-2], key.shape[-2]} - {-1}) > 1:
        text = f"has {query.shape[-2]} query heads and {key.shape[-2]} key heads, but no enable_gqa"
        raise error(ValueError, "scaled_dot_product_attention", text)
    return y

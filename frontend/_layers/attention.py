"""Attention with several heads (Vaswani and others, 2017)."""

from __future__ import annotations

from typing import Any, NamedTuple

from oarlock._core.lines import error
from oarlock._layers.common import Linear
from oarlock._layers.layer import Layer
from oarlock._ops.attention import attend, attention, attention_weights
from oarlock._ops.creation import zeros
from oarlock._ops.dropout import dropout
from oarlock._ops.joining import concat
from oarlock._ops.reshaping import size_of

_SWAP_HEADS = [0, 2, 1, 3]


class MultiHeadAttention(Layer):
    """Takes tensors of shape [batch, position, feature]."""

    class Cache(NamedTuple):
        """Keys and values as [batch, head, position, feature]. Each call adds its own."""

        k: Any
        v: Any

    class StaticCache(NamedTuple):
        """Keys and values that stand in for those of every call."""

        k: Any
        v: Any

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        kdim: int | None = None,
        vdim: int | None = None,
        need_weights: bool = False,
        weight_attr: Any = None,
        bias_attr: Any = None,
    ) -> None:
        super().__init__()
        if min(embed_dim, num_heads) <= 0 or embed_dim % num_heads:
            text = f"cannot share {embed_dim} features evenly among {num_heads} heads"
            raise error(AssertionError, "MultiHeadAttention", text)
        self.embed_dim, self.kdim, self.vdim = embed_dim, kdim or embed_dim, vdim or embed_dim
        self.num_heads, self.head_dim = num_heads, embed_dim // num_heads
        self.dropout, self.need_weights = dropout, need_weights
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (
            Linear(width, embed_dim, weight_attr, bias_attr)
            for width in (embed_dim, self.kdim, self.vdim, embed_dim)
        )

    def _heads(self, x: Any) -> Any:
        if x.ndim != 3:
            text = f"expected [batch, position, feature], but an input has {x.ndim} axes"
            raise error(ValueError, "MultiHeadAttention", text)
        return x.reshape([0, 0, self.num_heads, self.head_dim])

    def compute_kv(self, key: Any, value: Any) -> tuple[Any, Any]:
        """The projected keys and values, as a cache holds them."""
        k, v = self._heads(self.k_proj(key)), self._heads(self.v_proj(value))
        return k.transpose(_SWAP_HEADS), v.transpose(_SWAP_HEADS)

    def gen_cache(self, key: Any, value: Any = None, type: Any = Cache) -> Any:
        """A `StaticCache` of the projections, or a `Cache` of the pair: empty for a key alone."""
        if type is self.StaticCache:
            return self.StaticCache(*self.compute_kv(key, key if value is None else value))
        if value is not None:
            return self.Cache(key, value)
        batch = size_of(key, 0)
        empty = zeros([batch, self.num_heads, 0, self.head_dim], key.dtype)
        return self.Cache(empty, empty)

    def forward(
        self,
        query: Any,
        key: Any = None,
        value: Any = None,
        attn_mask: Any = None,
        cache: Any = None,
    ) -> Any:
        """Gives the output, then the weights if they are needed, then the cache if one came."""
        key, value = (query if x is None else x for x in (key, value))
        q = self._heads(self.q_proj(query))
        if cache is None:
            k, v = self._heads(self.k_proj(key)), self._heads(self.v_proj(value))
        else:
            if not isinstance(cache, self.StaticCache):
                pairs = zip(cache, self.compute_kv(key, value), strict=True)
                cache = self.Cache(*(concat(pair, 2) for pair in pairs))
            k, v = (x.transpose(_SWAP_HEADS) for x in cache)
        # A finite penalty lets a row that hides every key attend evenly, as in Paddle.
        rate, extras = self.dropout if self.training else 0.0, [cache] * (cache is not None)
        if self.need_weights:
            weights = dropout(attention_weights(q, k, attn_mask, hidden=-1e9), rate)
            mixed, extras = attend(weights, v), [weights, *extras]
        else:
            mixed = attention(q, k, v, attn_mask, rate, None, hidden=-1e9)
        output = self.out_proj(mixed.reshape([0, 0, self.embed_dim]))
        return (output, *extras) if extras else output

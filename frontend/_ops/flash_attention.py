"""Paddle's flash attention functions.

Paddle has these only as GPU kernels for half types. Here they take any float, on any device.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock._core.lines import error
from oarlock._ops.attention import attend, attention
from oarlock._ops.dropout import dropout as drop
from oarlock._ops.masked_attention import EVERYTHING, masked_weights
from oarlock._ops.packed_sequences import packed, unpacked


def _refuse(callee: str, **options: Any) -> None:
    for name, value in options.items():
        if value is not None and value is not False and not (isinstance(value, str) and not value):
            raise error(NotImplementedError, callee, f"{name} is not supported")


def _split(qkv: Any, rank: int, callee: str) -> tuple[Any, Any, Any]:
    """The third axis from the end has the groups of queries, then the keys and the values."""
    if qkv.ndim != rank or 0 <= qkv.shape[-3] < 3:
        text = f"qkv must have {rank} axes that end in [3 or more, head, feature], not {qkv.shape}"
        raise error(ValueError, callee, text)
    return qkv[..., :-2, :, :].flatten(-3, -2), qkv[..., -2, :, :], qkv[..., -1, :, :]


def flash_attention(
    query: Any,
    key: Any,
    value: Any,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    *,
    fixed_seed_offset: Any = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
    softmax_scale: float | None = None,
) -> tuple[Any, Any]:
    """Attention of [batch, position, head, feature], and the weights or None."""
    _refuse("flash_attention", fixed_seed_offset=fixed_seed_offset, rng_name=rng_name)
    rate = dropout if training else 0.0
    if not (causal or return_softmax):
        return attention(query, key, value, None, rate, name, scale=softmax_scale), None
    weights = drop(masked_weights(query, key, softmax_scale, causal)[0], rate)
    return attend(weights, value, name), weights if return_softmax else None


def flash_attn_qkvpacked(
    qkv: Any,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    *,
    fixed_seed_offset: Any = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
) -> tuple[Any, Any]:
    """Self-attention of [batch, position, groups + 2, head, feature], and the weights or None."""
    _refuse("flash_attn_qkvpacked", fixed_seed_offset=fixed_seed_offset, rng_name=rng_name)
    parts = _split(qkv, 5, "flash_attn_qkvpacked")
    return flash_attention(*parts, dropout, causal, return_softmax, training=training, name=name)


def _within_sequences(
    parts: Sequence[Any], queries: Any, keys: Any, scale: float, causal: bool, rate: float
) -> tuple[Any, Any]:
    """As a batch, with the weights. `queries` and `keys` are arguments of `unpacked`."""
    query, asking = unpacked(parts[0], *queries)
    (key, asked), (value, _) = (unpacked(x, *keys) for x in parts[1:])
    weights = drop(masked_weights(query, key, scale, causal, asking=asking, asked=asked)[0], rate)
    return attend(weights, value), weights


def flash_attn_unpadded(
    query: Any,
    key: Any,
    value: Any,
    cu_seqlens_q: Any,
    cu_seqlens_k: Any,
    max_seqlen_q: int,
    max_seqlen_k: int,
    scale: float,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    fixed_seed_offset: Any = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
) -> tuple[Any, Any]:
    """`flash_attention` within sequences that lie end to end."""
    _refuse("flash_attn_unpadded", fixed_seed_offset=fixed_seed_offset, rng_name=rng_name)
    sides = (cu_seqlens_q, max_seqlen_q, False), (cu_seqlens_k, max_seqlen_k, False)
    y, weights = _within_sequences((query, key, value), *sides, scale, causal, dropout * training)
    return packed(y, cu_seqlens_q, query, name), weights if return_softmax else None


def flash_attn_varlen_qkvpacked(
    qkv: Any,
    cu_seqlens_q: Any,
    cu_seqlens_k: Any,
    max_seqlen_q: int,
    max_seqlen_k: int,
    scale: float,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    fixed_seed_offset: Any = None,
    rng_name: str = "",
    varlen_padded: bool = True,
    training: bool = True,
    name: str | None = None,
) -> tuple[Any, Any]:
    """Self-attention within sequences that lie end to end, in `max_seqlen` rows each if padded."""
    _refuse("flash_attn_varlen_qkvpacked", fixed_seed_offset=fixed_seed_offset, rng_name=rng_name)
    parts = _split(qkv, 4, "flash_attn_varlen_qkvpacked")
    sides = (cu_seqlens_q, max_seqlen_q, varlen_padded), (cu_seqlens_k, max_seqlen_k, varlen_padded)
    y, weights = _within_sequences(parts, *sides, scale, causal, dropout * training)
    y = y.flatten(0, 1) if varlen_padded else packed(y, cu_seqlens_q, qkv)
    return y, weights if return_softmax else None


def flash_attention_v3_varlen(
    query: Any,
    key: Any,
    value: Any,
    cu_seqlens_q: Any,
    cu_seqlens_k: Any,
    max_seqlen_q: int,
    max_seqlen_k: int,
    seqused_q: Any = None,
    seqused_k: Any = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    qv: Any = None,
    q_descale: Any = None,
    k_descale: Any = None,
    v_descale: Any = None,
    window_size: Any = EVERYTHING,
    softcap: float = 0.0,
    num_splits: int = 1,
    pack_gqa: bool | None = None,
    sm_margin: int = 0,
) -> tuple[Any, Any]:
    """Attention within sequences that lie end to end, and the [head, row] logarithms of the totals.

    The last three arguments are only hints.
    """
    scales = {"q_descale": q_descale, "k_descale": k_descale, "v_descale": v_descale}
    _refuse("flash_attention_v3_varlen", qv=qv, **scales)
    queries, asking = unpacked(query, cu_seqlens_q, max_seqlen_q, False)
    (keys, asked), (values, _) = (
        unpacked(x, cu_seqlens_k, max_seqlen_k, False) for x in (key, value)
    )
    asking, asked = (
        own if used is None else own.minimum(used.cast(own.dtype))
        for own, used in ((asking, seqused_q), (asked, seqused_k))
    )
    weights, totals = masked_weights(
        queries, keys, softmax_scale, causal, window_size, asking=asking, asked=asked, cap=softcap
    )
    totals = packed(totals.transpose([0, 2, 1]), cu_seqlens_q, query).t()
    return packed(attend(weights, values), cu_seqlens_q, query), totals


def flashmask_attention(
    query: Any,
    key: Any,
    value: Any,
    startend_row_indices: Any = None,
    *,
    dropout: float = 0.0,
    causal: bool = False,
    window_size: Any = None,
    return_softmax_lse: bool = False,
    return_seed_offset: bool = False,
    fixed_seed_offset: Any = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
    softmax_scale: float | None = None,
    block_mask: Any = None,
) -> Any:
    """Attention in which each key is hidden from ranges of rows (Wang and others, 2024)."""
    seeds = {"return_seed_offset": return_seed_offset, "fixed_seed_offset": fixed_seed_offset}
    _refuse("flashmask_attention", rng_name=rng_name, **seeds)
    window = (window_size,) * 2 if isinstance(window_size, int) else window_size or EVERYTHING
    weights, totals = masked_weights(
        query, key, softmax_scale, causal, window, startend_row_indices, block_mask
    )
    y = attend(drop(weights, dropout, training=training), value, name)
    return [y, totals] if return_softmax_lse else y

"""Attention to a part of the keys: by ranges of rows, or in packed sequences.

Paddle has these only as GPU kernels for half types. Here they take any float, on any device.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._ops.activations import softmax
from oarlock._ops.arithmetic import checked
from oarlock._ops.attention import _for_heads, _swap_heads, attend, attention
from oarlock._ops.dropout import dropout as drop
from oarlock._ops.gathering import as_indices, positions, select
from oarlock._ops.kinds import Sizes, Tensor, prim
from oarlock._ops.products import matmul
from oarlock._ops.promotion import require_float, require_same_dtype
from oarlock._ops.reductions import logsumexp
from oarlock._ops.shapes import conformed, integer, stretched
from oarlock.dialects import guards
from oarlock.dialects.dtypes import DType

_EVERYTHING = -1, -1
_BLOCK = 128


def _hidden_by_rows(ranges: Tensor, row: Tensor, causal: bool) -> Tensor:
    """`ranges` is [batch, head, key, bound]: where each key's hidden rows begin and end."""
    if ranges.ndim != 4:
        raise ValueError("startend_row_indices must have four axes")
    other = 1 if causal else 4
    count = 2 if guards.equal(ranges.shape[3], 2) else other
    complaint = f"startend_row_indices needs 2 bounds or {other} with causal={causal}"
    ranges = conformed(ranges, [*ranges.shape[:3], count], complaint)
    ranges = _for_heads(as_indices(ranges).transpose([0, 2, 1, 3]), row.shape[1])
    bounds = [
        stretched(prim.swap_last(prim.narrow(ranges, 3, k, 1)), row.shape) for k in range(count)
    ]
    if count == 1 or (count == 2 and not causal):
        return row >= bounds[0] if causal else (row >= bounds[0]) | (row < bounds[1])
    hidden = (row >= bounds[0]) & (row < bounds[1])
    return hidden if causal else hidden | ((row >= bounds[2]) & (row < bounds[3]))


@operation(returns=tuple)
def _masked_weights(
    query: Tensor,
    key: Tensor,
    scale: float | None,
    causal: bool,
    window: Any = _EVERYTHING,
    ranges: Tensor | None = None,
    blocks: Tensor | None = None,
    asking: Tensor | None = None,
    asked: Tensor | None = None,
    cap: float = 0.0,
) -> tuple[Tensor, Tensor]:
    """The weights, which are zero in a row with no key, and the logarithm of each row's total.

    `asking` and `asked` count the real queries and keys. The last of each are level.
    """
    require_same_dtype(require_float(query), key)
    if query.ndim != 4 or key.ndim != 4:
        raise ValueError("takes tensors of shape [batch, position, head, feature]")
    wide = query.dtype.computed_as
    queries = _swap_heads(query.cast(wide))
    scores = matmul(queries, _for_heads(key.cast(wide), queries.shape[1]), transpose_y=True)
    scores *= 1 / prim.sqrt(prim.full((), query.shape[3], wide)) if scale is None else scale
    scores = prim.tanh(scores / cap) * cap if cap else scores
    row, column = (prim.iota(scores.shape, axis) for axis in (2, 3))
    rows, columns = (
        row.like(size) if x is None else as_indices(x).reshape([scores.shape[0], 1, 1, 1])
        for x, size in zip((asking, asked), scores.shape[2:], strict=True)
    )
    hidden, ahead = (row >= rows) | (column >= columns), column - columns - (row - rows)
    before, after = window[0], 0 if causal else window[1]
    hidden = hidden if before < 0 else hidden | (ahead < -before)
    hidden = hidden if after < 0 else hidden | (ahead > after)
    hidden = hidden if ranges is None else hidden | _hidden_by_rows(ranges, row, causal)
    if blocks is not None:
        counts = [(size + _BLOCK - 1) // _BLOCK for size in scores.shape[2:]]
        blocks = conformed(blocks, [*blocks.shape[:2], *counts], f"needs {counts} blocks")
        for axis in (2, 3):
            blocks = select(blocks, prim.iota([scores.shape[axis]], 0) // _BLOCK, axis)
        blocks = _for_heads(_swap_heads(blocks), scores.shape[1])
        hidden |= stretched(blocks, scores.shape).eq(0)
    is_empty = hidden.cast(DType.INT32).reduce("min", [3]) > 0
    scores = prim.where(hidden, prim.where(is_empty, scores.like(0), float("-inf")), scores)
    totals = prim.where(is_empty, float("inf"), logsumexp(scores, 3, True))
    weights = prim.where(is_empty, 0, softmax(scores))
    return weights.cast(query.dtype), totals.reshape(scores.shape[:3])


def _starts(bounds: Tensor) -> tuple[Tensor, Tensor]:
    """Where each sequence starts, and its length."""
    if bounds.ndim != 1:
        raise ValueError("the cumulative lengths must be a vector")
    guards.require_at_least(bounds.shape[0], 2, "the cumulative lengths must have two or more")
    starts, ends = (prim.narrow(as_indices(bounds), 0, k, bounds.shape[0] - 1) for k in (0, 1))
    return starts, ends - starts


@operation(returns=tuple)
def _unpacked(x: Tensor, bounds: Tensor, longest: Sizes, padded: bool) -> tuple[Tensor, Tensor]:
    """The sequences as a batch with zeros past their ends, and their lengths."""
    (starts, lengths), longest = _starts(bounds), integer(longest, "max_seqlen")
    fits = (lengths >= 0) & (lengths <= longest)
    lengths = checked(lengths, fits, ValueError, "{value} is no length up to {limit}", longest)
    batch = lengths.shape[0]
    place = prim.iota([batch, longest], 1)
    starts = prim.iota([batch], 0) * longest if padded else starts
    real = place < lengths.reshape([batch, 1])
    rows = prim.where(real, starts.reshape([batch, 1]) + place, 0)
    picked = select(x, positions(rows, x.shape[0], ValueError, negative=False), 0)
    return prim.where(real.reshape([batch, longest, *[1] * (x.ndim - 1)]), picked, 0), lengths


@operation()
def _packed(x: Tensor, bounds: Tensor, model: Tensor) -> Tensor:
    """The sequences of a batch end to end, and then zeros, in as many rows as `model` has."""
    (starts, lengths), (batch, longest, *rest) = _starts(bounds), x.shape
    row = prim.iota(model.shape[:1], 0)
    owner = prim.search(starts + lengths, row, right=True).minimum(batch - 1)
    place = row - select(starts, owner, 0)
    real = (place >= 0) & (place < select(lengths, owner, 0))
    rows = prim.where(real, owner * longest + place.minimum(longest - 1), 0)
    picked = select(x.reshape([batch * longest, *rest]), rows, 0)
    return prim.where(real.reshape([*row.shape, *[1] * len(rest)]), picked, 0)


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
    weights = drop(_masked_weights(query, key, softmax_scale, causal)[0], rate)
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
    """As a batch, with the weights. `queries` and `keys` are arguments of `_unpacked`."""
    query, asking = _unpacked(parts[0], *queries)
    (key, asked), (value, _) = (_unpacked(x, *keys) for x in parts[1:])
    weights = drop(_masked_weights(query, key, scale, causal, asking=asking, asked=asked)[0], rate)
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
    return _packed(y, cu_seqlens_q, query, name), weights if return_softmax else None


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
    y = y.flatten(0, 1) if varlen_padded else _packed(y, cu_seqlens_q, qkv)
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
    window_size: Any = _EVERYTHING,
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
    queries, asking = _unpacked(query, cu_seqlens_q, max_seqlen_q, False)
    (keys, asked), (values, _) = (
        _unpacked(x, cu_seqlens_k, max_seqlen_k, False) for x in (key, value)
    )
    asking, asked = (
        own if used is None else own.minimum(used.cast(own.dtype))
        for own, used in ((asking, seqused_q), (asked, seqused_k))
    )
    weights, totals = _masked_weights(
        queries, keys, softmax_scale, causal, window_size, asking=asking, asked=asked, cap=softcap
    )
    totals = _packed(totals.transpose([0, 2, 1]), cu_seqlens_q, query).t()
    return _packed(attend(weights, values), cu_seqlens_q, query), totals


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
    window = (window_size,) * 2 if isinstance(window_size, int) else window_size or _EVERYTHING
    weights, totals = _masked_weights(
        query, key, softmax_scale, causal, window, startend_row_indices, block_mask
    )
    y = attend(drop(weights, dropout, training=training), value, name)
    return [y, totals] if return_softmax_lse else y

"""Attention to the pairs of a sparse pattern."""

from __future__ import annotations

import math

from oarlock._core.operations import operation
from oarlock._ops.gathering import as_indices, positions, select
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.promotion import float_only
from oarlock._ops.scattering import put
from oarlock._ops.shapes import conformed


@operation()
@float_only
def sparse_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    sparse_csr_offset: Tensor,
    sparse_csr_columns: Tensor,
    key_padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
) -> Tensor:
    """Of [batch, head, position, feature], at the pairs that a CSR pattern lists for each head.

    A 0 in a mask hides the pair. The work is in proportion to the number of pairs.
    """
    if query.ndim != 4 or sparse_csr_columns.ndim != 3:
        raise ValueError("takes tensors of four axes, and a pattern for each batch and head")
    batch, heads, length, width = query.shape
    key, value = (conformed(x, query.shape, "the shapes differ") for x in (key, value))
    pairs = batch, heads, sparse_csr_columns.shape[2]
    offsets = conformed(
        sparse_csr_offset, [batch, heads, length + 1], "needs an offset for each row"
    )
    rows = prim.search(as_indices(offsets), prim.iota(pairs, 2), right=True) - 1
    seen = (rows >= 0) & (rows < length)
    columns = prim.where(
        seen, conformed(sparse_csr_columns, pairs, "needs columns for each head"), 0
    )
    rows, columns = prim.where(seen, rows, 0), positions(columns, length, negative=False)
    if key_padding_mask is not None:
        mask = conformed(key_padding_mask, [batch, length], "key_padding_mask is [batch, key]")
        seen &= select(mask.reshape([mask.numel]), prim.iota(pairs, 0) * length + columns, 0).ne(0)
    if attn_mask is not None:
        mask = conformed(attn_mask, [length, length], "attn_mask is [query, key]")
        seen &= select(mask.reshape([mask.numel]), rows * length + columns, 0).ne(0)

    first = (prim.iota(pairs, 0) * heads + prim.iota(pairs, 1)) * length
    rows, columns, count = first + rows, first + columns, batch * heads * length
    queries, keys, values = (
        select(x.reshape([count, width]), at, 0)
        for x, at in ((query, rows), (key, columns), (value, columns))
    )
    seen = seen.reshape([*pairs, 1])
    scores = (queries * keys).sum([3]) / prim.sqrt(prim.full((), width, query.dtype))

    def by_row(x: Tensor, start: float, combine: str) -> Tensor:
        return put(prim.full([count, x.shape[3]], start, x.dtype), rows, x, 0, combine)

    peaks = by_row(prim.stop_gradient(prim.where(seen, scores, -math.inf)), -math.inf, "max")
    shares = prim.exp(prim.where(seen, scores - select(peaks, rows, 0), -math.inf))
    totals = by_row(shares, 0, "sum")
    y = by_row(shares * values, 0, "sum") / prim.where(totals.eq(0), 1, totals)
    return y.reshape(query.shape)

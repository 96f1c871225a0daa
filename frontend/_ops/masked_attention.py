"""The weights of attention to a part of the keys: by windows, lengths, rows or blocks."""

from __future__ import annotations

from typing import Any

from oarlock._core.operations import operation
from oarlock._ops.activations import softmax
from oarlock._ops.attention import for_heads, swap_heads
from oarlock._ops.gathering import as_indices, select
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.products import matmul
from oarlock._ops.promotion import require_float, require_same_dtype
from oarlock._ops.reductions import logsumexp
from oarlock._ops.shapes import conformed, stretched
from oarlock.dialects import guards
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Shape

EVERYTHING = -1, -1  # a window with no limit before a query, and none after it
_BLOCK = 128


def _hidden_by_rows(ranges: Tensor, row: Tensor, causal: bool) -> Tensor:
    """`ranges` is [batch, head, key, bound]: where each key's hidden rows begin and end."""
    if ranges.ndim != 4:
        raise ValueError("startend_row_indices must have four axes")
    other = 1 if causal else 4
    count = 2 if guards.equal(ranges.shape[3], 2) else other
    complaint = f"startend_row_indices needs 2 bounds or {other} with causal={causal}"
    ranges = conformed(ranges, [*ranges.shape[:3], count], complaint)
    ranges = for_heads(as_indices(ranges).transpose([0, 2, 1, 3]), row.shape[1])
    bounds = [
        stretched(prim.swap_last(prim.narrow(ranges, 3, k, 1)), row.shape) for k in range(count)
    ]
    if count == 1:
        return row >= bounds[0]
    if count == 2 and not causal:
        return (row >= bounds[0]) | (row < bounds[1])
    hidden = (row >= bounds[0]) & (row < bounds[1])
    return hidden if causal else hidden | ((row >= bounds[2]) & (row < bounds[3]))


def _hidden_by_blocks(blocks: Tensor, shape: Shape) -> Tensor:
    """`blocks` has a 0 for each hidden square of queries and keys."""
    counts = [(size + _BLOCK - 1) // _BLOCK for size in shape[2:]]
    blocks = conformed(blocks, [*blocks.shape[:2], *counts], f"needs {counts} blocks")
    for axis in (2, 3):
        blocks = select(blocks, prim.iota([shape[axis]], 0) // _BLOCK, axis)
    return stretched(for_heads(swap_heads(blocks), shape[1]), shape).eq(0)


@operation(returns=tuple)
def masked_weights(
    query: Tensor,
    key: Tensor,
    scale: float | None,
    causal: bool,
    window: Any = EVERYTHING,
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
    queries = swap_heads(query.cast(wide))
    scores = matmul(queries, for_heads(key.cast(wide), queries.shape[1]), transpose_y=True)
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
    hidden = hidden if blocks is None else hidden | _hidden_by_blocks(blocks, scores.shape)
    is_empty = hidden.cast(DType.INT32).reduce("min", [3]) > 0
    scores = prim.where(hidden, prim.where(is_empty, scores.like(0), float("-inf")), scores)
    totals = prim.where(is_empty, float("inf"), logsumexp(scores, 3, True))
    weights = prim.where(is_empty, 0, softmax(scores))
    return weights.cast(query.dtype), totals.reshape(scores.shape[:3])

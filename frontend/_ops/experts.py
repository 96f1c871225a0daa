"""Sends the tokens of a mixture of experts to their experts, and brings the answers back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._ops.arithmetic import checked
from oarlock._ops.gathering import as_indices, positions, select
from oarlock._ops.kinds import Sizes, Tensor, prim
from oarlock._ops.scattering import put
from oarlock._ops.shapes import conformed, integer, integers
from oarlock.dialects.dtypes import DType


def _choices(routes: Tensor, tokens: Any, experts: int) -> Tensor:
    """Of shape [token, choice, expert]: whether that choice names that expert."""
    if routes.ndim != 2:
        raise ValueError("expert_routemap_topk must be a matrix")
    routes = conformed(as_indices(routes), [tokens, routes.shape[1]], "needs routes for each token")
    valid = (routes >= -1) & (routes < experts)
    routes = checked(routes, valid, ValueError, "there is no expert {value} among {limit}", experts)
    return prim.iota([*routes.shape, experts], 2).eq(routes.reshape([*routes.shape, 1]))


def _rows_at(x: Tensor, rows: Tensor) -> Tensor:
    """Zeros for the row -1."""
    padded = prim.concat(prim.full([1, *x.shape[1:]], 0, x.dtype), x, axis=0)
    return select(padded, positions(rows + 1, padded.shape[0], negative=False), 0)


@operation(returns=tuple)
def _moe_permute(
    carried: Tensor, routes: Tensor, probs: Tensor, counts: Sizes, alignment: int
) -> tuple[Tensor, ...]:
    room = [(n + alignment - 1) // alignment * alignment for n in integers(counts, "the counts")]
    if carried.ndim != 2:
        raise ValueError("the tokens must be a matrix")
    shape, size = (carried.shape[0], len(room)), sum(room)
    chosen = _choices(routes, *shape)
    probs = conformed(probs, routes.shape, "needs a probability for each route")
    shares = prim.where(chosen, probs.reshape([*probs.shape, 1]), 0).sum([1]).reshape(shape)
    sent = chosen.cast(DType.INT64).reduce("max", [1]).reshape(shape)
    room_of = prim.concat(*(prim.full([1, 1], n, DType.INT64) for n in room), axis=1)
    ranks = prim.cumsum(sent, axis=0)
    ranks = checked(ranks, ranks <= room_of, ValueError, "tokens_per_expert is too low")
    rows = prim.where(sent > 0, prim.cumsum(room_of, axis=1) - room_of + ranks - 1, -1)

    def spread(values: Tensor, filler: int) -> Tensor:
        placed = put(prim.full([size + 1], filler, values.dtype), rows + 1, values, 0)
        return prim.narrow(placed, 0, 1, size)

    tokens, experts = (spread(prim.iota(shape, axis), -1) for axis in (0, 1))
    shares = spread(shares, 0)
    return _rows_at(carried, tokens), rows.cast(DType.INT32), shares, experts.cast(DType.INT32)


def moe_permute(
    hidden_states: Any,
    scale: Any,
    expert_routemap_topk: Any,
    expert_prob_topk: Any,
    num_experts: int,
    tokens_per_expert: Sequence[int],
    padding_alignment: int,
    do_gather: bool = True,
    using_ue8m0_scale: bool = False,
    return_expert_indices: bool = False,
    override_buffer_size: int = -1,
    name: str | None = None,
) -> tuple[Any, ...]:
    """The tokens by expert, each group padded with zeros to a multiple of `padding_alignment`.

    Then each token's row for each expert or -1, each row's probability, the rows of `scale` or
    None, and if asked for each row's expert. `do_gather` and `using_ue8m0_scale` are only hints.
    """
    if len(tokens_per_expert) != num_experts or min(num_experts, padding_alignment) < 1:
        text = f"needs a count for each of {num_experts} experts, and a positive alignment"
        raise error(ValueError, "moe_permute", text)
    if override_buffer_size != -1:
        raise error(NotImplementedError, "moe_permute", "override_buffer_size is not supported")
    routing = expert_routemap_topk, expert_prob_topk, list(tokens_per_expert), padding_alignment
    *results, experts = _moe_permute(hidden_states, *routing, name)
    results.append(None if scale is None else _moe_permute(scale, *routing)[0])
    return (*results, experts) if return_expert_indices else tuple(results)


@operation(returns=tuple)
def moe_unpermute(
    hidden_states_unzipped: Tensor,
    zipped_expertwise_rowmap: Tensor,
    expert_routemap_topk: Tensor,
    token_prob_unzipped: Tensor,
    total_zipped_tokens: Sizes,
    num_experts: int,
    using_mix_precision: bool = True,
    using_weighted_combine: bool = False,
) -> tuple[Tensor, Tensor]:
    """Adds up each token's rows, in float32 or wider, and gives its choices' probabilities."""
    x, tokens = hidden_states_unzipped, integer(total_zipped_tokens, "total_zipped_tokens")
    if x.ndim != 2:
        raise ValueError("the tokens must be a matrix")
    rows = conformed(zipped_expertwise_rowmap, [tokens, num_experts], "needs each token's rows")
    probs = token_prob_unzipped.reshape([token_prob_unzipped.numel])
    probs = conformed(probs, x.shape[:1], "needs a probability for each row")
    rows, chosen = as_indices(rows), _choices(expert_routemap_topk, tokens, num_experts)
    parts, shares = _rows_at(x, rows).cast(x.dtype.computed_as), _rows_at(probs, rows)
    if using_weighted_combine:
        parts *= shares.cast(parts.dtype).reshape([*shares.shape, 1])
    by_choice = prim.where(chosen, shares.reshape([tokens, 1, num_experts]), 0).sum([2])
    combined = parts.sum([1]).reshape([tokens, x.shape[1]])
    return combined.cast(x.dtype), by_choice.reshape(chosen.shape[:2])

"""Paths through the steps of a sequence: all that spell some labels, or those of beams."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock._core.operations import operation
from oarlock._ops.activations import log_softmax
from oarlock._ops.gathering import positions
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.labels import class_indices, reduced
from oarlock._ops.promotion import float_only
from oarlock._ops.recurrent import within
from oarlock._ops.shapes import conformed
from oarlock.dialects import guards
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Dim

_NEVER = -1e30  # the logarithm of zero, but finite, so that gradients are


def _log_sum(*terms: Tensor) -> Tensor:
    peak = terms[0]
    for term in terms[1:]:
        peak = peak.maximum(term)
    peak = prim.stop_gradient(peak)
    return peak + prim.log(sum((prim.exp(term - peak) for term in terms), peak.like(0)))


def _shifted(x: Tensor, by: int, fill: Any) -> Tensor:
    """Each row, moved to the right."""
    longer = prim.concat(prim.full([x.shape[0], by], fill, x.dtype), x, axis=1)
    return prim.narrow(longer, 1, 0, x.shape[1])


@operation(tail=())
@float_only
def ctc_loss(
    log_probs: Tensor,
    labels: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int = 0,
    reduction: str = "mean",
    norm_by_times: bool = False,
    zero_infinity: bool = False,
) -> Tensor:
    """Connectionist temporal classification (Graves and others, 2006).

    The scores are [step, batch, class], and a softmax is taken of them. "mean" divides each loss
    by its label's length first. `norm_by_times` divides only the gradient, by the input's length.
    """
    if log_probs.ndim != 3 or labels.ndim != 2:
        raise ValueError("takes scores of shape [step, batch, class], and a row of labels for each")
    (steps, batch, classes), longest = log_probs.shape, labels.shape[1]
    guards.require_at_least(classes, max(blank + 1, 1), f"there is no class {blank} for the blank")
    guards.require_at_least(blank, 0, f"there is no class {blank} for the blank")
    labels = conformed(labels, [batch, longest], "needs a row of labels for each sequence")
    listed = within(label_lengths, longest, batch).transpose([1, 0, 2])
    labels = class_indices(prim.where(listed, labels.reshape(listed.shape), blank), classes)

    # The states of an alignment: a blank before each label, and one at the end.
    pairs = prim.concat(labels.like(blank), labels, axis=2).reshape([batch, 2 * longest])
    states = prim.concat(pairs, prim.full([batch, 1], blank, DType.INT64), axis=1)
    may_skip, position = states.ne(_shifted(states, 2, blank)), prim.iota(states.shape, 1)
    scores = prim.gather(log_softmax(log_probs), states.broadcast([steps, *states.shape]), axis=2)

    def step(carries: Sequence[Tensor], now: Sequence[Tensor]) -> Any:
        (reached,), (score, real) = carries, now
        skipping = prim.where(may_skip, _shifted(reached, 2, _NEVER), _NEVER)
        arriving = _log_sum(reached, _shifted(reached, 1, _NEVER), skipping)
        return [prim.where(real, (arriving + score).maximum(_NEVER), reached)], []

    start = prim.where(position.eq(0), prim.full(states.shape, 0, scores.dtype), _NEVER)
    (reached,), _ = prim.scan(step, [start], [scores, within(input_lengths, steps, batch)], steps)
    end = 2 * label_lengths.cast(DType.INT64).reshape([batch, 1])
    ends = (prim.where(position.eq(end - k), reached, _NEVER).reduce("max", [1]) for k in (0, 1))
    losses = 0 - _log_sum(*ends).reshape([batch])
    losses = prim.where(losses > -_NEVER / 2, 0 if zero_infinity else float("inf"), losses)
    # As in Paddle, an input that is too short for its labels costs nothing.
    times = input_lengths.cast(DType.INT64).reshape([batch])
    forced = (position < end) & (position & 1).eq(1)  # a label, and a blank before a repeated one
    needed = prim.where(forced, prim.where(may_skip, position.like(1), 2), 0).sum([1])
    losses = prim.where(times < needed.reshape([batch]), 0, losses)
    if norm_by_times:
        losses = prim.with_gradient(losses, losses, lambda g, y: g / times.maximum(1).cast(g.dtype))
    if reduction == "mean":
        losses = losses / label_lengths.reshape([batch]).cast(losses.dtype).maximum(1)
    return reduced(losses, reduction)


@operation(tail=())
def gather_tree(ids: Tensor, parents: Tensor) -> Tensor:
    """The sequences that end in each beam. Both tensors are [step, batch, beam]."""
    if ids.ndim != 3:
        raise ValueError("the ids must be of shape [step, batch, beam]")
    parents = conformed(parents, ids.shape, "needs a parent for each id")
    parents = positions(parents, ids.shape[2], ValueError, negative=False)

    def step(beams: Sequence[Tensor], now: Sequence[Tensor]) -> Any:
        chosen, earlier = (prim.gather(x, beams[0], axis=1) for x in now)
        return [earlier], [chosen]

    last = prim.iota(ids.shape[1:], 1)
    return prim.scan(step, [last], [ids, parents], ids.shape[0], reverse=True)[1][0]


def _along_diagonals(x: Tensor, usable: Tensor, count: Dim) -> Tensor:
    """From [batch, step, place] to [step + place, batch, place], with no way where not `usable`."""
    batch, steps, places = x.shape
    shape = count, batch, places
    step = prim.iota(shape, 0) - prim.iota(shape, 2)
    x = prim.where(usable, x.maximum(_NEVER), _NEVER).transpose([1, 0, 2])
    found = prim.gather(x, step.maximum(0).minimum(steps - 1), axis=0)
    return prim.where((step >= 0) & (step < steps), found, _NEVER)


@operation()
@float_only
def rnnt_loss(
    input: Tensor,
    label: Tensor,
    input_lengths: Tensor,
    label_lengths: Tensor,
    blank: int = 0,
    fastemit_lambda: float = 0.001,
    reduction: str = "mean",
) -> Tensor:
    """The loss of a transducer (Graves, 2012), of log-probabilities [batch, step, place, class].

    There is one place more than there are labels. `fastemit_lambda` adds that share to the
    gradient of the labels (Yu and others, 2021).
    """
    if input.ndim != 4 or label.ndim != 2:
        raise ValueError("takes scores of four axes, and a row of labels for each sequence")
    batch, steps, places, classes = input.shape
    guards.require_at_least(steps, 1, "there are no steps")
    guards.require_at_least(classes, max(blank + 1, 1), f"there is no class {blank} for the blank")
    guards.require_at_least(blank, 0, f"there is no class {blank} for the blank")
    label = conformed(label, [batch, places - 1], "needs a label for each place but the last")
    listed = within(label_lengths, places - 1, batch).transpose([1, 0, 2]).reshape(label.shape)
    label = class_indices(prim.where(listed, label, blank), classes)
    label = prim.concat(label, prim.full([batch, 1], blank, DType.INT64), axis=1)
    lattice = batch, steps, places
    spread = label.reshape([batch, 1, places, 1]).broadcast([*lattice, 1])
    emits = prim.gather(input, spread, axis=3).reshape(lattice)
    emits = prim.with_gradient(emits, emits, lambda g, y: g * (1 + fastemit_lambda))
    waits = prim.narrow(input, 3, blank, 1).reshape(lattice)

    # A node depends on the diagonal before its own alone.
    real = within(input_lengths, steps, batch).transpose([1, 0, 2]).broadcast(lattice)
    times, length = (
        x.cast(DType.INT64).reshape([batch, 1]) for x in (input_lengths, label_lengths)
    )
    spare = length.reshape([batch, 1, 1]) - prim.iota(lattice, 2)
    count = steps + places - 1
    moves = [_along_diagonals(x, real & (spare >= k), count) for k, x in enumerate((waits, emits))]
    running = prim.iota([count, batch, 1], 0) < (times + length).reshape([1, batch, 1])

    def step(carries: Sequence[Tensor], now: Sequence[Tensor]) -> Any:
        (reached,), (wait, emit, runs) = carries, now
        arriving = _log_sum(reached + wait, _shifted(reached + emit, 1, _NEVER))
        return [prim.where(runs, arriving.maximum(_NEVER), reached)], []

    place = prim.iota([batch, places], 1)
    start = prim.where(place.eq(0), prim.full(place.shape, 0, input.dtype), _NEVER)
    (reached,), _ = prim.scan(step, [start], [*moves, running], count)
    losses = 0 - prim.where(place.eq(length), reached, 0).sum([1]).reshape([batch])
    return reduced(prim.where(losses > -_NEVER / 2, float("inf"), losses), reduction)

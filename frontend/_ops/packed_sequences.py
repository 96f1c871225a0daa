"""Turns sequences that lie end to end into a padded batch, and back."""

from __future__ import annotations

from oarlock._core.operations import operation
from oarlock._ops.arithmetic import checked
from oarlock._ops.gathering import as_indices, positions, select
from oarlock._ops.kinds import Sizes, Tensor, prim
from oarlock._ops.shapes import integer
from oarlock.dialects import guards


def _starts(bounds: Tensor) -> tuple[Tensor, Tensor]:
    """Where each sequence starts, and its length."""
    if bounds.ndim != 1:
        raise ValueError("the cumulative lengths must be a vector")
    guards.require_at_least(bounds.shape[0], 2, "the cumulative lengths must have two or more")
    starts, ends = (prim.narrow(as_indices(bounds), 0, k, bounds.shape[0] - 1) for k in (0, 1))
    return starts, ends - starts


@operation(returns=tuple)
def unpacked(x: Tensor, bounds: Tensor, longest: Sizes, padded: bool) -> tuple[Tensor, Tensor]:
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
def packed(x: Tensor, bounds: Tensor, model: Tensor) -> Tensor:
    """The sequences of a batch end to end, and then zeros, in as many rows as `model` has."""
    (starts, lengths), (batch, longest, *rest) = _starts(bounds), x.shape
    row = prim.iota(model.shape[:1], 0)
    owner = prim.search(starts + lengths, row, right=True).minimum(batch - 1)
    place = row - select(starts, owner, 0)
    real = (place >= 0) & (place < select(lengths, owner, 0))
    rows = prim.where(real, owner * longest + place.minimum(longest - 1), 0)
    picked = select(x.reshape([batch * longest, *rest]), rows, 0)
    return prim.where(real.reshape([*row.shape, *[1] * len(rest)]), picked, 0)

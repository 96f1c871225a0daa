"""A view is the calls that lead to it from its base. Every mode writes through one this way."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from oarlock._core.calls import Call, slot
from oarlock._core.operations import MODES
from oarlock._core.state import process

# These keep the order of the elements.
RESHAPES = {"reshape", "flatten", "unflatten", "squeeze", "unsqueeze"}
# These copy where no strides give their result.
MAY_COPY = {*RESHAPES, "as_complex", "reinterpreted"}
_BY_PARTS = {"real", "imag", "as_real", "as_complex"}


class Hop(NamedTuple):
    """The result at `position` of a call whose operands are a tensor and the `rest`."""

    call: Call
    rest: Sequence[Any]
    position: int


def apply(function: str, **tensors: Any) -> Any:
    """Calls a function of `_ops`, which this part cannot import."""
    call = Call(function, tuple((name, slot(k)) for k, name in enumerate(tensors)))
    return MODES[process.dynamic](call, list(tensors.values()), None)[0]


def followed(base: Any, hops: Sequence[Hop]) -> Any:
    for call, rest, position in hops:
        base = MODES[process.dynamic](call, [base, *rest], None)[position]
    return base


def written_back(base: Any, hops: Sequence[Hop], value: Any) -> Any:
    """A copy of `base`, with `value` in the place of the view."""
    if all(hop.call.name in RESHAPES for hop in hops):
        return apply("reshape_as", x=value, model=base)
    for k, hop in enumerate(hops):
        if hop.call.name == "reinterpreted":  # no positions pass through it
            whole = written_back(followed(base, hops[: k + 1]), hops[k + 1 :], value)
            x, (_, old), (_, new) = hop.call.arguments
            back = Hop(Call(hop.call.name, (x, ("old", new), ("new", old))), (), 0)
            return written_back(base, hops[:k], followed(whole, [back]))
    if any(hop.call.name in _BY_PARTS for hop in hops):
        positions = followed(apply("positions_of_parts", x=base), hops)
        return apply("put_parts_back", x=base, positions=positions, values=value)
    positions = followed(apply("flat_positions", x=base), hops)
    return apply("put_back", x=base, positions=positions, values=value)

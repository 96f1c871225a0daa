"""Padding with a constant, or with the tensor's own elements."""

from __future__ import annotations

from numbers import Real
from typing import Any

from oarlock._core.operations import operation
from oarlock._ops.kinds import Scalar, Sizes, Tensor, prim
from oarlock._ops.promotion import as_tensor
from oarlock._ops.shapes import integers
from oarlock._ops.sliding import cropped, is_channels_last, placed
from oarlock.dialects import guards, sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Dim

_MODES = ("constant", "reflect", "replicate", "circular")


def pairs_by_axis(
    amounts: list[Any], rank: int, mode: str, data_format: str | None, from_left: bool
) -> list[tuple[Any, Any]]:
    """What goes before and after each axis. `amounts` starts from the last spatial axis."""
    if len(amounts) % 2 or len(amounts) > 2 * rank:
        raise ValueError(f"pad needs at most one pair for each of {rank} axes, but is {amounts}")
    pairs = list(zip(amounts[::2], amounts[1::2], strict=True))
    if mode == "constant" and len(pairs) != rank - 2:
        whole = len(pairs) == rank and from_left
        return pairs if whole else [(0, 0)] * (rank - len(pairs)) + pairs[::-1]
    if len(pairs) > rank - 2:
        raise ValueError(f"the mode {mode!r} cannot pad the batch or the channels")
    last = data_format is not None and is_channels_last(data_format.upper(), min(rank - 2, 3))
    return [(0, 0)] * (rank - len(pairs) - last) + pairs[::-1] + [(0, 0)] * last


def _cut_by(amount: Dim) -> Dim:
    if sizes.late(amount):
        return sizes.maximum(-amount, 0)
    return 0 if guards.at_least(amount, 0) else -amount


def _filled(x: Tensor, pairs: list[tuple[Dim, Dim]], value: Scalar | None) -> Tensor:
    """A negative amount cuts off."""
    cuts = [[_cut_by(n) for n in pair] for pair in pairs]
    inner = [size - sum(cut) for size, cut in zip(x.shape, cuts, strict=True)]
    for size in inner:
        guards.require_at_least(size, 0, "a negative amount cuts off more than there is")
    starts = [pair[0] + cut[0] for pair, cut in zip(pairs, cuts, strict=True)]
    shape = [size + sum(pair) for size, pair in zip(x.shape, pairs, strict=True)]
    y = placed(cropped(x, [cut[0] for cut in cuts], inner), starts, shape)
    if value is None:
        return y
    inside = prim.full(shape, True, DType.BOOL)
    for axis, (start, size) in enumerate(zip(starts, inner, strict=True)):
        if size != shape[axis]:
            inside &= (prim.iota(shape, axis) >= start) & (prim.iota(shape, axis) < start + size)
    return prim.where(inside, y, prim.stop_gradient(as_tensor(value, x.dtype).reshape(())))


def _extended(x: Tensor, axis: int, before: Dim, after: Dim, mode: str) -> Tensor:
    size = x.shape[axis]
    guards.require_at_least(size, 1, f"the mode {mode!r} has no elements to pad axis {axis} with")
    for amount in (before, after):
        guards.require_at_least(amount, 0, f"the mode {mode!r} cannot take a negative amount")
        if mode == "reflect":
            guards.require_at_least(size - 1, amount, f"cannot reflect {amount} of {size} elements")
    spare = size - sizes.maximum(before, after)
    if mode == "circular" and (sizes.late(spare) or not guards.at_least(spare, 0)):
        index = prim.iota(prim.replaced(x.shape, axis, before + size + after), axis)
        return prim.gather(x, (index - before) % size, axis=axis)

    def side(count: Dim, reflected: Dim, edge: Dim, wrapped: Dim) -> list[Tensor]:
        """Takes where each mode starts to read."""
        if count == 0:
            return []
        if mode == "replicate":
            return [prim.narrow(x, axis, edge, 1).broadcast(prim.replaced(x.shape, axis, count))]
        start, step = (reflected, -1) if mode == "reflect" else (wrapped, 1)
        return [prim.narrow(x, axis, start, count, step)]

    parts = *side(before, before, 0, size - before), x, *side(after, size - 2, size - 1, 0)
    return prim.concat(*parts, axis=axis)


def _without_zero(given: dict[str, Any]) -> None:
    """Zeros need no pass of their own."""
    if isinstance(given["value"], Real) and given["value"] == 0:
        given["value"] = None


@operation(prepare=_without_zero)
def pad(
    x: Tensor,
    pad: Sizes,
    mode: str = "constant",
    value: Scalar | None = 0.0,
    data_format: str | None = None,
    pad_from_left_axis: bool = True,
) -> Tensor:
    """Adds elements before and after the axes. `pad` has a pair for each, from the last one on.

    A pair for each spatial axis leaves the channels out, wherever `data_format` has them. A pair
    for every axis starts from the first one, if `pad_from_left_axis`.
    """
    if mode not in _MODES:
        raise ValueError(f"mode must be one of {_MODES}, but is {mode!r}")
    pairs = pairs_by_axis(integers(pad, "pad"), x.ndim, mode, data_format, pad_from_left_axis)
    if mode == "constant":
        return _filled(x, pairs, value)
    for axis, (before, after) in reversed(list(enumerate(pairs))):
        x = x if before == after == 0 else _extended(x, axis, before, after, mode)
    return x


def zeropad2d(x: Any, padding: Any, data_format: str = "NCHW", name: str | None = None) -> Any:
    """Zeros to the left, the right, the top and the bottom."""
    return pad(x, padding, data_format=data_format, name=name)

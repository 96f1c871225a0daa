"""Reads an image at places that are given as data."""

from __future__ import annotations

from itertools import product

from oarlock._core.operations import operation
from oarlock._ops.kinds import Sizes, Tensor, prim
from oarlock._ops.promotion import float_only
from oarlock._ops.shapes import conformed, new_shape
from oarlock.dialects import guards, sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Dim

_PADDING_MODES = ("zeros", "border", "reflection")


@operation()
@float_only
def affine_grid(theta: Tensor, out_shape: Sizes, align_corners: bool = True) -> Tensor:
    """The grid for `grid_sample` that applies an affine map to each image."""
    shape = new_shape(out_shape)
    if len(shape) not in (4, 5):
        raise ValueError(f"out_shape must have four or five sizes, but is {list(shape)}")
    rank, pixels = len(shape) - 2, shape[2:]
    complaint = f"theta must be [batch, {rank}, {rank + 1}]"
    theta = conformed(theta, [*theta.shape[:1], rank, rank + 1], complaint)

    def column(k: int) -> Tensor:
        return prim.narrow(theta, 2, k, 1).reshape([theta.shape[0], *[1] * rank, rank])

    grid = column(rank)
    for axis, size in enumerate(pixels):
        steps = 2 * prim.iota([*pixels, 1], axis).cast(theta.dtype)
        place = steps / sizes.maximum(size - 1, 1) if align_corners else (steps + 1) / size
        grid = grid + (place - 1) * column(rank - 1 - axis)
    return grid


def _in_pixels(place: Tensor, size: Dim, padding_mode: str, align_corners: bool) -> Tensor:
    """From -1 to 1 across the axis, to a position that the padding has brought inside."""
    span, edge = (size - 1, 0.0) if align_corners else (size, 0.5)
    position = (place + 1) * 0.5 * span
    if padding_mode == "reflection":
        turn = abs(position) % sizes.maximum(2 * span, 1)
        position = prim.where(turn > span, 2 * span - turn, turn)
    position = position - edge
    if padding_mode == "zeros":
        return position
    return prim.where(position <= 0, 0, prim.where(position >= size - 1, size - 1, position))


@operation()
@float_only
def grid_sample(
    x: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = True,
) -> Tensor:
    """Reads `x` at each place of the grid. A place lists its coordinates from the last axis on."""
    if mode not in ("bilinear", "nearest") or padding_mode not in _PADDING_MODES:
        raise ValueError(f"takes 'bilinear' or 'nearest', and one of {_PADDING_MODES}")
    if x.ndim not in (4, 5) or grid.ndim != x.ndim:
        raise ValueError("the input and the grid must both have four axes, or five")
    (batch, channels, *shape), rank, pixels = x.shape, x.ndim - 2, grid.shape[1:-1]
    grid = conformed(grid, [batch, *pixels, rank], f"the grid must be [{batch}, ..., {rank}]")
    flat = grid.cast(x.dtype).reshape([batch, 1, sizes.product(pixels), rank])
    choices = []
    for axis, size in enumerate(shape):
        guards.require_at_least(size, 1, "there is nothing to sample")
        place = prim.narrow(flat, 3, rank - 1 - axis, 1).reshape(flat.shape[:3])
        position = _in_pixels(place, size, padding_mode, align_corners)
        if mode == "nearest":
            choices.append([(prim.round(position), position.like(1))])
        else:
            low = prim.floor(position)
            choices.append([(low, low + 1 - position), (low + 1, position - low)])
    planes, parts = x.reshape([batch, channels, sizes.product(shape)]), []
    for corner in product(*choices):
        at, inside = prim.full((), 0, DType.INT64), prim.full((), True, DType.BOOL)
        weight = prim.full((), 1, x.dtype)
        for (index, share), size in zip(corner, shape, strict=True):
            at, weight = at * size + index.cast(DType.INT64), weight * share
            inside = inside & (index >= 0) & (index < size)
        at = prim.where(inside, at, 0).broadcast([batch, channels, flat.shape[2]])
        parts.append(prim.where(inside, prim.gather(planes, at, axis=2), 0) * weight)
    return sum(parts[1:], parts[0]).reshape([batch, channels, *pixels])

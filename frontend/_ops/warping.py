"""Reads an image at places that are given as data."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import Any

from oarlock._core.operations import operation
from oarlock._ops.kinds import Sizes, Tensor, prim
from oarlock._ops.products import matmul
from oarlock._ops.promotion import float_only
from oarlock._ops.shapes import conformed, new_shape
from oarlock._ops.sliding import per_axis, per_channel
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


def _sampled(x: Tensor, positions: Sequence[Tensor], mode: str = "bilinear") -> Tensor:
    """Each channel at places in pixels, which come as [batch, 1, place] for each axis.

    There are zeros all around the image.
    """
    (batch, channels, *shape), choices = x.shape, []
    for position, size in zip(positions, shape, strict=True):
        guards.require_at_least(size, 1, "there is nothing to sample")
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
        at = prim.where(inside, at, 0).broadcast([batch, channels, at.shape[2]])
        parts.append(prim.where(inside, prim.gather(planes, at, axis=2), 0) * weight)
    return sum(parts[1:], parts[0])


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
    positions = []
    for axis, size in enumerate(shape):
        place = prim.narrow(flat, 3, rank - 1 - axis, 1).reshape(flat.shape[:3])
        positions.append(_in_pixels(place, size, padding_mode, align_corners))
    return _sampled(x, positions, mode).reshape([batch, channels, *pixels])


@operation()
@float_only
def deform_conv2d(
    x: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    deformable_groups: int = 1,
    groups: int = 1,
    mask: Tensor | None = None,
) -> Tensor:
    """Deformable convolution (Dai and others, 2017), which with a `mask` is its second version.

    The offset's channels are a row and a column for each tap of each deformable group.
    """
    if x.ndim != 4 or weight.ndim != 4 or min(groups, deformable_groups) < 1:
        raise ValueError("takes an image and a weight of four axes, and at least one group")
    (batch, channels, *image), (filters, depth, *taps) = x.shape, weight.shape
    guards.require_equal(depth * groups, channels, "the weight does not fit the input's channels")
    for count, parts in ((filters, groups), (channels, deformable_groups)):
        guards.require_equal(count // parts * parts, count, "the groups must be of equal size")
    strides, gaps = per_axis(stride, 2, "stride"), per_axis(dilation, 2, "dilation")
    pads, area = per_axis(padding, 2, "padding", 0), sizes.product(taps)
    counts = [
        (image[k] + 2 * pads[k] - gaps[k] * (taps[k] - 1) - 1) // strides[k] + 1 for k in (0, 1)
    ]
    windows, planes = sizes.product(counts), batch * deformable_groups

    def for_taps(values: Tensor, each: int, name: str) -> Tensor:
        shape = [batch, deformable_groups * area * each, *counts]
        values = conformed(values, shape, f"the {name} must be of shape {shape}")
        return values.cast(x.dtype).reshape([planes, *taps, each, *counts])

    shifts, grid, positions = for_taps(offset, 2, "offset"), [*taps, 1, *counts], []
    for k in (0, 1):
        usual = prim.iota(grid, k) * gaps[k] + prim.iota(grid, 3 + k) * strides[k] - pads[k]
        moved = prim.narrow(shifts, 3, k, 1) + usual.cast(x.dtype)
        positions.append(moved.reshape([planes, 1, area * windows]))
    found = _sampled(x.reshape([planes, channels // deformable_groups, *image]), positions)
    if mask is not None:
        found = found * for_taps(mask, 1, "mask").reshape(positions[0].shape)
    weight = weight.cast(x.dtype).reshape([groups, filters // groups, depth * area])
    y = matmul(weight, found.reshape([batch, groups, depth * area, windows]))
    y = y.reshape([batch, filters, *counts])
    return y if bias is None else y + per_channel(bias, y, 1, "bias")

"""Pools each box of an image into a fixed grid of bins.

A bin reads some pixels, its taps, whose number grows with the box. The taps of all boxes form one
list, so no box pays for a larger one. One kernel reads each tap's channels and adds them to its
bin, and the gradient is that kernel backwards. Neither keeps what it has read.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock._core.operations import operation
from oarlock._ops.arithmetic import checked
from oarlock._ops.boxes import as_boxes, columns, image_of_each, rounded_outwards, untracked
from oarlock._ops.gathering import select
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.promotion import float_only
from oarlock._ops.shapes import conformed
from oarlock._ops.sliding import per_axis
from oarlock._ops.unary import ceil
from oarlock.dialects import guards, sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Dim

_MOST_TAPS = 2**20  # along one axis of a bin


def _edges(
    x: Tensor, boxes: Tensor, boxes_num: Tensor
) -> tuple[list[Tensor], list[Tensor], Tensor]:
    """Each box's top and left, its bottom and right, and its image. Each is [box, 1]."""
    if x.ndim != 4:
        raise ValueError("the input must be of shape [image, channel, row, column]")
    boxes = as_boxes(untracked(boxes, x), 2, "boxes")
    count = boxes.shape[0]
    for size in x.shape[2:]:
        guards.require_at_least(size, sizes.minimum(count, 1), "there is nothing to pool")
    counts = conformed(boxes_num, x.shape[:1], "boxes_num needs a count for each image")
    left, top, right, bottom = columns(boxes.reshape([count, 1, 4]))
    images = image_of_each(counts, count, "boxes_num").reshape([count, 1])
    return [top, left], [bottom, right], images


class _Taps:
    """The list of taps, given each box's number of them in a bin's height and in its width."""

    def __init__(self, lengths: Sequence[Tensor], images: Tensor, x: Tensor) -> None:
        self.boxes, self._extents = images.shape[0], x.shape[2:]
        down, across = (n.reshape([self.boxes]) for n in lengths)
        ends = prim.cumsum(down * across, axis=0)
        self.count = prim.size_from((down * across).sum([0]))
        place = prim.iota([self.count], 0)
        self._box = prim.search(ends, place, right=True)
        within = place.reshape([self.count, 1]) - self.of(ends - down * across)
        self.numbers = [within // self.of(across), within % self.of(across)]
        self._image = self.of(images)

    def of(self, values: Tensor) -> Tensor:
        """A row for each tap, from one for each box."""
        rows = values.reshape([self.boxes, 1]) if values.ndim == 1 else values
        return select(rows, self._box, 0)

    def pixels(self, rows: Tensor, columns: Tensor) -> Tensor:
        """Positions among all images' pixels, as [tap, bin row, bin column]."""
        (height, width), first = self._extents, self._image * self._extents[0]
        rows = (first + rows.maximum(0).minimum(height - 1)) * width
        rows, columns = _crossed(rows, columns.maximum(0).minimum(width - 1))
        return rows + columns

    def owners(self, values: Tensor) -> Tensor:
        return self._box.reshape([self.count, *[1] * (values.ndim - 1)]).broadcast(values.shape)

    def total(self, values: Tensor) -> Tensor:
        return prim.scatter_add(values, self.owners(values), axis=0, size=self.boxes)

    def extreme(self, values: Tensor, combine: str, start: Any) -> Tensor:
        base = prim.full([self.boxes, *values.shape[1:]], start, values.dtype)
        return prim.scatter(base, self.owners(values), values, axis=0, combine=combine)


def _crossed(rows: Tensor, columns: Tensor) -> tuple[Tensor, Tensor]:
    return rows.reshape([*rows.shape, 1]), columns.reshape([columns.shape[0], 1, columns.shape[1]])


def _by_pixel(x: Tensor) -> Tensor:
    """With a row for each pixel, so that a tap reads its channels on vectors."""
    return x.transpose([0, 2, 3, 1]).reshape([x.shape[0] * x.shape[2] * x.shape[3], x.shape[1]])


def _for_channels(x: Tensor) -> Tensor:
    return x.reshape([*x.shape, 1])


def _sample_count(length: Tensor, bins: Dim, sampling_ratio: int) -> Tensor:
    count = length.like(sampling_ratio) if sampling_ratio > 0 else ceil(length / bins)
    count = prim.where(count > 0, count.minimum(_MOST_TAPS), 0).cast(DType.INT64)
    return checked(count, count < _MOST_TAPS, ValueError, "a box is too large to sample")


@operation()
@float_only
def roi_align(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: Any,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = True,
) -> Tensor:
    """The mean of bilinear samples in each bin (He and others, 2017).

    A bin has `sampling_ratio` samples each way, or by default about one for each pixel.
    """
    lows, highs, images = _edges(x, boxes, boxes_num)
    bins, shift = per_axis(output_size, 2, "output_size"), 0.5 if aligned else 0
    lows, highs = ([edge * spatial_scale - shift for edge in edges] for edges in (lows, highs))
    lengths = [b - a if aligned else (b - a).maximum(1) for a, b in zip(lows, highs, strict=True)]
    samples = [_sample_count(lengths[k], bins[k], sampling_ratio) for k in (0, 1)]
    taps = _Taps([2 * count for count in samples], images, x)
    places, weights = [], []
    for k, size in enumerate(x.shape[2:]):
        count, sample = taps.of(samples[k]).cast(x.dtype), (taps.numbers[k] >> 1).cast(x.dtype)
        step, upper = taps.of(lengths[k] / bins[k]), taps.numbers[k] & 1
        at = prim.iota([bins[k]], 0).cast(x.dtype) + (sample + 0.5) / count
        at = taps.of(lows[k]) + step * at
        inside, at = (at >= -1) & (at <= size), at.maximum(0).minimum(size - 1)
        share = at - prim.floor(at)
        places.append(prim.floor(at).cast(DType.INT64) + upper)
        weights.append(prim.where(inside, prim.where(upper.eq(1), share, 1 - share) / count, 0))
    down, across = _crossed(*weights)
    found = select(_by_pixel(x), taps.pixels(*places), 0)
    return taps.total(found * _for_channels(down * across)).transpose([0, 3, 1, 2])


def _whole_bins(
    starts: Sequence[Tensor], ends: Sequence[Tensor], images: Tensor, x: Tensor
) -> tuple[_Taps, Tensor, Tensor, Tensor]:
    """For bins of whole pixels: the taps, their pixels, which of them count, and the areas."""
    firsts, lengths = [], []
    for start, end, size in zip(starts, ends, x.shape[2:], strict=True):
        start, end = (prim.where(y > 0, y.minimum(size), 0).cast(DType.INT64) for y in (start, end))
        firsts.append(start)
        lengths.append((end - start).maximum(0))
    taps = _Taps([length.reduce("max", [1]) for length in lengths], images, x)
    pixels = taps.pixels(*(taps.of(firsts[k]) + taps.numbers[k] for k in (0, 1)))
    down, across = _crossed(*(taps.numbers[k] < taps.of(lengths[k]) for k in (0, 1)))
    height, width = _crossed(*lengths)
    return taps, pixels, _for_channels(down & across), _for_channels(height * width)


def _steps(length: Tensor, bins: Dim, first: int) -> Tensor:
    """How far each bin's edge is from the box's."""
    # The maximum keeps a later sum from being fused in, which would move edges across pixels.
    return ((prim.iota([bins], 0) + first).cast(length.dtype) * (length / bins)).maximum(0)


@operation()
@float_only
def roi_pool(
    x: Tensor, boxes: Tensor, boxes_num: Tensor, output_size: Any, spatial_scale: float = 1.0
) -> Tensor:
    """The maximum of each bin, or 0 if it is empty. The first of equals gets the gradient."""
    lows, highs, images = _edges(x, boxes, boxes_num)
    starts, ends = [], []
    for low, high, bins in zip(lows, highs, per_axis(output_size, 2, "output_size"), strict=True):
        low, high = (rounded_outwards(edge * spatial_scale) for edge in (low, high))
        length = (high - low + 1).maximum(1)
        starts.append(prim.floor(_steps(length, bins, 0)) + low)
        ends.append(ceil(_steps(length, bins, 1)) + low)
    taps, pixels, counts, areas = _whole_bins(starts, ends, images, x)
    rows, lowest = _by_pixel(x), x.dtype.limits[0]
    found = select(prim.stop_gradient(rows), pixels, 0)
    peaks = taps.extreme(prim.where(counts, found, lowest), "max", lowest)

    def gradient(g: Tensor, y: Tensor) -> Tensor:
        none, flat = rows.shape[0], [sizes.product(y.shape[:3]), y.shape[3]]
        ties = counts & found.eq(taps.of(y))
        first = taps.extreme(prim.where(ties, _for_channels(pixels), none), "min", none)
        parts = prim.where(first < none, g, 0).reshape(flat)
        return prim.scatter_add(parts, first.reshape(flat), axis=0, size=none)

    return prim.with_gradient(prim.where(areas > 0, peaks, 0), rows, gradient).transpose(
        [0, 3, 1, 2]
    )


@operation()
@float_only
def psroi_pool(
    x: Tensor, boxes: Tensor, boxes_num: Tensor, output_size: Any, spatial_scale: float = 1.0
) -> Tensor:
    """The mean of each bin, from channels that are the bin's own (Dai and others, 2016)."""
    lows, highs, images = _edges(x, boxes, boxes_num)
    grid, starts, ends = per_axis(output_size, 2, "output_size"), [], []
    cells = sizes.product(grid)
    depth = x.shape[1] // cells
    guards.require_equal(depth * cells, x.shape[1], f"the channels must be a multiple of {cells}")
    for low, high, bins in zip(lows, highs, grid, strict=True):
        low = rounded_outwards(low) * spatial_scale
        length = ((rounded_outwards(high) + 1) * spatial_scale - low).maximum(0.1)
        starts.append(prim.floor(_steps(length, bins, 0) + low))
        ends.append(ceil(_steps(length, bins, 1) + low))
    taps, pixels, counts, areas = _whole_bins(starts, ends, images, x)
    area = sizes.product(x.shape[2:])
    rows = x.reshape([x.shape[0], depth, cells, area]).transpose([0, 3, 2, 1])
    rows = rows.reshape([x.shape[0] * area * cells, depth])
    found = select(rows, pixels * cells + prim.iota([cells], 0).reshape(grid), 0)
    means = taps.total(prim.where(counts, found, 0)) / areas.maximum(1).cast(x.dtype)
    return means.transpose([0, 3, 1, 2])

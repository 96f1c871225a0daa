"""The sums and maxima of the windows of a pooling, with gradients that gather."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.sliding import Sliding, cropped, per_axis, placed
from oarlock.dialects import sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Shape

NOWHERE = 2**31 - 1  # a position past that of any element
_OF_NOTHING = -3.4028234663852886e38  # Paddle's maximum of a window that lies in the padding


class Pool:
    """The windows over `x`, which has its channels first."""

    def __init__(
        self, x: Tensor, kernel_size: Any, stride: Any, padding: Any, ceil: bool, data_format: str
    ) -> None:
        self.x, self.shape, self.rank = x, x.shape[2:], x.ndim - 2
        if ceil and isinstance(padding, str) and padding.upper() == "VALID":
            raise ValueError("ceil_mode does not go with the padding 'VALID'")
        taps = per_axis(kernel_size, self.rank, "kernel_size")
        stride = taps if stride is None else stride
        self.asked = Sliding.of(self.shape, taps, stride, padding, 1, data_format)
        self.slide = self.asked.overhanging(self.shape, ceil)
        self.counts = self.slide.counts(self.shape)
        self.is_padded = self.slide.padded_shape(self.shape) != self.shape

    def reduced(self, windows: Tensor, combine: str) -> Tensor:
        kept = windows.ndim - self.rank
        return windows.reduce(combine, range(kept, windows.ndim)).reshape(windows.shape[:kept])

    def total(self, x: Tensor) -> Tensor:
        def shares(g: Tensor, taps: list[Tensor], positions: Tensor) -> Tensor:
            for tap, length, stride in zip(taps, self.slide.taps, self.slide.strides, strict=True):
                g = g if length % stride == 0 else prim.where(tap < length, g, 0)
            return g

        y = self.reduced(self.slide.windows(x), "sum")
        return prim.with_gradient(y, x, lambda g, y: self._spread(shares, g))

    def sizes(self, exclusive: bool) -> Tensor:
        """The elements in each window. What `ceil_mode` adds to the padding never counts."""
        slide, count = self.asked, prim.full((), 1, DType.INT64)
        if not self.is_padded:
            return count.like(sizes.product(slide.taps))
        for axis, size in enumerate(self.shape):
            start = prim.iota(self.counts, axis) * slide.strides[axis] - slide.before[axis]
            end = (start + slide.taps[axis]).minimum(
                size if exclusive else size + slide.before[axis]
            )
            count = count * (end - (start.maximum(0) if exclusive else start)).maximum(0)
        return count

    def largest(self) -> tuple[Tensor, Tensor]:
        """Each window's maximum, and where in its plane that first stands. It gets the gradient."""
        windows, positions = self.slide.windows(self.x), self._positions()
        seen = prim.where(positions < NOWHERE, windows, -math.inf) if self.is_padded else windows

        def first(y: Tensor) -> Tensor:
            peak = y.reshape([*y.shape, *[1] * self.rank])
            hit = windows.eq(peak) | windows.ne(windows)
            return self.reduced(prim.where(hit, positions, NOWHERE), "min")

        def shares(g: Tensor, chosen: Tensor, taps: list[Tensor], positions: Tensor) -> Tensor:
            return prim.where(chosen.eq(positions), g, 0)

        y, slide = self.reduced(seen, "max"), self.slide
        pads = zip(slide.taps * 2, slide.before + slide.after, strict=True)
        if not all(sizes.nonnegative(taps - 1 - pad) for taps, pad in pads):
            y = prim.where(self.sizes(exclusive=True) > 0, y, _OF_NOTHING)
        peaks = prim.with_gradient(y, self.x, lambda g, y: self._spread(shares, g, first(y)))
        return peaks, first(y)

    def _positions(self) -> Tensor:
        shape = self.slide.padded_shape(self.shape)
        index = [prim.iota(shape, axis) - n for axis, n in enumerate(self.slide.before)]
        plane = self._flattened(index)
        return prim.windows_of(plane, counts=self.counts, taps=self.slide.taps, **self.slide.steps)

    def _flattened(self, index: list[Tensor]) -> Tensor:
        """Row-major positions in a plane, and `NOWHERE` outside it."""
        flat, inside = index[0].like(0), index[0].like(0).eq(0)
        for i, size in zip(index, self.shape, strict=True):
            flat, inside = flat * size + i, inside & (i >= 0) & (i < size)
        return prim.where(inside, flat, NOWHERE).cast(DType.INT32)

    def _spread(self, shares: Callable[..., Tensor], *pooled: Tensor) -> Tensor:
        """For each element of `x`, the sum of its `shares` in the windows that may cover it.

        Position `j*stride + r` is tap `q*stride + r` of window `j - q`, so this gathers, and needs
        no tensor of all the taps. `shares` takes the elements of `pooled` at those windows, the
        taps along each axis, and the element's position.
        """
        slide, rank, ones = self.slide, self.rank, (1,) * self.rank
        turns = tuple(map(sizes.ceildiv, slide.taps, slide.strides))
        rows, extents, halos = zip(*(self._phases(k, turns[k]) for k in range(rank)), strict=True)
        phases = [n for pair in zip(rows, slide.strides, strict=True) for n in pair]

        def around(y: Tensor) -> Tensor:
            padded = placed(y, [n - 1 for n in turns], halos)
            near = prim.windows_of(padded, counts=rows, taps=turns, strides=ones, dilations=ones)
            return near.reshape([*y.shape[:2], *(n for row in rows for n in (row, 1)), *turns])

        inner, plane = (*phases, *turns), (*phases, *ones)
        taps = [
            (turns[k] - 1 - prim.iota(inner, 2 * rank + k)) * step + prim.iota(inner, 2 * k + 1)
            for k, step in enumerate(slide.strides)
        ]
        index = [
            prim.iota(plane, 2 * k) * step + prim.iota(plane, 2 * k + 1) - slide.before[k]
            for k, step in enumerate(slide.strides)
        ]
        each = shares(*map(around, pooled), taps, self._flattened(index))
        total = self.reduced(each.broadcast([*each.shape[:2], *inner]), "sum")
        whole = total.reshape(
            [*each.shape[:2], *map(sizes.product, zip(rows, slide.strides, strict=True))]
        )
        return cropped(placed(whole, [0] * rank, extents), slide.before, self.shape)

    def _phases(self, axis: int, turns: Any) -> Shape:
        """Along an axis: the values of `j`, room for their positions, and the windows they see."""
        stride, count = self.slide.strides[axis], self.counts[axis]
        if turns == 1:
            padded = self.slide.padded_shape(self.shape)[axis]
            return count, padded + stride - self.slide.taps[axis], count
        rows = sizes.ceildiv(self.slide.before[axis] + self.shape[axis], stride)
        return rows, rows * stride, turns - 1 + sizes.maximum(rows, count)

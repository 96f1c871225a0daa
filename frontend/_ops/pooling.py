"""Pooling over windows of one size."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from oarlock._core.aliases import aliased
from oarlock._core.operations import operation
from oarlock._ops.arithmetic import checked, power_by
from oarlock._ops.kinds import Sizes, Tensor, prim
from oarlock._ops.promotion import float_only, require_float
from oarlock._ops.shapes import conformed
from oarlock._ops.sliding import Sliding, channels_first, cropped, in_format, per_axis, placed
from oarlock.dialects import guards, sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Shape

NOWHERE = 2**31 - 1  # a position past that of any element
_OF_NOTHING = -3.4028234663852886e38  # Paddle's maximum of a window that lies in the padding


class _Pool:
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
        return prim.with_gradient(y, self.x, lambda g, y: self._spread(shares, g, first(y))), first(
            y
        )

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


@operation(returns=tuple)
def _max_pool(
    x: Tensor,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    return_mask: bool,
    ceil_mode: bool,
    data_format: str,
    rank: int,
) -> tuple[Tensor, ...]:
    image = channels_first(require_float(x), data_format, rank).cast(x.dtype.computed_as)
    y, first = _Pool(image, kernel_size, stride, padding, ceil_mode, data_format).largest()
    results = y.cast(x.dtype), prim.where(first < NOWHERE, first, -1)
    return tuple(in_format(part, data_format) for part in results[: 1 + bool(return_mask)])


@operation()
@float_only
def avg_pool(
    x: Tensor,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    ceil_mode: bool,
    exclusive: bool,
    divisor_override: float | None,
    data_format: str,
    rank: int,
) -> Tensor:
    x = channels_first(x, data_format, rank)
    pool = _Pool(x, kernel_size, stride, padding, ceil_mode, data_format)
    y = pool.total(x) / pool.sizes(exclusive).maximum(1).cast(x.dtype)
    if divisor_override is not None:  # Paddle rescales the mean, also that of a window cut short
        if divisor_override == 0:
            raise ValueError("divisor_override cannot be 0")
        y = y * sizes.product(pool.slide.taps) / divisor_override
    return in_format(y, data_format)


@operation()
@float_only
def _lp_pool(
    x: Tensor,
    norm_type: float,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    ceil_mode: bool,
    data_format: str,
    rank: int,
) -> Tensor:
    if isinstance(padding, bool):  # `ceil_mode`, where PyTorch has it
        padding, ceil_mode = 0, padding
    if norm_type == 0:
        raise ValueError("norm_type cannot be 0")
    x = channels_first(x, data_format, rank)
    pool = _Pool(x, kernel_size, stride, padding, ceil_mode, data_format)
    if norm_type == math.inf:
        return in_format(pool.largest()[0], data_format)
    if norm_type == -math.inf:  # the root is a power of 0, so the result is 1 whatever `x` is
        return in_format(power_by(pool.total(x), 0), data_format)
    return in_format(power_by(pool.total(power_by(x, norm_type)), 1 / norm_type), data_format)


@operation()
def _max_unpool(
    x: Tensor,
    indices: Tensor,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    data_format: str,
    output_size: Sizes | None,
    rank: int,
) -> Tensor:
    x, indices = (channels_first(part, data_format, rank) for part in (x, indices))
    if indices.dtype.kind not in "iu":
        raise TypeError(f"the indices must be integers, but are {indices.dtype.label}")
    taps = per_axis(kernel_size, rank, "kernel_size")
    strides = per_axis(taps if stride is None else stride, rank, "stride")
    axes = zip(x.shape[2:], taps, strides, per_axis(padding, rank, "padding", 0), strict=True)
    shape = usual = tuple((size - 1) * step + k - 2 * pad for size, k, step, pad in axes)
    if output_size is not None:
        whole = isinstance(output_size, list | tuple) and len(output_size) == rank + 2
        shape = per_axis(output_size[2:] if whole else output_size, rank, "output_size")
    complaint = f"output_size must be within a stride of {list(usual)}, but is {list(shape)}"
    for size, middle, step in zip(shape, usual, strides, strict=True):
        guards.require_at_least(size, 1, f"the padding leaves an output of {list(shape)}")
        guards.require_at_least(size, middle - step + 1, complaint)
        guards.require_at_least(middle + step - 1, size, complaint)
    flat, area = (*x.shape[:2], sizes.product(x.shape[2:])), sizes.product(shape)
    at = conformed(indices, x.shape, "each element needs an index").reshape(flat).cast(DType.INT64)
    message = "index {value} is out of range for a plane of {limit} elements"
    at = checked(at, (at >= 0) & (at < area), IndexError, message, area)
    y = x.reshape(flat)
    planes = prim.scatter(prim.full([*flat[:2], area], 0, x.dtype), at, y, axis=2, combine="set")
    if x.dtype.is_float:  # as in Paddle, an element that a later one overwrites has a gradient too
        planes = prim.with_gradient(planes, y, lambda g, _: prim.gather(g, at, axis=2))
    return in_format(planes.reshape([*flat[:2], *shape]), data_format)


def with_mask(results: tuple[Any, ...], return_mask: bool) -> Any:
    return results if return_mask else results[0]


@aliased(input="x")
def max_pool1d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Any:
    """The maximum of each window. The mask holds its position in the flattened plane."""
    settings = kernel_size, stride, padding, return_mask, ceil_mode, "NCL"
    return with_mask(_max_pool(x, *settings, 1, name), return_mask)


@aliased(input="x")
def max_pool2d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Any:
    """The maximum of each window. The mask holds its position in the flattened plane."""
    settings = kernel_size, stride, padding, return_mask, ceil_mode, data_format
    return with_mask(_max_pool(x, *settings, 2, name), return_mask)


@aliased(input="x")
def max_pool3d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Any:
    """The maximum of each window. The mask holds its position in the flattened plane."""
    settings = kernel_size, stride, padding, return_mask, ceil_mode, data_format
    return with_mask(_max_pool(x, *settings, 3, name), return_mask)


@aliased(input="x")
def avg_pool1d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    exclusive: bool = True,
    ceil_mode: bool = False,
    name: str | None = None,
) -> Any:
    """The mean of each window. If `exclusive`, the padding does not count."""
    settings = kernel_size, stride, padding, ceil_mode, exclusive, None, "NCL"
    return avg_pool(x, *settings, 1, name)


@aliased(input="x")
def avg_pool2d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Any:
    """The mean of each window. If `exclusive`, the padding does not count."""
    settings = kernel_size, stride, padding, ceil_mode, exclusive, divisor_override, data_format
    return avg_pool(x, *settings, 2, name)


@aliased(input="x")
def avg_pool3d(
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: float | None = None,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Any:
    """The mean of each window. If `exclusive`, the padding does not count."""
    settings = kernel_size, stride, padding, ceil_mode, exclusive, divisor_override, data_format
    return avg_pool(x, *settings, 3, name)


@aliased(input="x")
def lp_pool1d(
    x: Any,
    norm_type: float,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    data_format: str = "NCL",
    name: str | None = None,
) -> Any:
    """`sum(x ** norm_type) ** (1 / norm_type)` over each window."""
    return _lp_pool(x, norm_type, kernel_size, stride, padding, ceil_mode, data_format, 1, name)


@aliased(input="x")
def lp_pool2d(
    x: Any,
    norm_type: float,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Any:
    """`sum(x ** norm_type) ** (1 / norm_type)` over each window."""
    return _lp_pool(x, norm_type, kernel_size, stride, padding, ceil_mode, data_format, 2, name)


@aliased(input="x")
def max_unpool1d(
    x: Any,
    indices: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    data_format: str = "NCL",
    output_size: Any = None,
    name: str | None = None,
) -> Any:
    """Zeros, with each element where the mask of `max_pool1d` says."""
    return _max_unpool(x, indices, kernel_size, stride, padding, data_format, output_size, 1, name)


@aliased(input="x")
def max_unpool2d(
    x: Any,
    indices: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    data_format: str = "NCHW",
    output_size: Any = None,
    name: str | None = None,
) -> Any:
    """Zeros, with each element where the mask of `max_pool2d` says."""
    return _max_unpool(x, indices, kernel_size, stride, padding, data_format, output_size, 2, name)


@aliased(input="x")
def max_unpool3d(
    x: Any,
    indices: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    data_format: str = "NCDHW",
    output_size: Any = None,
    name: str | None = None,
) -> Any:
    """Zeros, with each element where the mask of `max_pool3d` says."""
    return _max_unpool(x, indices, kernel_size, stride, padding, data_format, output_size, 3, name)

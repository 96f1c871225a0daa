"""`interpolate`. Each axis is resized in turn, as a weighted sum of a few of its elements."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from oarlock._core.operations import operation
from oarlock._ops.adaptive_pooling import adaptive_avg_pool
from oarlock._ops.arithmetic import checked
from oarlock._ops.kinds import Sizes, Tensor, prim
from oarlock._ops.promotion import floating
from oarlock._ops.shapes import truncated
from oarlock._ops.sliding import channels_first, in_format, per_axis
from oarlock.dialects import guards, sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Dim

# The numbers of spatial axes that each mode is for.
_RANKS = {
    "nearest": (1, 2, 3), "area": (1, 2, 3), "linear": (1,), "bilinear": (2,), "bicubic": (2,),
    "trilinear": (3,),
}  # fmt: skip
_FORMATS = {1: "NCW", 2: "NCHW", 3: "NCDHW"}
_FINEST = 1 << 20  # denominator of a scale factor


@dataclass(frozen=True)
class _Axis:
    """From `size` elements to `count`. A `factor` that was asked for sets their spacing."""

    size: Dim
    count: Dim
    factor: float | Tensor | None
    align_corners: bool
    is_planar: bool  # one of two axes

    def spacing(self, dtype: DType) -> Tensor:
        if self.align_corners:
            gaps = prim.full((), self.count - 1, dtype)
            return prim.where(gaps > 0, (self.size - 1) / gaps, 0)
        if isinstance(self.factor, prim.Value):
            return 1 / self.factor.cast(dtype)
        if self.factor:
            return prim.full((), 1 / self.factor, dtype)
        return prim.full((), self.size, dtype) / self.count

    def is_unchanged(self) -> bool:
        """A factor that is too near 1 to add an element changes nothing."""
        if isinstance(self.factor, float) and 1 < self.factor < 2:
            return guards.equal(self.size, self.count)
        return self.size == self.count

    def sources(self, dtype: DType, centred: bool) -> Tensor:
        """Where each new element lies among the old ones, as [1, count]."""
        index = prim.iota([1, self.count], 1).cast(dtype)
        spacing = self.spacing(dtype)
        if self.is_planar:  # as in Paddle, a lone element lies at the start and not in the middle
            spacing = prim.where(prim.full((), self.count, dtype) > 1, spacing, 0)
        if centred and not self.align_corners:
            return (index + 0.5) * spacing - 0.5
        return index * spacing


def _tent(distance: Tensor) -> Tensor:
    return (1 - distance).maximum(0)


def _keys(a: float) -> Callable[[Tensor], Tensor]:
    """The cubic of Keys (1981)."""

    def weight(t: Tensor) -> Tensor:
        near, far = ((a + 2) * t - (a + 3)) * t * t + 1, (((t - 5) * t + 8) * t - 4) * a
        return prim.where(t < 1, near, prim.where(t < 2, far, 0))

    return weight


def _taps(axis: _Axis, dtype: DType, cubic: bool, centred: bool) -> tuple[Tensor, Tensor]:
    """The positions and the weights of the elements that make each new one, as [taps, count]."""
    source, reach = axis.sources(dtype, centred or cubic), 2 if cubic else 1
    source = source if cubic else source.maximum(0)
    positions = prim.floor(source) + (prim.iota([2 * reach, 1], 0) + (1 - reach)).cast(dtype)
    return positions, (_keys(-0.75) if cubic else _tent)(abs(positions - source))


def _antialiased_taps(axis: _Axis, dtype: DType, cubic: bool) -> tuple[Tensor, Tensor]:
    """The filter widens as the axis shrinks, and what falls outside the axis does not count."""
    spacing, reach = axis.spacing(dtype), 2 if cubic else 1
    width = spacing.maximum(1)
    centre = (prim.iota([1, axis.count], 1).cast(dtype) + 0.5) * spacing
    most = 2 * reach * sizes.ceildiv(axis.size, sizes.maximum(axis.count - 1, 1)) + 2
    first = prim.floor(centre - width * reach + 0.5).maximum(0)
    positions = first + prim.iota([most, 1], 0).cast(dtype)
    weights = (_keys(-0.5) if cubic else _tent)(abs(positions + 0.5 - centre) / width)
    weights = prim.where(positions < axis.size, weights, 0)
    return positions, weights / weights.sum([0])


def _picked(x: Tensor, k: int, positions: Tensor) -> Tensor:
    """Axis `k` becomes [taps, count]. A position outside it reads its nearest end."""
    shape = (*x.shape[:k], *positions.shape, *x.shape[k + 1 :])
    index = positions.cast(DType.INT64).maximum(0).minimum(x.shape[k] - 1)
    index = index.reshape([positions.numel, *[1] * (x.ndim - k - 1)])
    flat = prim.replaced(x.shape, k, positions.numel)
    return prim.gather(x, index.broadcast(flat), axis=k).reshape(shape)


def _nearest(x: Tensor, k: int, axis: _Axis) -> Tensor:
    shape = prim.replaced(x.shape, k, axis.count)
    copies = sizes.exact_quotient(axis.count, axis.size)
    if copies in (1, 2, 4, 8) and axis.factor in (None, copies):  # the spacing is exact
        outer, inner = x.shape[: k + 1], x.shape[k + 1 :]
        return x.reshape([*outer, 1, *inner]).broadcast([*outer, copies, *inner]).reshape(shape)
    return _picked(x, k, axis.sources(DType.FLOAT32, False)).reshape(shape)


def _blended(x: Tensor, k: int, positions: Tensor, weights: Tensor) -> Tensor:
    weights = weights.reshape([*weights.shape, *[1] * (x.ndim - k - 1)])
    total = (_picked(x, k, positions) * weights).sum([k])
    return total.reshape(prim.replaced(x.shape, k, positions.shape[1]))


def _scaled(size: Dim, factor: float | Tensor) -> Dim:
    """`size * factor`, rounded down. Where that is whole on paper, rounding errors decide."""
    if isinstance(factor, prim.Value):
        count = factor.cast(DType.FLOAT64) * size
        message = "scale_factor must be positive, and leave at least one element"
        fine = (count >= 1) & (factor < 2**31)
        return prim.size_from(checked(count.cast(DType.INT64), fine, ValueError, message))
    exact = Fraction(factor).limit_denominator(_FINEST)
    product = size * exact.numerator
    is_close = exact != factor and guards.equal(product % exact.denominator, 0)
    if is_close and isinstance(known := guards.pinned(size), int):
        return int(known * factor)
    return product // exact.denominator


def _factors(scale_factor: Any, rank: int) -> list[Any]:
    """Numbers, or in a Program also 0-d tensors."""
    if isinstance(scale_factor, prim.Value):
        flat = prim.stop_gradient(scale_factor.cast(DType.FLOAT32)).reshape([scale_factor.numel])
        count = 1 if guards.equal(flat.numel, 1) else rank
        guards.require_equal(flat.numel, count, f"scale_factor needs one number or {rank}")
        return [prim.narrow(flat, 0, k % count, 1).reshape(()) for k in range(rank)]
    factors = scale_factor if isinstance(scale_factor, list | tuple) else [scale_factor] * rank
    if len(factors) != rank or not all(
        isinstance(f, int | float) and 0 < f < 2**31 for f in factors
    ):
        raise ValueError(f"scale_factor needs one positive number or {rank}, but is {scale_factor}")
    return list(factors)


def _axes(x: Tensor, size: Any, scale_factor: Any, corners: bool, recompute: bool) -> list[_Axis]:
    if (size is None) == (scale_factor is None):
        raise ValueError("takes either size or scale_factor")
    factors: list[Any] = [None] * (x.ndim - 2)
    if size is None:
        factors = _factors(scale_factor, x.ndim - 2)
        size = list(map(_scaled, x.shape[2:], factors))
        if isinstance(scale_factor, prim.Value):  # `is_unchanged`, at run time
            change = sum(
                (new - old) * (new - old) for old, new in zip(x.shape[2:], size, strict=True)
            )
            factors = [prim.where(prim.full((), change, DType.INT64) > 0, f, 1) for f in factors]
    elif recompute:
        raise ValueError("recompute_scale_factor needs a scale_factor")
    for old in x.shape[2:]:
        guards.require_at_least(old, 1, "there is nothing to interpolate")
    counts = per_axis(truncated(size), x.ndim - 2, "the new size")
    axes = zip(x.shape[2:], counts, factors, strict=True)
    settings = bool(corners), x.ndim == 4
    return [_Axis(old, new, None if recompute else f, *settings) for old, new, f in axes]


def _whole_sizes(given: dict[str, Any]) -> None:
    """A size such as `height / 2` is a float, and is rounded down."""
    if isinstance(given["size"], list | tuple):
        given["size"] = [int(n) if isinstance(n, float | np.floating) else n for n in given["size"]]


@operation(prepare=_whole_sizes)
def _interpolate(
    x: Tensor,
    size: Sizes | None = None,
    scale_factor: Any | None = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    recompute_scale_factor: bool = False,
    antialias: bool = False,
) -> Tensor:
    mode, rank = mode.lower(), x.ndim - 2
    if rank not in _RANKS.get(mode, ()):
        fitting = [name for name, ranks in _RANKS.items() if rank in ranks]
        raise ValueError(f"the modes for {x.ndim} axes are {fitting}, but got {mode!r}")
    if align_mode not in (0, 1) or (align_corners and mode == "nearest"):
        raise ValueError("align_mode must be 0 or 1, and 'nearest' cannot align the corners")
    if antialias and mode not in ("bilinear", "bicubic"):
        raise ValueError("antialias is for 'bilinear' and 'bicubic'")
    data_format = (data_format or _FORMATS[rank]).upper()
    data_format = {"NCW": "NCL", "NWC": "NLC"}.get(data_format, data_format)
    y = channels_first(x, data_format, rank)
    axes = _axes(y, size, scale_factor, align_corners, recompute_scale_factor)
    if mode == "area":
        return adaptive_avg_pool(x, [axis.count for axis in axes], data_format, rank)
    if all(axis.is_unchanged() for axis in axes):
        return x
    for k, axis in reversed(list(enumerate(axes, 2))):
        if mode == "nearest":
            y = _nearest(y, k, axis)
            continue
        y, cubic = floating(y).cast(floating(x).dtype.computed_as), mode == "bicubic"
        if antialias:
            y = _blended(y, k, *_antialiased_taps(axis, y.dtype, cubic))
        else:
            y = _blended(y, k, *_taps(axis, y.dtype, cubic, centred=align_mode == 0))
    return in_format(y.cast(x.dtype), data_format)


def interpolate(*args: Any, **keywords: Any) -> Any:
    """Resizes the spatial axes to `size`, or by `scale_factor`.

    Takes `x, size, scale_factor, mode, align_corners`, and then either `align_mode, data_format,
    recompute_scale_factor, antialias` or the last two of those alone.
    """
    if len(args) > 5 and type(args[5]) is not int:
        named = dict(zip(("recompute_scale_factor", "antialias"), args[5:], strict=False))
        return _interpolate(*args[:5], **named, **keywords)
    return _interpolate(*args, **keywords)


def upsample(
    x: Any,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    name: str | None = None,
) -> Any:
    """The same as `interpolate`."""
    return _interpolate(
        x, size, scale_factor, mode, align_corners, align_mode, data_format, name=name
    )

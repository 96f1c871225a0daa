"""Data formats and the geometry of sliding windows, for the bodies of Paddle functions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.shapes import conformed, integers
from oarlock.dialects import guards, sizes
from oarlock.dialects.sizes import Dim, Shape

# By the number of spatial axes: with the channels first, and with them last.
FORMATS = {1: ("NCL", "NLC"), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}


def is_channels_last(data_format: str, rank: int | None = None) -> bool:
    """Without a rank, the format of any will do."""
    known = FORMATS[rank] if rank else ("NC", *(x for pair in FORMATS.values() for x in pair))
    if data_format not in known:
        raise ValueError(f"data_format must be one of {list(known)}, but is {data_format!r}")
    return data_format[1] != "C"


def channels_first(x: Tensor, data_format: str, rank: int) -> Tensor:
    last = is_channels_last(data_format, rank)
    if x.ndim != rank + 2:
        raise ValueError(f"the input must have {rank + 2} axes, as in {data_format!r}")
    return x.transpose([0, rank + 1, *range(1, rank + 1)]) if last else x


def in_format(y: Tensor, data_format: str) -> Tensor:
    """Undoes `channels_first`."""
    return y if data_format[1] == "C" else y.transpose([0, *range(2, y.ndim), 1])


def per_channel(values: Tensor, x: Tensor, axis: int, name: str) -> Tensor:
    """One value for each position along an axis of `x`, ready to broadcast."""
    count, flat = x.shape[axis], values.reshape([values.numel])
    fitting = conformed(flat, [count], f"the {name} must have {count} elements")
    return fitting.cast(x.dtype).reshape(prim.replaced((1,) * x.ndim, axis, count))


def per_axis(value: Any, rank: int, name: str, least: int = 1) -> tuple[Any, ...]:
    """One integer for all the spatial axes, or one for each."""
    found = integers(value, name)
    found = found * rank if len(found) == 1 and not isinstance(value, list | tuple) else found
    if len(found) != rank:
        raise ValueError(f"{name} needs one integer or {rank}, but is {found}")
    for size in found:
        guards.require_at_least(size, least, f"{name} must be at least {least}, but is {found}")
    return tuple(found)


def explicit_padding(padding: Any, rank: int, last: bool) -> tuple[Shape, Shape]:
    """Before and after each spatial axis, from any of the ways to list that."""
    listed = isinstance(padding, list | tuple)
    if listed and len(padding) == rank + 2 and isinstance(padding[0], list | tuple):
        pairs = [per_axis(pair, 2, "padding", 0) for pair in padding]
        if any((*pairs.pop(0), *pairs.pop(-1 if last else 0))):
            raise ValueError(f"the batch and the channels cannot be padded, but got {padding}")
        padding = [size for pair in pairs for size in pair]
    if listed and len(padding) == 2 * rank:
        both = per_axis(padding, 2 * rank, "padding", 0)
        return both[::2], both[1::2]
    same = per_axis(padding, rank, "padding", 0)
    return same, same


@dataclass(frozen=True)
class Sliding:
    """Windows of `taps` elements, over axes that have padding `before` and `after` them."""

    taps: Shape
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    before: Shape
    after: Shape

    @classmethod
    def of(
        cls, shape: Shape, taps: Shape, stride: Any, padding: Any, dilation: Any, data_format: str
    ) -> Sliding:
        """From Paddle's arguments, for an input whose spatial axes have this shape."""
        rank = len(shape)
        strides, dilations = per_axis(stride, rank, "stride"), per_axis(dilation, rank, "dilation")
        if not isinstance(padding, str) or padding.upper() == "VALID":
            padding = 0 if isinstance(padding, str) else padding
            last = is_channels_last(data_format)
            return cls(taps, strides, dilations, *explicit_padding(padding, rank, last))
        if padding.upper() != "SAME":
            raise ValueError(f"padding must be 'SAME', 'VALID' or integers, but is {padding!r}")
        totals = [
            sizes.maximum((sizes.ceildiv(size, s) - 1) * s + k - size, 0)
            for size, k, s in zip(shape, taps, strides, strict=True)
        ]
        before, after = zip(*((n // 2, (n + 1) // 2) for n in totals), strict=True)
        return cls(taps, strides, (1,) * rank, before, after)  # "SAME" ignores a dilation in Paddle

    @property
    def spans(self) -> Shape:
        """From a window's first element to its last."""
        return tuple((k - 1) * d + 1 for k, d in zip(self.taps, self.dilations, strict=True))

    @property
    def steps(self) -> dict[str, Any]:
        return {"strides": self.strides, "dilations": self.dilations}

    def padded_shape(self, shape: Sequence[Dim]) -> Shape:
        return tuple(map(sizes.total, zip(self.before, shape, self.after, strict=True)))

    def overhanging(self, shape: Sequence[Dim], ceil: bool = False) -> Sliding:
        """With more padding after the axes, for windows that reach past their end.

        Those of `ceil` do. And as Paddle rounds the count towards zero, so does a lone window
        that is less than a stride too long. Code that is compiled ahead refuses that one.
        """
        after = []
        axes = zip(self.padded_shape(shape), self.spans, self.strides, self.after, strict=True)
        for size, span, stride, pad in axes:
            more = stride - 1 if ceil else 0
            if stride > 1 and guards.knows(size - span) and not guards.at_least(size + more, span):
                more += stride - 1
            after.append(pad + more)
        return replace(self, after=tuple(after))

    def counts(self, shape: Sequence[Dim]) -> Shape:
        """How many windows fit along each axis."""
        padded = self.padded_shape(shape)
        complaint = f"a window of {list(self.spans)} does not fit in {list(padded)}, with padding"
        for size, span in zip(padded, self.spans, strict=True):
            guards.require_at_least(size, span, complaint)
        rooms = zip(padded, self.spans, self.strides, strict=True)
        return tuple((size - span) // stride + 1 for size, span, stride in rooms)

    def windows(self, x: Tensor) -> Tensor:
        """The last axes become the windows and then their taps. The padding is zeros."""
        shape = x.shape[-len(self.taps) :]
        padded = placed(x, self.before, self.padded_shape(shape))
        return prim.windows_of(padded, counts=self.counts(shape), taps=self.taps, **self.steps)


def placed(x: Tensor, starts: Sequence[Dim], shape: Sequence[Dim]) -> Tensor:
    """`x` among zeros. The settings are for the last axes."""
    kept = x.ndim - len(shape)
    window = {"starts": (*[0] * kept, *starts), "steps": (1,) * x.ndim}
    return prim.pad(x, shape=(*x.shape[:kept], *shape), **window)


def cropped(x: Tensor, starts: Sequence[Dim], shape: Sequence[Dim]) -> Tensor:
    """Undoes `placed`."""
    kept = x.ndim - len(shape)
    window = {"starts": (*[0] * kept, *starts), "steps": (1,) * x.ndim}
    return prim.slice(x, shape=(*x.shape[:kept], *shape), **window)

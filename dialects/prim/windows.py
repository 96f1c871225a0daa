"""Primitives that slide a window over the last axes.

Along each of them, tap `k` of window `o` lies at `o*stride + k*dilation`.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock.dialects import sizes
from oarlock.dialects.prim.base import Primitive, Value, primitive, rule
from oarlock.dialects.prim.elementwise import Gradients
from oarlock.dialects.prim.placement import ScatterAddOp
from oarlock.dialects.prim.views import IotaOp, View, window
from oarlock.dialects.sizes import Shape
from oarlock.dialects.syntax import Spec

Steps = tuple[int, ...]


def _check_reach(
    extents: Shape, counts: Shape, taps: Shape, strides: Steps, dilations: Steps
) -> None:
    ranks = {len(x) for x in (extents, counts, taps, strides, dilations)}
    rule(len(ranks) == 1 and min(strides + dilations) > 0, "needs positive steps for each axis")
    last = places(tuple(n - 1 for n in counts), tuple(n - 1 for n in taps), strides, dilations)
    for extent, place, count, length in zip(extents, last, counts, taps, strict=True):
        room = extent - place
        inside = 0 in (count, length) or not isinstance(room, int) or room > 0
        rule(inside, f"the windows reach outside {list(extents)}")


def places(windows: Any, taps: Any, strides: Steps, dilations: Steps) -> Any:
    steps = zip(windows, taps, strides, dilations, strict=True)
    return tuple(o * stride + k * dilation for o, k, stride, dilation in steps)


@primitive
class WindowsOp(View):
    """Replaces the last axes by `counts` windows, followed by the `taps` of each."""

    name = "prim.windows"

    @staticmethod
    def infer(x: Spec, counts: Shape, taps: Shape, **steps: Steps) -> Spec:
        _check_reach(x.shape[-len(taps) :], counts, taps, **steps)
        return Spec(x.dtype, (*x.shape[: -len(taps)], *counts, *taps))

    @staticmethod
    def reference(x: np.ndarray, counts: Any, taps: Any, **steps: Steps) -> Any:
        index = np.indices((*counts, *taps))
        return x[..., *places(index[: len(taps)], index[len(taps) :], **steps)]

    @staticmethod
    def source(index: Shape, before: Shape, counts: Shape, taps: Shape, **steps: Steps) -> Shape:
        kept = len(before) - len(taps)
        return index[:kept] + places(index[kept : len(before)], index[len(before) :], **steps)

    @staticmethod
    def vjp(g: Value, y: Value, x: Value, counts: Shape, taps: Shape, **steps: Steps) -> Gradients:
        return (overlap_add(g, x.shape[-len(taps) :], **steps),)


def overlap_add(x: Value, shape: Shape, strides: Steps, dilations: Steps) -> Value:
    """Adds windows into zeros whose last axes have `shape`: the transpose of `windows`."""
    rank = len(shape)
    kept, inner = x.shape[: -2 * rank], x.shape[-2 * rank :]
    index = [IotaOp.of(shape=inner, axis=axis) for axis in range(2 * rank)]
    first, *others = places(index[:rank], index[rank:], strides, dilations)
    for place, extent in zip(others, shape[1:], strict=True):
        first = first * extent + place
    flat = (*kept, sizes.product(inner))
    wide, at = x.cast(x.dtype.computed_as).reshape(flat), first.broadcast(x.shape).reshape(flat)
    total = ScatterAddOp.of(wide, at, axis=len(kept), size=sizes.product(shape))
    return total.reshape((*kept, *shape)).cast(x.dtype)


class Convolution(Primitive):
    """One derivative of the sum of `y[b, g, m, o...] * w[g, m, c, k...] * x[b, g, c, place...]`.

    The derivative by each of the three takes the other two, so the gradients of any of them are
    among them. `g` counts groups. `x` has zeros `before` and `after` it along each sliding axis,
    and the windows stay within those. `shape` gives the result's sliding axes.
    """

    @staticmethod
    def trio(a: Shape, b: Shape, shape: Shape) -> tuple[Shape, Shape, Shape]:
        """The shapes of x, w and y, given those of the operands."""
        raise NotImplementedError

    @classmethod
    def check(cls, a: Spec, b: Spec, shape: Shape, before: Shape, after: Shape, **by: Steps) -> Any:
        rule(a.dtype is b.dtype and a.dtype.is_float, "takes floats of one dtype")
        rule(len(a.shape) == len(b.shape) == 3 + len(shape), "the ranks do not fit")
        x, w, y = cls.trio(a.shape, b.shape, shape)
        rule(x[:3] == (y[0], w[0], w[2]) and y[1:3] == w[:2], "the channels do not fit")
        _check_reach(padded_shape(x[3:], before, after), y[3:], w[3:], **by)
        return x, w, y


def padded_shape(shape: Shape, before: Shape, after: Shape) -> Shape:
    return tuple(map(sizes.total, zip(before, shape, after, strict=True)))


def _padded(x: np.ndarray, before: Any, after: Any) -> np.ndarray:
    return np.pad(x.astype(np.float64), [(0, 0)] * 3 + [*zip(before, after, strict=True)])


def _taps(taps: Any, counts: Any, strides: Steps, dilations: Steps) -> Iterator[tuple[Any, Any]]:
    """Each tap, and the elements of the padded `x` that it meets, as NumPy indices."""
    for tap in np.ndindex(*taps):
        yield (..., *tap), (..., *places(np.indices(counts), tap, strides, dilations))


@primitive
class ConvOp(Convolution):
    """`y`, from `x` and `w`."""

    name = "prim.conv"

    @staticmethod
    def trio(a: Shape, b: Shape, shape: Shape) -> tuple[Shape, Shape, Shape]:
        return a, b, (a[0], *b[:2], *shape)

    @classmethod
    def infer(cls, x: Spec, w: Spec, **geometry: Any) -> Spec:
        return Spec(x.dtype, cls.check(x, w, **geometry)[2])

    @staticmethod
    def reference(x: Any, w: Any, shape: Any, before: Any, after: Any, **steps: Steps) -> Any:
        x, y = _padded(x, before, after), np.zeros((len(x), *w.shape[:2], *shape))
        for tap, met in _taps(w.shape[3:], shape, **steps):
            y += np.einsum("bgc...,gmc->bgm...", x[met], w[tap])
        return y

    @staticmethod
    def vjp(g: Value, y: Value, x: Value, w: Value, shape: Shape, **rest: Any) -> Gradients:
        by_x = ConvTransposeOp.of(g, w, shape=x.shape[3:], **rest)
        return by_x, ConvWeightsOp.of(x, g, shape=w.shape[3:], **rest)


@primitive
class ConvTransposeOp(Convolution):
    """`x`, from `y` and `w`."""

    name = "prim.conv_transpose"

    @staticmethod
    def trio(a: Shape, b: Shape, shape: Shape) -> tuple[Shape, Shape, Shape]:
        return (*a[:2], b[2], *shape), b, a

    @classmethod
    def infer(cls, y: Spec, w: Spec, **geometry: Any) -> Spec:
        return Spec(y.dtype, cls.check(y, w, **geometry)[0])

    @staticmethod
    def reference(y: Any, w: Any, shape: Any, before: Any, after: Any, **steps: Steps) -> Any:
        x = _padded(np.zeros((*y.shape[:2], w.shape[2], *shape)), before, after)
        for tap, met in _taps(w.shape[3:], y.shape[3:], **steps):
            x[met] += np.einsum("bgm...,gmc->bgc...", y.astype(np.float64), w[tap])
        return x[..., *window(shape, before, (1,) * len(shape))]

    @staticmethod
    def vjp(g: Value, x: Value, y: Value, w: Value, shape: Shape, **rest: Any) -> Gradients:
        by_y = ConvOp.of(g, w, shape=y.shape[3:], **rest)
        return by_y, ConvWeightsOp.of(g, y, shape=w.shape[3:], **rest)


@primitive
class ConvWeightsOp(Convolution):
    """`w`, from `x` and `y`."""

    name = "prim.conv_weights"

    @staticmethod
    def trio(a: Shape, b: Shape, shape: Shape) -> tuple[Shape, Shape, Shape]:
        return a, (*b[1:3], a[2], *shape), b

    @classmethod
    def infer(cls, x: Spec, y: Spec, **geometry: Any) -> Spec:
        return Spec(x.dtype, cls.check(x, y, **geometry)[1])

    @staticmethod
    def reference(x: Any, y: Any, shape: Any, before: Any, after: Any, **steps: Steps) -> Any:
        x, w = _padded(x, before, after), np.zeros((*y.shape[1:3], x.shape[2], *shape))
        sliding = list(range(4, 4 + len(shape)))
        for tap, met in _taps(shape, y.shape[3:], **steps):
            w[tap] = np.einsum(x[met], [0, 1, 3, *sliding], y, [0, 1, 2, *sliding], [1, 2, 3])
        return w

    @staticmethod
    def vjp(g: Value, w: Value, x: Value, y: Value, shape: Shape, **rest: Any) -> Gradients:
        by_x = ConvTransposeOp.of(y, g, shape=x.shape[3:], **rest)
        return by_x, ConvOp.of(x, g, shape=y.shape[3:], **rest)

"""The rules of the host calls for Fourier transforms.

Each sums along its `axes` with the factors `exp(-2*pi*i*j*k/n)`, or their conjugates if it is
`inverse`, and divides `roots` times by the square root of the number of points. They are linear,
and the adjoint of each is one of them, in the other direction.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock.dialects.prim.base import Value, rule, where
from oarlock.dialects.prim.host import Routine, routine
from oarlock.dialects.prim.views import IotaOp, replaced
from oarlock.dialects.sizes import Shape
from oarlock.dialects.syntax import Spec

Axes = tuple[int, ...]


def _check(x: Spec, kinds: str, axes: Axes, inverse: bool, roots: int) -> None:
    rule(x.dtype.kind in kinds and not x.dtype.is_half, f"{x.dtype.label} is not supported")
    rule(0 < len(axes) == len(set(axes) & set(range(len(x.shape)))), f"bad axes {list(axes)}")
    rule(roots in (0, 1, 2), "divides by at most two roots")


def _halved(shape: Shape, axis: int) -> Shape:
    return replaced(shape, axis, shape[axis] // 2 + 1)


@routine
class Fft(Routine):
    name = "fft"

    @staticmethod
    def infer(x: Spec, **how: Any) -> list[Spec]:
        _check(x, "fc", **how)
        return [Spec(x.dtype.complex_type, x.shape)]

    @staticmethod
    def vjp(g: Sequence[Value], y: Any, x: Value, inverse: bool, **how: Any) -> list[Value]:
        whole = Fft.of(g[0], inverse=not inverse, **how)
        return [whole if x.dtype.is_complex else whole.real()]


@routine
class FftOfReals(Routine):
    """The first half along the last of the axes. The rest mirrors it."""

    name = "fft_of_reals"

    @staticmethod
    def infer(x: Spec, **how: Any) -> list[Spec]:
        _check(x, "f", **how)
        return [Spec(x.dtype.complex_type, _halved(x.shape, how["axes"][-1]))]

    @staticmethod
    def vjp(g: Sequence[Value], y: Any, x: Value, inverse: bool, **how: Any) -> list[Value]:
        share = _paired(g[0], x.shape, how["axes"][-1], 0.5)
        return [FftToReals.of(share, shape=x.shape, inverse=not inverse, **how)]


@routine
class FftToReals(Routine):
    """Takes such a half, and gives real numbers of that `shape`."""

    name = "fft_to_reals"

    @staticmethod
    def infer(x: Spec, shape: Shape, **how: Any) -> list[Spec]:
        _check(x, "c", **how)
        rule(x.shape == _halved(shape, how["axes"][-1]), f"takes half of {list(shape)}")
        return [Spec(x.dtype.real_type, shape)]

    @staticmethod
    def vjp(
        g: Sequence[Value], y: Any, x: Value, shape: Shape, inverse: bool, **how: Any
    ) -> list[Value]:
        half = FftOfReals.of(g[0], inverse=not inverse, **how)
        return [_paired(half, shape, how["axes"][-1], 2)]


def _paired(half: Value, whole: Shape, axis: int, factor: float) -> Value:
    """With a factor on the elements that also stand for their mirror images."""
    place = IotaOp.of(shape=half.shape, axis=axis)
    return where((place > 0) & (place * 2 < whole[axis]), half * factor, half)

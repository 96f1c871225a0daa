"""Fourier transforms.

`n` and `s` give the lengths of the signal, which is cut or padded with zeros to fit. `norm` names
the direction that divides by the number of points; with "ortho", each divides by its root.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._core.state import process
from oarlock._ops.kinds import FloatByDefault, Scalar, Sizes, Tensor, prim
from oarlock._ops.promotion import as_tensor, require_float
from oarlock._ops.shapes import axes_of, integer, integers, lesser
from oarlock._ops.sliding import cropped, placed
from oarlock.dialects import guards
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Shape

NORMS = ("backward", "ortho", "forward")


def _resized(x: Tensor, shape: Shape) -> Tensor:
    origin = [0] * x.ndim
    return placed(cropped(x, origin, list(map(lesser, x.shape, shape))), origin, shape)


def transformed(
    x: Tensor, lengths: Any, axes: Any, norm: str, inverse: bool, reals: str | None = None
) -> Tensor:
    """If `reals` is "in" or "out", the other side is the half that does not mirror the rest."""
    if norm not in NORMS:
        raise ValueError(f"norm must be one of {NORMS}, but is {norm!r}")
    given = None if lengths is None else integers(lengths, "the lengths")
    if axes is None:
        axes = list(range(x.ndim) if given is None else range(-len(given), 0))
    if not x.ndim or not (axes := axes_of(axes, x.ndim)):
        raise ValueError("there is no axis to transform")
    if given is not None and len(given) != len(axes):
        raise ValueError(f"got {len(given)} lengths for {len(axes)} axes")
    if reals == "in" and x.dtype.is_complex:
        raise TypeError(f"expected real numbers, but got {x.dtype.label}")
    shape, last = list(x.shape), axes[-1]
    shape[last] = 2 * (shape[last] - 1) if reals == "out" else shape[last]
    for k, axis in enumerate(axes):
        shape[axis] = size = shape[axis] if given is None else given[k]
        guards.require_at_least(
            size, int(given is not None), f"cannot transform {size} points along axis {axis}"
        )
    roots = 2 - NORMS.index(norm) if inverse else NORMS.index(norm)
    how, whole = {"axes": tuple(axes), "inverse": inverse, "roots": roots}, tuple(shape)
    if reals == "out":
        half = _resized(x, prim.replaced(whole, last, whole[last] // 2 + 1))
        return prim.fourier.FftToReals.of(half.cast(x.dtype.complex_type), shape=whole, **how)
    rule = prim.fourier.FftOfReals if reals else prim.fourier.Fft
    return rule.of(_resized(x.cast(x.dtype.computed_as), whole), **how)


def _take_integers_as_floats(given: dict[str, Any]) -> None:
    dtype = getattr(given["x"], "dtype", None)
    if isinstance(dtype, DType) and not dtype.is_inexact:
        given["x"] = given["x"].cast(process.default_dtype)


Function = Callable[..., Any]


def _family(prefix: str, inverse: bool, reals: str | None, what: str) -> list[Function]:
    """A transform along one axis, along two and along any number."""

    def one(x: Tensor, n: Sizes | None = None, axis: int = -1, norm: str = "backward") -> Tensor:
        lengths = None if n is None else [integer(n, "n")]
        return transformed(x, lengths, [axis], norm, inverse, reals)

    def two(
        x: Tensor, s: Sizes | None = None, axes: Any = (-2, -1), norm: str = "backward"
    ) -> Tensor:
        listed = (integers(items, "s and axes") for items in (s, axes) if items is not None)
        if x.ndim < 2 or any(len(items) != 2 for items in listed):
            raise ValueError("takes two axes, and a length for each")
        return transformed(x, s, axes, norm, inverse, reals)

    def many(x: Tensor, s: Sizes | None = None, axes: Any = None, norm: str = "backward") -> Tensor:
        return transformed(x, s, axes, norm, inverse, reals)

    def named(body: Function, suffix: str, where: str) -> Function:
        body.__name__ = body.__qualname__ = prefix + suffix
        body.__doc__ = f"{what}, along {where}."
        return operation(
            aliases={} if body is one else {"dim": "axes"}, prepare=_take_integers_as_floats
        )(body)

    return [named(one, "", "an axis"), named(two, "2", "two axes"), named(many, "n", "the axes")]


fft, fft2, fftn = _family("fft", False, None, "The discrete Fourier transform")
ifft, ifft2, ifftn = _family("ifft", True, None, "The inverse Fourier transform")
rfft, rfft2, rfftn = _family("rfft", False, "in", "Half the spectrum of a real signal")
irfft, irfft2, irfftn = _family("irfft", True, "out", "The real signal of half a spectrum")
hfft, hfft2, hfftn = _family("hfft", False, "out", "The real spectrum of half a Hermitian signal")
ihfft, ihfft2, ihfftn = _family("ihfft", True, "in", "Half the signal of a real spectrum")


def _frequencies(n: Any, d: Any, dtype: DType, half: bool) -> Tensor:
    count = integer(n, "n")
    guards.require_at_least(count, 1, f"n must be positive, but is {count}")
    bins = prim.iota([count // 2 + 1 if half else count], 0)
    bins = bins if half else prim.where(bins * 2 < count, bins, bins - count)
    span = as_tensor(d, DType.FLOAT64).reshape(()) * count
    return require_float((bins.cast(DType.FLOAT64) / span).cast(dtype))


def _check_spacing(given: dict[str, Any]) -> None:
    if isinstance(given["d"], int | float) and given["d"] == 0:
        raise error(ValueError, "fftfreq", "the spacing d cannot be 0")


@operation(creates=True, prepare=_check_spacing)
def fftfreq(n: Sizes, d: Scalar = 1.0, dtype: FloatByDefault = None) -> Tensor:
    """The frequency of each result of `fft`, for `n` samples that are `d` apart."""
    return _frequencies(n, d, dtype, half=False)


@operation(creates=True, prepare=_check_spacing)
def rfftfreq(n: Sizes, d: Scalar = 1.0, dtype: FloatByDefault = None) -> Tensor:
    """The frequency of each result of `rfft`, for `n` samples that are `d` apart."""
    return _frequencies(n, d, dtype, half=True)


def _shifted(x: Tensor, axes: Any, direction: int) -> Tensor:
    for axis in range(x.ndim) if axes is None or not x.ndim else axes_of(axes, x.ndim):
        size = x.shape[axis]
        moved = size // 2 if direction > 0 else size - size // 2
        tail, head = (
            prim.narrow(x, axis, size - moved, moved),
            prim.narrow(x, axis, 0, size - moved),
        )
        x = prim.concat(tail, head, axis=axis)
    return x


@operation(aliases={"dim": "axes"})
def fftshift(x: Tensor, axes: Any = None) -> Tensor:
    """Moves the zero frequency to the middle of each axis."""
    return _shifted(x, axes, 1)


@operation(aliases={"dim": "axes"})
def ifftshift(x: Tensor, axes: Any = None) -> Tensor:
    """Undoes `fftshift`."""
    return _shifted(x, axes, -1)

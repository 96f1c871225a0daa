"""Window functions. A `periodic` one is the symmetric one that is one longer, without its end."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from oarlock._core.dtypes import as_dtype
from oarlock._core.lines import error
from oarlock._core.state import process
from oarlock._ops.creation import linspace, ones

__all__ = ["bartlett_window", "blackman_window", "hamming_window", "hann_window", "kaiser_window"]


def _window(
    height: Callable[[Any], Any],
    length: int,
    periodic: bool,
    dtype: Any = "float32",
    layout: Any = None,
    requires_grad: bool = False,
    **options: Any,
) -> Any:
    """`height` takes positions from -1 to 1. `layout` is a hint, as every tensor is dense."""
    dtype = as_dtype(dtype or process.default_dtype, "window")
    if not isinstance(length, int) or length < 0 or not dtype.is_float:
        raise error(ValueError, "window", "takes a length that is not negative, and a float type")
    if length < 2:
        return ones([length], dtype, requires_grad=requires_grad, **options)
    positions = linspace(-1, 1, length + bool(periodic), "float64", **options)[:length]
    window = height(positions).cast(dtype)
    window.stop_gradient = not requires_grad
    return window


def bartlett_window(window_length: int, periodic: bool = True, **options: Any) -> Any:
    """A triangle."""
    return _window(lambda t: 1 - t.abs(), window_length, periodic, **options)


def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    **options: Any,
) -> Any:
    """One period of a cosine of amplitude `beta`, raised by `alpha`."""
    return _window(lambda t: alpha + beta * (t * math.pi).cos(), window_length, periodic, **options)


def hann_window(window_length: int, periodic: bool = True, **options: Any) -> Any:
    """One period of a cosine, raised to start at 0."""
    return hamming_window(window_length, periodic, 0.5, 0.5, **options)


def blackman_window(window_length: int, periodic: bool = True, **options: Any) -> Any:
    """A raised cosine and its first overtone."""

    def height(t: Any) -> Any:
        return 0.42 + 0.5 * (t * math.pi).cos() + 0.08 * (t * math.tau).cos()

    return _window(height, window_length, periodic, **options)


def kaiser_window(
    window_length: int, periodic: bool = True, beta: float = 12.0, **options: Any
) -> Any:
    """`i0` over a half circle, which narrows as `beta` grows."""

    def height(t: Any) -> Any:
        peak = t.new_full([], abs(beta))
        argument = peak * (1 - t * t).sqrt()
        return argument.i0e() / peak.i0e() * (argument - peak).exp()

    return _window(height, window_length, periodic, **options)

"""Tells the three kinds of image apart, and checks the arguments that the transforms share."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from PIL import Image

from oarlock._core.lines import error
from oarlock._core.tensor_base import TensorBase
from oarlock.vision.transforms import _on_arrays, _on_pillow, _on_tensors

PADDING_MODES = "constant", "edge", "reflect", "symmetric"


def require(holds: Any, callee: str, text: str, kind: type[Exception] = ValueError) -> None:
    if not holds:
        raise error(kind, callee, text)


def backend_of(img: Any, callee: str) -> Any:
    """The module that transforms images of this kind."""
    if isinstance(img, Image.Image):
        return _on_pillow
    if isinstance(img, TensorBase):
        text = f"a Tensor must be [channel, row, column] or a batch of those, but is {img.shape}"
        require(img.ndim in (3, 4), callee, text, RuntimeError)
        return _on_tensors
    if isinstance(img, np.ndarray) and img.ndim in (2, 3):
        return _on_arrays
    found = f"an array of shape {img.shape}" if isinstance(img, np.ndarray) else type(img).__name__
    text = f"expected a PIL image, a Tensor or an array of 2 or 3 axes, but got {found}"
    raise error(TypeError, callee, text)


def one_of(
    value: Any, known: Collection[Any], callee: str, name: str, kind: type[Exception] = ValueError
) -> Any:
    require(value in known, callee, f"{name} must be one of {list(known)}, but is {value!r}", kind)
    return value


def numbers(
    value: Any, counts: Sequence[int], callee: str, name: str, kind: Any = Real
) -> tuple[Any, ...]:
    """A bare number counts as one."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    items = tuple(value) if isinstance(value, list | tuple) else (value,)
    amount, noun = " or ".join(map(str, counts)), "integers" if kind is Integral else "numbers"
    text = f"{name} must be {amount} {noun}, but is {value!r}"
    require(all(isinstance(x, kind) for x in items), callee, text, TypeError)
    require(len(items) in counts, callee, text)
    return tuple(map(int if kind is Integral else float, items))


def as_size(size: Any, callee: str) -> tuple[int, int]:
    """A height and a width. One number is both."""
    items = numbers(size, (1, 2), callee, "size")
    is_valid = all(x >= 1 and x.is_integer() for x in items)
    require(is_valid, callee, f"size must be whole and positive, but is {size}")
    return int(items[0]), int(items[-1])


def as_sides(padding: Any, callee: str) -> tuple[int, ...]:
    """Left, top, right and bottom."""
    return (numbers(padding, (1, 2, 4), callee, "padding", Integral) * 4)[:4]


def as_fill(fill: Any, img: Any, callee: str) -> Any:
    """Pillow also knows colours by name."""
    backend = backend_of(img, callee)
    if isinstance(fill, str) and backend is _on_pillow:
        return backend.named_colour(img, fill)
    fill = 0 if fill is None else fill
    counts = {1, backend.channels(img), *([3] if backend is _on_pillow else [])}
    items = numbers(fill, sorted(counts), callee, "fill")
    items = tuple(int(x) if x.is_integer() else x for x in items)
    return items[0] if len(items) == 1 else items

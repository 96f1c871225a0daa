"""Writes a tensor's elements as Paddle does. Doctests and logs depend on the very characters."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from oarlock._core.lines import error


@dataclass
class _Options:
    precision: int = 8
    threshold: int = 1000
    edgeitems: int = 3
    sci_mode: bool = False
    linewidth: int = 80


_options = _Options()


def set_printoptions(
    precision: int | None = None,
    threshold: int | None = None,
    edgeitems: int | None = None,
    sci_mode: bool | None = None,
    linewidth: int | None = None,
) -> None:
    """A tensor of more than `threshold` elements shows `edgeitems` at both ends of each axis."""
    given = {name: value for name, value in locals().items() if value is not None}
    for name, value in given.items():
        if not isinstance(value, kind := type(getattr(_Options, name))):
            text = f"{name!r} must be {kind.__name__}, but is {type(value).__name__}"
            raise error(TypeError, "set_printoptions", text)
        if value < 0:
            raise error(ValueError, "set_printoptions", f"{name!r} cannot be negative")
    vars(_options).update(given)


def _number(value: Any) -> str:
    if isinstance(value, complex):
        return f"({_number(value.real)}{'' if value.imag < 0 else '+'}{_number(value.imag)}j)"
    if not isinstance(value, float):
        return str(value)
    if _options.sci_mode:
        return f"{value:.{_options.precision}e}"
    is_whole = value.is_integer() or math.isinf(value)
    return f"{value:.0f}." if is_whole else f"{value:.{_options.precision}f}"


def shown(array: np.ndarray) -> tuple[np.ndarray, list[bool]]:
    """The elements that are printed, and which axes have lost their middle."""
    edge = _options.edgeitems
    cut = [array.size > _options.threshold and size > 2 * edge for size in array.shape]
    if any(cut):
        pairs = zip(array.shape, cut, strict=True)
        array = array[np.ix_(*(np.r_[:edge, n - edge : n] if c else np.r_[:n] for n, c in pairs))]
    return array, cut


def written(array: np.ndarray, cut: list[bool], indent: int) -> str:
    """What `shown` gave, for a first bracket in column `indent`."""
    if not array.size and not any(cut):
        return "[]"
    words = list(map(_number, array.ravel().tolist()))
    width = max(map(len, words), default=0)
    lead = " " if any(word.startswith("-") for word in words) else ""
    cells = [x if x.startswith("-") or len(x) == width else lead + x for x in words]
    padded = np.array([cell.ljust(width) for cell in cells], object).reshape(array.shape)
    return _nested(padded, cut, indent + 1, width) if array.ndim else words[0]


def _nested(cells: np.ndarray, cut: list[bool], indent: int, width: int) -> str:
    is_row = cells.ndim == 1
    parts = list(cells) if is_row else [_nested(x, cut[1:], indent + 1, width) for x in cells]
    if cut[0]:
        parts.insert(len(parts) // 2, "...")
    if is_row:
        count = max((_options.linewidth - indent) // (width + 2), 1)
        parts = [", ".join(parts[k : k + count]) for k in range(0, len(parts), count)]
    between = "," + "\n" * max(cells.ndim - 1, 1) + " " * indent
    return f"[{between.join(parts)}]"

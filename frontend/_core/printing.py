"""Writes a tensor's elements as Paddle does. Doctests and logs depend on the very characters."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from oarlock._core.lines import error
from oarlock.dialects.dtypes import decode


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


def _real(value: float) -> str:
    return f"{value:.{_options.precision}{'e' if _options.sci_mode else 'f'}}"


def _number(value: Any) -> str:
    if isinstance(value, complex):
        imaginary = _real(value.imag)
        return f"({_real(value.real)}{'' if imaginary[0] == '-' else '+'}{imaginary}j)"
    if not isinstance(value, float):
        return str(value)
    is_whole = value.is_integer() or math.isinf(value)
    return f"{value:.0f}." if is_whole and not _options.sci_mode else _real(value)


def _is_negative(value: Any) -> bool:
    return (value.real, value.imag) < (0, 0)


def _edges(array: np.ndarray) -> np.ndarray:
    edge = _options.edgeitems
    kept = (np.r_[:edge, n - edge : n] if n > 2 * edge else np.r_[:n] for n in array.shape)
    return array[np.ix_(*kept)]


def written(stored: np.ndarray, indent: int) -> str:
    """For a first bracket in column `indent`. The edges alone decide the width of the columns."""
    if not stored.ndim:
        return _number(decode(stored).item())
    edges, is_long = _edges(stored), stored.size > _options.threshold
    samples = decode(edges).ravel().tolist()
    width = max((len(_number(x)) for x in samples), default=0)
    lead = " " if any(map(_is_negative, samples)) else ""

    def cell(value: Any) -> str:
        word = _number(value)
        return (
            word
            if len(word) >= width
            else (word if _is_negative(value) else lead + word).ljust(width)
        )

    shown = decode(edges if is_long else stored)
    cells = np.array(list(map(cell, shown.ravel().tolist())), object).reshape(shown.shape)
    cut = [a != b for a, b in zip(shown.shape, stored.shape, strict=True)]
    count = max((_options.linewidth - indent - stored.ndim + 1) // (width + 2), 1)
    return _nested(cells, cut, indent + 1, count)


def _nested(cells: np.ndarray, cut: list[bool], indent: int, count: int) -> str:
    """A line has up to `count` elements."""
    is_row = cells.ndim == 1
    parts = list(cells) if is_row else [_nested(x, cut[1:], indent + 1, count) for x in cells]
    if cut[0]:
        parts.insert(len(parts) // 2, "...")
    if is_row:
        parts = [", ".join(parts[k : k + count]) for k in range(0, len(parts), count)]
    between = "," + "\n" * max(cells.ndim - 1, 1) + " " * indent
    return f"[{between.join(parts)}]"

"""Formulas for arrays and Tensors alike."""

from __future__ import annotations

from typing import Any


def turned_hue(red: Any, green: Any, blue: Any, turns: float, library: Any) -> list[Any]:
    """The three planes, moved around the colour wheel. `library` is NumPy or Oarlock."""
    value = library.maximum(library.maximum(red, green), blue)
    chroma = value - library.minimum(library.minimum(red, green), blue)
    span = library.where(chroma > 0, chroma, library.ones_like(chroma))
    sixths = library.where(value == green, 2 + (blue - red) / span, 4 + (red - green) / span)
    sixths = library.where(value == red, (green - blue) / span, sixths) + 6 * turns
    places = [(sixths + start) % 6 for start in (5, 3, 1)]
    return [value - chroma * library.minimum(k, 4 - k).clip(0, 1) for k in places]

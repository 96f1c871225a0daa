"""Transforms that keep or erase a random rectangle."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator
from typing import Any

import numpy as np

from oarlock._ops.random import randn
from oarlock.vision.transforms import _checks, _on_tensors, functional
from oarlock.vision.transforms._base import Drawing
from oarlock.vision.transforms._checks import backend_of, numbers, require

_TRIES = 10


def _range(value: Any, callee: str, name: str, most: float = math.inf) -> tuple[float, float]:
    low, high = numbers(value, (2,), callee, name)
    text = f"{name} must be a range within [0, {most}], but is {value}"
    require(0 <= low <= high <= most, callee, text, AssertionError)
    return low, high


def _rectangles(area: int, scale: Any, ratio: Any) -> Iterator[tuple[int, int]]:
    """Two sides, for a share of the area in `scale` and a first side over the second in `ratio`."""
    least, most = (math.log(max(x, 1e-300)) for x in ratio)
    for _ in range(_TRIES):
        part = np.random.uniform(*scale) * area
        shape = math.exp(np.random.uniform(least, most))
        yield round(math.sqrt(part * shape)), round(math.sqrt(part / shape))


class RandomCrop(Drawing):
    """`crop` at a random place, after `padding`, and after more if `pad_if_needed`."""

    def __init__(
        self,
        size: Any,
        padding: Any = None,
        pad_if_needed: bool = False,
        fill: Any = 0,
        padding_mode: str = "constant",
        keys: Any = None,
    ) -> None:
        super().__init__(keys)
        self.size, self.padding = _checks.as_size(size, self._callee), padding
        self.pad_if_needed, self.fill, self.padding_mode = pad_if_needed, fill, padding_mode

    def _get_param(self, img: Any, output_size: Any) -> tuple[int, int, int, int]:
        (height, width), (high, wide) = backend_of(img, self._callee).size(img), output_size
        text = f"cannot take {high} by {wide} from {height} by {width}; is pad_if_needed missing?"
        require(high <= height and wide <= width, self._callee, text)
        if (height, width) == (high, wide):
            return 0, 0, high, wide
        return random.randint(0, height - high), random.randint(0, width - wide), high, wide

    def _apply_image(self, img: Any) -> Any:
        if self.padding is not None:
            img = functional.pad(img, self.padding, self.fill, self.padding_mode)
        height, width = backend_of(img, self._callee).size(img)
        lacking = max(self.size[1] - width, 0), max(self.size[0] - height, 0)
        if self.pad_if_needed and any(lacking):
            img = functional.pad(img, lacking, self.fill, self.padding_mode)
        return functional.crop(img, *self._get_param(img, self.size))


class RandomResizedCrop(Drawing):
    """Resizes a part with a share of the area in `scale`, and a width over height in `ratio`."""

    def __init__(
        self,
        size: Any,
        scale: Any = (0.08, 1.0),
        ratio: Any = (3 / 4, 4 / 3),
        interpolation: str = "bilinear",
        keys: Any = None,
    ) -> None:
        super().__init__(keys)
        self.size, self.interpolation = _checks.as_size(size, self._callee), interpolation
        self.scale = _range(scale, self._callee, "scale")
        self.ratio = _range(ratio, self._callee, "ratio")

    def _part(self, height: int, width: int) -> tuple[int, int, int, int]:
        """If no try fits, it is the largest part in the middle that has such a ratio."""
        for wide, high in _rectangles(height * width, self.scale, self.ratio):
            if 0 < wide <= width and 0 < high <= height:
                return random.randint(0, height - high), random.randint(0, width - wide), high, wide
        high = round(width / self.ratio[0]) if width < height * self.ratio[0] else height
        wide = round(height * self.ratio[1]) if width > height * self.ratio[1] else width
        return (height - high) // 2, (width - wide) // 2, high, wide

    def _apply_image(self, img: Any) -> Any:
        part = functional.crop(img, *self._part(*backend_of(img, self._callee).size(img)))
        return functional.resize(part, self.size, self.interpolation)


class RandomErasing(Drawing):
    """Writes `value` over a part whose height over width is in `ratio`. "random" writes noise."""

    def __init__(
        self,
        prob: float = 0.5,
        scale: Any = (0.02, 0.33),
        ratio: Any = (0.3, 3.3),
        value: Any = 0,
        inplace: bool = False,
        keys: Any = None,
    ) -> None:
        super().__init__(keys)
        if isinstance(value, str):
            _checks.one_of(value, ["random"], self._callee, "a value that is text")
        self.prob, self.value, self.inplace = self._chance(prob), value, inplace
        self.scale = _range(scale, self._callee, "scale", most=1)
        self.ratio = _range(ratio, self._callee, "ratio")

    def _filling(self, backend: Any, count: int, high: int, wide: int) -> Any:
        if not isinstance(self.value, str):
            values = np.array(numbers(self.value, sorted({1, count}), self._callee, "value"))
            return values[:, None, None] if backend is _on_tensors else values[None, None]
        if backend is _on_tensors:
            return randn([count, high, wide])
        return np.random.normal(size=[high, wide, count]) * 255

    def _apply_image(self, img: Any) -> Any:
        backend = backend_of(img, self._callee)
        if random.random() >= self.prob:
            return img
        height, width = backend.size(img)
        for high, wide in _rectangles(height * width, self.scale, self.ratio):
            if high < height and wide < width:
                values = self._filling(backend, backend.channels(img), high, wide)
                top, left = (np.random.randint(x + 1) for x in (height - high, width - wide))
                return functional.erase(img, top, left, high, wide, values, self.inplace)
        return img

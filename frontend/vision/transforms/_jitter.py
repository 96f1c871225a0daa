"""Random changes of colour."""

from __future__ import annotations

import math
import random
from numbers import Real
from typing import Any

from oarlock.vision.transforms import functional
from oarlock.vision.transforms._base import Compose, Drawing
from oarlock.vision.transforms._checks import numbers, require


class _Jitter(Drawing):
    """`value` is the range of the factor, or how far it may be from the one that does nothing."""

    _NEUTRAL, _LEAST, _MOST = 1.0, 0.0, math.inf
    _adjust: Any

    def __init__(self, value: Any, keys: Any = None) -> None:
        super().__init__(keys)
        given = numbers(value, (1, 2), self._callee, "value")
        if isinstance(value, Real):
            low, high = max(self._NEUTRAL - given[0], self._LEAST), self._NEUTRAL + given[0]
        else:
            low, high = given[0], given[-1]
        text = f"{value} must give a range within [{self._LEAST}, {self._MOST}]"
        require(self._LEAST <= low <= high <= self._MOST, self._callee, text)
        self.value = None if low == high == self._NEUTRAL else [low, high]

    def _apply_image(self, img: Any) -> Any:
        return img if self.value is None else self._adjust(img, random.uniform(*self.value))


class BrightnessTransform(_Jitter):
    """`adjust_brightness`, by a factor within `value` of 1, or in the range `value`."""

    _adjust = staticmethod(functional.adjust_brightness)


class ContrastTransform(_Jitter):
    """`adjust_contrast`, by a factor within `value` of 1, or in the range `value`."""

    _adjust = staticmethod(functional.adjust_contrast)


class SaturationTransform(_Jitter):
    """`adjust_saturation`, by a factor within `value` of 1, or in the range `value`."""

    _adjust = staticmethod(functional.adjust_saturation)


class HueTransform(_Jitter):
    """`adjust_hue`, by up to `value` either way, or in the range `value`."""

    _NEUTRAL, _LEAST, _MOST = 0.0, -0.5, 0.5
    _adjust = staticmethod(functional.adjust_hue)


class ColorJitter(Drawing):
    """The four changes of colour, in a random order."""

    def __init__(
        self,
        brightness: Any = 0,
        contrast: Any = 0,
        saturation: Any = 0,
        hue: Any = 0,
        keys: Any = None,
    ) -> None:
        super().__init__(keys)
        self.brightness, self.contrast, self.saturation = brightness, contrast, saturation
        self.hue = hue
        self._steps()  # which checks them

    def _steps(self) -> list[Any]:
        kinds = BrightnessTransform, ContrastTransform, SaturationTransform, HueTransform
        values = self.brightness, self.contrast, self.saturation, self.hue
        return [kind(x) for kind, x in zip(kinds, values, strict=True) if x is not None]

    def _apply_image(self, img: Any) -> Any:
        random.shuffle(steps := self._steps())
        return Compose(steps)(img)

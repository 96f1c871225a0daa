"""Random flips, turns and distortions."""

from __future__ import annotations

import random
from typing import Any

from oarlock.vision.transforms import functional
from oarlock.vision.transforms._base import Drawing
from oarlock.vision.transforms._checks import backend_of, numbers, require


def _angles(value: Any, counts: tuple[int, ...], callee: str, name: str) -> tuple[float, ...]:
    """Ranges. One number reaches as far either way."""
    given = numbers(value, counts, callee, name)
    if len(given) > 1:
        return given
    require(given[0] >= 0, callee, f"as one number, {name} cannot be negative")
    return -given[0], given[0]


class _Flip(Drawing):
    _flip: Any

    def __init__(self, prob: float = 0.5, keys: Any = None) -> None:
        super().__init__(keys)
        self.prob = self._chance(prob)

    def _apply_image(self, img: Any) -> Any:
        return self._flip(img) if random.random() < self.prob else img


class RandomHorizontalFlip(_Flip):
    """`hflip`, with the probability `prob`."""

    _flip = staticmethod(functional.hflip)


class RandomVerticalFlip(_Flip):
    """`vflip`, with the probability `prob`."""

    _flip = staticmethod(functional.vflip)


class RandomRotation(Drawing):
    """`rotate`, by up to `degrees` either way, or in the range `degrees`."""

    def __init__(
        self,
        degrees: Any,
        interpolation: str = "nearest",
        expand: bool = False,
        center: Any = None,
        fill: Any = 0,
        keys: Any = None,
    ) -> None:
        super().__init__(keys)
        self.degrees = _angles(degrees, (1, 2), self._callee, "degrees")
        self.interpolation, self.expand, self.center = interpolation, expand, center
        self.fill = fill

    def _apply_image(self, img: Any) -> Any:
        settings = self.interpolation, self.expand, self.center, self.fill
        return functional.rotate(img, random.uniform(*self.degrees), *settings)


class RandomAffine(Drawing):
    """`affine`. `translate` has the greatest shifts, as parts of the width and the height.

    `scale` is a range. `shear` is one along x, which may be followed by one along y.
    """

    def __init__(
        self,
        degrees: Any,
        translate: Any = None,
        scale: Any = None,
        shear: Any = None,
        interpolation: str = "nearest",
        fill: Any = 0,
        center: Any = None,
        keys: Any = None,
    ) -> None:
        super().__init__(keys)
        name = self._callee
        if translate is not None:
            parts = numbers(translate, (2,), name, "translate")
            require(0 <= min(parts) <= max(parts) <= 1, name, "translate must be within [0, 1]")
        if scale is not None:
            require(min(numbers(scale, (2,), name, "scale")) > 0, name, "scale must be positive")
        self.degrees = _angles(degrees, (1, 2), name, "degrees")
        self.shear = None if shear is None else _angles(shear, (1, 2, 4), name, "shear")
        self.translate, self.scale = translate, scale
        self.interpolation, self.fill, self.center = interpolation, fill, center

    def _apply_image(self, img: Any) -> Any:
        height, width = backend_of(img, self._callee).size(img)
        angle, shift, shear = random.uniform(*self.degrees), [0, 0], [0.0, 0.0]
        if self.translate is not None:
            reaches = self.translate[0] * width, self.translate[1] * height
            shift = [int(random.uniform(-reach, reach)) for reach in reaches]
        scale = 1.0 if self.scale is None else random.uniform(*self.scale)
        if self.shear is not None:
            for k in range(len(self.shear) // 2):
                shear[k] = random.uniform(*self.shear[2 * k : 2 * k + 2])
        settings = self.interpolation, self.fill, self.center
        return functional.affine(img, angle, shift, scale, shear, *settings)


class RandomPerspective(Drawing):
    """Moves each corner inwards, by up to `distortion_scale` of the way to the middle."""

    def __init__(
        self,
        prob: float = 0.5,
        distortion_scale: float = 0.5,
        interpolation: str = "nearest",
        fill: Any = 0,
        keys: Any = None,
    ) -> None:
        super().__init__(keys)
        text = f"distortion_scale must be from 0 to 1, but is {distortion_scale}"
        require(0 <= distortion_scale <= 1, self._callee, text, AssertionError)
        self.prob, self.distortion_scale = self._chance(prob), distortion_scale
        self.interpolation, self.fill = interpolation, fill

    def get_params(self, width: int, height: int, distortion_scale: float) -> tuple[Any, Any]:
        """The corners, clockwise from the top left, and where they go."""

        def moved(side: int, is_far: int) -> int:
            reach = int(distortion_scale * (side // 2)) + 1
            return int(random.uniform(side - reach, side) if is_far else random.uniform(0, reach))

        corners = (0, 0), (1, 0), (1, 1), (0, 1)
        start = [[x * (width - 1), y * (height - 1)] for x, y in corners]
        return start, [[moved(width, x), moved(height, y)] for x, y in corners]

    def _apply_image(self, img: Any) -> Any:
        height, width = backend_of(img, self._callee).size(img)
        if random.random() >= self.prob:
            return img
        start, end = self.get_params(width, height, self.distortion_scale)
        return functional.perspective(img, start, end, self.interpolation, self.fill)

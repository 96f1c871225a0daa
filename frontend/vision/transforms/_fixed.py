"""The transforms that do the same every time."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np

from oarlock.vision.transforms import _checks, _on_tensors, functional
from oarlock.vision.transforms._base import BaseTransform
from oarlock.vision.transforms._checks import one_of


class ToTensor(BaseTransform):
    """`to_tensor`."""

    def __init__(self, data_format: str = "CHW", keys: Any = None) -> None:
        super().__init__(keys)
        self.data_format = data_format

    def _apply_image(self, img: Any) -> Any:
        return functional.to_tensor(img, self.data_format)


class Resize(BaseTransform):
    """`resize`."""

    def __init__(self, size: Any, interpolation: str = "bilinear", keys: Any = None) -> None:
        super().__init__(keys)
        _checks.as_size(size, self._callee)
        self.size, self.interpolation = size, interpolation

    def _apply_image(self, img: Any) -> Any:
        return functional.resize(img, self.size, self.interpolation)


class CenterCrop(BaseTransform):
    """`center_crop`."""

    def __init__(self, size: Any, keys: Any = None) -> None:
        super().__init__(keys)
        self.size = _checks.as_size(size, self._callee)

    def _apply_image(self, img: Any) -> Any:
        return functional.center_crop(img, self.size)


class Pad(BaseTransform):
    """`pad`."""

    def __init__(
        self, padding: Any, fill: Any = 0, padding_mode: str = "constant", keys: Any = None
    ) -> None:
        super().__init__(keys)
        _checks.as_sides(padding, self._callee)
        one_of(padding_mode, _checks.PADDING_MODES, self._callee, "padding_mode", AssertionError)
        self.padding, self.fill, self.padding_mode = padding, fill, padding_mode

    def _apply_image(self, img: Any) -> Any:
        return functional.pad(img, self.padding, self.fill, self.padding_mode)


class Normalize(BaseTransform):
    """`normalize`. A bare number stands for three channels, so it makes a grey image three."""

    def __init__(
        self,
        mean: Any = 0.0,
        std: Any = 1.0,
        data_format: str = "CHW",
        to_rgb: bool = False,
        keys: Any = None,
    ) -> None:
        super().__init__(keys)
        self.mean, self.std = ([x] * 3 if isinstance(x, Real) else x for x in (mean, std))
        self.data_format, self.to_rgb = data_format, to_rgb

    def _apply_image(self, img: Any) -> Any:
        return functional.normalize(img, self.mean, self.std, self.data_format, self.to_rgb)


class Transpose(BaseTransform):
    """Reorders the axes. One of Pillow's images becomes an array, and a grey one gets a channel."""

    def __init__(self, order: Any = (2, 0, 1), keys: Any = None) -> None:
        super().__init__(keys)
        self.order = order

    def _apply_image(self, img: Any) -> Any:
        is_tensor = _checks.backend_of(img, self._callee) is _on_tensors
        return (img if is_tensor else np.atleast_3d(np.asarray(img))).transpose(list(self.order))


class Grayscale(BaseTransform):
    """`to_grayscale`."""

    def __init__(self, num_output_channels: int = 1, keys: Any = None) -> None:
        super().__init__(keys)
        self.num_output_channels = num_output_channels

    def _apply_image(self, img: Any) -> Any:
        return functional.to_grayscale(img, self.num_output_channels)

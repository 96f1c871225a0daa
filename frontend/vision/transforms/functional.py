"""`paddle.vision.transforms.functional`. Each gives an image of the kind that it is given.

An image is Pillow's, an array of [row, column, channel], or a Tensor of [channel, row, column].
"""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np

from oarlock._ops.creation import to_tensor as _as_tensor
from oarlock.vision.transforms import _checks, _geometry, _on_pillow, _on_tensors
from oarlock.vision.transforms._checks import backend_of, numbers, one_of, require

__all__ = [
    "to_tensor", "hflip", "vflip", "resize", "pad", "affine", "rotate", "perspective",
    "to_grayscale", "crop", "center_crop", "adjust_brightness", "adjust_contrast",
    "adjust_saturation", "adjust_hue", "normalize", "erase",
]  # fmt: skip


def _channels_first(data_format: str, callee: str) -> bool:
    return one_of(str(data_format).upper(), ("CHW", "HWC"), callee, "data_format") == "CHW"


def to_tensor(pic: Any, data_format: str = "CHW") -> Any:
    """Bytes become float32 between 0 and 1. Other dtypes stay, and so does a Tensor's."""
    backend, first = backend_of(pic, "to_tensor"), _channels_first(data_format, "to_tensor")
    if backend is _on_tensors:
        return pic if first else pic.moveaxis(-3, -1)
    if backend is _on_pillow and pic.mode == "1":
        pic = pic.convert("L")
    pixels = np.atleast_3d(np.asarray(pic))
    if pixels.dtype == np.uint8:
        pixels = pixels / np.float32(255)
    elif pixels.dtype.kind == "u":  # to Paddle, uint16 means bfloat16
        pixels = pixels.astype(np.int32 if pixels.itemsize == 2 else np.int64)
    return _as_tensor(pixels.transpose(2, 0, 1) if first else pixels)


def normalize(img: Any, mean: Any, std: Any, data_format: str = "CHW", to_rgb: bool = False) -> Any:
    """`(img - mean) / std` for each channel. One of Pillow's images becomes an array.

    With `to_rgb` the channels are reversed first.
    """
    backend, first = backend_of(img, "normalize"), _channels_first(data_format, "normalize")
    axis, spread = (-3, [-1, 1, 1]) if first else (-1, [1, 1, -1])
    if backend is _on_tensors:
        img = _on_tensors.floats(img.flip([axis]) if to_rgb else img)
        mean, std = (_on_tensors.vector(x, img).reshape(spread) for x in (mean, std))
    else:
        img = np.asarray(img, np.float32 if backend is _on_pillow else None)
        img = np.flip(img, axis) if to_rgb and img.ndim == 3 else img
        mean, std = (np.array(x, np.float32).reshape(spread) for x in (mean, std))
    counts = [x.shape[axis] if x.ndim > 2 else 1 for x in (img, mean, std)]
    if len(set(counts) - {1, -1}) > 1:
        text = f"as {data_format}, an image of shape {list(img.shape)} has {counts[0]} channels"
        require(False, "normalize", f"{text}, but mean has {counts[1]} and std {counts[2]}")
    return (img - mean) / std


def resize(img: Any, size: Any, interpolation: str = "bilinear") -> Any:
    """To a height and a width. One number is for the shorter side, and the shape is kept."""
    backend, new = backend_of(img, "resize"), _checks.as_size(size, "resize")
    one_of(interpolation, backend.RESIZING, "resize", "for this kind of image, interpolation")
    if backend is not _on_tensors or np.size(size) == 1:
        height, width = backend.size(img)
        require(shorter := min(height, width), "resize", "the image is empty")
        if np.size(size) == 1:
            new = new[0] * height // shorter, new[0] * width // shorter
    return backend.resize(img, new, interpolation)


def pad(img: Any, padding: Any, fill: Any = 0, padding_mode: str = "constant") -> Any:
    """`padding` is for all sides, for left and right and then top and bottom, or for each side
    clockwise from the left. A negative one crops.
    """
    backend, sides = backend_of(img, "pad"), _checks.as_sides(padding, "pad")
    one_of(padding_mode, _checks.PADDING_MODES, "pad", "padding_mode", AssertionError)
    if min(sides) < 0:
        (left, top, right, bottom), (height, width) = (max(-x, 0) for x in sides), backend.size(img)
        img = crop(img, top, left, height - top - bottom, width - left - right)
    fill = _checks.as_fill(fill, img, "pad")
    return backend.pad(img, tuple(max(x, 0) for x in sides), fill, padding_mode)


def crop(img: Any, top: int, left: int, height: int, width: int) -> Any:
    """Past the edges Pillow's images are black, and the others end."""
    backend = backend_of(img, "crop")
    require(min(height, width) >= 0, "crop", f"the size {height} by {width} is negative")
    text = f"the part at row {top} and column {left} starts outside the image; pad it first"
    require(backend is _on_pillow or min(top, left) >= 0, "crop", text)
    return backend.crop(img, top, left, height, width)


def center_crop(img: Any, output_size: Any) -> Any:
    """`crop` of the middle."""
    height, width = backend_of(img, "center_crop").size(img)
    high, wide = _checks.as_size(output_size, "center_crop")
    return crop(img, round((height - high) / 2), round((width - wide) / 2), high, wide)


def hflip(img: Any) -> Any:
    """Swaps left and right."""
    return backend_of(img, "hflip").flip(img, 1)


def vflip(img: Any) -> Any:
    """Swaps top and bottom."""
    return backend_of(img, "vflip").flip(img, 0)


def erase(img: Any, i: int, j: int, h: int, w: int, v: Any, inplace: bool = False) -> Any:
    """Writes `v` over `h` rows from row `i`, and `w` columns from column `j`."""
    backend = backend_of(img, "erase")
    i, j, h, w = numbers([i, j, h, w], (4,), "erase", "i, j, h and w", Integral)
    return backend.erase(img, (slice(i, i + h), slice(j, j + w)), v, inplace)


def _warping(img: Any, interpolation: str, fill: Any, callee: str) -> tuple[Any, tuple[Any, Any]]:
    backend = backend_of(img, callee)
    one_of(interpolation, backend.WARPING, callee, "for this kind of image, interpolation")
    return backend, (interpolation, _checks.as_fill(fill, img, callee))


def rotate(
    img: Any,
    angle: float,
    interpolation: str = "nearest",
    expand: bool = False,
    center: Any = None,
    fill: Any = 0,
) -> Any:
    """Counterclockwise, in degrees, about the x and y of `center`. With `expand` nothing is cut."""
    backend, sampling = _warping(img, interpolation, fill, "rotate")
    center = None if center is None else numbers(center, (2,), "rotate", "center")
    return backend.rotate(img, float(angle), center, expand, *sampling)


def affine(
    img: Any,
    angle: float,
    translate: Any,
    scale: float,
    shear: Any,
    interpolation: str = "nearest",
    fill: Any = 0,
    center: Any = None,
) -> Any:
    """Shears, turns clockwise and scales about `center`, and then shifts. Angles are degrees."""
    backend, sampling = _warping(img, interpolation, fill, "affine")
    (angle,), (height, width) = numbers(angle, (1,), "affine", "angle"), backend.size(img)
    require(scale > 0, "affine", f"scale must be positive, but is {scale}")
    shears = numbers(shear, (1, 2), "affine", "shear")
    shears = (shears * 2 if isinstance(shear, list | tuple) else (*shears, 0.0))[:2]
    shift = numbers(translate, (2,), "affine", "translate")
    center = numbers(
        (width / 2, height / 2) if center is None else center, (2,), "affine", "center"
    )
    return backend.affine(img, _geometry.affine(angle, shift, scale, shears, center), *sampling)


def perspective(
    img: Any, startpoints: Any, endpoints: Any, interpolation: str = "nearest", fill: Any = 0
) -> Any:
    """Moves four points, each an x and a y, to four others. Straight lines stay straight."""
    backend, sampling = _warping(img, interpolation, fill, "perspective")
    start, end = (np.array(points, np.float64) for points in (startpoints, endpoints))
    require(start.shape == end.shape == (4, 2), "perspective", "takes two lists of four points")
    return backend.perspective(img, start, end, *sampling)


def _coloured(img: Any, callee: str) -> Any:
    backend = backend_of(img, callee)
    if backend is not _on_pillow:
        one_of(backend.channels(img), (1, 3), callee, "the number of channels")
    return backend


def _factor(value: float, callee: str) -> float:
    require(value >= 0, callee, f"the factor cannot be negative, but is {value}")
    return float(value)


def to_grayscale(img: Any, num_output_channels: int = 1) -> Any:
    """The luma of red, green and blue, in one channel or in three equal ones."""
    one_of(num_output_channels, (1, 3), "to_grayscale", "num_output_channels")
    return _coloured(img, "to_grayscale").grayscale(img, num_output_channels)


def adjust_brightness(img: Any, brightness_factor: float) -> Any:
    """0 gives black, and 1 the image itself."""
    factor = _factor(brightness_factor, "adjust_brightness")
    return backend_of(img, "adjust_brightness").brightness(img, factor)


def adjust_contrast(img: Any, contrast_factor: float) -> Any:
    """0 gives a plain grey, and 1 the image itself."""
    factor = _factor(contrast_factor, "adjust_contrast")
    return _coloured(img, "adjust_contrast").contrast(img, factor)


def adjust_saturation(img: Any, saturation_factor: float) -> Any:
    """0 gives shades of grey, and 1 the image itself."""
    factor = _factor(saturation_factor, "adjust_saturation")
    return _coloured(img, "adjust_saturation").saturation(img, factor)


def adjust_hue(img: Any, hue_factor: float) -> Any:
    """Turns the colour wheel by that part of a circle, which is at most a half either way."""
    text = f"hue_factor must be between -0.5 and 0.5, but is {hue_factor}"
    require(abs(hue_factor) <= 0.5, "adjust_hue", text)
    return _coloured(img, "adjust_hue").hue(img, float(hue_factor))

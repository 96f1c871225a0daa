"""The transforms of Pillow's images."""

from __future__ import annotations

from typing import Any

import numpy as np
from PIL import Image, ImageColor, ImageEnhance, ImageOps

from oarlock.vision.transforms import _geometry, _on_arrays
from oarlock.vision.transforms._geometry import Size

Picture = Image.Image
RESIZING = "nearest", "bilinear", "bicubic", "box", "lanczos", "hamming"
WARPING = "nearest", "bilinear", "bicubic"


def size(img: Picture) -> Size:
    return img.height, img.width


def channels(img: Picture) -> int:
    return len(img.getbands())


def resize(img: Picture, size: Size, interpolation: str) -> Picture:
    return img.resize(size[::-1], Image.Resampling[interpolation.upper()])


def crop(img: Picture, top: int, left: int, height: int, width: int) -> Picture:
    return img.crop((left, top, left + width, top + height))


def flip(img: Picture, axis: int) -> Picture:
    return ImageOps.mirror(img) if axis else ImageOps.flip(img)


def named_colour(img: Picture, name: str) -> Any:
    return ImageColor.getcolor(name, img.mode)


def _colour(img: Picture, fill: Any) -> Any:
    """Pillow would take one number for red alone."""
    if isinstance(fill, list | tuple):
        return tuple(fill)
    return (int(fill),) * channels(img) if channels(img) > 1 else fill


def _like(img: Picture, pixels: np.ndarray) -> Picture:
    """With the mode and the palette of `img`."""
    result = img.crop((0, 0, pixels.shape[1], pixels.shape[0]))
    result.frombytes(np.packbits(pixels, 1).tobytes() if img.mode == "1" else pixels.tobytes())
    return result


def pad(img: Picture, sides: tuple[int, int, int, int], fill: Any, mode: str) -> Picture:
    if mode == "constant":
        return ImageOps.expand(img, sides, fill)
    return _like(img, _on_arrays.pad(np.asarray(img), sides, fill, mode))


def erase(img: Picture, box: tuple[slice, slice], value: Any, inplace: bool) -> Picture:
    result = _like(img, _on_arrays.erase(np.asarray(img), box, value, inplace=False))
    if inplace:
        img.paste(result)
    return img if inplace else result


def rotate(
    img: Picture, angle: float, center: Any, expand: bool, interpolation: str, fill: Any
) -> Picture:
    resample = Image.Resampling[interpolation.upper()]
    return img.rotate(angle, resample, expand, center, fillcolor=_colour(img, fill))


def affine(img: Picture, matrix: np.ndarray, interpolation: str, fill: Any) -> Picture:
    kind = Image.Transform.PERSPECTIVE if matrix[2, :2].any() else Image.Transform.AFFINE
    numbers = matrix.ravel()[: 6 if kind is Image.Transform.AFFINE else 8].tolist()
    resample = Image.Resampling[interpolation.upper()]
    return img.transform(img.size, kind, numbers, resample, fillcolor=_colour(img, fill))


def perspective(img: Picture, start: Any, end: Any, interpolation: str, fill: Any) -> Picture:
    return affine(img, _geometry.perspective(start, end), interpolation, fill)


def grayscale(img: Picture, count: int) -> Picture:
    return img.convert("L").convert("RGB" if count == 3 else "L")


def brightness(img: Picture, factor: float) -> Picture:
    return ImageEnhance.Brightness(img).enhance(factor)


def contrast(img: Picture, factor: float) -> Picture:
    return ImageEnhance.Contrast(img).enhance(factor)


def saturation(img: Picture, factor: float) -> Picture:
    return ImageEnhance.Color(img).enhance(factor)


def hue(img: Picture, turns: float) -> Picture:
    if Image.getmodebase(img.mode) == "L":
        return img
    shade, *others = img.convert("RGB").convert("HSV").split()
    shade = shade.point(lambda level: (level + int(turns * 255)) % 256)
    result = Image.merge("HSV", [shade, *others]).convert("RGB").convert(img.mode)
    if "A" in img.getbands():
        result.putalpha(img.getchannel("A"))
    return result

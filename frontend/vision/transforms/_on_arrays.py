"""The transforms of arrays of [row, column] or [row, column, channel], by OpenCV's conventions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from oarlock.vision.transforms import _geometry
from oarlock.vision.transforms._colours import turned_hue
from oarlock.vision.transforms._geometry import Size

RESIZING = WARPING = "nearest", "bilinear", "area", "bicubic", "lanczos"
_LUMA = np.array([0.299, 0.587, 0.114])
_BYTE_LUMA = np.array([9798, 19235, 3735], np.int32)  # of 2 ** 15
_PIVOT = 74  # the level that Paddle's contrast leaves in place
_Taps = list[tuple[np.ndarray, np.ndarray]]  # positions along an axis, and their weights


def _cubic(d: np.ndarray) -> np.ndarray:
    """Keys's kernel, with a = -0.75."""
    return np.where(d <= 1, (1.25 * d - 2.25) * d * d + 1, -0.75 * (d - 1) * (d - 2) ** 2)


# Each kernel's radius, and its weight at a distance.
_KERNELS: dict[str, tuple[int, Callable[[np.ndarray], np.ndarray]]] = {
    "bilinear": (1, lambda d: 1 - d),
    "area": (1, lambda d: 1 - d),
    "bicubic": (2, _cubic),
    "lanczos": (4, lambda d: np.sinc(d) * np.sinc(d / 4)),
}


def size(img: np.ndarray) -> Size:
    return img.shape[0], img.shape[1]


def channels(img: np.ndarray) -> int:
    return img.shape[2] if img.ndim == 3 else 1


def _planes(img: np.ndarray) -> np.ndarray:
    return img if img.ndim == 3 else img[..., None]


def _stored(values: np.ndarray, img: np.ndarray) -> np.ndarray:
    """In the dtype and rank of `img`."""
    if img.dtype.kind in "iu":
        values = np.rint(values).clip(np.iinfo(img.dtype).min, np.iinfo(img.dtype).max)
    elif img.dtype.kind == "b":
        values = values >= 0.5
    return values.astype(img.dtype).reshape(values.shape[: img.ndim])


def _taps(places: np.ndarray, interpolation: str) -> _Taps:
    """Whole `places` are the centres of pixels."""
    radius, kernel = _KERNELS[interpolation]
    nearby = [np.floor(places) + k for k in range(1 - radius, radius + 1)]
    weights = [kernel(abs(x - places)) for x in nearby]
    total = sum(weights)
    return [(x.astype(np.intp), weight / total) for x, weight in zip(nearby, weights, strict=True)]


def _covered(old: int, new: int) -> _Taps:
    """Each old pixel counts by how much of the new one it covers."""
    step = old / new
    starts = np.arange(new) * step
    nearby = [np.floor(starts) + k for k in range(int(np.ceil(step)) + 1)]
    shared = [np.minimum(x + 1, starts + step) - np.maximum(x, starts) for x in nearby]
    return [(x.astype(np.intp), y.clip(0) / step) for x, y in zip(nearby, shared, strict=True)]


def _resampling(old: int, new: int, interpolation: str, only_shrinks: bool) -> _Taps:
    if interpolation != "area":
        return _taps((np.arange(new) + 0.5) * (old / new) - 0.5, interpolation)
    if only_shrinks:
        return _covered(old, new)
    first = np.floor(np.arange(new) * (1 / (new / old)))
    beyond = np.arange(1, new + 1) - (first + 1) * (new / old)
    return _taps(first + beyond.clip(0) % 1, "bilinear")


def _terms(values: np.ndarray, taps: _Taps, axis: int, dtype: Any) -> Iterator[np.ndarray]:
    for positions, weights in taps:
        spread = weights.astype(dtype).reshape(-1, *[1] * (values.ndim - 1 - axis))
        yield values.take(positions, axis, mode="clip") * spread


def _bilinear_bytes(img: np.ndarray, down: _Taps, across: _Taps) -> np.ndarray:
    """Weights have 11 bits, and sums are cut where OpenCV's are, so that every level agrees."""
    down, across = ([(k, np.rint(w * 2048)) for k, w in taps] for taps in (down, across))
    rows: Any = sum(_terms(img, across, 1, np.int32))
    quarters: Any = sum(x >> 16 for x in _terms(rows >> 4, down, 0, np.int32))
    return ((quarters + 2) >> 2).astype(np.uint8)


def resize(img: np.ndarray, size: Size, interpolation: str) -> np.ndarray:
    if interpolation == "nearest":
        for axis, new in enumerate(size):
            img = img.take((np.arange(new) * (1 / (new / img.shape[axis]))).astype(np.intp), axis)
        return img
    shrinks = size[0] <= img.shape[0] and size[1] <= img.shape[1]
    down, across = (_resampling(img.shape[k], size[k], interpolation, shrinks) for k in (0, 1))
    if img.dtype == np.uint8 and interpolation == "bilinear":
        return _bilinear_bytes(img, down, across)
    wide = np.promote_types(img.dtype, np.float32)
    rows: Any = sum(_terms(img, down, 0, wide))
    total: Any = sum(_terms(rows, across, 1, wide))
    return _stored(total, img)


def crop(img: np.ndarray, top: int, left: int, height: int, width: int) -> np.ndarray:
    return img[top : top + height, left : left + width]


def flip(img: np.ndarray, axis: int) -> np.ndarray:
    return np.flip(img, axis).copy()


def _colour(img: np.ndarray, fill: Any) -> np.ndarray:
    """One number is for the first channel, and the others are 0."""
    given = np.array(fill, float, ndmin=1)
    return np.pad(given, (0, channels(img) - len(given)))


def pad(img: np.ndarray, sides: tuple[int, int, int, int], fill: Any, mode: Any) -> np.ndarray:
    (left, top, right, bottom), (height, width) = sides, size(img)
    if mode != "constant":
        return np.pad(img, [(top, bottom), (left, right), (0, 0)][: img.ndim], mode)
    shape = top + height + bottom, left + width + right, *img.shape[2:]
    result = np.full(shape, _stored(_colour(img, fill), img), img.dtype)
    result[top : top + height, left : left + width] = img
    return result


def erase(img: np.ndarray, box: tuple[slice, slice], value: Any, inplace: bool) -> np.ndarray:
    result = img if inplace else img.copy()
    (_planes(result) if np.ndim(value) == 3 else result)[box] = value
    return result


def _warp(
    img: np.ndarray, matrix: np.ndarray, interpolation: str, fill: Any, new: Size | None = None
) -> np.ndarray:
    height, width = size(img)
    x, y = (k - 0.5 for k in _geometry.sources(matrix, new or size(img)))
    framed = pad(img, (1, 1, 1, 1), fill, "constant")

    def pixels(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return framed[rows.clip(-1, height) + 1, columns.clip(-1, width) + 1]

    if interpolation == "nearest":
        return pixels(np.rint(y).astype(np.intp), np.rint(x).astype(np.intp))
    across, down = _taps(x, interpolation), _taps(y, interpolation)
    total: Any = sum(_planes(pixels(i, j)) * (u * v)[..., None] for i, u in down for j, v in across)
    return _stored(total, img)


def rotate(
    img: np.ndarray, angle: float, center: Any, expand: bool, interpolation: str, fill: Any
) -> np.ndarray:
    matrix, new = _geometry.rotation(angle, center, size(img), expand)
    return _warp(img, _geometry.from_centres(matrix), interpolation, fill, new)


def affine(img: np.ndarray, matrix: np.ndarray, interpolation: str, fill: Any) -> np.ndarray:
    return _warp(img, matrix, interpolation, np.broadcast_to(fill, channels(img)))


def perspective(img: np.ndarray, start: Any, end: Any, interpolation: str, fill: Any) -> np.ndarray:
    matrix = _geometry.from_centres(_geometry.perspective(start, end))
    return _warp(img, matrix, interpolation, fill)


def grayscale(img: np.ndarray, count: int) -> np.ndarray:
    if channels(img) == 1:
        return _planes(img).repeat(count, 2)
    grey = (img @ _BYTE_LUMA + (1 << 14)) >> 15 if img.dtype == np.uint8 else img @ _LUMA
    return _stored(grey[..., None], img).repeat(count, 2)


def _levels(values: np.ndarray, img: np.ndarray) -> np.ndarray:
    """Eight bits are the range of floats too."""
    return values.clip(0, np.iinfo(img.dtype).max if img.dtype.kind == "u" else 255).astype(
        img.dtype
    )


def brightness(img: np.ndarray, factor: float) -> np.ndarray:
    return _levels(img * factor, img)


def contrast(img: np.ndarray, factor: float) -> np.ndarray:
    return _levels((img - float(_PIVOT)) * factor + _PIVOT, img)


def saturation(img: np.ndarray, factor: float) -> np.ndarray:
    """Here and for the hue, Paddle takes the channels for blue, green and red."""
    if channels(img) == 1:
        return img.copy()
    return _levels(img * factor + (img @ _LUMA[::-1, None]) * (1 - factor), img)


def hue(img: np.ndarray, turns: float) -> np.ndarray:
    if channels(img) == 1:
        return img.copy()
    blue, green, red = img.astype(np.promote_types(img.dtype, np.float32)).transpose(2, 0, 1)
    return _stored(np.dstack(turned_hue(red, green, blue, turns, np)[::-1]), img)

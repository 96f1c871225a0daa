"""The transforms of Tensors of [channel, row, column], or of batches of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import oarlock as paddle
from oarlock._core.lines import error
from oarlock.nn import functional
from oarlock.vision.transforms import _geometry
from oarlock.vision.transforms._colours import turned_hue
from oarlock.vision.transforms._geometry import Size

RESIZING = "nearest", "bilinear", "bicubic", "area"
WARPING = "nearest", "bilinear"


def size(img: Any) -> Size:
    height, width = img.shape[-2:]
    if min(height, width) < 0:
        raise error(NotImplementedError, "transforms", "needs a height and a width that are not -1")
    return height, width


def channels(img: Any) -> int:
    return img.shape[-3]


def floats(img: Any) -> Any:
    return img if img.dtype.is_float else img.cast("float32")


def vector(values: Any, like: Any) -> Any:
    """Numbers or a Tensor, in the dtype of `like`."""
    if paddle.is_tensor(values):
        return values.cast(like.dtype)
    return paddle.to_tensor(np.array(values, np.float64, ndmin=1), like.dtype)


def _per_channel(values: Any, like: Any) -> Any:
    return vector(values, like).reshape([-1, 1, 1])


def _sampled(img: Any, function: Callable[[Any], Any]) -> Any:
    """`function` takes a batch of floats."""
    result = function(floats(img if img.ndim == 4 else img.unsqueeze(0)))
    if not img.dtype.is_float:
        result = result.round().clip(*map(float, img.dtype.limits)).cast(img.dtype)
    return result if img.ndim == 4 else result.squeeze(0)


def resize(img: Any, size: Size, interpolation: str) -> Any:
    return _sampled(img, lambda x: functional.interpolate(x, list(size), mode=interpolation))


def crop(img: Any, top: int, left: int, height: int, width: int) -> Any:
    return img[..., top : top + height, left : left + width]


def flip(img: Any, axis: int) -> Any:
    return img.flip([axis - 2])


def pad(img: Any, sides: tuple[int, int, int, int], fill: Any, mode: Any) -> Any:
    left, top, right, bottom = sides
    if mode != "constant":
        for axis, old, ends in zip(
            (-2, -1), size(img), [(top, bottom), (left, right)], strict=True
        ):
            img = img.index_select(paddle.to_tensor(np.pad(np.arange(old), ends, mode)), axis)
        return img
    widths = [0, 0] * (img.ndim - 2) + [top, bottom, left, right]
    if not isinstance(fill, list | tuple):
        return functional.pad(img, widths, value=fill)
    planes = zip(img.split(len(fill), -3), fill, strict=True)
    return paddle.concat([functional.pad(x, widths, value=value) for x, value in planes], -3)


def erase(img: Any, box: tuple[slice, slice], value: Any, inplace: bool) -> Any:
    result = img if inplace else img.clone()
    value = value if paddle.is_tensor(value) else paddle.to_tensor(np.asarray(value))
    result[..., box[0], box[1]] = value.cast(img.dtype)
    return result


def affine(
    img: Any, matrix: np.ndarray, interpolation: str, fill: Any, new: Size | None = None
) -> Any:
    height, width = size(img)
    x, y = _geometry.sources(matrix, new or (height, width))

    def sample(batch: Any) -> Any:
        grid = paddle.to_tensor(np.dstack([2 * x / width - 1, 2 * y / height - 1])[None])
        grid = grid.cast(batch.dtype).expand([paddle.shape(batch)[0], -1, -1, -1])
        found, inside = (
            functional.grid_sample(source, grid, interpolation, align_corners=False)
            for source in (batch, paddle.ones_like(batch[:, :1]))
        )
        return found * inside + (1 - inside) * _per_channel(fill, batch)

    return _sampled(img, sample)


def rotate(img: Any, angle: float, center: Any, expand: bool, interpolation: str, fill: Any) -> Any:
    matrix, new = _geometry.rotation(angle, center, size(img), expand, origin=0.5)
    return affine(img, matrix, interpolation, fill, new)


def perspective(img: Any, start: Any, end: Any, interpolation: str, fill: Any) -> Any:
    return affine(img, _geometry.perspective(start, end), interpolation, fill)


def _grey(img: Any) -> Any:
    x = floats(img)
    if channels(img) == 1:
        return x
    return (x * _per_channel([0.2989, 0.587, 0.114], x)).sum(-3, keepdim=True)


def grayscale(img: Any, count: int) -> Any:
    return paddle.concat([_grey(img).cast(img.dtype)] * count, -3)


def _blend(img: Any, other: Any, share: float) -> Any:
    white = 1.0 if img.dtype.is_float else 255.0
    return (other + (floats(img) - other) * share).clip(0.0, white).cast(img.dtype)


def brightness(img: Any, factor: float) -> Any:
    return _blend(img, 0.0, factor)


def contrast(img: Any, factor: float) -> Any:
    return _blend(img, _grey(img).mean([-3, -2, -1], keepdim=True), factor)


def saturation(img: Any, factor: float) -> Any:
    return img if channels(img) == 1 else _blend(img, _grey(img), factor)


def hue(img: Any, turns: float) -> Any:
    def turned(batch: Any) -> Any:
        red, green, blue = batch.unbind(1)
        return paddle.stack(turned_hue(red, green, blue, turns, paddle), 1)

    return img if channels(img) == 1 else _sampled(img, turned)

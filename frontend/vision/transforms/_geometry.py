"""Maps from an output's points to the input's, as 3 by 3 matrices over (x, y, 1). y points down."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

Size = tuple[int, int]  # height and width


def _shift(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], np.float64)


def _turn(degrees: float) -> np.ndarray:
    """Clockwise. Right angles are exact."""
    cos, sin = (round(f(math.radians(degrees % 360)), 15) for f in (math.cos, math.sin))
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def affine(
    angle: float,
    translate: Sequence[float],
    scale: float,
    shear: Sequence[float],
    center: Sequence[float],
) -> np.ndarray:
    """Undoes shears along x and y, a clockwise turn and a scale about `center`, then a shift."""
    across, down = map(math.radians, shear)
    unshear_x = np.array([[1, math.tan(across), 0], [0, 1, 0], [0, 0, 1]])
    unshear_y = np.array([[1, 0, 0], [math.tan(down), 1, 0], [0, 0, 1]])
    inner = unshear_x @ unshear_y @ _turn(-angle) @ np.diag([1 / scale, 1 / scale, 1])
    return _shift(*center) @ inner @ _shift(-center[0] - translate[0], -center[1] - translate[1])


def rotation(
    angle: float, center: Sequence[float] | None, size: Size, expand: bool, origin: float = 0
) -> tuple[np.ndarray, Size]:
    """Counterclockwise. An expanded image ends whole pixels from `origin` times the old size."""
    height, width = size
    matrix = affine(-angle, (0, 0), 1, (0, 0), center or (width / 2, height / 2))
    if not expand:
        return matrix, size
    corners = matrix[:2] @ [[0, width, width, 0], [0, 0, height, height], [1, 1, 1, 1]]
    corners = (corners - [[origin * width], [origin * height]]).round(9)
    wide, high = map(int, np.ceil(corners.max(1)) - np.floor(corners.min(1)))
    return matrix @ _shift((width - wide) / 2, (height - high) / 2), (high, wide)


def perspective(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Takes each of four points of `end` to that of `start`."""
    rows = []
    for (u, v), (x, y) in zip(start, end, strict=True):
        rows += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
    return np.append(np.linalg.lstsq(np.array(rows), start.ravel())[0], 1).reshape(3, 3)


def from_centres(matrix: np.ndarray) -> np.ndarray:
    """A map whose whole numbers are the centres of pixels, as one in which they are corners."""
    return _shift(0.5, 0.5) @ matrix @ _shift(-0.5, -0.5)


def sources(matrix: np.ndarray, size: Size) -> tuple[np.ndarray, np.ndarray]:
    """The x and y from which the centre of each output pixel comes. The horizon is far outside."""
    down, across = np.arange(size[0])[:, None] + 0.5, np.arange(size[1]) + 0.5
    x, y, depth = (a * across + b * down + c for a, b, c in matrix)
    depth = np.where(depth == 0, 1e-30, depth)
    return np.clip(x / depth, -1e7, 1e7), np.clip(y / depth, -1e7, 1e7)

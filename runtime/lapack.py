"""The host routines for stacks of matrices, each a loop over SciPy's LAPACK.

SciPy's own functions check and convert so much that a small matrix would take ten times as long.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

Array = np.ndarray


def _lapack(a: Array, *names: str) -> Any:
    from scipy.linalg import get_lapack_funcs

    return get_lapack_funcs(names, dtype=a.dtype)


def _each(*arrays: Array, rank: int = 2) -> Iterator[tuple[Array, ...]]:
    """Views of each matrix and of what belongs to it. The first array has the `rank` of one."""
    batch = arrays[0].shape[:-rank]
    stacks = (x.reshape(math.prod(batch), *(x.shape[len(batch) :] or [1])) for x in arrays)
    return zip(*stacks, strict=True)


def _which(a: Array, position: int) -> str:
    index = list(map(int, np.unravel_index(position, a.shape[:-2])))
    return f"the matrix at {index}" if index else "the matrix"


def solve(a: Array, b: Array, x: Array, strict: bool = True) -> None:
    """Unless it is `strict`, a singular matrix gives NaN."""
    (gesv,) = _lapack(a, "gesv")
    for position, (matrix, right, result) in enumerate(_each(a, b, x)):
        _, _, result[...], info = gesv(matrix, right)
        if info and strict:
            raise ValueError(f"{_which(a, position)} is singular, so it is not invertible")
        if info:
            result.fill(np.nan)


def inverse(a: Array, y: Array, strict: bool) -> None:
    solve(a, np.broadcast_to(np.eye(a.shape[-1], dtype=a.dtype), a.shape), y, strict)


ROUTINES: dict[str, Callable[..., None]] = {"solve": solve, "inverse": inverse}

"""Norms and condition numbers of matrices."""

from __future__ import annotations

import math
from typing import Any

from oarlock._core.operations import operation
from oarlock._ops.kinds import DTypeLike, Tensor, prim
from oarlock._ops.norms import vector_norm
from oarlock._ops.promotion import inexact_only
from oarlock._ops.shapes import axes_of, dropped, integers
from oarlock._ops.solving import inverse
from oarlock._ops.spectra import svdvals
from oarlock._ops.stacks import matrices, square

__all__ = ["norm", "cond"]

_ORDERS = ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)


def _require_order(p: Any) -> None:
    if not isinstance(p, str | int | float) or p not in _ORDERS:
        raise ValueError(f"p must be one of {list(_ORDERS)} for a matrix, but is {p!r}")


def _extreme(sizes: Tensor, axis: int, p: float) -> Tensor:
    """It is 0 for no elements."""
    found = sizes.reduce("max" if p > 0 else "min", [axis])
    return prim.where(found.like(sizes.shape[axis]) > 0, found, 0)


@operation()
@inexact_only
def matrix_norm(x: Tensor, p: Any = "fro", axis: Any = (-2, -1), keepdim: bool = False) -> Tensor:
    """A norm of the matrices in the plane of two axes.

    1 and infinity take the greatest sum of a column and of a row, and 2 the greatest singular
    value. Their negatives take the least. "nuc" adds the singular values, "fro" all squares.
    """
    _require_order(p)
    if len(pair := axes_of(axis, matrices(x).ndim)) != 2:
        raise ValueError(f"takes two axes, but got {pair}")
    if p == "fro":
        return vector_norm(x, 2, pair, keepdim)
    if p in ("nuc", 2, -2):
        s = svdvals(x.transpose([*(k for k in range(x.ndim) if k not in pair), *pair]))
        result = s.sum([s.ndim - 1]) if p == "nuc" else _extreme(s, s.ndim - 1, p)
        result = result.reshape([1 if k in pair else size for k, size in enumerate(x.shape)])
    else:
        summed, compared = pair if p in (1, -1) else pair[::-1]
        result = _extreme(abs(x).sum([summed]), compared, p)
    return dropped(result, pair, keepdim)


@operation(aliases={"ord": "p", "A": "x"}, tail=("out", "dtype", "name"))
def norm(
    x: Tensor,
    p: Any = None,
    axis: Any = None,
    keepdim: bool = False,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """`matrix_norm` along two axes, and else `vector_norm`."""
    x = x.cast(dtype or x.dtype)
    if not (isinstance(p, int | float | None) or p in ("fro", "nuc")):
        raise ValueError(f"p must be a number or 'fro', but is {p!r}")
    pair = [] if axis is None else integers(axis, "the axis")
    if p in (None, "fro") or (len(pair) != 2 and p != "nuc"):
        return vector_norm(x, 2 if p in (None, "fro") else p, axis, keepdim)
    return matrix_norm(x, p, [*range(x.ndim)] if axis is None else pair, keepdim)


@operation()
@inexact_only
def cond(x: Tensor, p: Any = None) -> Tensor:
    """The norm of each matrix times that of its inverse. By default `p` is 2."""
    _require_order(p := 2 if p is None else p)
    if p not in (2, -2):
        return matrix_norm(square(x), p) * matrix_norm(inverse(x), p)
    s = svdvals(x)
    ratio = _extreme(s, s.ndim - 1, p) / _extreme(s, s.ndim - 1, -p)
    return prim.where(ratio.like(s.shape[-1]) > 0, ratio, 0).reshape(s.shape[:-1])

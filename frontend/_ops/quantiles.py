"""Medians and quantiles."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock._core.aliases import aliased
from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._core.tensor_base import TensorBase
from oarlock._ops.arithmetic import checked
from oarlock._ops.creation import assign, to_tensor
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.promotion import floating, roomy
from oarlock._ops.shapes import count_of, holds, reduced_axes
from oarlock._ops.sorting import ordered
from oarlock.dialects import guards, sizes
from oarlock.dialects.dtypes import DType

__all__ = ["median", "nanmedian", "quantile", "nanquantile"]


class _Ranked:
    """`x` as rows of the elements that are reduced together, and what to call the results."""

    def __init__(self, x: Tensor, axis: Any, keepdim: bool, skips_nan: bool) -> None:
        axes = reduced_axes(axis, x.ndim)
        others = [k for k in range(x.ndim) if k not in axes]
        self.shape = [
            x.shape[k] if k in others else 1 for k in range(x.ndim) if keepdim or k in others
        ]
        rows = x.transpose([*others, *axes]).reshape([count_of(x, others), count_of(x, axes)])
        self.length = length = rows.shape[1]
        if guards.surely_equal(length, 0):  # nothing is treated as one NaN
            rows, length = prim.full([rows.shape[0], 1], math.nan, floating(x).dtype), 1
        elif sizes.late(length):
            length = sizes.maximum(length, 1)
            rows = prim.pad(rows, starts=(0, 0), steps=(1, 1), shape=(rows.shape[0], length))
            rows = self.unless_empty(rows) if rows.dtype.is_float else rows
        self.rows, self.order = rows, ordered(rows, 1)[1]
        self.numbers = rows.eq(rows).cast(DType.INT64).sum([1])
        self.last = (self.numbers - 1).maximum(0)
        self.spoiled = self.numbers < (0 if skips_nan else length)

    def unless_empty(self, x: Tensor) -> Tensor:
        """`x`, or NaN if the run finds that there are no elements."""
        return prim.where(holds(self.length - 1), x, math.nan) if sizes.late(self.length) else x

    def index(self, ranks: Tensor) -> Tensor:
        """Where the elements of these ranks are, or the first NaN if that counts."""
        return prim.gather(self.order, prim.where(self.spoiled, self.numbers, ranks), axis=1)

    def element(self, ranks: Tensor) -> Tensor:
        return prim.gather(self.rows, self.index(ranks), axis=1)

    def shared_element(self, ranks: Tensor) -> Tensor:
        """One for each row, whose gradient its equals share."""

        def vjp(g: Tensor, y: Tensor) -> Tensor:
            tied = self.rows.eq(y)
            return prim.where(
                tied, (roomy(g) / tied.cast(roomy(g).dtype).sum([1])).cast(g.dtype), 0
            )

        element = self.element(ranks)
        return prim.with_gradient(element, self.rows, vjp) if element.dtype.is_float else element


@operation(returns=tuple)
def _median(x: Tensor, axis: Any, keepdim: bool, mode: str, skips_nan: bool) -> tuple[Tensor, ...]:
    if mode not in ("avg", "min"):
        raise ValueError(f"the mode must be 'avg' or 'min', but is {mode!r}")
    ranked = _Ranked(x, axis, keepdim, skips_nan)
    below, above = ranked.last >> 1, ranked.last + 1 >> 1
    if mode == "min" and isinstance(axis, int):
        return tuple(y.reshape(ranked.shape) for y in (ranked.element(below), ranked.index(below)))
    result = ranked.shared_element(below)
    if mode == "avg":
        wide = DType.FLOAT64
        middle = result.cast(wide) * 0.5 + ranked.shared_element(above).cast(wide) * 0.5
        middle = middle if skips_nan else ranked.unless_empty(middle)
        result = middle.cast(result.dtype if skips_nan else floating(result).dtype)
    return (result.reshape(ranked.shape),)


def _one_or_both(results: Any, out: Any) -> Any:
    if len(results) == 1:
        return results[0] if out is None else assign(results[0], out)
    return results if out is None else tuple(map(assign, results, out))


@aliased({"mode": "min"})
def median(
    x: Any,
    axis: int | None = None,
    keepdim: bool = False,
    mode: str = "avg",
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """The mean of the two middle elements. "min" gives the lower, and along an axis its index."""
    if not isinstance(axis, int | np.integer | None):
        raise error(ValueError, "median", f"the axis must be None or an integer, but is {axis!r}")
    return _one_or_both(_median(x, axis, keepdim, mode, False, name), out)


@aliased()
def nanmedian(
    x: Any, axis: Any = None, keepdim: bool = False, mode: str = "avg", name: str | None = None
) -> Any:
    """The median of the elements that are not NaN, in the dtype of `x`."""
    return _one_or_both(_median(x, axis, keepdim, mode, True, name), None)


def _interpolated(ranked: _Ranked, rank: Tensor, interpolation: str) -> Tensor:
    below, above = prim.floor(rank), -prim.floor(-rank)
    chosen = {"lower": below, "higher": above, "nearest": prim.round(rank)}
    if interpolation in chosen:
        return ranked.element(chosen[interpolation].cast(DType.INT64))
    if interpolation not in ("linear", "midpoint"):
        raise ValueError(f"there is no interpolation called {interpolation!r}")
    low, high = (ranked.element(x.cast(DType.INT64)).cast(rank.dtype) for x in (below, above))
    weight = rank - below if interpolation == "linear" else rank.like(0.5)
    return prim.where(below.eq(above), low, low * (1 - weight) + high * weight)


@operation()
def _quantile(
    x: Tensor, q: Tensor, axis: Any, keepdim: bool, interpolation: str, skips_nan: bool
) -> Tensor:
    if q.ndim > 1:
        raise ValueError("q must be a number or a vector")
    x = floating(x)
    ranked, shares = _Ranked(x, axis, keepdim, skips_nan), q.reshape([q.numel]).cast(DType.FLOAT64)
    valid = (shares >= 0) & (shares <= 1)
    last = checked(ranked.last, valid, ValueError, "q must be between 0 and 1")
    result = _interpolated(ranked, last.cast(DType.FLOAT64) * shares, interpolation)
    leading = [] if guards.surely_equal(q.numel, 1) else [q.numel]
    return result.cast(x.dtype).transpose([1, 0]).reshape([*leading, *ranked.shape])


def _as_shares(q: Any, callee: str) -> Any:
    if isinstance(q, TensorBase):
        return q
    if not isinstance(q, int | float | list | tuple | np.generic | np.ndarray):
        raise error(TypeError, callee, f"q must be numbers or a Tensor, but is {type(q).__name__}")
    if not np.size(q):
        raise error(ValueError, callee, "q is empty")
    return to_tensor(q, DType.FLOAT64)


@aliased()
def quantile(
    x: Any,
    q: Any,
    axis: Any = None,
    keepdim: bool = False,
    interpolation: str = "linear",
    name: str | None = None,
    *,
    out: Any = None,
) -> Any:
    """The value below which a share `q` of the elements lie. Several shares make a first axis."""
    shares = _as_shares(q, "quantile")
    return _quantile(x, shares, axis, keepdim, interpolation, False, name, out=out)


@aliased()
def nanquantile(
    x: Any, q: Any, axis: Any = None, keepdim: bool = False, interpolation: str = "linear"
) -> Any:
    """The quantile of the elements that are not NaN."""
    return _quantile(x, _as_shares(q, "nanquantile"), axis, keepdim, interpolation, True)

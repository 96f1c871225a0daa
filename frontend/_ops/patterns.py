"""Tensors laid out by a rule: progressions, triangles, blocks and tuples of elements."""

from __future__ import annotations

import builtins
import math
from itertools import accumulate
from typing import Any

import numpy as np

from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._core.state import process
from oarlock._core.tensor_base import TensorBase
from oarlock._eager.tensor import is_at_hand
from oarlock._ops.creation import _meshgrid, _progression, as_term, is_integer, linspace
from oarlock._ops.gathering import select
from oarlock._ops.joining import concat, stack
from oarlock._ops.kinds import DTypeLike, FloatByDefault, Scalar, Sizes, Tensor, Tensors, prim
from oarlock._ops.promotion import as_tensor
from oarlock._ops.selecting import _repeated
from oarlock._ops.shapes import greater, integer, new_shape
from oarlock._ops.stacking import as_rows
from oarlock.dialects import sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Dim

__all__ = [
    "logspace", "range", "tril_indices", "triu_indices", "vander", "block_diag", "cartesian_prod",
    "combinations",
]  # fmt: skip


@operation(aliases={"end": "stop", "steps": "num"}, creates=True)
def logspace(
    start: Scalar, stop: Scalar, num: Sizes, base: Scalar = 10.0, dtype: FloatByDefault = None
) -> Tensor:
    """`base` to the powers that `linspace` gives."""
    powers = linspace(as_term(start, dtype), as_term(stop, dtype), num, DType.FLOAT64)
    return (as_term(base, dtype) ** powers).cast(dtype)


def range(start: Any = 0, end: Any = None, step: Any = 1, dtype: Any = None, **options: Any) -> Any:
    """`arange` that includes `end`, in the default float type unless another is given."""
    given: Any = (0, start, step) if end is None else (start, end, step)
    start, end, step = (x.item() if is_at_hand(x) else x for x in given)
    if not isinstance(step, TensorBase) and step == 0:
        raise error(ValueError, "range", "the step cannot be 0")
    steps = (end - start) / step
    if isinstance(steps, TensorBase):
        count = (steps.floor() + 1).clip(0).cast("int64")
    else:
        count = max(math.floor(steps) + 1, 0)
    return _progression(start, step, [count], dtype or process.default_dtype, **options)


def _spread(lengths: Tensor, total: Dim) -> tuple[Tensor, Tensor]:
    """For runs of these lengths, laid end to end: each element's run, and its place in that."""
    run = _repeated(lengths, total)
    return run, prim.iota([total], 0) - select(prim.cumsum(lengths, axis=0) - lengths, run, 0)


@operation(creates=True)
def _triangle_indices(shape: Sizes, edge: Scalar, upper: bool, dtype: DTypeLike) -> Tensor:
    """`shape` ends in the number of elements. In row 0 the triangles part before column `edge`."""
    height, width, total = new_shape(shape)
    left = (prim.iota([height], 0) + as_tensor(edge, DType.INT64)).maximum(0).minimum(width)
    rows, places = _spread(width - left if upper else left, total)
    return stack([rows, places + select(left, rows, 0) if upper else places]).cast(dtype)


def _triangle(callee: str, row: Any, col: Any, offset: Any, dtype: Any, upper: bool) -> Any:
    col = row if col is None else col
    if not all(map(is_integer, (row, col, offset))) or min(row, col) < 0:
        raise error(TypeError, callee, "takes integers, and sizes that are not negative")
    edge = offset + (not upper)
    left = int(np.arange(edge, edge + row).clip(0, col).sum())
    return _triangle_indices([row, col, row * col - left if upper else left], edge, upper, dtype)


def tril_indices(row: int, col: int | None, offset: int = 0, dtype: Any = "int64") -> Any:
    """The rows, and then the columns, of the elements that `tril` keeps."""
    return _triangle("tril_indices", row, col, offset, dtype, upper=False)


def triu_indices(row: int, col: int | None = None, offset: int = 0, dtype: Any = "int64") -> Any:
    """The rows, and then the columns, of the elements that `triu` keeps."""
    return _triangle("triu_indices", row, col, offset, dtype, upper=True)


@operation()
def vander(x: Tensor, n: Sizes | None = None, increasing: bool = False) -> Tensor:
    """A row of `n` powers of each element of a vector, which end in 1 or start there."""
    if x.ndim != 1:
        raise ValueError("takes a vector")
    shape = new_shape([x.numel, x.numel if n is None else integer(n, "n")])
    factors = prim.where(prim.iota(shape, 1).eq(0), 1, x.reshape([x.numel, 1]).broadcast(shape))
    powers = prim.cumprod(factors, axis=1)
    return powers if increasing else prim.narrow(powers, 1, shape[1] - 1, shape[1], -1)


@operation()
def block_diag(inputs: Tensors) -> Tensor:
    """The matrices along a diagonal, and zeros elsewhere. A vector counts as a row."""
    if any(x.ndim > 2 for x in inputs):
        raise ValueError("each block can have at most two axes")
    blocks = [as_rows(x) for x in inputs]
    *starts, width = accumulate((x.shape[1] for x in blocks), initial=sizes.total([]))
    bands = [
        prim.pad(x, starts=(0, start), steps=(1, 1), shape=(x.shape[0], width))
        for x, start in zip(blocks, starts, strict=True)
    ]
    return concat(bands)


@operation()
def cartesian_prod(x: Tensors) -> Tensor:
    """A row for each way to pick one element from each vector. A single vector stays one."""
    if not x or any(vector.ndim != 1 for vector in x):
        raise ValueError("takes vectors")
    columns = [grid.reshape([grid.numel]) for grid in _meshgrid(x)]
    return columns[0] if len(x) == 1 else stack(columns, 1)


@operation()
def combinations(x: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    """A row for each way to choose `r` elements of a vector, in the order of `itertools`."""
    if x.ndim != 1 or r < 0:
        raise ValueError("takes a vector, and an r that is not negative")
    if not r:
        return prim.full([0], 0, x.dtype)
    return select(x, stack(ways_to_choose(x.numel, r, with_replacement), 1), 0)


def ways_to_choose(count: Dim, r: int, with_replacement: bool = False) -> list[Tensor]:
    """A vector for each of the `r` indices. The work is in proportion to the result."""
    # Without replacement, the k-th index less k is a choice with replacement among fewer.
    total = choices = count if with_replacement else greater(count - r + 1, 0)
    picks = [prim.iota([choices], 0)]
    for k in builtins.range(1, r):
        total = total * (choices + k) // (k + 1)
        parent, rise = _spread(choices - picks[-1], total)
        picks = [select(column, parent, 0) for column in picks]
        picks.append(picks[-1] + rise)
    return [pick + k * (not with_replacement) for k, pick in enumerate(picks)]

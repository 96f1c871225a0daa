"""Rows of a table by index, and their sparse gradients.

In dygraph a sparse gradient starts as rows and values. Compiled with other calls, or once it is
read, it has the table's shape, with -0.0 in the rows that it does not touch and nowhere else.
Adding two such tables unites their rows, and scaling one keeps them, so the mark needs no help.
"""

from __future__ import annotations

from typing import Any

from oarlock._core.aliases import aliased
from oarlock._core.operations import operation
from oarlock._core.state import process, thread
from oarlock._eager.autograd import no_grad
from oarlock._eager.rows import Parts, RowGradient
from oarlock._eager.tape import Passage
from oarlock._eager.tensor import Parameter
from oarlock._ops.arithmetic import checked
from oarlock._ops.joining import concat
from oarlock._ops.kinds import Sizes, Tensor, prim
from oarlock._ops.norms import p_norm
from oarlock._ops.shapes import conformed
from oarlock.dialects import guards, sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Dim


def is_untouched(gradient: Tensor) -> Tensor:
    """Which elements of a sparse gradient are in rows that no lookup read."""
    return gradient.eq(0) & (1 / gradient < 0)


def _rows(x: Tensor, weight: Tensor) -> Tensor:
    """The checked indices, as a column."""
    if weight.ndim != 2:
        raise ValueError("the weight must be a matrix")
    if x.dtype.kind not in "iu":
        raise TypeError(f"the indices must be integers, but are {x.dtype.label}")
    count, rows = weight.shape[0], x.cast(DType.INT64).reshape([x.numel, 1])
    guards.require_at_least(count, sizes.minimum(x.numel, 1), "the table has no rows")
    message = "index {value} is out of range for a table of {limit} rows"
    return checked(rows, (rows >= 0) & (rows < count), ValueError, message, count)


def _uses(rows: Tensor, weight: Tensor) -> Tensor:
    return prim.scatter_add(rows.like(1), rows, axis=0, size=weight.shape[0])


def _marked(gradient: Tensor, uses: Tensor) -> Tensor:
    # A sum of zeros is +0.0, but one that was rounded to a half type need not be.
    return prim.where(uses > 0, gradient + 0.0, -0.0)


def _without_padding(values: Tensor, rows: Tensor, count: Dim, padding_idx: int | None) -> Tensor:
    if padding_idx is None:
        return values
    complaint = f"padding_idx {padding_idx} is out of range for the table"
    guards.require_at_least(count, max(padding_idx + 1, -padding_idx), complaint)
    return prim.where(rows.eq(padding_idx + count * (padding_idx < 0)), 0, values)


@operation()
def _embedding(
    x: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    sparse: bool = False,
    scale_grad_by_freq: bool = False,
) -> Tensor:
    rows = _rows(x, weight)
    (count, width), wide = weight.shape, weight.dtype.computed_as
    index, table = rows.broadcast([x.numel, width]), weight

    def vjp(g: Tensor, y: Tensor) -> Tensor:
        uses = _uses(rows, weight)
        g = (g.cast(wide) / uses.maximum(1).cast(wide)).cast(g.dtype) if scale_grad_by_freq else g
        return _marked(g, uses) if sparse else g

    if (sparse or scale_grad_by_freq) and weight.dtype.is_float:
        table = prim.with_gradient(weight, weight, vjp)
    found = _without_padding(prim.gather(table, index, axis=0), rows, count, padding_idx)
    return found.reshape([*x.shape, width])


@operation(returns=tuple)
def _rows_and_values(
    x: Tensor, g: Tensor, count: Sizes, padding_idx: int | None
) -> tuple[Tensor, Tensor]:
    rows = x.cast(DType.INT64).reshape([x.numel, 1])
    values = conformed(g, [*x.shape, g.shape[-1]], "the gradient does not fit the indices")
    values = values.reshape([x.numel, g.shape[-1]])
    return rows.reshape([x.numel]), _without_padding(values, rows, count, padding_idx)


@operation()
def _spread_rows(rows: Tensor, values: Tensor, count: Sizes) -> Tensor:
    rows = conformed(rows, values.shape[:1], "needs values for each row").reshape(
        [values.shape[0], 1]
    )
    wide = values.cast(values.dtype.computed_as)
    table = prim.scatter_add(wide, rows.broadcast(values.shape), axis=0, size=count)
    return _marked(table.cast(values.dtype), _uses(rows, table))


def joined(parts: Parts) -> tuple[Any, ...]:
    """All the rows, and all their values."""
    return parts[0] if len(parts) == 1 else tuple(map(concat, zip(*parts, strict=True)))


def _taped_by_rows(x: Any, weight: Any, padding_idx: int | None) -> Any:
    found, count = _embedding(x, weight.detach(), padding_idx), weight.shape[0]
    indices = x.clone()  # `x` may be written before the backward pass

    def spread(parts: Parts) -> Any:
        return _spread_rows(*joined(parts), count)

    def back(g: Any) -> Any:
        parts = [_rows_and_values(indices, g, count, padding_idx)]
        return spread(parts) if thread.grad_enabled else RowGradient(parts, spread)

    found._origin, found._stop = (Passage(weight, back), 0), False
    return found


def _is_trained_eagerly(weight: Any) -> bool:
    eager = process.dynamic and thread.grad_enabled and thread.capture is None
    return eager and isinstance(weight, Parameter) and weight.is_leaf and weight.trainable


@operation(returns=tuple, writes=("weight",))
def _limit_rows(x: Tensor, weight: Tensor, max_norm: float, norm_type: float) -> tuple[Tensor]:
    used, wide = _uses(_rows(x, weight), weight) > 0, weight.cast(weight.dtype.computed_as)
    norms = p_norm(wide, norm_type, [1])
    shrunk = (wide * (max_norm / (norms + 1e-7))).cast(weight.dtype)
    return (prim.where(used & (norms > max_norm), shrunk, weight),)


def embedding_renorm_(x: Any, weight: Any, max_norm: float, norm_type: float = 2.0) -> Any:
    """Shrinks the rows that `x` names to `max_norm`, in place."""
    with no_grad():
        _limit_rows(x, weight, max_norm, norm_type)
    return weight


@aliased(input="x")
def embedding(
    x: Any,
    weight: Any,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    sparse: bool = False,
    scale_grad_by_freq: bool = False,
    name: str | None = None,
) -> Any:
    """The row of `weight` for each index, or zeros for `padding_idx`.

    With `max_norm`, the rows that are read are first shrunk to that norm, in place.
    """
    if max_norm:
        embedding_renorm_(x, weight, max_norm, norm_type)
    if sparse and not scale_grad_by_freq and _is_trained_eagerly(weight):
        found = _taped_by_rows(x, weight, padding_idx)
    else:
        found = _embedding(x, weight, padding_idx, sparse, scale_grad_by_freq, name)
    if sparse:
        weight._has_sparse_gradient = True
    return found

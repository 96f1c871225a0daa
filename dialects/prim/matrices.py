"""Notation for formulas over stacks of matrices. None of it leaves a broadcast implicit."""

from __future__ import annotations

from functools import reduce

from oarlock.dialects.prim.base import Value, rule, where
from oarlock.dialects.prim.placement import PadOp
from oarlock.dialects.prim.reductions import MatmulOp, swap_last
from oarlock.dialects.prim.views import IotaOp, SliceOp, narrow
from oarlock.dialects.sizes import Dim, Shape
from oarlock.dialects.syntax import Spec


def sizes_of(a: Spec, square: bool = False) -> tuple[Shape, Dim, Dim]:
    """The batch, the rows and the columns of what LAPACK can take."""
    rule(a.dtype.kind in "fc" and not a.dtype.is_half, f"{a.dtype.label} is not supported")
    rule(len(a.shape) >= 2, "takes matrices")
    rule(not square or a.shape[-2] == a.shape[-1], "takes square matrices")
    return a.shape[:-2], a.shape[-2], a.shape[-1]


def adjoint(x: Value) -> Value:
    return swap_last(x).conj()


def product(*factors: Value) -> Value:
    """From left to right."""
    return reduce(MatmulOp.of, factors)


def offsets(x: Value) -> Value:
    """How far each element lies to the right of the diagonal."""
    return IotaOp.of(shape=x.shape, axis=x.ndim - 1) - IotaOp.of(shape=x.shape, axis=x.ndim - 2)


def identity(x: Value) -> Value:
    return where(offsets(x).eq(0), x.like(1), 0)


def triangle(x: Value, lower: bool, strict: bool = False) -> Value:
    """`strict` leaves the diagonal out."""
    return where((-offsets(x) if lower else offsets(x)) >= int(strict), x, 0)


def mirrored(x: Value, lower: bool) -> Value:
    """The Hermitian matrix that has this triangle."""
    outside = where(offsets(x) < 0 if lower else offsets(x) > 0, x, adjoint(x))
    return where(offsets(x).eq(0), x.real().cast(x.dtype), outside)


def diagonal(x: Value) -> Value:
    """Of square matrices."""
    *batch, _, side = x.shape
    return narrow(x.reshape([*batch, side * side]), len(batch), 0, side, side + 1)


def per_column(v: Value, like: Value) -> Value:
    """A vector as each row of a matrix of that type."""
    return v.cast(like.dtype).reshape([*v.shape[:-1], 1, v.shape[-1]]).broadcast(like.shape)


def per_row(v: Value, like: Value) -> Value:
    return v.cast(like.dtype).reshape([*v.shape, 1]).broadcast(like.shape)


def reciprocal(x: Value) -> Value:
    """0 for 0, so that a gradient of zero stays zero."""
    return where(x.eq(0), 0, 1 / where(x.eq(0), 1, x))


def block(x: Value, rows: Dim, columns: Dim, corner: tuple[Dim, Dim] = (0, 0)) -> Value:
    batch = x.shape[:-2]
    starts = (*[0] * len(batch), *corner)
    return SliceOp.of(x, starts=starts, steps=(1,) * x.ndim, shape=(*batch, rows, columns))


def placed(x: Value, like: Value, corner: tuple[Dim, Dim] = (0, 0)) -> Value:
    """As a block among zeros."""
    starts = (*[0] * (x.ndim - 2), *corner)
    return PadOp.of(x, starts=starts, steps=(1,) * x.ndim, shape=like.shape)

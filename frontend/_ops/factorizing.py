"""Cholesky, LU and QR factors, and products of reflections."""

from __future__ import annotations

from typing import Any

from oarlock._core.operations import operation
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.products import matmul
from oarlock._ops.promotion import inexact_only, require_same_dtype
from oarlock._ops.shapes import conformed
from oarlock._ops.stacks import matrices, square
from oarlock.dialects import guards, sizes
from oarlock.dialects.dtypes import DType

__all__ = ["cholesky", "lu", "lu_unpack", "qr", "householder_product", "ormqr"]


@operation()
@inexact_only
def cholesky(x: Tensor, upper: bool = False) -> Tensor:
    """The `L` of `x = L @ L^H`, or its adjoint. It reads only that triangle of `x`."""
    if upper:
        return prim.matrices.adjoint(cholesky(prim.matrices.adjoint(square(x))))
    return prim.factors.Cholesky.of(square(x))


@operation(returns=tuple)
@inexact_only
def lu(x: Tensor, pivot: bool = True, get_infos: bool = False) -> tuple[Tensor, ...]:
    """L and U in one matrix, and the swaps of rows, counted from 1.

    An info is 0, or the place of the first zero on U's diagonal.
    """
    if not pivot:
        raise NotImplementedError("pivot=False is not supported")
    return tuple(prim.factors.Lu.all_of(matrices(x))[: 3 if get_infos else 2])


@operation(returns=tuple)
@inexact_only
def lu_unpack(
    x: Tensor, y: Tensor, unpack_ludata: bool = True, unpack_pivots: bool = True
) -> tuple[Tensor, ...]:
    """`P`, `L` and `U` from the results of `lu`. What is not asked for is empty."""
    (*batch, m, n), notation = matrices(x).shape, prim.matrices
    k = sizes.minimum(m, n)
    y = conformed(y, [*batch, k], f"the pivots must have the shape {[*batch, k]}")
    swaps = low = high = prim.full([0], 0, DType.FLOAT32)
    if unpack_pivots:
        rows = prim.iota([*batch, m, m], len(batch))
        swaps = prim.swap_last(prim.factors.row_order(y, rows)).eq(rows).cast(x.dtype)
    if unpack_ludata:
        low = _with_unit_diagonal(notation.block(x, m, k))
        high = notation.triangle(notation.block(x, k, n), lower=False)
    return swaps, low, high


def _with_unit_diagonal(x: Tensor) -> Tensor:
    """The lower triangle."""
    return prim.where(prim.matrices.offsets(x) < 0, x, prim.matrices.identity(x))


@operation(returns=tuple)
@inexact_only
def _qr(x: Tensor, mode: str) -> tuple[Tensor, ...]:
    if mode not in ("reduced", "complete", "r"):
        raise ValueError(f"mode must be 'reduced', 'complete' or 'r', but is {mode!r}")
    m, n = matrices(x).shape[-2:]
    full = mode == "complete" and not guards.at_least(n, m)
    return tuple(prim.factors.Qr.all_of(x, full=full)[mode == "r" :])


def qr(x: Any, mode: str = "reduced", name: str | None = None) -> Any:
    """Orthonormal columns `Q` and a triangle `R`. "complete" makes Q square; "r" gives R alone."""
    found = _qr(x, mode, name)
    return found[0] if mode == "r" else found


@operation()
@inexact_only
def householder_product(x: Tensor, tau: Tensor) -> Tensor:
    """The first columns of the product of the reflections `I - tau[i] * v[i] @ v[i]^H`.

    Each `v` is a 1 on the diagonal, and the column of `x` below it.
    """
    require_same_dtype(x, tau)
    (*batch, m, n), notation = matrices(x).shape, prim.matrices
    tau = conformed(tau, [*batch, *(tau.shape[-1:] or [0])], "takes a row of tau for each matrix")
    guards.require_at_least(m, n, "the matrix cannot have more columns than rows")
    guards.require_at_least(n, k := tau.shape[-1], "tau cannot be longer than a row of the matrix")
    v = _with_unit_diagonal(notation.block(x, m, k))
    # The product is I - V T V^H, where T is a triangle (Puglisi, 1992).
    scaled = notation.adjoint(v) * tau.reshape([*batch, k, 1])
    rows = prim.solvers.under(prim.matmul(scaled, v), notation.block(scaled, k, n), False, True)
    return notation.identity(x) - prim.matmul(v, rows)


@operation()
@inexact_only
def ormqr(x: Tensor, tau: Tensor, y: Tensor, left: bool = True, transpose: bool = False) -> Tensor:
    """`y` times `householder_product(x, tau)` or its adjoint, from the left or the right."""
    q = householder_product(x, tau)
    q = prim.matrices.adjoint(q) if transpose else q
    return matmul(q, matrices(y)) if left else matmul(matrices(y), q)

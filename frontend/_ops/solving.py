"""Inverses, linear systems and determinants."""

from __future__ import annotations

from functools import partial

from oarlock._core.operations import operation
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.promotion import inexact_only
from oarlock._ops.shapes import broadcast_shapes, stretched
from oarlock._ops.stacks import matrices, solved, square
from oarlock.dialects import guards
from oarlock.dialects.dtypes import DType

__all__ = ["inverse", "solve", "cholesky_solve", "cholesky_inverse", "slogdet"]


@operation()
@inexact_only
def inverse(x: Tensor) -> Tensor:
    """The inverse of each matrix. A singular one is an error."""
    return prim.solvers.Inverse.of(square(x), strict=True)


@operation(aliases={"A": "x", "B": "y"})
@inexact_only
def solve(x: Tensor, y: Tensor, left: bool = True) -> Tensor:
    """The `z` of `x @ z = y`, or without `left` of `z @ x = y`.

    `y` holds vectors if it has one axis, or the shape of `x` without the last.
    """
    solver, x = prim.solvers.Solve.of, square(x)
    if not left:
        return prim.swap_last(solved(solver, prim.swap_last(x), prim.swap_last(matrices(y))))
    if y.ndim == 1 or (y.ndim == x.ndim - 1 and all(map(guards.equal, y.shape, x.shape))):
        columns = solved(solver, x, y.reshape([*y.shape, 1]))
        return columns.reshape(columns.shape[:-1])
    return solved(solver, x, y)


def _under(a: Tensor, b: Tensor, lower: bool, unit: bool = False) -> Tensor:
    return solved(partial(prim.solvers.under, lower=lower, unit=unit), a, b)


@operation()
@inexact_only
def triangular_solve(
    x: Tensor, y: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> Tensor:
    """`solve` with one triangle of `x`. `unitriangular` takes its diagonal for ones."""
    a = prim.swap_last(matrices(x)) if transpose else x
    return _under(a, y, bool(upper) == bool(transpose), bool(unitriangular))


@operation()
@inexact_only
def cholesky_solve(x: Tensor, y: Tensor, upper: bool = False) -> Tensor:
    """Solves for the right side `x`, given the matrix's Cholesky factor `y`."""
    turned = prim.matrices.adjoint(square(y))
    low, high = (turned, y) if upper else (y, turned)
    return _under(high, _under(low, x, lower=True), lower=False)


@operation()
@inexact_only
def cholesky_inverse(x: Tensor, upper: bool = False) -> Tensor:
    """The inverse of the matrix whose Cholesky factor this is."""
    half = inverse(prim.matrices.adjoint(square(x)) if upper else x)
    return prim.matmul(prim.matrices.adjoint(half), half)


@operation()
@inexact_only
def lu_solve(b: Tensor, lu: Tensor, pivots: Tensor, trans: str = "N") -> Tensor:
    """Solves with the results of `lu`: for that matrix, its transpose "T" or its adjoint "C"."""
    if trans not in ("N", "T", "C"):
        raise ValueError(f"trans must be 'N', 'T' or 'C', but is {trans!r}")
    lu, (rows, width) = square(lu), matrices(b).shape[-2:]
    guards.require_equal(rows, lu.shape[-1], "the right side and the factors differ in their rows")
    guards.require_equal(rows, pivots.shape[-1] if pivots.ndim else -1, "a row needs one pivot")
    batch = broadcast_shapes(b.shape[:-2], lu.shape[:-2], pivots.shape[:-1])[-1]
    b, pivots = stretched(b, [*batch, rows, width]), stretched(pivots, [*batch, rows])
    if trans == "N":
        b = prim.gather(b, prim.factors.row_order(pivots, b), axis=len(batch))
        return _under(lu, _under(lu, b, lower=True, unit=True), lower=False)
    turned = prim.swap_last(lu.conj() if trans == "C" else lu)
    x = _under(turned, _under(turned, b, lower=True), lower=False, unit=True)
    return prim.factors.unpermuted(x.reshape(b.shape), pivots)


def _determinants_factors(x: Tensor) -> Tensor:
    """U's diagonal, with a minus for each swap of rows."""
    packed, pivots, _ = prim.factors.Lu.all_of(x)
    stays = pivots.cast(DType.INT64).eq(prim.iota(pivots.shape, x.ndim - 2) + 1)
    diagonal = prim.matrices.diagonal(packed)
    return prim.where(stays, diagonal, -diagonal)


def _of_each(values: Tensor, combine: str) -> Tensor:
    return values.reduce(combine, [values.ndim - 1]).reshape(values.shape[:-1])


@operation()
@inexact_only
def det(x: Tensor) -> Tensor:
    """The determinant of each matrix."""
    a = square(x)

    def vjp(g: Tensor, y: Tensor) -> Tensor:
        return g.reshape([*g.shape, 1, 1]) * prim.matrices.adjoint(prim.solvers.Adjugate.of(a))

    return prim.with_gradient(_of_each(_determinants_factors(a), "prod") + 0, a, vjp)


@operation()
@inexact_only
def slogdet(x: Tensor) -> Tensor:
    """Along a new first axis, the determinants' signs and the logarithms of their sizes."""
    factors = _determinants_factors(a := square(x))

    def vjp(of_sign: Tensor, of_log: Tensor, sign: Tensor, _: Tensor) -> list[Tensor]:
        g = of_log
        if a.dtype.is_complex:
            g = prim.complex(of_log, (of_sign * sign.conj()).imag())
        inverted = prim.solvers.Inverse.of(a, strict=False)
        return [g.reshape([*g.shape, 1, 1]) * prim.matrices.adjoint(inverted)]

    parts = _of_each(prim.sign(factors), "prod") + 0, _of_each(prim.log(abs(factors)), "sum")
    rows = (y.cast(a.dtype).reshape([1, *y.shape]) for y in prim.with_gradients(parts, [a], vjp))
    return prim.concat(*rows, axis=0)

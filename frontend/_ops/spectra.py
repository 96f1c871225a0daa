"""Singular values and eigenvalues, and what follows from dropping the small ones."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._core.tensor_base import TensorBase
from oarlock._ops.kinds import Scalar, Tensor, prim
from oarlock._ops.products import matmul
from oarlock._ops.promotion import as_tensor, inexact_only, promoted, require_same_dtype
from oarlock._ops.shapes import conformed, stretched
from oarlock._ops.stacks import is_likely_less, is_lower, matrices, square
from oarlock.dialects import guards, sizes
from oarlock.dialects.dtypes import DType

__all__ = ["eig", "eigvals", "eigvalsh", "pinv", "lstsq"]


@operation(returns=tuple)
@inexact_only
def _svd(x: Tensor, full_matrices: bool) -> tuple[Tensor, ...]:
    return tuple(prim.spectra.Svd.all_of(matrices(x), full=bool(full_matrices)))


def svd(x: Any, full_matrices: bool = False, name: str | None = None, *, out: Any = None) -> Any:
    """`U`, the falling values `S`, and `VH`, with `x = U @ diag(S) @ VH`."""
    if out is None:
        return _svd(x, full_matrices, name)
    if not isinstance(out, list | tuple) or [isinstance(y, TensorBase) for y in out] != [True] * 3:
        raise error(TypeError, "svd", "'out' must be three Tensors")
    for target, result in zip(out, _svd(x, full_matrices, name), strict=True):
        target._overwrite(result)
    return tuple(out)


@operation()
@inexact_only
def svdvals(x: Tensor) -> Tensor:
    """The singular values of each matrix, falling."""
    return prim.spectra.Svdvals.of(matrices(x))


def _in_lower_triangle(x: Tensor, uplo: str) -> Tensor:
    return square(x) if is_lower(uplo) else prim.matrices.adjoint(square(x))


@operation(returns=tuple)
@inexact_only
def eigh(x: Tensor, UPLO: str = "L") -> tuple[Tensor, ...]:
    """The rising eigenvalues and the eigenvectors of the Hermitian matrix with that triangle."""
    return tuple(prim.spectra.Eigh.all_of(_in_lower_triangle(x, UPLO)))


@operation()
@inexact_only
def eigvalsh(x: Tensor, UPLO: str = "L") -> Tensor:
    """The first result of `eigh`."""
    return prim.spectra.Eigvalsh.of(_in_lower_triangle(x, UPLO))


@operation(returns=tuple)
@inexact_only
def eig(x: Tensor) -> tuple[Tensor, ...]:
    """The complex eigenvalues, in no order, and eigenvectors of length 1 as columns."""
    return tuple(prim.spectra.Eig.all_of(square(x)))


@operation()
def eigvals(x: Tensor) -> Tensor:
    """The complex eigenvalues, in no order."""
    return eig(prim.swap_last(matrices(x)))[0]  # which usually gives Paddle's order


def _greatest(values: Tensor) -> Tensor:
    return values.reduce("max", [values.ndim - 1]).maximum(0).reshape(values.shape[:-1])


@operation()
@inexact_only
def matrix_rank(
    x: Tensor,
    tol: Scalar | None = None,
    hermitian: bool = False,
    atol: Scalar | None = None,
    rtol: Scalar | None = None,
) -> Tensor:
    """How many singular values exceed `tol`, or else both `atol` and `rtol` times the greatest.

    Unless `atol` is positive, the default `rtol` is the dtype's epsilon times the longer side.
    """
    if tol is not None and (atol is not None or rtol is not None):
        raise ValueError("takes tol, or atol and rtol, but not both")
    values = prim.stop_gradient(abs(eigvalsh(x)) if hermitian else svdvals(x))
    dtype = values.dtype
    bound = as_tensor(next(x for x in (tol, atol, 0) if x is not None), dtype)
    if tol is None:
        usual = as_tensor(sizes.maximum(*x.shape[-2:]), dtype) * float(np.finfo(dtype.storage).eps)
        share = prim.where(bound > 0, 0, usual) if rtol is None else rtol
        share, greatest = promoted(share, _greatest(values), dtype)
        bound = prim.Value.maximum(*promoted(bound, share * greatest))
    values, bound = promoted(values, bound.reshape([*bound.shape, 1]))
    above = (values > bound).cast(DType.INT64)
    return above.sum([above.ndim - 1]).reshape(above.shape[:-1])


class _Truncation:
    """`x = u @ diag(values) @ vh`. The values above `rcond` times the greatest are kept."""

    def __init__(self, x: Tensor, rcond: Any, hermitian: bool = False) -> None:
        notation = prim.matrices
        if hermitian:
            x, whole = square(x), notation.mirrored(square(x), lower=True)
            x = prim.with_gradient(whole, x, lambda g, y: (g + notation.adjoint(g)) * 0.5)
            self.values, self.u = eigh(x)
            self.vh = notation.adjoint(self.u)
        else:
            self.u, self.values, self.vh = _svd(x, False)
        greatest = _greatest(magnitudes := abs(self.values))
        share = as_tensor(rcond, greatest.dtype)
        share = share.reshape(()) if share.shape == (1,) else share
        bound = stretched(share, greatest.shape) * greatest
        self.is_dropped = magnitudes <= bound.reshape([*bound.shape, 1])
        rest = self.u * notation.per_column(prim.where(self.is_dropped, self.values, 0), self.u)
        self.kept = x - prim.matmul(rest, self.vh)

    def solve(self, projected: Tensor) -> Tensor:
        """For the right side `b`, given `adjoint(u) @ b`."""
        scales = prim.matrices.per_row(prim.where(self.is_dropped, 0, 1 / self.values), projected)
        return prim.matmul(prim.matrices.adjoint(self.vh), scales * projected)

    def inverse(self) -> Tensor:
        """Its gradient (Golub and Pereyra, 1973) holds where the values that are kept are equal."""
        adjoint, product, a = prim.matrices.adjoint, prim.matrices.product, self.kept

        def wide(a: Tensor, p: Tensor, g: Tensor) -> Tensor:
            """No product in it is larger than the matrix, if that is wide."""
            gram, inner = product(adjoint(p), p), product(adjoint(p), g)
            left, right = product(adjoint(g), p, adjoint(p)), product(gram, adjoint(g))
            aside = left - product(a, p, left) + right - product(right, p, a)
            return aside - product(inner, adjoint(p))

        def vjp(g: Tensor, p: Tensor) -> Tensor:
            if is_likely_less(a.shape[-1], a.shape[-2]):
                return adjoint(wide(adjoint(a), adjoint(p), adjoint(g)))
            return wide(a, p, g)

        return prim.with_gradient(self.solve(adjoint(self.u)), a, vjp)


@operation()
@inexact_only
def pinv(x: Tensor, rcond: Scalar = 1e-15, hermitian: bool = False) -> Tensor:
    """The pseudo-inverse. Singular values up to `rcond` times the greatest count as zero."""
    return _Truncation(x, rcond, hermitian).inverse()


@operation(returns=tuple)
@inexact_only
def lstsq(
    x: Tensor, y: Tensor, rcond: Scalar | None = None, driver: str | None = None
) -> tuple[Tensor, ...]:
    """The shortest `z` that brings `x @ z` nearest `y`, the residuals, the rank and the values.

    The `driver` decides which of the last three are empty. "gels" takes `x` to have full rank.
    """
    if (driver := "gelsy" if driver is None else driver) not in ("gels", "gelsy", "gelsd", "gelss"):
        raise ValueError(f"driver must be 'gels', 'gelsy', 'gelsd' or 'gelss', but is {driver!r}")
    require_same_dtype(x, y)
    *batch, m, n = matrices(x).shape
    y = conformed(matrices(y), [*batch, m, y.shape[-1]], "x and y differ before their last axis")
    real = x.dtype.real_type
    if rcond is None:
        rcond = as_tensor(sizes.maximum(m, n), real) * (1e-7 if real is DType.FLOAT32 else 1e-15)
    parts = _Truncation(x, 0 if driver == "gels" else rcond)
    # The factors one by one leave a smaller residual than their product does.
    value = parts.solve(prim.matmul(prim.matrices.adjoint(parts.u), y))
    solution = prim.with_gradient(value, prim.matmul(parts.inverse(), y), lambda g, _: g)
    rank = (~parts.is_dropped).cast(DType.INT32).sum([len(batch)]).reshape(batch)
    residuals = nothing = prim.full([0], 0, real)
    if driver != "gelsy" and not guards.at_least(n, m):
        misses = abs(matmul(x, solution) - y)
        residuals = (misses * misses).sum([len(batch)]).reshape([*batch, y.shape[-1]])
    values = parts.values if driver in ("gelsd", "gelss") else nothing
    return solution, residuals, nothing.cast(DType.INT64) if driver == "gels" else rank, values

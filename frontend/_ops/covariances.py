"""Covariances and principal components."""

from __future__ import annotations

from typing import Any

from oarlock._core.operations import operation
from oarlock._ops import random
from oarlock._ops.arithmetic import checked
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.promotion import as_tensor, inexact_only, require_same_dtype
from oarlock._ops.shapes import conformed, stretched
from oarlock._ops.stacks import matrices
from oarlock.dialects import guards, sizes

__all__ = ["cov", "corrcoef", "svd_lowrank", "pca_lowrank"]


def _weights(given: Tensor, name: str, rows: Tensor, whole: bool) -> Tensor:
    count = rows.shape[1]
    given = conformed(given, [count], f"{name} must be a vector of {count} elements")
    weights, places = given.cast(rows.dtype.real_type), prim.iota([count], 0)
    fits = (weights >= 0) & prim.floor(weights).eq(weights) if whole else weights >= 0
    complaint = f"{name}[{{value}}] must be {'a whole number' if whole else 'a number'} from 0 up"
    weights = prim.where(checked(places, fits, ValueError, complaint) >= 0, weights, 0)
    return weights.reshape([1, count])


@operation()
@inexact_only
def cov(
    x: Tensor,
    rowvar: bool = True,
    ddof: bool = True,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
) -> Tensor:
    """The covariances of the rows, or without `rowvar` of the columns. `ddof` makes them unbiased.

    `fweights` says how often each observation was made, and `aweights` how much it counts.
    """
    if x.ndim not in (1, 2):
        raise ValueError("takes a vector or a matrix")
    rows = x.reshape([1, *x.shape]) if x.ndim == 1 else x
    if x.ndim == 2 and not rowvar and not guards.equal(x.shape[0], 1):
        rows = prim.swap_last(x)
    ones = prim.full([1, rows.shape[1]], 1, x.dtype.real_type)
    worth = ones if aweights is None else _weights(aweights, "aweights", rows, whole=False)
    weights = worth if fweights is None else worth * _weights(fweights, "fweights", rows, True)
    total = weights.sum([1])
    freedom = (total - (weights * worth).sum([1]) / total).maximum(0) if ddof else total
    weights, total, freedom = (y.cast(x.dtype) for y in (weights, total, freedom))
    centred = rows - (rows * weights).sum([1]) / total
    result = prim.matmul(centred, prim.matrices.adjoint(centred * weights)) / freedom
    return result.reshape(()) if guards.equal(rows.shape[0], 1) else result


@operation()
@inexact_only
def corrcoef(x: Tensor, rowvar: bool = True) -> Tensor:
    """Pearson's correlations of the rows, or without `rowvar` of the columns."""
    if not (c := cov(x, rowvar)).ndim:
        return c / c
    spread = prim.sqrt(prim.matrices.diagonal(c).real())
    c = c / prim.matrices.per_row(spread, c) / prim.matrices.per_column(spread, c)

    def clipped(part: Tensor) -> Tensor:
        return prim.where(abs(part) > 1, prim.sign(part), part)

    return prim.complex(clipped(c.real()), clipped(c.imag())) if c.dtype.is_complex else clipped(c)


@operation(returns=tuple)
@inexact_only
def _svd_lowrank(
    x: Tensor, key: Tensor, q: int | None, niter: int, M: Tensor | None
) -> tuple[Tensor, ...]:
    """Halko, Martinsson and Tropp, "Finding structure with randomness" (2011), 4.4 and 5.1."""
    (*batch, m, n), adjoint = matrices(x).shape, prim.matrices.adjoint
    most = sizes.minimum(m, n)
    count = sizes.minimum(6, most) if q is None else q
    if niter < 0:
        raise ValueError(f"niter must not be negative, but is {niter}")
    guards.require_at_least(count, 0, f"q must be from 0 to {most}, but is {q}")
    if q is not None:
        guards.require_at_least(most, q, f"q must be from 0 to {most}, but is {q}")
    if M is not None:
        require_same_dtype(x, M)
        x = x - stretched(M, x.shape)

    def basis(a: Tensor, columns: Tensor) -> Tensor:
        return _with_columns(prim.factors.Qr.of(prim.matmul(a, columns), full=False), count)

    start = random._normal(key, [n, count], x.dtype.real_type, 0.0, 1.0)
    found = basis(x, start.cast(x.dtype).broadcast([*batch, n, count]))
    for _ in range(niter):
        found = basis(x, basis(adjoint(x), found))
    u, s, vh = prim.spectra.Svd.all_of(prim.matmul(adjoint(found), x), full=False)
    u, v = prim.matmul(found, _with_columns(u, count)), _with_columns(adjoint(vh), count)
    return u, _with_columns(s, count), v


def _with_columns(x: Tensor, count: sizes.Dim) -> Tensor:
    """The same size, by a shorter formula."""
    return x.reshape([*x.shape[:-1], count])


def svd_lowrank(
    x: Any, q: int | None = None, niter: int = 2, M: Any = None, name: str | None = None
) -> tuple[Any, ...]:
    """`U`, `S` and `V` for about the `q` greatest singular values of `x - M`, from a sketch."""
    return _svd_lowrank(x, random.draw_key(), q, niter, M, name)


@operation(returns=tuple)
@inexact_only
def _pca_lowrank(
    x: Tensor, key: Tensor, q: int | None, center: bool, niter: int
) -> tuple[Tensor, ...]:
    mean = matrices(x).sum([x.ndim - 2]) / as_tensor(x.shape[-2], x.dtype)
    return _svd_lowrank(x, key, q, niter, mean if center else None)


def pca_lowrank(
    x: Any, q: int | None = None, center: bool = True, niter: int = 2, name: str | None = None
) -> tuple[Any, ...]:
    """`svd_lowrank` of the rows less their mean. The columns of `V` are the principal axes."""
    return _pca_lowrank(x, random.draw_key(), q, center, niter, name)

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


def _each_finite(a: Array, *results: Array) -> Iterator[tuple[Array, ...]]:
    """The other matrices get NaN, as LAPACK's iterations may never end on them."""
    for is_finite, views in zip(np.isfinite(a).all((-2, -1)).flat, _each(a, *results), strict=True):
        if is_finite:
            yield views
        else:
            for result in views[1:]:
                result.fill(np.nan)


def _require_convergence(info: int) -> None:
    if info:
        raise ValueError("the iteration did not converge")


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


def adjugate(a: Array, y: Array) -> None:
    """The determinant times the inverse, or that product's limit for a singular matrix."""
    from scipy import linalg

    (gesv,), identity = _lapack(a, "gesv"), np.eye(a.shape[-1], dtype=a.dtype)
    in_place = np.arange(a.shape[-1])
    for matrix, result in _each_finite(a, y):
        factors, pivots, inverted, info = gesv(matrix, identity)
        if info:
            u, s, vh = linalg.svd(matrix)
            others = np.where(identity, 1, s).prod(1)
            result[...] = linalg.det(u @ vh) * (u * others @ vh).conj().T
        else:
            sign = -1 if np.count_nonzero(pivots != in_place) % 2 else 1
            result[...] = sign * factors.diagonal().prod() * inverted


def triangular_solve(a: Array, b: Array, x: Array, lower: bool, unit: bool) -> None:
    from scipy.linalg import get_blas_funcs

    trsm = get_blas_funcs("trsm", dtype=a.dtype)
    for matrix, right, result in _each(a, b, x):
        # The transposed system has the order of memory that BLAS takes.
        result[...] = trsm(1, matrix.T, right.T, side=1, lower=not lower, diag=unit).T


def cholesky(a: Array, lower: Array) -> None:
    (potrf,) = _lapack(a, "potrf")
    for position, (matrix, result) in enumerate(_each(a, lower)):
        result[...], info = potrf(matrix, lower=True)
        if info:
            raise ValueError(f"{_which(a, position)} is not positive definite")


def lu(a: Array, factors: Array, pivots: Array, infos: Array) -> None:
    """Pivots count from 1, as in LAPACK."""
    (getrf,) = _lapack(a, "getrf")
    infos.fill(0)
    for matrix, packed, swaps, info in _each(a, factors, pivots, infos) if a.size else ():
        packed[...], swaps[...], info[...] = getrf(matrix)
    pivots += 1


def permutation(pivots: Array, order: Array) -> None:
    """Which row ends up in each place after the swaps of `lu`."""
    count = order.shape[-1]
    if (wrong := pivots[(pivots < 1) | (pivots > count)]).size:
        raise ValueError(f"a pivot must be from 1 to {count}, but is {wrong[0]}")
    for swaps, result in _each(pivots, order, rank=1):
        rows = list(range(count))
        for k, other in enumerate(swaps.tolist()):
            rows[k], rows[other - 1] = rows[other - 1], rows[k]
        result[...] = rows


def qr(a: Array, q: Array, r: Array, full: bool) -> None:
    geqrf, orgqr = _lapack(a, "geqrf", "orgqr")
    rank, work = min(a.shape[-2:]), 64 * max(q.shape[-1], a.shape[-1])  # blocks of 64 columns
    if not rank:
        q[...] = np.eye(*q.shape[-2:])
        return
    reflectors = np.zeros(q.shape[-2:], a.dtype, "F")
    for matrix, basis, triangle in _each(a, q, r):
        packed, tau, *_ = geqrf(matrix, lwork=work)
        reflectors[:, :rank], triangle[...] = packed[:, :rank], packed[: len(triangle)]
        basis[...] = orgqr(reflectors, tau, lwork=work)[0]
    r[...] = np.triu(r)


def _decomposer(a: Array, **options: bool) -> Callable[[Array], list[Array]]:
    gesdd, gesvd, query = _lapack(a, "gesdd", "gesvd", "gesdd_lwork")
    # A float32 may round the size down.
    work = math.ceil(float(query(*a.shape[-2:], **options)[0].real) * (1 + 2**-22))

    def decompose(matrix: Array) -> list[Array]:
        *parts, info = gesdd(matrix, lwork=work, **options)
        if info:  # the slower method converges where this one does not
            *parts, info = gesvd(matrix, **options)
        _require_convergence(info)
        return parts

    return decompose


def svd(a: Array, u: Array, s: Array, vh: Array, full: bool) -> None:
    if not a.size:
        u[...], vh[...] = np.eye(*u.shape[-2:]), np.eye(*vh.shape[-2:])
        return
    decompose = _decomposer(a, full_matrices=full)
    for matrix, left, values, right in _each_finite(a, u, s, vh):
        left[...], values[...], right[...] = decompose(matrix)


def svdvals(a: Array, s: Array) -> None:
    decompose = _decomposer(a, compute_uv=False, full_matrices=False)
    for matrix, values in _each_finite(a, s):
        values[...] = decompose(matrix)[1]


def eigh(a: Array, w: Array, *v: Array) -> None:
    """Of the lower triangles. The vectors are computed only if there is a result for them."""
    (evd,) = _lapack(a, "heevd" if a.dtype.kind == "c" else "syevd")
    for matrix, *results in _each_finite(np.tril(a), w, *v):
        *found, info = evd(matrix, compute_v=len(v), lower=True)
        _require_convergence(info)
        for result, part in zip(results, found, strict=False):
            result[...] = part


def eig(a: Array, w: Array, v: Array) -> None:
    from scipy import linalg

    for matrix, values, vectors in _each_finite(a, w, v):
        values[...], vectors[...] = linalg.eig(matrix, check_finite=False)


ROUTINES: dict[str, Callable[..., None]] = {
    "solve": solve,
    "inverse": inverse,
    "adjugate": adjugate,
    "triangular_solve": triangular_solve,
    "cholesky": cholesky,
    "lu": lu,
    "permutation": permutation,
    "qr": qr,
    "svd": svd,
    "svdvals": svdvals,
    "eigh": eigh,
    "eigvalsh": eigh,
    "eig": eig,
}

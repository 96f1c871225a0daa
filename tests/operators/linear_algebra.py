"""Linear algebra. Vectors that are free in sign are compared by their squares."""

import numpy as np
from scipy import linalg as sl

import oarlock as paddle
from operators.spec import INF, NAN, Call, Entry, i64, others, positives, reals

la, nl = paddle.linalg, np.linalg
SQUARES, TALL, WIDE = reals(2, 3, 3) + 3 * np.eye(3)[::-1], reals(4, 2), others(2, 3)
A, SINGULAR, PIVOTS = SQUARES[0], np.array([[1.0, 2], [2, 4]]), np.array([2, 3, 3], "int32")
NOT_SQUARE = (ValueError, "not square", Call(WIDE))


def entry(name, reference, samples, edges=(), bad=(), function=None):
    function = function or getattr(la, name)
    return Entry(function, reference, samples, edges, bad, name=name, brief=True)


def of_gram(function):
    """The gradient of a function of one triangle holds among symmetric matrices."""
    return lambda x, *rest: function(x @ x.mT, *rest)


def squared(function):
    return lambda *arguments: [abs(y) ** 2 for y in function(*arguments)]


def triangular_solve(x, y, upper=True, transpose=False, unit=False):
    return sl.solve_triangular(x, y, int(transpose), not upper, unit)


def reflected(x, tau):
    return sl.lapack.dorgqr(x, tau)[0]


def leading(x):
    u, s, vh = nl.svd(x, False)
    return u[:, :2], s[:2], vh.T[:, :2]


ENTRIES = [
    entry("inverse", nl.inv, [Call(SQUARES)], bad=[NOT_SQUARE], function=la.inv),
    entry(
        "solve",
        nl.solve,
        [Call(A, reals(2, 3, 2))],
        [Call(SQUARES, reals(3))],
        [(ValueError, "does not fit", Call(A, TALL))],
    ),
    entry(
        "triangular_solve",
        triangular_solve,
        [Call(A, reals(3, 2), True, True, True)],
        [Call(A, reals(3, 2), False)],
    ),
    entry("cholesky_solve", lambda x, y: sl.cho_solve((y, True), x), [Call(reals(3, 2), A)]),
    entry("cholesky_inverse", lambda x: nl.inv(x @ x.T), [Call(A)]),
    entry(
        "lu_solve",
        lambda b, lu, pivots, trans: sl.lu_solve((lu, pivots - 1), b, "NT".index(trans)),
        [Call(reals(3, 2), A, PIVOTS, "N")],
        [Call(reals(3, 2), A, PIVOTS, "T")],
    ),
    entry("det", nl.det, [Call(SQUARES), Call(SINGULAR)]),
    entry("slogdet", lambda x: np.stack(nl.slogdet(x)), [Call(SQUARES)], [Call(SINGULAR)]),
    entry("cholesky", of_gram(nl.cholesky), [Call(SQUARES)], function=of_gram(la.cholesky)),
    entry(
        "lu", lambda x: sl.lu_factor(x)[0], [Call(TALL), Call(WIDE)], function=lambda x: la.lu(x)[0]
    ),
    entry("lu_unpack", sl.lu, [], [Call(TALL)], function=lambda x: la.lu_unpack(*la.lu(x))),
    entry("qr", nl.qr, [Call(TALL), Call(WIDE)], [Call(TALL, "complete"), Call(TALL, "r")]),
    entry("householder_product", reflected, [Call(TALL, reals(2))]),
    entry("ormqr", lambda x, tau, y: reflected(x, tau) @ y, [], [Call(TALL, reals(2), WIDE)]),
    entry(
        "svd",
        squared(nl.svd),
        [Call(TALL, False), Call(WIDE, False)],
        [Call(WIDE, True)],
        function=squared(la.svd),
    ),
    entry("svdvals", nl.svdvals, [Call(WIDE)], [Call(WIDE * NAN, expect=[NAN, NAN])]),
    entry("eigh", of_gram(squared(nl.eigh)), [Call(A)], function=of_gram(squared(la.eigh))),
    entry(
        "eigvalsh",
        nl.eigvalsh,
        [],
        [Call(A, "U")],
        [(ValueError, "UPLO must be", Call(A, "both"))],
    ),
    entry("eig", squared(nl.eig), [Call(A)], function=squared(la.eig)),
    entry("eigvals", lambda x: nl.eigvals(x.T) + 0j, [], [Call(A)]),
    entry("matrix_rank", nl.matrix_rank, [], [Call(SINGULAR), Call(SQUARES, 3.0)]),
    entry("pinv", nl.pinv, [Call(TALL)], [Call(SINGULAR, 1e-9)]),
    entry(
        "lstsq",
        lambda x, y: nl.lstsq(x, y)[:2],
        [Call(TALL, others(4, 2))],
        function=lambda x, y: la.lstsq(x, y, driver="gelsd")[:2],
    ),
    entry(
        "matrix_norm",
        lambda x, p: nl.matrix_norm(x, ord=p),
        [Call(SQUARES, "nuc")],
        [Call(WIDE, p) for p in (-2, INF)],
        [(ValueError, "p must be one of", Call(A, 3))],
    ),
    entry("cond", nl.cond, [], [Call(TALL), Call(SQUARES, 1)]),
    entry("matrix_power", nl.matrix_power, [Call(A, -3)], [Call(SQUARES, 0)]),
    entry("matrix_exp", sl.expm, [Call(np.stack([reals(2, 2), [[-1, 9], [-8, 0.5]]]))]),
    entry("multi_dot", nl.multi_dot, [], [Call([reals(4), TALL, WIDE, A])]),
    entry("vecdot", np.vecdot, [], [Call(WIDE, reals(3))]),
    entry(
        "cov",
        np.cov,
        [Call(WIDE)],
        [Call(WIDE, fweights=i64([1, 3, 2]), aweights=positives(3))],
    ),
    entry("corrcoef", np.corrcoef, [], [Call(WIDE)]),
    entry(
        "svd_lowrank",
        squared(leading),
        [],
        [Call(reals(5, 2) @ WIDE)],
        function=squared(lambda x: la.svd_lowrank(x, 2, 0)),
    ),
    entry(
        "pca_lowrank",
        squared(lambda x: leading(x - x.mean(0))),
        [],
        [Call(TALL)],
        function=squared(lambda x: la.pca_lowrank(x, niter=1)),
    ),
]

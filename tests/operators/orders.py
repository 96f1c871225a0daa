"""Sorting, running totals and contractions."""

import numpy as np

import oarlock as paddle
from operators.indexed import brief
from operators.spec import INF, NAN, Call, Entry, f32, i64, ints, others, reals

X = reals(3, 6)
TIES = f32([1, NAN, 0.0, -0.0, 1, NAN, -INF, 1])


def ranked(x, ranks, axis):
    order = x.argsort(axis, kind="stable").take(ranks, axis)
    return np.take_along_axis(x, order, axis), order


def records(x, accumulate):
    best = accumulate(x)
    return best, np.maximum.accumulate(np.where((x == best) | np.isnan(x), range(len(x)), 0))


def edge(function, reference, *calls, bad=()):
    return Entry(function, reference, [], calls, bad, brief=True)


ENTRIES = [
    brief(paddle.sort, np.sort, Call(X, 0)),
    Entry(paddle.argsort, None, [], [Call(TIES, descending=True, expect=[1, 5, 0, 4, 7, 2, 3, 6])]),
    edge(
        paddle.topk,
        lambda x, k: ranked(x, range(-1, -1 - k, -1), 1),
        Call(X, 2),
        bad=[(ValueError, "k must be from 1 to 6, but is 7", Call(X, 7))],
    ),
    edge(paddle.kthvalue, lambda x, k, axis, keep: ranked(x, [k - 1], axis), Call(X, 2, 0, True)),
    edge(paddle.mode, lambda x: [np.int64(1), np.int64(5)], Call(i64([3, 1, 3, 1, 2, 1, 3]))),
    Entry(
        paddle.searchsorted,
        np.searchsorted,
        [],
        [Call(np.sort(TIES), TIES), Call(np.sort(TIES), TIES, side="right")],
    ),
    edge(paddle.bucketize, lambda x, bounds: bounds.searchsorted(x), Call(X, i64([-1, 0, 1]))),
    edge(paddle.isin, np.isin, Call(TIES, f32([NAN, 0]))),
    Entry(paddle.median, np.median, [Call(X, 1)], [Call(TIES)], brief=True),
    Entry(
        paddle.nanquantile,
        np.nanquantile,
        [],
        [Call(TIES[:6], [0.1, 0.5])],
        name="quantile",
        brief=True,
    ),
    Entry(paddle.cumsum, np.cumsum, [], [Call(ints(2, 70, dtype="int32")), Call(ints(70, 3), 0)]),
    brief(paddle.cumprod, np.cumprod, Call(X * (abs(X) > 0.7), 1)),
    edge(paddle.logcumsumexp, np.logaddexp.accumulate, Call(f32([-INF, -INF, 1, 200, INF, INF]))),
    edge(paddle.cummax, lambda x: records(x, np.maximum.accumulate), Call(TIES)),
    edge(paddle.cummin, lambda x: records(x, np.minimum.accumulate), Call(ints(9, dtype="uint8"))),
    brief(paddle.diff, np.diff, Call(X, 2, append=others(3, 1))),
    edge(
        paddle.einsum,
        np.einsum,
        Call("...ij,jjk,k...", reals(2, 3, 4), reals(4, 4, 2), reals(2, 1)),
        Call("i->ii", f32([1, 2]), expect=[[1.0, 0], [0, 2]]),
        bad=[
            (ValueError, "sizes of j differ", Call("ij,jk", X, X)),
            (ValueError, "does not fit 2 axes", Call("ijk", X)),
            (ValueError, "no operand has the label k", Call("ij->k", X)),
        ],
    ),
    edge(paddle.tensordot, np.tensordot, Call(X, reals(2, 3), [[0], [1]])),
]

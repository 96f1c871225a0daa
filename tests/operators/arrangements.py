"""Stacks, patterns, strides and histograms."""

import itertools

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view
from scipy import linalg
from scipy.spatial import distance

import oarlock as paddle
from oarlock._ops import bits, histograms, patterns, sampling, strides
from operators.draws import KEY
from operators.indexed import brief
from operators.orders import edge
from operators.spec import NAN, Call, Entry, f32, i64, others, positives, reals

V, M = reals(4), reals(2, 3)
HALVES = np.float16([[-np.inf, 6e-8, -0.0, 1.5], [65504, -3e-5, 2, 7]])
POINTS = f32([[0, 1], [1, 1], [3, 2], [4, 5]])


def with_diagonal(x, y, offset, axis1, axis2):
    x = x.copy()
    view = x.diagonal(offset, axis1, axis2)
    view.flags.writeable = True
    view[...] = y
    return x


def renorm(x, p, axis, limit):
    return x * np.minimum(limit / np.linalg.norm(x, p, 1 - axis, keepdims=True), 1)


def triangle(shape, edge, upper, dtype):
    indices = np.triu_indices if upper else np.tril_indices
    return np.stack(indices(shape[0], edge - (not upper), shape[1]))


def combinations(x, r, repeats=False):
    ways = itertools.combinations_with_replacement if repeats else itertools.combinations
    return np.reshape(list(ways(x, r)), (-1, r))


ENTRIES = [
    *(
        brief(getattr(paddle, name), getattr(np, name), Call([V, others(4)]))
        for name in ("hstack", "vstack", "dstack", "column_stack")
    ),
    brief(
        paddle.tensor_split,
        np.array_split,
        Call(V, 3),
        Call(V, [3, 1]),
        bad=[(ValueError, "into 0 parts", Call(V, 0))],
    ),
    brief(paddle.rot90, np.rot90, Call(M, -5)),
    brief(
        paddle.crop,
        lambda x, *_: x[1:2, 1:],
        Call(M, [1, -1], [1, 1]),
        bad=[(ValueError, "has no 4 elements", Call(M, [1, 4]))],
    ),
    brief(paddle.reduce_as, lambda x, _: x.sum(0), Call(M, others(3))),
    edge(paddle.is_empty, lambda x: x.size == 0, Call(reals(0, 2))),
    brief(paddle.logspace, lambda a, b, n, base: np.logspace(a, b, n, base=base), Call(0, 3, 4, 2)),
    edge(
        patterns._triangle_indices,
        triangle,
        Call([3, 4, 6], 1, True, "int64"),
        Call([3, 2, 3], 0, False, "int64"),
    ),
    brief(paddle.vander, np.vander, Call(np.array([0, 1.5, -2]), 4)),
    brief(paddle.block_diag, lambda x: linalg.block_diag(*x), Call([M, V])),
    brief(
        paddle.cartesian_prod, lambda x: np.array([*itertools.product(*x)]), Call([V, others(2)])
    ),
    brief(paddle.combinations, combinations, Call(V, 3), Call(reals(2), 2, True)),
    brief(paddle.pdist, distance.pdist, Call(reals(3, 2))),
    brief(paddle.renorm, renorm, Call(M * [[0.1], [3]], 2, 0, 1.0)),
    brief(
        paddle.baddbmm,
        lambda z, x, y, beta, alpha: beta * z + alpha * x @ y,
        Call(reals(2, 1, 2), reals(2, 2, 3), others(2, 3, 2), 0.5, 2.0),
    ),
    brief(paddle.diagonal_scatter, with_diagonal, Call(reals(3, 2, 2), others(2, 2), 1, 2, 0)),
    brief(
        strides._as_strided,
        lambda x, shape, steps, start: as_strided(x[start:], shape, np.multiply(steps, 8)),
        Call(V, [2, 2], [1, -1], 1),
        bad=[(ValueError, "outside the memory", Call(V, [3], [2], 0))],
    ),
    brief(
        strides._sliding_windows,
        lambda x, axis, size, step: sliding_window_view(x, size, axis)[::step],
        Call(reals(5, 2), 0, 3, 2),
    ),
    edge(
        bits._reinterpreted,
        None,
        *(
            Call(x, x.dtype.name, new, expect=x.view(new), gives=new)
            for x in (HALVES, HALVES.view("int16"))
            for new in ("uint8", "float64", "float16")
        ),
        bad=[(ValueError, "divide by 2", Call(f32([1, 2, 3]), "float32", "float64"))],
    ),
    edge(
        paddle.shard_index,
        None,
        Call(i64([[1], [16]]), 19, 2, 1, expect=[[-1], [6]]),
        bad=[(ValueError, "out of range", Call(i64([[19]]), 19, 2, 1))],
    ),
    edge(
        paddle.histogram,
        None,
        Call(f32([0, 1, 2, 2.5, NAN]), 2, 0, 2, expect=[1, 2]),
        Call(f32([1, 2, 1]), 2, weight=f32([1, 2, 5]), density=True, expect=[1.5, 0.5]),
        bad=[(ValueError, "bins must be positive", Call(V, 0))],
    ),
    edge(paddle.histogram_bin_edges, np.histogram_bin_edges, Call(POINTS, 3)),
    edge(
        histograms._even_edges,
        lambda x, bins, _: np.histogramdd(x, bins)[1],
        Call(POINTS, [2, 3], None),
    ),
    edge(
        histograms._histogramdd,
        lambda x, edges, density, weights: np.histogramdd(x, edges, None, density, weights)[0],
        Call(POINTS, [f32([0, 1, 4]), f32([1, 2, 3])], True, f32(positives(4))),
    ),
    Entry(
        sampling._top_p_sampling,
        lambda key, x, *_: (x.max(1, keepdims=True), x.argmax(1, keepdims=True)),
        [],
        [Call(KEY, f32([[0.1, 0.6, 0.3], [0.3, 0.3, 0.4]]), f32([0.5, 1]), f32([0, 0.35]), True)],
        brief=True,
    ),
]

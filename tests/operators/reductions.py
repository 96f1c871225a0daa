"""Reductions, norms and products."""

import numpy as np
from scipy import special

import oarlock as paddle
from oarlock.nn import functional as F
from operators.spec import (
    INF,
    NAN,
    Call,
    Entry,
    f32,
    flags,
    i64,
    ints,
    others,
    positives,
    reals,
    typed,
)

ORDERS = (1, 3, 7, 0.5, -1, 0, INF, -INF)
WITH_NAN = f32([[1, NAN, -INF], [2, 0, INF]])
NOT_FLOAT = (TypeError, "expected a float type", Call(ints(2, 3)))


def along(function):
    def reference(x, axis=None, keepdim=False, **settings):
        axis = tuple(axis) or None if isinstance(axis, list) else axis
        return function(x, axis=axis if x.ndim else None, keepdims=keepdim, **settings)

    return reference


def reduction(function, reference, edges=(), bad=()):
    samples = [
        Call(reals(3, 19), -1),
        Call(reals(2, 3, 4), [2, 0], keepdim=True),
        Call(reals(2, 3)),
    ]
    bad = [
        (ValueError, r"axis 2 is not in the range \[-2, 2\)", Call(reals(2, 3), 2)),
        (ValueError, "twice", Call(reals(2, 3), [0, -2])),
        (TypeError, "integers", Call(reals(2, 3), 1.0)),
        *bad,
    ]
    return Entry(function, along(reference), samples, edges, bad)


def extremum(function, reference, *more):
    edges = [
        Call(WITH_NAN, 0),
        Call(reals(0, 2), 1),
        Call(reals(), -1),
        Call(ints(2, 3), []),
        *more,
    ]
    return reduction(function, reference, edges, [(ValueError, "size 0", Call(reals(0, 2), 0))])


def position(function, reference):
    samples = [Call(reals(3, 19), 1), Call(reals(2, 3), keepdim=True)]
    edges = [
        Call(WITH_NAN, 1),
        Call(i64([1, 3, 3, 1]), dtype="int32", gives="int32"),
        Call(reals()),
    ]
    bad = [(TypeError, "int32 or int64", Call(reals(2), dtype="float32"))]
    return Entry(function, along(lambda x, dtype=None, **k: reference(x, **k)), samples, edges, bad)


def spread(function):
    def reference(x, unbiased=True, correction=1, **settings):
        return function(x, ddof=correction * unbiased, **settings)

    return reference


def vector_norm(x, p=2, axis=None, keepdim=False):
    axis = tuple(axis) if isinstance(axis, list) else axis
    return np.linalg.vector_norm(x, axis=axis, keepdims=keepdim, ord=p)


def norm(x, p=None, axis=None, keepdim=False):
    if axis is None:
        return vector_norm(x, p or 2)
    return np.linalg.norm(x, p, tuple(axis) if isinstance(axis, list) else axis, keepdim)


def normalize(x, p=2, axis=1, epsilon=1e-12):
    return x / np.maximum(vector_norm(x, p, axis, True), epsilon)


def pairwise_distance(x, y, p=2, epsilon=1e-6, keepdim=False):
    return vector_norm(x - y + epsilon, p, -1, keepdim)


def cosine_similarity(x, y, axis=1):
    x, y = np.broadcast_arrays(x, y)
    return (normalize(x, 2, axis) * normalize(y, 2, axis)).sum(axis)


def layer_norm(x, shape, weight=None, bias=None, epsilon=1e-5):
    axes = tuple(range(-np.size(shape), 0))
    y = (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)
    return y if weight is None else y * weight.reshape(shape) + bias.reshape(shape)


def matmul(x, y, transpose_x=False, transpose_y=False):
    return (x.mT if transpose_x else x) @ (y.mT if transpose_y else y)


ENTRIES = [
    reduction(
        paddle.sum,
        np.sum,
        [Call(flags(9)), Call(ints(9, dtype="int32")), Call(reals(0, 2), 0), Call(reals(), 0)]
        + [Call(ints(9), dtype="float32"), Call(typed(np.ones(5000), "float16"))]
        + [Call(i64([[1, 2]]), 1, True, expect=[[3]])],
    ),
    reduction(
        paddle.mean,
        np.mean,
        [Call(reals(0, 2), 0, expect=[NAN, NAN]), Call(i64([1, 2]), expect=1), Call(reals())],
    ),
    reduction(paddle.prod, np.prod, [Call(ints(5)), Call(reals(0))]),
    extremum(
        paddle.min,
        np.min,
        *(
            Call(ints(2, 37, dtype=dtype), 1)
            for dtype in ("bool", "uint8", "int8", "int16", "int32")
        ),
    ),
    extremum(paddle.max, np.max),
    reduction(paddle.amin, np.min),
    reduction(paddle.amax, np.max),
    reduction(paddle.all, np.all, [Call(flags(3, 2), 1), Call(flags(0))]),
    reduction(paddle.any, np.any, [Call(flags(3, 2), 1), Call(flags(0))]),
    reduction(paddle.count_nonzero, np.count_nonzero, [Call(WITH_NAN, 1)]),
    reduction(paddle.nansum, np.nansum, [Call(WITH_NAN, 0)]),
    reduction(paddle.nanmean, np.nanmean, [Call(WITH_NAN, 1), Call(f32([NAN]), expect=NAN)]),
    reduction(
        paddle.logsumexp, special.logsumexp, [Call(f32([[1000, 1000], [-INF, -INF], [INF, 0]]), 1)]
    ),
    reduction(
        paddle.var,
        spread(np.var),
        [
            Call(reals(5), unbiased=False),
            Call(reals(5), correction=2),
            Call(ints(5)),
            Call(reals(1), expect=NAN),
        ],
        [(ValueError, "not both", Call(reals(5), unbiased=True, correction=2))],
    ),
    reduction(paddle.std, spread(np.std), [Call(reals(5), unbiased=False)]),
    position(paddle.argmax, np.argmax),
    position(paddle.argmin, np.argmin),
    Entry(
        paddle.linalg.vector_norm,
        vector_norm,
        [Call(reals(3, 5)), Call(reals(2, 3, 4), 3, [0, 2], True)],
        [Call(f32([[4, 30], [0, 0], [INF, 1]]), p, 1) for p in (100, -100)]
        + [Call(WITH_NAN, INF, 1), Call(reals(2, 0), -INF, 1, expect=[0.0, 0.0])],
        [NOT_FLOAT],
    ),
    Entry(
        paddle.norm,
        norm,
        [Call(reals(3, 5)), Call(reals(3, 5), 1, 0)]
        + [Call(reals(2, 3, 4), p, [2, 1]) for p in ("fro", 1, -INF)],
        bad=[(ValueError, "p must be", Call(reals(2), "max"))],
    ),
    Entry(paddle.dist, lambda x, y, p=2: vector_norm(x - y, p), [Call(reals(2, 3), others(3))]),
    Entry(
        F.normalize,
        normalize,
        [Call(reals(3, 19)), Call(reals(2, 3, 4), axis=0), Call(reals(6, 2), epsilon=1.5)]
        + [Call(reals(3, 5), p) for p in ORDERS],
        [Call(f32([[0, 0], [3, 4]])), Call(typed([[0, 0], [6e4, 6e4]], "float16"))]
        + [Call(reals(0, 3)), Call(reals(3, 0)), Call(f32(-2), axis=0, expect=-1.0)],
        [
            NOT_FLOAT,
            (ValueError, "axis 1 is not", Call(reals(3))),
            (TypeError, "'p' must be", Call(reals(2, 2), "fro")),
        ],
    ),
    Entry(
        F.pairwise_distance,
        pairwise_distance,
        [Call(reals(3, 19), others(3, 19)), Call(reals(5), others(2, 1, 5), 2, 0.5, True)]
        + [Call(reals(3, 5), others(5), p) for p in ORDERS],
        [Call(WITH_NAN, f32([2, 0, 0]), p, 0.0) for p in (2, 0, INF, -INF)]
        + [Call(reals(0, 3), reals(3)), Call(reals(2, 0), reals(2, 0), -1, expect=[0.0, 0.0])]
        + [Call(f32(1), f32(3), 2, 0.0, expect=2.0), Call(f32([1, 2]), reals(2), gives="float64")],
        [
            (ValueError, "cannot broadcast", Call(reals(2, 3), reals(2, 4))),
            (TypeError, "float", Call(ints(2), ints(2))),
        ],
    ),
    Entry(
        F.cosine_similarity,
        cosine_similarity,
        [Call(reals(3, 5), others(3, 5)), Call(reals(3, 5), others(1, 5), 0)],
        [Call(f32([[0, 0]]), f32([[1, 2]]))],
    ),
    Entry(
        F.layer_norm,
        layer_norm,
        [
            Call(reals(3, 19), [19], others(19), positives(19)),
            Call(reals(2, 3, 4), [3, 4], epsilon=0.1),
        ]
        + [Call(reals(2, 3, 4), (3, 4), others(12), positives(12))],
        [Call(f32([[1e4, 1e4 + 1, 1e4 + 2]]), 3), Call(reals(0, 3), 3)],
        [
            (ValueError, "must end in", Call(reals(2, 3), [2])),
            (ValueError, "weight", Call(reals(2, 3), [3], reals(2))),
        ],
    ),
    Entry(
        paddle.matmul,
        matmul,
        [Call(reals(2, 3, 4), others(4, 5)), Call(reals(2, 1, 4, 3), others(3, 5, 4), True, True)]
        + [Call(reals(4), others(4)), Call(reals(4), others(2, 4, 3))],
        [
            Call(reals(2, 0), reals(0, 3)),
            Call(reals(0, 2), reals(2, 3)),
            Call(ints(2, 3), ints(3, 2)),
        ],
        [
            (
                ValueError,
                r"cannot contract \[8, 3\] with \[5, 3\]; is transpose_y",
                Call(reals(8, 3), reals(5, 3)),
            ),
            (ValueError, "dtypes differ", Call(reals(2), f32([1, 2]))),
            (ValueError, "one axis", Call(reals(), reals(2))),
        ],
    ),
    Entry(paddle.mm, np.matmul, [Call(reals(2, 3), others(3, 4))]),
    Entry(
        paddle.bmm,
        np.matmul,
        [Call(reals(2, 2, 3), others(2, 3, 4))],
        bad=[(ValueError, "batch sizes", Call(reals(2, 2, 3), others(1, 3, 4)))],
    ),
    Entry(
        paddle.mv,
        np.matmul,
        [Call(reals(2, 3), others(3))],
        bad=[(ValueError, "a vector", Call(reals(2, 2), reals(2, 2)))],
    ),
    Entry(
        paddle.dot,
        np.vecdot,
        [Call(reals(5), others(5)), Call(reals(2, 5), others(2, 5))],
        bad=[(ValueError, "shapes differ", Call(reals(2), reals(1)))],
    ),
    Entry(paddle.outer, np.outer, [Call(reals(2, 2), others(3))]),
    Entry(paddle.inner, np.inner, [Call(reals(2, 3), others(4, 3)), Call(reals(3), others())]),
    Entry(
        paddle.addmm,
        lambda input, x, y, beta=1, alpha=1: beta * input + alpha * x @ y,
        [Call(positives(4), reals(2, 3), others(3, 4), 0.5, 2)],
        [Call(f32([NAN]), f32([[2]]), f32([[3]]), 0, expect=[[6.0]])],
    ),
    Entry(
        F.linear,
        lambda x, weight, bias=0: x @ weight + bias,
        [Call(positives(2, 3), positives(3, 4), positives(4)), Call(reals(3), others(3, 4))],
    ),
]

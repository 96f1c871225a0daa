"""Angles, distances and products of vectors."""

import numpy as np

import oarlock as paddle
from operators.spec import INF, SPECIALS, Call, Entry, f32, others, positives, reals, uniform

EXTREMES = f32([1e-30, 0.9999999, 1.0000001, 1e30, 3e38])


def inverse(function, reference, x):
    return Entry(function, reference, [Call(x)], [Call(np.append(SPECIALS, EXTREMES))], brief=True)


def diag_embed(x, offset, dim1, dim2):
    return np.moveaxis(np.array([np.diag(row, offset) for row in x]), [1, 2], [dim1, dim2])


UNIT, AXES = uniform(-0.9, 0.9, 9), f32([0.0, -0.0, 1, -1, INF, -INF])
ENTRIES = [
    inverse(paddle.asin, np.arcsin, UNIT),
    inverse(paddle.acos, np.arccos, UNIT),
    inverse(paddle.atan, np.arctan, reals(9)),
    inverse(paddle.asinh, np.arcsinh, reals(9)),
    inverse(paddle.acosh, np.arccosh, positives(9) + 1),
    inverse(paddle.atanh, np.arctanh, UNIT),
    Entry(paddle.deg2rad, np.deg2rad, [Call(reals(3))], brief=True),
    Entry(paddle.rad2deg, np.rad2deg, [Call(reals(3))], brief=True),
    Entry(
        paddle.atan2,
        np.arctan2,
        [Call(reals(2, 5), others(5))],
        [Call(AXES[:, None], AXES)],
        brief=True,
    ),
    Entry(
        paddle.cdist,
        lambda x, y, p: np.linalg.norm(x[..., None, :] - y, p, -1),
        [Call(reals(2, 2, 3), others(4, 3), 2.0)],
        bad=[(ValueError, "differ in length", Call(reals(2, 1), reals(2, 3)))],
        brief=True,
    ),
    Entry(
        paddle.cross,
        lambda x, y, axis=1: np.cross(x, y, axis=axis),
        [Call(reals(2, 3), others(2, 3), 1)],
        bad=[(ValueError, "size 3", Call(reals(2, 2), reals(2, 2)))],
        brief=True,
    ),
    Entry(paddle.kron, np.kron, [Call(reals(2, 3), others(2))], brief=True),
    Entry(paddle.diag_embed, diag_embed, [Call(reals(2, 3), -1, 2, 0)], brief=True),
]

"""Functions whose result has a size that depends on the data."""

import numpy as np

import oarlock as paddle
from operators.indexed import brief
from operators.orders import edge
from operators.spec import NAN, Call, Entry, f32, flags, i64, ints, reals

X = reals(3, 4)
FEW = ints(9, 2) // 6


def unique(x, *wanted, axis=None):
    return [*np.unique(x, *wanted, axis=axis)]


ENTRIES = [
    Entry(
        paddle.nonzero,
        np.argwhere,
        [],
        [Call(flags(2, 3, 4)), Call(f32([0, -0.0, NAN])), Call(i64([[0, 0]])), Call(ints(2, 0))],
    ),
    Entry(paddle.where, np.nonzero, [], [Call(FEW)], name="nonzero_by_axis", brief=True),
    Entry(
        paddle.masked_select,
        lambda x, mask: x[np.broadcast_to(mask, x.shape)],
        [Call(X, flags(3, 1))],
        [Call(X, X > 9)],
        [(TypeError, "must be bool", Call(X, X))],
        brief=True,
    ),
    brief(
        paddle.repeat_interleave,
        lambda *args, output_size=None: np.repeat(*args),
        Call(X, 2),
        Call(X, i64([2, 0, 3]), 0),
        Call(X, i64([0, 1, 0, 2]), 1, output_size=3),
        bad=[
            (ValueError, "one is -1", Call(X, i64([1, -1, 1]), 0)),
            (ValueError, "add up to 3, but", Call(X, i64([1, 1, 1]), 0, output_size=2)),
        ],
    ),
    Entry(
        paddle.bincount,
        np.bincount,
        [],
        [Call(i64([4, 0, 4]), reals(3)), Call(i64([1, 1]), None, 4), Call(i64([]))],
        [(ValueError, "one is -2", Call(i64([1, -2])))],
        brief=True,
    ),
    edge(
        paddle.unique,
        unique,
        Call(ints(20), True, True, True),
        Call(FEW, True, True, True, axis=0),
        Call(f32([])),
    ),
    edge(
        paddle.unique_consecutive,
        lambda *_: [i64([7, 2, 7]), i64([0, 0, 1, 2, 2, 2]), i64([2, 1, 3])],
        Call(i64([7, 7, 2, 7, 7, 7]), True, True),
    ),
]

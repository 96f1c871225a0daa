"""Counts of right answers."""

import numpy as np

from oarlock._ops.metrics import _accuracy, top_hits
from operators.spec import NAN, Call, Entry, f32, i64, reals


def hits(scores, label, k):
    label = label.argmax(-1) if label.shape == scores.shape else label
    best = np.argsort(-scores, kind="stable")[..., :k]
    return (best == label.reshape(*scores.shape[:-1], 1)).astype(np.float32)


def counts(scores, label, k):
    right, total = hits(scores, label, k).sum(), len(scores)
    return right / max(total, 1), np.int32(right), np.int32(total)


SCORES = f32([[1, 3, 3], [2, 0, 1], [5, 4, 6], [1, 2, 3]])  # with a tie
ENTRIES = [
    Entry(
        top_hits,
        hits,
        [],
        [
            Call(SCORES, i64([[2], [0], [1], [-100]]), 2),
            Call(SCORES[None], np.eye(3, dtype=np.float32)[None, [1, 1, 0, 2]], 5),
            Call(f32([[1, NAN], [1, NAN]]), i64([0, 1]), 1, expect=[[0.0], [1.0]]),
        ],
        bad=[(ValueError, "one label for each row", Call(reals(2, 3), i64([1]), 1))],
    ),
    Entry(
        _accuracy,
        counts,
        [],
        [Call(SCORES, i64([[2], [0], [1], [3]]), 2), Call(SCORES[:0], i64([]), 1)],
        bad=[(ValueError, "number of classes", Call(SCORES, i64([0, 0, 0, 0]), 4))],
    ),
]

"""Classifiers for very many classes, and mixtures of experts."""

import numpy as np
from scipy.special import log_softmax

import oarlock.nn.functional as F
from operators.losses import entry
from operators.spec import Call, i64, others, positives, reals, uniform

ROUTES = i64([[0, 2], [2, -1], [1, 2]])
ROWS = np.array([[0, -1, 4], [-1, -1, 5], [-1, 2, 6]], np.int32)  # of 2, 2 and 4


def adaptive(x, label, head, tails, cutoffs, bias):
    heads, first = log_softmax(x @ head + bias, 1), cutoffs[0]
    rare = [log_softmax(x @ a @ b, 1) + heads[:, [k]] for k, (a, b) in enumerate(tails, first)]
    found = np.hstack([heads[:, :first], *rare])[np.arange(len(x)), label]
    return found, -found.mean()


def margin(cosines, label, factor, angle, gap, scale):
    own = np.eye(cosines.shape[1], dtype=bool)[label]
    scores = np.where(own, np.cos(factor * np.arccos(cosines) + angle) - gap, cosines)
    return -log_softmax(scores * scale, 1)[own].mean()


def permuted(x, routes, probs):
    present = i64([1, 0, 1, 0, 1, 1, 1, 0])
    shares = probs.ravel()[[0, 0, 4, 0, 1, 2, 5, 0]] * present
    experts = np.array([0, -1, 1, -1, 2, 2, 2, -1], np.int32)
    return x[[0, 0, 2, 0, 0, 1, 2, 0]] * present[:, None], ROWS, shares, experts


def permute(x, routes, probs):
    found = F.moe_permute(x, None, routes, probs, 3, [1, 1, 3], 2, return_expert_indices=True)
    return [y for y in found if y is not None]


def unpermuted(x, rows, routes, probs, *sizes, using_weighted_combine):
    shares = probs[rows] * (rows >= 0)
    by_choice = np.take_along_axis(shares, routes, 1) * (routes >= 0)
    return (x[rows] * shares[..., None]).sum(1), by_choice


TAILS = [[reals(3, 2), others(2, 5)]]
ENTRIES = [
    entry(
        F.adaptive_log_softmax_with_loss,
        adaptive,
        Call(reals(4, 3), i64([6, 0, 2, 4]), others(3, 3), TAILS, [2, 7], reals(3)),
        bad=[
            (
                ValueError,
                "label 7 is out of range",
                Call(reals(1, 3), i64([7]), others(3, 3), TAILS, [2, 7]),
            )
        ],
        name="adaptive_log_softmax",
    ),
    entry(
        F.margin_cross_entropy,
        margin,
        Call(uniform(-0.9, 0.9, 3, 4), i64([1, 3, 0]), 1.1, 0.3, 0.2, 4.0),
        name="margin_logits",
    ),
    entry(
        F.class_center_sample,
        lambda label, *counts: np.unique(label, return_inverse=True)[::-1],
        Call(i64([7, 2, 7, 4]), 9, 2),
        bad=[(ValueError, "cannot sample 4 of 3", Call(i64([1]), 3, 4))],
    ),
    entry(
        permute,
        permuted,
        Call(reals(3, 2), ROUTES, positives(3, 2)),
        bad=[(ValueError, "too low", Call(reals(3, 2), ROUTES * 0, positives(3, 2)))],
        name="moe_permute",
    ),
    entry(
        F.moe_unpermute,
        unpermuted,
        Call(reals(8, 2), ROWS, ROUTES, positives(8), 3, 3, using_weighted_combine=True),
    ),
]

"""The losses, and the functions of labels."""

import itertools

import numpy as np
from scipy.special import expit, log_softmax

import oarlock.nn.functional as F
from oarlock._ops.losses import _triplet_hinge
from operators.spec import INF, Call, Entry, f32, i64, others, positives, reals, uniform

CLASSES = i64([1, 3, 0])
SIGNS = i64([1, -1, -1])
ONE_HOT = np.eye(4, dtype=np.int64)[CLASSES]  # integers, as a label gets no gradient
CHANCES = uniform(0.1, 0.9, 3, 4)


def reduced(losses, reduction):
    return {"mean": np.mean, "sum": np.sum, "none": np.asarray}[reduction](losses)


def relu(x):
    return np.maximum(x, 0)


def cross_entropy(x, label, weight=None, ignore_index=-100, reduction="mean", **options):
    axis, smoothing = options.get("axis", -1), options.get("label_smoothing", 0)
    logs = log_softmax(x, axis) if options.get("use_softmax", True) else np.log(x)
    logs = np.moveaxis(logs, axis, -1)
    count = logs.shape[-1]
    if options.get("soft_label"):
        target = label
    else:
        target = (label[..., None] == np.arange(count)) & (label[..., None] != ignore_index)
    target = target * (1 - smoothing) + smoothing / count
    losses, weights = (
        -(target * logs).sum(-1),
        target.sum(-1) if weight is None else target @ weight,
    )
    if reduction == "mean" and (weight is not None or ignore_index >= 0):
        return (losses * weights).sum() / weights.sum()
    return reduced(losses if weight is None else losses * weights, reduction)


def binary(p, label, positive=1):
    return -positive * label * np.log(p) - (1 - label) * np.log(1 - p)


def focal(logit, label):
    right = expit(logit) * label + expit(-logit) * (1 - label)
    return np.sum(binary(expit(logit), label) * (0.75 - 0.5 * label) * (1 - right) ** 2)


def npair(anchor, positive, labels):
    same = labels[:, None] == labels
    losses = -(same / same.sum(1) * log_softmax(anchor @ positive.T, 1)).sum(1)
    return losses.mean() + 0.0005 * (anchor**2 + positive**2).sum(1).mean()


def huber(x, y, reduction, delta):
    gap = abs(x - y)
    return reduced(np.where(gap < delta, gap**2 / 2, delta * (gap - delta / 2)), reduction)


def cosine_embedding(a, b, label, margin):
    squares = ((a * a).sum(1) + 1e-11) * ((b * b).sum(1) + 1e-11)
    cosine = (a * b).sum(1) / np.sqrt(squares)
    return np.where(label == 1, 1 - cosine, relu(cosine - margin)).mean()


def multi_margin(x, label, p, margin, weight):
    shortfall = relu(margin - x[np.arange(len(x)), label, None] + x) ** p
    return ((shortfall.sum(1) - margin**p) * weight[label]).mean() / x.shape[1]


def multi_label_margin(x, label):
    def of_row(row, listed):
        right = list(itertools.takewhile(lambda k: k >= 0, listed))
        return relu(1 - row[right, None] + np.delete(row, right)).sum() / len(row)

    return np.mean(list(map(of_row, x, label)))


def entry(function, reference, *samples, **others):
    return Entry(function, reference, samples, **others, brief=True)


def hsigmoid_loss(x, label, classes, weight, bias, table=None, code=None):
    if table is None:
        heap = (label[:, None] + classes) >> np.arange(3)
        table, code = heap // 2 - 1, heap % 2
    logits = (np.einsum("nk,ndk->nd", x, weight[table]) + bias[table, 0]) * (table >= 0)
    return (np.logaddexp(0, logits) - code * logits).sum(1, keepdims=True)


TREE = reals(3, 2), i64([0, 3, 4]), 5, others(4, 2), others(4, 1)
ENTRIES = [
    Entry(
        F.hsigmoid_loss,
        hsigmoid_loss,
        [Call(*TREE), Call(*TREE, i64([[0, -1], [1, 3], [2, 0]]), i64([[1, 0], [0, 1], [1, 1]]))],
        bad=[(IndexError, "label 5 .* 5 classes", Call(TREE[0], i64([0, 5, 1]), *TREE[2:]))],
        brief=True,
    ),
    Entry(
        F.cross_entropy,
        cross_entropy,
        [
            Call(reals(3, 4), CLASSES, positives(4), ignore_index=0),
            Call(reals(2, 4, 3), i64([[1, 3, 0], [2, -100, 2]]), axis=1),
            Call(CHANCES, ONE_HOT, soft_label=True, use_softmax=False),
            Call(reals(3, 4), CLASSES, label_smoothing=0.2, reduction="sum"),
        ],
        [
            Call(
                f32([[0, -INF], [1000, 0]]),
                i64([[0], [1]]),
                reduction="none",
                expect=[[0.0], [1e3]],
            )
        ],
        [(IndexError, "label 4 is out of range for 4 classes", Call(reals(3, 4), CLASSES + 1))],
        brief=True,
    ),
    entry(
        F.nll_loss,
        lambda x, label: -x[[0, 2], label[[0, 2]]].mean(),
        Call(reals(3, 4), i64([1, -100, 3])),
        bad=[(ValueError, "label -1 is out of range", Call(reals(3, 4), CLASSES - 1))],
    ),
    entry(
        F.binary_cross_entropy,
        lambda p, label, weight: (binary(p, label) * weight).mean(),
        Call(CHANCES, ONE_HOT, positives(4)),
        edges=[Call(f32([0, 1, 0]), f32([0, 1, 1]), reduction="none", expect=[0.0, 0, 100])],
        bad=[(ValueError, "between 0 and 1", Call(f32([2]), f32([1])))],
    ),
    entry(
        F.binary_cross_entropy_with_logits,
        lambda x, label, pos_weight: binary(expit(x), label, pos_weight).mean(),
        Call(reals(3, 4), ONE_HOT, pos_weight=i64([1, 2, 3, 4])),
        edges=[Call(f32([200, -200, 1]), f32([0, 0, -100]), None, "none", expect=[200.0, 0, 0])],
    ),
    entry(F.sigmoid_focal_loss, focal, Call(reals(3, 4), ONE_HOT)),
    entry(
        F.multi_label_soft_margin_loss,
        lambda x, label, reduction: binary(expit(x), label).mean(1),
        Call(reals(3, 4), ONE_HOT, reduction="none"),
    ),
    entry(F.log_loss, lambda p, y: -np.log(np.where(y, p, 1 - p) + 1e-4), Call(CHANCES, ONE_HOT)),
    entry(
        F.kl_div,
        lambda x, y, reduction: (y * (np.log(np.maximum(y, 1)) - x)).sum() / len(x),
        Call(reals(3, 4), 2 * ONE_HOT, "batchmean"),
    ),
    entry(F.npair_loss, npair, Call(reals(3, 4), others(3, 4), SIGNS)),
    entry(
        F.dice_loss,
        lambda p, label: np.mean(1 - 2 * (p * ONE_HOT).sum(1) / (p.sum(1) + 1 + 1e-5)),
        Call(CHANCES, CLASSES[:, None]),
    ),
    entry(
        F.mse_loss,
        lambda x, y: np.mean((x - y) ** 2),
        Call(reals(3, 4), others(4)),
        bad=[(ValueError, "reduction must be", Call(reals(2), reals(2), "total"))],
    ),
    entry(
        F.l1_loss,
        lambda x, y: abs(x - y).mean(),
        Call(reals(3, 4), others(3, 4)),
        edges=[Call(f32([1]), reals(1), gives="float64")],
    ),
    entry(F.smooth_l1_loss, huber, Call(reals(3, 4), others(3, 4), "sum", 0.7)),
    entry(
        F.poisson_nll_loss, lambda x, y: np.mean(np.exp(x) - x * y), Call(reals(3), positives(3))
    ),
    entry(
        F.gaussian_nll_loss,
        lambda x, y, v: np.mean(np.log(v[:, None]) + (x - y) ** 2 / v[:, None]) / 2,
        Call(reals(3, 4), others(3, 4), CLASSES + 1),
    ),
    entry(
        F.margin_ranking_loss,
        lambda x, y, sign, margin: relu(margin - sign * (x - y)).mean(),
        Call(reals(3), others(3), SIGNS, 0.5),
    ),
    entry(
        F.hinge_embedding_loss,
        lambda x, sign: np.where(sign == 1, x, relu(1 - x)).mean(),
        Call(reals(3), SIGNS),
    ),
    entry(F.cosine_embedding_loss, cosine_embedding, Call(reals(3, 4), others(3, 4), SIGNS, -0.5)),
    entry(F.soft_margin_loss, lambda x, y: np.log1p(np.exp(-x * y)).mean(), Call(reals(3), SIGNS)),
    entry(
        _triplet_hinge,
        lambda near, far, margin, reduction: relu(near - far + margin),
        Call(reals(5), others(5), 0.5, "none"),
    ),
    entry(F.multi_margin_loss, multi_margin, Call(reals(3, 4), CLASSES, 2, 0.7, positives(4))),
    entry(
        F.multi_label_margin_loss,
        multi_label_margin,
        Call(reals(2, 4), i64([[3, 0, -1, 1], [1, 2, 0, -1]])),
    ),
    entry(F.label_smooth, lambda x: 0.9 * x + 0.025, Call(CHANCES)),
    entry(
        F.one_hot,
        lambda x, count=4: np.eye(count)[x],
        Call(CLASSES, 5),
        Call(CLASSES),
        bad=[(ValueError, "label 3 is out of range for 3 classes", Call(CLASSES, 3))],
    ),
    entry(
        F.sequence_mask,
        lambda x, maxlen=3, dtype="int64": (np.arange(maxlen) < x[:, None]).astype(dtype),
        Call(CLASSES, 2, "bool"),
        Call(CLASSES),
    ),
]

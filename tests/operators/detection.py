"""The operators of detectors. The references are plain loops over boxes."""

import math
from functools import partial

import numpy as np

from oarlock._ops import boxes, class_suppression, proposals
from oarlock.vision import ops
from operators.orders import edge
from operators.spec import Call, Entry, f32, i64, reals, uniform


def i32(values):
    return np.array(values, np.int32)


def some_boxes(*shape, size=8):
    corner = uniform(-1, size, *shape, 2)
    return np.concatenate([corner, corner + uniform(1, 6, *shape, 2)], -1)


def overlap(a, b, extra=0):
    sides = np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])
    shared = (sides + extra).prod() * (sides >= 0).all()
    return shared / (sum((x[2:] - x[:2] + extra).prod() for x in (a, b)) - shared)


def best_first(scores, least=-math.inf, limit=-1):
    order = [k for k in np.argsort(-scores, kind="stable") if scores[k] > least]
    return order[: None if limit < 0 else limit]


def greedy(rows, order, threshold, extra=0, eta=1):
    kept = []
    for k in order:
        if all(overlap(rows[k], rows[j], extra) <= threshold for j in kept):
            kept.append(k)
            threshold *= eta if threshold > 0.5 else 1
    return kept


def nms(rows, threshold, scores=None, labels=None, categories=None, top_k=None):
    order = range(len(rows)) if scores is None else best_first(scores)
    groups = [[k for k in order if labels[k] == c] for c in categories] if categories else [order]
    kept = {k for group in groups for k in greedy(rows, group, threshold)}
    return i64([k for k in order if k in kept][:top_k])


def detections(images, keep_top_k, by_score):
    """Each image lists rows of [index, label, score, *box]."""
    found = []
    for rows in (np.reshape(image, (-1, 7)) for image in images):
        order = best_first(rows[:, 2], limit=keep_top_k)
        found.append(rows[order if by_score else sorted(order)])
    rows = np.concatenate(found)
    return rows[:, 1:], i32(rows[:, :1]), i32(list(map(len, found)))


def multiclass_nms(rows, scores, counts, least, top_k, keep, threshold, normalized, eta, skipped):
    index = np.arange(rows.size // 4).reshape(rows.shape[:-1])
    if counts is None:
        images = [[(own, s) for s in each] for own, each in zip(index, scores, strict=True)]
    else:
        parts = np.split(np.arange(len(rows)), counts.cumsum()[:-1])
        images = [list(zip(index[part].T, scores[part].T, strict=True)) for part in parts]
    rows = rows.reshape(-1, 4)

    def of_class(label, index, scores):
        kept = greedy(rows[index], best_first(scores, least, top_k), threshold, not normalized, eta)
        kept = kept if counts is None else sorted(kept)
        return [[index[k], label, scores[k], *rows[index[k]]] for k in kept if label != skipped]

    found = [[x for c, own in enumerate(image) for x in of_class(c, *own)] for image in images]
    return detections(found, keep, by_score=False)


def matrix_nms(rows, scores, least, least_after, top_k, keep, gaussian, return_index):
    images = [[] for _ in rows]
    for image, label in np.ndindex(scores.shape[:2]):
        order = best_first(scores[image, label], least, top_k) if label else []
        own = rows[image, order]
        pairs = [np.array([overlap(a, b) for b in own[:k]]) for k, a in enumerate(own)]
        worst = np.array([x.max(initial=0) for x in pairs])
        for k, x, box in zip(order, pairs, own, strict=True):
            theirs = worst[: len(x)]
            decay = np.exp(2 * (theirs**2 - x**2)) if gaussian else (1 - x) / (1 - theirs)
            if (score := scores[image, label, k] * decay.min(initial=1)) > least_after:
                images[image].append([image * rows.shape[1] + k, label, score, *box])
    found, index, counts = detections(images, keep, by_score=True)
    return found, counts, index


def centred(rows, extra=0):
    sides = rows[..., 2:] - rows[..., :2] + extra
    return rows[..., :2] + sides / 2, sides


def cornered(centre, sides, extra=0):
    return np.concatenate([centre - sides / 2, centre + sides / 2 - extra], -1)


def box_coder(prior, spread, target, kind="encode", normalized=True, axis=0):
    centre, sides = centred(prior, not normalized)
    if kind == "encode":
        own_centre, own_sides = centred(target[:, None])
        moves = [(own_centre - centre) / sides, np.log(own_sides / sides)]
        return np.concatenate(moves, -1) / spread
    moves = target.swapaxes(0, axis) * spread
    found = cornered(
        centre + moves[..., :2] * sides, np.exp(moves[..., 2:]) * sides, not normalized
    )
    return found.swapaxes(0, axis)


def generate_proposals(scores, deltas, extents, anchors, spreads, first, last, threshold, least):
    found = []
    for own, moves, extent in zip(scores, deltas, extents, strict=True):
        own, moves = (x.transpose(1, 2, 0) for x in (own, moves))
        own, priors, moves = own.ravel(), anchors.reshape(-1, 4), moves.reshape(-1, 4)
        rows = box_coder(priors, spreads.reshape(-1, 4), moves, "decode")
        rows = rows.clip(0, np.tile(extent[::-1], 2))
        order = [k for k in best_first(own, limit=first) if centred(rows[k])[1].min() >= least]
        kept = [[*rows[k], own[k]] for k in greedy(rows, order, threshold)[:last]]
        found.append(kept or [[0] * 5])
    return *np.split(np.concatenate(found), [4], 1), i32(list(map(len, found)))


def yolo_box(x, extents, anchors, classes, threshold, stride, scale_x_y):
    batch, _, height, width = x.shape
    fields = x.reshape(batch, -1, 5 + classes, height, width).transpose(0, 1, 3, 4, 2)
    chances, grid = 1 / (1 + np.exp(-fields)), np.array([width, height])
    cells, extents = np.indices((height, width))[::-1].transpose(1, 2, 0), extents[:, ::-1]
    centre = (cells + (chances[..., :2] - 0.5) * scale_x_y + 0.5) / grid
    sides = np.exp(fields[..., 2:4]) * np.reshape(anchors, (-1, 1, 1, 2)) / (stride * grid)
    extents = np.tile(extents, 2).reshape(batch, 1, 1, 1, 4)
    rows = cornered(centre, sides) * extents
    rows = np.where([1, 1, 0, 0], np.maximum(rows, 0), np.minimum(rows, extents - 1))
    found = [
        y * (chances[..., 4:5] >= threshold) for y in (rows, chances[..., 4:5] * chances[..., 5:])
    ]
    return [y.reshape(batch, -1, y.shape[-1]) for y in found]


def prior_box(x, image, *_, flip):
    root = math.sqrt(2)
    sides = np.array([[2, 2], [2 * root, 2 / root], [2 / root, 2 * root], [4, 4]])
    centre = (np.indices(x.shape[2:]).transpose(1, 2, 0)[..., None, ::-1] + 0.5) / x.shape[:1:-1]
    rows = cornered(centre, sides / image.shape[:1:-1])
    return rows, np.broadcast_to([0.1, 0.1, 0.2, 0.2], rows.shape)


def by_bin(pool):
    """`pool(image, box, bin, bins, *settings)` gives a bin's channels. A box has its rows first."""

    def reference(x, rows, counts, bins, *settings):
        images, bins = np.repeat(x, counts, 0), np.array(bins)
        found = [
            pool(image, row[[1, 0, 3, 2]], np.array(at), bins, *settings)
            for image, row in zip(images, rows, strict=True)
            for at in np.ndindex(*bins)
        ]
        return np.reshape(found, (len(rows), *bins, -1)).transpose(0, 3, 1, 2)

    return reference


def aligned_bin(image, box, at, bins, scale, samples=0, aligned=True):
    box = box * scale - 0.5 * aligned
    step, weights = np.maximum(box[2:] - box[:2], not aligned) / bins, []
    for k, size in enumerate(image.shape[1:]):
        count = samples or math.ceil(step[k])
        places = box[k] + step[k] * (at[k] + (np.arange(count) + 0.5) / count)
        places = places[(places >= -1) & (places <= size)].clip(0, size - 1)
        weights.append((1 - abs(places[:, None] - np.arange(size))).clip(0).sum(0) / max(count, 1))
    return np.einsum("chw,h,w", image, *weights)


def window(image, low, step, at):
    start, end = np.floor(low + step * at).clip(0), np.ceil(low + step * (at + 1)).clip(0)
    return image[:, int(start[0]) : int(end[0]), int(start[1]) : int(end[1])].reshape(
        len(image), -1
    )


def greatest_of_bin(image, box, at, bins, scale):
    box = np.round(box * scale)
    pixels = window(image, box[:2], (box[2:] - box[:2] + 1) / bins, at)
    return pixels.max(1) if pixels.size else np.zeros(len(image))


def mean_of_bin(image, box, at, bins, scale):
    low, high = np.round(box[:2]) * scale, (np.round(box[2:]) + 1) * scale
    pixels = window(image[at[0] * bins[1] + at[1] :: bins.prod()], low, (high - low) / bins, at)
    return pixels.sum(1) / max(pixels.shape[1], 1)


def pooling(function, pool, x, *settings):
    """The boxes come as integers, in tenths, because they get no gradient."""
    return Entry(
        lambda x, rows, *rest: function(x, rows.cast("float64") / 10, *rest),
        lambda x, rows, *rest: by_bin(pool)(x, rows / 10, *rest),
        [Call(x, TENTHS, i32([1, 3]), *settings)],
        name=function.__name__,
        brief=True,
    )


def named(name, function, reference, *calls):
    return Entry(function, reference, [], calls, name=name, brief=True)


def distributed(rows, counts):
    levels, back, tallies = ops.distribute_fpn_proposals(rows, 2, 4, 4, 224, rois_num=counts)
    return *levels, back, *tallies


BOXES, SHARED, OWN = some_boxes(30), some_boxes(2, 20), some_boxes(12, 3, size=2)
TIES = (uniform(0, 1, 2, 3, 20) * 8).round() / 8
TENTHS = i64([[3, 7, 62, 81], [-42, -31, 21, 38], [21, 12, 21, 12], [58, 31, 171, 142]])
IMAGES = reals(2, 2, 4, 5)
SQUARES = f32([[0, 0, side, side] for side in (224, 10, 900, 112, 111.9)])
TALLIES = i32([[1, 1], [0, 1], [1, 1]])
RPN = uniform(0, 1, 2, 2, 3, 4), reals(2, 8, 3, 4), np.array([[9.0, 12], [1, 1]])


def yolo_loss(x, truth, labels, anchors, mask, classes, least, stride, scores):
    def entropy(logit, target):
        return np.sum(np.logaddexp(0, logit) - logit * target)

    def corners(centre, sides):
        return np.concatenate([centre - sides / 2, centre + sides / 2])

    side, losses = x.shape[2], np.zeros(len(x))
    shapes, doubt = np.reshape(anchors, (-1, 2)) / (side * stride), 1 / 40
    heads = x.reshape(len(x), len(mask), -1, side, side).transpose(0, 1, 4, 3, 2)
    for n, head in enumerate(heads):
        real, full = [k for k, box in enumerate(truth[n]) if box[2:].all()], {}
        for k in real:
            centre, sides = np.split(truth[n, k], 2)
            best = np.argmax([overlap(corners(0, sides), corners(0, y)) for y in shapes])
            if best in mask:
                cell = mask.index(best), *(centre * side).astype(int)
                raw, full[cell] = head[cell], scores[n, k]
                miss = entropy(raw[:2], centre * side % 1)
                miss += abs(raw[2:4] - np.log(sides / shapes[best])).sum()
                wanted = abs((np.arange(classes) == labels[n, k]) - doubt)
                losses[n] += scores[n, k] * (miss * (2 - sides.prod()) + entropy(raw[5:], wanted))
        for cell in np.ndindex(head.shape[:3]):
            raw = head[cell]
            centre = (cell[1:] + 1 / (1 + np.exp(-raw[:2]))) / side
            box = corners(centre, np.exp(raw[2:4]) * shapes[mask[cell[0]]])
            if cell in full:
                losses[n] += full[cell] * entropy(raw[4], 1)
            elif all(overlap(box, corners(*np.split(truth[n, k], 2))) <= least for k in real):
                losses[n] += entropy(raw[4], 0)
    return losses


TRUTH = uniform(0.1, 0.9, 2, 3, 4) * [[1], [1], [0]], i32([[0, 1, 0], [1, 1, 0]])

ENTRIES = [
    edge(
        ops.yolo_loss,
        yolo_loss,
        Call(
            reals(2, 14, 2, 2), *TRUTH, [2, 3, 9, 5, 8, 12], [2, 1], 2, 0.2, 8, uniform(0, 1, 2, 3)
        ),
    ),
    edge(
        ops.nms,
        nms,
        Call(BOXES, 0.2),
        bad=[(ValueError, "must have size 4", Call(reals(3, 5)))],
    ),
    edge(
        class_suppression.multiclass_nms,
        multiclass_nms,
        Call(SHARED, TIES, None, 0.3, 12, 15, 0.6, False, 0.5, 1),
        Call(OWN, uniform(0, 1, 12, 3), i32([5, 0, 7]), 0.2, -1, 6, 0.3, True, 1.0, -1),
    ),
    edge(
        ops.matrix_nms, matrix_nms, Call(SHARED, TIES, 0.2, 0.3, 12, 15, False, return_index=True)
    ),
    edge(
        ops.box_coder,
        box_coder,
        Call(BOXES[:3], [1, 2, 3, 4], BOXES[3:5]),
        Call(BOXES[:3], reals(3, 4), reals(3, 2, 4), "decode_center_size", False, 1),
    ),
    edge(
        boxes.box_clip,
        lambda rows, _: rows.clip(0, [[[4, 2, 4, 2]], [[5, 6, 5, 6]]]),
        Call(SHARED, np.array([[5.0, 10, 2], [7, 6, 1]])),
    ),
    edge(
        ops.prior_box,
        prior_box,
        Call(IMAGES, reals(1, 3, 9, 7), [2], [8], [2, 0.5], flip=True),
        bad=[(ValueError, "a max_size for each", Call(IMAGES, IMAGES, [2, 3], [8]))],
    ),
    edge(
        ops.yolo_box,
        yolo_box,
        Call(reals(2, 14, 2, 3), i32([[9, 20], [30, 8]]), [2, 3, 7, 5], 2, 0.4, 8, scale_x_y=1.25),
    ),
    edge(
        proposals.collect_fpn_proposals,
        lambda *_: (BOXES[[3, 0, 2]], i32([2, 1])),
        Call([BOXES[:3], BOXES[3:5]], [f32([5, 1, 9]), f32([7, 2])], [i32([1, 2]), i32([1, 1])], 3),
    ),
    pooling(ops.roi_align, aligned_bin, IMAGES, (2, 3), 0.5),
    pooling(ops.roi_pool, greatest_of_bin, IMAGES, (2, 2), 0.5),
    pooling(ops.psroi_pool, mean_of_bin, reals(2, 4, 3, 4), (1, 2), 0.5),
    named("scored_nms", ops.nms, nms, Call(BOXES, 0.1, reals(30), i64([0, 1, 2] * 10), [2, 0], 9)),
    named(
        "generate_proposals",
        partial(ops.generate_proposals, return_rois_num=True),
        generate_proposals,
        Call(*RPN, some_boxes(3, 4, 2), uniform(0, 1, 3, 4, 2, 4), 20, 6, 0.3, 2),
    ),
    named(
        "distribute_fpn_proposals",
        distributed,
        lambda x, _: [x[[1, 4]], x[[3]], x[[0, 2]], i32([[3], [0], [4], [2], [1]]), *TALLIES],
        Call(SQUARES, i32([2, 3])),
    ),
]

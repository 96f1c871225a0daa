"""Every metric, over several batches and after a reset."""

import numpy as np

from against_paddle.cases import case, paddle, tensor


def metric(kind, batch, differs=None, **options):
    @case(kind, differs)
    def run(rng):
        meter, seen = getattr(paddle.metric, kind)(**options), []
        for turn in range(4):
            given = meter.compute(*map(tensor, batch(rng)))
            given = given if isinstance(given, tuple) else (given,)
            returned = meter.update(*(x.numpy() if turn % 2 else x for x in given))
            seen.append([np.float32(x) for x in (returned or 0, meter.accumulate())])
            if turn == 2:
                meter.reset()
        return seen, meter.name()


def classes(*shape):
    return lambda rng: (rng.normal(size=(12, 5)), rng.integers(0, 5, shape))


def one_hot(rng):
    return rng.normal(size=(12, 5)), np.eye(5)[rng.integers(0, 5, 12)]


def binary(rng):
    return rng.integers(0, 9, (20, 1)) / 8, rng.integers(0, 2, (20, 1))


def two_columns(rng):
    return rng.dirichlet([1, 1], 20), rng.integers(0, 2, (20, 1))


metric("Accuracy", classes(12, 1))
metric("Accuracy", classes(12), topk=(1, 3))
metric("Accuracy", one_hot, topk=(2,), name="hits")
metric("Precision", binary)
metric("Recall", binary, name="found")
metric("Auc", two_columns)
metric("Auc", two_columns, num_thresholds=7)
metric("Auc", two_columns, "Paddle takes the ROC curve", curve="PR")


@case("accuracy")
def the_function(rng):
    scores, labels = map(tensor, classes(12, 1)(rng))
    return [paddle.metric.accuracy(scores, labels, k) for k in (1, 3)]

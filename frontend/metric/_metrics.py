"""Figures that are gathered over many batches."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from oarlock._core.lines import error
from oarlock._ops.metrics import top_hits
from oarlock.dialects.dtypes import decode


class Metric(ABC):
    """`compute` runs on tensors, with the model. `update` takes its results as arrays."""

    def compute(self, *args: Any) -> Any:
        return args

    @abstractmethod
    def reset(self) -> None: ...

    @abstractmethod
    def update(self, *args: Any, **keywords: Any) -> Any: ...

    @abstractmethod
    def accumulate(self) -> Any: ...

    @abstractmethod
    def name(self) -> Any: ...


def _share(part: Any, whole: Any) -> float:
    return part / whole if whole else 0.0


def _values(data: Any) -> np.ndarray:
    return decode(np.asarray(data))


def _paired(metric: Metric, scores: np.ndarray, labels: Any) -> tuple[np.ndarray, np.ndarray]:
    if scores.size != (labels := _values(labels)).size:
        text = f"got {scores.size} predictions for {labels.size} labels"
        raise error(ValueError, type(metric).__name__, text)
    return scores.ravel(), labels.ravel()


class Accuracy(Metric):
    """For each k in `topk`, the share of samples with the label among the k best classes."""

    total: list[float]
    count: list[int]

    def __init__(self, topk: Sequence[int] = (1,), name: str | None = None) -> None:
        if not isinstance(topk, Sequence) or min(topk, default=0) < 1:
            raise error(ValueError, "Accuracy", f"topk must list positive counts, but is {topk}")
        self.topk, self.maxk, stem = topk, max(topk), name or "acc"
        self._name = [stem] if self.maxk == 1 else [f"{stem}_top{k}" for k in topk]
        self.reset()

    def compute(self, pred: Any, label: Any, *args: Any) -> Any:
        return top_hits(pred, label, self.maxk)

    def update(self, correct: Any, *args: Any) -> Any:
        """Returns the accuracy on this batch."""
        correct = _values(correct)
        samples = math.prod(correct.shape[:-1])
        hits = [correct[..., :k].sum(dtype=np.float64) for k in self.topk]
        self.total = [old + new for old, new in zip(self.total, hits, strict=True)]
        self.count = [old + samples for old in self.count]
        return self._shares(hits, [samples] * len(hits))

    def _shares(self, hits: list[float], samples: list[int]) -> Any:
        shares = list(map(_share, hits, samples))
        return shares if len(shares) > 1 else shares[0]

    def reset(self) -> None:
        self.total, self.count = [0.0] * len(self.topk), [0] * len(self.topk)

    def accumulate(self) -> Any:
        return self._shares(self.total, self.count)

    def name(self) -> list[str]:
        return self._name


class _Binary(Metric):
    def __init__(self, name: str) -> None:
        self._name = name
        self.reset()

    def name(self) -> str:
        return self._name


class Precision(_Binary):
    """Of the predictions that round to 1, the share with label 1. A half rounds up."""

    tp: int
    fp: int

    def __init__(self, name: str = "precision") -> None:
        super().__init__(name)

    def update(self, preds: Any, labels: Any) -> None:
        preds, labels = _paired(self, _values(preds), labels)
        right = labels[np.floor(preds + 0.5) == 1] == 1
        self.tp, self.fp = self.tp + int(right.sum()), self.fp + int((~right).sum())

    def reset(self) -> None:
        self.tp = self.fp = 0

    def accumulate(self) -> float:
        return _share(self.tp, self.tp + self.fp)


class Recall(_Binary):
    """Of the samples with label 1, the share that round to 1. As in Paddle, a half rounds down."""

    tp: int
    fn: int

    def __init__(self, name: str = "recall") -> None:
        super().__init__(name)

    def update(self, preds: Any, labels: Any) -> None:
        preds, labels = _paired(self, _values(preds), labels)
        found = np.rint(preds[labels == 1]) == 1
        self.tp, self.fn = self.tp + int(found.sum()), self.fn + int((~found).sum())

    def reset(self) -> None:
        self.tp = self.fn = 0

    def accumulate(self) -> float:
        return _share(self.tp, self.tp + self.fn)


class Auc(_Binary):
    """The area under the curve "ROC" or "PR", from a histogram of each class's scores."""

    def __init__(self, curve: str = "ROC", num_thresholds: int = 4095, name: str = "auc") -> None:
        if curve not in ("ROC", "PR"):
            raise error(ValueError, "Auc", f"curve must be 'ROC' or 'PR', but is {curve!r}")
        self._curve, self._bins = curve, num_thresholds + 1
        super().__init__(name)

    def update(self, preds: Any, labels: Any) -> None:
        """The second column of `preds` is the probability of label 1."""
        if (preds := _values(preds)).ndim != 2 or preds.shape[1] < 2:
            text = f"the predictions must have shape [samples, 2], but have {list(preds.shape)}"
            raise error(ValueError, "Auc", text)
        scores, labels = _paired(self, preds[:, 1], labels)
        if (outside := scores[~((scores >= 0) & (scores <= 1))]).size:
            raise error(ValueError, "Auc", f"the probability {outside[0]} is not in [0, 1]")
        wide = scores.astype(np.promote_types(scores.dtype, np.float32))
        bins = (wide * (self._bins - 1)).astype(np.int64)
        self._stat_pos += np.bincount(bins[labels != 0], minlength=self._bins)
        self._stat_neg += np.bincount(bins[labels == 0], minlength=self._bins)

    def reset(self) -> None:
        self._stat_pos: np.ndarray = np.zeros(self._bins)
        self._stat_neg: np.ndarray = np.zeros(self._bins)

    @staticmethod
    def trapezoid_area(x1: float, x2: float, y1: float, y2: float) -> float:
        return abs(x1 - x2) * (y1 + y2) / 2

    def accumulate(self) -> float:
        return self._average_precision() if self._curve == "PR" else self._chance_ahead()

    def _average_precision(self) -> float:
        """In steps, since a line between two points of this curve is too hopeful."""
        hits, misses = self._stat_pos[::-1], self._stat_neg[::-1]
        precisions = np.cumsum(hits) / np.maximum(np.cumsum(hits + misses), 1)
        return _share(hits @ precisions, hits.sum())

    def _chance_ahead(self) -> float:
        """The chance that a positive outscores a negative. Within a bin, that counts as half."""
        beaten = np.cumsum(self._stat_neg) - self._stat_neg / 2
        return _share(self._stat_pos @ beaten, self._stat_pos.sum() * self._stat_neg.sum())

"""A softmax that spends little on rare classes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from numbers import Real
from typing import Any

from oarlock._core.lines import error
from oarlock._layers.layer import Layer
from oarlock._ops.activations import log_softmax
from oarlock._ops.joining import concat
from oarlock._ops.many_classes import adaptive_log_softmax_with_loss
from oarlock._ops.products import linear


class AdaptiveLogSoftmaxWithLoss(Layer):
    """Classes are numbered by falling frequency. Each cluster is `div_value` times narrower."""

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Sequence[int],
        weight_attr: Any = None,
        bias_attr: Any = None,
        div_value: float = 4.0,
        head_bias: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__()
        whole = len(cutoffs) and all(isinstance(x, Real) and x % 1 == 0 for x in cutoffs)
        if not whole or any(a >= b for a, b in pairwise([0, *cutoffs, n_classes])):
            text = f"cutoffs must be rising integers from 1 to {n_classes - 1}, but are {cutoffs}"
            raise error(ValueError, "AdaptiveLogSoftmaxWithLoss", text)
        self.in_features, self.n_classes, self.div_value = in_features, n_classes, div_value
        self.cutoffs = [*map(int, cutoffs), n_classes]
        self.shortlist_size, self.n_clusters = self.cutoffs[0], len(cutoffs)
        self.head_size = self.shortlist_size + self.n_clusters
        self.head_weight = self.create_parameter([in_features, self.head_size], weight_attr)
        bias_attr = bias_attr if head_bias else False
        self.head_bias = self.create_parameter([self.head_size], bias_attr, is_bias=True)
        self.tail_weights = []
        for k, (low, high) in enumerate(pairwise(self.cutoffs)):
            width = int(in_features // div_value ** (k + 1))
            shapes = [in_features, width], [width, high - low]
            self.tail_weights.append([self.create_parameter(x, weight_attr) for x in shapes])

    def forward(self, input: Any, label: Any) -> Any:
        """Each label's log-probability, and the loss."""
        weights = self.head_weight, self.tail_weights, self.cutoffs, self.head_bias
        return adaptive_log_softmax_with_loss(input, label, *weights)

    def log_prob(self, input: Any) -> Any:
        """Of every class."""
        head, first = log_softmax(linear(input, self.head_weight, self.head_bias)), self.cutoffs[0]
        tails = [
            log_softmax(linear(linear(input, down), up)) + head[..., k : k + 1]
            for k, (down, up) in enumerate(self.tail_weights, first)
        ]
        return concat([head[..., :first], *tails], -1)

    def predict(self, input: Any) -> Any:
        """The likeliest class."""
        return self.log_prob(input).argmax(-1)

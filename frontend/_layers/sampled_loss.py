"""`static.nn.nce`: a loss over a few classes that are drawn at random."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock._core.lines import error
from oarlock._layers.static_layers import Owner
from oarlock._ops.activations import sigmoid
from oarlock._ops.creation import to_tensor
from oarlock._ops.embedding import embedding
from oarlock._ops.joining import concat
from oarlock._ops.random import uniform
from oarlock._ops.reshaping import shape
from oarlock._ops.sorting import searchsorted


def _chances(sampler: str, count: int, given: Any) -> np.ndarray:
    if sampler == "uniform":
        return np.full(count, 1 / count)
    if sampler == "log_uniform":
        return np.log1p(1 / np.arange(1, count + 1)) / np.log1p(count)
    if sampler != "custom_dist" or np.shape(given) != (count,):
        text = f"sampler must be uniform, log_uniform, or custom_dist with {count} probabilities"
        raise error(ValueError, "nce", text)
    return np.asarray(given, np.float64)


def nce(
    input: Any,
    label: Any,
    num_total_classes: int,
    sample_weight: Any = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    num_neg_samples: int | None = None,
    name: str | None = None,
    sampler: str = "uniform",
    custom_dist: Any = None,
    seed: int = 0,
    is_sparse: bool = False,
) -> Any:
    """Noise-contrastive estimation (Gutmann and Hyvärinen, 2010), as a column of losses."""
    owner, draws = (
        Owner("nce", name, input.dtype),
        10 if num_neg_samples is None else num_neg_samples,
    )
    if input.ndim != 2 or label.ndim != 2:
        raise error(ValueError, "nce", "the input and the label must be matrices")
    weight = owner.weight([num_total_classes, input.shape[1]], param_attr)
    bias = owner.bias([num_total_classes, 1], bias_attr)
    chances, (true,) = (
        _chances(sampler, num_total_classes, custom_dist),
        owner.known(label.shape[1:]),
    )
    points = uniform([shape(input)[0], draws], "float64", seed=seed)
    noise = searchsorted(to_tensor(np.cumsum(chances) / chances.sum()), points, right=True)
    classes = concat([label.cast("int64"), noise.clip(max=num_total_classes - 1)], 1)
    scores = (embedding(classes, weight, sparse=is_sparse) * input.unsqueeze(1)).sum(
        2, keepdim=True
    )
    if bias is not None:
        scores = scores + embedding(classes, bias, sparse=is_sparse)
    real, fake = (
        sigmoid(scores),
        embedding(classes, to_tensor(chances[:, None] * draws, input.dtype)),
    )
    losses = -(concat([real[:, :true], fake[:, true:]], 1) / (real + fake)).log().sum(1)
    losses = losses if sample_weight is None else losses * sample_weight.reshape([-1, 1])
    return losses / (draws + 1)

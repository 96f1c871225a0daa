"""Reads Paddle's ops for embeddings, labels and recurrent layers."""

from __future__ import annotations

from typing import Any

from oarlock._formats.files.pir import Type
from oarlock._formats.reading.program_builder import ProgramBuilder as Builder
from oarlock._formats.reading.program_builder import integers
from oarlock._formats.reading.rows import Attributes, Row, direct, named
from oarlock._static.graph import Node


def _embedding(b: Builder, at: Attributes, y: Type, x: Node, weight: Node) -> Node:
    padding = None if at["padding_idx"] < 0 else at["padding_idx"]
    return b.call("embedding", x=x, weight=weight, padding_idx=padding)


def _one_hot(b: Builder, at: Attributes, y: Type, x: Node, count: Node) -> Node:
    known = b.number(count)
    return b.call("one_hot", x=x, num_classes=known if isinstance(known, Node) else int(known))


def _sequence_mask(b: Builder, at: Attributes, y: Type, x: Node, maxlen: Node) -> Node:
    known = b.number(maxlen)
    limit = integers(known) if isinstance(known, Node) else int(known)
    return b.call("sequence_mask", x=x, maxlen=limit, dtype=y.dtype)


def _linear(b: Builder, at: Attributes, y: Type, x: Node, weight: Node, bias: Node) -> Node:
    product = b.call("matmul", x=x, y=weight, transpose_y=at.get("transpose_weight", False))
    return b.call("add", x=product, y=bias)


def _cross_entropy(b: Builder, at: Attributes, y: Type, x: Node, label: Node) -> tuple[Node, Node]:
    settings = named(at, "ignore_index soft_label axis use_softmax")
    loss = b.call("cross_entropy", input=x, label=label, reduction="none", **settings)
    if len(loss.shape) < len(x.shape):
        loss = b.call("unsqueeze", x=loss, axis=at["axis"])
    return b.call("softmax", x=x, axis=at["axis"]) if at["use_softmax"] else x, loss


def _rnn(
    b: Builder, at: Attributes, y: Type, x: Node, states: Any, weights: Any, lengths: Any, _: Any
) -> tuple[Any, ...]:
    """The weights are every cell's two matrices, and then every cell's two biases."""
    if at["dropout_prob"] and not at["is_test"]:
        raise NotImplementedError("dropout in training is not supported")
    count, lasts = 1 + at["is_bidirec"], []
    if len(weights) != 4 * count * at["num_layers"]:
        raise ValueError(f"{len(weights)} weights do not make {at['num_layers']} layers")
    settings = {"backwards": [False, True][:count], "time_major": True, "blank": True}
    halves = (0, len(weights) // 2)
    for start in range(0, count * at["num_layers"], count):
        cells, span = range(start, start + count), (start, start + count)
        own = [weights[half + 2 * cell + k] for cell in cells for half in halves for k in (0, 1)]
        first = [b.call("getitem", x=state, index=[span], steps=[None]) for state in states]
        x, *last = b.call_list(
            "rnn", x=x, states=first, weights=own, lengths=lengths, mode=at["mode"], **settings
        )
        lasts.append(last)
    return x, None, [b.call("concat", x=parts, axis=0) for parts in zip(*lasts, strict=True)]


LAYER_ROWS: dict[str, Row] = {
    "embedding": _embedding,
    "one_hot": _one_hot,
    "sequence_mask": _sequence_mask,
    "bilinear": direct("bilinear", "x1 x2 weight bias"),
    "linear_v2": _linear,
    "cross_entropy_with_softmax": _cross_entropy,
    "label_smooth": direct("label_smooth", "label prior_dist", "epsilon"),
    "spectral_norm": direct("spectral_norm", "weight u v", "dim power_iters eps"),
    "rnn": _rnn,
    "gather_tree": direct("gather_tree", "ids parents"),
}

"""The hierarchical sigmoid: a class is a path down a tree, with a classifier at each fork."""

from __future__ import annotations

from oarlock._core.operations import operation
from oarlock._ops.activations import log_sigmoid
from oarlock._ops.arithmetic import checked
from oarlock._ops.gathering import select
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.labels import class_indices
from oarlock._ops.promotion import float_only, require_same_dtype
from oarlock._ops.shapes import conformed
from oarlock.dialects.dtypes import DType


def _balanced_paths(label: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    """The forks above each label in a heap, -1 past the root, and the turns taken there."""
    leaves = class_indices(label, classes) + classes
    below = prim.concat(*(leaves // 2**k for k in range((classes - 1).bit_length())), axis=1)
    return below // 2 - 1, below % 2


@operation()
@float_only
def hsigmoid_loss(
    input: Tensor,
    label: Tensor,
    num_classes: int,
    weight: Tensor,
    bias: Tensor | None = None,
    path_table: Tensor | None = None,
    path_code: Tensor | None = None,
    is_sparse: bool = False,
) -> Tensor:
    """For each row, the sum of the binary cross entropies along its label's path.

    A tree of your own gives each row's forks in `path_table`, padded with -1, and its turns in
    `path_code`. As in Paddle, each step by which a path is short adds log 2. `is_sparse` is a
    hint: the gradient is dense.
    """
    require_same_dtype(input, weight)
    if input.ndim != 2 or weight.ndim != 2:
        raise ValueError("the input and the weight must be matrices")
    (rows, width), count = input.shape, weight.shape[0]
    if path_table is None and path_code is None:
        if num_classes < 2:
            raise ValueError(f"num_classes must be at least 2, but is {num_classes}")
        label = conformed(label.reshape([label.numel, 1]), [rows, 1], "needs a label for each row")
        forks, turns = _balanced_paths(label, num_classes)
    elif path_table is None or path_code is None or path_table.ndim != 2:
        raise ValueError("path_table and path_code must both be matrices")
    else:
        shape, complaint = [rows, path_table.shape[1]], "needs a path and a code for each row"
        forks, turns = (
            conformed(x, shape, complaint).cast(DType.INT64) for x in (path_table, path_code)
        )
    message = "node {value} is out of range for a weight of {limit} rows"
    places = checked(forks.maximum(0), forks < count, IndexError, message, count)
    weight = conformed(weight, [count, width], "the weight must be as wide as the input")
    logits = (select(weight, places, 0) * input.reshape([rows, 1, width])).sum([2])
    logits = logits.reshape(forks.shape)
    if bias is not None:
        bias = conformed(bias.reshape([bias.numel]), [count], "needs a bias for each node")
        logits += select(bias.cast(input.dtype), places, 0)
    logits = prim.where(forks < 0, 0, logits)
    return -log_sigmoid(prim.where(turns.eq(0), -logits, logits)).sum([1])

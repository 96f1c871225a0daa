"""What the losses share: class labels, and the reduction at the end."""

from __future__ import annotations

from typing import Any

from oarlock._core.operations import operation
from oarlock._ops.arithmetic import checked
from oarlock._ops.gathering import positions
from oarlock._ops.kinds import DTypeLike, Sizes, Tensor, prim
from oarlock._ops.promotion import float_only
from oarlock._ops.shapes import conformed, new_shape
from oarlock.dialects import guards
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Dim

REDUCTIONS = ("mean", "sum", "none")


def total(x: Tensor) -> Tensor:
    return x.sum(range(x.ndim)).reshape(())


def reduced(losses: Tensor, reduction: str) -> Tensor:
    if reduction not in REDUCTIONS:
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', but is {reduction!r}")
    if reduction == "none":
        return losses
    return total(losses) / losses.numel if reduction == "mean" else total(losses)


def alike(x: Tensor, model: Tensor, name: str = "label") -> Tensor:
    """`x`, which must have the model's shape, in the model's dtype."""
    return conformed(x, model.shape, f"the {name} must have the input's shape").cast(model.dtype)


def class_indices(
    label: Tensor, count: Dim, ignored: int | None = None, kind: type[Exception] = IndexError
) -> Tensor:
    """Checked int64 labels. Whole numbers in a float type count too."""
    whole = label.cast(DType.INT64)
    if label.dtype.is_float:
        message = "a class label must be a whole number"
        whole = checked(whole, whole.cast(label.dtype).eq(label), ValueError, message)
    valid = (whole >= 0) & (whole < count)
    valid = valid if ignored is None else valid | whole.eq(ignored)
    message = "label {value} is out of range for {limit} classes"
    return checked(whole, valid, kind, message, count)


def along(vector: Tensor, x: Tensor, axis: int, name: str = "weight") -> Tensor:
    """A value for each class, laid along that axis of `x`."""
    count = x.shape[axis]
    vector = conformed(vector.reshape([vector.numel]), [count], f"needs a {name} for each class")
    return vector.cast(x.dtype).reshape(prim.replaced((1,) * x.ndim, axis, count))


@operation()
@float_only
def label_smooth(label: Tensor, prior_dist: Tensor | None = None, epsilon: float = 0.1) -> Tensor:
    """Mixes in that much of the prior, or of a uniform distribution over the last axis."""
    if not 0 <= epsilon <= 1:
        raise ValueError(f"epsilon must be between 0 and 1, but is {epsilon}")
    if not label.ndim:
        raise ValueError("the label needs an axis of classes")
    if prior_dist is None:
        return label * (1 - epsilon) + epsilon / label.like(label.shape[-1])
    prior = prim.stop_gradient(along(prior_dist, label, label.ndim - 1, "prior"))
    return label * (1 - epsilon) + prior * epsilon


def _given_or_greatest(size: Any, x: Tensor) -> Dim:
    """A size of -1 or None stands for the greatest element of `x`."""
    if size is None or (isinstance(size, int) and size == -1):
        return prim.size_from(
            x.cast(DType.INT64).reduce("max", range(x.ndim)).maximum(0).reshape(())
        )
    return new_shape([size])[0]


@operation(aliases={"tensor": "x"})
def one_hot(x: Tensor, num_classes: Sizes = -1) -> Tensor:
    """Along a new last axis, float32 zeros with a one at each label."""
    if x.dtype.kind not in "iu":
        raise TypeError(f"the labels must be integers, but are {x.dtype.label}")
    count = _given_or_greatest(num_classes, x.cast(DType.INT64) + 1)
    label = class_indices(x, count, kind=ValueError).reshape([*x.shape, 1])
    return prim.iota((*x.shape, count), x.ndim).eq(label).cast(DType.FLOAT32)


@operation()
def sequence_mask(x: Tensor, maxlen: Sizes = None, dtype: DTypeLike = DType.INT64) -> Tensor:
    """Along a new last axis, as many ones as each length says, and then zeros up to `maxlen`."""
    is_negative = isinstance(maxlen, int) and maxlen < 0
    shape = (*x.shape, _given_or_greatest(None if is_negative else maxlen, x))
    lengths = x.reshape([*x.shape, 1]).cast(
        x.dtype.computed_as if x.dtype.is_float else DType.INT64
    )
    return (prim.iota(shape, x.ndim).cast(lengths.dtype) < lengths).cast(dtype)


@operation()
def shard_index(
    input: Tensor, index_num: int, nshards: int, shard_id: int, ignore_value: int = -1
) -> Tensor:
    """Each index counted from the start of one shard, or `ignore_value` if it lies in another."""
    complaint = "takes at least two axes, of which the last has size 1"
    if input.ndim < 2:
        raise ValueError(complaint)
    guards.require_equal(input.shape[-1], 1, complaint)
    if index_num < 1 or not 0 <= shard_id < nshards:
        raise ValueError(f"{index_num} indices in {nshards} shards have no shard {shard_id}")
    size = -(-index_num // nshards)
    local = positions(input, index_num, ValueError, negative=False) - shard_id * size
    return prim.where((local >= 0) & (local < size), local, ignore_value).cast(input.dtype)

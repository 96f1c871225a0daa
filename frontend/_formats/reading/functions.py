"""Functions for those ops of saved models that Oarlock's API has no function for."""

from __future__ import annotations

from typing import Any

from oarlock._core.operations import operation
from oarlock._ops import indexing, resizing
from oarlock._ops.arithmetic import checked
from oarlock._ops.kinds import Sizes, Tensor, prim
from oarlock._ops.promotion import promoted
from oarlock._ops.shapes import axes_of, broadcastable, conformed, dropped, holds, integers
from oarlock._ops.sliding import channels_first, in_format
from oarlock.dialects.dtypes import DType


@operation()
def _saved_check(x: Tensor, failures: Tensor, error: str, message: str) -> Tensor:
    """What `Emitter.checked` wrote."""
    kind = IndexError if error == "IndexError" else ValueError
    text = message.replace("{", "{{").replace("}", "}}")
    return checked(x.cast(DType.INT64), failures.eq(0), kind, text).cast(x.dtype)


@operation()
def _saved_shift(x: Tensor, y: Tensor, left: bool) -> Tensor:
    x, y = promoted(x, y)
    return x << y if left else x >> y


@operation()
def _saved_set_value(
    x: Tensor,
    value: Tensor,
    axes: Any,
    starts: Any,
    ends: Any,
    steps: Any,
    dropped: Any,
    added: Any,
) -> Tensor:
    """`x[...] = value`, with an integer for the `dropped` axes, and None at the `added` places."""
    index, strides = list[Any]([(None, None)] * x.ndim), list[Any]([1] * x.ndim)
    bounds = (integers(items, "each bound") for items in (starts, ends, steps))
    for axis, start, end, step in zip(axes, *bounds, strict=True):
        index[axis], strides[axis] = start if axis in dropped else (start, end), step
    strides = [step for step, item in zip(strides, index, strict=True) if isinstance(item, tuple)]
    for place in added:
        index.insert(place, None)
    return indexing._setitem(x, index, strides, value)


@operation()
def _saved_decrease(x: Tensor, axes: Any) -> Tensor:
    """Drops axes that must have one element."""
    picked = axes_of(axes, x.ndim)
    shape = [1 if axis in picked else size for axis, size in enumerate(x.shape)]
    return dropped(conformed(x, shape, f"the axes {picked} must have size 1"), picked, False)


@operation()
def _saved_nearest_corners(
    x: Tensor,
    data_format: str,
    size: Sizes | None = None,
    scale_factor: Any | None = None,
    recompute_scale_factor: bool = False,
) -> Tensor:
    """The nearest elements with the corners aligned, which was the default before Paddle 2."""
    y = channels_first(x, data_format, x.ndim - 2)
    axes = resizing._axes(y, size, scale_factor, True, recompute_scale_factor)
    for k, axis in enumerate(axes, 2):
        picked = resizing._picked(y, k, axis.sources(DType.FLOAT32, False) + 0.5)
        y = picked.reshape(prim.replaced(y.shape, k, axis.count))
    return in_format(y, data_format)


@operation()
def _saved_quantize(x: Tensor, scale: Tensor, limit: int, even: bool) -> Tensor:
    """`x` in steps of `scale / limit`. Halves go to the `even` step, or else away from zero."""
    x, scale = broadcastable(x, scale)
    inverse = 1 / prim.where(scale <= 1e-30, scale + 1e-6, scale)
    if even:
        return prim.round(limit * inverse * x).minimum(limit).maximum(-limit - 1)
    steps = limit * inverse * x.minimum(scale).maximum(-scale)
    return prim.sign(steps) * prim.floor(abs(steps) + 0.5)


@operation()
def _saved_mark_empty(x: Tensor) -> Tensor:
    """A matrix as it is, or `[[-1]]` if it has no rows."""
    (y,) = prim.cond(holds(x.shape[0] - 1), lambda: [x], lambda: [prim.full([1, 1], -1, x.dtype)])
    return y

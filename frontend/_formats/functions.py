"""Functions for those ops of saved models that Oarlock's API has no function for."""

from __future__ import annotations

from typing import Any

from oarlock._core.operations import operation
from oarlock._ops import indexing
from oarlock._ops.arithmetic import checked
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.promotion import promoted
from oarlock._ops.shapes import axes_of, conformed, dropped, holds, integers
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
    """Drops the axes at which a slice picked one element."""
    picked = axes_of(axes, x.ndim)
    shape = [1 if axis in picked else size for axis, size in enumerate(x.shape)]
    return dropped(conformed(x, shape, "an index is out of range"), picked, False)


@operation()
def _saved_mark_empty(x: Tensor) -> Tensor:
    """A matrix as it is, or `[[-1]]` if it has no rows."""
    return prim.cond(holds(x.shape[0] - 1), lambda: [x], lambda: [prim.full([1, 1], -1, x.dtype)])[
        0
    ]

"""Functions for those ops of saved models that Oarlock's API has no function for."""

from __future__ import annotations

from typing import Any

from oarlock._core.operations import operation
from oarlock._ops.arithmetic import checked
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.promotion import promoted
from oarlock._ops.shapes import axes_of, axis_of, conformed, dropped, stretched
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
def _saved_scatter_add(x: Tensor, index: Tensor, values: Tensor, axis: int) -> Tensor:
    k = axis_of(axis, x.ndim)
    size = x.shape[k]
    shape = prim.replaced(x.shape, k, index.shape[k])
    index = conformed(index.cast(DType.INT64), shape, "the index must span the other axes")
    message = "index {value} is out of range for an axis of size {limit}"
    index = checked(index, (index >= -size) & (index < size), IndexError, message, size)
    index = prim.where(index < 0, index + size, index)
    values = stretched(values.cast(x.dtype.computed_as), shape).reshape(shape)
    return x + prim.scatter_add(values, index, axis=k, size=size).cast(x.dtype)


@operation()
def _saved_decrease(x: Tensor, axes: Any) -> Tensor:
    """Drops the axes at which a slice picked one element."""
    picked = axes_of(axes, x.ndim)
    shape = [1 if axis in picked else size for axis, size in enumerate(x.shape)]
    return dropped(conformed(x, shape, "an index is out of range"), picked, False)

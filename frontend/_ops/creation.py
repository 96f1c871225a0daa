"""Functions that make tensors."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oarlock._core.dtypes import as_dtype, own_array
from oarlock._core.operations import operation
from oarlock._core.places import as_place
from oarlock._core.state import process
from oarlock._core.tensor_base import TensorBase
from oarlock._eager import tensor as eager
from oarlock._ops.joining import stack
from oarlock._ops.kinds import DTypeLike, FloatByDefault, Scalar, Sizes, Tensor, prim
from oarlock._ops.promotion import as_tensor
from oarlock._ops.shapes import conformed, integer, new_shape
from oarlock._ops.unary import cast
from oarlock._static.program import constant
from oarlock.dialects import guards, sizes
from oarlock.dialects.dtypes import DType

__all__ = [
    "to_tensor", "assign", "clone", "full", "zeros", "ones", "empty", "full_like", "zeros_like",
    "ones_like", "empty_like", "arange", "linspace", "eye",
]  # fmt: skip


def from_array(array: np.ndarray) -> Any:
    """A tensor of the current mode, which takes the array for its own."""
    return eager.Tensor._over(eager.Storage(array)) if process.dynamic else constant(array)


def _holds_tensors(data: Any) -> bool:
    while isinstance(data, list | tuple) and data:
        data = data[0]
    return isinstance(data, TensorBase)


def to_tensor(data: Any, dtype: Any = None, place: Any = None, stop_gradient: bool = True) -> Any:
    """A tensor with a copy of `data`: a number, nested lists, an array or a tensor."""
    as_place(place, "to_tensor")
    if isinstance(data, eager.Tensor) or not _holds_tensors(data):
        result = from_array(own_array(data, dtype, "to_tensor"))
    else:
        result = (
            clone(data) if isinstance(data, TensorBase) else stack([to_tensor(x) for x in data])
        )
        result = result if dtype is None else cast(result, dtype)
        result = result.detach() if process.dynamic else result
    result.stop_gradient = stop_gradient
    return result


@operation()
def clone(x: Tensor) -> Tensor:
    """A copy, through which the gradient passes."""
    return x


def assign(x: Any, output: Any = None) -> Any:
    """A copy of a tensor, an array or numbers. With `output`, that tensor becomes the copy."""
    return clone(x if isinstance(x, TensorBase) else to_tensor(x), out=output)


def _filled(shape: Any, value: Any, dtype: DType) -> Tensor:
    element = as_tensor(value, dtype)
    element = conformed(element, (1,) * element.ndim, "the fill value must have one element")
    return prim.stop_gradient(element.reshape(()).broadcast(shape))


@operation(aliases={"size": "shape"}, creates=True)
def _full(shape: Sizes, fill_value: Scalar, dtype: FloatByDefault) -> Tensor:
    return _filled(new_shape(shape), fill_value, dtype)


def _number(value: Any) -> Any:
    """Paddle takes a fill value as text too, such as "inf"."""
    if isinstance(value, np.ndarray) and value.size == 1:
        return value.item()
    return float(value) if isinstance(value, str) else value


def _constant(result: Any, options: dict[str, Any]) -> Any:
    """What is made like a tensor does not depend on it."""
    result = result.detach() if process.dynamic and options.get("out") is None else result
    result.stop_gradient = not options.get("requires_grad")
    return result


def full(
    shape: Any = None, fill_value: Any = None, dtype: Any = None, name: Any = None, **options: Any
) -> Any:
    """A tensor with one value everywhere."""
    if dtype is None and isinstance(fill_value, bool):
        dtype = DType.BOOL
    if shape is not None or "size" not in options:
        options["shape"] = shape
    return _constant(_full(fill_value=_number(fill_value), dtype=dtype, **options), options)


def shape_first(args: tuple[Any, ...], options: dict[str, Any]) -> dict[str, Any]:
    """Keywords for `f(shape, dtype, name)`, which may also be called as `f(2, 3)`."""
    if args and all(isinstance(size, int) for size in args):
        args = (args,)
    return dict(**dict(zip(("shape", "dtype", "name"), args, strict=False)), **options)


def zeros(*args: Any, **options: Any) -> Any:
    """`zeros(shape, dtype=None)`: a tensor of zeros."""
    return full(fill_value=0, **shape_first(args, options))


def ones(*args: Any, **options: Any) -> Any:
    """`ones(shape, dtype=None)`: a tensor of ones."""
    return full(fill_value=1, **shape_first(args, options))


def empty(*args: Any, **options: Any) -> Any:
    """`empty(shape, dtype=None)`: a tensor whose elements are not to be relied on."""
    return zeros(*args, **options)


@operation(creates=True)
def _full_like(x: Tensor, fill_value: Scalar, dtype: DTypeLike | None = None) -> Tensor:
    return _filled(x.shape, fill_value, dtype or x.dtype)


def full_like(
    x: Any = None, fill_value: Any = None, dtype: Any = None, name: Any = None, **options: Any
) -> Any:
    """A tensor of the shape of `x`, with one value everywhere."""
    if x is not None or "input" not in options:
        options["x"] = x
    return _constant(_full_like(fill_value=_number(fill_value), dtype=dtype, **options), options)


def zeros_like(x: Any = None, dtype: Any = None, name: Any = None, **options: Any) -> Any:
    """Zeros in the shape of `x`."""
    return full_like(x, 0, dtype, **options)


def ones_like(x: Any = None, dtype: Any = None, name: Any = None, **options: Any) -> Any:
    """Ones in the shape of `x`."""
    return full_like(x, 1, dtype, **options)


empty_like = zeros_like


@operation(creates=True)
def _progression(start: Scalar, step: Scalar, count: Sizes, dtype: DTypeLike) -> Tensor:
    wide = DType.FLOAT64 if dtype.is_float else DType.INT64
    positions = prim.iota(new_shape(count), 0).cast(wide)
    return (as_tensor(start, wide) + positions * as_tensor(step, wide)).cast(dtype)


@operation(creates=True)
def _arange(start: Any, end: Any, step: Any, dtype: DTypeLike) -> Tensor:
    first, last, stride = (integer(x, "a bound that is a Variable") for x in (start, end, step))
    guards.require_at_least(stride * stride, 1, "the step cannot be 0")
    count = sizes.maximum(-((first - last) // stride), 0)
    return (prim.iota([count], 0) * stride + first).cast(dtype)


def arange(
    start: Any = 0,
    end: Any = None,
    step: Any = 1,
    dtype: Any = None,
    name: Any = None,
    **options: Any,
) -> Any:
    """The numbers from `start` by `step`, up to but not including `end`."""
    bounds = (0, start, step) if end is None else (start, end, step)
    bounds = tuple(x.item() if isinstance(x, eager.Tensor | np.generic) else x for x in bounds)
    whole = not any(isinstance(x, float) for x in bounds)
    dtype = as_dtype(dtype or (DType.INT64 if whole else process.default_dtype), "arange")
    if any(isinstance(x, TensorBase) for x in bounds) or bounds[2] == 0:
        return _arange(
            *(int(x) if isinstance(x, float) and x.is_integer() else x for x in bounds),
            dtype,
            **options,
        )
    start, end, step = bounds
    count = len(range(start, end, step)) if whole else max(math.ceil((end - start) / step), 0)
    return _progression(start, step, [count], dtype, **options)


@operation(aliases={"end": "stop", "steps": "num"}, creates=True)
def linspace(start: Scalar, stop: Scalar, num: Sizes, dtype: FloatByDefault = None) -> Tensor:
    """`num` evenly spaced numbers, with both ends included."""
    (count,) = new_shape([integer(num, "num")])
    first, last = (_filled((), x, DType.FLOAT64) for x in (start, stop))
    position = prim.iota([count], 0)
    step, ahead = (last - first) / sizes.maximum(count - 1, 1), position.cast(DType.FLOAT64)
    # Each half is measured from its own end, so that both ends are exact.
    from_last = last - step * ((count - 1) - ahead)
    return prim.where(position * 2 < count, first + step * ahead, from_last).cast(dtype)


@operation(aliases={"n": "num_rows", "m": "num_columns"}, creates=True)
def eye(num_rows: Sizes, num_columns: Sizes | None = None, dtype: FloatByDefault = None) -> Tensor:
    """Ones on the diagonal and zeros elsewhere."""
    columns = num_rows if num_columns is None else num_columns
    shape = new_shape([integer(num_rows, "num_rows"), integer(columns, "num_columns")])
    return prim.iota(shape, 0).eq(prim.iota(shape, 1)).cast(dtype)

"""Functions that make tensors."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock._core.aliases import aliased
from oarlock._core.dtypes import as_dtype, own_array
from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._core.places import as_gpu
from oarlock._core.state import process, thread
from oarlock._core.tensor_base import TensorBase
from oarlock._eager import tensor as eager
from oarlock._eager.storage import Storage
from oarlock._ops.arithmetic import checked
from oarlock._ops.joining import stack
from oarlock._ops.kinds import (
    DTypeLike,
    FloatByDefault,
    Scalar,
    Sizes,
    Tensor,
    Tensors,
    known_values,
    prim,
)
from oarlock._ops.promotion import as_tensor, kind_of
from oarlock._ops.shapes import conformed, integer, new_shape, truncated
from oarlock._ops.unary import cast
from oarlock._static.program import constant
from oarlock.dialects import guards, sizes
from oarlock.dialects.dtypes import DType
from oarlock.runtime.gpu.arrays import moved

__all__ = [
    "to_tensor", "assign", "clone", "full", "zeros", "ones", "empty", "full_like", "zeros_like",
    "ones_like", "empty_like", "arange", "linspace", "eye", "meshgrid",
]  # fmt: skip


def from_array(array: np.ndarray, place: Any = None) -> Any:
    """A tensor of the current mode, which takes the array for its own."""
    gpu = as_gpu(place, "to_tensor")
    if not process.dynamic:
        return constant(array)
    storage = Storage(moved(array, gpu))
    if thread.capture is not None:
        storage.scope = thread.capture.scope
    return eager.Tensor._over(storage)


def _holds_tensors(data: Any) -> bool:
    while isinstance(data, list | tuple) and data:
        data = data[0]
    return isinstance(data, TensorBase)


def to_tensor(data: Any, dtype: Any = None, place: Any = None, stop_gradient: bool = True) -> Any:
    """A tensor with a copy of `data`: a number, nested lists, an array or a tensor."""
    is_eager = isinstance(data, eager.Tensor)
    is_away = is_eager and process.dynamic and bool(data._gpu or thread.capture)
    if not is_away and (is_eager or not _holds_tensors(data)):
        # uint16 is bfloat16's bits, unless another dtype is asked for, as for a 16-bit image.
        is_uint16 = isinstance(data, np.ndarray | np.generic) and data.dtype.char == "H"
        if is_uint16 and dtype is not None and as_dtype(dtype, "to_tensor") is not DType.BFLOAT16:
            data = data.astype(np.int32)
        result = from_array(own_array(data, dtype, "to_tensor", pooled=True), place)
    else:
        result = (
            clone(data) if isinstance(data, TensorBase) else stack([to_tensor(x) for x in data])
        )
        result = result if dtype is None else cast(result, dtype)
        result = result.detach()._moved(as_gpu(place, "to_tensor")) if process.dynamic else result
    result.stop_gradient = stop_gradient
    return result


@operation()
def clone(x: Tensor) -> Tensor:
    """A copy, through which the gradient passes."""
    return x


def assign(x: Any, output: Any = None) -> Any:
    """A copy of a tensor, an array or numbers. With `output`, that tensor becomes the copy."""
    if not isinstance(x, TensorBase):
        # As in Paddle, a number becomes a vector, and Python's floats are float64.
        x = to_tensor(x if _holds_tensors(x) else np.array([x] if np.isscalar(x) else x))
    return clone(x, out=output)


def _filled(shape: Any, value: Any, dtype: DType) -> Tensor:
    element = as_tensor(value, dtype)
    element = conformed(element, (1,) * element.ndim, "the fill value must have one element")
    return prim.stop_gradient(element.reshape(()).broadcast(shape))


def _read_fill_value(given: dict[str, Any]) -> None:
    """Paddle takes it as text too, such as "inf", and as an array of one element."""
    value = given["fill_value"]
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    try:
        given["fill_value"] = float(value) if isinstance(value, str) else value
    except ValueError:
        raise error(ValueError, "full", f"the fill value {value!r} is not a number") from None
    if "shape" in given and given["dtype"] is None and isinstance(value, bool):
        given["dtype"] = DType.BOOL
    if "shape" in given and given["dtype"] is None and isinstance(value, complex):
        given["dtype"] = DType.COMPLEX128


@operation(aliases={"size": "shape"}, creates=True, prepare=_read_fill_value)
def full(shape: Sizes, fill_value: Scalar, dtype: FloatByDefault = None) -> Tensor:
    """A tensor with one value everywhere."""
    return _filled(new_shape(shape), fill_value, dtype)


def is_integer(x: Any) -> bool:
    return isinstance(x, int | np.integer) or getattr(x, "_is_number", False)


def takes_sizes(function: Callable[..., Any]) -> Callable[..., Any]:
    """Lets the leading `shape` be called `size`, or come as separate integers: `zeros(2, 3)`."""

    @functools.wraps(function)
    def gathering(*args: Any, **keywords: Any) -> Any:
        separate = args and all(map(is_integer, args))
        return function(*([args] if separate else args), **keywords)

    return aliased(size="shape")(gathering)


@takes_sizes
def zeros(shape: Any, dtype: Any = None, name: str | None = None, **options: Any) -> Any:
    """A tensor of zeros."""
    return full(shape, 0, dtype, name, **options)


@takes_sizes
def ones(shape: Any, dtype: Any = None, name: str | None = None, **options: Any) -> Any:
    """A tensor of ones."""
    return full(shape, 1, dtype, name, **options)


@operation(creates=True, prepare=_read_fill_value)
def full_like(x: Tensor, fill_value: Scalar, dtype: DTypeLike | None = None) -> Tensor:
    """A tensor of the shape of `x`, with one value everywhere."""
    return _filled(x.shape, fill_value, dtype or x.dtype)


@aliased()
def zeros_like(x: Any, dtype: Any = None, name: str | None = None, **options: Any) -> Any:
    """Zeros in the shape of `x`."""
    return full_like(x, 0, dtype, name, **options)


@aliased()
def ones_like(x: Any, dtype: Any = None, name: str | None = None, **options: Any) -> Any:
    """Ones in the shape of `x`."""
    return full_like(x, 1, dtype, name, **options)


def fill_constant(
    shape: Any,
    dtype: Any,
    value: Any,
    force_cpu: bool = False,
    out: Any = None,
    place: Any = None,
    name: str | None = None,
) -> Any:
    """`full`, with its arguments in an older order."""
    return full(shape, value, dtype, name, out=out, device="cpu" if force_cpu else place)


empty, empty_like = zeros, zeros_like


@operation(creates=True)
def _progression(start: Scalar, step: Scalar, count: Sizes, dtype: DTypeLike) -> Tensor:
    wide = DType.FLOAT64 if dtype.is_float else DType.INT64
    positions = prim.iota(new_shape(count), 0).cast(wide)
    return (as_tensor(start, wide) + positions * as_tensor(step, wide)).cast(dtype)


def _float_range(start: Tensor, end: Tensor, step: Tensor) -> Tensor:
    count = -prim.floor((start - end) / step)
    message = "takes finite numbers, and a step that is not 0"
    count = checked(count.maximum(0).cast(DType.INT64), abs(count) < 2.0**62, ValueError, message)
    return start + prim.iota([prim.size_from(count)], 0).cast(DType.FLOAT64) * step


@operation(creates=True)
def _arange(start: Any, end: Any, step: Any, dtype: DTypeLike) -> Tensor:
    if any(kind_of(x) == "f" for x in (start, end, step)):
        bounds = (_filled((), x, DType.FLOAT64) for x in (start, end, step))
        return _float_range(*bounds).cast(dtype)
    first, last, stride = (integer(x, "each bound") for x in (start, end, step))
    guards.require_at_least(stride * stride, 1, "the step cannot be 0")
    if sizes.symbols(first, last, stride):
        known_values.may_guess()  # a fed bound may be negative, which no symbol is
    count = sizes.maximum(-((first - last) // stride), 0)
    return (prim.iota([count], 0) * stride + first).cast(dtype)


def arange(
    start: Any = 0, end: Any = None, step: Any = 1, dtype: Any = None, **options: Any
) -> Any:
    """The numbers from `start` by `step`, up to but not including `end`."""
    given: Any = (0, start, step) if end is None else (start, end, step)
    bounds: list[Any] = [
        x.item() if isinstance(x, np.generic) or eager.is_at_hand(x) else x for x in given
    ]
    if not all(isinstance(x, int | float | TensorBase) for x in bounds):
        raise error(TypeError, "arange", f"takes numbers or Tensors, but got {bounds}")
    floats = [x for x in bounds if isinstance(x, float)]
    if not all(map(math.isfinite, floats)):
        raise error(ValueError, "arange", f"takes finite numbers, but got {bounds}")
    is_real = floats or any(isinstance(x, TensorBase) and x.dtype.is_float for x in bounds)
    dtype = as_dtype(dtype or (process.default_dtype if is_real else DType.INT64), "arange")
    if not dtype.is_float or all(x.is_integer() for x in floats):
        bounds, floats = [int(x) if isinstance(x, float) else x for x in bounds], []
    start, end, step = bounds
    if any(isinstance(x, TensorBase) for x in bounds):
        return _arange(start, end, step, dtype, **options)
    if step == 0:
        raise error(ValueError, "arange", f"the step cannot be 0 in {dtype.label}")
    count = math.ceil((end - start) / step) if floats else -((start - end) // step)
    return _progression(start, step, [max(count, 0)], dtype, **options)


def as_term(value: Any, dtype: DType) -> Tensor:
    """Of a progression in `dtype`, as float64. As in Paddle, integers come of whole terms."""
    wide = DType.FLOAT64 if dtype.is_inexact else DType.INT64
    return _filled((), value, wide).cast(DType.FLOAT64)


@operation(aliases={"end": "stop", "steps": "num"}, creates=True)
def linspace(start: Scalar, stop: Scalar, num: Sizes, dtype: FloatByDefault = None) -> Tensor:
    """`num` evenly spaced numbers, with both ends included."""
    (count,) = new_shape([integer(truncated(num), "num")])
    first, last = (as_term(x, dtype) for x in (start, stop))
    position = prim.iota([count], 0)
    step, ahead = (last - first) / sizes.maximum(count - 1, 1), position.cast(DType.FLOAT64)
    # Each half is measured from its own end, so that both ends are exact.
    from_last = last - step * ((count - 1) - ahead)
    return prim.where(position * 2 < count, first + step * ahead, from_last).cast(dtype)


@operation(aliases={"n": "num_rows", "m": "num_columns"}, creates=True)
def eye(num_rows: Sizes, num_columns: Sizes | None = None, dtype: FloatByDefault = None) -> Tensor:
    """Ones on the diagonal and zeros elsewhere."""
    rows, columns = truncated([num_rows, num_rows if num_columns is None else num_columns])
    shape = new_shape([integer(rows, "num_rows"), integer(columns, "num_columns")])
    return prim.iota(shape, 0).eq(prim.iota(shape, 1)).cast(dtype)


@operation(returns=list)
def _meshgrid(inputs: Tensors, indexing: str = "ij") -> list[Tensor]:
    if indexing not in ("ij", "xy") or any(x.ndim > 1 for x in inputs):
        raise ValueError("takes vectors, and 'ij' or 'xy' as the indexing")
    order = list(range(len(inputs)))
    order[:2] = order[:2][::-1] if indexing == "xy" else order[:2]
    shape = [inputs[k].numel for k in order]
    return [
        x.reshape(prim.replaced((1,) * len(shape), axis, x.numel)).broadcast(shape)
        for x, axis in zip(inputs, order, strict=True)
    ]


def meshgrid(*args: Any, indexing: str | None = None, name: str | None = None) -> Any:
    """Repeats each vector over the grid that they span. They may come in one list."""
    listed = len(args) == 1 and isinstance(args[0], list | tuple)
    return _meshgrid(args[0] if listed else args, indexing or "ij", name)

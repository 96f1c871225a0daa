"""The ways in which users name a dtype, and hand over data."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock._core.lines import error
from oarlock._core.state import process
from oarlock.dialects.dtypes import BY_LABEL, BY_STORAGE, DType, decode, encode
from oarlock.runtime import buffers

# Names that Paddle has beside the labels, as in `paddle.long` and `x.long()`.
NICKNAMES = {
    "half": DType.FLOAT16, "float": DType.FLOAT32, "double": DType.FLOAT64, "short": DType.INT16,
    "int": DType.INT32, "long": DType.INT64, "cfloat": DType.COMPLEX64, "cdouble": DType.COMPLEX128,
}  # fmt: skip


def as_dtype(dtype: Any, callee: str) -> DType:
    if isinstance(dtype, DType):
        return dtype
    if isinstance(dtype, str) and dtype in BY_LABEL:
        return BY_LABEL[dtype]
    try:
        storage = None if dtype is None else np.dtype(dtype).newbyteorder("=")
    except TypeError:
        storage = None
    if storage is None or storage not in BY_STORAGE:
        known = ", ".join(BY_LABEL)
        raise error(TypeError, callee, f"the dtype {dtype!r} is not supported; use one of {known}")
    return BY_STORAGE[storage]


def get_default_dtype() -> str:
    return process.default_dtype.label


def set_default_dtype(d: Any) -> None:
    """Sets the dtype of Python floats, new parameters and tensors made without one."""
    dtype = as_dtype(d, "set_default_dtype")
    if not dtype.is_float:
        raise error(TypeError, "set_default_dtype", f"expected a float type, but got {dtype.label}")
    process.default_dtype = dtype


def own_array(data: Any, dtype: Any, callee: str, pooled: bool = False) -> np.ndarray:
    """A dense copy of a user's numbers, in storage form. Python floats get the default dtype.

    If it is `pooled` and large, it lies in memory like a result's: aligned, and used again.
    """
    try:
        array = np.asarray(data)
    except ValueError as problem:
        raise error(ValueError, callee, f"cannot make a tensor of this data: {problem}") from None
    if array.dtype.kind not in "biufc":
        text = f"{type(data).__name__} data of type {array.dtype} is not supported"
        raise error(TypeError, callee, text)
    if dtype is not None:
        wanted = as_dtype(dtype, callee)
    elif array.dtype == np.float64 and not hasattr(data, "dtype"):
        wanted = process.default_dtype
    elif array.dtype == np.complex128 and not hasattr(data, "dtype"):
        wanted = process.default_dtype.complex_type
    elif (storage := array.dtype.newbyteorder("=")) in BY_STORAGE:
        wanted = BY_STORAGE[storage]
    else:
        raise error(ValueError, callee, f"arrays of type {array.dtype} are not supported")
    if array.dtype.newbyteorder("=") != wanted.storage:
        array = encode(decode(array.astype(array.dtype.newbyteorder("="))), wanted)
    if not pooled or array.nbytes < buffers.LEAST_POOLED:
        return array.astype(wanted.storage, order="C")
    own = buffers.empty(array.shape, wanted.storage)
    own[...] = array
    return own


def is_floating_point(x: Any) -> bool:
    return x.dtype.is_float


def is_complex(x: Any) -> bool:
    return x.dtype.is_complex


def is_integer(x: Any) -> bool:
    return x.dtype.kind in "iu"

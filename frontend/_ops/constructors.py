"""Paddle's other ways to say `to_tensor`."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock._core.dtypes import as_dtype
from oarlock._core.lines import error
from oarlock._core.places import as_gpu
from oarlock._core.state import process
from oarlock._eager.exchange import from_numpy
from oarlock._eager.tensor import Tensor
from oarlock._ops.creation import to_tensor, zeros


def as_tensor(
    data: Any,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Any:
    """A tensor with a copy of `data`. `pin_memory` is a hint."""
    return to_tensor(data, dtype, device, not requires_grad)


def asarray(
    obj: Any,
    *,
    dtype: Any = None,
    device: Any = None,
    copy: bool | None = None,
    requires_grad: bool = False,
) -> Any:
    """A copy, unless `copy=False` asks for a tensor over the memory of an array or a tensor."""
    if copy is not False or not process.dynamic:
        return as_tensor(obj, dtype, device, requires_grad)
    if not isinstance(obj, Tensor | np.ndarray):
        raise error(
            ValueError, "asarray", f"a {type(obj).__name__} needs a copy, but copy is False"
        )
    x = obj.detach() if isinstance(obj, Tensor) else from_numpy(obj)
    is_cast = dtype is not None and as_dtype(dtype, "asarray") is not x.dtype
    if is_cast or (device is not None and as_gpu(device, "asarray") is not x._gpu):
        raise error(
            ValueError, "asarray", "another dtype or device needs a copy, but copy is False"
        )
    return x.requires_grad_(requires_grad)


def _typed(name: str, dtype: str) -> type:
    def new(cls: type, *args: Any, device: Any = None) -> Any:
        if all(type(size) is int for size in args):
            return zeros(args or [0], dtype, device=device)
        if len(args) != 1:
            raise error(TypeError, name, "takes data, or sizes")
        return to_tensor(args[0], dtype, device)

    text = f"A {dtype} tensor of the given data, or of zeros with the given sizes."
    return type(name, (), {"__new__": new, "__doc__": text})


TYPED = {
    f"{kind}Tensor": _typed(f"{kind}Tensor", dtype)
    for kind, dtype in {
        "Bool": "bool", "Byte": "uint8", "Char": "int8", "Short": "int16", "Int": "int32",
        "Long": "int64", "Half": "float16", "BFloat16": "bfloat16", "Float": "float32",
        "Double": "float64",
    }.items()
}  # fmt: skip

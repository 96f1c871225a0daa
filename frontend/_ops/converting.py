"""Methods that change a dtype, a device or a shape, without a copy if they can, or pass them on."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from oarlock._core.dtypes import as_dtype
from oarlock._core.lines import error
from oarlock._core.places import Place, as_gpu
from oarlock._core.state import process, thread
from oarlock._core.tensor_base import TensorBase
from oarlock._eager.tape import Passage
from oarlock._eager.tensor import Tensor
from oarlock._ops.bits import _reinterpreted
from oarlock._ops.creation import full, is_integer
from oarlock._ops.reshaping import sizes_of
from oarlock.dialects.dtypes import DType
from oarlock.runtime.gpu.devices import Device


def _sent(x: Tensor, gpu: Device | None) -> Tensor:
    """On that device, with a gradient that goes back."""
    if gpu is (home := x._gpu):
        return x
    twin = x.detach()._moved(gpu)
    if thread.grad_enabled and not x.stop_gradient:
        passage = Passage(x._source() or x, lambda gradient: _sent(gradient, home))
        twin._origin, twin._stop = (passage, 0), False
    return twin


def to(x: Any, *args: Any, **keywords: Any) -> Any:
    """Takes a device, a dtype, both, or a tensor that has them. `copy=True` always copies."""
    known = {"device", "dtype", "other", "blocking", "non_blocking", "copy"}
    if unknown := sorted(keywords.keys() - known):
        raise error(TypeError, "to", f"got an unexpected keyword argument {unknown[0]!r}")
    if not args and not keywords:
        raise error(TypeError, "to", "needs a device, a dtype or a Tensor")
    device, dtype = keywords.get("device"), keywords.get("dtype")
    for item in (*args, keywords.get("other")):
        if isinstance(item, TensorBase):
            device, dtype = item.place if isinstance(item, Tensor) else None, item.dtype
        elif isinstance(item, Place) or str(item).lower().startswith(("cpu", "gpu", "cuda", "xpu")):
            device = item
        elif not isinstance(item, bool | None):
            dtype = item
    wanted = x.dtype if dtype is None else as_dtype(dtype, "to")
    result = x if wanted is x.dtype else x.cast(wanted)
    if device is not None and process.dynamic:
        result = _sent(result, as_gpu(device, "to"))
    return x.clone() if result is x and keywords.get("copy") else result


def _with_dtype(x: Any, dtype: DType) -> Any:
    if dtype is x.dtype:
        return x[...]
    if x.dtype.is_complex:
        return _with_dtype(x.as_real().flatten(-2 if x.ndim else 0), dtype)
    if dtype.is_complex:
        return _with_dtype(x, dtype.real_type).unflatten(-1, [-1, 2]).as_complex()
    return _reinterpreted(x.detach(), x.dtype, dtype)


def view(x: Any, *args: Any, **keywords: Any) -> Any:
    """`reshape`, whose shape may also come as separate integers, or the bytes in another dtype."""
    keywords.pop("name", None)
    if unknown := sorted(keywords.keys() - {"shape_or_dtype", "shape", "size", "dtype"}):
        raise error(TypeError, "view", f"got an unexpected keyword argument {unknown[0]!r}")
    given = (*args, *keywords.values())
    if len(given) == 1 and isinstance(given[0], DType | str | np.dtype | type):
        dtype = as_dtype(given[0], "view")
        if isinstance(x, Tensor) and x.offset % dtype.real_type.itemsize:
            raise error(ValueError, "view", f"no {dtype.label} starts at byte {x.offset}")
        return _with_dtype(x, dtype)
    return x.reshape(given[0] if len(given) == 1 and not isinstance(given[0], int) else given)


def view_as(x: Any, other: Any, name: str | None = None) -> Any:
    """`reshape` to the shape of `other`."""
    return x.reshape(sizes_of(other))


def type_as(x: Any, other: Any) -> Any:
    """In the dtype of `other`."""
    return to(x, other.dtype)


def new_full(x: Any, size: Any, fill_value: Any, *, dtype: Any = None, **options: Any) -> Any:
    """`full`, by default with the dtype and on the device of `x`."""
    if options.get("device") is None and isinstance(x, Tensor):
        options["device"] = x.place
    return full(size, fill_value, x.dtype if dtype is None else dtype, **options)


def _new(fill_value: int) -> Callable[..., Any]:
    def method(x: Any, *sizes: Any, **options: Any) -> Any:
        given = sizes or [options.pop("size", None)]
        is_listed = len(given) == 1 and not is_integer(given[0])
        return new_full(x, given[0] if is_listed else given, fill_value, **options)

    return method


new_zeros, new_ones = _new(0), _new(1)

"""`Print` and `Assert`, which show tensors in the middle of a Program, or at once in dygraph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import count, islice
from typing import Any

import numpy as np

from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._core.places import get_device
from oarlock._core.state import process
from oarlock._ops.kinds import Tensor, prim
from oarlock.dialects.dtypes import BY_STORAGE, DType, decode
from oarlock.static._callbacks import call_back, py_func, registered, tensors_in

_PHASES = "forward", "backward", "both"


def _description(array: np.ndarray, most: int, hidden: Sequence[str] = (), **labels: Any) -> str:
    elements = islice(decode(array).flat, None if most < 0 else most)
    fields = {
        "message": labels.get("message"),
        "lod": "{}",
        "place": f"Place({get_device()})",
        "shape": list(array.shape),
        "layout": "NCHW",
        "dtype": BY_STORAGE[array.dtype].label,
        "data": f"[{' '.join(f'{x:f}' if x.dtype.kind in 'fc' else str(x) for x in elements)}]",
    }
    lines = [f"  - {k}: {x}" for k, x in fields.items() if x is not None and k not in hidden]
    return "\n".join(lines if "name" in hidden else [f"Variable: {labels['name']}", *lines])


def _now_or_on_each_run(function: Callable[..., None], tensors: list[Any]) -> None:
    if process.dynamic:
        function(*(x.numpy() for x in tensors))
    else:
        py_func(function, tensors, None)


@operation()
def _watched(x: Tensor, key: int) -> Tensor:
    return prim.with_gradient(x, x, lambda g, y: call_back(key, [g], [(g.dtype, g.shape)])[0])


def Print(
    input: Any,
    first_n: int = -1,
    message: str | None = None,
    summarize: int = 20,
    print_tensor_name: bool = True,
    print_tensor_type: bool = True,
    print_tensor_shape: bool = True,
    print_tensor_layout: bool = True,
    print_tensor_lod: bool = True,
    print_phase: str = "both",
) -> Any:
    """The input, of which each run prints `summarize` elements, and of its gradient too."""
    if (phase := print_phase.lower()) not in _PHASES:
        raise error(ValueError, "Print", f"print_phase must be one of {_PHASES}, not {phase!r}")
    (x,) = tensors_in([input], "Print")
    shown = print_tensor_name, print_tensor_type, print_tensor_shape, print_tensor_layout
    fields = zip(
        ("name", "dtype", "shape", "layout", "lod"), (*shown, print_tensor_lod), strict=True
    )
    hidden = [field for field, wanted in fields if not wanted]

    def printer(name: str) -> Callable[..., None]:
        calls = count()

        def show(array: np.ndarray, *copies: np.ndarray) -> None:
            if first_n <= 0 or next(calls) < first_n:
                print(_description(array, summarize, hidden, name=name, message=message))
            for copy in copies:
                copy[...] = array

        return show

    if phase != "backward":
        _now_or_on_each_run(printer(x.name), [x])
    if phase == "forward" or x.stop_gradient:
        return x.clone()
    show = printer(f"{x.name}@GRAD")
    if not process.dynamic:
        return _watched(x, registered(show))
    if not (y := x.clone()).stop_gradient:
        y.register_hook(lambda gradient: show(gradient.numpy()))
    return y


def Assert(cond: Any, data: Any = None, summarize: int = 20, name: str | None = None) -> None:
    """Fails each run in which `cond` is false, with a `ValueError` that shows `data`."""
    (flag,), shown = tensors_in([cond], "Assert"), tensors_in(data, "Assert")
    if flag.dtype is not DType.BOOL or not set(flag.shape) <= {1, -1}:
        raise error(TypeError, "Assert", "the condition must be a bool Tensor of one element")
    names = [x.name for x in shown]

    def check(holds: np.ndarray, *arrays: np.ndarray) -> None:
        if not holds:
            parts = (_description(x, summarize, name=k) for k, x in zip(names, arrays, strict=True))
            text = "\n".join([f"{name or 'the condition'} is false", *parts])
            raise error(ValueError, "Assert", text) if process.dynamic else ValueError(text)

    _now_or_on_each_run(check, [flag, *shown])

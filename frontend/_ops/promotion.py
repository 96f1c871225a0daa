"""Paddle's rules for the dtype of a result."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.shapes import broadcastable
from oarlock.dialects.dtypes import DType

_RANKS = {"b": 0, "u": 1, "i": 1, "f": 2, "c": 3}
_OF_NUMBERS = {"b": DType.BOOL, "i": DType.INT64, "f": DType.FLOAT32, "c": DType.COMPLEX64}


def is_number(x: Any) -> bool:
    """Whether the user gave a Python number, be it a constant or a run-time argument."""
    return isinstance(x, prim.Number) or not isinstance(x, prim.Value)


def kind_of(x: Any) -> str:
    if isinstance(x, prim.Value):
        return x.dtype.kind
    kinds = {"b": bool, "f": float, "c": complex}
    return next((kind for kind, type in kinds.items() if isinstance(x, type)), "i")


def as_tensor(x: Any, dtype: DType) -> Tensor:
    return prim.Value(x.ssa).cast(dtype) if isinstance(x, prim.Value) else prim.full((), x, dtype)


def converted(x: Tensor, dtype: DType) -> Tensor:
    """A cast that the user asked for, which may drop the imaginary part."""
    return (x if dtype.kind in "bc" else x.real()).cast(dtype)


def common_type(a: DType, b: DType) -> DType:
    if a is b:
        return a
    if a.is_complex or b.is_complex:
        return max(a.complex_type, b.complex_type, key=lambda dtype: dtype.itemsize)
    if _RANKS[a.kind] != _RANKS[b.kind]:
        return max(a, b, key=lambda dtype: _RANKS[dtype.kind])
    if a.itemsize == b.itemsize:
        return DType.FLOAT32 if a.is_float else DType.INT16
    return max(a, b, key=lambda dtype: dtype.itemsize)


def result_type(x: Any, y: Any) -> DType:
    """A number, or a 0-d tensor beside a larger one, decides only if it is of a higher kind.

    But a 0-d float64 makes complex64 complex128, as in Paddle.
    """
    weak, strong = sorted((x, y), key=lambda value: 0 if is_number(value) else 1 + bool(value.ndim))
    if is_number(strong):
        return _OF_NUMBERS[max(kind_of(x), kind_of(y), key=_RANKS.__getitem__)]
    if is_number(weak) or (strong.ndim and not weak.ndim):
        widens = not is_number(weak) and weak.dtype.is_float and strong.dtype.is_complex
        if _RANKS[kind_of(weak)] <= _RANKS[strong.dtype.kind] and not widens:
            return strong.dtype
        return common_type(
            strong.dtype, _OF_NUMBERS[kind_of(weak)] if is_number(weak) else weak.dtype
        )
    if x.dtype is y.dtype:
        return x.dtype
    kinds = {x.dtype.kind, y.dtype.kind}
    if strong.ndim and kinds != {"f"} and "c" not in kinds:
        raise TypeError(f"cannot promote {x.dtype.label} with {y.dtype.label}; cast one of them")
    return common_type(x.dtype, y.dtype)


def levelled(x: Any, y: Any) -> list[Any]:
    """Two float tensors in the wider dtype, for the functions in which a 0-d one counts in full."""
    if is_number(x) or is_number(y) or not (x.dtype.is_float and y.dtype.is_float):
        return [x, y]
    return [side.cast(common_type(x.dtype, y.dtype)) for side in (x, y)]


def promoted(x: Any, y: Any, dtype: DType | None = None) -> list[Tensor]:
    dtype = dtype or result_type(x, y)
    return broadcastable(as_tensor(x, dtype), as_tensor(y, dtype))


def floating(x: Tensor) -> Tensor:
    """Functions of real numbers take integers as float32."""
    return x if x.dtype.is_float else x.cast(DType.FLOAT32)


def inexact(x: Tensor) -> Tensor:
    """`floating`, for functions of complex numbers too."""
    return x if x.dtype.is_complex else floating(x)


def roomy(x: Tensor) -> Tensor:
    """In a type of at least 32 bits that holds the same numbers."""
    return (
        x if x.dtype.itemsize >= 4 else x.cast(DType.FLOAT32 if x.dtype.is_float else DType.INT32)
    )


def require_float(x: Tensor) -> Tensor:
    if not x.dtype.is_float:
        raise TypeError(f"expected a float type, but got {x.dtype.label}")
    return x


def require_inexact(x: Tensor) -> Tensor:
    return x if x.dtype.is_complex else require_float(x)


def require_same_dtype(*tensors: Tensor) -> None:
    if len({x.dtype for x in tensors}) > 1:
        raise ValueError("the dtypes differ; cast one of them")


Body = Callable[..., Any]


def _widened(body: Body, admit: Callable[[Tensor], Tensor]) -> Body:
    def wide(value: Any) -> Any:
        return value.cast(value.dtype.computed_as) if isinstance(value, prim.Value) else value

    first_name = next(iter(inspect.signature(body).parameters))

    @functools.wraps(body)
    def function(*args: Any, **keywords: Any) -> Any:
        if not args and first_name not in keywords:  # as in IR that is written by hand
            raise TypeError(f"missing the argument {first_name!r}")
        first = admit(args[0] if args else keywords.pop(first_name))
        result = body(*map(wide, (first, *args[1:])), **{k: wide(x) for k, x in keywords.items()})

        def narrow(y: Tensor) -> Tensor:
            return y.cast(first.dtype) if first.dtype.is_half and y.dtype is DType.FLOAT32 else y

        return tuple(map(narrow, result)) if isinstance(result, tuple) else narrow(result)

    return function


def widened(body: Body) -> Body:
    """Computes in float32 what comes in a half type, and rounds once at the end."""
    return _widened(body, lambda x: x)


def real(body: Body) -> Body:
    """`widened`, and a first argument of integers is taken as float32."""
    return _widened(body, floating)


def analytic(body: Body) -> Body:
    """`real`, and a first argument of complex numbers is taken as it is."""
    return _widened(body, inexact)


def inexact_only(body: Body) -> Body:
    """`float_only`, and a first argument of complex numbers is taken as it is."""
    return _widened(body, require_inexact)


def float_only(body: Body) -> Body:
    """`widened`, and a first argument of integers is refused."""
    return _widened(body, require_float)

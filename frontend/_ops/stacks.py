"""Stacks of matrices as the arguments of linear algebra."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from oarlock._ops.kinds import Tensor, prim
from oarlock.dialects import guards
from oarlock.dialects.dtypes import DType


def inexact(body: Callable[..., Any]) -> Callable[..., Any]:
    """The first argument must be float or complex. Half types are computed in float32."""

    def wide(x: Any) -> Any:
        return x.cast(x.dtype.computed_as) if isinstance(x, prim.Value) and x.dtype.is_half else x

    @functools.wraps(body)
    def function(*args: Any, **keywords: Any) -> Any:
        dtype = (args[0] if args else keywords[body.__code__.co_varnames[0]]).dtype
        if dtype.kind not in "fc":
            raise TypeError(f"expected a float or complex type, but got {dtype.label}")

        def narrow(y: Tensor) -> Tensor:
            return y.cast(dtype) if dtype.is_half and y.dtype is DType.FLOAT32 else y

        found = body(*map(wide, args), **{name: wide(x) for name, x in keywords.items()})
        return narrow(found) if isinstance(found, prim.Value) else tuple(map(narrow, found))

    return function


def matrices(x: Tensor) -> Tensor:
    if x.ndim < 2:
        raise ValueError("takes a matrix, or a stack of them")
    return x


def square(x: Tensor) -> Tensor:
    *batch, rows, columns = matrices(x).shape
    side = guards.require_equal(rows, columns, f"a matrix of {rows} by {columns} is not square")
    return x.reshape([*batch, side, side])

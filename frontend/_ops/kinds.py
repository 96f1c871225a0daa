"""The annotations that say how a Paddle function takes each argument.

An argument with any other annotation is part of the compiled code. `int`, `float`, `bool` and `str`
are checked. `Any` may also be a tensor whose elements are known while tracing, such as an axis.
"""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from oarlock.dialects.dtypes import DType


class _Lazy:
    """A module that is imported on first use: a function whose code is cached needs no xDSL."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(importlib.import_module(self._name), attribute)


if TYPE_CHECKING:
    from oarlock.compiler import known_values
    from oarlock.dialects import prim
    from oarlock.dialects.prim import Value as Tensor
else:
    known_values, prim = _Lazy("oarlock.compiler.known_values"), _Lazy("oarlock.dialects.prim")
    Tensor = Any

__all__ = ["Tensor", "known_values", "prim"]

Tensors: TypeAlias = "Sequence[Tensor]"
# A tensor or a number. In dygraph the number is a run-time argument, so a new one compiles nothing.
Scalar: TypeAlias = Any
# A tensor; through a Python operator, also a number.
Operand: TypeAlias = Any
# A `Scalar`, except that small whole and half numbers are part of the code.
Exponent: TypeAlias = Any
# Integers, tensors or lists of them. In dygraph, integers above 1 are symbolic sizes.
Sizes: TypeAlias = Any
# `Sizes`, in which a tensor is data.
Index: TypeAlias = Any
# Any spelling of a dtype. With `FloatByDefault`, None means the default dtype.
DTypeLike: TypeAlias = DType
FloatByDefault: TypeAlias = Any

"""Comparisons, logic, bits and `where`."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from oarlock._core.operations import operation
from oarlock._ops.kinds import Operand, Scalar, Tensor, prim
from oarlock._ops.promotion import as_tensor, floating, is_number, promoted, result_type, widened
from oarlock._ops.shapes import broadcastable
from oarlock.dialects import guards
from oarlock.dialects.dtypes import DType

__all__ = [
    "equal", "not_equal", "less_than", "less_equal", "greater_than", "greater_equal", "less",
    "logical_and", "logical_or", "logical_xor", "logical_not", "bitwise_and", "bitwise_or",
    "bitwise_xor", "bitwise_not", "where", "masked_fill", "isclose", "allclose", "equal_all",
]  # fmt: skip

Binary = Callable[[Any, Any], Any]


def _named(name: str, doc: str, body: Callable[..., Tensor], **options: Any) -> Callable[..., Any]:
    body.__name__ = body.__qualname__ = name
    body.__doc__ = doc
    return operation(**options)(body)


def _comparison(name: str, sign: str, compare: Binary) -> Callable[..., Any]:
    def body(x: Operand, y: Scalar) -> Tensor:
        dtype = result_type(x, y)
        if dtype.kind in "iu" and (is_number(x) or is_number(y)):
            dtype = DType.INT64  # the number may be out of the tensor's range
        return compare(*promoted(x, y, dtype))

    return _named(name, f"`x {sign} y`, element by element.", body)


equal = _comparison("equal", "==", lambda x, y: x.eq(y))
not_equal = _comparison("not_equal", "!=", lambda x, y: x.ne(y))
less = less_than = _comparison("less_than", "<", operator.lt)
less_equal = _comparison("less_equal", "<=", operator.le)
greater_than = _comparison("greater_than", ">", operator.gt)
greater_equal = _comparison("greater_equal", ">=", operator.ge)


def _logical(word: str, combine: Binary) -> Callable[..., Any]:
    def body(x: Tensor, y: Tensor) -> Tensor:
        return combine(*promoted(x, y, DType.BOOL))

    return _named(f"logical_{word}", f"`x {word} y`, where anything but zero is true.", body)


def _bitwise(word: str, combine: Binary) -> Callable[..., Any]:
    def body(x: Operand, y: Operand) -> Tensor:
        return combine(*promoted(x, y))

    return _named(f"bitwise_{word}", f"`x {word} y`, bit by bit.", body, tail=("out", "name"))


logical_and, bitwise_and = _logical("and", operator.and_), _bitwise("and", operator.and_)
logical_or, bitwise_or = _logical("or", operator.or_), _bitwise("or", operator.or_)
logical_xor, bitwise_xor = _logical("xor", operator.xor), _bitwise("xor", operator.xor)


@operation()
def logical_not(x: Tensor) -> Tensor:
    """Whether each element is zero."""
    return x.eq(0)


@operation(tail=("out", "name"))
def bitwise_not(x: Tensor) -> Tensor:
    """Flips every bit."""
    return ~x


@operation()
def where(condition: Tensor, x: Scalar | None = None, y: Scalar | None = None) -> Tensor:
    """`x` where the condition holds, and `y` elsewhere."""
    if x is None and y is None:
        raise NotImplementedError(
            "without x and y its size depends on data, which is not supported"
        )
    if x is None or y is None:
        raise ValueError("give both x and y")
    dtype = result_type(x, y)
    return prim.where(*broadcastable(condition, as_tensor(x, dtype), as_tensor(y, dtype)))


@operation()
def masked_fill(x: Tensor, mask: Tensor, value: Scalar) -> Tensor:
    """`value` where the mask is true, and `x` elsewhere."""
    return where(mask.cast(DType.BOOL), as_tensor(value, x.dtype), x)


@operation()
@widened
def isclose(
    x: Tensor, y: Tensor, rtol: Scalar = 1e-05, atol: Scalar = 1e-08, equal_nan: bool = False
) -> Tensor:
    """Whether `|x - y| <= atol + rtol * |y|`."""
    x, y = map(floating, promoted(x, y))
    gap, allowed = abs(x - y), as_tensor(atol, y.dtype) + as_tensor(rtol, y.dtype) * abs(y)
    close = x.eq(y) | (gap <= allowed) & (gap < math.inf)
    return close | x.ne(x) & y.ne(y) if equal_nan else close


def _everywhere(x: Tensor) -> Tensor:
    return x.reduce("min", range(x.ndim)).reshape(())


@operation()
def allclose(
    x: Tensor, y: Tensor, rtol: Scalar = 1e-05, atol: Scalar = 1e-08, equal_nan: bool = False
) -> Tensor:
    """Whether `isclose` holds everywhere."""
    return _everywhere(isclose(x, y, rtol, atol, equal_nan))


@operation()
def equal_all(x: Tensor, y: Tensor) -> Tensor:
    """Whether the shapes and all the elements are equal."""
    if x.ndim != y.ndim or not all(map(guards.equal, x.shape, y.shape)):
        return prim.full((), False, DType.BOOL)
    return _everywhere(equal(x, y))

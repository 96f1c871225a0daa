"""Comparisons, logic, bits and `where`."""

from __future__ import annotations

import math
from typing import Any

from oarlock._core.aliases import aliased
from oarlock._core.operations import operation
from oarlock._core.state import thread
from oarlock._core.tensor_base import TensorBase
from oarlock._ops.gathering import corner
from oarlock._ops.kinds import Operand, Scalar, Tensor, prim
from oarlock._ops.promotion import (
    as_tensor,
    inexact,
    is_number,
    levelled,
    promoted,
    result_type,
    widened,
)
from oarlock._ops.selecting import nonzero
from oarlock._ops.shapes import broadcastable, holds
from oarlock.dialects import guards, sizes
from oarlock.dialects.dtypes import DType

__all__ = [
    "equal", "not_equal", "less_than", "less_equal", "greater_than", "greater_equal", "less",
    "logical_and", "logical_or", "logical_xor", "logical_not", "bitwise_and", "bitwise_or",
    "bitwise_xor", "bitwise_not", "where", "masked_fill", "isclose", "allclose", "equal_all",
    "bitwise_invert", "bitwise_left_shift", "bitwise_right_shift",
]  # fmt: skip


def _comparable(x: Any, y: Any) -> list[Tensor]:
    dtype = result_type(x, y)
    if dtype.kind in "iu" and (is_number(x) or is_number(y)):
        dtype = DType.INT64  # the number may be out of the tensor's range
    return promoted(x, y, dtype)


def _precedes(x: Tensor, y: Tensor, or_equal: bool = False) -> Tensor:
    """As in Paddle, complex numbers go by their real parts, and then by the imaginary ones."""
    if not x.dtype.is_complex:
        return x <= y if or_equal else x < y
    return (x.real() < y.real()) | x.real().eq(y.real()) & _precedes(x.imag(), y.imag(), or_equal)


@operation()
def equal(x: Operand, y: Scalar) -> Tensor:
    """`x == y`, element by element."""
    x, y = _comparable(x, y)
    return x.eq(y)


@operation()
def not_equal(x: Operand, y: Scalar) -> Tensor:
    """`x != y`, element by element."""
    x, y = _comparable(x, y)
    return x.ne(y)


@operation()
def less_than(x: Operand, y: Scalar) -> Tensor:
    """`x < y`, element by element."""
    x, y = _comparable(x, y)
    return _precedes(x, y)


@operation()
def less_equal(x: Operand, y: Scalar) -> Tensor:
    """`x <= y`, element by element."""
    x, y = _comparable(x, y)
    return _precedes(x, y, or_equal=True)


@operation()
def greater_than(x: Operand, y: Scalar) -> Tensor:
    """`x > y`, element by element."""
    x, y = _comparable(x, y)
    return _precedes(y, x)


@operation()
def greater_equal(x: Operand, y: Scalar) -> Tensor:
    """`x >= y`, element by element."""
    x, y = _comparable(x, y)
    return _precedes(y, x, or_equal=True)


less = less_than


@operation()
def logical_and(x: Tensor, y: Tensor) -> Tensor:
    """`x and y`, where anything but zero is true."""
    x, y = promoted(x, y, DType.BOOL)
    return x & y


@operation()
def logical_or(x: Tensor, y: Tensor) -> Tensor:
    """`x or y`, where anything but zero is true."""
    x, y = promoted(x, y, DType.BOOL)
    return x | y


@operation()
def logical_xor(x: Tensor, y: Tensor) -> Tensor:
    """`x xor y`, where anything but zero is true."""
    x, y = promoted(x, y, DType.BOOL)
    return x ^ y


@operation(tail=("out", "name"))
def bitwise_and(x: Operand, y: Operand) -> Tensor:
    """`x & y`."""
    x, y = promoted(x, y)
    return x & y


@operation(tail=("out", "name"))
def bitwise_or(x: Operand, y: Operand) -> Tensor:
    """`x | y`."""
    x, y = promoted(x, y)
    return x | y


@operation(tail=("out", "name"))
def bitwise_xor(x: Operand, y: Operand) -> Tensor:
    """`x ^ y`."""
    x, y = promoted(x, y)
    return x ^ y


@operation()
def logical_not(x: Tensor) -> Tensor:
    """Whether each element is zero."""
    return x.eq(0)


@operation(tail=("out", "name"))
def bitwise_not(x: Tensor) -> Tensor:
    """Flips every bit."""
    return ~x


bitwise_invert = bitwise_not


@operation(tail=("out", "name"))
def bitwise_left_shift(x: Operand, y: Operand, is_arithmetic: bool = True) -> Tensor:
    """`x << y`. To the left, an arithmetic shift and a logical one are the same."""
    x, y = promoted(x, y)
    return x << y


@operation(tail=("out", "name"))
def bitwise_right_shift(x: Operand, y: Operand, is_arithmetic: bool = True) -> Tensor:
    """`x >> y`. An arithmetic shift brings in the sign, and a logical one zeros."""
    x, y = promoted(x, y)
    if is_arithmetic or x.dtype.kind == "u":
        return x >> y
    # The greatest number has one zero in front, so it is the mask for a shift by one.
    return prim.where(y.eq(0), x, x >> y & x.like(x.dtype.limits[1]) >> y - 1)


@operation()
def _where(condition: Tensor, x: Scalar | None, y: Scalar | None) -> Tensor:
    if x is None or y is None:
        raise ValueError("give both x and y")
    dtype = result_type(*levelled(x, y))
    return prim.where(*broadcastable(condition, as_tensor(x, dtype), as_tensor(y, dtype)))


def _yielding(x: Any, other: Any) -> Any:
    """A number that `to_static` holds as a 0-d tensor must not widen the other operand."""
    is_held = getattr(x, "_is_number", False) and x.dtype.is_float
    is_beside_floats = is_held and isinstance(other, TensorBase) and other.dtype.is_float
    return x.cast(other.dtype) if is_beside_floats else x


@aliased(input="x", other="y")
def where(
    condition: Any, x: Any = None, y: Any = None, name: str | None = None, *, out: Any = None
) -> Any:
    """`x` where the condition holds, and `y` elsewhere. Without them, the coordinates by axis."""
    if x is None and y is None:
        return nonzero(condition, as_tuple=True)
    x, y = _yielding(x, y), _yielding(y, x)
    return _where(condition, x, y) if thread.tracing else _where(condition, x, y, name, out=out)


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
    x, y = map(inexact, promoted(x, y))
    gap = abs(x - y)
    allowed = as_tensor(atol, gap.dtype) + as_tensor(rtol, gap.dtype) * abs(y)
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
    pairs = list(zip(x.shape, y.shape, strict=False))
    if x.ndim != y.ndim or not all(sizes.late(m, n) or guards.equal(m, n) for m, n in pairs):
        return prim.full((), False, DType.BOOL)
    if not (gaps := [m - n for m, n in pairs if sizes.late(m, n) and m != n]):
        return _everywhere(equal(x, y))
    common = [sizes.minimum(m, n) if sizes.late(m, n) else m for m, n in pairs]
    x, y = (corner(side, common, "the shapes differ") for side in (x, y))
    return _everywhere(equal(x, y)) & holds(-sizes.total(gap * gap for gap in gaps))

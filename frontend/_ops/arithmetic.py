"""Arithmetic on two operands."""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable
from numbers import Real
from typing import Any

from oarlock._core.lines import error
from oarlock._core.operations import TABLE, operation
from oarlock._ops.kinds import Exponent, Operand, Scalar, Tensor, Tensors, prim
from oarlock._ops.promotion import (
    as_tensor,
    is_number,
    kind_of,
    levelled,
    promoted,
    require_float,
    require_same_dtype,
    result_type,
    widened,
)
from oarlock._ops.shapes import broadcastable, conformed
from oarlock.dialects.dtypes import DType

__all__ = [
    "add", "subtract", "multiply", "divide", "floor_divide", "remainder", "mod", "floor_mod", "pow",
    "maximum", "minimum", "scale", "clip", "add_n", "lerp", "fmax", "fmin", "heaviside",
    "logaddexp",
]  # fmt: skip


def _apply(
    function: Callable[[Tensor, Tensor], Tensor], x: Any, y: Any, real: bool = False
) -> Tensor:
    """A number keeps float32's precision and range beside a half type. bool counts as 0 and 1."""
    dtype = result_type(x, y)
    dtype = DType.FLOAT32 if real and not dtype.is_inexact else dtype
    working = DType.INT32 if dtype is DType.BOOL else dtype.computed_as
    return function(*promoted(x, y, working)).cast(dtype)


def _times(y: Any, alpha: Any) -> Any:
    return y if alpha == 1 else multiply(y, alpha)


@operation()
def add(x: Operand, y: Operand, *, alpha: complex = 1) -> Tensor:
    """`x + alpha * y`."""
    return _apply(prim.Value.__add__, x, _times(y, alpha))


@operation()
def subtract(x: Operand, y: Operand, *, alpha: complex = 1) -> Tensor:
    """`x - alpha * y`."""
    return _apply(prim.Value.__sub__, x, _times(y, alpha))


@operation()
def multiply(x: Operand, y: Operand) -> Tensor:
    """`x * y`."""
    return _apply(prim.Value.__mul__, x, y)


def checked(x: Tensor, ok: Tensor, kind: type[Exception], message: str, limit: Any = 0) -> Tensor:
    """`x`, with the run failing wherever `ok` is false."""
    return prim.PRIMITIVES["check"].of(
        x, ok, error=kind.__name__, message=message, limit=limit, call=0
    )


def _divisor(y: Tensor) -> Tensor:
    if y.dtype.is_inexact:
        return y
    return checked(y, y.ne(0), ValueError, "integer division by zero")


def _floor_divide(x: Tensor, y: Tensor) -> Tensor:
    if not x.dtype.is_float:
        return x // _divisor(y)
    # `floor(x / y)` is wrong where the quotient rounds up to a whole number, as 1 // 0.1 does.
    rest = prim.sign(x) * (abs(x) % abs(y))
    truncated = prim.round((x - rest) / y)
    exact = prim.where(rest * prim.sign(y) < 0, truncated - 1, truncated)
    return prim.where(y.eq(0) | exact.eq(0), prim.floor(x / y), exact)


def _truncate_divide(x: Tensor, y: Tensor) -> Tensor:
    if x.dtype.is_float:
        quotient = x / y
        return prim.where(quotient < 0, -prim.floor(-quotient), prim.floor(quotient))
    down = _floor_divide(x, y)
    return prim.where((down < 0) & (down * y).ne(x), down + 1, down)


@operation()
def divide(x: Operand, y: Operand, *, rounding_mode: str | None = None) -> Tensor:
    """`x / y`. Integers give float32, unless the quotient is rounded by "floor" or "trunc"."""
    ways = {None: prim.Value.__truediv__, "floor": _floor_divide, "trunc": _truncate_divide}
    if rounding_mode not in ways:
        raise ValueError(f"rounding_mode must be 'floor', 'trunc' or None, not {rounding_mode!r}")
    return _apply(ways[rounding_mode], x, y, real=rounding_mode is None)


@operation()
def floor_divide(x: Operand, y: Scalar) -> Tensor:
    """`x // y`, rounded down."""
    return _apply(_floor_divide, x, y)


def _remainder(x: Tensor, y: Tensor) -> Tensor:
    if not x.dtype.is_complex:
        return x % _divisor(y)
    ratio = x / y
    return x - y * prim.complex(prim.round(ratio.real()), prim.round(ratio.imag()))


@operation()
def remainder(x: Operand, y: Scalar) -> Tensor:
    """`x % y`, with the sign of `y`. Complex numbers lose the nearest multiple."""
    return _apply(_remainder, x, y)


mod = floor_mod = remainder


def power_by(x: Tensor, exponent: float) -> Tensor:
    """A float to a constant power, by multiplying where that is about as exact."""
    if exponent == 0.5:
        return prim.sqrt(x)
    if exponent == -0.5:
        return 1 / prim.sqrt(x)
    if exponent == 0:
        return prim.with_gradient(x.like(1), x, lambda g, y: g.like(0))
    if exponent not in (-2, -1, 1, 2, 3, 4):
        return x**exponent
    result = base = x if exponent > 0 else 1 / x
    for _ in range(abs(int(exponent)) - 1):
        result = result * base
    return result


def _binomial_power(excess: Tensor, count: Tensor) -> Tensor:
    """`(1 + excess) ** count`, wrapped, where 256 divides `excess`.

    Each term of the binomial series has one more zero byte, so few are left after wrapping.
    """
    total = term = excess.like(1)
    for k in range(1, excess.dtype.itemsize):
        twos = (k & -k).bit_length() - 1  # dividing by k is a shift and a modular inverse
        inverse = builtins.pow(k >> twos, -1, 256 ** (excess.dtype.itemsize - 1))
        term = term * (count - (k - 1)) * (excess >> twos) * inverse
        total = total + term
    return total


def _integer_power(x: Tensor, y: Tensor) -> Tensor:
    """It wraps as products do. A negative power truncates to 0, unless the base is 1 or -1."""
    result, square = x.like(1), x
    for bit in range(6):
        result = result * prim.where((y >> bit & 1).ne(0), square, 1)
        square = square * square
    # `x ** 64` has wrapped to 0, or is 1 modulo 256. So the higher bits need no more squaring.
    result = result * _binomial_power(square - 1, y >> 6)
    vanishes = prim.where(y < 0, abs(x).ne(1), (y > 63) & square.eq(0))
    return prim.where(vanishes, 0, result)


@operation(aliases={"exponent": "y"})
def pow(x: Operand, y: Exponent) -> Tensor:
    """`x ** y`."""
    dtype = result_type(x, y)
    if isinstance(y, prim.Value) or is_number(x):
        return _apply(prim.Value.__pow__ if dtype.is_inexact else _integer_power, x, y)
    if isinstance(y, complex):
        return x.cast(dtype) ** y
    if dtype.is_inexact:
        return power_by(x.cast(dtype.computed_as), y).cast(dtype)
    if not 0 <= y <= 8:
        return _apply(_integer_power, x, y)
    result = x.cast(dtype).like(1)
    for _ in range(y):
        result = multiply(result, x.cast(dtype))
    return result


@operation()
def maximum(x: Operand, y: Operand) -> Tensor:
    """The greater of each pair. NaN wins."""
    return _apply(prim.Value.maximum, *levelled(x, y))


@operation()
def minimum(x: Operand, y: Operand) -> Tensor:
    """The lesser of each pair. NaN wins."""
    return _apply(prim.Value.minimum, *levelled(x, y))


@operation()
def fmax(x: Tensor, y: Tensor) -> Tensor:
    """The greater of each pair. NaN loses, and a tie goes to `x`."""
    return _apply(lambda x, y: prim.where((x >= y) | y.ne(y), x, y), *levelled(x, y))


@operation()
def fmin(x: Tensor, y: Tensor) -> Tensor:
    """The lesser of each pair. NaN loses, and a tie goes to `x`."""
    return _apply(lambda x, y: prim.where((x <= y) | y.ne(y), x, y), *levelled(x, y))


@operation(aliases={"values": "y"})
def heaviside(x: Tensor, y: Tensor) -> Tensor:
    """0 where `x` is negative, `y` where it is zero, and 1 where it is positive."""
    return _apply(lambda x, y: prim.where(x.eq(0), y, prim.where(x > 0, 1, x.like(0))), x, y)


def _log_add_exp(x: Tensor, y: Tensor) -> Tensor:
    peak = prim.stop_gradient(x.maximum(y))
    value = peak + prim.log1p(prim.exp(-abs(x - y)))
    value = prim.where(abs(peak) < math.inf, value, peak)
    x, y = (side.broadcast(value.shape) for side in (x, y))
    return prim.with_gradients(
        [value], [x, y], lambda g, total: [g * prim.exp(side - total) for side in (x, y)]
    )[0]


@operation()
def logaddexp(x: Tensor, y: Tensor) -> Tensor:
    """`log(exp(x) + exp(y))`, without overflow."""
    x, y = levelled(x, y)
    return _apply(_log_add_exp, x, y, real=True)


def _single(value: Any, dtype: DType, name: str) -> Tensor:
    tensor = as_tensor(value, dtype)
    return conformed(tensor, (1,) * tensor.ndim, f"{name} must have one element").reshape(())


@operation()
@widened
def scale(
    x: Tensor,
    scale: Scalar = 1.0,
    bias: Scalar = 0.0,
    bias_after_scale: bool = True,
    act: str | None = None,
) -> Tensor:
    """`x * scale + bias`, or `(x + bias) * scale`, in the dtype of `x`, and then `act`."""
    factor, shift = _single(scale, x.dtype, "scale"), _single(bias, x.dtype, "bias")
    y = add(multiply(x, factor), shift) if bias_after_scale else multiply(add(x, shift), factor)
    if act is not None and act not in TABLE:
        raise ValueError(f"there is no activation {act!r}")
    return y if act is None else TABLE[act](x=y)


def _check_bounds(given: dict[str, Any]) -> None:
    low, high = given["min"], given["max"]
    if isinstance(low, Real) and isinstance(high, Real) and high < low:
        raise error(ValueError, "clip", f"min is {low}, which is above max, {high}")


@operation(prepare=_check_bounds)
def clip(x: Tensor, min: Scalar | None = None, max: Scalar | None = None) -> Tensor:
    """Limits each element. The gradient passes where the element is kept."""
    bounds = [bound for bound in (min, max) if bound is not None]
    if not x.dtype.is_float and any(kind_of(bound) == "f" for bound in bounds):
        x = x.cast(DType.FLOAT32)
    for bound, beyond in ((min, prim.Value.__lt__), (max, prim.Value.__gt__)):
        if bound is not None:
            limit = as_tensor(bound, x.dtype)
            x, limit = broadcastable(x, limit.reshape(()) if limit.shape == (1,) else limit)
            x = prim.where(beyond(x, limit), limit, x)
    return x


@operation()
def _add_n(inputs: Tensors) -> Tensor:
    if not inputs:
        raise ValueError("there is nothing to add")
    first, total = inputs[0], inputs[0].cast(inputs[0].dtype.computed_as)
    for x in inputs[1:]:
        total = add(total, conformed(x, first.shape, "the shapes differ").cast(x.dtype.computed_as))
    return total.cast(first.dtype)


def add_n(inputs: Any, name: str | None = None) -> Any:
    """The sum of tensors of one shape."""
    return _add_n(inputs if isinstance(inputs, list | tuple) else [inputs], name)


@operation(aliases={"end": "y"})
def lerp(x: Tensor, y: Tensor, weight: Scalar) -> Tensor:
    """`x + weight * (y - x)`."""
    require_same_dtype(require_float(x), y)
    start, end, share = (as_tensor(side, x.dtype.computed_as) for side in (x, y, weight))
    return add(start, multiply(subtract(end, start), share)).cast(x.dtype)

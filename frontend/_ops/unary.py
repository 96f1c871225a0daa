"""Functions of one tensor, element by element."""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable

from oarlock._core.operations import operation
from oarlock._ops.kinds import DTypeLike, Tensor, prim
from oarlock._ops.promotion import floating, widened

__all__ = [
    "cast", "abs", "neg", "negative", "sign", "floor", "ceil", "trunc", "round", "square",
    "reciprocal", "sqrt", "rsqrt", "exp", "expm1", "log", "log1p", "log2", "log10", "sin", "cos",
    "tan", "tanh", "erf", "i0", "i1", "isnan", "isinf", "isfinite",
]  # fmt: skip


@operation()
def cast(x: Tensor, dtype: DTypeLike) -> Tensor:
    """Converts to another dtype. Floats are cut towards zero to make integers."""
    return x.cast(dtype)


@operation()
def abs(x: Tensor) -> Tensor:
    """The size of each element. The gradient at zero is zero."""
    return x if x.dtype.kind == "b" else builtins.abs(x)


@operation()
def neg(x: Tensor) -> Tensor:
    """`-x`."""
    return x if x.dtype.kind == "b" else -x


negative = neg


@operation()
def sign(x: Tensor) -> Tensor:
    """-1, 0 or 1."""
    return prim.sign(x)


def _rounded(x: Tensor, rounding: Callable[[Tensor], Tensor]) -> Tensor:
    return rounding(x) if x.dtype.is_float else x


@operation()
def floor(x: Tensor) -> Tensor:
    """Rounds down."""
    return _rounded(x, prim.floor)


@operation()
def ceil(x: Tensor) -> Tensor:
    """Rounds up."""
    return _rounded(x, lambda x: -prim.floor(-x))


@operation(aliases={"x": "input"})
def trunc(input: Tensor) -> Tensor:
    """Rounds towards zero."""
    return _rounded(input, lambda x: prim.where(x < 0, ceil(x), floor(x)))


@operation()
@widened
def round(x: Tensor, decimals: int = 0) -> Tensor:
    """Rounds to so many decimal places, and halves to the even neighbour."""
    unit = 10.0 ** builtins.abs(decimals)
    if decimals < 0:
        return (prim.round(floating(x) / unit) * unit).cast(x.dtype)
    return _rounded(x, lambda x: prim.round(x * unit) / unit)


@operation()
def square(x: Tensor) -> Tensor:
    """`x * x`."""
    return x * x


def _real(name: str, formula: Callable[[Tensor], Tensor], doc: str) -> Callable[..., Tensor]:
    """A function that takes integers as float32."""

    def body(x: Tensor) -> Tensor:
        return formula(floating(x))

    body.__name__ = body.__qualname__ = name
    body.__doc__ = doc
    return operation()(widened(body))


reciprocal = _real("reciprocal", lambda x: 1 / x, "`1 / x`.")
sqrt = _real("sqrt", lambda x: prim.sqrt(x), "The square root.")
rsqrt = _real("rsqrt", lambda x: 1 / prim.sqrt(x), "`1 / sqrt(x)`.")
exp = _real("exp", lambda x: prim.exp(x), "e to the power `x`.")
expm1 = _real("expm1", lambda x: prim.expm1(x), "`exp(x) - 1`, accurate near zero.")
log = _real("log", lambda x: prim.log(x), "The natural logarithm.")
log1p = _real("log1p", lambda x: prim.log1p(x), "`log(1 + x)`, accurate near zero.")
sin = _real("sin", lambda x: prim.sin(x), "The sine.")
cos = _real("cos", lambda x: prim.cos(x), "The cosine.")
tan = _real("tan", lambda x: prim.sin(x) / prim.cos(x), "The tangent.")
tanh = _real("tanh", lambda x: prim.tanh(x), "The hyperbolic tangent.")
erf = _real("erf", lambda x: prim.erf(x), "The error function.")
i0 = _real("i0", lambda x: prim.i0(x), "The modified Bessel function of the first kind, order 0.")
i1 = _real("i1", lambda x: prim.i1(x), "The modified Bessel function of the first kind, order 1.")


def _log_to(base: int, x: Tensor) -> Tensor:
    """Exact for whole powers of the base, since people take the floor or the ceiling of it."""
    rough = prim.log(x) / math.log(base)
    whole = prim.round(rough)
    exact = prim.where((x.like(base) ** whole).eq(x), whole, rough)
    return prim.with_gradient(exact, x, lambda g, y: g / (x * math.log(base)))


log2 = _real("log2", lambda x: _log_to(2, x), "The logarithm to base 2.")
log10 = _real("log10", lambda x: _log_to(10, x), "The logarithm to base 10.")


@operation()
def isnan(x: Tensor) -> Tensor:
    """Whether each element is NaN."""
    return x.ne(x)


@operation()
def isinf(x: Tensor) -> Tensor:
    """Whether each element is infinite."""
    return builtins.abs(floating(x)).eq(math.inf)


@operation()
def isfinite(x: Tensor) -> Tensor:
    """Whether each element is neither infinite nor NaN."""
    return builtins.abs(floating(x)) < math.inf

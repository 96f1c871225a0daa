"""Functions of one tensor, element by element."""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable

from oarlock._core.limits import finfo
from oarlock._core.operations import operation
from oarlock._ops.complexes import mirrored
from oarlock._ops.kinds import DTypeLike, Tensor, prim
from oarlock._ops.promotion import analytic, converted, floating, real, widened
from oarlock.dialects.dtypes import DType

__all__ = [
    "cast", "abs", "neg", "negative", "sign", "floor", "ceil", "trunc", "round", "square",
    "reciprocal", "sqrt", "rsqrt", "exp", "expm1", "log", "log1p", "log2", "log10", "sin", "cos",
    "tan", "tanh", "erf", "i0", "i1", "isnan", "isinf", "isfinite", "isposinf", "isneginf",
    "positive", "frac", "sinh", "cosh", "logit", "nan_to_num",
]  # fmt: skip

_ABOVE_LN2 = math.ceil(math.log(2) * 2**17) / 2**17


@operation()
def cast(x: Tensor, dtype: DTypeLike) -> Tensor:
    """Converts to another dtype. Floats are cut towards zero to make integers."""
    return converted(x, dtype)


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
def positive(x: Tensor) -> Tensor:
    """`+x`."""
    return x


@operation()
def sign(x: Tensor) -> Tensor:
    """-1, 0 or 1, or `x / |x|` of a complex number. The gradient is zero."""
    return prim.sign(prim.stop_gradient(x))


def _rounded(x: Tensor, rounding: Callable[[Tensor], Tensor]) -> Tensor:
    return rounding(x) if x.dtype.is_inexact else x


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
def frac(x: Tensor) -> Tensor:
    """`x - trunc(x)`."""
    return x - trunc(x)


@operation()
@widened
def round(x: Tensor, decimals: int = 0) -> Tensor:
    """Rounds to so many decimal places, and halves to the even neighbour. Integers stay."""
    if x.dtype.is_complex:
        return prim.complex(round(x.real(), decimals), round(x.imag(), decimals))
    if not decimals or not x.dtype.is_float:
        return _rounded(x, prim.round)
    unit = 10.0 ** builtins.abs(decimals)
    if decimals < 0:
        return prim.round(x / unit) * unit
    scaled = x * unit
    return prim.where(builtins.abs(scaled) < math.inf, prim.round(scaled) / unit, prim.round(x))


@operation()
def square(x: Tensor) -> Tensor:
    """`x * x`."""
    return x * x


@operation()
@analytic
def reciprocal(x: Tensor) -> Tensor:
    """`1 / x`."""
    return 1 / x


@operation()
@analytic
def sqrt(x: Tensor) -> Tensor:
    """The square root."""
    return prim.sqrt(x)


@operation()
@analytic
def rsqrt(x: Tensor) -> Tensor:
    """`1 / sqrt(x)`."""
    return 1 / prim.sqrt(x)


@operation()
@analytic
def exp(x: Tensor) -> Tensor:
    """e to the power `x`."""
    return prim.exp(x)


@operation()
@analytic
def expm1(x: Tensor) -> Tensor:
    """`exp(x) - 1`, accurate near zero."""
    return prim.expm1(x)


@operation()
@analytic
def log(x: Tensor) -> Tensor:
    """The natural logarithm."""
    return prim.log(x)


@operation()
@analytic
def log1p(x: Tensor) -> Tensor:
    """`log(1 + x)`, accurate near zero."""
    return prim.log1p(x)


@operation()
@analytic
def sin(x: Tensor) -> Tensor:
    """The sine."""
    return prim.sin(x)


@operation()
@analytic
def cos(x: Tensor) -> Tensor:
    """The cosine."""
    return prim.cos(x)


@operation()
@analytic
def tan(x: Tensor) -> Tensor:
    """The tangent."""
    return mirrored(prim.tanh, x) if x.dtype.is_complex else prim.tan(x)


@operation()
@analytic
def tanh(x: Tensor) -> Tensor:
    """The hyperbolic tangent."""
    return prim.tanh(x)


@operation()
@real
def erf(x: Tensor) -> Tensor:
    """The error function."""
    return prim.erf(x)


@operation()
@real
def i0(x: Tensor) -> Tensor:
    """The modified Bessel function of the first kind, order 0."""
    return prim.i0(x)


@operation()
@real
def i1(x: Tensor) -> Tensor:
    """The modified Bessel function of the first kind, order 1."""
    return prim.i1(x)


def _hyperbolic(x: Tensor, is_odd: bool) -> Tensor:
    """`sinh` or `cosh`, which are each other's derivative."""

    def vjp(g: Tensor, y: Tensor) -> Tensor:
        return g * prim.with_gradient(_part_of_exp(x, not is_odd), x, lambda g, _: g * y)

    return prim.with_gradient(_part_of_exp(x, is_odd), x, vjp)


def _part_of_exp(x: Tensor, is_odd: bool) -> Tensor:
    """Taylor's series below 1. From there on, `exp(|x|) / 2` less or plus its inverse over 4."""
    size, first = builtins.abs(x), x if is_odd else x.like(1)
    terms = range(2 + is_odd, 20 if x.dtype is DType.FLOAT64 else 12, 2)
    near = first + first * prim.polar.series([1 / math.factorial(k) for k in terms], x * x)
    # Half of the exponential is finite for longer than the whole. The subtraction is exact.
    rough, excess = prim.exp(size - _ABOVE_LN2), math.expm1(_ABOVE_LN2 - math.log(2))
    far = rough + (rough * excess + (-0.25 if is_odd else 0.25) / (1 + excess) / rough)
    return prim.where(size < 1, near, prim.polar.signed_as(far, x) if is_odd else far)


@operation()
@analytic
def sinh(x: Tensor) -> Tensor:
    """The hyperbolic sine."""
    if x.dtype.is_complex:
        return mirrored(prim.sin, x)
    return _hyperbolic(x, is_odd=True)


@operation()
@analytic
def cosh(x: Tensor) -> Tensor:
    """The hyperbolic cosine."""
    if x.dtype.is_complex:
        return prim.cos(prim.complex(-x.imag(), x.real()))
    return _hyperbolic(x, is_odd=False)


@operation()
@real
def logit(x: Tensor, eps: float | None = None) -> Tensor:
    """`log(x / (1 - x))`, after limiting `x` to [eps, 1 - eps]."""
    if eps:
        x = prim.where(x < eps, eps, prim.where(x > 1 - eps, 1 - eps, x))
    return prim.with_gradient(prim.log(x / (1 - x)), x, lambda g, y: g / (x * (1 - x)))


@operation()
@analytic
def log2(x: Tensor) -> Tensor:
    """The logarithm to base 2."""
    return prim.log(x) / math.log(2) if x.dtype.is_complex else prim.log2(x)


@operation()
@analytic
def log10(x: Tensor) -> Tensor:
    """The logarithm to base 10."""
    return prim.log(x) / math.log(10) if x.dtype.is_complex else prim.log10(x)


@operation()
def isnan(x: Tensor) -> Tensor:
    """Whether each element is NaN."""
    return x.ne(x)


@operation()
def isinf(x: Tensor) -> Tensor:
    """Whether each element is infinite."""
    if x.dtype.is_complex:
        return isinf(x.real()) | isinf(x.imag())
    return builtins.abs(floating(x)).eq(math.inf)


@operation()
def isfinite(x: Tensor) -> Tensor:
    """Whether each element is neither infinite nor NaN."""
    if x.dtype.is_complex:
        return isfinite(x.real()) & isfinite(x.imag())
    return builtins.abs(floating(x)) < math.inf


@operation()
def isposinf(x: Tensor) -> Tensor:
    """Whether each element is positive infinity."""
    return floating(x).eq(math.inf)


@operation()
def isneginf(x: Tensor) -> Tensor:
    """Whether each element is negative infinity."""
    return floating(x).eq(-math.inf)


@operation()
def nan_to_num(
    x: Tensor, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """Replaces NaN and the infinities, the latter by the type's largest numbers by default."""
    if x.dtype.is_complex:
        return prim.complex(*(nan_to_num(y, nan, posinf, neginf) for y in (x.real(), x.imag())))
    if not x.dtype.is_float:
        return x
    high = finfo(x.dtype).max if posinf is None else posinf
    low = finfo(x.dtype).min if neginf is None else neginf
    return prim.where(isnan(x), nan, prim.where(isposinf(x), high, prim.where(isneginf(x), low, x)))

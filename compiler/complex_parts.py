"""What each primitive on complex numbers is, in terms of their real and imaginary parts."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from oarlock.dialects import prim, sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.prim import Value, where
from oarlock.dialects.prim.arithmetic import NegOp
from oarlock.dialects.prim.casts import CastOp
from oarlock.dialects.prim.cumulative import ComplexRecurOp
from oarlock.dialects.prim.polar import angle, length, signed_as
from oarlock.dialects.prim.views import FullOp, View
from oarlock.dialects.sizes import Shape


class Parts(NamedTuple):
    re: Value
    im: Value

    def each(self, function: Callable[[Value], Value]) -> Parts:
        return Parts(function(self.re), function(self.im))

    @property
    def is_real(self) -> bool:
        """Whether it was made of a real number, so that half of a matrix product can go."""
        op = self.im.ssa.owner
        while isinstance(op, View | NegOp | CastOp):
            op = op.operands[0].owner
        return isinstance(op, FullOp) and op.setting("value") == 0


def _full(shape: Shape, value: Any, dtype: DType) -> Parts:
    halves = (value.real, value.imag) if isinstance(value, complex) else (value, 0)
    return Parts(*(prim.full(shape, half, dtype.real_type) for half in halves))


def _cast(x: Parts | Value, dtype: DType) -> Parts | Value:
    if dtype is DType.BOOL:
        assert isinstance(x, Parts)
        return x.re.ne(0) | x.im.ne(0)
    if isinstance(x, Parts):
        return x.each(lambda part: part.cast(dtype.real_type))
    re = x.cast(dtype.real_type)
    return Parts(re, re.like(0))


def _product(a: Parts, b: Parts, times: Callable[[Value, Value], Value] = Value.__mul__) -> Parts:
    return Parts(times(a.re, b.re) - times(a.im, b.im), times(a.re, b.im) + times(a.im, b.re))


def _matmul(a: Parts, b: Parts) -> Parts:
    if b.is_real:
        return a.each(lambda part: prim.matmul(part, b.re))
    if a.is_real:
        return b.each(lambda part: prim.matmul(a.re, part))
    return _product(a, b, prim.matmul)


def _quotient(a: Parts, b: Parts) -> Parts:
    """By Smith's method (1962), which squares nothing. Dividing by zero gives NaN, as in Paddle."""
    is_flat = abs(b.re) >= abs(b.im)
    major, minor = where(is_flat, b.re, b.im), where(is_flat, b.im, b.re)
    ratio = minor / major
    re = where(is_flat, a.re + a.im * ratio, a.re * ratio + a.im)
    im = where(is_flat, a.im - a.re * ratio, a.im * ratio - a.re)
    return Parts(re, im).each(lambda part: part / (major + minor * ratio))


def _scaled(factor: Value, x: Value) -> Value:
    """A zero stays one, though the factor has overflowed."""
    return where(x.eq(0) & abs(factor).eq(math.inf), prim.sign(factor), factor) * x


def _phase(im: Value, is_moot: Value) -> Value:
    """Where the result has the same limit from every side, an angle need not be finite."""
    return where(is_moot & ~(abs(im) < math.inf), 0, im)


def _exp(z: Parts) -> Parts:
    size, phase = prim.exp(z.re), _phase(z.im, z.re.eq(-math.inf))
    return Parts(size * prim.cos(phase), _scaled(size, prim.sin(phase)))


def _expm1(z: Parts) -> Parts:
    half = prim.sin(z.im * 0.5)
    return Parts(prim.expm1(z.re) * prim.cos(z.im) - 2 * half * half, _exp(z).im)


def _logarithm(z: Parts, excess: Value) -> Parts:
    """`excess` is the squared length less 1, which keeps the digits near the unit circle."""
    re = where(abs(excess) < 0.5, prim.log1p(excess) * 0.5, prim.log(length(*z)))
    return Parts(re, angle(z.im, z.re))


def _log(z: Parts) -> Parts:
    major, minor = abs(z.re).maximum(abs(z.im)), abs(z.re).minimum(abs(z.im))
    return _logarithm(z, (major - 1) * (major + 1) + minor * minor)


def _log1p(z: Parts) -> Parts:
    return _logarithm(Parts(z.re + 1, z.im), z.re * (z.re + 2) + z.im * z.im)


def _sqrt(z: Parts) -> Parts:
    """The greater part is a sum that cannot cancel, and the lesser follows from it."""
    major = prim.sqrt(abs(z.re) * 0.5 + length(*z) * 0.5)
    minor = where(major.eq(0), 0, abs(z.im) / (major + major))
    major, minor = (where(abs(z.im).eq(math.inf), math.inf, x) for x in (major, minor))
    return Parts(where(z.re < 0, minor, major), signed_as(where(z.re < 0, major, minor), z.im))


def _pow(z: Parts, p: Parts) -> Parts:
    power, is_one = _exp(_product(_log(z), p)), p.re.eq(0) & p.im.eq(0)
    is_plain = is_one | z.re.eq(0) & z.im.eq(0) & (p.re > 0)
    return Parts(where(is_plain, is_one.cast(z.re.dtype), power.re), where(is_plain, 0, power.im))


def _sinh_and_cosh(x: Value) -> tuple[Value, Value]:
    excess = prim.expm1(abs(x))
    inverse = 1 / (excess + 1)
    return signed_as(excess * 0.5 * (1 + inverse), x), (excess + 1 + inverse) * 0.5


def _sin(z: Parts) -> Parts:
    sinh, cosh = _sinh_and_cosh(z.im)
    return Parts(_scaled(cosh, prim.sin(z.re)), sinh * prim.cos(z.re))


def _cos(z: Parts) -> Parts:
    sinh, cosh = _sinh_and_cosh(z.im)
    return Parts(cosh * prim.cos(z.re), _scaled(-sinh, prim.sin(z.re)))


def _tanh(z: Parts) -> Parts:
    """`(sinh*cosh + i*sin*cos) / (sinh**2 + cos**2)`, over `cosh**2` so that nothing overflows."""
    tanh, sech = prim.tanh(z.re), 1 / _sinh_and_cosh(z.re)[1]
    phase = _phase(z.im, abs(z.re).eq(math.inf))
    sin, cos = prim.sin(phase) * sech, prim.cos(phase) * sech
    return Parts(tanh, sin * cos).each(lambda part: part / (tanh * tanh + cos * cos))


def _recur(factors: Parts, x: Parts, axis: int) -> Parts:
    """The primitive gives the imaginary part. The real one is that of `i` times as much."""
    return Parts(*(ComplexRecurOp.of(*factors, *y, axis=axis) for y in ((-x.im, x.re), x)))


def _products(z: Parts, axis: int) -> Parts:
    """The running product, from that of nothing on."""
    shape = prim.replaced(z.re.shape, axis, z.re.shape[axis] + 1)
    place = {"starts": prim.replaced((0,) * len(shape), axis, 1), "steps": (1,) * len(shape)}
    first = prim.iota(shape, axis).eq(0).cast(z.re.dtype)
    factors = z.each(lambda part: prim.pad(part, shape=shape, **place))
    return _recur(factors, Parts(first, first.like(0)), axis)


def _cumprod(z: Parts, axis: int) -> Parts:
    return _products(z, axis).each(lambda part: prim.narrow(part, axis, 1, z.re.shape[axis]))


def _reduce_prod(z: Parts, axes: tuple[int, ...]) -> Parts:
    shape, kept = z.re.shape, [k for k in range(z.re.ndim) if k not in axes]
    count = sizes.product(shape[k] for k in axes)
    flat = (count, *(shape[k] for k in kept))
    running = _products(z.each(lambda part: part.transpose([*axes, *kept]).reshape(flat)), 0)
    reduced = [1 if k in axes else size for k, size in enumerate(shape)]
    return running.each(lambda part: prim.narrow(part, 0, count, 1).reshape(reduced))


# Each takes the operands, as `Parts` where they are complex, and then the op's settings.
FORMULAS: dict[str, Callable[..., Parts | Value]] = {
    "prim.complex": Parts,
    "prim.real": lambda z: z.re,
    "prim.imag": lambda z: z.im,
    "prim.conj": lambda z: Parts(z.re, -z.im),
    "prim.abs": lambda z: length(*z),
    "prim.eq": lambda a, b: a.re.eq(b.re) & a.im.eq(b.im),
    "prim.ne": lambda a, b: a.re.ne(b.re) | a.im.ne(b.im),
    "prim.full": _full,
    "prim.cast": _cast,
    "prim.mul": _product,
    "prim.div": _quotient,
    "prim.matmul": _matmul,
    "prim.exp": _exp,
    "prim.expm1": _expm1,
    "prim.log": _log,
    "prim.log1p": _log1p,
    "prim.sqrt": _sqrt,
    "prim.pow": _pow,
    "prim.sin": _sin,
    "prim.cos": _cos,
    "prim.tanh": _tanh,
    "prim.recur": _recur,
    "prim.cumprod": _cumprod,
    "prim.reduce_prod": _reduce_prod,
}

# These are the same op on each part.
PART_BY_PART = {
    f"prim.{name}"
    for name in (
        "add", "sub", "neg", "select", "broadcast", "reshape", "transpose", "slice", "windows",
        "pad", "concat", "gather", "scatter_add", "overwrite", "scatter", "reduce_sum", "cumsum",
    )
}  # fmt: skip

"""Random tensors. Each element is a pure function of the seed, the call's number and its index."""

from __future__ import annotations

import math
from numbers import Integral
from typing import Any

import numpy as np

from oarlock._core import randomness
from oarlock._core.aliases import aliased
from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._core.state import process, thread
from oarlock._core.tensor_base import TensorBase
from oarlock._ops.creation import assign, from_array, takes_sizes
from oarlock._ops.kinds import DTypeLike, FloatByDefault, Scalar, Sizes, Tensor, prim
from oarlock._ops.promotion import as_tensor
from oarlock._ops.reshaping import sizes_of
from oarlock._ops.shapes import new_shape, stretched
from oarlock._static.plan import RANDOM_STATE
from oarlock._static.program import Variable, default_main_program
from oarlock.dialects import sizes
from oarlock.dialects.dtypes import DType

__all__ = ["rand", "uniform", "randn", "standard_normal", "normal", "randint"]

_WORD = 0xFFFFFFFF


@operation()
def _next_key(key: Tensor) -> Tensor:
    return key + prim.iota([2], 0)


def draw_key(seed: int = 0) -> Any:
    """A seed other than 0 gives the same numbers on every call."""
    if seed:
        return from_array(np.array([seed % 2**63, 0], np.int64))
    if thread.capture is not None and (noted := thread.capture.random_key()) is not None:
        return noted
    if process.dynamic:
        return from_array(randomness.next_key())
    program = default_main_program()
    key = Variable(program._read(Variable(RANDOM_STATE), "rand"))
    current = key.clone()
    program._write(RANDOM_STATE, _next_key(key)._node)
    return current


def philox(key: Tensor, shape: Any) -> list[Tensor]:
    """Four 32-bit words for each element, by Philox-4x32-10 (Salmon and others, 2011)."""
    shape = new_shape(shape)
    index = prim.iota([sizes.product(shape)], 0)
    seed, call = (prim.narrow(key, 0, k, 1).broadcast(index.shape) for k in (0, 1))
    a, b, c, d = index & _WORD, index >> 32, call & _WORD, call >> 32
    for round in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        low_key, high_key = seed + round * 0x9E3779B9, (seed >> 32) + round * 0xBB67AE85
        a, c = (second >> 32 ^ b ^ low_key) & _WORD, (first >> 32 ^ d ^ high_key) & _WORD
        b, d = second & _WORD, first & _WORD
    return [word.reshape(shape) for word in (a, b, c, d)]


def _unit(high: Tensor, low: Tensor, dtype: DType, bits: int) -> Tensor:
    """A multiple of `2**-bits` in [0, 1)."""
    if not dtype.is_float:
        raise TypeError(f"expected a float type, but got {dtype.label}")
    whole = (
        (high >> 32 - bits).cast(DType.INT32) if bits < 32 else high << bits - 32 | low >> 64 - bits
    )
    return whole.cast(dtype.computed_as) * 2.0**-bits


_PRECISION = {DType.BFLOAT16: 8, DType.FLOAT16: 11, DType.FLOAT32: 24}


def unit_uniform(key: Tensor, shape: Any, dtype: DType) -> Tensor:
    """Uniform in [0, 1), in the type that `dtype` is computed in."""
    high, low, *_ = philox(key, shape)
    return _unit(high, low, dtype, _PRECISION.get(dtype, 53))


@operation(creates=True)
def _uniform(key: Tensor, shape: Sizes, dtype: FloatByDefault, min: Scalar, max: Scalar) -> Tensor:
    if dtype.is_complex:
        pairs = _uniform(key, [*new_shape(shape), 2], dtype.real_type, min, max)
        return prim.complex(*prim.unpaired(pairs))
    unit = unit_uniform(key, shape, dtype)
    least, most = (as_tensor(bound, unit.dtype).reshape(()) for bound in (min, max))
    result = (least + unit * (most - least)).cast(dtype)
    return prim.where(result.eq(most.cast(dtype)), least.cast(dtype), result)


@aliased(size="shape")
def uniform(
    shape: Any,
    dtype: Any = None,
    min: Any = 0.0,
    max: Any = 1.0,
    seed: int = 0,
    name: Any = None,
    **options: Any,
) -> Any:
    """Uniform in [min, max)."""
    return _uniform(draw_key(seed), shape, dtype, min, max, name, **options)


@takes_sizes
def rand(shape: Any, dtype: Any = None, name: str | None = None, **options: Any) -> Any:
    """Uniform in [0, 1)."""
    return _uniform(draw_key(), shape, dtype, 0.0, 1.0, name, **options)


@operation(creates=True)
def _normal(
    key: Tensor, shape: Sizes, dtype: FloatByDefault = None, mean: Scalar = 0.0, std: Scalar = 1.0
) -> Tensor:
    """By the method of Box and Muller. The parts of a complex number share its variance."""
    (a, b, c, d), wide = philox(key, shape), dtype.computed_as.real_type
    first, second = (_unit(*pair, wide, _PRECISION.get(wide, 53)) for pair in ((a, b), (c, d)))
    radius, turn = prim.sqrt(-2 * prim.log(1 - first)), 2 * math.pi * second
    draw = radius * prim.cos(turn)
    if dtype.is_complex:
        draw = prim.complex(draw, radius * prim.sin(turn)) * math.sqrt(0.5)
    centre, spread = (stretched(as_tensor(x, draw.dtype), draw.shape) for x in (mean, std))
    return (centre + spread * draw).cast(dtype)


@takes_sizes
def randn(shape: Any, dtype: Any = None, name: str | None = None, **options: Any) -> Any:
    """Normal, with mean 0 and variance 1."""
    return gaussian(shape, dtype, 0.0, 1.0, name=name, **options)


standard_normal = randn


def gaussian(shape: Any, dtype: Any, mean: Any, std: Any, seed: int = 0, **options: Any) -> Any:
    return _normal(draw_key(seed), shape, dtype, mean, std, **options)


@aliased(size="shape")
def normal(
    mean: Any = 0.0, std: Any = 1.0, shape: Any = None, name: str | None = None, *, out: Any = None
) -> Any:
    """Normal. If the mean or the deviation is a tensor, the result has its shape and dtype."""
    model = next((x for x in (mean, std) if isinstance(x, TensorBase)), None)
    if model is None and shape is None:
        raise error(TypeError, "normal", "needs a shape, or a tensor as the mean or the deviation")
    if model is None:
        dtype = DType.COMPLEX64 if isinstance(mean, complex) else None
        return gaussian(shape, dtype, mean, std, name=name, out=out)
    if shape is not None and list(shape) != model.shape:
        raise error(ValueError, "normal", f"got the shape {shape} and a tensor of {model.shape}")
    shape = sizes_of(model)
    std = std.reshape(shape).cast(model.dtype) if isinstance(std, TensorBase) else std
    dtype = model.dtype.complex_type if isinstance(mean, complex) else model.dtype
    result = mean + std * gaussian(shape, dtype, 0.0, 1.0, name=name)
    return result if out is None else assign(result, out)


@operation()
def _randint(key: Tensor, low: Scalar, high: Scalar, shape: Sizes, dtype: DTypeLike) -> Tensor:
    if dtype.kind not in "iu":
        raise TypeError(f"expected an integer type, but got {dtype.label}")
    a, b, *_ = philox(key, shape)
    least, end = (as_tensor(bound, DType.INT64) for bound in (low, high))
    return (least + (a << 31 ^ b) % (end - least)).cast(dtype)


@aliased(size="shape")
def randint(
    low: int = 0, high: int | None = None, shape: Any = (1,), dtype: Any = None, name: Any = None
) -> Any:
    """Integers in [low, high), or in [0, low) without `high`."""
    low, high = (0, low) if high is None else (low, high)
    if low >= high:
        raise error(ValueError, "randint", f"the range from {low} to {high} is empty")
    if isinstance(low, Integral) and isinstance(high, Integral) and int(high) - int(low) >= 2**63:
        text = f"the range from {low} to {high} has 2**63 numbers or more"
        raise error(ValueError, "randint", text)
    return _randint(draw_key(), low, high, shape, dtype or DType.INT64, name)

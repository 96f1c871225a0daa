"""Writes casts, reductions, products and norms of vectors as Paddle's ops."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from oarlock._formats.counterparts import FLOATS, NUMBERS
from oarlock._formats.files.pir import Attribute, Type
from oarlock._formats.writing.calls import (
    alike,
    attribute_of,
    axis_operand,
    known,
    need,
    write_as,
    writes,
)
from oarlock._formats.writing.emitter import Emitted, Emitter, flat_integers
from oarlock.dialects.dtypes import DType


@writes("cast")
def _cast(out: Emitter, y: Type, x: Emitted, dtype: DType) -> Emitted:
    return out.cast(x, dtype)


@writes("sum")
def _sum(out: Emitter, y: Type, x: Emitted, axis: Any, dtype: Any, keepdim: Any) -> Emitted:
    operands = [out.cast(x, y.dtype if y.dtype in NUMBERS else _summed_as(y)), out.integers(axis)]
    total = Type(operands[0].dtype, y.shape)
    return out.cast(
        out.emit("sum", operands, total, dtype=total.dtype, keepdim=bool(keepdim)), y.dtype
    )


def _summed_as(y: Type) -> DType:
    need(y.dtype.is_float)
    return y.dtype.computed_as


@writes("mm")
def _mm(out: Emitter, y: Type, input: Emitted, mat2: Emitted) -> Emitted:
    return write_as(out, "matmul", x=input, y=mat2)


@writes("mish")
def _mish(out: Emitter, y: Type, x: Emitted) -> Emitted:
    return out.emit("mish", alike(out, FLOATS, x), y, **{"lambda": Attribute("f32", 20)})


@writes("clip")
def _clip(out: Emitter, y: Type, x: Emitted, min: Any, max: Any) -> Emitted:
    need(not any(isinstance(bound, Emitted) for bound in (min, max)))
    bounds = (-math.inf if min is None else min, math.inf if max is None else max)
    return out.emit("clip", alike(out, FLOATS, x, *bounds), y)


@writes("logsumexp")
def _logsumexp(out: Emitter, y: Type, x: Emitted, axis: Any, keepdim: Any) -> Emitted:
    need(0 < len(x.shape) <= 4)  # which is all that Paddle's kernel takes
    axes = known(axis)
    flags = {"keepdim": bool(keepdim), "reduce_all": not axes}
    return out.emit("logsumexp", alike(out, FLOATS, x), y, axis=axes or (0,), **flags)


@writes("prod")
def _prod(out: Emitter, y: Type, x: Emitted, axis: Any, keepdim: Any) -> Emitted:
    operands = [*alike(out, NUMBERS, x), out.integers(axis)]
    return out.emit("prod", operands, y, keepdim=bool(keepdim), reduce_all=not flat_integers(axis))


def _position(op: str) -> Callable[..., Emitted]:
    def row(out: Emitter, y: Type, x: Emitted, axis: Any, keepdim: Any, dtype: Any) -> Emitted:
        operands = [*alike(out, NUMBERS, x), axis_operand(out, axis)]
        flags = {"keepdims": bool(keepdim), "flatten": axis is None}
        return out.emit(op, operands, y, **flags, dtype=y.dtype)

    return row


writes("argmax")(_position("argmax"))
writes("argmin")(_position("argmin"))


@writes("linear")
def _linear(out: Emitter, y: Type, x: Emitted, weight: Emitted, bias: Emitted | None) -> Emitted:
    alike(out, FLOATS, x, weight, bias or x)
    need(bias is None or (bias.shape == y.shape[-1:] and len(weight.shape) == 2))
    product = out.emit("matmul", [x, weight], y, transpose_x=False, transpose_y=False)
    return product if bias is None else out.emit("add", [product, bias], y)


def _p_norm(out: Emitter, x: Emitted, p: Any, axis: int, keepdim: bool) -> Emitted:
    need(x.dtype in FLOATS and x.shape)
    k = axis % len(x.shape)
    type = Type(x.dtype, (*x.shape[:k], *[1] * keepdim, *x.shape[k + 1 :]))
    numbers = {"porder": attribute_of("f32", p, x.dtype), "epsilon": Attribute("f32", 1e-12)}
    return out.emit("p_norm", [x], type, **numbers, axis=k, keepdim=keepdim, asvector=False)


@writes("vector_norm")
def _vector_norm(out: Emitter, y: Type, x: Emitted, p: Any, axis: Any, keepdim: Any) -> Emitted:
    need(len(known(axis)) == 1)
    return _p_norm(out, x, p, known(axis)[0], bool(keepdim))


@writes("normalize")
def _normalize(out: Emitter, y: Type, x: Emitted, p: Any, axis: Any, epsilon: Any) -> Emitted:
    need(not isinstance(epsilon, Emitted))
    norm = _p_norm(out, x, p, known(axis)[0], True)
    divisor = out.emit("maximum", alike(out, FLOATS, norm, epsilon), norm.type)
    return out.emit("divide", [x, divisor], y)


@writes("pairwise_distance")
def _pairwise_distance(
    out: Emitter, type: Type, x: Emitted, y: Emitted, p: Any, epsilon: Any, keepdim: Any
) -> Emitted:
    need(x.shape == y.shape and not isinstance(epsilon, Emitted))
    difference = out.emit("subtract", alike(out, FLOATS, x, y), x.type)
    shifted = out.emit("add", alike(out, FLOATS, difference, epsilon), x.type)
    return _p_norm(out, shifted, p, -1, bool(keepdim))


@writes("diagflat")
def _diagflat(out: Emitter, y: Type, x: Emitted, offset: int) -> Emitted:
    need(x.dtype in NUMBERS and -1 not in x.shape and 0 not in x.shape)
    flat = out.reshape(x, [math.prod(x.shape)])
    return out.emit("diag", [flat], y, offset=int(offset), padding_value=Attribute("f32", 0))

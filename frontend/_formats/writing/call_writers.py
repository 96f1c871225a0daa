"""Writes a recorded call as the ops that Paddle has for it.

A row takes the emitter, the result's type, and by name those arguments that it knows. A call that
its row does not cover is left to be written as primitives.
"""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Sequence, Set
from typing import Any

import numpy as np

from oarlock._core.calls import Call
from oarlock._core.lines import user_line
from oarlock._core.operations import TABLE
from oarlock._formats.counterparts import COUNTERPARTS, FLOATS, NUMBERS, Counterpart
from oarlock._formats.files.pir import Attribute, Type
from oarlock._formats.reading.program_builder import as_call
from oarlock._formats.writing.emitter import Emitted, Emitter, flat_integers
from oarlock.dialects.dtypes import DType

_COUNTERPARTS = {row.function: row for row in COUNTERPARTS}
_ROWS: dict[str, Callable[..., Any]] = {}
_LAST = 2**31 - 1  # a slice's end that lies past any axis


class _NotCovered(Exception):
    pass


def write_call(
    out: Emitter, call: Call, operands: Sequence[Emitted], types: Sequence[Type]
) -> list[Emitted] | None:
    """The results, or None if there is no row for this call."""
    operation = TABLE[call.name].__self__  # type: ignore[attr-defined]
    given = call.bound(operands)

    def taken(names: Sequence[str]) -> dict[str, Any]:
        for name in given.keys() - set(names):
            _need(given[name] == operation.defaults[name])
        return {name: given.get(name, operation.defaults.get(name)) for name in names}

    try:
        if (same := _COUNTERPARTS.get(call.name)) is not None:
            names = [*same.operands, *(name for name, _ in same.attributes.values())]
            return [_counterpart(out, same, types[0], taken(names))]
        if (row := _ROWS.get(call.name)) is not None:
            _need(not any(x.dtype.is_complex for x in [*(y.type for y in operands), *types]))
            names = list(inspect.signature(row).parameters)[2:]
            if operation.returns:
                return row(out, types, **taken(names))
            return [row(out, types[0], **taken(names))]
    except _NotCovered:
        pass
    return None


def _call(out: Emitter, function: str, /, **arguments: Any) -> Emitted:
    """Writes another call, for a row that is made of several."""
    from oarlock._core.recording import declare_results  # xDSL is slow to import

    call, operands = as_call(function, arguments, Emitted)
    (declared,) = declare_results(call, operands, user_line())
    if (written := write_call(out, call, operands, [Type(*declared[:2])])) is None:
        raise _NotCovered
    return written[0]


def _need(condition: object) -> None:
    if not condition:
        raise _NotCovered


def _row(*names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def enter(function: Callable[..., Any]) -> Callable[..., Any]:
        _ROWS.update(dict.fromkeys(names, function))
        return function

    return enter


def _alike(out: Emitter, dtypes: Set[DType], *values: Any) -> list[Emitted]:
    """Tensors and numbers as tensors of one type, where that takes no promotion."""
    found = {x.dtype for x in values if isinstance(x, Emitted)}
    _need(len(found) == 1 and found <= dtypes)
    (dtype,) = found
    for x in (x for x in values if not isinstance(x, Emitted)):
        _need(type(x) in (int, float) and dtype in NUMBERS)
        _need(dtype.is_float or (type(x) is int and dtype.limits[0] <= x <= dtype.limits[1]))
    return [x if isinstance(x, Emitted) else out.number(x, dtype) for x in values]


def _attribute(kind: str, value: Any, dtype: DType) -> Attribute:
    _need(isinstance(value, str if kind == "str" else int | float))
    if kind == "f32" and math.isfinite(value):
        _need(abs(value) <= float(np.finfo(np.float32).max))
        _need(dtype is not DType.FLOAT64 or float(np.float32(value)) == value)
    _need(kind != "i32" or abs(value) <= _LAST)
    return Attribute(kind, value)


def _counterpart(out: Emitter, row: Counterpart, y: Type, arguments: dict[str, Any]) -> Emitted:
    operands = _alike(out, row.dtypes, *(arguments[name] for name in row.operands))
    attributes = {}
    for attribute, (name, kind) in row.attributes.items():
        if kind == "integers":
            operands.append(out.integers(arguments[name]))
        elif kind.endswith("s"):
            attributes[attribute] = Attribute(kind[:-1], _known(arguments[name]))
        else:
            attributes[attribute] = _attribute(kind, arguments[name], operands[0].dtype)
    return out.emit(row.op, operands, y, **attributes)


def _known(value: Any) -> tuple[int, ...]:
    found = flat_integers(value)
    _need(all(isinstance(item, int) for item in found))
    return tuple(found)


def _axis(out: Emitter, axis: Any) -> Emitted:
    (found,) = flat_integers(axis) or [0]
    return out.number(found, DType.INT32, (1,)) if isinstance(found, int) else out.integers(found)


@_row("cast")
def _cast(out: Emitter, y: Type, x: Emitted, dtype: DType) -> Emitted:
    return out.cast(x, dtype)


@_row("sum")
def _sum(out: Emitter, y: Type, x: Emitted, axis: Any, dtype: Any, keepdim: Any) -> Emitted:
    operands = [out.cast(x, y.dtype if y.dtype in NUMBERS else _summed_as(y)), out.integers(axis)]
    total = Type(operands[0].dtype, y.shape)
    return out.cast(
        out.emit("sum", operands, total, dtype=total.dtype, keepdim=bool(keepdim)), y.dtype
    )


def _summed_as(y: Type) -> DType:
    _need(y.dtype.is_float)
    return y.dtype.computed_as


@_row("mm")
def _mm(out: Emitter, y: Type, input: Emitted, mat2: Emitted) -> Emitted:
    return _call(out, "matmul", x=input, y=mat2)


@_row("mish")
def _mish(out: Emitter, y: Type, x: Emitted) -> Emitted:
    return out.emit("mish", _alike(out, FLOATS, x), y, **{"lambda": Attribute("f32", 20)})


@_row("clip")
def _clip(out: Emitter, y: Type, x: Emitted, min: Any, max: Any) -> Emitted:
    _need(not any(isinstance(bound, Emitted) for bound in (min, max)))
    bounds = (-math.inf if min is None else min, math.inf if max is None else max)
    return out.emit("clip", _alike(out, FLOATS, x, *bounds), y)


@_row("logsumexp")
def _logsumexp(out: Emitter, y: Type, x: Emitted, axis: Any, keepdim: Any) -> Emitted:
    _need(0 < len(x.shape) <= 4)  # which is all that Paddle's kernel takes
    axes = _known(axis)
    flags = {"keepdim": bool(keepdim), "reduce_all": not axes}
    return out.emit("logsumexp", _alike(out, FLOATS, x), y, axis=axes or (0,), **flags)


@_row("prod")
def _prod(out: Emitter, y: Type, x: Emitted, axis: Any, keepdim: Any) -> Emitted:
    operands = [*_alike(out, NUMBERS, x), out.integers(axis)]
    return out.emit("prod", operands, y, keepdim=bool(keepdim), reduce_all=not flat_integers(axis))


def _position(op: str) -> Callable[..., Emitted]:
    def row(out: Emitter, y: Type, x: Emitted, axis: Any, keepdim: Any, dtype: Any) -> Emitted:
        operands = [*_alike(out, NUMBERS, x), _axis(out, axis)]
        flags = {"keepdims": bool(keepdim), "flatten": axis is None}
        return out.emit(op, operands, y, **flags, dtype=y.dtype)

    return row


_ROWS.update(argmax=_position("argmax"), argmin=_position("argmin"))


@_row("linear")
def _linear(out: Emitter, y: Type, x: Emitted, weight: Emitted, bias: Emitted | None) -> Emitted:
    _alike(out, FLOATS, x, weight, bias or x)
    _need(bias is None or (bias.shape == y.shape[-1:] and len(weight.shape) == 2))
    product = out.emit("matmul", [x, weight], y, transpose_x=False, transpose_y=False)
    return product if bias is None else out.emit("add", [product, bias], y)


def _p_norm(out: Emitter, x: Emitted, p: Any, axis: int, keepdim: bool) -> Emitted:
    _need(x.dtype in FLOATS and x.shape)
    k = axis % len(x.shape)
    type = Type(x.dtype, (*x.shape[:k], *[1] * keepdim, *x.shape[k + 1 :]))
    numbers = {"porder": _attribute("f32", p, x.dtype), "epsilon": Attribute("f32", 1e-12)}
    return out.emit("p_norm", [x], type, **numbers, axis=k, keepdim=keepdim, asvector=False)


@_row("vector_norm")
def _vector_norm(out: Emitter, y: Type, x: Emitted, p: Any, axis: Any, keepdim: Any) -> Emitted:
    _need(len(_known(axis)) == 1)
    return _p_norm(out, x, p, _known(axis)[0], bool(keepdim))


@_row("normalize")
def _normalize(out: Emitter, y: Type, x: Emitted, p: Any, axis: Any, epsilon: Any) -> Emitted:
    _need(not isinstance(epsilon, Emitted))
    norm = _p_norm(out, x, p, _known(axis)[0], True)
    divisor = out.emit("maximum", _alike(out, FLOATS, norm, epsilon), norm.type)
    return out.emit("divide", [x, divisor], y)


@_row("pairwise_distance")
def _pairwise_distance(
    out: Emitter, type: Type, x: Emitted, y: Emitted, p: Any, epsilon: Any, keepdim: Any
) -> Emitted:
    _need(x.shape == y.shape and not isinstance(epsilon, Emitted))
    difference = out.emit("subtract", _alike(out, FLOATS, x, y), x.type)
    shifted = out.emit("add", _alike(out, FLOATS, difference, epsilon), x.type)
    return _p_norm(out, shifted, p, -1, bool(keepdim))


@_row("diagflat")
def _diagflat(out: Emitter, y: Type, x: Emitted, offset: int) -> Emitted:
    _need(x.dtype in NUMBERS and -1 not in x.shape and 0 not in x.shape)
    flat = out.reshape(x, [math.prod(x.shape)])
    return out.emit("diag", [flat], y, offset=int(offset), padding_value=Attribute("f32", 0))


@_row("layer_norm")
def _layer_norm(
    out: Emitter, y: Type, x: Emitted, normalized_shape: Any, weight: Any, bias: Any, epsilon: Any
) -> Emitted:
    tail = _known(normalized_shape)
    first = len(x.shape) - len(tail)
    _alike(out, FLOATS, x, weight or x, bias or x)
    # Paddle's predictor, as it is set up by default, normalizes the last axis only.
    _need(len(tail) == 1 and first > 0 and x.shape[first:] == tail)
    _need(all(factor is None or factor.shape == tail for factor in (weight, bias)))
    attributes = {"epsilon": _attribute("f32", epsilon, x.dtype), "begin_norm_axis": first}
    statistic = Type(x.dtype, x.shape[:first])
    ids = out.ids("layer_norm", [x, weight, bias], [y, statistic, statistic], **attributes)
    return Emitted(ids[0], *y)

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
from oarlock._core.operations import TABLE
from oarlock._formats.counterparts import BOOLS, COUNTERPARTS, FLOATS, NUMBERS, Counterpart
from oarlock._formats.emitter import Emitted, Emitter, flat_integers
from oarlock._formats.pir import Attribute, Type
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
            names = list(inspect.signature(row).parameters)[2:]
            if operation.returns:
                return row(out, types, **taken(names))
            return [row(out, types[0], **taken(names))]
    except _NotCovered:
        pass
    return None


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


@_row("concat")
def _concat(out: Emitter, y: Type, x: Sequence[Emitted], axis: Any) -> Emitted:
    return out.emit("concat", [list(x), _axis(out, axis)], y)


@_row("stack")
def _stack(out: Emitter, y: Type, x: Sequence[Emitted], axis: Any) -> Emitted:
    return out.emit("stack", [list(x)], y, axis=_known(axis)[0])


@_row("split")
def _split(out: Emitter, ys: list[Type], x: Emitted, num_or_sections: Any, axis: Any) -> Any:
    _alike(out, NUMBERS | BOOLS, x)
    if isinstance(num_or_sections, int):
        return out.emit_list("split_with_num", [x, _axis(out, axis)], ys, num=num_or_sections)
    return out.emit_list("split", [x, out.integers(num_or_sections), _axis(out, axis)], ys)


@_row("gather", "index_select")
def _gather(out: Emitter, y: Type, x: Emitted, index: Emitted, axis: Any) -> Emitted:
    _need(x.dtype in NUMBERS | BOOLS and len(index.shape) == 1)
    index, (found,) = out.cast(index, DType.INT64), flat_integers(axis) or [0]
    if isinstance(found, int):
        return out.emit("index_select", [x, index], y, axis=found % len(x.shape))
    return out.emit("gather", [x, index, _axis(out, axis)], y)


@_row("slice")
def _slice(out: Emitter, y: Type, input: Emitted, axes: Any, starts: Any, ends: Any) -> Emitted:
    along = tuple(axis % len(input.shape) for axis in _known(axes))
    _need(along and len(set(along)) == len(along))
    lists = {"axes": along, "infer_flags": (-1,) * len(along), "decrease_axis": ()}
    attributes = {name: Attribute("i64", items) for name, items in lists.items()}
    return out.emit("slice", [input, out.integers(starts), out.integers(ends)], y, **attributes)


@_row("getitem")
def _getitem(out: Emitter, y: Type, x: Emitted, index: Any, steps: Any) -> Emitted:
    """Paddle's slices take bounds of either sign at run time, which primitives do not."""
    _need(all(type(item) in (int, tuple) or item in (None, "...") for item in index))
    _need(all(step is None or (type(step) is int and step > 0) for step in steps))
    spare = len(x.shape) - sum(item not in (None, "...") for item in index)
    axis, strides = 0, iter(steps)
    for item in index:
        before, rest = x.shape[:axis], x.shape[axis:]
        if item is None:
            x = out.emit("unsqueeze", [x, out.integers(axis)], Type(x.dtype, (*before, 1, *rest)))
        elif isinstance(item, int):
            lists = {"axes": (axis,), "infer_flags": (1,), "decrease_axis": (axis,)}
            attributes = {name: Attribute("i64", items) for name, items in lists.items()}
            operands = [x, out.integers(item), out.integers(item + 1 or _LAST)]
            x = out.emit("slice", operands, Type(x.dtype, (*before, *rest[1:])), **attributes)
            continue
        elif item != "...":
            (start, end), step = item, next(strides) or 1
            if (start, end, step) != (None, None, 1):
                x = out.slice(
                    x, axis, start or 0, _LAST if end is None else end, step, y.shape[axis]
                )
        axis += spare if item == "..." else 1
    return x

"""Writes a recorded call as the ops that Paddle has for it.

A row takes the emitter, the result's type, and by name those arguments that it knows. A call that
its row does not cover is left to be written as primitives. The rows are in `*_writers.py`.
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
from oarlock._formats.counterparts import COUNTERPARTS, NUMBERS, Counterpart
from oarlock._formats.files.pir import Attribute, Type
from oarlock._formats.reading.program_builder import as_call
from oarlock._formats.writing.emitter import Emitted, Emitter, flat_integers
from oarlock.dialects.dtypes import DType

_COUNTERPARTS = {row.function: row for row in COUNTERPARTS}
CALL_ROWS: dict[str, Callable[..., Any]] = {}
LAST = 2**31 - 1  # a slice's end that lies past any axis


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
            need(given[name] == operation.defaults[name])
        return {name: given.get(name, operation.defaults.get(name)) for name in names}

    try:
        if (same := _COUNTERPARTS.get(call.name)) is not None:
            names = [*same.operands, *(name for name, _ in same.attributes.values())]
            return [_counterpart(out, same, types[0], taken(names))]
        if (row := CALL_ROWS.get(call.name)) is not None:
            need(not any(x.dtype.is_complex for x in [*(y.type for y in operands), *types]))
            names = list(inspect.signature(row).parameters)[2:]
            if operation.returns:
                return row(out, types, **taken(names))
            return [row(out, types[0], **taken(names))]
    except _NotCovered:
        pass
    return None


def write_as(out: Emitter, function: str, /, **arguments: Any) -> Emitted:
    """Writes another call, for a row that is made of several."""
    from oarlock._core.recording import declare_results  # xDSL is slow to import

    call, operands = as_call(function, arguments, Emitted)
    (declared,) = declare_results(call, operands, user_line())
    if (written := write_call(out, call, operands, [Type(*declared[:2])])) is None:
        raise _NotCovered
    return written[0]


def need(condition: object) -> None:
    """Without it, the row gives up."""
    if not condition:
        raise _NotCovered


def writes(*names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Enters a row for the functions of these names."""

    def enter(function: Callable[..., Any]) -> Callable[..., Any]:
        CALL_ROWS.update(dict.fromkeys(names, function))
        return function

    return enter


def alike(out: Emitter, dtypes: Set[DType], *values: Any) -> list[Emitted]:
    """Tensors and numbers as tensors of one type, where that takes no promotion."""
    found = {x.dtype for x in values if isinstance(x, Emitted)}
    need(len(found) == 1 and found <= dtypes)
    (dtype,) = found
    for x in (x for x in values if not isinstance(x, Emitted)):
        need(type(x) in (int, float) and dtype in NUMBERS)
        need(dtype.is_float or (type(x) is int and dtype.limits[0] <= x <= dtype.limits[1]))
    return [x if isinstance(x, Emitted) else out.number(x, dtype) for x in values]


def attribute_of(kind: str, value: Any, dtype: DType) -> Attribute:
    """Its kind must hold the value, and as exactly as an operand of `dtype` needs it."""
    need(isinstance(value, str if kind == "str" else int | float))
    if kind == "f32" and math.isfinite(value):
        need(abs(value) <= float(np.finfo(np.float32).max))
        need(dtype is not DType.FLOAT64 or float(np.float32(value)) == value)
    need(kind != "i32" or abs(value) <= LAST)
    return Attribute(kind, value)


def _counterpart(out: Emitter, row: Counterpart, y: Type, arguments: dict[str, Any]) -> Emitted:
    operands = alike(out, row.dtypes, *(arguments[name] for name in row.operands))
    attributes = {}
    for attribute, (name, kind) in row.attributes.items():
        if kind == "integers":
            operands.append(out.integers(arguments[name]))
        elif kind.endswith("s"):
            attributes[attribute] = Attribute(kind[:-1], known(arguments[name]))
        else:
            attributes[attribute] = attribute_of(kind, arguments[name], operands[0].dtype)
    return out.emit(row.op, operands, y, **attributes)


def known(value: Any) -> tuple[int, ...]:
    """The integers in it, of which none may wait for the run."""
    found = flat_integers(value)
    need(all(isinstance(item, int) for item in found))
    return tuple(found)


def axis_operand(out: Emitter, axis: Any) -> Emitted:
    (found,) = flat_integers(axis) or [0]
    return out.number(found, DType.INT32, (1,)) if isinstance(found, int) else out.integers(found)

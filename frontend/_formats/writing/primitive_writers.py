"""Writes primitives as Paddle's ops.

A row takes the emitter, the `SizeWriter`, the primitive, its result's type, its operands and its
settings. Types that Paddle's CPU kernels lack reach it widened, and its result is narrowed again.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from xdsl.ir import Block, SSAValue

from oarlock._formats.files.pir import Attribute, Type
from oarlock._formats.writing.emitter import ANYWHERE, Emitted, Emitter, wide
from oarlock._formats.writing.expansion import Expansion
from oarlock._formats.writing.scan_writer import write_scan
from oarlock._formats.writing.size_writer import SizeWriter
from oarlock.dialects.dtypes import DType
from oarlock.dialects.prim.base import Primitive
from oarlock.dialects.prim.control import ScanOp, SizeOp
from oarlock.dialects.prim.elementwise import broadcast_shape
from oarlock.dialects.prim.host import HostCallOp
from oarlock.dialects.prim.views import BroadcastOp, FullOp, replaced
from oarlock.dialects.sizes import Dim, Shape
from oarlock.dialects.syntax import Spec, spec_of

Row = Callable[..., Emitted]
# For host calls. These take the emitter, the results' types, the operands and the settings.
HOST_ROWS: dict[str, Callable[..., list[Emitted]]] = {}

# Ops that broadcast their operands themselves.
_BINARY = {
    "add": "add", "sub": "subtract", "mul": "multiply", "div": "divide", "rem": "remainder",
    "floordiv": "floor_divide", "pow": "elementwise_pow", "max": "maximum", "min": "minimum",
    "eq": "equal", "ne": "not_equal", "lt": "less_than", "le": "less_equal",
    "and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor",
}  # fmt: skip
_UNARY = "abs floor sqrt exp expm1 log log1p log2 log10 tanh erf sin cos tan"
_UNARY += " i0 i1 i0e i1e erfinv lgamma"
_TAKE_ANY_TYPE = {"cast", "reshape", "concat"}
_TAKE_BOOL = {"and", "or", "xor", "eq", "ne", "select", "check", "broadcast", "full"}
_TAKE_BOOL |= {"reduce_max", "reduce_min"}
_NUMBER = int, float, complex  # as opposed to a size formula


def write_expansion(
    out: Emitter, expansion: Expansion, inputs: Sequence[Emitted], callee: str
) -> list[Emitted]:
    """The results, which fail at run time for sizes that the expansion does not hold for."""
    size = SizeWriter(out, inputs, expansion.sources)
    try:
        results = _write_block(out, size, expansion.block, inputs)
    except NotImplementedError as problem:
        raise NotImplementedError(f"{callee} {problem}") from None
    if not expansion.relations:
        return results
    ok, text = size.holds(expansion.relations), f"the sizes do not fit the saved call of {callee}"
    return [out.checked(result, ok, "ValueError", text) for result in results]


def _write_block(
    out: Emitter, size: SizeWriter, block: Block, inputs: Sequence[Emitted]
) -> list[Emitted]:
    values: dict[SSAValue, Emitted] = dict(zip(block.args, inputs, strict=True))
    *primitives, end = block.ops
    for op in primitives:
        if isinstance(op, SizeOp):
            size.define(op.defines, values[op.counts])
            continue
        if isinstance(op, ScanOp):
            results = write_scan(out, size, op, [values[x] for x in op.operands], _write_block)
            values.update(zip(op.results, results, strict=True))
            continue
        if isinstance(op, HostCallOp):
            if (name := op.setting("routine")) not in HOST_ROWS:
                raise NotImplementedError(f"needs the routine {name}, which Paddle's format lacks")
            types = [Type(x.dtype, _declared(x.shape)) for x in map(spec_of, op.results)]
            results = HOST_ROWS[name](out, types, *map(values.get, op.operands), **op.own_settings)
            values.update(zip(op.results, results, strict=True))
            continue
        if (name := op.name.removeprefix("prim.")) not in ROWS or not isinstance(op, Primitive):
            raise NotImplementedError(f"needs {op.name}, which Paddle's format lacks")
        spec = spec_of(op.result)
        operands = [values[x] for x in op.operands]
        if name in _BINARY:
            operands = _unstretched(out, op, values)
        operands = [out.cast(x, _working(name, x.dtype)) for x in operands]
        type = Type(_working(name, spec.dtype), _declared(spec.shape))
        type = Type(DType.BOOL, type.shape) if name in ("lt", "le") else type
        result = ROWS[name](out, size, op, type, *operands, **op.settings)
        values[op.result] = out.cast(result, spec.dtype)
    return [values[x] for x in end.operands]


def _working(name: str, dtype: DType) -> DType:
    native = name in _TAKE_ANY_TYPE or (dtype is DType.BOOL and name in _TAKE_BOOL)
    return dtype if native else wide(dtype)


def _declared(shape: Shape) -> tuple[int, ...]:
    return tuple(size if isinstance(size, int) else -1 for size in shape)


def _unstretched(out: Emitter, op: Primitive, values: dict[SSAValue, Emitted]) -> list[Emitted]:
    """The operands as they were before a broadcast, as long as the result keeps its shape."""
    operands, specs = [values[x] for x in op.operands], list(map(spec_of, op.operands))
    for k, owner in enumerate(x.owner for x in op.operands):
        if isinstance(owner, BroadcastOp):
            small, spec = values[owner.operands[0]], spec_of(owner.operands[0])
        elif isinstance(owner, FullOp) and isinstance(owner.setting("value"), _NUMBER):
            small = _number(out, owner.setting("value"), specs[k].dtype)
            spec = Spec(specs[k].dtype, ())
        else:
            continue
        if broadcast_shape(spec, specs[1 - k]) == spec_of(op.result).shape:
            operands[k], specs[k] = small, spec
    return operands


def _number(out: Emitter, value: Any, dtype: DType) -> Emitted:
    """Rounded or wrapped as the primitive does it, which Paddle's `full` would refuse."""
    with np.errstate(all="ignore"):
        exact = FullOp.reference((), value, dtype).item()
    return out.cast(out.number(exact, _working("full", dtype)), dtype)


def plain(name: str, **attributes: Any) -> Row:
    def row(out: Emitter, size: SizeWriter, op: Primitive, y: Type, *operands: Emitted) -> Emitted:
        return out.emit(name, operands, y, **attributes)

    return row


def _same(out: Emitter, size: SizeWriter, op: Primitive, y: Type, x: Emitted, **_: Any) -> Emitted:
    """Also a cast, as every result is cast to its type."""
    return x


def _neg(out: Emitter, size: SizeWriter, op: Primitive, y: Type, x: Emitted) -> Emitted:
    return out.emit("multiply", [x, out.number(-1, x.dtype)], y)


def _polygamma(
    out: Emitter, size: SizeWriter, op: Primitive, y: Type, x: Emitted, order: int
) -> Emitted:
    return out.emit("polygamma", [x], y, n=order) if order else out.emit("digamma", [x], y)


def _check(
    out: Emitter, size: SizeWriter, op: Primitive, y: Type, x: Emitted, ok: Emitted, **report: Any
) -> Emitted:
    limit = report["limit"] if isinstance(report["limit"], int) else "?"
    return out.checked(x, ok, report["error"], report["message"].format(value="?", limit=limit))


def _full(
    out: Emitter, size: SizeWriter, op: Primitive, y: Type, shape: Shape, value: Any, dtype: DType
) -> Emitted:
    if isinstance(value, _NUMBER):
        element = out.cast(_number(out, value, dtype), y.dtype)
    else:
        element = out.cast(out.reshape(size(value), []), y.dtype)
    return out.expand(element, size.shape(shape)) if shape else element


def _positions(out: Emitter, size: SizeWriter, start: Dim, count: Dim, step: Dim) -> Emitted:
    type = Type(DType.INT64, _declared((count,)))
    bounds = [size.tensor(bound) for bound in (0, count, 1)]
    result = out.emit("arange", bounds, type, dtype=DType.INT64, place=ANYWHERE)
    result = result if step == 1 else out.emit("multiply", [result, size.tensor(step)], type)
    return result if start == 0 else out.emit("add", [result, size.tensor(start)], type)


def _along(out: Emitter, size: SizeWriter, vector: Emitted, axis: int, shape: Shape) -> Emitted:
    """A vector, laid along one axis of `shape` and repeated along the others."""
    if len(shape) == 1:
        return vector
    line = out.reshape(vector, size.shape(replaced((1,) * len(shape), axis, shape[axis])))
    return out.expand(line, size.shape(shape))


def _iota(out: Emitter, size: SizeWriter, op: Primitive, y: Type, shape: Shape, axis: int) -> Any:
    return _along(out, size, _positions(out, size, 0, shape[axis], 1), axis, shape)


def _broadcast(out: Emitter, size: SizeWriter, op: Any, y: Type, x: Emitted, shape: Shape) -> Any:
    return out.expand(x, size.shape(shape))


def _reshape(out: Emitter, size: SizeWriter, op: Any, y: Type, x: Emitted, shape: Shape) -> Any:
    return out.reshape(x, size.shape(shape))


def _transpose(out: Emitter, size: SizeWriter, op: Any, y: Type, x: Emitted, order: Any) -> Any:
    return out.emit("transpose", [x], y, perm=order) if order else x


def _slice(
    out: Emitter, size: SizeWriter, op: Primitive, y: Type, x: Emitted, **window: Any
) -> Any:
    before = spec_of(op.operands[0]).shape
    axes = zip(before, window["starts"], window["steps"], window["shape"], strict=True)
    for axis, (length, start, step, count) in enumerate(axes):
        if not isinstance(step, int):
            type = Type(x.dtype, replaced(x.shape, axis, y.shape[axis]))
            index = _positions(out, size, start, count, step)
            x = out.emit("index_select", [x, index], type, axis=axis)
            continue
        if step < 0:
            x = out.emit("flip", [x], x.type, axis=(axis,))
            start, step = length - 1 - start, -step
        if (start, step, count) != (0, 1, length):
            x = out.slice(x, axis, size(start), size(start + count * step), step, y.shape[axis])
    return x


def _windows(
    out: Emitter, size: SizeWriter, op: Primitive, y: Type, x: Emitted, **window: Any
) -> Any:
    """Each axis in turn is picked from, and cut into its windows and their taps."""
    shape, rank = spec_of(op.operands[0]).shape, len(window["taps"])
    kept = len(shape) - rank
    axes = zip(*(window[key] for key in ("counts", "taps", "strides", "dilations")), strict=True)
    for axis, (count, taps, stride, dilation) in reversed(list(enumerate(axes, kept))):
        starts = out.reshape(_positions(out, size, 0, count, stride), [size(count), 1])
        operands = [starts, _positions(out, size, 0, taps, dilation)]
        places = out.emit("add", operands, Type(DType.INT64, _declared((count, taps))))
        type = Type(x.dtype, _declared(replaced(shape, axis, count * taps)))
        x = out.emit("index_select", [x, out.reshape(places, [-1])], type, axis=axis)
        shape = (*shape[:axis], count, taps, *shape[axis + 1 :])
        x = out.reshape(x, size.shape(shape))
    order = (*range(kept), *range(kept, len(shape), 2), *range(kept + 1, len(shape), 2))
    return out.emit("transpose", [x], y, perm=order)


def _scattered(
    out: Emitter, size: SizeWriter, x: Emitted, index: Emitted, axis: int, shape: Shape
) -> Emitted:
    zeros = out.expand(out.number(0, x.dtype), size.shape(shape))
    attributes = {"axis": axis, "reduce": "add", "include_self": True}
    return out.emit("put_along_axis", [zeros, index, x], zeros.type, **attributes)


def _pad(out: Emitter, size: SizeWriter, op: Primitive, y: Type, x: Emitted, **window: Any) -> Any:
    shape = spec_of(op.operands[0]).shape
    axes = zip(window["shape"], window["starts"], window["steps"], shape, strict=True)
    for axis, (length, start, step, count) in enumerate(axes):
        if (start, step, count) != (0, 1, length):
            index = _along(out, size, _positions(out, size, start, count, step), axis, shape)
            shape = replaced(shape, axis, length)
            x = _scattered(out, size, x, index, axis, shape)
    return x


def _scatter_add(
    out: Emitter, writer: SizeWriter, op: Primitive, y: Type, x: Emitted, index: Emitted, **at: Any
) -> Emitted:
    return _scattered(out, writer, x, index, at["axis"], spec_of(op.result).shape)


def _gather(out: Emitter, size: SizeWriter, op: Any, y: Type, *operands: Any, axis: int) -> Any:
    return out.emit("take_along_axis", operands, y, axis=axis)


def _concat(out: Emitter, size: SizeWriter, op: Any, y: Type, *parts: Emitted, axis: int) -> Any:
    return out.concat(list(parts), axis)


def _reduce(out: Emitter, size: SizeWriter, op: Any, y: Type, x: Emitted, axes: Any) -> Emitted:
    if not axes:
        return x
    if x.dtype is DType.BOOL:
        name = "any" if op.combine == "max" else "all"
        return out.emit(name, [x], y, axis=Attribute("i64", axes), keepdim=True)
    if op.combine in ("sum", "prod"):
        extra = {"dtype": x.dtype} if op.combine == "sum" else {"reduce_all": False}
        return out.emit(op.combine, [x, out.integers(axes)], y, keepdim=True, **extra)
    # The primitive gives the neutral element for an empty axis, which Paddle's op refuses.
    dtype, shape = spec_of(op.result).dtype, spec_of(op.operands[0]).shape
    neutral = _number(out, dtype.limits[op.combine == "min"], x.dtype)
    for axis in (axis for axis in axes if x.shape[axis] < 1):
        x = out.concat([x, out.expand(neutral, size.shape(replaced(shape, axis, 1)))], axis)
        shape = replaced(shape, axis, shape[axis] + 1)
    return out.emit(op.combine, [x, out.integers(axes)], y, keepdim=True)


def _bitcast(*_: Any) -> Emitted:
    raise NotImplementedError("a view with another dtype cannot be saved")


ROWS: dict[str, Row] = {
    **{name: plain(op) for name, op in _BINARY.items()},
    **{name: plain(name) for name in _UNARY.split()},
    **dict.fromkeys(["cast", "copy", "stop_gradient"], _same),
    **dict.fromkeys(["reduce_sum", "reduce_prod", "reduce_max", "reduce_min"], _reduce),
    "round": plain("round", decimals=0),
    "shl": plain("bitwise_left_shift", is_arithmetic=True),
    "shr": plain("bitwise_right_shift", is_arithmetic=True),
    "select": plain("where"),
    "matmul": plain("matmul", transpose_x=False, transpose_y=False),
    "neg": _neg,
    "bitcast": _bitcast,
    "copysign": plain("copysign"),
    "polygamma": _polygamma,
    "check": _check,
    "full": _full,
    "iota": _iota,
    "broadcast": _broadcast,
    "reshape": _reshape,
    "transpose": _transpose,
    "slice": _slice,
    "windows": _windows,
    "pad": _pad,
    "concat": _concat,
    "gather": _gather,
    "scatter_add": _scatter_add,
}

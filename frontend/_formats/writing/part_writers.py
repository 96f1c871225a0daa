"""Writes the calls that fill, join and part tensors, or read and write their parts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock._formats.counterparts import BOOLS, INTEGERS, NUMBERS
from oarlock._formats.files.pir import Attribute, Type
from oarlock._formats.writing.call_writers import _LAST, _alike, _axis, _call, _known, _need, _row
from oarlock._formats.writing.emitter import Emitted, Emitter, flat_integers
from oarlock.dialects.dtypes import DType, decode, encode


def _filling(out: Emitter, value: Any, dtype: DType) -> Emitted:
    _need(dtype in NUMBERS | BOOLS)
    if isinstance(value, Emitted):
        return out.cast(value, dtype)
    return out.number(decode(encode(value, dtype)).item(), dtype)


@_row("full")
def _full(out: Emitter, y: Type, shape: Any, fill_value: Any, dtype: Any) -> Emitted:
    value = _filling(out, fill_value, y.dtype)
    if value.type == y:
        return value
    return out.emit("full_with_tensor", [value, out.integers(shape)], y, dtype=y.dtype)


@_row("full_like")
def _full_like(out: Emitter, y: Type, x: Emitted, fill_value: Any, dtype: Any) -> Emitted:
    return _full(out, y, out.shape(x) if -1 in y.shape else y.shape, fill_value, dtype)


@_row("expand_as")
def _expand_as(out: Emitter, type: Type, x: Emitted, y: Emitted) -> Emitted:
    return out.emit("expand", [*_alike(out, NUMBERS | BOOLS, x), out.shape(y)], type)


@_row("where")
def _where(out: Emitter, type: Type, condition: Emitted, x: Any, y: Any) -> Emitted:
    """Paddle's op does not broadcast, so the condition first takes the common shape."""
    _need(condition.dtype is DType.BOOL and x is not None and y is not None)
    sides = _alike(out, NUMBERS, x, y)
    for side in (side for side in sides if side.shape):
        nowhere = _full(out, Type(DType.BOOL, side.shape), out.shape(side), False, DType.BOOL)
        condition = _call(out, "logical_or", x=condition, y=nowhere)
    spread = [out.emit("expand", [side, out.shape(condition)], type) for side in sides]
    return out.emit("where", [condition, *spread], type)


@_row("masked_fill")
def _masked_fill(out: Emitter, y: Type, x: Emitted, mask: Emitted, value: Any) -> Emitted:
    _need(not isinstance(value, Emitted))
    return _where(out, y, mask, _filling(out, value, x.dtype), x)


@_row("transpose")
def _transpose(out: Emitter, y: Type, x: Emitted, perm: Any) -> Emitted:
    order = tuple(axis % len(x.shape) for axis in _known(perm))
    return out.emit("transpose", _alike(out, NUMBERS | BOOLS, x), y, perm=order)


@_row("roll")
def _roll(out: Emitter, y: Type, x: Emitted, shifts: Any, axis: Any) -> Emitted:
    operands = [*_alike(out, NUMBERS, x), out.integers(shifts)]
    return out.emit("roll", operands, y, axis=Attribute("i64", _known(axis)))


@_row("unstack")
def _unstack(out: Emitter, ys: list[Type], x: Emitted, axis: int, num: Any = None) -> Any:
    _need(ys)
    return out.emit_list("unstack", _alike(out, NUMBERS, x), ys, axis=axis, num=len(ys))


@_row("unbind")
def _unbind(out: Emitter, ys: list[Type], input: Emitted, axis: int) -> Any:
    return _unstack(out, ys, input, axis)


@_row("concat")
def _concat(out: Emitter, y: Type, x: Sequence[Emitted], axis: Any) -> Emitted:
    return out.emit("concat", [list(x), _axis(out, axis)], y)


@_row("stack")
def _stack(out: Emitter, y: Type, x: Sequence[Emitted], axis: Any) -> Emitted:
    return out.emit("stack", [list(x)], y, axis=_known(axis)[0])


@_row("split")
def _split(out: Emitter, ys: list[Type], x: Emitted, num_or_sections: Any, axis: Any) -> Any:
    _alike(out, NUMBERS | BOOLS, x)
    axis = axis % len(x.shape) if isinstance(axis, int) else axis  # or fed sections fail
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


def _is_position(item: Any, most_axes: int = 0) -> bool:
    return isinstance(item, Emitted) and item.dtype in INTEGERS and len(item.shape) <= most_axes


def _is_basic(item: Any) -> bool:
    return type(item) in (int, tuple) or item in (None, "...") or _is_position(item)


def _goes_forward(steps: Sequence[Any]) -> bool:
    return all(step is None or (type(step) is int and step > 0) for step in steps)


def _after(out: Emitter, index: Emitted) -> Emitted:
    """The end of the slice that has this one element."""
    is_last = out.cast(_call(out, "equal", x=index, y=-1), DType.INT64)
    step = _call(out, "add", x=_call(out, "multiply", x=is_last, y=_LAST), y=1)
    return _call(out, "add", x=out.cast(index, DType.INT64), y=step)


@_row("getitem")
def _getitem(out: Emitter, y: Type, x: Emitted, index: Any, steps: Any) -> Emitted:
    """Paddle's slices take bounds of either sign at run time, which primitives do not."""
    others = [item for item in index if not _is_basic(item)]
    _need(len(others) <= 1 and all(_is_position(item, 1) for item in others))
    _need(_goes_forward(steps))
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
        elif isinstance(item, Emitted):
            _need(x.dtype in NUMBERS | BOOLS)
            operands = [x, item, _axis(out, axis)]
            x = out.emit("gather", operands, Type(x.dtype, (*before, *item.shape, *rest[1:])))
        elif item != "...":
            (start, end), step = item, next(strides) or 1
            if (start, end, step) != (None, None, 1):
                end = _LAST if end is None else end
                x = out.slice(x, axis, start or 0, end, step, y.shape[axis])
        axis += spare if item == "..." else 1 + min(len(x.shape) - len(before + rest), 0)
    return x


@_row("setitem")
def _setitem(out: Emitter, y: Type, x: Emitted, index: Any, steps: Any, value: Any) -> Emitted:
    _need(all(map(_is_basic, index)) and None not in index and _goes_forward(steps))
    axis, strides, spans, dropped = 0, iter(steps), {}, []
    for item in index:
        if type(item) is tuple:
            spans[axis] = item[0] or 0, _LAST if item[1] is None else item[1], next(strides) or 1
        elif isinstance(item, int):
            spans[axis] = item, item + 1 or _LAST, 1
        elif isinstance(item, Emitted):
            spans[axis] = item, _after(out, item), 1
        dropped += [axis] if type(item) in (int, Emitted) else []
        axis += len(x.shape) - len(index) + 1 if item == "..." else 1
    value = _filling(out, value, x.dtype)
    _need(spans and len(value.shape) <= len(x.shape) - len(dropped))
    lists = {"axes": tuple(spans), "decrease_axes": tuple(dropped), "none_axes": ()}
    attributes = {name: Attribute("i64", items) for name, items in lists.items()}
    bounds = [out.integers(column) for column in zip(*spans.values(), strict=True)]
    return out.emit("set_value_with_tensor", [x, value, *bounds], y, **attributes)

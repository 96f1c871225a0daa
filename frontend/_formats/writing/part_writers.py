"""Writes the calls that fill, join and part tensors, or read and write their parts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock._formats.counterparts import BOOLS, INTEGERS, NUMBERS
from oarlock._formats.files.pir import Attribute, Type
from oarlock._formats.writing.calls import LAST, alike, axis_operand, known, need, write_as, writes
from oarlock._formats.writing.emitter import Emitted, Emitter, flat_integers
from oarlock.dialects.dtypes import DType, decode, encode


def _filling(out: Emitter, value: Any, dtype: DType) -> Emitted:
    need(dtype in NUMBERS | BOOLS)
    if isinstance(value, Emitted):
        return out.cast(value, dtype)
    return out.number(decode(encode(value, dtype)).item(), dtype)


@writes("full")
def _full(out: Emitter, y: Type, shape: Any, fill_value: Any, dtype: Any) -> Emitted:
    value = _filling(out, fill_value, y.dtype)
    if value.type == y:
        return value
    return out.emit("full_with_tensor", [value, out.integers(shape)], y, dtype=y.dtype)


@writes("full_like")
def _full_like(out: Emitter, y: Type, x: Emitted, fill_value: Any, dtype: Any) -> Emitted:
    return _full(out, y, out.shape(x) if -1 in y.shape else y.shape, fill_value, dtype)


@writes("expand_as")
def _expand_as(out: Emitter, type: Type, x: Emitted, y: Emitted) -> Emitted:
    return out.emit("expand", [*alike(out, NUMBERS | BOOLS, x), out.shape(y)], type)


@writes("where")
def _where(out: Emitter, type: Type, condition: Emitted, x: Any, y: Any) -> Emitted:
    """Paddle's op does not broadcast, so the condition first takes the common shape."""
    need(condition.dtype is DType.BOOL and x is not None and y is not None)
    sides = alike(out, NUMBERS, x, y)
    for side in (side for side in sides if side.shape):
        nowhere = _full(out, Type(DType.BOOL, side.shape), out.shape(side), False, DType.BOOL)
        condition = write_as(out, "logical_or", x=condition, y=nowhere)
    spread = [out.emit("expand", [side, out.shape(condition)], type) for side in sides]
    return out.emit("where", [condition, *spread], type)


@writes("masked_fill")
def _masked_fill(out: Emitter, y: Type, x: Emitted, mask: Emitted, value: Any) -> Emitted:
    need(not isinstance(value, Emitted))
    return _where(out, y, mask, _filling(out, value, x.dtype), x)


@writes("transpose")
def _transpose(out: Emitter, y: Type, x: Emitted, perm: Any) -> Emitted:
    order = tuple(axis % len(x.shape) for axis in known(perm))
    return out.emit("transpose", alike(out, NUMBERS | BOOLS, x), y, perm=order)


@writes("roll")
def _roll(out: Emitter, y: Type, x: Emitted, shifts: Any, axis: Any) -> Emitted:
    operands = [*alike(out, NUMBERS, x), out.integers(shifts)]
    return out.emit("roll", operands, y, axis=Attribute("i64", known(axis)))


@writes("unstack")
def _unstack(out: Emitter, ys: list[Type], x: Emitted, axis: int, num: Any = None) -> Any:
    need(ys)
    return out.emit_list("unstack", alike(out, NUMBERS, x), ys, axis=axis, num=len(ys))


@writes("unbind")
def _unbind(out: Emitter, ys: list[Type], input: Emitted, axis: int) -> Any:
    return _unstack(out, ys, input, axis)


@writes("concat")
def _concat(out: Emitter, y: Type, x: Sequence[Emitted], axis: Any) -> Emitted:
    return out.emit("concat", [list(x), axis_operand(out, axis)], y)


@writes("stack")
def _stack(out: Emitter, y: Type, x: Sequence[Emitted], axis: Any) -> Emitted:
    return out.emit("stack", [list(x)], y, axis=known(axis)[0])


@writes("split")
def _split(out: Emitter, ys: list[Type], x: Emitted, num_or_sections: Any, axis: Any) -> Any:
    alike(out, NUMBERS | BOOLS, x)
    axis = axis % len(x.shape) if isinstance(axis, int) else axis  # or fed sections fail
    if isinstance(num_or_sections, int):
        return out.emit_list(
            "split_with_num", [x, axis_operand(out, axis)], ys, num=num_or_sections
        )
    return out.emit_list("split", [x, out.integers(num_or_sections), axis_operand(out, axis)], ys)


@writes("gather", "index_select")
def _gather(out: Emitter, y: Type, x: Emitted, index: Emitted, axis: Any) -> Emitted:
    need(x.dtype in NUMBERS | BOOLS and len(index.shape) == 1)
    index, (found,) = out.cast(index, DType.INT64), flat_integers(axis) or [0]
    if isinstance(found, int):
        return out.emit("index_select", [x, index], y, axis=found % len(x.shape))
    return out.emit("gather", [x, index, axis_operand(out, axis)], y)


@writes("slice")
def _slice(out: Emitter, y: Type, input: Emitted, axes: Any, starts: Any, ends: Any) -> Emitted:
    along = tuple(axis % len(input.shape) for axis in known(axes))
    need(along and len(set(along)) == len(along))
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
    is_last = out.cast(write_as(out, "equal", x=index, y=-1), DType.INT64)
    step = write_as(out, "add", x=write_as(out, "multiply", x=is_last, y=LAST), y=1)
    return write_as(out, "add", x=out.cast(index, DType.INT64), y=step)


@writes("getitem")
def _getitem(out: Emitter, y: Type, x: Emitted, index: Any, steps: Any) -> Emitted:
    """Paddle's slices take bounds of either sign at run time, which primitives do not."""
    others = [item for item in index if not _is_basic(item)]
    need(len(others) <= 1 and all(_is_position(item, 1) for item in others))
    need(_goes_forward(steps))
    spare = len(x.shape) - sum(item not in (None, "...") for item in index)
    axis, strides = 0, iter(steps)
    for item in index:
        before, rest = x.shape[:axis], x.shape[axis:]
        if item is None:
            x = out.emit("unsqueeze", [x, out.integers(axis)], Type(x.dtype, (*before, 1, *rest)))
        elif isinstance(item, int):
            lists = {"axes": (axis,), "infer_flags": (1,), "decrease_axis": (axis,)}
            attributes = {name: Attribute("i64", items) for name, items in lists.items()}
            operands = [x, out.integers(item), out.integers(item + 1 or LAST)]
            x = out.emit("slice", operands, Type(x.dtype, (*before, *rest[1:])), **attributes)
        elif isinstance(item, Emitted):
            need(x.dtype in NUMBERS | BOOLS)
            operands = [x, item, axis_operand(out, axis)]
            x = out.emit("gather", operands, Type(x.dtype, (*before, *item.shape, *rest[1:])))
        elif item != "...":
            (start, end), step = item, next(strides) or 1
            if (start, end, step) != (None, None, 1):
                end = LAST if end is None else end
                x = out.slice(x, axis, start or 0, end, step, y.shape[axis])
        axis += spare if item == "..." else 1 + min(len(x.shape) - len(before + rest), 0)
    return x


@writes("setitem")
def _setitem(out: Emitter, y: Type, x: Emitted, index: Any, steps: Any, value: Any) -> Emitted:
    need(all(map(_is_basic, index)) and None not in index and _goes_forward(steps))
    axis, strides, spans, dropped = 0, iter(steps), {}, []
    for item in index:
        if type(item) is tuple:
            spans[axis] = item[0] or 0, LAST if item[1] is None else item[1], next(strides) or 1
        elif isinstance(item, int):
            spans[axis] = item, item + 1 or LAST, 1
        elif isinstance(item, Emitted):
            spans[axis] = item, _after(out, item), 1
        dropped += [axis] if type(item) in (int, Emitted) else []
        axis += len(x.shape) - len(index) + 1 if item == "..." else 1
    value = _filling(out, value, x.dtype)
    need(spans and len(value.shape) <= len(x.shape) - len(dropped))
    lists = {"axes": tuple(spans), "decrease_axes": tuple(dropped), "none_axes": ()}
    attributes = {name: Attribute("i64", items) for name, items in lists.items()}
    bounds = [out.integers(column) for column in zip(*spans.values(), strict=True)]
    return out.emit("set_value_with_tensor", [x, value, *bounds], y, **attributes)

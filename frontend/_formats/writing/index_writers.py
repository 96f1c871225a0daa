"""Writes the calls and the primitives that index, sort or accumulate as Paddle's ops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from oarlock._formats.counterparts import BOOLS, INTEGERS, NUMBERS
from oarlock._formats.files.pir import Attribute, Type
from oarlock._formats.writing.calls import alike, known, need, writes
from oarlock._formats.writing.emitter import Emitted, Emitter
from oarlock._formats.writing.primitive_writers import ROWS
from oarlock._formats.writing.size_writer import SizeWriter
from oarlock.dialects.dtypes import DType
from oarlock.dialects.prim.base import Primitive
from oarlock.dialects.sizes import Dim, Shape
from oarlock.dialects.syntax import spec_of

_INCLUSIVE = {"exclusive": False, "reverse": False}
_REDUCERS = {"set": "assign", "sum": "add", "prod": "mul", "max": "amax", "min": "amin"}


@writes("sort")
def _sort(out: Emitter, y: Type, x: Emitted, axis: Any, descending: Any, stable: Any) -> Emitted:
    alike(out, NUMBERS, x)
    order = {"axis": known(axis)[0], "descending": bool(descending), "stable": True}
    return out.with_indices("argsort", x, **order)[0]


@writes("topk")
def _topk(out: Emitter, ys: list[Type], x: Emitted, k: Any, axis: Any, largest: Any) -> Any:
    count = out.number(k, DType.INT32, (1,)) if isinstance(k, int) else out.integers(k)
    order = {"axis": (*known(axis), -1)[0], "largest": bool(largest), "sorted": True}
    return out.emit_several("topk", [*alike(out, NUMBERS, x), count], ys, **order)


@writes("gather_nd")
def _gather_nd(out: Emitter, y: Type, x: Emitted, index: Emitted) -> Emitted:
    need(x.dtype in NUMBERS | BOOLS and index.dtype in INTEGERS)
    return out.emit("gather_nd", [x, index], y)


@writes("scatter")
def _rows(out: Emitter, y: Type, x: Emitted, index: Emitted, updates: Any, overwrite: Any) -> Any:
    need(x.dtype in NUMBERS and index.dtype in INTEGERS)
    return out.emit("scatter", [x, index, updates], y, overwrite=bool(overwrite))


@writes("nonzero")
def _nonzero(out: Emitter, y: Type, x: Emitted) -> Emitted:
    return out.emit("nonzero", alike(out, NUMBERS | BOOLS, x), y)


@writes("masked_select")
def _masked_select(out: Emitter, y: Type, x: Emitted, mask: Emitted) -> Emitted:
    return out.emit("masked_select", [*alike(out, NUMBERS, x), mask], y)


def _distinct(op: str, flags: Sequence[str], **more: bool) -> Callable[..., list[Emitted]]:
    def row(out: Emitter, ys: list[Type], x: Emitted, wanted: Any, axis: Any, dtype: Any) -> Any:
        need(x.shape)
        asked = {f"return_{flag}": value for flag, value in zip(flags, wanted, strict=True)}
        along, types = Attribute("i32", known(axis)), [ys[0], *[Type(dtype, (-1,))] * len(flags)]
        operands = alike(out, NUMBERS, x)
        values, *extras = out.emit_several(
            op, operands, types, **asked, axis=along, dtype=dtype, **more
        )
        return [values, *(x for x, is_wanted in zip(extras, wanted, strict=True) if is_wanted)]

    return row


writes("unique")(_distinct("unique", ["index", "inverse", "counts"], is_sorted=True))
writes("unique_consecutive")(_distinct("unique_consecutive", ["inverse", "counts"]))


def _argsort(
    out: Emitter, size: SizeWriter, op: Primitive, y: Type, x: Emitted, count: Dim, descending: bool
) -> Emitted:
    order = out.with_indices("argsort", x, axis=-1, descending=descending, stable=True)[1]
    if count == spec_of(op.operands[0]).shape[-1]:
        return order
    return out.slice(order, len(x.shape) - 1, 0, size(count), 1, y.shape[-1])


def _search(out: Emitter, size: SizeWriter, op: Any, y: Type, *operands: Any, right: bool) -> Any:
    return out.emit("searchsorted", operands, y, out_int32=False, right=right)


def _cumsum(out: Emitter, size: SizeWriter, op: Any, y: Type, x: Emitted, axis: int) -> Emitted:
    along = out.number(axis, DType.INT32, (1,))
    return out.emit("cumsum", [x, along], y, flatten=False, **_INCLUSIVE)


def _cumprod(out: Emitter, size: SizeWriter, op: Any, y: Type, x: Emitted, axis: int) -> Emitted:
    return out.emit("cumprod", [x], y, dim=axis, **_INCLUSIVE)


def _cummax(out: Emitter, size: SizeWriter, op: Any, y: Type, x: Emitted, axis: int) -> Emitted:
    return out.with_indices("cummax", x, axis=axis, dtype=DType.INT64)[0]


def _logcumsumexp(out: Emitter, size: SizeWriter, op: Any, y: Type, x: Any, axis: int) -> Emitted:
    return out.emit("logcumsumexp", [x], y, axis=axis, flatten=False, **_INCLUSIVE)


def _recur(
    out: Emitter, size: SizeWriter, op: Any, y: Type, factors: Emitted, x: Emitted, axis: int
) -> Emitted:
    """Paddle has no op for it. Each turn of a loop joins totals that lie twice as far apart."""
    shape = spec_of(op.result).shape
    place = ROWS["iota"](out, size, op, y, shape, axis)
    zero, one, length = map(size.tensor, (0, 1, shape[axis]))

    def is_within(gap: Emitted) -> Emitted:
        return out.emit("less_than", [gap, length], Type(DType.BOOL, (1,)))

    def turn(gap: Emitted, factors: Emitted, totals: Emitted) -> list[Emitted]:
        source = out.emit("subtract", [place, gap], place.type)
        exists = out.emit("greater_equal", [source, zero], Type(DType.BOOL, y.shape))
        source = out.emit("maximum", [source, zero], place.type)
        earlier = [
            ROWS["gather"](out, size, op, y, v, source, axis=axis) for v in (factors, totals)
        ]
        factors, carried = [out.emit("multiply", [factors, v], y) for v in earlier]
        totals = out.emit("where", [exists, out.emit("add", [totals, carried], y), totals], y)
        gap = out.emit("add", [gap, gap], gap.type)
        return [is_within(gap), gap, factors, totals]

    types, first = [one.type, y, y], [is_within(one), one, factors, x]
    return out.control("while", first, types, [out.region(types, turn)])[2]


def _scatter(
    out: Emitter, size: SizeWriter, op: Any, y: Type, *operands: Emitted, axis: int, combine: str
) -> Emitted:
    how = {"reduce": _REDUCERS[combine], "include_self": True}
    return out.emit("put_along_axis", operands, y, axis=axis, **how)


def _overwrite(
    out: Emitter, size: SizeWriter, op: Any, y: Type, x: Emitted, part: Emitted, **window: Shape
) -> Emitted:
    """Backward steps are turned round, as an end of -1 would mean the last element."""
    starts, steps, spans = window["starts"], window["steps"], []
    counts = spec_of(op.operands[1]).shape
    for axis, (start, step, count) in enumerate(zip(starts, steps, counts, strict=True)):
        if isinstance(step, int) and step < 0:
            part = out.emit("flip", [part], part.type, axis=(axis,))
            start, step = start + (count - 1) * step, -step
        spans.append((start, start + count * step, step))
    bounds = [out.integers(size.shape(column)) for column in zip(*spans, strict=True)]
    lists = {"axes": tuple(range(len(counts))), "decrease_axes": (), "none_axes": ()}
    attributes = {name: Attribute("i64", items) for name, items in lists.items()}
    return out.emit("set_value_with_tensor", [x, part, *bounds], y, **attributes)


ROWS.update(
    argsort=_argsort,
    search=_search,
    cumsum=_cumsum,
    cumprod=_cumprod,
    cummax=_cummax,
    logcumsumexp=_logcumsumexp,
    recur=_recur,
    scatter=_scatter,
    overwrite=_overwrite,
)

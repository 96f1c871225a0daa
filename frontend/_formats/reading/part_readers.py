"""Reads Paddle's ops that reshape, join and part tensors."""

from __future__ import annotations

from typing import Any

from oarlock._formats.files.pir import EARLY, Type
from oarlock._formats.reading.program_builder import ProgramBuilder as Builder
from oarlock._formats.reading.program_builder import integers
from oarlock._formats.reading.rows import Attributes, Row
from oarlock._static.graph import Node


def _slice(b: Builder, at: Attributes, y: Type, x: Node, starts: Any, ends: Any) -> Node:
    """An axis that is dropped is read at an index, so a loop's counter does not become a size."""
    if not at["decrease_axis"]:
        return b.call(
            "slice", input=x, axes=at["axes"], starts=integers(starts), ends=integers(ends)
        )
    index = list[Any]([(None, None)] * len(x.shape))
    for axis, start, end in zip(at["axes"], b.elements(starts), b.elements(ends), strict=True):
        index[axis] = (start, end)
    for axis in at["decrease_axis"]:
        index[axis] = index[axis][0] or 0
    return b.call("getitem", x=x, index=index, steps=[None for k in index if type(k) is tuple])


def _squeeze(b: Builder, at: Attributes, y: Type, x: Node, axes: Any) -> Node:
    """The declared rank tells whether Paddle took a size of -1 for a 1."""
    axes = integers(axes)
    if isinstance(axes, tuple) and axes and len(y.shape) == len(x.shape) - len(axes):
        return b.call("saved_decrease", x=x, axes=axes)
    return b.call("squeeze", x=x, axis=axes)


def _crop(b: Builder, at: Attributes, y: Type, x: Node, shape: Any, offsets: Any) -> Node:
    starts = b.elements(offsets) or [0] * len(x.shape)
    for axis, (start, size) in enumerate(zip(starts, b.elements(shape), strict=True)):
        if size == -1:
            x = b.call("slice", input=x, axes=[axis], starts=[start], ends=[2**62])
        else:
            x = b.call("narrow", input=x, dim=axis, start=start, length=size)
    return x


def _strided_slice(b: Builder, at: Attributes, y: Type, x: Node, *bounds: Any) -> Node:
    starts, ends, strides = map(b.elements, bounds)
    for k, (end, stride) in enumerate(zip(ends, strides, strict=True)):
        if at.get(EARLY) and end == -1 and isinstance(stride, int) and stride < 0:
            ends[k] = -(2**62)  # this is how `x[::-1]` was written before Paddle 3.0
    for axis in (dropped := at.get("decrease_axis", ())):
        if starts[k := at["axes"].index(axis)] == -1:
            ends[k], strides[k] = 2**62, 1
    part = b.call("strided_slice", x=x, axes=at["axes"], starts=starts, ends=ends, strides=strides)
    return b.call("saved_decrease", x=part, axes=dropped) if dropped else part


def _split(b: Builder, at: Attributes, ys: list[Type], x: Node, *rest: Any) -> list[Node]:
    *sections, axis = map(integers, rest)
    parts = sections[0] if sections else len(ys)
    return b.call_list("split", x=x, num_or_sections=parts, axis=axis)


def _unstack(b: Builder, at: Attributes, ys: list[Type], x: Node) -> list[Node]:
    return b.call_list("unstack", x=x, axis=at["axis"], num=len(ys))


def _expand_as(b: Builder, at: Attributes, y: Type, x: Node, model: Node | None) -> Node:
    if model is None:
        return b.call("expand", x=x, shape=at["target_shape"])
    return b.call("expand_as", x=x, y=model)


def _index_select(b: Builder, at: Attributes, y: Type, x: Node, index: Node) -> Node:
    if "message" in at:
        return b.call("saved_check", x=x, failures=index, error=at["error"], message=at["message"])
    return b.call("index_select", x=x, index=index, axis=at["axis"])


PART_ROWS: dict[str, Row] = {
    "shape": lambda b, at, y, x: b.call("cast", x=b.call("shape", input=x), dtype=y.dtype),
    "transpose": lambda b, at, y, x: b.call("transpose", x=x, perm=at["perm"]),
    "is_empty": lambda b, at, y, x: b.call("equal", x=b.call("numel", x=x), y=0),
    "squeeze": _squeeze,
    "crop": _crop,
    "flip": lambda b, at, y, x: b.call("flip", x=x, axis=at["axis"]),
    "expand_as": _expand_as,
    "broadcast_tensors": lambda b, at, y, parts: b.call_list("broadcast_tensors", input=parts),
    "concat": lambda b, at, y, parts, axis: b.call("concat", x=parts, axis=integers(axis)),
    "stack": lambda b, at, y, parts: b.call("stack", x=parts, axis=at["axis"]),
    **dict.fromkeys(["split", "split_with_num"], _split),
    **dict.fromkeys(["unbind", "unstack"], _unstack),
    "slice": _slice,
    "strided_slice": _strided_slice,
    "index_select": _index_select,
    "gather": lambda b, at, y, x, index, k: b.call("gather", x=x, index=index, axis=integers(k)),
}

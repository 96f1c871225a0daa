"""Reads Paddle's ops on the lists of tensors that a loop adds to."""

from __future__ import annotations

from typing import Any

from oarlock._formats.reading.program_builder import ProgramBuilder as Builder
from oarlock._formats.reading.rows import Attributes, Row
from oarlock._ops.arrays import TensorArray
from oarlock._static.graph import Node
from oarlock._static.program import Variable


def _write(b: Builder, at: Attributes, y: Any, array: TensorArray, x: Node, i: Node) -> TensorArray:
    array._write(Variable(x), Variable(i))
    return array


def _read(b: Builder, at: Attributes, y: Any, array: TensorArray, i: Any) -> Node:
    return array._read(Variable(b.tensor(i)))._node


def _joined(b: Builder, at: Attributes, y: Any, array: TensorArray) -> tuple[Node, ...]:
    return tuple(x._node for x in array._joined(at["axis"], at["use_stack"]))


def _slice(b: Builder, at: Attributes, y: Any, array: TensorArray, *bounds: Any) -> TensorArray:
    """Only the table of where the tensors lie is cut."""
    part, width = TensorArray(array.dtype), 1 + len(array._shape or ())
    part._assign(array)
    rows = b.call("reshape", x=part._table._node, shape=[-1, width])
    start, end = (b.elements(bound)[0] for bound in bounds)
    rows = b.call("slice", input=rows, axes=[0], starts=[start], ends=[end])
    part._table._become(Variable(b.call("flatten", x=rows)))
    return part


def _pop(b: Builder, at: Attributes, y: Any, array: TensorArray) -> tuple[TensorArray, Node]:
    if at["index"] not in (0, -1):
        raise NotImplementedError("taking a tensor from the middle of a list is not supported")
    taken = _read(b, at, y, array, at["index"])
    array._assign(_slice(b, at, y, array, *((0, -1) if at["index"] else (1, 2**31))))
    return array, taken


ARRAY_ROWS: dict[str, Row] = {
    "create_array": lambda b, at, y: TensorArray(y.dtype),
    "array_write_": _write,
    "array_length": lambda b, at, y, array: array._length()._node,
    **dict.fromkeys(["array_read", "slice_array_dense"], _read),
    "slice_array": _slice,
    "array_pop": _pop,
    "array_to_tensor": _joined,
}

"""What the rows of `op_readers.ROWS` are, and the one that most of them share.

A row takes the builder, the op's attributes, the declared type of its result, and its operands.
A list of tensors is a list of nodes. Only an op's first result is computed, unless its row gives
a tuple.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from oarlock._formats.files.pir import Type
from oarlock._formats.reading.program_builder import ProgramBuilder as Builder
from oarlock._static.graph import Node

Attributes = Mapping[str, Any]
Row = Callable[..., Any]


def named(at: Attributes, names: str) -> dict[str, Any]:
    return {name: at[name] for name in names.split()}


def direct(function: str, operands: str = "x", attributes: str = "", **fixed: Any) -> Row:
    """For an op that is one call, and whose attributes have the names of its arguments."""

    def read(b: Builder, at: Attributes, y: Type, *given: Any) -> tuple[Node, ...]:
        tensors = dict(zip(operands.split(), given, strict=True))
        return tuple(b.call_list(function, **tensors, **named(at, attributes), **fixed))

    return read

"""Turns Paddle's ops into a Program."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from oarlock._formats import pir
from oarlock._formats.op_readers import ROWS
from oarlock._formats.program_builder import ProgramBuilder
from oarlock._layers.parameters import StaticParameter
from oarlock._static.graph import Node
from oarlock._static.program import Program, Variable

_ENDS = {pir.PARAMETER, "data", "fetch"}


@dataclass
class Model:
    """Feeds and fetches have their names from the file, where fetches may share one."""

    program: Program
    feeds: dict[str, Variable] = field(default_factory=dict)
    fetches: list[tuple[str, Variable]] = field(default_factory=list)
    parameters: dict[str, pir.Type] = field(default_factory=dict)


def read(ops: Sequence[pir.Op]) -> Model:
    if unknown := sorted({op.name.rpartition(".")[2] for op in ops if _is_unknown(op)}):
        raise NotImplementedError(f"these operators are not supported: {', '.join(unknown)}")
    builder = ProgramBuilder()
    model, values = Model(builder.program), dict[int, Any]({pir.ABSENT: None})
    columns: dict[int, tuple[str, Variable]] = {}
    for position, op in enumerate(ops):
        try:
            if any(id not in values for id in op.operands):
                raise ValueError("it reads a value that no supported result defines")
            operands, types = [values[id] for id in op.operands], list(op.results.values())
            if op.name == "fetch":
                columns[int(op.attributes["col"])] = _new_name(op, ()), _fetched(*operands)
                continue
            if types[0] is None:
                raise NotImplementedError("the type of its result is not supported")
            if op.name in _ENDS:
                results = _declare(model, op, types[0])
            else:
                results = ROWS[op.name](builder, op.attributes, types[0], *operands)
            listed: Any = results if op.name == "0.split" else [results]
            values.update(zip(op.results, listed, strict=False))
        except NotImplementedError as problem:
            raise NotImplementedError(f"op {position}, {op.name}: {problem}") from None
        except KeyError as problem:
            raise ValueError(f"op {position}, {op.name}: {problem} is missing or unknown") from None
        except (ArithmeticError, AttributeError, IndexError, TypeError, ValueError) as problem:
            raise ValueError(f"op {position}, {op.name}: {problem}") from None
    if not columns:
        raise ValueError("it has no outputs, so it was not saved for inference")
    model.fetches = [columns[column] for column in sorted(columns)]
    return model


def _is_unknown(op: pir.Op) -> bool:
    return op.name not in ROWS and op.name not in _ENDS


def _new_name(op: pir.Op, taken: Any) -> str:
    name = op.attributes["name"]
    if not isinstance(name, str) or name in taken:
        raise ValueError(f"the name {name!r} is used twice, or is not text")
    return name


def _fetched(node: Any) -> Variable:
    if not isinstance(node, Node):
        raise ValueError("it does not fetch a tensor")
    return Variable(node)


def _declare(model: Model, op: pir.Op, type: pir.Type) -> Node:
    if op.name == "data":
        node = Node("feed", _new_name(op, model.feeds), type.dtype, type.shape)
        model.feeds[node.name] = model.program._add(node)
        return node
    name = _new_name(op, ())
    if model.parameters.setdefault(name, type) != type:
        raise ValueError(f"{name!r} is declared with two types")
    if name not in model.program._parameters:
        node = Node("state", name, type.dtype, type.shape, None, op.attributes["stop_gradient"])
        model.program._add(node)
        model.program._parameters[name] = StaticParameter(node)
    return model.program._parameters[name]._node

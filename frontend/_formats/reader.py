"""Turns Paddle's ops into a Program."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from oarlock._formats import pir
from oarlock._formats.op_readers import ROWS
from oarlock._formats.program_builder import ProgramBuilder
from oarlock._layers.parameters import StaticParameter
from oarlock._static import regions
from oarlock._static.graph import Node
from oarlock._static.program import Program, Variable, program_guard

_ENDS = {pir.PARAMETER, "data", "fetch"}
_CONTROL = {"if", "while"}


@dataclass
class Model:
    """Feeds and fetches have their names from the file, where fetches may share one."""

    program: Program
    feeds: dict[str, Variable] = field(default_factory=dict)
    fetches: list[tuple[str, Variable]] = field(default_factory=list)
    parameters: dict[str, pir.Type] = field(default_factory=dict)


def read(ops: Sequence[pir.Op]) -> Model:
    every = pir.all_ops(ops)
    if unknown := sorted({op.name.rpartition(".")[2] for op in every if _is_unknown(op)}):
        raise NotImplementedError(f"these operators are not supported: {', '.join(unknown)}")
    builder = ProgramBuilder()
    model, values = Model(builder.program), dict[int, Any]({pir.ABSENT: None})
    with program_guard(model.program):
        columns = _read_ops(builder, model, values, ops)
    if not columns:
        raise ValueError("it has no outputs, so it was not saved for inference")
    model.fetches = [columns[column] for column in sorted(columns)]
    return model


def _read_ops(
    builder: ProgramBuilder, model: Model, values: dict[int, Any], ops: Sequence[pir.Op]
) -> dict[int, tuple[str, Variable]]:
    """Adds their results to `values`, and returns their fetches by column."""
    columns: dict[int, tuple[str, Variable]] = {}
    for position, op in enumerate(ops):
        try:
            if any(id not in values for id in op.operands):
                raise ValueError("it reads a value that no supported result defines")
            operands, types = [values[id] for id in op.operands], list(op.results.values())
            if op.name == "fetch":
                columns[int(op.attributes["col"])] = _new_name(op, ()), _fetched(*operands)
                continue
            if op.name in _CONTROL:
                read_all = partial(_read_region, builder, model, values)
                values.update(zip(op.results, _control(op, operands, read_all), strict=True))
                continue
            if types[0] is None:
                raise NotImplementedError("the type of its result is not supported")
            if op.name in _ENDS:
                results = _declare(model, op, types[0])
            else:
                results = ROWS[op.name](builder, op.attributes, types[0], *operands)
            listed: Any = results if op.name == "0.split" or type(results) is tuple else [results]
            values.update(zip(op.results, listed, strict=False))
        except NotImplementedError as problem:
            raise NotImplementedError(f"op {position}, {op.name}: {problem}") from None
        except KeyError as problem:
            raise ValueError(f"op {position}, {op.name}: {problem} is missing or unknown") from None
        except (ArithmeticError, AttributeError, IndexError, TypeError, ValueError) as problem:
            raise ValueError(f"op {position}, {op.name}: {problem}") from None
    return columns


def _read_region(
    builder: ProgramBuilder,
    model: Model,
    values: dict[int, Any],
    region: pir.Region,
    taken: Sequence[Variable] = (),
) -> list[Variable]:
    *ops, end = region.ops
    values = values | dict(zip(region.arguments, (x._node for x in taken), strict=True))
    if _read_ops(builder, model, values, ops) or end.name != pir.YIELD:
        raise ValueError("a region must end in a yield, and fetch nothing")
    return [_fetched(values[id]) for id in end.operands]


def _control(
    op: pir.Op, operands: list[Any], read_all: Callable[..., list[Variable]]
) -> list[Node]:
    flag, *carries = map(_fetched, operands)
    if op.name == "if":
        first, second = (partial(read_all, region) for region in op.regions)
        return [x._node for x in regions.branch(flag, [first, second], lambda *both: both)]

    def turn(taken: list[Variable]) -> tuple[Variable, list[Variable]]:
        again, *following = read_all(op.regions[0], taken)
        return again, following

    return [x._node for x in regions.loop(flag, turn, carries)]


def _is_unknown(op: pir.Op) -> bool:
    return op.name not in ROWS and op.name not in {*_ENDS, *_CONTROL, pir.YIELD}


def _new_name(op: pir.Op, taken: Any) -> str:
    name = op.attributes["name"]
    if not isinstance(name, str) or name in taken:
        raise ValueError(f"the name {name!r} is used twice, or is not text")
    return name


def _fetched(node: Any) -> Variable:
    if not isinstance(node, Node):
        raise ValueError("it needs a tensor")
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

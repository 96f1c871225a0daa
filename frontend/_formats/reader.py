"""Turns Paddle's ops into a Program."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from oarlock._formats import pir
from oarlock._formats.op_readers import OVERWRITTEN, ROWS
from oarlock._formats.program_builder import ProgramBuilder
from oarlock._layers.parameters import StaticParameter
from oarlock._ops.arrays import TensorArray
from oarlock._static import regions
from oarlock._static.graph import Node
from oarlock._static.program import Program, Variable, program_guard

_ENDS = {pir.PARAMETER, "data", "fetch"}
_CONTROL = {"if", "while", "pylayer"}
# `jit.save` declares this parameter for an `rnn`, but stores none. Inference does not read it.
_UNSTORED = ".dropout_state__non_persistable"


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
    """Adds their results to `values`, and returns their fetches by column.

    A tensor is kept there as a Variable, so that all who have its id see a write to it.
    """
    columns: dict[int, tuple[str, Variable]] = {}
    for position, op in enumerate(ops):
        try:
            if any(id not in values for id in op.operands):
                raise ValueError("it reads a value that no supported result defines")
            held, types = [values[id] for id in op.operands], list(op.results.values())
            operands = [_read(model, x) for x in held]
            if op.name == "fetch":
                columns[int(op.attributes["col"])] = _new_name(op, ()), _fetched(*operands)
                continue
            if op.name == "pylayer":  # the file lacks its backward
                given = _read_region(builder, model, values, op.regions[0])
                stopped = (Variable(builder.call("detach", x=_read(model, x))) for x in given)
                values.update(zip(op.results, stopped, strict=True))
                continue
            if op.name in _CONTROL:
                read_all = partial(_read_region, builder, model, values)
                values.update(zip(op.results, _control(op, held, read_all), strict=True))
                continue
            if types[0] is None:
                raise NotImplementedError("the type of its result is not supported")
            if op.name in _ENDS:
                results = _declare(model, op, types[0])
            else:
                results = ROWS[op.name](builder, op.attributes, types[0], *operands)
            listed: Any = results if op.name == "0.split" or type(results) is tuple else [results]
            listed = [Variable(x) if isinstance(x, Node) else x for x in listed]
            if op.name in OVERWRITTEN:
                held[OVERWRITTEN[op.name]]._become(listed[0])
                listed[0] = held[OVERWRITTEN[op.name]]
            values.update(zip(op.results, listed, strict=False))
        except NotImplementedError as problem:
            raise NotImplementedError(f"op {position}, {op.name}: {problem}") from None
        except KeyError as problem:
            raise ValueError(f"op {position}, {op.name}: {problem} is missing or unknown") from None
        except (ArithmeticError, AttributeError, IndexError, TypeError, ValueError) as problem:
            raise ValueError(f"op {position}, {op.name}: {problem}") from None
    return columns


def _read(model: Model, value: Any) -> Any:
    return model.program._read(value, "load") if isinstance(value, Variable) else value


def _read_region(
    builder: ProgramBuilder,
    model: Model,
    values: dict[int, Any],
    region: pir.Region,
    taken: Sequence[Any] = (),
) -> list[Any]:
    *ops, end = region.ops
    values = values | dict(zip(region.arguments, taken, strict=True))
    if _read_ops(builder, model, values, ops) or end.name != pir.YIELD:
        raise ValueError("a region must end in a yield, and fetch nothing")
    return [values[id] for id in end.operands]


def _control(op: pir.Op, operands: list[Any], read_all: Callable[..., list[Any]]) -> list[Any]:
    """An array is written in place, so it only passes through."""
    flag, *passed = operands

    def tensors(values: Sequence[Any]) -> list[Any]:
        pairs = list(zip(values, passed, strict=True))
        if any(isinstance(x, TensorArray) and x is not first for x, first in pairs):
            raise NotImplementedError("putting another array in an array's place is not supported")
        return [x for x in values if not isinstance(x, TensorArray)]

    def among_arrays(values: Sequence[Variable]) -> list[Any]:
        rest = iter(values)
        return [x if isinstance(x, TensorArray) else next(rest) for x in passed]

    def paired(first: list[Any], second: list[Any]) -> list[list[Node]]:
        passed[:] = first
        return [tensors(first), tensors(second)]

    def turn(taken: list[Variable]) -> tuple[Variable, list[Variable]]:
        again, *following = read_all(op.regions[0], among_arrays(taken))
        return again, tensors(following)

    if op.name == "if":
        return among_arrays(
            regions.branch(flag, [partial(read_all, x) for x in op.regions], paired)
        )
    return among_arrays(regions.loop(flag, turn, tensors(passed)))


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


def _declare(model: Model, op: pir.Op, type: pir.Type) -> Node | None:
    if op.name == "data":
        node = Node("feed", _new_name(op, model.feeds), type.dtype, type.shape)
        model.feeds[node.name] = model.program._add(node)
        return node
    name = _new_name(op, ())
    if name.endswith(_UNSTORED):
        return None
    if model.parameters.setdefault(name, type) != type:
        raise ValueError(f"{name!r} is declared with two types")
    if name not in model.program._parameters:
        node = Node("state", name, type.dtype, type.shape, None, op.attributes["stop_gradient"])
        model.program._add(node)
        model.program._parameters[name] = StaticParameter(node)
    return model.program._parameters[name]._node

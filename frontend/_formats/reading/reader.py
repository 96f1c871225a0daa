"""Turns the ops of a PIR program into a Program."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from oarlock._formats.files import pir
from oarlock._formats.opening import Freed
from oarlock._formats.reading.carrying import Carrier
from oarlock._formats.reading.model import Model, blaming, refuse_unknown
from oarlock._formats.reading.op_readers import OVERWRITTEN, ROWS
from oarlock._formats.reading.program_builder import ProgramBuilder
from oarlock._ops.arrays import TensorArray
from oarlock._static import regions
from oarlock._static.graph import Node
from oarlock._static.program import Variable, program_guard

_ENDS = {pir.PARAMETER, "data", "fetch"}
_UNCHECKED = "assert"  # Paddle itself leaves out those that are not in a branch or a loop
_CONTROL = {"if", "while", "pylayer"}
# `jit.save` declares this parameter for an `rnn`, but stores none. Inference does not read it.
_UNSTORED = ".dropout_state__non_persistable"


def read(ops: Sequence[pir.Op], freed: Freed) -> Model:
    every = pir.all_ops(ops)
    refuse_unknown(op.name.rpartition(".")[2] for op in every if _is_unknown(op))
    builder = ProgramBuilder()
    model, values = Model(builder.program, freed), dict[int, Any]({pir.ABSENT: None})
    with program_guard(model.program):
        columns = _read_ops(builder, model, values, ops)
    model.set_fetches(columns)
    return model


def _read_ops(
    builder: ProgramBuilder, model: Model, values: dict[int, Any], ops: Sequence[pir.Op]
) -> dict[int, tuple[str, Variable]]:
    """Adds their results to `values`, and returns their fetches by column.

    A tensor is kept there as a Variable, so that all who have its id see a write to it.
    """
    columns: dict[int, tuple[str, Variable]] = {}
    for position, op in enumerate(ops):
        with blaming(position, op.name):
            if any(id not in values for id in op.operands):
                raise ValueError("it reads a value that no supported result defines")
            held, types = [values[id] for id in op.operands], list(op.results.values())
            operands = [_read(model, x) for x in held]
            if op.name == _UNCHECKED:
                continue
            if op.name == "fetch":
                columns[int(op.attributes["col"])] = _name(op), _fetched(*operands)
                continue
            if op.name == "pylayer":  # the file lacks its backward
                given = _read_region(builder, model, values, op.regions[0])
                stopped = (Variable(builder.call("detach", x=_read(model, x))) for x in given)
                values.update(zip(op.results, stopped, strict=True))
                continue
            if op.name in _CONTROL:
                read_all = partial(_read_region, builder, model, values)
                found = _control(builder, model, op, held, read_all)
                values.update(zip(op.results, found, strict=True))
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


def _control(
    builder: ProgramBuilder,
    model: Model,
    op: pir.Op,
    operands: list[Any],
    read_all: Callable[..., list[Any]],
) -> list[Any]:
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

    def nodes(values: Sequence[Any]) -> list[Node]:
        return [_read(model, x) for x in tensors(values)]

    def turn(taken: list[Node]) -> tuple[Node, list[Node]]:
        again, *following = read_all(op.regions[0], among_arrays(list(map(Variable, taken))))
        return _read(model, again), nodes(following)

    if op.name == "if":
        return among_arrays(
            regions.branch(flag, [partial(read_all, x) for x in op.regions], paired)
        )
    lasts = Carrier(builder).loop(_read(model, flag), nodes(passed), turn)
    return among_arrays(list(map(Variable, lasts)))


def _is_unknown(op: pir.Op) -> bool:
    return op.name not in ROWS and op.name not in {*_ENDS, *_CONTROL, _UNCHECKED, pir.YIELD}


def _name(op: pir.Op) -> str:
    if not isinstance(name := op.attributes["name"], str):
        raise ValueError(f"the name {name!r} is not text")
    return name


def _fetched(node: Any) -> Variable:
    if not isinstance(node, Node):
        raise ValueError("it needs a tensor")
    return Variable(node)


def _declare(model: Model, op: pir.Op, type: pir.Type) -> Node | None:
    if op.name == "data":
        return model.add_feed(_name(op), type)
    if _name(op).endswith(_UNSTORED):
        return None
    return model.add_parameter(_name(op), type, op.attributes["stop_gradient"])

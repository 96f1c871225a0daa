"""Turns the blocks of a `.pdmodel` into a Program."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from oarlock._formats.files.params import DTYPES
from oarlock._formats.files.pdmodel import Block, Op, Reference
from oarlock._formats.files.pir import ArrayType, Type
from oarlock._formats.legacy.liveness import CONDITIONS, Step, needed, walk
from oarlock._formats.legacy.table import LEGACY
from oarlock._formats.opening import Freed
from oarlock._formats.reading.carrying import Carrier
from oarlock._formats.reading.model import Model, blaming, refuse_unknown
from oarlock._formats.reading.op_readers import ROWS
from oarlock._formats.reading.program_builder import ProgramBuilder
from oarlock._ops.arrays import TensorArray
from oarlock._static.graph import Node
from oarlock._static.program import Variable, program_guard

_COPIES = {"assign": "X", "memcpy": "X", "print": "In"}
_KNOWN = {*CONDITIONS, *_COPIES, "feed", "fetch", "select_input", "write_to_array"}
# Older files do not say which of their parameters are not for training.
_STATISTICS = ("Mean", "Variance")


def read(block: Block, freed: Freed = frozenset()) -> Model:
    steps, _ = needed(block.ops, set())
    refuse_unknown(op.name for op in walk(steps) if op.name not in LEGACY and op.name not in _KNOWN)
    builder = ProgramBuilder()
    model, scope = Model(builder.program, freed), _Scope(builder, Carrier(builder), {}, {})
    with program_guard(model.program):
        scope = scope.entering(block)
        _declare(model, scope, block)
        scope.run(steps)
        columns = {}
        for op in (op for op in block.ops if op.name == "fetch"):
            with blaming(op.position, op.name):
                (name,) = op.inputs["X"]
                columns[int(op.attributes["col"])] = name, Variable(scope.tensor(name))
    model.set_fetches(columns)
    return model


def _declare(model: Model, scope: _Scope, block: Block) -> None:
    feeds = {}
    for op in (op for op in block.ops if op.name == "feed"):
        with blaming(op.position, op.name):
            (name,) = op.outputs["Out"]
            if not isinstance(type := block.types.get(name), Type):
                raise NotImplementedError(f"the type of {name!r} is not supported")
            feeds[int(op.attributes["col"])] = name, type
    for _, (name, type) in sorted(feeds.items()):
        scope.values[name] = model.add_feed(name, type)
    norms = [op for inner in block.walk() for op in inner.ops if op.name.endswith("batch_norm")]
    statistics = {name for op in norms for slot in _STATISTICS for name in op.inputs.get(slot, ())}
    for inner in block.walk():
        for name, stopped in inner.stored.items():
            stored: Any = inner.types[name]
            frozen = stopped or name in statistics or not stored.dtype.is_inexact
            scope.values[name] = model.add_parameter(name, stored, frozen)


@dataclass
class _Scope:
    """What each name holds at this point: a node, or an array that is written in place."""

    b: ProgramBuilder
    carrier: Carrier
    types: Mapping[str, Any]
    values: dict[str, Any]

    def entering(self, block: Any) -> _Scope:
        arrays = {k: TensorArray(x.dtype) for k, x in block.types.items() if type(x) is ArrayType}
        types: Any = self.types
        return replace(self, types=ChainMap(block.types, types), values=arrays | self.values)

    def get(self, name: str) -> Any:
        if name not in self.values:
            raise ValueError(f"it reads {name!r}, which no supported result defines")
        return self.values[name]

    def tensor(self, name: str) -> Node:
        if not isinstance(value := self.get(name), Node):
            raise NotImplementedError(f"{name!r} is a tensor list, which is not supported here")
        return value

    def run(self, steps: Sequence[Step]) -> None:
        done: list[Step] = []
        for position, step in enumerate(steps):
            op = step.op
            if op.name in ("feed", "fetch") or any(step is x for x in done):
                continue
            with blaming(op.position, op.name):
                if op.name == "while":
                    self._loop(step)
                elif op.name in CONDITIONS:
                    done = [step, *_otherwise(step, steps[position + 1 : position + 3])]
                    self._branch(done, steps[position + 1 :])
                elif op.name in LEGACY:
                    self._call(op)
                else:
                    self._move(op)

    def _operand(self, op: Op, at: Mapping[str, Any], choices: str) -> Any:
        for choice in choices.split("|"):
            if choice[0] == "@":
                return at.get(choice[1:], ()) if "|" in choices else at[choice[1:]]
            if names := op.inputs.get(choice.rstrip("*")):
                return list(map(self.get, names)) if choice[-1] == "*" else self.get(names[0])
        return None

    def _attributes(self, op: Op) -> dict[str, Any]:
        row = LEGACY[op.name]
        at = {**row.defaults, **op.attributes}
        for name, value in at.items():
            if isinstance(value, Reference):
                nodes = list(map(self.tensor, value.names))
                at[name] = nodes if value.is_list else nodes[0]
        for name in ("dtype", "out_dtype"):
            if at.get(name, -1) >= 0:
                if at[name] not in DTYPES:
                    raise NotImplementedError("the type of its result is not supported")
                at["dtype"] = DTYPES[at[name]].label
        if "data_layout" in at:
            at["data_format"] = at["data_layout"]
        return at | {new: at[old] for new, old in (x.split("=") for x in row.renamed.split())}

    def _call(self, op: Op) -> None:
        row, at = LEGACY[op.name], self._attributes(op)
        slots = row.results.split()
        types = [_as_given(self.types[name], at) for name in op.outputs[slots[0].rstrip("*")]]
        reader = ROWS[row.reader] if isinstance(row.reader, str) else row.reader
        operands = [self._operand(op, at, choices) for choices in row.operands.split()]
        results = reader(self.b, at, types if slots[0][-1] == "*" else types[0], *operands)
        for slot, found in zip(slots, results if type(results) is tuple else [results]):  # noqa: B905
            names = op.outputs.get(slot.rstrip("*"), ())
            if names and found is not None:
                for name, node in zip(names, found if slot[-1] == "*" else [found], strict=True):
                    self._assign(name, self._as_declared(name, node))

    def _as_declared(self, name: str, node: Any) -> Any:
        """Before Paddle 2.5 there were no 0-d tensors, and the ops that follow may rely on that."""
        if getattr(self.types.get(name), "shape", ()) == (1,) and not node.shape:
            return self.b.call("reshape", x=node, shape=[1])
        return node

    def _move(self, op: Op) -> None:
        (target,) = op.outputs["Out"]
        if op.name == "write_to_array":
            x, index = (Variable(self.tensor(*op.inputs[slot])) for slot in "XI")
            self.get(target)._write(x, index)
            return
        if op.name != "select_input":
            self._assign(target, self.get(*op.inputs[_COPIES[op.name]]))
            return
        no, yes = map(self.get, op.inputs["X"])
        if no is yes:
            self._assign(target, yes)
            return
        flag = self.b.call("not_equal", x=self.tensor(*op.inputs["Mask"]), y=0)
        if isinstance(yes, TensorArray):
            self.carrier.branch(flag, [partial(self._assign, target, x) for x in (yes, no)])
        else:
            (self.values[target],) = self.carrier.branch(flag, [lambda: [yes], lambda: [no]])

    def _assign(self, name: str, value: Any) -> list[Node]:
        """It gives what a branch then has to pass on for an array, which is nothing."""
        if isinstance(value, TensorArray) and isinstance(self.values.get(name), TensorArray):
            self.values[name]._assign(value)
        else:
            self.values[name] = value
        return []

    def _tensors(self, names: Sequence[str]) -> list[str]:
        return [x for x in names if not isinstance(self.values.get(x), TensorArray)]

    def _inside(self, step: Step, taken: Mapping[str, Node] = {}) -> _Scope:
        inner = self.entering(step.op.block)
        inner.values |= taken
        inner.run(step.body)
        return inner

    def _loop(self, step: Step) -> None:
        (flag,) = step.op.inputs["Condition"]
        names = [x for x in self._tensors(step.kept) if x in self.values or x in step.after]

        def turn(taken: list[Node]) -> tuple[Node, list[Any]]:
            inner = self._inside(step, dict(zip(names, taken, strict=True)))
            return inner.tensor(flag), list(map(inner.values.get, names))

        lasts = self.carrier.loop(self.tensor(flag), list(map(self.values.get, names)), turn)
        self.values.update(zip(names, lasts, strict=True))

    def _branch(self, sides: Sequence[Step], later: Sequence[Step]) -> None:
        """Two names that a `select_input` will choose between become one result."""
        if not sides[0].op.attributes["is_scalar_condition"]:
            raise NotImplementedError("a condition that a tensor is not empty is not supported")
        names = self._tensors(sorted({name for side in sides for name in side.kept}))
        new = [{x for x in side.kept if x not in self.values} for side in sides]
        twins = {}
        for op in (x.op for x in later if x.op.name == "select_input" and len(sides) == 2):
            no, yes = op.inputs["X"]
            if yes in new[0] - new[1] and no in new[1] - new[0] and yes not in twins:
                twins[yes] = no
        pairs = [(x, twins.get(x, x)) for x in names if x not in twins.values()]

        def side(k: int) -> list[Any]:
            inner = self._inside(sides[k]) if k < len(sides) else self
            return [inner.values.get(pair[k]) for pair in pairs]

        flag = self.tensor(*sides[0].op.inputs["Cond"])
        results = self.carrier.branch(flag, [partial(side, 0), partial(side, 1)])
        for pair, result in zip(pairs, results, strict=True):
            self.values |= dict.fromkeys(pair, result)


def _otherwise(step: Step, following: Sequence[Step]) -> list[Step]:
    """Paddle writes an `else` as a second block, under the negated condition."""
    flag = step.op.inputs["Cond"]
    if len(following) < 2 or flag[0] in step.kept:
        return []
    negation, other = (x.op for x in following)
    negates = negation.name == "logical_not" and negation.inputs.get("X") == flag
    is_else = other.name == step.op.name and other.inputs.get("Cond") == negation.outputs.get("Out")
    return [following[1]] if negates and is_else else []


def _as_given(type: Any, at: Mapping[str, Any]) -> Any:
    """A variable that is written twice is declared once, so an op's own `dtype` comes first."""
    dtype = next((x for x in DTYPES.values() if x.label == at.get("dtype")), type.dtype)
    return type._replace(dtype=dtype)

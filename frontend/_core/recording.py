"""Turns calls into IR. It imports xDSL, so it is itself imported only when that is needed."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Region, SSAValue

from oarlock._core.calls import Call, Runtime
from oarlock._core.lines import Line
from oarlock._core.operations import TABLE
from oarlock.compiler.known_values import Knowledge, is_small, knowing
from oarlock.compiler.passes.expand_calls import blaming, expand_call, flat
from oarlock.dialects import guards, pd, prim
from oarlock.dialects.builder import building, in_call, insert, line_location
from oarlock.dialects.dtypes import DType
from oarlock.dialects.prim.control import yielded
from oarlock.dialects.prim.gradients import YieldOp
from oarlock.dialects.prim.program import STEADY, UpdateOp
from oarlock.dialects.syntax import Setting, Spec, TensorType, spec_of


class Declared(NamedTuple):
    """What is known of a tensor before it is computed. -1 and None stand for what is not."""

    dtype: DType
    shape: tuple[int, ...]
    values: tuple[int | None, ...] | None = None


def declare_results(call: Call, operands: Sequence[Any], line: Line) -> list[Declared]:
    """Expands the call into a scratch block. An operand is `Declared` or `Runtime`."""
    block, knowledge, assumed = Block(), Knowledge(lenient=True), guards.Guards()

    def argument(operand: Any) -> Any:
        if isinstance(operand, Runtime):
            return operand.value
        shape = tuple(knowledge.unknown() if size == -1 else size for size in operand.shape)
        value = block.insert_arg(TensorType(Spec(operand.dtype, shape)), len(block.args))
        if operand.values is not None:
            known = (knowledge.unknown() if x is None else x for x in operand.values)
            knowledge.given[value] = tuple(known)
        return prim.Value(value)

    def declared(result: prim.Value) -> Declared:
        shape = [s if isinstance(s, int) and not knowledge.guessed else -1 for s in result.shape]
        elements = None if knowledge.guessed else knowledge.elements(result.ssa)
        if elements is None:
            return Declared(result.dtype, tuple(shape))
        values = (x if isinstance(x, int) else None for x in elements.ravel().tolist())
        return Declared(result.dtype, tuple(shape), tuple(values))

    values = list(map(argument, operands))
    arguments = call.bound(values)
    with building(block), guards.recording(assumed), knowing(knowledge):
        with blaming(str(line), call.name, arguments, assumed, {}):
            results = flat(expand_call(TABLE, call.name, arguments, values))
        return list(map(declared, results))


def _types(declared: Sequence[Any]) -> list[TensorType]:
    return [TensorType(Spec(x.dtype, tuple(x.shape))) for x in declared]


class Recorder:
    """Builds a module in the `pd` dialect."""

    def __init__(self) -> None:
        self.block = self._place = Block()

    def argument(
        self, dtype: DType, shape: Sequence[int], example: Any = None, **settings: Any
    ) -> SSAValue:
        """`example` is an array, and the settings are those of `pd.example`."""
        spec = Spec(dtype, tuple(shape))
        value = self.block.insert_arg(TensorType(spec), len(self.block.args))
        if re.fullmatch(r"[A-Za-z_]\w*", name := settings.get("name", ""), re.ASCII):
            value.name_hint = name
        if example is not None and -1 in shape:
            settings["shape"] = example.shape
        if example is not None and is_small(Spec(dtype, example.shape)) and "role" not in settings:
            settings["values"] = tuple(np.ravel(example).tolist())
        if set(settings) - {"name"}:
            self.block.add_op(pd.ExampleOp.make([value], **settings))
        return value

    def call(
        self, call: Call, operands: Sequence[SSAValue], results: Sequence[Any], line: Line
    ) -> Sequence[SSAValue]:
        """Each of `results` has a `dtype` and a `shape`."""
        arguments = tuple(call.bound(list(map(pd.placeholder, range(len(operands))))).items())
        types = _types(results)
        with building(self._place, in_call(call.name, line_location(*line))):
            return insert(
                pd.CallOp.make(operands, types, callee=call.name, arguments=arguments)
            ).results

    def gradient(self, groups: Sequence[Sequence[SSAValue]], line: Line) -> Sequence[SSAValue]:
        with building(self._place, line_location(*line)):
            return insert(pd.GradOp.of(*groups)).results

    def branch(
        self, flag: SSAValue, bodies: Sequence[Callable[[], Sequence[SSAValue]]], line: Line
    ) -> Sequence[SSAValue]:
        """Each of the two `bodies` records calls, on any values so far, and gives its results."""
        regions = [self._region(body, []) for body in bodies]
        types = []
        for a, b in zip(*(map(spec_of, yielded(x.block)) for x in regions), strict=True):
            shape = tuple(m if m == n else -1 for m, n in zip(a.shape, b.shape, strict=True))
            types.append(TensorType(Spec(a.dtype, shape)))
        with building(self._place, line_location(*line)):
            return insert(pd.IfOp.make([flag], types, regions)).results

    def loop(
        self,
        flag: SSAValue,
        carries: Sequence[SSAValue],
        body: Callable[..., Sequence[SSAValue]],
        line: Line,
        results: Sequence[Any] = (),
    ) -> Sequence[SSAValue]:
        """`body(*carries)` gives the next flag and carries. `results` may declare their shapes."""
        types: Sequence[Any] = _types(results) or [x.type for x in carries]
        region = self._region(body, types)
        with building(self._place, line_location(*line)):
            return insert(pd.WhileOp.make([flag, *carries], types, [region])).results

    def _region(self, body: Callable[..., Sequence[SSAValue]], types: Sequence[Any]) -> Region:
        outer, self._place = self._place, (block := Block(arg_types=types))
        try:
            block.add_op(YieldOp.make(body(*block.args)))
        finally:
            self._place = outer
        return Region(block)

    def update(self, state: SSAValue, value: SSAValue) -> None:
        self.block.add_op(UpdateOp.make([state, value]))

    def module(self, results: Sequence[SSAValue], steady: Sequence[int] = ()) -> ModuleOp:
        """`steady` has the positions of the arguments that seldom change from run to run."""
        self.block.add_op(func.ReturnOp(*results))
        types = (self.block.arg_types, [result.type for result in results])
        program = func.FuncOp("main", types, Region(self.block))
        if steady:
            program.attributes[STEADY] = Setting(tuple(steady))
        return ModuleOp([program])

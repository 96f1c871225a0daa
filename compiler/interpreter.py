"""Runs `prim` IR by each primitive's NumPy meaning: the tests' oracle and the constant folder."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from xdsl.dialects import func
from xdsl.ir import Block, Operation, SSAValue

from oarlock.dialects import sizes
from oarlock.dialects.dtypes import DType, decode, encode
from oarlock.dialects.errors import RuleError
from oarlock.dialects.prim import control
from oarlock.dialects.prim.base import Primitive, rule
from oarlock.dialects.prim.gradients import WithGradientOp
from oarlock.dialects.prim.host import HostCallOp
from oarlock.dialects.prim.program import GuardOp, GuardValuesOp, UpdateOp
from oarlock.dialects.syntax import spec_of
from oarlock.runtime import host
from oarlock.runtime.artifact import RELATIONS, FailedCheck


def evaluate(
    op: type[Primitive], operands: Sequence[np.ndarray], settings: Mapping[str, Any], dtype: DType
) -> np.ndarray:
    """One primitive, on arrays in storage form."""
    wide = [decode(x).astype(np.float32) if x.dtype.char in "eH" else x for x in operands]
    with np.errstate(all="ignore"):
        return encode(op.reference(*wide, **settings), dtype)


def interpret(program: func.FuncOp, arguments: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The results of a program without `grad` ops. It updates state in place."""
    run = _Run()
    results = [result.copy() for result in run.block(program.body.block, arguments)]
    for state, value in run.updates:
        state[...] = value
    return results


class _Run:
    def __init__(self) -> None:
        self.bound: dict[str, int] = {}
        self.updates: list[tuple[np.ndarray, np.ndarray]] = []

    def block(self, block: Block, arguments: Sequence[np.ndarray]) -> list[np.ndarray]:
        """What it returns or yields."""
        values: dict[SSAValue, np.ndarray] = {}
        self._bind(block.args, arguments, values)
        *steps, end = block.ops
        for op in steps:
            results = self._op(op, [values[operand] for operand in op.operands])
            self._bind(op.results, results, values)
        return [values[operand] for operand in end.operands]

    def _bind(
        self, names: Sequence[SSAValue], arrays: Sequence[np.ndarray], values: dict[SSAValue, Any]
    ) -> None:
        for value, array in zip(names, arrays, strict=True):
            values[value] = array
            for size, actual in zip(spec_of(value).shape, array.shape, strict=True):
                if name := sizes.name_of(size):
                    self.bound[name] = actual

    def _op(self, op: Operation, operands: list[np.ndarray]) -> Sequence[np.ndarray]:
        if isinstance(op, Primitive):
            settings = {key: sizes.substitute(x, self.bound) for key, x in op.settings.items()}
            return [evaluate(type(op), operands, settings, spec_of(op.result).dtype)]
        if isinstance(op, WithGradientOp):
            return operands[: len(op.outputs)]
        if isinstance(op, HostCallOp):
            return self._host_call(op, operands)
        if isinstance(op, control.IfOp):
            return self.block((op.if_true if operands[0] else op.if_false).block, operands[1:])
        if isinstance(op, control.WhileOp):
            return self._while(op, *operands)
        if isinstance(op, control.ScanOp):
            return self._scan(op, operands)
        if isinstance(op, control.SizeOp):
            self.bound.update(zip(op.defines, operands[0].ravel().tolist(), strict=True))
        elif isinstance(op, control.AssertOp):
            relation, size = sizes.substitute(op.setting("holds"), self.bound)
            shown = sizes.substitute(op.setting("sizes"), self.bound)
            rule(RELATIONS[relation](size), op.setting("message").format(*shown))
        elif isinstance(op, UpdateOp):
            self.updates.append((operands[0], operands[1].copy()))
        elif not isinstance(op, GuardOp | GuardValuesOp):
            raise NotImplementedError(f"the interpreter does not run {op.name}")
        return []

    def _empty(self, value: SSAValue) -> np.ndarray:
        spec = spec_of(value)
        return np.empty(sizes.substitute(spec.shape, self.bound), spec.dtype.storage)

    def _host_call(self, op: HostCallOp, operands: list[np.ndarray]) -> list[np.ndarray]:
        results = list(map(self._empty, op.results))
        try:
            host.perform(op.request, [*(np.array(x, order="C") for x in operands), *results])
        except FailedCheck as failure:
            raise RuleError(str(failure)) from None
        return results

    def _while(self, op: control.WhileOp, flag: Any, *operands: Any) -> list[np.ndarray]:
        carries, turns = list(operands[: op.carries]), 0
        while flag:
            flag, *carries = self.block(op.block, [*carries, *operands[op.carries :]])
            turns += 1
        self.bound[str(op.setting("turns"))] = turns
        return carries

    def _scan(self, op: control.ScanOp, operands: list[np.ndarray]) -> list[np.ndarray]:
        carries, shared = operands[: op.carries], operands[op.sliced.stop :]
        stacks = list(map(self._empty, op.results[op.carries :]))
        turns = range(sizes.substitute(op.setting("length"), self.bound))
        for turn in reversed(turns) if op.setting("reverse") else turns:
            slices = (operands[k][turn, ...] for k in op.sliced)
            found = self.block(op.block, [*carries, *slices, *shared])
            carries = found[: op.carries]
            for stack, value in zip(stacks, found[op.carries :], strict=True):
                stack[turn] = value
        return [*carries, *stacks]

"""Runs `prim` IR by each primitive's NumPy meaning: the tests' oracle and the constant folder."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from xdsl.dialects import func
from xdsl.ir import SSAValue

from oarlock.dialects import sizes
from oarlock.dialects.dtypes import DType, decode, encode
from oarlock.dialects.prim.base import Primitive
from oarlock.dialects.prim.gradients import WithGradientOp
from oarlock.dialects.prim.program import GuardOp, GuardValuesOp, UpdateOp
from oarlock.dialects.syntax import spec_of


def evaluate(
    op: type[Primitive], operands: Sequence[np.ndarray], settings: Mapping[str, Any], dtype: DType
) -> np.ndarray:
    """One primitive, on arrays in storage form."""
    wide = [decode(x).astype(np.float32) if x.dtype.char in "eH" else x for x in operands]
    with np.errstate(all="ignore"):
        return encode(op.reference(*wide, **settings), dtype)


def interpret(program: func.FuncOp, arguments: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The results of a program without `grad` ops. It updates state in place."""
    values: dict[SSAValue, np.ndarray] = dict(zip(program.args, arguments, strict=True))
    bound = {
        name: actual
        for argument, array in values.items()
        for size, actual in zip(spec_of(argument).shape, array.shape, strict=True)
        if (name := sizes.name_of(size))
    }
    updates, results = [], []
    for op in program.body.ops:
        operands = [values[operand] for operand in op.operands]
        if isinstance(op, Primitive):
            settings = {key: sizes.substitute(value, bound) for key, value in op.settings.items()}
            values[op.result] = evaluate(type(op), operands, settings, spec_of(op.result).dtype)
        elif isinstance(op, WithGradientOp):
            values.update(zip(op.outputs, operands, strict=False))
        elif isinstance(op, UpdateOp):
            updates.append((operands[0], operands[1].copy()))
        elif isinstance(op, func.ReturnOp):
            results = [operand.copy() for operand in operands]
        elif not isinstance(op, GuardOp | GuardValuesOp):
            raise NotImplementedError(f"the interpreter does not run {op.name}")
    for state, value in updates:
        state[...] = value
    return results

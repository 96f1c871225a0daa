"""Exact algebraic rewrites, common subexpressions and dead code."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from oarlock.compiler.interpreter import evaluate
from oarlock.compiler.passes.dead_code import remove_dead
from oarlock.compiler.passes.legalize_broadcast import broadcasts
from oarlock.dialects import kernel
from oarlock.dialects.builder import building, erase, insert
from oarlock.dialects.dtypes import decode
from oarlock.dialects.prim import Value
from oarlock.dialects.prim.arithmetic import DivOp, MulOp, NegOp, SubOp
from oarlock.dialects.prim.base import Primitive
from oarlock.dialects.prim.casts import CastOp
from oarlock.dialects.prim.control import Control, ScanOp
from oarlock.dialects.prim.elementwise import CheckOp, Elementwise, Identity
from oarlock.dialects.prim.functions import Function
from oarlock.dialects.prim.gradients import GradOp, WithGradientOp
from oarlock.dialects.prim.logic import SelectOp
from oarlock.dialects.prim.placement import ConcatOp, PadOp, ScatterAddOp
from oarlock.dialects.prim.program import programs
from oarlock.dialects.prim.reductions import MatmulOp, Reduction
from oarlock.dialects.prim.views import FullOp, ReshapeOp, SliceOp, TransposeOp, View
from oarlock.dialects.prim.writes import OverwriteOp
from oarlock.dialects.sizes import Size


class Simplify(ModulePass):
    """Remove work without changing a bit of any result: NaN and signed zeros survive.

    So `x * 1` goes, while `x + 0` and `x * 0` stay. Runs after autodiff, whose rules are written
    for the ops as the user called them, and which leaves much that nobody uses.
    """

    name = "simplify"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for program in programs(op):
            if not any(isinstance(inner, GradOp) for inner in _ops(program.body.block)):
                simplify(program.body.block)


def simplify(block: Block) -> None:
    for inner in [x for x in _ops(block) if isinstance(x, WithGradientOp)]:
        for result, value in zip(inner.results, inner.operands, strict=False):
            result.replace_all_uses_with(value)
        erase(inner)
    remove_dead(block)
    _rewrite(block)
    remove_dead(block)


def _ops(block: Block) -> Iterator[Operation]:
    """Those of its control flow too, but not those of the gradients that it states."""
    for op in block.ops:
        yield op
        for region in op.regions if isinstance(op, Control) else ():
            yield from _ops(region.block)


def _rewrite_regions(op: Control) -> None:
    """A constant moves inside, to be folded, and a value that is passed twice is used once."""
    fixed = op.sliced.stop if isinstance(op, ScanOp) else op.setting("carries", 0)
    for block in (region.block for region in op.regions):
        first: dict[SSAValue, SSAValue] = {}
        for value, argument in list(zip(op.passed, block.args, strict=True))[fixed:]:
            if isinstance(value.owner, FullOp):
                assert block.first_op is not None
                with building(block.first_op):
                    argument.replace_all_uses_with(insert(value.owner.clone()).result)
            elif first.setdefault(value, argument) is not argument:
                argument.replace_all_uses_with(first[value])
        _rewrite(block)


def _rewrite(block: Block) -> None:
    seen: dict[Any, SSAValue] = {}
    op: Operation | None = block.first_op
    while op is not None:
        before, better = op.prev_op, None
        if isinstance(op, Control):
            _rewrite_regions(op)
        elif isinstance(op, Primitive):
            with building(op):
                better = _apply_rules(op)
            if better is None:
                key = (type(op), *op.operands, repr(op.settings))
                better = seen.setdefault(key, op.result)
        if better is None or better is op.results[0]:
            op = op.next_op
        else:  # go on from the ops that the rule made, as they may simplify further
            op.results[0].replace_all_uses_with(better)
            erase(op)
            op = before.next_op if before else block.first_op


def _apply_rules(op: Primitive) -> SSAValue | None:
    if broadcasts(op):
        return None
    y, operands = Value(op.result), [Value(x) for x in op.operands]
    for kinds, rule in _RULES:
        if isinstance(op, kinds) and (better := rule(op, y, *operands)) is not None:
            return better.ssa
    return None


def _constant(x: Value) -> Any:
    """The real number that fills `x`, if one does."""
    op = x.ssa.owner
    if not isinstance(op, FullOp) or isinstance(op.setting("value"), Size) or x.dtype.is_complex:
        return None
    return evaluate(FullOp, [], op.settings | {"shape": ()}, x.dtype)


def _is(x: Value, number: float) -> bool:
    value = _constant(x)
    return value is not None and decode(value) == number and not np.signbit(decode(value))


def _inner(x: Value, kind: type[Primitive]) -> Value | None:
    return Value(x.ssa.owner.operands[0]) if isinstance(x.ssa.owner, kind) else None


def _empty(op: Primitive, y: Value, *operands: Value) -> Value | None:
    if isinstance(op, FullOp):
        return None
    if 0 in y.shape:
        return y.like(0)
    if isinstance(op, Reduction | MatmulOp | PadOp | ScatterAddOp) and 0 in operands[0].shape:
        return y.like(kernel.identity(getattr(op, "combine", "sum"), y.dtype))
    return None


def _fold(op: Primitive, y: Value, *operands: Value) -> Value | None:
    # Math routines are left alone, so that a constant and a tensor get the very same digits.
    constants = [_constant(x) for x in operands]
    if isinstance(op, Function | CheckOp) or any(value is None for value in constants):
        return None
    return y.like(decode(evaluate(type(op), constants, op.settings, y.dtype)).item())


def _view_of_full(op: Primitive, y: Value, x: Value) -> Value | None:
    return y.like(x.ssa.owner.setting("value")) if isinstance(x.ssa.owner, FullOp) else None


def _reshapes(op: Primitive, y: Value, x: Value) -> Value | None:
    inner = _inner(x, ReshapeOp)
    return (x if y.spec == x.spec else None) if inner is None else inner.reshape(y.shape)


def _transposes(op: Primitive, y: Value, x: Value) -> Value | None:
    order, first = op.setting("order"), x.ssa.owner
    if isinstance(first, TransposeOp):
        return Value(first.operands[0]).transpose([first.setting("order")[k] for k in order])
    moved = [axis for axis in order if x.shape[axis] != 1]
    return x.reshape(y.shape) if moved == sorted(moved) else None


def _whole_window(op: Primitive, y: Value, x: Value) -> Value | None:
    in_place = set(op.setting("starts")) <= {0} and set(op.setting("steps")) <= {1}
    return x if in_place and y.spec == x.spec else None


def _round_trip(op: Primitive, y: Value, x: Value) -> Value | None:
    inner = _inner(x, CastOp)
    if inner is None or inner.dtype is not y.dtype:
        return x if x.dtype is y.dtype else None
    return inner if x.dtype.kind == y.dtype.kind and x.dtype.itemsize > y.dtype.itemsize else None


def _decided(op: Primitive, y: Value, condition: Value, a: Value, b: Value) -> Value | None:
    choice = _constant(condition)
    return None if choice is None else a if choice else b


def _divide_by_power_of_two(op: Primitive, y: Value, a: Value, b: Value) -> Value | None:
    divisor = _constant(b)
    if divisor is None:
        return None
    mantissa, exponent = np.frexp(float(decode(divisor)))
    return a * (1 / float(decode(divisor))) if mantissa == 0.5 and abs(exponent) < 14 else None


# The first rule that returns a value wins. Each takes the op, its result and its operands.
_RULES: list[tuple[Any, Callable[..., Value | None]]] = [
    (Identity, lambda op, y, x: x),
    (Primitive, _empty),
    (Elementwise, _fold),
    (View, _view_of_full),
    (ReshapeOp, _reshapes),
    (TransposeOp, _transposes),
    (SliceOp | PadOp, _whole_window),
    (OverwriteOp, lambda op, y, x, part: _whole_window(op, y, part)),
    (ConcatOp, lambda op, y, *parts: parts[0] if len(parts) == 1 else None),
    (Reduction, lambda op, y, x: x if x.spec == y.spec else None),
    (MulOp, lambda op, y, a, b: a if _is(b, 1) else b if _is(a, 1) else None),
    (DivOp, _divide_by_power_of_two),
    (SubOp, lambda op, y, a, b: a if _is(b, 0) else None),
    (NegOp, lambda op, y, x: _inner(x, NegOp)),
    (CastOp, _round_trip),
    (SelectOp, _decided),
    (CheckOp, lambda op, y, x, ok: x if _is(ok, 1) else None),
]

"""Fail a run at the first call that makes a NaN or an infinity."""

from __future__ import annotations

import math
from collections.abc import Iterator

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, NameLoc
from xdsl.ir import Block, Operation, OpResult
from xdsl.passes import ModulePass

from oarlock.compiler.passes.dead_code import remove_dead
from oarlock.dialects.builder import building, calls_at, insert, line_of
from oarlock.dialects.dtypes import DType
from oarlock.dialects.errors import user_error
from oarlock.dialects.prim import Value
from oarlock.dialects.prim.control import AssertOp, Control, SizeOp
from oarlock.dialects.prim.program import programs, unused_symbols
from oarlock.dialects.sizes import Size
from oarlock.dialects.syntax import spec_of


class CheckFinite(ModulePass):
    """Assert that what each Paddle call, and each gradient of one, hands on is finite.

    It serves `FLAGS_check_nan_inf`. What a call keeps to itself may be infinite, as a pool's
    padding is. Calls are told apart by their locations, so this runs after autodiff and before
    `simplify` shares ops between them. No kernel crosses an assertion, so the first failure is
    that of the first call.
    """

    name = "check-finite"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for program in programs(op):
            remove_dead(program.body.block)
            _check_block(program.body.block, unused_symbols(program))


def _check_block(block: Block, fresh: Iterator[Size]) -> None:
    for op in list(block.ops):
        for region in op.regions if isinstance(op, Control) else ():
            _check_block(region.block, fresh)
        for result in op.results if calls_at(op.location) else ():
            is_handed_on = any(not _belongs(use.operation, op) for use in result.uses)
            if is_handed_on and spec_of(result).dtype.is_inexact:
                with building(op.next_op, op.location):
                    _check(result, next(fresh), next(fresh))


def _belongs(user: Operation, maker: Operation) -> bool:
    """To the same call, or to a gradient of it."""
    later, own = user.location, maker.location
    if not (isinstance(later, NameLoc) and isinstance(own, NameLoc)):
        return False
    return later.location == own.location and later.desc.data.startswith(own.desc.data)


def _check(result: OpResult, nans: Size, infinities: Size) -> None:
    x, location = Value(result), result.op.location
    for symbol, marks in ((nans, x.ne(x)), (infinities, abs(x).eq(math.inf))):
        count = marks.cast(DType.INT64).sum(range(x.ndim))
        insert(SizeOp.make([count.ssa], defines=(symbol,)))
    start = str(user_error(RuntimeError, line_of(location), calls_at(location)[0], ""))
    shape = ", ".join(f"{{{axis}}}" for axis in range(2, 2 + x.ndim))
    message = start.replace("{", "{{").replace("}", "}}")
    message += f"there are {{0}} NaN and {{1}} Inf in a result, of shape [{shape}]"
    report = {"error": "RuntimeError", "message": message, "call": None}
    counts = (nans, infinities, *x.shape)
    insert(AssertOp.make(holds=("zero", nans + infinities), sizes=counts, **report))

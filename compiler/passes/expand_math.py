"""Write the math routines out."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from oarlock.compiler.math import ROUTINES, halves
from oarlock.dialects import kernel
from oarlock.dialects.builder import building, erase
from oarlock.dialects.dtypes import DType
from oarlock.dialects.errors import InternalError
from oarlock.dialects.scalar import Scalar, dtype_of


@dataclass(frozen=True)
class ExpandMath(ModulePass):
    """Replace `kernel.math`, and the conversions of half types, by plain arithmetic.

    No library is called, so the routines vectorize and run on any target. It comes late, so that
    the passes before it see one op where there will be dozens.
    """

    name = "expand-math"

    native_float16: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        kinds = kernel.MathOp | kernel.ConvertOp
        for call in [inner for inner in op.walk() if isinstance(inner, kinds)]:
            with building(call):
                result = self._expand(call, *map(Scalar, call.operands))
            if result is not None:
                call.results[0].replace_all_uses_with(result.ssa)
                erase(call)

    def _expand(self, op: Operation, x: Scalar, *others: Scalar) -> Scalar | None:
        if isinstance(op, kernel.MathOp):
            settings = dict(op.settings)
            if (name := settings.pop("routine")) not in ROUTINES:
                raise InternalError(f"there is no math routine {name!r}")
            return ROUTINES[name](x, *others, **settings)
        pair = x.dtype, dtype_of(op.results[0].type)
        if pair not in halves.CONVERSIONS or (self.native_float16 and DType.FLOAT16 in pair):
            return None
        return halves.CONVERSIONS[pair](x)

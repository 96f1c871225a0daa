"""Notation for formulas over stacks of matrices. None of it leaves a broadcast implicit."""

from __future__ import annotations

from functools import reduce

from oarlock.dialects.prim.base import Value, rule
from oarlock.dialects.prim.reductions import MatmulOp, swap_last
from oarlock.dialects.sizes import Dim, Shape
from oarlock.dialects.syntax import Spec


def sizes_of(a: Spec, square: bool = False) -> tuple[Shape, Dim, Dim]:
    """The batch, the rows and the columns of what LAPACK can take."""
    rule(a.dtype.kind in "fc" and not a.dtype.is_half, f"{a.dtype.label} is not supported")
    rule(len(a.shape) >= 2, "takes matrices")
    rule(not square or a.shape[-2] == a.shape[-1], "takes square matrices")
    return a.shape[:-2], a.shape[-2], a.shape[-1]


def adjoint(x: Value) -> Value:
    return swap_last(x)


def product(*factors: Value) -> Value:
    """From left to right."""
    return reduce(MatmulOp.of, factors)

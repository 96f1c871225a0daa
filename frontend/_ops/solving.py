"""Inverses, linear systems and determinants."""

from __future__ import annotations

from oarlock._core.operations import operation
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.stacks import inexact, square


@operation()
@inexact
def inverse(x: Tensor) -> Tensor:
    """The inverse of each matrix. A singular one is an error."""
    return prim.solvers.Inverse.of(square(x), strict=True)

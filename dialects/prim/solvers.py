"""Host routines that solve linear systems.

The gradients follow Giles, "Collected matrix derivative results" (2008).
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from oarlock.dialects.prim.base import Value, rule
from oarlock.dialects.prim.host import Routine, routine
from oarlock.dialects.prim.matrices import adjoint, product, sizes_of
from oarlock.dialects.syntax import Spec

Values: TypeAlias = Sequence[Value]


def _solution(a: Spec, b: Spec) -> list[Spec]:
    sizes_of(a, square=True)
    rule((a.dtype, a.shape[:-1]) == (b.dtype, b.shape[:-1]), f"cannot solve {a} for {b}")
    return [b]


@routine
class Solve(Routine):
    """The `x` of `a @ x = b`. A singular `a` fails the run."""

    name = "solve"
    infer = staticmethod(_solution)

    @staticmethod
    def vjp(g: Values, y: Values, a: Value, b: Value) -> Values:
        of_b = Solve.of(adjoint(a), g[0])
        return -product(of_b, adjoint(y[0])), of_b


@routine
class Inverse(Routine):
    """A singular matrix fails the run if it is `strict`, and else gives NaN."""

    name = "inverse"

    @staticmethod
    def infer(a: Spec, strict: bool) -> list[Spec]:
        return _solution(a, a)

    @staticmethod
    def vjp(g: Values, y: Values, a: Value, strict: bool) -> Values:
        return [-product(adjoint(y[0]), g[0], adjoint(y[0]))]

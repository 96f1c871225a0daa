"""Host routines that solve linear systems.

The gradients follow Giles, "Collected matrix derivative results" (2008).
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from oarlock.dialects.prim.base import Value, rule
from oarlock.dialects.prim.host import Routine, routine
from oarlock.dialects.prim.matrices import adjoint, product, sizes_of, triangle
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
class TriangularSolve(Routine):
    """`Solve` with one triangle of `a`, and for `unit` with ones on its diagonal."""

    name = "triangular_solve"

    @staticmethod
    def infer(a: Spec, b: Spec, lower: bool, unit: bool) -> list[Spec]:
        return _solution(a, b)

    @staticmethod
    def vjp(g: Values, y: Values, a: Value, b: Value, lower: bool, unit: bool) -> Values:
        of_b = under(adjoint(a), g[0], not lower, unit)
        return triangle(-product(of_b, adjoint(y[0])), lower, unit), of_b


def under(a: Value, b: Value, lower: bool, unit: bool = False) -> Value:
    """`inverse(a) @ b`, for a triangle."""
    return TriangularSolve.of(a, b, lower=lower, unit=unit)


def over_adjoint(b: Value, a: Value, lower: bool) -> Value:
    """`b @ inverse(adjoint(a))`, for a triangle."""
    return adjoint(under(a, adjoint(b), lower))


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


@routine
class Adjugate(Routine):
    """The transposed cofactors, which give a determinant's gradient even where it is zero."""

    name = "adjugate"

    @staticmethod
    def infer(a: Spec) -> list[Spec]:
        return _solution(a, a)

    @staticmethod
    def vjp(g: Values, y: Values, a: Value) -> Values:
        inverted = adjoint(Inverse.of(a, strict=False))
        trace = (g[0] * y[0].conj()).sum([a.ndim - 2, a.ndim - 1]).broadcast(a.shape)
        return [inverted * trace - product(inverted, g[0], adjoint(y[0]))]

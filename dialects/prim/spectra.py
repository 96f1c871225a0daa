"""Host routines for singular values and eigenvalues.

Vectors are free in sign or phase, so their gradients hold for results that do not depend on that.
Where two values are equal, nothing passes through the turning of one's vector into the other's.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from oarlock.dialects import sizes
from oarlock.dialects.prim.base import Value, where
from oarlock.dialects.prim.host import Routine, routine
from oarlock.dialects.prim.matrices import (
    adjoint,
    block,
    diagonal,
    offsets,
    per_column,
    per_row,
    product,
    reciprocal,
    sizes_of,
)
from oarlock.dialects.prim.solvers import Solve, Values
from oarlock.dialects.prim.views import FullOp
from oarlock.dialects.syntax import Spec

Gradients: TypeAlias = Sequence[Value | None]


def _square(values: Value) -> Value:
    return FullOp.of(shape=(*values.shape, values.shape[-1]), value=0, dtype=values.dtype)


def _over_gaps(values: Value) -> Value:
    """`1 / (values[j] - values[i])` at `[i, j]`."""
    square = _square(values)
    return reciprocal(per_column(values, square) - per_row(values, square))


def _plus_diagonal(x: Value, values: Value | None) -> Value:
    return x if values is None else x + where(offsets(x).eq(0), per_row(values, x), 0)


def _skew(x: Value) -> Value:
    return x - adjoint(x)


@routine
class Svd(Routine):
    """U, the falling values, and the adjoint of V. `full` adds vectors, which have no gradient."""

    name = "svd"

    @staticmethod
    def infer(a: Spec, full: bool) -> list[Spec]:
        batch, m, n = sizes_of(a)
        k = sizes.minimum(m, n)
        u, vh = (m, m if full else k), (n if full else k, n)
        values = Spec(a.dtype.real_type, (*batch, k))
        return [Spec(a.dtype, (*batch, *u)), values, Spec(a.dtype, (*batch, *vh))]

    @staticmethod
    def vjp(g: Gradients, y: Values, a: Value, full: bool) -> Values:
        """After Townsend, "Differentiating the singular value decomposition" (2016)."""
        (m, n), s, k = a.shape[-2:], y[1], y[1].shape[-1]
        u, v, square = block(y[0], m, k), adjoint(block(y[2], k, n)), _square(s)
        weights = _over_gaps(s) * reciprocal(per_column(s, square) + per_row(s, square))

        def turning(vectors: Value, pull: Value) -> Value:
            """The term of U. That of V is the same for the adjoint matrix."""
            along = product(adjoint(vectors), pull)
            middle = _skew(along) * (weights * per_column(s, square)).cast(a.dtype)
            if a.dtype.is_complex:  # a change of phase is split between U and V
                phases = diagonal(_skew(along)) * (reciprocal(s) * 0.25).cast(a.dtype)
                middle = _plus_diagonal(middle, phases)
            if (spare := vectors.shape[-2] - k) == 0:
                return product(vectors, middle)
            scales = where(s.like(spare) > 0, reciprocal(s), 0)
            away = (pull - product(vectors, along)) * per_column(scales, pull)
            return product(vectors, middle) + away

        terms = [] if g[1] is None else [product(u * per_column(g[1], u), adjoint(v))]
        if g[0] is not None:
            terms.append(product(turning(u, block(g[0], m, k)), adjoint(v)))
        if g[2] is not None:
            terms.append(product(u, adjoint(turning(v, adjoint(block(g[2], k, n))))))
        return [sum(terms[1:], terms[0])]


@routine
class Svdvals(Routine):
    name = "svdvals"

    @staticmethod
    def infer(a: Spec) -> list[Spec]:
        return Svd.infer(a, full=False)[1:2]

    @staticmethod
    def vjp(g: Values, y: Values, a: Value) -> Values:
        return Svd.vjp([None, g[0], None], Svd.all_of(a, full=False), a, full=False)


@routine
class Eigh(Routine):
    """The rising values and the vectors, from the lower triangle. The gradient is Hermitian."""

    name = "eigh"

    @staticmethod
    def infer(a: Spec) -> list[Spec]:
        sizes_of(a, square=True)
        return [Spec(a.dtype.real_type, a.shape[:-1]), a]

    @staticmethod
    def vjp(g: Gradients, y: Values, a: Value) -> Values:
        w, v = y
        if g[1] is None:
            assert g[0] is not None
            return [product(v * per_column(g[0], v), adjoint(v))]
        middle = _skew(product(adjoint(v), g[1])) * (_over_gaps(w) * 0.5).cast(a.dtype)
        return [product(v, _plus_diagonal(middle, g[0]), adjoint(v))]


@routine
class Eigvalsh(Routine):
    name = "eigvalsh"

    @staticmethod
    def infer(a: Spec) -> list[Spec]:
        return Eigh.infer(a)[:1]

    @staticmethod
    def vjp(g: Values, y: Values, a: Value) -> Values:
        return Eigh.vjp([g[0], None], Eigh.all_of(a), a)


@routine
class Eig(Routine):
    """The values, and vectors of length 1. Both are complex."""

    name = "eig"

    @staticmethod
    def infer(a: Spec) -> list[Spec]:
        sizes_of(a, square=True)
        return [Spec(a.dtype.complex_type, shape) for shape in (a.shape[:-1], a.shape)]

    @staticmethod
    def vjp(g: Gradients, y: Values, a: Value) -> Values:
        """After Boeddeker and others, "On the computation of complex-valued gradients" (2017)."""
        (w, v), middle = y, y[1].like(0)
        if g[1] is not None:
            lengthening = (v.conj() * g[1]).real().sum([a.ndim - 2]).reshape(w.shape)
            middle = product(adjoint(v), g[1] - v * per_column(lengthening, v))
            middle *= _over_gaps(w).conj()
        whole = Solve.of(adjoint(v), product(_plus_diagonal(middle, g[0]), adjoint(v)))
        return [whole if a.dtype.is_complex else whole.real()]

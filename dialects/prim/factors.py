"""Host routines that give triangular factors.

Sizes may be symbolic, so one formula serves tall and wide matrices: some of its blocks are empty.
"""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.dialects import sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.prim.base import Value, rule
from oarlock.dialects.prim.host import Routine, routine
from oarlock.dialects.prim.matrices import (
    adjoint,
    block,
    mirrored,
    placed,
    product,
    sizes_of,
    triangle,
)
from oarlock.dialects.prim.placement import ScatterAddOp
from oarlock.dialects.prim.solvers import Values, over_adjoint, under
from oarlock.dialects.sizes import Shape
from oarlock.dialects.syntax import Spec


@routine
class Cholesky(Routine):
    """The lower factor, from the lower triangle. The gradient is that among Hermitian matrices."""

    name = "cholesky"

    @staticmethod
    def infer(a: Spec) -> list[Spec]:
        sizes_of(a, square=True)
        return [a]

    @staticmethod
    def vjp(g: Values, y: Values, a: Value) -> Values:
        """After Murray, "Differentiation of the Cholesky decomposition" (2016)."""
        upper = adjoint(y[0])
        middle = mirrored(product(upper, g[0]), lower=True) * 0.5
        return [over_adjoint(under(upper, middle, lower=False), upper, lower=False)]


@routine
class Permutation(Routine):
    """From LAPACK's pivots, the row of the matrix that stands in each row of its factors."""

    name = "permutation"

    @staticmethod
    def infer(pivots: Spec, shape: Shape) -> list[Spec]:
        rule(pivots.dtype.kind == "i", "takes integers")
        rule(shape and pivots.shape[:-1] == shape[:-1], "takes pivots for each matrix")
        return [Spec(DType.INT64, shape)]


def row_order(pivots: Value, like: Value) -> Value:
    """As an index into the rows of such matrices."""
    order = Permutation.of(pivots, shape=like.shape[:-1])
    return order.reshape([*order.shape, 1]).broadcast(like.shape)


def unpermuted(x: Value, pivots: Value) -> Value:
    return ScatterAddOp.of(x, row_order(pivots, x), axis=x.ndim - 2, size=x.shape[-2])


@routine
class Lu(Routine):
    """Both factors in one matrix, the pivots, and the first zero of U's diagonal, if any."""

    name = "lu"

    @staticmethod
    def infer(a: Spec) -> list[Spec]:
        batch, m, n = sizes_of(a)
        return [a, Spec(DType.INT32, (*batch, sizes.minimum(m, n))), Spec(DType.INT32, batch)]

    @staticmethod
    def vjp(g: Values, y: Values, a: Value) -> Values:
        (packed, pivots, _), (m, n), k = y, a.shape[-2:], y[1].shape[-1]
        turned, pull = adjoint(square := block(packed, k, k)), block(g[0], k, k)
        outside = []
        if n != k:  # the rest of U is inverse(L) @ the rest of the columns
            of_right = under(turned, block(g[0], k, n - k, (0, k)), lower=False, unit=True)
            through = product(of_right, adjoint(block(packed, k, n - k, (0, k))))
            pull -= triangle(through, lower=True, strict=True)
            outside.append(placed(of_right, a, (0, k)))
        if m != k:  # the rest of L is the rest of the rows @ inverse(U)
            of_below = over_adjoint(block(g[0], m - k, k, (k, 0)), square, lower=False)
            pull -= triangle(product(adjoint(block(packed, m - k, k, (k, 0))), of_below), False)
            outside.append(placed(of_below, a, (k, 0)))
        of_l = pull + product(triangle(turned, lower=False, strict=True), pull)
        of_u = product(pull, triangle(turned, lower=True))
        middle = triangle(of_l, lower=True, strict=True) + triangle(of_u, lower=False)
        of_square = over_adjoint(under(turned, middle, False, unit=True), square, lower=False)
        return [unpermuted(sum(outside, placed(of_square, a)), pivots)]


@routine
class Qr(Routine):
    """With `full`, Q is square."""

    name = "qr"

    @staticmethod
    def infer(a: Spec, full: bool) -> list[Spec]:
        batch, m, n = sizes_of(a)
        k = m if full else sizes.minimum(m, n)
        return [Spec(a.dtype, (*batch, m, k)), Spec(a.dtype, (*batch, k, n))]

    @staticmethod
    def vjp(g: Sequence[Value | None], y: Values, a: Value, full: bool) -> Values:
        """After Liao and others, "Differentiable programming tensor networks" (2019)."""
        if full and g[0] is not None:
            raise NotImplementedError("the complete Q of a tall matrix has no gradient")
        (m, n), k = a.shape[-2:], sizes.minimum(*a.shape[-2:])
        q, r = block(y[0], m, k), block(y[1], k, k)
        of_q, of_r = q.like(0) if g[0] is None else g[0], y[1].like(0) if g[1] is None else g[1]
        outside = []
        if n != k:  # the rest of R is adjoint(Q) @ the rest of the columns
            of_rest = block(of_r, k, n - k, (0, k))
            of_q += product(block(a, m, n - k, (0, k)), adjoint(of_rest))
            outside.append(placed(product(q, of_rest), a, (0, k)))
        middle = product(block(of_r, k, k), adjoint(r)) - product(adjoint(q), of_q)
        of_first = over_adjoint(of_q + product(q, mirrored(middle, lower=False)), r, lower=False)
        return [sum(outside, placed(of_first, a))]

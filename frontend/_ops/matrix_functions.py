"""Powers, exponentials and chains of matrices."""

from __future__ import annotations

import math
from functools import cache

from oarlock._core.operations import operation
from oarlock._ops.arithmetic import multiply
from oarlock._ops.kinds import Tensor, Tensors, prim
from oarlock._ops.products import matmul
from oarlock._ops.promotion import inexact_only
from oarlock._ops.reductions import sum as summed
from oarlock._ops.solving import inverse
from oarlock._ops.stacks import is_likely_less, square
from oarlock.dialects.dtypes import DType
from oarlock.dialects.sizes import Dim

__all__ = ["matrix_power", "multi_dot"]

# The degree of Padé's approximant, and the 1-norm up to which it is exact in the dtype (Higham,
# "The scaling and squaring method for the matrix exponential revisited", 2005).
_PADE = {DType.FLOAT32: (7, 3.9), DType.FLOAT64: (13, 5.3)}


@operation()
def matrix_power(x: Tensor, n: int) -> Tensor:
    """`x` times itself `n` times, or its inverse `-n` times."""
    base = inverse(x) if n < 0 else square(x)
    result = base if n else prim.matrices.identity(base)
    for bit in bin(abs(n))[3:]:
        result = prim.matmul(result, result)
        result = prim.matmul(result, base) if bit == "1" else result
    return result


def _pade(a: Tensor, degree: int) -> Tensor:
    powers = [prim.matrices.identity(a), prim.matmul(a, a)]
    while len(powers) <= degree // 2:
        powers.append(prim.matmul(powers[-1], powers[1]))

    def part(first: int) -> Tensor:
        orders = range(first, degree + 1, 2)
        weights = (math.comb(degree, k) / math.perm(2 * degree, k) for k in orders)
        head, *rest = (power * weight for power, weight in zip(powers, weights, strict=True))
        return sum(rest, head)

    even, odd = part(0), prim.matmul(a, part(1))
    return prim.solvers.Solve.of(even - odd, even + odd)


@operation()
@inexact_only
def matrix_exp(x: Tensor) -> Tensor:
    """The sum of `matrix_power(x, k) / k!` over all k."""
    if not x.ndim:
        return prim.exp(x)
    a, (degree, reach) = square(x), _PADE[x.dtype.real_type]
    norm = abs(prim.stop_gradient(a)).sum([a.ndim - 2]).reduce("max", [a.ndim - 1])
    needed = prim.floor(prim.log(norm / reach) / math.log(2)) + 1
    halvings = prim.where((norm > reach) & (norm < math.inf), needed, 0)

    def turn(carries: list[Tensor], _: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        y, counts = carries
        return [prim.where(counts > 0, prim.matmul(y, y), y), counts - 1], []

    small = _pade(a * (halvings.like(0.5) ** halvings).cast(a.dtype), degree)
    counts = halvings.cast(DType.INT64)
    turns = prim.size_from(counts.reduce("max", range(a.ndim)).maximum(0))
    return prim.scan(turn, [small, counts], [], turns)[0][0]


@operation()
def multi_dot(x: Tensors) -> Tensor:
    """The product of a chain of matrices, in the cheapest order. Its ends may be vectors."""
    if len(x) < 2 or any(y.ndim not in (2, 1 + (0 < k < len(x) - 1)) for k, y in enumerate(x)):
        raise ValueError("takes two matrices or more, of which the outer ones may be vectors")
    first = x[0].reshape([1, *x[0].shape][-2:])
    last = x[-1].reshape([*x[-1].shape, 1][:2])
    chain = [first, *x[1:-1], last]
    sides = [first.shape[0], *(y.shape[1] for y in chain)]

    @cache
    def cheapest(start: int, stop: int) -> tuple[Dim, int]:
        """The multiplications, and where to cut."""
        best: tuple[Dim, int] = 0, start
        for cut in range(start + 1, stop):
            cost = cheapest(start, cut)[0] + cheapest(cut, stop)[0]
            cost += sides[start] * sides[cut] * sides[stop]
            best = (cost, cut) if best[1] == start or is_likely_less(cost, best[0]) else best
        return best

    def product(start: int, stop: int) -> Tensor:
        cut = cheapest(start, stop)[1]
        return chain[start] if cut == start else matmul(product(start, cut), product(cut, stop))

    return product(0, len(chain)).reshape([*x[0].shape[:-1], *x[-1].shape[1:]])


@operation()
def vecdot(x: Tensor, y: Tensor, axis: int = -1) -> Tensor:
    """The inner products along an axis, with `x` conjugated. The shapes broadcast."""
    return summed(multiply(x.conj(), y), axis)

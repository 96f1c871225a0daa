"""Stacks of matrices as the arguments of linear algebra."""

from __future__ import annotations

from collections.abc import Callable

from oarlock._ops.kinds import Tensor
from oarlock._ops.promotion import require_same_dtype
from oarlock._ops.shapes import broadcast_shapes
from oarlock.dialects import guards, sizes


def matrices(x: Tensor) -> Tensor:
    if x.ndim < 2:
        raise ValueError("takes a matrix, or a stack of them")
    return x


def square(x: Tensor) -> Tensor:
    *batch, rows, columns = matrices(x).shape
    side = guards.require_equal(rows, columns, f"a matrix of {rows} by {columns} is not square")
    return x.reshape([*batch, side, side])


def solved(solver: Callable[[Tensor, Tensor], Tensor], a: Tensor, b: Tensor) -> Tensor:
    """Stacks broadcast. Right sides that share a matrix are joined, so it is factored once."""
    require_same_dtype(a, b)
    a, (rows, width) = square(a), matrices(b).shape[-2:]
    complaint = f"a matrix of {a.shape[-1]} rows does not fit a right side of {rows}"
    n = guards.require_equal(a.shape[-1], rows, complaint)
    of_a, of_b, batch = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    rank = len(batch)
    of_a = (1,) * (rank - len(of_a)) + of_a
    shared = [k for k in range(rank) if of_a[k] == 1 and batch[k] != 1]
    own = [k for k in range(rank) if k not in shared]
    order, stack = [*own, rank, *shared, rank + 1], [batch[k] for k in own]
    a = a.reshape([*(of_a[k] for k in own), n, n]).broadcast([*stack, n, n])
    b = b.reshape([*of_b, n, width]).broadcast([*batch, n, width]).transpose(order)
    x = solver(a, b.reshape([*stack, n, sizes.product(b.shape[len(own) + 1 :])]))
    return x.reshape(b.shape).transpose([order.index(k) for k in range(rank + 2)])


def is_lower(uplo: str) -> bool:
    if uplo not in ("L", "U"):
        raise ValueError(f"UPLO must be 'L' or 'U', but is {uplo!r}")
    return uplo == "L"


def is_likely_less(a: sizes.Dim, b: sizes.Dim) -> bool:
    """For a choice between ways to the same result, which must not split an artifact in cases."""
    if guards.knows(a - b) and guards.specializes(a, b):
        return not guards.at_least(a, b)
    return sizes.estimate(a) < sizes.estimate(b)

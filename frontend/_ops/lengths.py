"""The distances among the rows of one matrix, and a bound on the length of slices."""

from __future__ import annotations

from oarlock._core.operations import operation
from oarlock._ops.gathering import axis_to_pick, select
from oarlock._ops.kinds import Scalar, Tensor, prim
from oarlock._ops.norms import cdist, p_norm
from oarlock._ops.patterns import ways_to_choose
from oarlock._ops.promotion import as_tensor, float_only

__all__ = ["pdist", "renorm"]


@operation()
def pdist(x: Tensor, p: float = 2.0) -> Tensor:
    """The p-norm of each row less each later row, as a vector."""
    if x.ndim != 2:
        raise ValueError("takes a matrix")
    count = x.shape[0]
    first, second = ways_to_choose(count, 2)
    return select(cdist(x, x, p).reshape([count * count]), first * count + second, 0)


@operation(aliases={"maxnorm": "max_norm"})
@float_only
def renorm(x: Tensor, p: float, axis: int, max_norm: Scalar) -> Tensor:
    """Shrinks each slice along an axis whose p-norm is above `max_norm` to that norm."""
    if not p > 0:
        raise ValueError(f"p must be positive, but is {p}")
    kept, limit = axis_to_pick(x, axis), as_tensor(max_norm, x.dtype)
    norm = p_norm(x, p, [k for k in range(x.ndim) if k != kept]) if x.ndim > 1 else abs(x)
    is_long = norm > limit
    return x * prim.where(is_long, limit / prim.where(is_long, norm, 1), 1)

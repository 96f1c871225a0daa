"""Common divisors and multiples of integers."""

from __future__ import annotations

from oarlock._core.operations import operation
from oarlock._ops.kinds import Tensor, prim
from oarlock._ops.promotion import promoted
from oarlock._ops.reshaping import broadcast_tensors

__all__ = ["gcd", "lcm"]

_STEPS_A_TURN = 4  # of Euclid's, in one pass over memory


@operation()
def gcd(x: Tensor, y: Tensor) -> Tensor:
    """The greatest common divisor, which is not negative. That of two zeros is zero."""
    pair = broadcast_tensors(promoted(x, y))
    if pair[0].dtype.kind not in "iu":
        raise TypeError(f"expected an integer type, but got {pair[0].dtype.label}")

    def any_left(rest: Tensor) -> Tensor:
        return rest.ne(0).reshape([rest.numel]).reduce("max", [0])

    def turn(carries: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        a, b = carries
        for _ in range(_STEPS_A_TURN):
            a, b = prim.where(b.eq(0), a, b), a % b
        return any_left(b), [a, b]

    return abs(prim.loop(any_left(pair[1]), turn, pair)[0])


@operation()
def lcm(x: Tensor, y: Tensor) -> Tensor:
    """The least common multiple, which is zero if either is."""
    x, y = promoted(x, y)
    return abs(x // gcd(x, y) * y)

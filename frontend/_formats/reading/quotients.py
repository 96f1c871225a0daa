"""Reads `int(height / 2)` and its kin as arithmetic on integers, which stays a size formula.

Only quotients that float32 rounds to the same integer are taken, for any size below 2**24.
"""

from __future__ import annotations

import math
from typing import Any

from oarlock._formats.reading.program_builder import ProgramBuilder as Builder
from oarlock._static.graph import Node
from oarlock.dialects.dtypes import DType

_WIDE = (DType.FLOAT32, DType.FLOAT64)


def _made_by(x: Node) -> tuple[str, dict[str, Any]]:
    if x.step is None or x.step.call is None or x.dtype not in _WIDE:
        return "", {}
    return x.step.name, x.step.call.bound(x.step.operands)


def _comes_from_shapes(x: Node) -> bool:
    stack, seen = [x], set()
    while stack:
        if (x := stack.pop()) in seen or x.kind == "constant":
            continue
        if x.step is None or x.step.regions:
            return False
        seen.add(x)
        stack += x.step.operands if x.step.name != "shape" else ()
    return True


def _divisor(b: Builder, name: str, given: dict[str, Any]) -> Any:
    """A product is exact only by a power of two."""
    if name == "divide" and isinstance(given["x"], Node) and not given.get("rounding_mode"):
        is_broadcast = len(getattr(given["y"], "shape", ())) > len(given["x"].shape)
        return None if is_broadcast else b.number(given["y"])
    if name == "scale" and not given["bias"] and isinstance(factor := given["scale"], float):
        return 1 / factor if math.frexp(factor)[0] == 0.5 else None
    return None


def exact(b: Builder, x: Node) -> Node | None:
    """What a cast of `x` to integers gives, if it is a size over a whole number."""
    rounding, given = _made_by(x)
    name, given = _made_by(given["x"]) if rounding in ("floor", "ceil") else (rounding, given)
    divisor = _divisor(b, name, given)
    if not isinstance(divisor, float) or not (1 <= divisor < 2**24 and divisor.is_integer()):
        return None
    name, given = _made_by(given["x"])
    if name != "cast" or given["x"].dtype.kind != "i" or not _comes_from_shapes(given["x"]):
        return None
    size, count = b.call("cast", x=given["x"], dtype=DType.INT64), int(divisor)

    def down(n: Node) -> Node:
        return b.call("floor_divide", x=n, y=count)

    def up(n: Node) -> Node:
        return down(b.call("add", x=n, y=count - 1))

    if rounding in ("floor", "ceil"):
        return down(size) if rounding == "floor" else up(size)
    above, below = (b.call(side, x=size, y=0) for side in ("maximum", "minimum"))
    return b.call("add", x=down(above), y=up(below))

"""What elementwise primitives share, and those that pass their operand on.

Until `legalize-broadcast`, operands of different shapes broadcast as in NumPy.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from itertools import zip_longest
from typing import Any, ClassVar

import numpy as np

from oarlock.dialects import sizes
from oarlock.dialects.dtypes import DType
from oarlock.dialects.prim.base import Primitive, Value, primitive, rule
from oarlock.dialects.scalar import Scalar
from oarlock.dialects.sizes import Shape
from oarlock.dialects.syntax import Spec

Gradients = tuple[Value | None, ...]


def broadcast_shape(*specs: Spec) -> Shape:
    shapes = {spec.shape for spec in specs}
    if len(shapes) == 1:
        return specs[0].shape
    columns = list(zip_longest(*map(reversed, shapes), fillvalue=1))
    agree = all(len({s for s in column if isinstance(s, int)} - {1}) <= 1 for column in columns)
    rule(agree, f"cannot broadcast {' with '.join(str(list(spec.shape)) for spec in specs)}")
    return tuple(reduce(sizes.broadcast, column) for column in reversed(columns))


class Elementwise(Primitive):
    """Each element of the result depends on the operands' elements at the same place."""

    arity: ClassVar[int] = 2
    kinds: ClassVar[str] = "iufc"  # the `DType.kind`s that it takes
    gives: ClassVar[DType | None] = None  # the result's dtype, if that is not the operands'
    cost: ClassVar[int] = 1  # roughly, in instructions; fusion repeats only cheap work
    # The form inside a kernel, on `Scalar`s. Half types reach it as float32.
    scalar: ClassVar[Callable[..., Scalar]]

    @classmethod
    def infer(cls, *specs: Spec) -> Spec:
        dtype = specs[0].dtype
        rule(len(specs) == cls.arity, f"takes {cls.arity} operands")
        rule(all(spec.dtype is dtype for spec in specs), "the dtypes differ")
        rule(dtype.kind in cls.kinds, f"{dtype.label} is not supported")
        return Spec(cls.gives or dtype, broadcast_shape(*specs))


class Identity(Elementwise):
    """Means something to autodiff alone. `simplify` removes it."""

    arity, kinds, cost = 1, "biufc", 0
    reference = staticmethod(np.asarray)

    @staticmethod
    def scalar(x: Scalar) -> Scalar:
        return x


@primitive
class CopyOp(Identity):
    """Gives a Paddle variable a value of its own, at which a gradient can be asked for."""

    name = "prim.copy"

    @staticmethod
    def vjp(g: Value, y: Value, x: Value) -> Gradients:
        return (g,)


@primitive
class StopGradientOp(Identity):
    """The same elements, through which no gradient flows."""

    name = "prim.stop_gradient"


@primitive
class CheckOp(Elementwise):
    """Passes integers on, and fails the run where `ok` is false.

    `error` names the exception. In `message`, `{value}` is the element and `{limit}` that size.
    `call` is the position of the Paddle call, by which the front end finds the user's line.
    """

    name = "prim.check"

    @classmethod
    def infer(cls, *specs: Spec, **report: Any) -> Spec:
        x, ok = specs
        rule(x.dtype.kind in "iu" and ok.dtype is DType.BOOL, "takes integers and a condition")
        rule(set(report) == {"error", "message", "limit", "call"}, "needs its report")
        return Spec(x.dtype, broadcast_shape(*specs))

    @staticmethod
    def reference(x: np.ndarray, ok: np.ndarray, message: str, limit: int, **_: Any) -> Any:
        x, ok = np.broadcast_arrays(x, ok)
        rule(ok.all(), message.format(value=x[~ok][:1], limit=limit))
        return x

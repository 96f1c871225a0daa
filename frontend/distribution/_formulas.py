"""Makes one fused call of each formula of a distribution, and has the terms that they share."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._core.state import thread
from oarlock._core.tensor_base import TensorBase
from oarlock._ops.creation import to_tensor
from oarlock._ops.kinds import Tensor, Tensors, prim
from oarlock._ops.promotion import common_type
from oarlock._ops.reshaping import broadcast_tensors
from oarlock._ops.shapes import broadcastable
from oarlock.dialects.dtypes import DType


def formula(method: Callable[..., Tensor]) -> Callable[..., Any]:
    """The method's body is traced, as that of a Paddle function is.

    There `self`, and an argument called `other`, hold only the class's `_parameters`. Those and
    the remaining arguments come in one float type, and ready to broadcast.
    """
    signature = inspect.signature(method)
    names, owner_name = list(signature.parameters), method.__qualname__.partition(".")[0]

    def body(tensors: Tensors) -> Tensor:
        owner, dtype = method.__globals__[owner_name], tensors[0].dtype
        if owner._promotes:
            dtype = functools.reduce(common_type, (x.dtype for x in tensors))
        wide = DType.FLOAT64 if owner._cancels else dtype.computed_as
        supply = iter(broadcastable(*(x.cast(wide) for x in tensors)))

        def stand_in() -> Any:
            made = object.__new__(owner)
            own = broadcast_tensors([next(supply) for _ in owner._parameters])
            vars(made).update(zip(owner._parameters, own, strict=True))
            return made

        arguments = [stand_in() if name in ("self", "other") else next(supply) for name in names]
        return method(*arguments).cast(dtype)

    body.__name__ = f"{owner_name}_{method.__name__.lstrip('_')}"
    call = operation()(body)

    @functools.wraps(method)
    def function(*args: Any, **keywords: Any) -> Any:
        if thread.tracing:
            return method(*args, **keywords)
        if keywords or len(args) != len(names):
            args = signature.bind(*args, **keywords).args
        owner, tensors = method.__globals__[owner_name], []
        for name, argument in zip(names, args, strict=True):
            if name in ("self", "other"):
                require_instance(argument, owner, name, method.__qualname__)
                tensors += [getattr(argument, parameter) for parameter in owner._parameters]
            elif isinstance(argument, int | float):
                tensors.append(to_tensor(argument, tensors[0].dtype))
            else:
                require_instance(argument, TensorBase, name, method.__qualname__)
                tensors.append(argument)
        return call(tensors)

    return function


def require_instance(value: Any, kind: type, name: str, callee: str) -> None:
    if not isinstance(value, kind):
        wanted = kind.__name__.removesuffix("Base")
        raise error(TypeError, callee, f"{name} must be a {wanted}, but is {type(value).__name__}")


def total(x: Tensor) -> Tensor:
    """Over the last axis."""
    return x.sum([x.ndim - 1]).reshape(x.shape[:-1])


def times_log(x: Tensor, y: Tensor) -> Tensor:
    """`x * log(y)`, which is 0 if both are."""
    return x * prim.log(prim.where(x.eq(0) & y.eq(0), 1, y))


def times_log_rest(x: Tensor, y: Tensor) -> Tensor:
    """`x * log(1 - y)`, which is 0 if `x` and `1 - y` are."""
    return x * prim.log1p(-prim.where(x.eq(0) & y.eq(1), 0, y))

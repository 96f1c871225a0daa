"""Makes parameters, in either mode."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oarlock._core.dtypes import as_dtype
from oarlock._core.lines import error
from oarlock._core.state import process, unique_name
from oarlock._eager.storage import Storage
from oarlock._eager.tensor import Parameter
from oarlock._layers.initializers import Constant, Initializer, XavierUniform
from oarlock._static.graph import Node
from oarlock._static.program import Variable, default_main_program
from oarlock.runtime.gpu.arrays import zeros


@dataclass
class ParamAttr:
    """How one parameter is named, initialized and trained."""

    name: str | None = None
    initializer: Initializer | None = None
    learning_rate: float = 1.0  # a factor on the optimizer's
    regularizer: Any = None
    trainable: bool = True
    do_model_average: bool = True
    need_clip: bool = True

    def __post_init__(self) -> None:
        if self.regularizer is not None:
            raise error(NotImplementedError, "ParamAttr", "a regularizer is not supported")


class StaticParameter(Variable):
    """A parameter of a Program. Its value is in the scope."""

    @property
    def trainable(self) -> bool:
        return not self.stop_gradient

    @trainable.setter
    def trainable(self, value: bool) -> None:
        self.stop_gradient = not value


def as_attr(attr: Any) -> ParamAttr:
    if isinstance(attr, ParamAttr):
        return attr
    if attr is None or attr is True or isinstance(attr, str):
        return ParamAttr(attr if isinstance(attr, str) else None)
    if isinstance(attr, Initializer):
        return ParamAttr(initializer=attr)
    raise error(TypeError, "create_parameter", f"attr cannot be {type(attr).__name__}")


def create_parameter(
    shape: Sequence[int],
    dtype: Any,
    name: str | None = None,
    attr: Any = None,
    is_bias: bool = False,
    default_initializer: Initializer | None = None,
) -> Any:
    """A trainable tensor. By default a bias starts at zero, and a weight as `XavierUniform`."""
    if attr is False:
        return None
    attr, dtype = as_attr(attr), as_dtype(dtype, "create_parameter")
    listed = isinstance(shape, list | tuple | np.ndarray)
    if not listed or not all(isinstance(size, int | np.integer) for size in shape):
        raise error(TypeError, "create_parameter", f"the shape must list integers, but is {shape}")
    if min(shape, default=0) < 0:
        raise error(ValueError, "create_parameter", f"the shape {list(shape)} has a negative size")
    sizes, name = tuple(map(int, shape)), attr.name or name or unique_name("create_parameter")
    parameter: Any
    if process.dynamic:
        parameter = Parameter._over(Storage(zeros(sizes, dtype.storage, process.gpu)))
        parameter.name = name
    else:
        program = default_main_program()
        # As in Paddle, a name that is used again shares the parameter.
        if (parameter := program._parameters.get(name)) is not None:
            if (parameter.dtype, parameter.shape) != (dtype, list(sizes)):
                raise error(ValueError, "create_parameter", f"{name!r} is taken by {parameter}")
            return parameter
        parameter = StaticParameter(Node("state", name, dtype, sizes))
        program._add(parameter._node)
        program._parameters[name] = parameter
    fallback = Constant() if is_bias or not dtype.is_float else XavierUniform()
    (attr.initializer or default_initializer or fallback)(parameter)
    parameter.trainable = attr.trainable
    parameter.optimize_attr = {"learning_rate": attr.learning_rate}
    return parameter

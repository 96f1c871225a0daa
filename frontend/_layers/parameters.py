"""Makes parameters, in either mode."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oarlock._core.dtypes import as_dtype
from oarlock._core.lines import error
from oarlock._core.names import unique_name
from oarlock._core.state import process
from oarlock._core.tensor_base import TensorBase
from oarlock._eager.storage import Storage, form_of
from oarlock._eager.tensor import Parameter
from oarlock._layers.deferred import Deferred, blank, guards
from oarlock._layers.initializers import Constant, Initializer, XavierUniform
from oarlock._ops import creation
from oarlock._static.graph import Node
from oarlock._static.program import Variable, default_main_program
from oarlock.dialects.dtypes import DType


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


class StaticParameter(Variable):
    """A parameter of a Program. Its value is in the scope."""

    is_parameter = True
    trainable = Variable.requires_grad


def as_attr(attr: Any) -> ParamAttr:
    if isinstance(attr, ParamAttr):
        return attr
    if attr is None or attr is True or isinstance(attr, str):
        return ParamAttr(attr if isinstance(attr, str) else None)
    if isinstance(attr, Initializer):
        return ParamAttr(initializer=attr)
    raise error(TypeError, "create_parameter", f"attr cannot be {type(attr).__name__}")


# The initializers that stand in for every default one, by whether they are for a bias.
_global: dict[bool, Initializer | None] = {False: None, True: None}


def set_global_initializer(weight_init: Any, bias_init: Any = None) -> None:
    """From now on these replace the layers' own initializers, but not those of a `ParamAttr`."""
    for given in (weight_init, bias_init):
        if not isinstance(given, Initializer | None):
            text = f"expected an Initializer or None, but got {type(given).__name__}"
            raise error(TypeError, "set_global_initializer", text)
    _global.update({False: weight_init, True: bias_init})


def create_parameter(
    shape: Sequence[int],
    dtype: Any,
    name: str | None = None,
    attr: Any = None,
    is_bias: bool = False,
    default_initializer: Initializer | None = None,
) -> Any:
    """A trainable tensor. By default a bias starts at zero, and a weight as `XavierUniform`."""
    if attr is not False and name and not as_attr(attr).name:
        attr = replace(as_attr(attr), name=name)
    owner = unique_name("create_parameter")
    return make_parameter(owner, shape, dtype, attr, is_bias, default_initializer)


def create_tensor(dtype: Any, name: str | None = None, persistable: bool = False) -> Any:
    """An empty tensor, for `assign` to fill."""
    tensor = creation.zeros([0], dtype)
    if name and process.dynamic:
        tensor.name = name
    tensor.persistable = bool(persistable)
    return tensor


for _maker in (create_parameter, create_tensor):
    setattr(TensorBase, _maker.__name__, staticmethod(_maker))


def create_global_var(
    shape: Sequence[int],
    value: float,
    dtype: Any,
    persistable: bool = False,
    force_cpu: bool = False,
    name: str | None = None,
) -> Any:
    """State that is not trained. The startup program fills it, and it is always persistable."""
    attr = ParamAttr(name or unique_name("global_var"), Constant(value), trainable=False)
    variable = make_parameter("global_var", shape, dtype, attr)
    default_main_program()._parameters.pop(variable.name, None)
    return variable


def _as_sizes(shape: Any) -> tuple[int, ...]:
    listed = isinstance(shape, list | tuple | np.ndarray)
    if not listed or not all(isinstance(size, int | np.integer) for size in shape):
        raise error(TypeError, "create_parameter", f"the shape must list integers, but is {shape}")
    if min(shape, default=0) < 0:
        raise error(ValueError, "create_parameter", f"the shape {list(shape)} has a negative size")
    return tuple(map(int, shape))


def _eager_parameter(name: str, sizes: tuple[int, ...], dtype: DType, first: Initializer) -> Any:
    """Under a `LazyGuard` it gets no value yet."""
    form, is_deferred = form_of(dtype.storage, sizes, process.gpu), guards.count
    parameter = Parameter._over(Deferred(form, first) if is_deferred else Storage(blank(form)))
    parameter.name = name
    if not is_deferred:
        first(parameter)
    return parameter


def _static_parameter(name: str, sizes: tuple[int, ...], dtype: DType, first: Initializer) -> Any:
    program, parameter = default_main_program(), StaticParameter(Node("state", name, dtype, sizes))
    program._add(parameter._node)
    program._parameters[name] = parameter
    first(parameter)
    return parameter


def make_parameter(
    owner: str,
    shape: Sequence[int],
    dtype: Any,
    attr: Any = None,
    is_bias: bool = False,
    default_initializer: Initializer | None = None,
) -> Any:
    """Unless `attr` has a name for it, it is named after its owner, as in `linear_0.w_0`."""
    if attr is False:
        return None
    attr, dtype = as_attr(attr), as_dtype(dtype, "create_parameter")
    sizes = _as_sizes(shape)
    name = attr.name or unique_name(f"{owner}.{'b' if is_bias else 'w'}")
    fallback = Constant() if is_bias or not dtype.is_float else XavierUniform()
    initializer = attr.initializer or _global[bool(is_bias)] or default_initializer or fallback
    if (derived := getattr(attr, "_derived", None)) is not None:
        return derived(name, sizes, dtype, is_bias, default_initializer)
    if process.dynamic:
        parameter = _eager_parameter(name, sizes, dtype, initializer)
    elif (shared := default_main_program()._parameters.get(name)) is None:
        parameter = _static_parameter(name, sizes, dtype, initializer)
    elif (shared.dtype, shared.shape) == (dtype, list(sizes)):
        return shared  # as in Paddle, a name that is used again shares the parameter
    else:
        raise error(ValueError, "create_parameter", f"{name!r} is taken by {shared}")
    parameter.trainable = attr.trainable
    parameter.optimize_attr = {"learning_rate": attr.learning_rate}
    parameter.regularizer, parameter.need_clip = attr.regularizer, attr.need_clip
    parameter.do_model_average, parameter.is_distributed = attr.do_model_average, False
    return parameter

"""Stochastic gradient descent."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from oarlock._core.lines import error
from oarlock._core.operations import operation
from oarlock._core.state import process, unique_name
from oarlock._core.tensor_base import TensorBase
from oarlock._eager.autograd import no_grad
from oarlock._layers.initializers import Constant
from oarlock._ops.kinds import Scalar, Tensor
from oarlock._ops.promotion import as_tensor, widened
from oarlock._ops.shapes import conformed
from oarlock._static.backward import append_backward
from oarlock._static.graph import Node
from oarlock._static.program import (
    Variable,
    default_main_program,
    default_startup_program,
    program_guard,
)
from oarlock._static.scope import global_scope
from oarlock.dialects.dtypes import DType


@operation()
@widened
def _sgd(parameter: Tensor, gradient: Tensor, rate: Scalar, factor: float, decay: float) -> Tensor:
    step = conformed(gradient, parameter.shape, "the gradient must have the parameter's shape")
    step = step + parameter * decay if decay else step
    return parameter - step * (as_tensor(rate, parameter.dtype) * factor)


class SGD:
    """Steps against the gradient. `weight_decay` adds that multiple of the parameter to it."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        parameters: Iterable[Any] | None = None,
        weight_decay: float | None = None,
        grad_clip: Any = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        if isinstance(parameters, TensorBase):
            raise error(TypeError, "SGD", "parameters must be a list of Tensors, not one Tensor")
        if parameters is None and process.dynamic:
            raise error(AttributeError, "SGD", "in dygraph mode it needs its parameters")
        self._parameters = None if parameters is None else list(parameters)
        unsupported = {
            "grad_clip": grad_clip is not None,
            "multi_precision": multi_precision,
            "a group of parameters": any(isinstance(x, dict) for x in self._parameters or ()),
            "a regularizer as weight_decay": not isinstance(weight_decay, int | float | None),
        }
        for what in (what for what, asked in unsupported.items() if asked):
            raise error(NotImplementedError, "SGD", f"{what} is not supported")
        self._decay = float(weight_decay or 0)
        self._stored_rate: Variable | None = None  # in static mode, so a new one compiles nothing
        self.set_lr(learning_rate)

    def get_lr(self) -> float:
        return self._rate

    def set_lr(self, value: float) -> None:
        if not isinstance(value, int | float | np.floating):
            raise error(TypeError, "SGD", f"the learning rate cannot be {type(value).__name__}")
        if self._stored_rate is not None:
            stored = global_scope().find_var(self._stored_rate.name)
            if stored is None:
                raise error(RuntimeError, "set_lr", "run the startup program first")
            stored.set(np.array(float(value)))
        self._rate = float(value)

    def _stepped(self, parameter: Any, gradient: Any, rate: Any) -> Any:
        factor = getattr(parameter, "optimize_attr", {}).get("learning_rate", 1.0)
        return _sgd(parameter, gradient, rate, factor, self._decay)

    def _apply(self, parameters: Iterable[Any]) -> list[tuple[Any, Any]]:
        pairs = [(x, x.grad) for x in parameters if not x.stop_gradient and x.grad is not None]
        with no_grad():
            for parameter, gradient in pairs:
                parameter._become(self._stepped(parameter, gradient, self._rate))
        return pairs

    def step(self) -> None:
        """Updates each parameter that has a gradient."""
        if not process.dynamic:
            raise error(RuntimeError, "step", "it is for dygraph mode; use minimize in a Program")
        self._apply(self._parameters or ())

    def clear_grad(self, set_to_zero: bool = True) -> None:
        for parameter in self._parameters or ():
            parameter.clear_gradient(set_to_zero)

    clear_gradients = clear_grad

    def minimize(
        self,
        loss: Any,
        startup_program: Any = None,
        parameters: Any = None,
        no_grad_set: Any = None,
    ) -> tuple[list[Any], list[tuple[Any, Any]]]:
        """Makes each run of the Program take a step. In dygraph mode it is `step`."""
        parameters = self._parameters if parameters is None else parameters
        if process.dynamic:
            frozen = {id(x) for x in no_grad_set or ()}
            return [], self._apply(x for x in parameters if id(x) not in frozen)
        program = default_main_program()
        pairs = append_backward(loss, parameters, no_grad_set)
        if self._stored_rate is None:
            self._stored_rate = Variable(
                Node("state", unique_name("learning_rate"), DType.FLOAT64, ())
            )
        with program_guard(program, startup_program or default_startup_program()):
            Constant(self._rate)(self._stored_rate)
        for parameter, gradient in pairs:
            stepped = self._stepped(parameter, gradient, self._stored_rate)
            program._write(parameter._node, stepped._node, training=True)
        return [], pairs

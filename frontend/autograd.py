"""`paddle.autograd`."""

from typing import Any as _Any

from oarlock import _ops  # noqa: F401
from oarlock._core.state import in_dynamic_mode as _in_dynamic_mode
from oarlock._eager import autograd as _eager
from oarlock._eager.autograd import (
    backward,
    enable_grad,
    is_grad_enabled,
    no_grad,
    set_grad_enabled,
)
from oarlock._eager.hooks import saved_tensors_hooks
from oarlock._eager.py_layer import PyLayer, PyLayerContext
from oarlock._lazy import on_demand as _on_demand
from oarlock._ops.jacobians import hessian, jacobian
from oarlock._static.backward import gradients as _gradients

__all__ = [
    "Function", "PyLayer", "PyLayerContext", "backward", "enable_grad", "grad", "hessian",
    "is_grad_enabled", "jacobian", "no_grad", "saved_tensors_hooks", "set_grad_enabled",
]  # fmt: skip

Function = PyLayer


def grad(
    outputs: _Any,
    inputs: _Any,
    grad_outputs: _Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    no_grad_vars: _Any = None,
    *,
    dump_backward_graph_path: str | None = None,
) -> list[_Any]:
    """The gradient of `outputs` with respect to each of `inputs`. No leaf's `grad` changes."""
    _eager.refuse_dump(dump_backward_graph_path, "grad")
    if not _in_dynamic_mode():
        return _gradients(outputs, inputs, grad_outputs, no_grad_vars)
    options = (retain_graph, create_graph, only_inputs, allow_unused, no_grad_vars)
    return _eager.grad(outputs, inputs, grad_outputs, *options)


__getattr__, __dir__ = _on_demand(__name__)

"""`paddle.base`: older spellings that tests and scripts still use."""

from oarlock._core.places import CPUPlace, CUDAPlace, is_compiled_with_cuda
from oarlock._layers.parameters import ParamAttr
from oarlock._lazy import on_demand as _on_demand
from oarlock._static.scope import DenseTensor
from oarlock._static.scope import DenseTensor as Tensor
from oarlock.base import backward, core, dygraph, executor, framework, unique_name
from oarlock.base.framework import cpu_places, cuda_places, in_dygraph_mode, name_scope
from oarlock.static import (
    Executor,
    Program,
    Scope,
    Variable,
    default_main_program,
    default_startup_program,
    global_scope,
    gradients,
    program_guard,
    scope_guard,
)

__all__ = [
    "CPUPlace", "CUDAPlace", "DenseTensor", "Executor", "ParamAttr", "Program", "Scope", "Tensor",
    "Variable", "backward", "core", "cpu_places", "cuda_places", "default_main_program",
    "default_startup_program", "dygraph", "executor", "framework", "global_scope", "gradients",
    "in_dygraph_mode", "is_compiled_with_cuda", "name_scope", "program_guard", "scope_guard",
    "unique_name",
]  # fmt: skip

__getattr__, __dir__ = _on_demand(__name__)

"""`paddle.base`: older spellings that tests and scripts still use."""

# ruff: noqa: F401
from oarlock._core.modes import disable_static as enable_dygraph
from oarlock._core.modes import enable_static as disable_dygraph
from oarlock._layers.parameters import ParamAttr, set_global_initializer
from oarlock._lazy import on_demand as _on_demand
from oarlock._static.scope import DenseTensor, create_lod_tensor
from oarlock._static.scope import DenseTensor as Tensor
from oarlock.base import backward, core, dygraph, executor, framework, unique_name
from oarlock.base.core import (
    CPUPlace,
    CUDAPinnedPlace,
    CUDAPlace,
    CustomPlace,
    IPUPlace,
    XPUPlace,
    is_compiled_with_cinn,
    is_compiled_with_cuda,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
)
from oarlock.base.framework import (
    cpu_places,
    cuda_places,
    get_flags,
    in_dygraph_mode,
    in_dynamic_or_pir_mode,
    in_pir_mode,
    name_scope,
    set_flags,
)
from oarlock.static import (
    BuildStrategy,
    CompiledProgram,
    Executor,
    Program,
    Scope,
    Variable,
    append_backward,
    default_main_program,
    default_startup_program,
    global_scope,
    gradients,
    program_guard,
    scope_guard,
)

__all__ = [name for name in globals() if not name.startswith("_")]

__getattr__, __dir__ = _on_demand(__name__)

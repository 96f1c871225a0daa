"""`paddle.static`."""

from oarlock._core.names import name_scope
from oarlock._core.places import cpu_places, cuda_places
from oarlock._formats.loading import load_inference_model
from oarlock._formats.program_state import load, load_program_state, save, set_program_state
from oarlock._formats.saving import save_inference_model
from oarlock._layers.parameters import create_global_var, create_parameter
from oarlock._lazy import on_demand as _on_demand
from oarlock._ops.indexing import setitem
from oarlock._ops.metrics import accuracy
from oarlock._out_of_scope import stand_in as _stand_in
from oarlock._static.backward import append_backward, gradients
from oarlock._static.executor import BuildStrategy, CompiledProgram, Executor, device_guard
from oarlock._static.input_spec import InputSpec
from oarlock._static.program import (
    Program,
    Variable,
    data,
    default_main_program,
    default_startup_program,
    program_guard,
)
from oarlock._static.scope import Scope, global_scope, scope_guard
from oarlock.static import nn

IpuCompiledProgram, IpuStrategy, ipu_shard_guard, set_ipu_shard, xpu_places = (
    _stand_in(f"{__name__}.{name}")
    for name in [
        "IpuCompiledProgram",
        "IpuStrategy",
        "ipu_shard_guard",
        "set_ipu_shard",
        "xpu_places",
    ]
)
_SERIALIZING = [
    "deserialize_persistables", "deserialize_program", "load_from_file", "normalize_program",
    "save_to_file", "serialize_persistables", "serialize_program",
]  # fmt: skip
_HOMES = {
    **dict.fromkeys(_SERIALIZING, "oarlock._formats.serializing"),
    "Print": "oarlock.static._printing",
    "py_func": "oarlock.static._callbacks",
    **dict.fromkeys(["auc", "ctr_metric_bundle"], "oarlock.static._metrics"),
    "ExponentialMovingAverage": "oarlock.static._averaging",
    "WeightNormParamAttr": "oarlock._layers.reparametrizing",
}

__all__ = [
    "BuildStrategy", "CompiledProgram", "create_global_var", "setitem",
    "Executor", "Program", "Scope", "Variable", "append_backward", "cpu_places", "create_parameter",
    "cuda_places", "data", "default_main_program", "default_startup_program", "global_scope",
    "gradients", "load_inference_model", "name_scope", "program_guard", "save_inference_model",
    "scope_guard", "InputSpec", "nn",
    "accuracy", "load", "load_program_state", "save", "set_program_state", "device_guard",
    "IpuCompiledProgram", "IpuStrategy", "ipu_shard_guard", "set_ipu_shard", "xpu_places",
]  # fmt: skip
__all__ += _HOMES

__getattr__, __dir__ = _on_demand(__name__, **_HOMES)

"""The names at the top of the package. A namespace, such as `nn`, needs no line here."""

# ruff: noqa: F401, F403
from math import e, inf, nan, pi
from typing import Any as _Any

import oarlock._ops
import oarlock.tensor as tensor
from oarlock._core.dtypes import NICKNAMES as _NICKNAMES
from oarlock._core.dtypes import get_default_dtype, set_default_dtype
from oarlock._core.limits import finfo, iinfo
from oarlock._core.modes import disable_static, enable_static
from oarlock._core.places import (
    CPUPlace,
    CUDAPlace,
    get_device,
    is_compiled_with_cuda,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
    set_device,
)
from oarlock._core.randomness import (
    get_cuda_rng_state,
    get_rng_state,
    seed,
    set_cuda_rng_state,
    set_rng_state,
)
from oarlock._core.state import in_dynamic_mode
from oarlock._core.tensor_base import TensorBase as _TensorBase
from oarlock._eager.autograd import enable_grad, is_grad_enabled, no_grad, set_grad_enabled
from oarlock._eager.tensor import Size, Tensor
from oarlock._layers.parameters import ParamAttr, create_parameter
from oarlock._static.executor import ir_stages
from oarlock.autograd import grad
from oarlock.dialects.dtypes import BY_LABEL as _BY_LABEL
from oarlock.dialects.dtypes import DType as dtype

newaxis, manual_seed = None, seed
globals().update(_BY_LABEL | _NICKNAMES)
globals().update({name: getattr(tensor, name) for name in tensor.__all__ if "array" not in name})


def is_tensor(x: _Any) -> bool:
    return isinstance(x, _TensorBase)


# Names that load on first use, and the module of each.
_HOMES = {
    "DataParallel": "oarlock.distributed._parallel",
    "Model": "oarlock.hapi",
    "compile_artifact": "oarlock._formats.compiling",
    "load": "oarlock._formats.checkpoints",
    "save": "oarlock._formats.checkpoints",
    "summary": "oarlock.hapi",
}
# The namespaces that `from paddle import *` gives.
_STARRED = [
    "autograd", "base", "callbacks", "device", "framework", "hapi", "inference", "io", "jit",
    "linalg", "metric", "nn", "optimizer", "regularizer", "static", "utils", "vision",
    "fft", "signal",
]  # fmt: skip

__all__ = [name for name in globals() if not name.startswith("_") and name != "oarlock"]
__all__ += [*_HOMES, *_STARRED]

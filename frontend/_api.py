"""The names at the top of the package. A namespace, such as `nn`, needs no line here."""

# ruff: noqa: F401, F403
from math import e, inf, nan, pi
from typing import Any as _Any

import oarlock._ops
import oarlock.tensor as tensor
from oarlock._core.aliases import aliased as _aliased
from oarlock._core.dtypes import NICKNAMES as _NICKNAMES
from oarlock._core.dtypes import get_default_dtype, set_default_dtype
from oarlock._core.flags import get_flags, set_flags
from oarlock._core.limits import finfo, iinfo
from oarlock._core.modes import disable_static, enable_static
from oarlock._core.places import (
    CPUPlace,
    CUDAPinnedPlace,
    CUDAPlace,
    get_device,
    is_compiled_with_cinn,
    is_compiled_with_cuda,
    is_compiled_with_custom_device,
    is_compiled_with_distribute,
    is_compiled_with_ipu,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
    set_device,
)
from oarlock._core.printing import set_printoptions
from oarlock._core.randomness import (
    Generator,
    get_cuda_rng_state,
    get_rng_state,
    seed,
    set_cuda_rng_state,
    set_rng_state,
)
from oarlock._core.state import in_dynamic_mode
from oarlock._core.tensor_base import TensorBase as _TensorBase
from oarlock._eager.autograd import enable_grad, is_grad_enabled, no_grad, set_grad_enabled
from oarlock._eager.exchange import from_dlpack, from_numpy, to_dlpack
from oarlock._eager.tensor import Size, Tensor
from oarlock._layers.deferred import LazyGuard
from oarlock._layers.parameters import ParamAttr, create_parameter
from oarlock._ops.constructors import TYPED as _TYPED
from oarlock._ops.constructors import asarray
from oarlock._out_of_scope import stand_in as _stand_in
from oarlock._static.executor import ir_stages
from oarlock.autograd import grad
from oarlock.dialects.dtypes import BY_LABEL as _BY_LABEL
from oarlock.dialects.dtypes import DType as dtype

newaxis, manual_seed = None, seed
globals().update(_BY_LABEL | _NICKNAMES)
globals().update({name: getattr(tensor, name) for name in tensor.__all__ if "array" not in name})
globals().update(_TYPED)
# Scripts put these in tables and compare with them. No tensor has such a place or dtype.
_ABSENT = [
    "CustomPlace", "IPUPlace", "XPUPinnedPlace", "XPUPlace", "float8_e4m3fn", "float8_e5m2",
    "pstring", "raw", "uint16", "uint32", "uint64",
]  # fmt: skip
globals().update({name: _stand_in(f"oarlock.{name}") for name in _ABSENT})


def disable_signal_handler() -> None:
    """Oarlock installs none."""


def tolist(x: _Any) -> _Any:
    """The elements, as nested lists of Python's numbers."""
    return x.tolist()


@_aliased(obj="x")
def is_tensor(x: _Any) -> bool:
    return isinstance(x, _TensorBase)


# Names that load on first use, and the module of each.
_HOMES = {
    "DataParallel": "oarlock.distributed._parallel",
    "Model": "oarlock.hapi",
    "batch": "oarlock.reader",
    "check_shape": "oarlock.base.data_feeder",
    "flops": "oarlock.hapi",
    **dict.fromkeys(["Event", "Stream", "device_guard", "get_cudnn_version"], "oarlock.device"),
    **dict.fromkeys(["get_default_device", "set_default_device"], "oarlock.device"),
    **dict.fromkeys(["autocast", "is_autocast_enabled", "get_autocast_dtype"], "oarlock.amp"),
    **dict.fromkeys(["get_autocast_cpu_dtype", "get_autocast_gpu_dtype"], "oarlock.amp"),
    "compile_artifact": "oarlock._formats.compiling",
    "load": "oarlock._formats.checkpoints",
    "save": "oarlock._formats.checkpoints",
    "summary": "oarlock.hapi",
}
# The namespaces that `from paddle import *` gives.
_STARRED = [
    "autograd", "base", "callbacks", "device", "framework", "hapi", "inference", "io", "jit",
    "linalg", "metric", "nn", "optimizer", "regularizer", "static", "utils", "vision",
    "fft", "signal", "distribution", "amp",
]  # fmt: skip

__all__ = [name for name in globals() if not name.startswith("_") and name != "oarlock"]
__all__ += [*_HOMES, *_STARRED]

"""`paddle.base.core`."""

# ruff: noqa: F401
from types import SimpleNamespace as _Namespace

from oarlock._core.places import (
    CPUPlace,
    CUDAPinnedPlace,
    CUDAPlace,
    Place,
    is_compiled_with_cinn,
    is_compiled_with_cuda,
    is_compiled_with_custom_device,
    is_compiled_with_distribute,
    is_compiled_with_ipu,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
)
from oarlock._core.randomness import Generator
from oarlock._eager.tensor import Tensor as _Tensor
from oarlock._lazy import on_demand as _on_demand
from oarlock._out_of_scope import stand_in as _stand_in
from oarlock._static.scope import DenseTensor, Scope
from oarlock.device import device_count as get_cuda_device_count
from oarlock.device import get_all_custom_device_type
from oarlock.dialects.dtypes import DType as DataType

CustomPlace, IPUPlace, XPUPlace = (_stand_in(f"oarlock.{x}Place") for x in ("Custom", "IPU", "XPU"))
is_compiled_with_mkldnn = is_compiled_with_onednn = is_compiled_with_rocm
default_cpu_generator = Generator
eager = _Namespace(Tensor=_Tensor)

# The dtypes, as Paddle's older IR spells them.
_OLDER = {x.name.replace("BFLOAT", "BF").replace("FLOAT", "FP"): x for x in DataType}
VarDesc = _Namespace(VarType=_Namespace(**_OLDER))


def is_float16_supported(place: Place) -> bool:
    """Always: half types are storage, and need nothing of the processor."""
    return True


is_bfloat16_supported = is_float16_supported


def supports_bfloat16() -> bool:
    return True


def set_prim_eager_enabled(value: bool) -> None:
    """A hint, which scripts give for higher derivatives. Gradients are always over primitives."""


_set_prim_all_enabled = _set_prim_backward_enabled = set_prim_eager_enabled
_set_prim_forward_enabled = set_prim_eager_enabled

__all__ = [name for name in globals() if not name.startswith("_")]

__getattr__, __dir__ = _on_demand(__name__)
